"""Model files as one side of a paired comparison."""

import glob
from pathlib import Path
from typing import Any

from moby_rnn import storage
from moby_rnn.analysis import metrics
from moby_rnn.analysis.paired import Side
from moby_rnn.api.training import held_out
from moby_rnn.support.errors import MobyError


def model_files(name: str) -> list[Path]:
    """The file of this name, or the files that match it. None means that it names experiments."""
    if Path(name).is_file():
        return [Path(name)]
    found = sorted(Path(path) for path in glob.glob(name) if path.endswith(".npz"))
    if name.endswith(".npz") and not found:
        raise MobyError(f"{name} does not exist: give the path of a model file")
    return found


def side(name: str, text: Path | None, settings: dict[str, Any]) -> Side:
    """Score the files on the part of their corpus that they held out."""
    if text is None:
        raise MobyError(
            f"a model file holds no text: give --text the corpus that {name} trained on"
        )
    for key in settings.keys() & {"text", "trained"}:  # Python's names for arguments
        raise MobyError(f"there is no setting {key!r}: see docs/parameters.md")
    models = [storage.load(path) for path in model_files(name)]
    seeds = {model.settings["random_seed"] for model in models}
    setups = [model.settings | {"random_seed": None} for model in models]
    if len(seeds) < len(models) or any(setup != setups[0] for setup in setups):
        raise MobyError(f"the files {name} are not the seeds of one run: narrow the pattern")
    found = [metrics.evaluate(model, *held_out(model, text, **settings)) for model in models]
    return Side(name, [each.figures for each in found], [each.blocks for each in found])
