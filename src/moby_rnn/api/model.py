"""What a user does with a trained model. Each method checks its arguments and calls the core."""

import os
import secrets
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from moby_rnn import storage
from moby_rnn.analysis.surprise import Coloured
from moby_rnn.export import formats
from moby_rnn.generation import sampling
from moby_rnn.generation.beam import beam_search
from moby_rnn.generation.items import new_items
from moby_rnn.generation.options import LENGTH, OPTION_NAMES, Options, item_length
from moby_rnn.models.trained import Trained
from moby_rnn.scoring.cursor import Cursor, hidden_states, read, step
from moby_rnn.scoring.texts import Callback, by_line, likeliest, totals, whole
from moby_rnn.settings import Count, Index, build, checked, suggest
from moby_rnn.support.errors import MobyError
from moby_rnn.text import reading
from moby_rnn.text.reading import Source

if TYPE_CHECKING:
    from moby_rnn.plots.style import Plots

_READING = "encoding", "encoding_errors", "include", "column"
Place = str | os.PathLike[str]
Text = Place  # a string is the text itself, and a path names its file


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
            "format": storage.format_of(trained) if trained.seen else 1,
            "model": trained.settings["model"],
            "parameters": trained.predictor.parameters,
            "symbols": self.symbols,
            "settings": dict(trained.settings),
            "figures": dict(trained.figures),
        }

    def plot(self, text: Source | None = None, **settings: Any) -> "Plots":
        """The pipeline's plots, by name. Without a text, the hidden state is shown on a sample."""
        from moby_rnn.api.plotting import plot  # which imports this module

        return plot(self, text, **settings)

    def save(self, path: Place) -> None:
        """Write one .npz file. An old file there is replaced only once the new one is whole."""
        storage.save(self._trained, _path(path))

    def export(
        self,
        path: Place | None = None,
        name: str = "moby_rnn",
        *,
        format: str | None = None,
        folder: Place | None = None,
    ) -> list[Path]:
        """Write the model for other programs: see docs/export.md. `folder` stands for `path`."""
        return formats.export(self._trained, _path(folder if path is None else path), name, format)

    def normalise(self, text: Text) -> str:
        """The text as the model sees it."""
        return self._trained.alphabet.normalise(_text(text))

    def start(self) -> Cursor:
        """The state before any text. No call changes a state, so it can branch."""
        return self._start

    def step(self, state: Cursor, text: Text) -> tuple[Cursor, float]:
        """Read one character or more. Return the new state, and ln p of them all."""
        return step(self._own(state), self.normalise(text))

    def probs(self, state: Cursor) -> np.ndarray:
        """p (V,) of the next symbol."""
        probs = np.exp(self._own(state).ahead[0], dtype=np.float64)
        return probs / probs.sum()

    def next_probs(self, prefix: Text = "") -> np.ndarray:
        """`probs` after reading the prefix from the start."""
        return self.probs(sampling.prime(self._trained, _text(prefix)))

    def score_many(self, texts: Iterable[Text], context: Text = "") -> np.ndarray:
        """The total ln p of each text, after a context that is read once.

        For a list, each text includes the end of its item.
        """
        if isinstance(texts, str) or not isinstance(texts, Iterable):
            raise MobyError(f"texts is {type(texts).__name__}: give a list of texts")
        start = self._start if context == "" else self.step(self._start, context)[0]
        return totals(start, [*map(_text, texts)])

    def states(self, text: Text) -> np.ndarray:
        """The hidden units (characters, H) after each character of `normalise(text)`."""
        return hidden_states(self._trained, self.normalise(text))

    def log_probs(self, text: Text) -> np.ndarray:
        """ln p of each character of `normalise(text)`, the first included.

        For a list, the end of an item counts only if the text has its line end.
        """
        pieces = read(self._start, [self.normalise(text)])
        return np.concatenate([np.empty(0), *(scores.log_probs for _, scores, _ in pieces)])

    def colour(self, text: Text) -> Coloured:
        """The normalised text, which a notebook shows coloured by each character's surprise."""
        given = _text(text)
        return Coloured(self.normalise(given), self.log_probs(given))

    def score(
        self, text: Source, *, callback: Callback | None = None, **settings: Any
    ) -> dict[str, Any]:
        """Bits per character, perplexity, accuracy, and counts of unknown and erased characters.

        The settings are those of reading. `callback` gets each normalised piece, and its ln p.
        """
        return whole(
            self._trained, _read(text, settings, lines=self._trained.alphabet.lines), callback
        )

    def score_lines(self, text: Source, **settings: Any) -> list[dict[str, Any]]:
        """The same for each line, from a fresh state."""
        return list(self.stream_lines(text, **settings))

    def stream_lines(self, text: Source, **settings: Any) -> Iterator[dict[str, Any]]:
        """The rows of `score_lines`, as the lines arrive."""
        return by_line(self._trained, _read(text, settings, lines=True, trim=False))

    def generate(
        self,
        prompt: Text = "",
        length: int = LENGTH,
        temperature: float = 1.0,
        seed: int | None = 0,
        **options: Any,
    ) -> str:
        """The normalised prompt and `length` more characters. A seed of None is a fresh one.

        The other options are `top_k`, `top_p`, `stop`, `sampler` and `n_gibbs`.
        """
        options |= {"length": length, "temperature": temperature, "seed": seed}
        return "".join(self.stream(prompt, **options))

    def stream(self, prompt: Text = "", *, number: int = 0, **options: Any) -> Iterator[str]:
        """The sample that has this number in `generate_many`, in pieces as it is drawn."""
        number = checked("number", number, Index)
        return sampling.stream(self._trained, _text(prompt), _options(options), number)

    def generate_many(self, count: int, prompt: Text = "", **options: Any) -> list[str]:
        """Several samples, drawn side by side."""
        numbers, opening = range(checked("count", count, Index)), self.normalise(prompt)
        start = sampling.prime(self._trained, opening)
        return [opening + x for x in sampling.continuations(start, _options(options), numbers)]

    def new_items(self, count: int, prompt: Text = "", **options: Any) -> list[str]:
        """For a model of a list: different items that the list does not have."""
        return list(self.stream_items(count, prompt, **options))

    def stream_items(self, count: int, prompt: Text = "", **options: Any) -> Iterator[str]:
        """The items of `new_items`, as they are found."""
        chosen = _options(options, item_length(self._trained))
        return new_items(self._trained, _text(prompt), chosen, checked("count", count, Index))

    def beam_search(
        self, prompt: Text = "", length: int | None = None, width: int = 16, stop: str = ""
    ) -> str:
        """The normalised prompt and the likeliest continuation found; for a list, a new item."""
        usual = item_length(self._trained) if self._trained.alphabet.lines else 50
        options = _options({"length": length, "stop": stop}, usual)
        return beam_search(self._trained, _text(prompt), options, checked("width", width, Count))

    @cached_property
    def _start(self) -> Cursor:
        return Cursor.start(self._trained)

    def _own(self, state: Cursor) -> Cursor:
        if not isinstance(state, Cursor) or state.model is not self._trained:
            raise MobyError("this is not a state of this model: get one from its start or step")
        return state


def load(path: Place) -> Model:
    """Open a model file."""
    return Model(storage.load(_path(path)))


def identify(
    models: Mapping[str, Model], text: Source, **settings: Any
) -> Iterator[dict[str, Any]]:
    """For each line, the likeliest model's row of `score_lines`, with its name as `model`."""
    named = models.values() if isinstance(models, Mapping) else ()
    if not named or not all(isinstance(model, Model) for model in named):
        raise MobyError("models must be a dict from names to models, with one or more")
    trained = {name: model._trained for name, model in models.items()}
    return likeliest(trained, _read(text, settings, lines=True, trim=False))


def _read(text: Source, settings: dict[str, Any], **how: Any) -> Iterator[str]:
    for name in settings.keys() - _READING:
        raise MobyError(f"there is no reading setting {name!r}: {suggest(name, _READING)}")
    chosen = build(settings)
    return reading.read(text, **{name: getattr(chosen, name) for name in _READING} | how)


def _path(path: Place | None) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise MobyError(f"the path is {type(path).__name__}: give a str or a pathlib.Path")
    return Path(path)


def _text(text: Text) -> str:
    if isinstance(text, str):
        return text
    if not isinstance(text, os.PathLike):
        raise MobyError(f"the text is {type(text).__name__}: give a str or a pathlib.Path")
    return "".join(reading.read(text))


def _options(options: dict[str, Any], usual_length: int = LENGTH) -> Options:
    for name in options.keys() - OPTION_NAMES:
        raise MobyError(f"there is no option {name!r}: {suggest(name, OPTION_NAMES)}")
    if options.get("length") is None:
        options["length"] = usual_length
    if options.get("seed", 0) is None:
        options["seed"] = secrets.randbits(63)
    return Options(**options)
