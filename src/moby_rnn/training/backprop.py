"""Truncated backpropagation through time: the learner of every gradient recipe."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from moby_rnn.kernels.maths import uniforms
from moby_rnn.kernels.simd import aligned
from moby_rnn.models.base import assign, select
from moby_rnn.models.network import Network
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
CENTRED_BELOW_STEPS_PER_SYMBOL = 15
_DRAWN_CHARS = 1 << 16
Draw = tuple[np.random.Generator, np.ndarray, np.ndarray]


class Backprop(Learner):
    """Each update reads the next window of every stream, whose state it carries on."""

    def __init__(
        self, network: Network, alphabet: Alphabet, ids: np.ndarray, plan: Plan, seed: int
    ) -> None:
        self.network, self.plan, self.seed = network, plan, seed
        self.steps, self.chars_per_step = plan.steps, plan.window * plan.batch_size
        positions = getattr(network.shape, "positions", 1)
        self.windows = Windows(alphabet, ids, plan.window, plan.batch_size, positions)
        self.drawn: dict[int, Draw] = {}
        self.state = network.new_state(plan.batch_size)
        self.shards = threads.split(
            plan.batch_size, shard_count(plan.batch_size, network.flat.size)
        )
        self.gradients = aligned((len(self.shards), network.flat.size))
        self.named_gradients = [network.gradient_in(row) for row in self.gradients]
        self.optimizer = Optimizer(
            network, plan.optimizer, plan.learning_rate, plan.muon_rate, plan.weight_decay
        )
        self.arrays = {f"state{n}": array for n, array in enumerate(self.state)}
        self.arrays["moments"] = self.optimizer.moments

    def update(self, step: int) -> float:
        plan, network = self.plan, self.network
        rng, inputs, targets = self._draw(step)
        keep = None
        if plan.dropout:  # one mask for a whole window
            shape = network.shape.layers, plan.batch_size, network.shape.width
            keep = _dropout_factors(shape, plan.dropout, rng)
        kept_weights = self._repack(rng)

        def run(shard: int) -> float:
            part = self.shards[shard]
            loss, state = network.backpropagate(
                inputs[:, part],
                targets[:, part],
                select(self.state, part),
                self.named_gradients[shard],
                1 / inputs.size,
                None if keep is None else keep[:, part],
            )
            assign(self.state, part, state)
            if kept_weights is not None:
                d_w = self.named_gradients[shard].W
                d_w *= kept_weights
            return loss

        loss = sum(threads.each(run, range(len(self.shards))))
        scale = MAX_GRADIENT_NORM / max(sum_shards(self.gradients), MAX_GRADIENT_NORM)
        with self._centred_hiddens():
            self.optimizer.update(self.gradients[0], step + 1, self._pace(step), scale)
        return loss / inputs.size / math.log(2)

    def _draw(self, step: int) -> Draw:
        """This update's random numbers and text.

        Several are drawn together: the first is slow, since an update has just filled the cache.
        """
        if step not in self.drawn:
            self.drawn = {}
            for n in range(step, step + min(16, 1 + _DRAWN_CHARS // self.chars_per_step)):
                rng = np.random.default_rng([self.seed, n])
                self.drawn[n] = rng, *self.windows.take(n, rng)
        return self.drawn.pop(step)

    def _repack(self, rng: np.random.Generator) -> np.ndarray | None:
        """Pack the weights, with some recurrent ones dropped. Return the factors on those."""
        if not self.plan.weight_dropout:
            self.network.repack()
            return None
        w = self.network.weights["W"]
        whole, factors = w.copy(), _dropout_factors(w.shape, self.plan.weight_dropout, rng)
        w *= factors
        self.network.repack()
        w[:] = whole
        return factors

    @contextmanager
    def _centred_hiddens(self) -> Iterator[None]:
        """Update an RBM's U as if its hidden units were h − ½, with b_v making up the difference.

        Otherwise U's gradient at first mostly says how common each symbol is, which stalls a short
        run or a large alphabet. A run with time to get past that ends better without it.
        """
        network, gradient = self.network, self.named_gradients[0]
        has_time = self.steps > CENTRED_BELOW_STEPS_PER_SYMBOL * network.symbols
        if has_time or not network.is_rbm or len(network.weights["U"]) > 1:
            yield
            return
        u, bias = network.weights["U"], network.symbol_bias
        gradient.U[:] -= 0.5 * getattr(gradient, bias)[..., None]
        before = u.sum(axis=2)
        yield
        network.weights[bias] -= 0.5 * (u.sum(axis=2) - before)

    def _pace(self, step: int) -> float:
        warm_up = min(WARM_UP_STEPS, self.steps / 5)
        return min(1.0, (step + 1) / warm_up, (1 - step / self.steps) / DECAY_SHARE)


def _dropout_factors(shape: tuple[int, ...], rate: float, rng: np.random.Generator) -> np.ndarray:
    """0 with probability `rate`, else the factor that keeps the mean at 1."""
    return (uniforms(shape, rng) > rate) * np.float32(1 / (1 - rate))
