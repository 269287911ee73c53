"""What is inside a model as it reads: its state over one sequence, and what its units follow."""

import logging
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import leaves_list, linkage

from moby_rnn.analysis.properties import properties
from moby_rnn.models.trained import Trained
from moby_rnn.text.corpus import blocks_of

log = logging.getLogger(__name__)
MAX_CHARS = 128  # as many labels as a plot can carry
SURVEY_CHARS = 16_384  # behind the order of the units and their correlations
SHOWN_UNITS, SHOWN_CHARS = 5, 80
WEAKEST = 0.3  # correlation that is worth a row, after the first
LEAST_CASES = 25  # of a property, in each half of the survey


class Trace(NamedTuple):
    title: str
    text: str
    values: np.ndarray  # (T, units)
    quantity: str


class Follower(NamedTuple):
    """The unit that best follows a property of the text."""

    name: str  # of the property
    unit: int
    correlation: float
    activation: np.ndarray  # (T,), over the excerpt
    truth: np.ndarray  # (T,), the property


class Followers(NamedTuple):
    excerpt: str
    measured_on: int  # characters
    units: list[Follower]


def look_inside(
    model: Trained, ids: np.ndarray, seq_idx: int, source: str
) -> tuple[Trace, Followers | None]:
    """The state over one sequence of a text, with like units together, and the telling units.

    A model with no hidden state shows its predictions.
    """
    depth = model.settings["temporal_depth"]
    last = max(0, len(ids) // depth - 1)
    if seq_idx > last:
        log.warning("seq_idx is %d but the last sequence is %d, so that is shown", seq_idx, last)
    index = min(seq_idx, last)
    sequence = ids[index * depth :][: min(depth, MAX_CHARS)]
    text, where = model.alphabet.decode(sequence), f"sequence {index} of {source}"
    if not model.predictor.has_hidden:
        log_p, _ = model.predictor.predict(_inputs(model, sequence), model.predictor.new_state(1))
        return Trace(f"Predictions over {where}", text, np.exp(log_p[1:, 0]), "probability"), None
    surveyed = ids[:SURVEY_CHARS]
    survey = _hidden(model, surveyed)
    values = _hidden(model, sequence)[:, by_similarity(survey)]
    trace = Trace(f"Hidden state over {where}", text, values, "activation")
    return trace, followers(model.alphabet.decode(surveyed), survey)


def _inputs(model: Trained, ids: np.ndarray) -> np.ndarray:
    return model.alphabet.inputs(np.concatenate([[len(model.alphabet)], ids]))[:, None]


def _hidden(model: Trained, ids: np.ndarray) -> np.ndarray:
    """(T, H): the state after each character, from a fresh one."""
    state, pieces = model.predictor.new_state(1), []
    for inputs in blocks_of(_inputs(model, ids), 1024):
        values, state = model.predictor.hidden(inputs, state)
        pieces.append(values[:, 0].copy())
    return np.concatenate(pieces)[1:]


def correlations(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Pearson's r of each column of a (T, M) with each of b (T, N), or 0 if either is constant."""
    a, b = _centred_whole_numbers(a), _centred_whole_numbers(b)
    scale = np.sqrt((a * a).sum(0))[:, None] * np.sqrt((b * b).sum(0))
    # Whole numbers below 2⁵³ add up exactly, so this product is the same with any BLAS.
    return (a.T @ b) / np.maximum(scale, 1)


def _centred_whole_numbers(x: np.ndarray) -> np.ndarray:
    x = x.astype(np.float64) - x.min(0)
    x = np.rint(x * (2**16 / np.maximum(x.max(0), 1e-30)))
    return x - np.rint(x.mean(0))


def by_similarity(values: np.ndarray) -> np.ndarray:
    """An order of the columns of (T, H) in which those that move together stand together."""
    if values.shape[1] < 3:
        return np.arange(values.shape[1])
    distances = 1 - correlations(values, values)[np.triu_indices(values.shape[1], 1)]
    return leaves_list(linkage(np.maximum(distances, 0), "complete"))


def followers(text: str, values: np.ndarray) -> Followers:
    """Choose units on the first half of a text and measure them on the second, so r is not luck."""
    half = len(text) // 2
    known = {
        name: truth
        for name, truth in properties(text).items()
        if min(_cases(truth[:half]), _cases(truth[half:])) >= LEAST_CASES
    }
    if not known:
        return Followers("", len(text) - half, [])
    truths = np.column_stack(list(known.values()))
    strength = np.abs(correlations(truths[:half], values[:half]))
    chosen: list[tuple[int, int]] = []
    while len(chosen) < SHOWN_UNITS and strength.max() > (WEAKEST if chosen else 0):
        row, unit = divmod(int(strength.argmax()), strength.shape[1])
        chosen.append((row, unit))
        strength[row], strength[:, unit] = 0, 0
    measured = correlations(truths[half:], values[half:])
    rows = [row for row, _ in chosen]
    windows = (slice(at, at + SHOWN_CHARS) for at in range(half, len(text), SHOWN_CHARS))
    shown = max(windows, key=lambda w: sum(min(2, _cases(truths[w, row])) for row in rows))
    units = [
        Follower(
            list(known)[row], unit, measured[row, unit], values[shown, unit], truths[shown, row]
        )
        for row, unit in chosen
    ]
    return Followers(text[shown], len(text) - half, units)


def _cases(truth: np.ndarray) -> int:
    """How often a property changes."""
    return int(np.count_nonzero(np.diff(truth))) // 2
