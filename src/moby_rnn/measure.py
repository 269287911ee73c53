"""Run a model over a text, in pieces of bounded size. Training and evaluation both use this."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from . import threads
from .models.base import Predictor, State, assign, select
from .models.gibbs import reconstruct
from .models.network import Network
from .text.alphabet import Alphabet
from .text.corpus import Passage, blocks_of

_LANES, _LANE_CHARS, _RUN_UP = 64, 2048, 256
_ROUNDING = 1e-5  # how far float32 states that have read the same text can differ


class Scores(NamedTuple):
    """For each character of a piece of text."""

    ids: np.ndarray
    log_probs: np.ndarray  # natural
    guesses: np.ndarray  # the likeliest symbol


class Tally(NamedTuple):
    chars: int = 0
    nats: float = 0.0
    right: int = 0

    def plus(self, scores: Scores) -> "Tally":
        return Tally(
            self.chars + scores.ids.size,
            self.nats - float(scores.log_probs.sum(dtype=np.float64)),
            self.right + int((scores.guesses == scores.ids).sum()),
        )

    @property
    def bits_per_char(self) -> float:
        return self.nats / self.chars / math.log(2)

    @property
    def accuracy(self) -> float:
        return self.right / self.chars


def tally(pieces: Iterable[Scores]) -> Tally:
    total = Tally()
    for scores in pieces:
        total = total.plus(scores)
    return total


def piece_size(alphabet: Alphabet) -> int:
    """How many characters to predict at once: few enough for their scores to stay small."""
    return max(16, min(2048, 2**20 // len(alphabet)))


def windows(
    alphabet: Alphabet, blocks: Iterable[np.ndarray], size: int = 0
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Cut blocks of ids, (T,) or (T, B), into (inputs, ids), each (T, B), from a fresh state.

    An input is the id before the one that it helps to predict, never that id itself.
    """
    last = None
    for block in filter(len, blocks):
        columns = block.reshape(len(block), -1)
        if last is None:
            last = np.full((1, columns.shape[1]), len(alphabet))
        for ids in blocks_of(columns, size or max(1, piece_size(alphabet) // columns.shape[1])):
            yield alphabet.inputs(np.concatenate([last, ids[:-1]])), ids
            last = ids[-1:]


def score(
    predictor: Predictor, alphabet: Alphabet, blocks: Iterable[np.ndarray], offset: int = 0
) -> Iterator[Scores]:
    """Score each character from those before it, with the state carried through."""
    state = None
    for inputs, ids in windows(alphabet, blocks, _LANES * _LANE_CHARS):
        state = state or predictor.new_state(ids.shape[1], offset)
        whole_lanes = len(ids) // _LANE_CHARS * _LANE_CHARS
        if isinstance(predictor, Network) and ids.shape[1] == 1 and len(ids) >= 4 * _LANE_CHARS:
            top = slice(whole_lanes)
            scores, state = _in_lanes(predictor, alphabet, inputs[top], ids[top], state, offset)
            yield scores
            inputs, ids, offset = inputs[whole_lanes:], ids[whole_lanes:], offset + whole_lanes
        if len(ids):
            scores, state = _read(predictor, alphabet, inputs, ids, state)
            yield scores
            offset += len(ids)


def _read(
    predictor: Predictor, alphabet: Alphabet, inputs: np.ndarray, ids: np.ndarray, state: State
) -> tuple[Scores, State]:
    """An unknown character is charged as the least likely symbol would be, so it never helps."""
    chosen, guesses = np.empty(ids.shape, np.float32), np.empty(ids.shape, np.intp)
    steps = max(1, piece_size(alphabet) // ids.shape[1])
    for rows in (slice(start, start + steps) for start in range(0, len(ids), steps)):
        log_probs, state = predictor.predict(inputs[rows], state)
        unknown = ids[rows] == len(alphabet)
        known = np.where(unknown, 0, ids[rows])
        chosen[rows] = np.take_along_axis(log_probs, known[..., None], 2)[..., 0]
        chosen[rows][unknown] = log_probs[unknown].min(axis=1)
        guesses[rows] = log_probs.argmax(axis=2)
    return Scores(ids, chosen, guesses), state


def _in_lanes(
    network: Network,
    alphabet: Alphabet,
    inputs: np.ndarray,
    ids: np.ndarray,
    state: State,
    offset: int,
) -> tuple[Scores, State]:
    """`_read` for one long stream, several times as fast, and equal to it but for rounding.

    The text is cut into lanes that run side by side. Each guesses its first state by reading the
    text just before it, since a network forgets. The guess is checked against the state that the
    lane before really ended in, and a lane whose guess was wrong is read again.
    """
    inputs, lane_ids = (array.reshape(-1, _LANE_CHARS).T for array in (inputs, ids))
    lanes = inputs.shape[1]
    chosen, guesses = np.empty(inputs.shape, np.float32), np.empty(inputs.shape, np.intp)
    starts = network.new_state(lanes, offset - _RUN_UP + _LANE_CHARS * np.arange(lanes))
    ends = network.new_state(lanes)

    def run(part: slice, first: State) -> None:
        scores, last = _read(network, alphabet, inputs[:, part], lane_ids[:, part], first)
        chosen[:, part], guesses[:, part] = scores.log_probs, scores.guesses
        assign(ends, part, last)

    def guess_and_run(part: slice) -> None:
        before = inputs[-_RUN_UP:, np.arange(part.start, part.stop) - 1]
        assign(starts, part, _read(network, alphabet, before, before, select(starts, part))[1])
        if part.start == 0:
            assign(starts, slice(1), state)
        run(part, select(starts, part))

    threads.each(guess_and_run, threads.split(lanes, max(2, lanes // 16)))
    for lane in range(1, lanes):
        true = select(ends, slice(lane - 1, lane))
        if not all(map(_agree, true, select(starts, slice(lane, lane + 1)))):
            run(slice(lane, lane + 1), true)
    scores = Scores(ids, chosen.T.reshape(ids.shape), guesses.T.reshape(ids.shape))
    return scores, select(ends, slice(lanes - 1, lanes))


def _agree(true: np.ndarray, guess: np.ndarray) -> bool:
    tolerance = _ROUNDING * max(1.0, np.abs(true).max()) if true.dtype == np.float32 else 0
    return bool(np.abs(true - guess).max() <= tolerance)


def exact(predictor: Predictor, alphabet: Alphabet, passage: Passage) -> Tally:
    """Score a passage as one stream."""
    return tally(score(predictor, alphabet, [passage.ids], passage.offset))


def reconstruction_accuracy(network: Network, alphabet: Alphabet, passage: Passage) -> float:
    state, right = network.new_state(1, passage.offset), 0
    for inputs, ids in windows(alphabet, [passage.ids]):
        guesses, _, state = reconstruct(network, inputs, ids, state)
        right += int((guesses == ids.ravel()).sum())
    return right / len(passage.ids)
