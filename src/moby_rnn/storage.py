"""The model file: see docs/file-format.md."""

from pathlib import Path
from typing import Any

from moby_rnn.models.trained import Trained
from moby_rnn.recipes import RECIPES
from moby_rnn.recipes.registry import Recipe
from moby_rnn.support.errors import MobyError
from moby_rnn.support.files import DAMAGE, read_arrays, write_arrays
from moby_rnn.text.alphabet import Alphabet

FORMAT = 1


def save(model: Trained, path: Path) -> None:
    shape, arrays = model.predictor.dump()
    header = {
        "format": FORMAT,
        "symbols": model.alphabet.symbols,
        "kind": model.predictor.kind,
        "plugin": RECIPES[model.settings["model"]].plugin,
        "shape": shape,
        "settings": model.settings,
        "history": model.history,
        "figures": model.figures,
    }
    write_arrays(path, header, arrays | {"counts": model.counts, "items": model.items})


def load(path: Path) -> Trained:
    if not path.is_file():
        raise MobyError(f"there is no model file {path}: check the path, or train one")
    try:
        header, arrays = read_arrays(path)
        if header["format"] > FORMAT:
            raise MobyError(
                f"{path} has format {header['format']} and this release reads up to {FORMAT}: "
                "upgrade moby-rnn"
            )
        settings, counts = header["settings"], arrays["counts"]
        folded = settings["alphabet"] == "folded"
        alphabet = Alphabet(header["symbols"], folded, settings["lines"])
        predictor = _recipe(header, path).model.restore(header["shape"], arrays)
        if not predictor.symbols == len(alphabet) == len(counts):
            raise ValueError("the alphabet does not fit the weights")
        history, figures = header["history"], header["figures"]
        return Trained(alphabet, predictor, settings, history, figures, counts, arrays["items"])
    except MobyError:
        raise
    except DAMAGE as error:
        raise MobyError(
            f"{path} is cut short, damaged or not a Moby RNN model: copy or train it again"
        ) from error


def _recipe(header: dict[str, Any], path: Path) -> Recipe:
    """Opening a file never imports code, so a plug-in must be registered already."""
    name = header["settings"]["model"]
    if name not in RECIPES:
        raise MobyError(
            f"{path} is a {name} model, from the plug-in {header.get('plugin') or 'of that name'}: "
            "pass that file with --plugin, or import it in Python"
        )
    return RECIPES[name]
