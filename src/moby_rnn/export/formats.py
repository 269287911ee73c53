"""Which format holds which models, and the one way to write any of them."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO, NamedTuple

from moby_rnn.export.arpa import write_arpa
from moby_rnn.export.page import write_page
from moby_rnn.export.rbms import export_rbms
from moby_rnn.models.ngram.trie import Ngram
from moby_rnn.models.rbm.model import Rbm
from moby_rnn.models.recurrent.model import Recurrent
from moby_rnn.models.trained import Trained
from moby_rnn.support.errors import MobyError
from moby_rnn.support.files import replacing


class _Format(NamedTuple):
    models: str
    classes: tuple[type, ...]
    most_bytes: float = math.inf  # of weights


_NETWORKS = "the built-in RBMs and recurrent networks", (Rbm, Recurrent)
_FORMATS = {
    "rbm": _Format("the built-in stack and shared RBMs", (Rbm,)),
    "html": _Format(*_NETWORKS, 200e6),  # a browser's tab holds several copies
    "onnx": _Format(*_NETWORKS, 2.1e9),  # a protocol buffer ends at 2 GiB
    "arpa": _Format("an ngram", (Ngram,)),
}
_CELLS = "tanh", "gru", "lstm"  # those whose equations the page and the graph have


def export(model: Trained, path: Path, name: str, format: str | None = None) -> list[Path]:
    """Write one file, or for `rbm` the folder of `<name>-<t>-state.npz`. Return what was written.

    With no format, it is the one that the path's suffix names, or else `rbm`.
    """
    if format is None:
        suffix = path.suffix[1:].lower()
        format = suffix if suffix in _FORMATS and not path.is_dir() else "rbm"
    _check(model, format)
    if format == "rbm":
        return export_rbms(model, path, name)
    write = _writer(format, name)
    with replacing(path) as stream:
        write(model, stream)
    return [path]


def _writer(format: str, name: str) -> Callable[[Trained, BinaryIO], None]:
    if format == "arpa":
        return write_arpa
    if format == "html":
        return lambda model, stream: write_page(model, stream, name)
    try:
        from moby_rnn.export.onnx_graph import write_onnx
    except ModuleNotFoundError as error:
        raise MobyError(
            f"the format onnx needs {error.name}: install moby-rnn with its onnx extra, "
            "or run pip install onnx"
        ) from None
    return write_onnx


def _check(model: Trained, format: str) -> None:
    if not isinstance(format, str) or format not in _FORMATS:
        raise MobyError(f"there is no format {format!r}: choose one of {', '.join(_FORMATS)}")
    recipe, able = model.settings["model"], [name for name in _FORMATS if _holds(name, model)]
    if not able:
        table = "; ".join(f"{name} holds {entry.models}" for name, entry in _FORMATS.items())
        raise MobyError(f"no format holds this {recipe} model ({table}): train one of those")
    entry = _FORMATS[format]
    if format not in able:
        raise MobyError(
            f"the format {format} holds {entry.models}, and this model is {recipe}: "
            f"choose the format {' or '.join(able)}"
        )
    size = sum(array.nbytes for array in model.predictor.dump()[1].values())
    if size > entry.most_bytes:
        raise MobyError(
            f"the weights take {size / 1e6:,.0f} MB and the limit of the format {format} is "
            f"{entry.most_bytes / 1e6:,.0f} MB: train with a lower context_size"
        )


def _holds(format: str, model: Trained) -> bool:
    """By exact class and cell, since a plug-in's may have other equations."""
    kind = type(model.predictor)
    known = kind is not Recurrent or model.predictor.dump()[0]["cell"] in _CELLS
    return known and kind in _FORMATS[format].classes
