"""The model file: see docs/file-format.md."""

from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np

from moby_rnn.models.trained import Seen, Trained
from moby_rnn.recipes import RECIPES
from moby_rnn.recipes.registry import Recipe
from moby_rnn.recipes.states import read_states
from moby_rnn.settings import NO_FILE, Count, Index, Share
from moby_rnn.support.errors import MobyError
from moby_rnn.support.files import DAMAGE, read_arrays, write_arrays
from moby_rnn.text.alphabet import Alphabet

FORMAT = 3
_SEEN_ARRAYS = {"pieces": np.uint64, "strides": np.uint32, "spared": np.uint64}


class _Settings(msgspec.Struct):
    """Those that every model has. A recipe's own are only shown, or checked when inherited."""

    model: str
    alphabet: Literal["folded", "verbatim"]
    lines: bool
    val_fraction: Share
    test_fraction: Share
    temporal_depth: Count
    num_seq: Count | None
    random_seed: Index


class _Header(msgspec.Struct):
    """The types that a header must have, since a person can edit it."""

    symbols: str
    kind: str
    shape: dict[str, Any]
    settings: _Settings
    history: list[dict[str, float | str]]
    figures: dict[str, float]


def format_of(model: Trained) -> int:
    """The oldest version that holds the model, so that more releases can open its file."""
    return FORMAT if model.predictor.kind == "mix" and model.settings.get("minutes") else 2


def save(model: Trained, path: Path) -> None:
    shape, arrays = model.predictor.dump()
    header = {
        "format": format_of(model),
        "symbols": model.alphabet.symbols,
        "kind": model.predictor.kind,
        "plugin": RECIPES[model.settings["model"]].plugin,
        "shape": shape,
        "settings": model.settings,
        "history": model.history,
        "figures": model.figures,
        "seen": None,
    }
    if model.seen:
        header["seen"] = {k: v for k, v in vars(model.seen).items() if k not in _SEEN_ARRAYS}
        arrays = arrays | {f"seen_{name}": getattr(model.seen, name) for name in _SEEN_ARRAYS}
    write_arrays(path, header, arrays | {"counts": model.counts, "items": model.items})


def load(path: Path) -> Trained:
    if not path.is_file():
        raise MobyError(f"there is no model file {path}: check the path, or train one")
    try:
        header, arrays = read_arrays(path)
        if "format" not in header and "step" in header:
            raise MobyError(
                f"{path} is a checkpoint, not a model: run the same training again to finish it"
            )
        if header["format"] > FORMAT:
            raise MobyError(
                f"{path} has format {header['format']} and this release reads up to {FORMAT}: "
                "upgrade moby-rnn"
            )
        _check(header, arrays)
        settings, counts = header["settings"], arrays["counts"]
        folded = settings["alphabet"] == "folded"
        alphabet = Alphabet(header["symbols"], folded, settings["lines"])
        predictor = _recipe(header, path).model.restore(header["shape"], arrays)
        if not predictor.symbols == len(alphabet) == len(counts):
            raise ValueError("the alphabet does not fit the weights")
        history, figures = header["history"], header["figures"]
        items, seen = arrays["items"], _seen(header, arrays)
        return Trained(alphabet, predictor, settings, history, figures, counts, items, seen)
    except MobyError:
        raise
    except (*DAMAGE, msgspec.ValidationError) as error:
        raise MobyError(
            f"{path} is cut short, damaged or not a Moby RNN model: copy or train it again"
        ) from error


def load_parent(init_from: str, model: str | None) -> Trained | None:
    """What `init_from` names, for the recipe `model`: nothing, a model file or a folder of RBMs."""
    if (path := Path(init_from)) == Path(NO_FILE):
        return None
    return read_states(path, model) if path.is_dir() else load(path)


def _recipe(header: dict[str, Any], path: Path) -> Recipe:
    """Opening a file never imports code, so a plug-in must be registered already."""
    name = header["settings"]["model"]
    if name not in RECIPES:
        raise MobyError(
            f"{path} is a {name} model, from the plug-in {header.get('plugin') or 'of that name'}: "
            "pass that file with --plugin, or import it in Python"
        )
    return RECIPES[name]


def _check(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    msgspec.convert(header, _Header)
    msgspec.convert(header["figures"]["train_chars"], Count)
    symbols, counts, items = header["symbols"], arrays["counts"], arrays["items"]
    in_order = list(symbols) == sorted(set(symbols))
    closed = "\n" in symbols or not header["settings"]["lines"]
    typed = (counts.dtype, counts.ndim, items.dtype, items.ndim) == (np.int64, 1, np.uint64, 1)
    sized = header.get("plugin") or _is_whole(header["shape"])
    if not (in_order and closed and typed and sized):
        raise ValueError("the header or the counts have been edited")


def _is_whole(shape: Any) -> bool:
    """A built-in shape's numbers are sizes, which the kernels take on trust."""
    if isinstance(shape, dict):
        return all(map(_is_whole, shape.values()))
    return not isinstance(shape, float)


def _seen(header: dict[str, Any], arrays: dict[str, np.ndarray]) -> Seen | None:
    if header["format"] == 1 or header["seen"] is None:
        return None
    own: dict[str, Any] = {name: arrays[f"seen_{name}"] for name in _SEEN_ARRAYS}
    typed = all((own[name].dtype, own[name].ndim) == (_SEEN_ARRAYS[name], 1) for name in own)
    if not typed or len(own["pieces"]) != len(own["strides"]):
        raise ValueError("the record of the training text does not hold together")
    return Seen(**header["seen"], **own)
