"""What a run costs, in work that is the same on every machine, and in this machine's time.

Work is counted in multiply-adds of the forward pass, each with its share of the backward one. The
other terms were fitted to timings of LSTMs of width 64 to 256.
"""

import math
import time
from typing import Any, NamedTuple

import numpy as np

from moby_rnn.kernels.arrays import matmul
from moby_rnn.models.network import Network, size_of
from moby_rnn.support import threads
from moby_rnn.training.plan import Plan

MINUTE = 1.4e12  # on two cores that multiply at 200 GFLOP/s
_PER_UNIT, _PER_WEIGHT, _PER_UPDATE = 10, 40, 1e7
_REFERENCE = 140e9  # the FLOP/s of `matmul` on those cores


class Phase(NamedTuple):
    """A stretch of training with one plan."""

    model: type[Network]
    shape: Any
    plan: Plan

    @property
    def weights(self) -> int:
        return size_of(self.model.layout(self.shape))

    @property
    def read(self) -> int:
        """Steps of all streams."""
        return self.plan.steps * self.plan.window * self.plan.batch_size

    @property
    def work(self) -> float:
        layout = self.model.layout(self.shape).values()
        units = sum(weight.shape[-1] for weight in layout if weight.role == "bias")
        update = _PER_UPDATE + _PER_WEIGHT * self.weights
        for weight in layout:
            if self.plan.optimizer == "muon" and weight.role in ("recurrent", "inner"):
                *stack, rows, columns = weight.shape
                update += math.prod(stack) * rows * rows * (2 * rows + columns / 2)
        each = self.model.work(self.shape) + _PER_UNIT * units
        return self.read * each + self.plan.steps * update


def seconds_here(work: float) -> float:
    """An estimate from a few products on each thread. It is only ever printed.

    Faster products shorten only about half of a run: the rest waits on memory or on one thread.
    """
    square, count = np.ones((384, 384), np.float32), min(threads.count(), 4)
    times = []
    for _ in range(5):
        start = time.perf_counter()
        threads.each(lambda _: [matmul(square, square) for _ in range(4)], range(count))
        times.append(time.perf_counter() - start)
    slowness = _REFERENCE * min(times) / (count * 4 * 2 * len(square) ** 3)
    return 60 * work / MINUTE * max(slowness, (1 + slowness) / 2)
