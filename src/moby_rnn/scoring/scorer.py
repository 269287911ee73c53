"""Run a model over a text, in pieces of bounded size. Training and evaluation both use this."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from moby_rnn.models.base import Predictor, State
from moby_rnn.models.network import Network
from moby_rnn.models.ngram.lookup import look_up
from moby_rnn.models.ngram.trie import Ngram
from moby_rnn.models.rbm.gibbs import ClampedGibbs, reconstruct
from moby_rnn.scoring.stretches import Stretches
from moby_rnn.text.alphabet import Alphabet
from moby_rnn.text.corpus import Passage, blocks_of

WINDOW = 2**18  # characters that are shared out among stretches
_ONE_TEXT = np.empty(0, np.int64)  # the last text needs no end

Verdict = tuple[np.ndarray, State]  # a score (T, B, V) for each symbol, and the new state
Judge = Callable[[np.ndarray, np.ndarray, State, int], Verdict]  # of inputs, ids, state and offset


class Scores(NamedTuple):
    """For each character of a piece of text."""

    ids: np.ndarray
    log_probs: np.ndarray  # natural
    guesses: np.ndarray  # the likeliest symbol
    floors: np.ndarray  # a ln p that no symbol is below

    @classmethod
    def empty(cls, ids: np.ndarray) -> "Scores":
        log_probs, floors = np.empty(ids.shape, np.float32), np.empty(ids.shape, np.float32)
        return cls(ids, log_probs, np.empty(ids.shape, np.int32), floors)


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
    predictor: Predictor,
    alphabet: Alphabet,
    blocks: Iterable[np.ndarray],
    offset: int = 0,
    judge: Judge | None = None,
) -> Iterator[Scores]:
    """Score blocks of ids, (T,) or (T, B), from a fresh state, with the state carried through."""
    state, stretches = None, Stretches(predictor, offset)
    for inputs, ids in windows(alphabet, blocks, WINDOW):
        state = state or predictor.new_state(ids.shape[1], offset)
        scores, state = follow(predictor, alphabet, inputs, ids, state, stretches, judge)
        yield scores


def exact(predictor: Predictor, alphabet: Alphabet, passage: Passage) -> Tally:
    """Score a passage as one stream."""
    return tally(score(predictor, alphabet, [passage.ids], passage.offset))


def reconstruction_accuracy(network: Network, alphabet: Alphabet, passage: Passage) -> float:
    def show(inputs: np.ndarray, ids: np.ndarray, state: State, _: int) -> Verdict:
        scores, __, state = reconstruct(network, inputs, ids, state)
        return scores, state

    return tally(score(network, alphabet, [passage.ids], passage.offset, show)).accuracy


def gibbs_accuracy(sampler: ClampedGibbs, alphabet: Alphabet, passage: Passage) -> float:
    def predict(inputs: np.ndarray, _: np.ndarray, state: State, offset: int) -> Verdict:
        return sampler.scores(inputs, state, np.random.default_rng([*sampler.seed, offset]))

    return tally(score(sampler.network, alphabet, [passage.ids], passage.offset, predict)).accuracy


def follow(
    predictor: Predictor,
    alphabet: Alphabet,
    inputs: np.ndarray,
    ids: np.ndarray,
    state: State,
    stretches: Stretches,
    judge: Judge | None = None,
) -> tuple[Scores, State]:
    """Read inputs (T,) or (T, B), and score the symbol after each: by the `judge`, if any."""
    if type(predictor) is Ngram and ids.size == len(ids) and not judge:
        flat, state = looked_up(predictor, alphabet, inputs.item(0), state, ids.ravel())
        return Scores(*(array.reshape(ids.shape) for array in flat)), state
    out, offset = Scores.empty(ids), stretches.offset

    def fill(places: np.ndarray, state: State) -> State:
        for at in blocks_of(places, max(1, piece_size(alphabet) // places.shape[1])):
            if judge:
                scores, state = judge(inputs.take(at), ids.take(at), state, offset + int(at[0, 0]))
            else:
                scores, state = predictor.predict(inputs.take(at), state)
            out.log_probs.put(at, np.take_along_axis(scores, ids.take(at)[..., None], 2))
            out.guesses.put(at, scores.argmax(axis=2))
            out.floors.put(at, scores.min(axis=2))
        return state

    return out, stretches.run(fill, len(ids), state)


def looked_up(
    ngram: Ngram,
    alphabet: Alphabet,
    first: int,
    state: State,
    ids: np.ndarray,
    ends: np.ndarray = _ONE_TEXT,
) -> tuple[Scores, State]:
    """Score texts that each follow the input `first`. Also return the last one's state.

    Numba types a plain tuple sooner than a named one, which shows on a short text.
    """
    out = Scores.empty(ids)
    x = -1 if first == ngram.symbols else first
    node = look_up(tuple(ngram.lookup), state[0].item(), x, alphabet.restart, ends, tuple(out))
    return out, (np.array([node]),)
