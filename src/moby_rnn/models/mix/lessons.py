"""What the gate learns from: the experts' advice on a shortlist of symbols for each character.

A list has the target, the likely symbols, and a sample of the rest, each of which stands for
1 / (its chance of being listed) symbols. So fitting costs little more for a large alphabet.
"""

from typing import NamedTuple, Self

import numpy as np

from moby_rnn.kernels.arrays import exp, log
from moby_rnn.models.mix.experts import Advice
from moby_rnn.models.mix.panel import LARGE_ALPHABET, Panel

FLATTEN = 0.75  # the gate will like symbols that the one which lists them does not


class Lessons(NamedTuple):
    """Advice on M symbols for each of N characters. The last of them is the target."""

    experts: np.ndarray  # (N, E, M)
    features: np.ndarray  # (N, F)
    offsets: np.ndarray  # (N, M), −ln of the chance of being listed

    @classmethod
    def empty(cls, rows: int, panel: Panel, symbols: int) -> Self:
        size = min(symbols, 16 if symbols <= LARGE_ALPHABET else 96)
        shapes = (panel.experts, size), (panel.features,), (size,)
        return cls(*(np.empty((rows, *shape), np.float32) for shape in shapes))

    def part(self, rows: slice | np.ndarray) -> Self:
        return type(self)(*(array[rows] for array in self))

    def fill(
        self, advice: Advice, log_probs: np.ndarray, targets: np.ndarray, rng: np.random.Generator
    ) -> None:
        """By priority sampling: list the M largest of worth / uniform. `log_probs` is (N, V)."""
        (rows, symbols), size = log_probs.shape, self.offsets.shape[1]
        worth = exp(FLATTEN * log_probs)
        priority = worth / (1 - rng.random(worth.shape, np.float32))
        priority[np.arange(rows), targets] = np.inf
        ranks = np.zeros(
            (rows, symbols + 1), np.int64
        )  # with no ties, and one that is never listed
        ranks[:, 1:] = priority.view(np.int32).astype(np.int64) << 16 | np.arange(symbols)
        best = np.sort(np.partition(ranks, -size - 1)[:, -size - 1 :])
        bar, listed = (best[:, :1] >> 16).astype(np.int32).view(np.float32), best[:, 1:] & 0xFFFF
        self.experts[:] = advice.experts[np.arange(rows)[:, None], :, listed].mT
        self.features[:] = advice.features
        self.offsets[:] = log(np.maximum(1, bar / np.take_along_axis(worth, listed, 1)))
        self.offsets[:, -1] = 0
