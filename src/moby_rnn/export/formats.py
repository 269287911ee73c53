"""Which format holds which models, and the one way to write any of them."""

from pathlib import Path

from moby_rnn.export.arpa import write_arpa
from moby_rnn.export.rbms import export_rbms
from moby_rnn.models.ngram.trie import Ngram
from moby_rnn.models.rbm.model import Rbm
from moby_rnn.models.trained import Trained
from moby_rnn.support.errors import MobyError
from moby_rnn.support.files import replacing

_HOLDS = {  # by exact class: a plug-in's subclass may have other equations
    "rbm": ("the stack and shared RBMs", (Rbm,)),
    "arpa": ("an ngram", (Ngram,)),
}
_WRITERS = {"arpa": write_arpa}


def export(model: Trained, path: Path, name: str, format: str | None = None) -> list[Path]:
    """Write one file, or for `rbm` the folder of `<name>-<t>-state.npz`. Return what was written.

    With no format, it is the one that the path's suffix names, or else `rbm`.
    """
    if format is None:
        suffix = path.suffix[1:].lower()
        format = suffix if suffix in _WRITERS else "rbm"
    _check(model, format)
    if format == "rbm":
        return export_rbms(model, path, name)
    with replacing(path) as stream:
        _WRITERS[format](model, stream)
    return [path]


def _check(model: Trained, format: str) -> None:
    if not isinstance(format, str) or format not in _HOLDS:
        raise MobyError(f"there is no format {format!r}: choose one of {', '.join(_HOLDS)}")
    able = [name for name, (_, classes) in _HOLDS.items() if type(model.predictor) in classes]
    if format in able:
        return
    recipe = model.settings["model"]
    if able:
        raise MobyError(
            f"the format {format} holds {_HOLDS[format][0]}, and this model is {recipe}: "
            f"choose {' or '.join(able)}"
        )
    holds = "; ".join(f"{name} holds {models}" for name, (models, _) in _HOLDS.items())
    raise MobyError(f"no format holds a {recipe} model ({holds}): export one of those")
