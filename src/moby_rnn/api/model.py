"""What a user does with a trained model. Each method checks its arguments and calls the core."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from moby_rnn import storage
from moby_rnn.export.rbms import export_rbms
from moby_rnn.generation import sampling
from moby_rnn.generation.beam import beam_search
from moby_rnn.generation.items import new_items
from moby_rnn.generation.options import OPTION_NAMES, Options
from moby_rnn.models.trained import Trained
from moby_rnn.scoring import scorer, texts
from moby_rnn.settings import Count, Index, checked, suggest
from moby_rnn.support.errors import MobyError
from moby_rnn.text.reading import read_string

Place = str | os.PathLike[str]


class Model:
    """A trained model. Get one from `train` or `load`."""

    def __init__(self, trained: Trained) -> None:
        self._trained = trained

    def __repr__(self) -> str:
        name, weights = self._trained.settings["model"], self._trained.predictor.parameters
        return f"<Model {name}: {len(self.symbols)} symbols, {weights:,} weights>"

    @property
    def symbols(self) -> str:
        """One character for each id."""
        return self._trained.alphabet.symbols

    @property
    def history(self) -> list[dict[str, Any]]:
        """The learning curves: a row for each validation."""
        return [dict(row) for row in self._trained.history]

    def info(self) -> dict[str, Any]:
        """The settings, alphabet, size and figures."""
        trained = self._trained
        return {
            "format": storage.FORMAT,
            "model": trained.settings["model"],
            "parameters": trained.predictor.parameters,
            "symbols": self.symbols,
            "settings": dict(trained.settings),
            "figures": dict(trained.figures),
        }

    def save(self, path: Place) -> None:
        """Write one .npz file. An old file there is replaced only once the new one is whole."""
        storage.save(self._trained, Path(path))

    def export(self, folder: Place, name: str = "moby_rnn") -> list[Path]:
        """Write `<name>-<t>-state.npz`, one plain RBM a position."""
        return export_rbms(self._trained, Path(folder), name)

    def normalise(self, text: str) -> str:
        """The text as the model sees it."""
        return self._trained.alphabet.normalise(_text(text))

    def next_probs(self, prefix: str = "") -> np.ndarray:
        """p (V,) of the next symbol, after reading the prefix from a fresh state."""
        model = self._trained
        ids = sampling.read_text(model, _text(prefix))
        inputs, state = sampling.prime(model, model.predictor, ids)
        probs = np.exp(model.predictor.predict(inputs[None], state)[0][0, 0], dtype=np.float64)
        return probs / probs.sum()

    def log_probs(self, text: str) -> np.ndarray:
        """ln p of each character of `normalise(text)`, the first included."""
        model = self._trained
        ids = sampling.read_text(model, _text(text), "text")
        pieces = scorer.score(model.predictor, model.alphabet, [ids])
        return np.concatenate([np.empty(0), *(scores.log_probs[:, 0] for scores in pieces)])

    def score(self, text: str) -> dict[str, Any]:
        """Bits per character, perplexity, accuracy, and the number of unknown characters."""
        pieces = texts.by_character(self._trained, read_string(_text(text)))
        return texts.summarise(self._trained, pieces)

    def score_lines(self, text: str) -> list[dict[str, Any]]:
        """The same for each line, from a fresh state."""
        return list(texts.by_line(self._trained, read_string(_text(text))))

    def generate(
        self,
        prompt: str = "",
        length: int = 500,
        temperature: float = 1.0,
        seed: int = 0,
        **options: Any,
    ) -> str:
        """The normalised prompt and `length` more characters.

        The other options are `top_k`, `top_p`, `stop`, `sampler` and `n_gibbs`.
        """
        options |= {"length": length, "temperature": temperature, "seed": seed}
        return "".join(self.stream(prompt, **options))

    def stream(self, prompt: str = "", **options: Any) -> Iterator[str]:
        """The text of `generate`, in pieces as it is drawn."""
        return sampling.stream(self._trained, _text(prompt), _options(options))

    def generate_many(self, count: int, prompt: str = "", **options: Any) -> list[str]:
        """Several samples, drawn side by side."""
        numbers, opening = range(checked("count", count, Index)), self.normalise(prompt)
        ids = sampling.read_text(self._trained, prompt)
        texts = sampling.continuations(self._trained, ids, _options(options), numbers)
        return [opening + text for text in texts]

    def new_items(self, count: int, prompt: str = "", **options: Any) -> list[str]:
        """For a model of a list: different items that the list does not have."""
        count = checked("count", count, Index)
        return list(new_items(self._trained, _text(prompt), _options(options), count))

    def beam_search(
        self, prompt: str = "", length: int = 50, width: int = 16, stop: str = ""
    ) -> str:
        """The normalised prompt and the likeliest continuation found."""
        options, width = Options(length, stop=stop), checked("width", width, Count)
        return beam_search(self._trained, _text(prompt), options, width)


def load(path: Place) -> Model:
    """Open a model file."""
    return Model(storage.load(Path(path)))


def _text(text: str) -> str:
    if not isinstance(text, str):
        raise MobyError(f"the text is {type(text).__name__}: give a str")
    return text


def _options(options: dict[str, Any]) -> Options:
    for name in options.keys() - OPTION_NAMES:
        raise MobyError(f"there is no option {name!r}: {suggest(name, OPTION_NAMES)}")
    return Options(**options)
