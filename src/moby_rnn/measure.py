"""Run a model over a text, in pieces of bounded size. Training and evaluation both use this."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from . import threads
from .models.base import Predictor
from .models.gibbs import reconstruct
from .models.network import Network
from .text.alphabet import Alphabet
from .text.corpus import Passage, blocks_of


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
    alphabet: Alphabet, blocks: Iterable[np.ndarray]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Cut blocks of ids, (T,) or (T, B), into (inputs, ids), each (T, B), from a fresh state.

    An input is the id before the one that it helps to predict, never that id itself.
    """
    last = None
    for block in blocks:
        columns = block.reshape(len(block), -1) if len(block) else block[:, None]
        if last is None:
            last = np.full((1, columns.shape[1]), len(alphabet))
        for ids in blocks_of(columns, max(1, piece_size(alphabet) // columns.shape[1])):
            yield alphabet.inputs(np.concatenate([last, ids[:-1]])), ids
            last = ids[-1:]


def score(
    predictor: Predictor, alphabet: Alphabet, blocks: Iterable[np.ndarray], offset: int = 0
) -> Iterator[Scores]:
    """Score each character from those before it, with the state carried through.

    An unknown character is charged as the least likely symbol would be, so it never helps.
    """
    state = None
    for inputs, ids in windows(alphabet, blocks):
        state = state or predictor.new_state(ids.shape[1], offset)
        log_probs, state = predictor.predict(inputs, state)
        log_probs, flat = log_probs.reshape(ids.size, -1), ids.ravel()
        unknown = flat == len(alphabet)
        chosen = log_probs[np.arange(ids.size), np.where(unknown, 0, flat)]
        chosen[unknown] = log_probs[unknown].min(axis=1)
        guesses = log_probs.argmax(axis=1)
        yield Scores(ids, chosen.reshape(ids.shape), guesses.reshape(ids.shape))


def exact(predictor: Predictor, alphabet: Alphabet, passage: Passage) -> Tally:
    """Score a passage as one stream."""
    return tally(score(predictor, alphabet, [passage.ids], passage.offset))


def quick(predictor: Predictor, alphabet: Alphabet, passage: Passage, depth: int) -> Tally:
    """Score a passage as up to 32 streams side by side, on all threads.

    Each stream starts fresh, a multiple of `depth` into the passage, and the rest is left out.
    That reads about 0.005 bits above `exact`.
    """
    streams = min(32, len(passage.ids) // max(1024, 8 * depth))
    if streams < 2:
        return exact(predictor, alphabet, passage)
    length = len(passage.ids) // streams // depth * depth
    columns = passage.ids[: streams * length].reshape(streams, length).T

    def run(part: slice) -> Tally:
        return tally(score(predictor, alphabet, [columns[:, part]], passage.offset))

    first, second = threads.each(run, threads.split(streams, 2))
    return Tally(first.chars + second.chars, first.nats + second.nats, first.right + second.right)


def reconstruction_accuracy(network: Network, alphabet: Alphabet, passage: Passage) -> float:
    state, right = network.new_state(1, passage.offset), 0
    for inputs, ids in windows(alphabet, [passage.ids]):
        guesses, _, state = reconstruct(network, inputs, ids, state)
        right += int((guesses == ids.ravel()).sum())
    return right / len(passage.ids)
