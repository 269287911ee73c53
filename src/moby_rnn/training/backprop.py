"""Truncated backpropagation through time: the learner of every gradient recipe."""

import math
from typing import Any

import numpy as np

from moby_rnn.kernels.arrays import dropout
from moby_rnn.kernels.simd import aligned
from moby_rnn.models.base import State, assign, select
from moby_rnn.models.network import Network
from moby_rnn.settings import Settings
from moby_rnn.support import threads
from moby_rnn.text.alphabet import Alphabet
from moby_rnn.training.limits import shard_count
from moby_rnn.training.optimizers import Optimizer, sum_shards
from moby_rnn.training.plan import Plan
from moby_rnn.training.supervisor import Learner
from moby_rnn.training.windows import Windows

WARM_UP_STEPS = 50
DECAY_SHARE = 0.7  # the rate falls linearly to 0 over this last share of the updates
MAX_GRADIENT_NORM = 1.0
_DRAWN_CHARS = 1 << 16
Draw = tuple[list[np.random.Generator], np.ndarray, np.ndarray]


class Backprop(Learner):
    """Each update reads the next window of every stream, whose state it carries on."""

    def __init__(
        self, network: Network, alphabet: Alphabet, ids: np.ndarray, plan: Plan, settings: Settings
    ) -> None:
        self.network, self.plan, self.seed = network, plan, settings.random_seed
        self.block = settings.block
        self.steps, self.chars_per_step = plan.steps, plan.window * plan.batch_size
        self.windows = Windows(alphabet, ids, plan.window, plan.batch_size, network.period)
        self.drawn: dict[int, Draw] = {}
        self.state = network.new_state(plan.batch_size)
        self.shards = threads.split(
            plan.batch_size, shard_count(plan.batch_size, network.flat.size, network.shard_streams)
        )
        self.gradients = aligned((len(self.shards), network.flat.size))
        self.named_gradients = [network.views(row) for row in self.gradients]
        self.optimizer = Optimizer(
            network, plan.optimizer, plan.learning_rate, plan.muon_rate, plan.weight_decay
        )
        layout, network.dropout = network.layout(network.shape), plan.dropout
        self.dropped = [n for n in layout if plan.weight_dropout and layout[n].role == "recurrent"]
        self.arrays = {f"state{n}": array for n, array in enumerate(self.state)}
        self.arrays["moments"] = self.optimizer.moments

    def update(self, step: int) -> float:
        rngs, inputs, targets = self._draw(step)
        weights, rate = self.network.weights, self.plan.weight_dropout
        whole = {name: weights[name].copy() for name in self.dropped}
        factors = {name: dropout(weights[name].shape, rate, rngs[0]) for name in whole}
        for name, kept in factors.items():
            weights[name] *= kept
        self.network.refresh(learning=True)

        def run(shard: int) -> float:
            part, gradient = self.shards[shard], self.named_gradients[shard]
            self.gradients[shard].fill(0)
            loss, state = self.differentiate(
                part,
                inputs[:, part],
                targets[:, part],
                select(self.state, part),
                gradient,
                rngs[shard],
            )
            assign(self.state, part, state)
            for name, kept in factors.items():
                gradient[name] *= kept
            return float(loss)

        loss = math.fsum(threads.each(run, range(len(self.shards))))
        for name, before in whole.items():
            weights[name][:] = before
        norm = sum_shards(self.gradients) / inputs.size
        self.descend(step, MAX_GRADIENT_NORM / max(norm, MAX_GRADIENT_NORM) / inputs.size)
        return loss / inputs.size / math.log(2)

    def take(self, number: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The inputs and the targets of this update, each (T, B)."""
        return self.windows.take(number, rng)

    def differentiate(self, streams: slice, *window: Any) -> tuple[float, State]:
        """`Network.backpropagate`, on some of the streams."""
        return self.network.backpropagate(*window)

    def descend(self, step: int, scale: float) -> None:
        """Apply `scale` times the summed gradient."""
        warm_up = min(WARM_UP_STEPS, self.steps / 5)
        pace = min(1.0, (step + 1) / warm_up, (1 - step / self.steps) / DECAY_SHARE)
        self.optimizer.update(self.gradients[0], step + 1, pace, scale)

    def _draw(self, step: int) -> Draw:
        """This update's random numbers, for each shard, and its text.

        Several are drawn together: the first is slow, since an update has just filled the cache.
        """
        if step not in self.drawn:
            self.drawn = {}
            for n in range(step, step + min(16, 1 + _DRAWN_CHARS // self.chars_per_step)):
                rngs = [np.random.default_rng([self.seed, n, s]) for s in range(len(self.shards))]
                self.drawn[n] = rngs, *self.take(n, rngs[0])
        return self.drawn.pop(step)
