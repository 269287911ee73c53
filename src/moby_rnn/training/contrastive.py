"""Moby RNN's own training: contrastive divergence on a live chain of contexts.

The text is N rows, followed by T − 1 rows of zeros, and layer t trains on rows t … N + t − 1. So
for row j, layer t sees character j + t and the context that layer t − 1 has just made of the one
before. Each layer is a Bernoulli RBM with visibles v = (context, character), and moves by

    ΔW = rate · mean(v₀ᵀ·h₀ − vₖᵀ·hₖ)

where h₀ are the data's mean hiddens, and vₖ, hₖ are the means after k steps from a draw of h₀.
"""

import math

import numpy as np

from .. import threads
from ..kernels.maths import bernoulli, squashed
from ..kernels.products import pack
from ..models.base import Arrays
from ..models.rbm import Rbm, run_chain
from .supervisor import Learner

ZERO_CONTEXT = -30.0  # `fresh` at this value makes the fresh context 0, to 1e-13
_GROUP = 4  # layers in one thread's task


def initialise(network: Rbm, counts: np.ndarray, rng: np.random.Generator) -> None:
    """Small weights, and visible biases that give each symbol its frequency."""
    for name in ("W", "U"):
        network.weights[name][:] = rng.standard_normal(network.layout[name].shape, np.float32) * 0.1
    share = (counts + 1) / (counts.sum() + len(counts) + 1)
    network.weights["b_v"][:] = np.log(share / (1 - share))
    network.weights["fresh"][:] = ZERO_CONTEXT


def statistics(
    rbm: Arrays, c0: np.ndarray, x0: np.ndarray, a: np.ndarray, k: int, rng: np.random.Generator
) -> tuple[Arrays, float]:
    """The CD-k sums for some layers, and the squared error of the character's reconstruction.

    c0 and a are (layers, B, H) and x0 is (layers, B, V), one-hot or zero.
    """
    w, u = rbm["W"], rbm["U"]
    h0 = h = squashed(a + x0 @ u)
    for _ in range(k):
        drawn = bernoulli(h, rng)
        c = squashed(drawn @ w.mT + rbm["b_c"][:, None])
        x = squashed(drawn @ u.mT + rbm["b_v"][:, None])
        h = squashed(c @ w + x @ u + rbm["b_h"][:, None])
    missed = x0 - x
    sums = {
        "W": c0.mT @ h0 - c.mT @ h,
        "U": x0.mT @ h0 - x.mT @ h,
        "b_h": (h0 - h).sum(axis=1),
        "b_c": (c0 - c).sum(axis=1),
        "b_v": missed.sum(axis=1),
    }
    return sums, float(np.vdot(missed, missed))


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
        # Stepping by a number coprime to N visits each row once an epoch, in a scattered order.
        self.stride = int(len(ids) * 0.618)
        while math.gcd(self.stride, len(ids)) != 1:
            self.stride += 1

    def characters(self, step: int) -> np.ndarray:
        """What each layer sees in this step's rows (T, B). Padding is V + 1."""
        count = len(self.ids)
        rows = (step * self.chars_per_step + np.arange(self.chars_per_step)) % count
        offsets = rows * self.stride % count + np.arange(self.depth)[:, None]
        ids = self.ids[np.minimum(offsets, count - 1)].astype(np.int32)
        return np.where(offsets < count, ids, self.network.start + 1)

    def update(self, step: int) -> float:
        network, seen = self.network, self.characters(step)
        contexts, a = self._chain(seen)
        stacked = network.shape.positions > 1
        rate = self.rate * min(1.0, 2 * (1 - step / self.steps)) / seen.shape[1]

        def learn(layers: slice) -> tuple[Arrays, float]:
            own = layers if stacked else slice(None)
            rbm = {name: array[own] for name, array in network.weights.items()}
            x0 = (seen[layers, :, None] == np.arange(network.symbols)).astype(np.float32)
            rng = np.random.default_rng([self.seed, step, layers.start])
            with np.errstate(all="ignore"):  # the supervisor reports divergence
                sums, error = statistics(rbm, contexts[layers], x0, a[layers], self.k, rng)
                if stacked:
                    self._apply(sums, own, rate)
                    return {}, error
                return {name: each.sum(axis=0) for name, each in sums.items()}, error

        results = threads.each(learn, threads.split(self.depth, self.depth // _GROUP))
        if not stacked:
            parts = [sums for sums, _ in results]
            totals = {name: np.sum([part[name] for part in parts], axis=0) for name in parts[0]}
            self._apply(totals, slice(None), rate / self.depth)
        return sum(error for _, error in results) / seen.size

    def _chain(self, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each layer's context and its input to the hidden units, (T, B, H), by today's weights."""
        network = self.network
        inputs = np.vstack([np.full_like(seen[:1], network.start), seen[:-1]])
        contexts, a = np.empty((2, *seen.shape, network.shape.width), np.float32)

        def run(part: slice) -> None:
            tape = network.tape(inputs[:, part], network.new_state(part.stop - part.start))
            run_chain(network.packed, tape)
            contexts[:, part] = tape.context.reshape(self.depth, -1, a.shape[2])
            a[:, part] = tape.hidden.a.reshape(self.depth, -1, a.shape[2])

        threads.each(run, threads.split(seen.shape[1], max(2, seen.shape[1] // 32)))
        return contexts, a

    def _apply(self, sums: Arrays, layers: slice, rate: float) -> None:
        weights = self.network.weights
        for name, change in sums.items():
            change *= rate
            weights[name][layers] += change
        pack(self.network.packed.w[layers], weights["W"][layers])
