"""A trained model with everything that belongs to it, and its file: see docs/file-format.md."""

import tokenize
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from .errors import MobyError
from .files import read_arrays, write_arrays
from .models.base import Storable
from .models.mix import Mix
from .models.ngram import Ngram
from .models.rbm import Rbm
from .models.recurrent import Recurrent
from .text.alphabet import Alphabet

FORMAT = 1
_KINDS: dict[str, type[Storable]] = {
    Rbm.kind: Rbm,
    Recurrent.kind: Recurrent,
    Ngram.kind: Ngram,
    Mix.kind: Mix,
}
DAMAGE = (  # what zipfile, NumPy and `restore` raise for a file that is not as we wrote it
    ValueError,
    LookupError,
    TypeError,
    EOFError,
    RuntimeError,
    SyntaxError,
    tokenize.TokenError,
    zipfile.BadZipFile,
    zlib.error,
)


@dataclass(frozen=True)
class Trained:
    alphabet: Alphabet
    predictor: Storable
    settings: dict[str, Any]  # those that shaped it, with each `auto` as it was resolved
    history: list[dict[str, Any]]  # a row for each validation
    figures: dict[str, Any]
    counts: np.ndarray  # (V,), of each symbol in the training text
    items: np.ndarray  # the sorted hashes of a list's lines

    def save(self, path: Path) -> None:
        shape, arrays = self.predictor.dump()
        header = {
            "format": FORMAT,
            "symbols": self.alphabet.symbols,
            "kind": self.predictor.kind,
            "shape": shape,
            "settings": self.settings,
            "history": self.history,
            "figures": self.figures,
        }
        write_arrays(path, header, arrays | {"counts": self.counts, "items": self.items})

    @classmethod
    def load(cls, path: Path) -> "Trained":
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
            predictor = _KINDS[header["kind"]].restore(header["shape"], arrays)
            if not predictor.symbols == len(alphabet) == len(counts):
                raise ValueError("the alphabet does not fit the weights")
            history, figures = header["history"], header["figures"]
            return cls(alphabet, predictor, settings, history, figures, counts, arrays["items"])
        except MobyError:
            raise
        except DAMAGE as error:
            raise MobyError(
                f"{path} is cut short, damaged or not a Moby RNN model: copy or train it again"
            ) from error
