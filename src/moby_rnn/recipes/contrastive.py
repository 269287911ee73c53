"""Moby RNN's own training: contrastive divergence on a live chain of contexts.

The text is N rows, followed by T − 1 rows of zeros, and layer t trains on rows t … N + t − 1. So
for row j, layer t sees character j + t and the context that layer t − 1 has just made of the one
before. All layers then move together, by the rule in contrastive_kernel.py.
"""

import math
import threading

import numpy as np

from moby_rnn.kernels.maths import squashed, uniforms
from moby_rnn.kernels.simd import aligned
from moby_rnn.models.rbm.chain import Rbm
from moby_rnn.recipes.contrastive_kernel import Chain, Layers, Scratch, contrast, rise
from moby_rnn.support import threads
from moby_rnn.training.supervisor import Learner

ZERO_CONTEXT = -30.0  # `fresh` at this value makes the fresh context 0, to 1e-13
_GROUPS = 8  # of layers, each a task for one thread


def initialise(network: Rbm, counts: np.ndarray, rng: np.random.Generator) -> None:
    """Small weights, and visible biases that give each symbol its frequency."""
    for name in ("W", "U"):
        network.weights[name][:] = rng.standard_normal(network.layout[name].shape, np.float32) * 0.1
    share = (counts + 1) / (counts.sum() + len(counts) + 1)
    network.weights["b_v"][:] = np.log(share / (1 - share))
    network.weights["fresh"][:] = ZERO_CONTEXT


class ContrastiveDivergence(Learner):
    loss_name = "reconstruction_error"
    may_worsen = True
    network: Rbm

    def __init__(
        self,
        network: Rbm,
        ids: np.ndarray,
        *,
        depth: int,
        rows: int,
        steps: int,
        rate: float,
        k: int,
        seed: int,
    ) -> None:
        self.network, self.ids, self.depth, self.rate = network, ids, depth, rate
        self.chars_per_step, self.steps, self.k, self.seed = rows, steps, k, seed
        self.arrays = {}
        self.contexts = aligned((depth + 1, rows, network.shape.width))
        self.contexts[0] = squashed(network.weights["fresh"].copy())
        self.groups, self.own = threads.split(depth, _GROUPS), threading.local()
        # Stepping by a number coprime to N visits each row once an epoch, in a scattered order.
        self.stride = int(len(ids) * 0.618)
        while math.gcd(self.stride, len(ids)) != 1:
            self.stride += 1

    def characters(self, step: int) -> np.ndarray:
        """What each layer sees in this step's rows (T, B). Padding is V."""
        count = len(self.ids)
        rows = (step * self.chars_per_step + np.arange(self.chars_per_step)) % count
        offsets = rows * self.stride % count + np.arange(self.depth)[:, None]
        ids = self.ids[np.minimum(offsets, count - 1)].astype(np.int32)
        return np.where(offsets < count, ids, self.network.symbols)

    def update(self, step: int) -> float:
        chain = Chain(self.characters(step), self.contexts)
        rbm = Layers(*(self.network.weights[name] for name in Layers._fields))
        stacked = len(rbm.W) > 1
        rate = self.rate * min(1.0, 2 * (1 - step / self.steps)) / self.chars_per_step

        def lead(layers: slice) -> None:
            rise(rbm, chain, layers.start, layers.stop, self._scratch())

        def learn(layers: slice) -> tuple[float, Layers]:
            """A stack's layers move at once. A shared RBM moves by their mean, afterwards."""
            scratch = self._scratch()
            rng = np.random.default_rng([self.seed, step, layers.start])
            noise = uniforms((layers.stop - layers.start, self.k, *scratch.drawn.shape), rng)
            out = rbm if stacked else Layers(*map(np.zeros_like, rbm))
            return contrast(rbm, chain, layers.start, noise, rate, out, scratch), out

        errors, changes = zip(*threads.relay(lead, learn, self.groups), strict=True)
        if not stacked:
            for weights, *parts in zip(rbm, *changes, strict=True):
                weights += sum(parts) / self.depth
        return sum(errors) / chain.seen.size

    def _scratch(self) -> Scratch:
        """This thread's, which stays in its cache."""
        if not vars(self.own):
            shape = self.network.shape
            self.own.scratch = Scratch.allocate(self.chars_per_step, shape.width, shape.symbols)
        return self.own.scratch
