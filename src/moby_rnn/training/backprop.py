"""Truncated backpropagation through time: the learner of every gradient recipe."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from .. import threads
from ..kernels.maths import uniforms
from ..kernels.simd import aligned
from ..models.base import assign, select
from ..models.network import Network
from ..text.alphabet import Alphabet
from .limits import shard_count
from .optimizers import Optimizer, sum_shards
from .plan import Plan
from .supervisor import Learner

FRESH_SHARE = 0.02  # of windows, in which the state is made fresh so that starting is learnt too
WARM_UP_STEPS = 50
DECAY_SHARE = 0.7  # the rate falls linearly to 0 over this last share of the updates
MAX_GRADIENT_NORM = 1.0
CENTRED_BELOW_STEPS_PER_SYMBOL = 15


class Backprop(Learner):
    """Streams start evenly spaced round the text, taken as a ring, and carry their state."""

    def __init__(
        self, network: Network, alphabet: Alphabet, ids: np.ndarray, plan: Plan, seed: int
    ) -> None:
        self.network, self.alphabet, self.plan, self.seed = network, alphabet, plan, seed
        self.steps, self.chars_per_step = plan.steps, plan.window * plan.batch_size
        # A stack's streams start on multiples of its depth, so that they share each position.
        stride = min(getattr(network.shape, "positions", 1), len(ids))
        self.ids = ids[: len(ids) // stride * stride]
        starts = np.arange(plan.batch_size) * (len(ids) // stride) // plan.batch_size * stride
        self.first_window = starts + np.arange(-1, plan.window)[:, None]  # (T + 1, B)
        self.ends_word = np.array([symbol.isspace() for symbol in alphabet.symbols] + [False])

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
        rng = np.random.default_rng([self.seed, step])
        inputs, targets = self._window(step, rng)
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

    def _window(self, step: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The inputs and the targets, each (T, B)."""
        offsets = (self.first_window + step * self.plan.window) % len(self.ids)
        ids, start = self.ids[offsets], self.network.start
        inputs = self.alphabet.inputs(ids[:-1])
        inputs[offsets[1:] == 0] = start
        if step == 0:
            inputs[0] = start
        if not self.alphabet.lines:  # prompts start with a word, so the fresh state does too
            fresh = np.flatnonzero(rng.random(inputs.shape[1]) < FRESH_SHARE)
            inputs[self.ends_word[inputs[:, fresh]].argmax(axis=0), fresh] = start
        return inputs, ids[1:]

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
