"""The original's training: contrastive divergence on a live chain of contexts.

The text is N rows, followed by T − 1 rows of zeros, and layer t trains on rows t … N + t − 1. So
for row j, layer t sees character j + t and the context that layer t − 1 has just made of the one
before. Each layer is a Bernoulli RBM whose visible layer is v = (context c, character x), and all
move together:

    ΔW = rate · mean over the rows of (v₀ᵀ·h₀ − vₖᵀ·hₖ)
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from moby_rnn.kernels.arrays import bernoulli, matmul, sigmoid, softmax
from moby_rnn.models.base import Arrays
from moby_rnn.models.rbm.model import Rbm
from moby_rnn.support import threads
from moby_rnn.text.alphabet import Alphabet
from moby_rnn.training.plan import steps_for
from moby_rnn.training.supervisor import Learner

_GROUPS = 8  # of layers, each a task for one thread
Group = tuple[slice, np.ndarray, np.ndarray]  # layers, c₀ and h₀


def contrast(
    w: Arrays, c0: np.ndarray, x0: np.ndarray, h0: np.ndarray, block: Any, rng: np.random.Generator
) -> tuple[Arrays, float]:
    """CD-k for some layers at once: the changes summed over the rows, and Σ (x₀ − xₖ)².

    Units are (layers, rows, ·). The hiddens are drawn, and the visibles are their means.
    """
    h, squash = h0, sigmoid if block.visibles == "bernoulli" else softmax
    for _ in range(block.cd_steps):
        drawn = bernoulli(h, rng)
        c = c0 if block.hold_context else sigmoid(matmul(drawn, w["W"].mT) + w["b_c"][:, None])
        x = squash(matmul(drawn, w["U"].mT) + w["b_v"][:, None])
        h = sigmoid(matmul(c, w["W"]) + matmul(x, w["U"]) + w["b_h"][:, None])
    changes = {
        "W": matmul(c0.mT, h0) - matmul(c.mT, h),
        "U": matmul(x0.mT, h0) - matmul(x.mT, h),
        "b_c": (c0 - c).sum(axis=1),
        "b_v": (x0 - x).sum(axis=1),
        "b_h": (h0 - h).sum(axis=1),
    }
    return changes, float(np.square(x0 - x).sum())


class ContrastiveDivergence(Learner):
    loss_name = "reconstruction_error"
    may_worsen = True

    def __init__(
        self, network: Rbm, alphabet: Alphabet, ids: np.ndarray, block: Any, depth: int, seed: int
    ) -> None:
        """`block` has no `auto` left."""
        self.network, self.alphabet, self.ids = network, alphabet, ids
        self.block, self.depth, self.seed = block, depth, seed
        self.chars_per_step = block.batch_size
        self.arrays = {
            name: np.zeros_like(w) for name, w in network.weights.items() if block.momentum
        }
        self.steps = steps_for(block.epochs, len(ids), block.batch_size)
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

    def chain(self, seen: np.ndarray) -> Iterator[Group]:
        """Carry the context through the layers, a group at a time. A list's line end resets it."""
        w, symbols = self.network.weights, self.network.symbols
        context = fresh = sigmoid(w["fresh"])
        for layers in threads.split(self.depth, _GROUPS):
            x, positions = seen[layers], np.arange(self.depth)[layers] % len(w["W"])
            h0 = w["U"][positions[:, None], x % symbols]
            h0[x == symbols] = 0
            h0 += w["b_h"][positions, None]
            c0 = np.empty_like(h0)
            for t, p in enumerate(positions):
                c0[t] = context
                context = h0[t] = sigmoid(h0[t] + matmul(c0[t], w["W"][p]))
                if self.alphabet.lines:
                    context[x[t] == self.alphabet.restart] = fresh
            yield layers, c0, h0

    def update(self, step: int) -> float:
        weights, seen = self.network.weights, self.characters(step)
        stacked = len(weights["W"]) > 1
        rate = self.block.learning_rate * min(1.0, 2 * (1 - step / self.steps))

        def move(positions: slice, changes: Arrays, rows: int) -> None:
            for name, change in changes.items():
                change *= rate / rows
                if self.block.weight_decay and name in ("W", "U"):
                    change -= rate * self.block.weight_decay * weights[name][positions]
                if self.block.momentum:
                    velocity = self.arrays[name][positions]
                    change = velocity[:] = self.block.momentum * velocity + change
                weights[name][positions] += change

        def learn(group: Group) -> tuple[Arrays, float]:
            """A stack's layers move at once. A shared RBM moves by their mean, afterwards."""
            layers, c0, h0 = group
            w = {name: array[layers if stacked else slice(1)] for name, array in weights.items()}
            x0 = (seen[layers, :, None] == np.arange(self.network.symbols)).astype(np.float32)
            rng = np.random.default_rng([self.seed, step, layers.start])
            changes, error = contrast(w, c0, x0, h0, self.block, rng)
            if stacked:
                move(layers, changes, self.chars_per_step)
                return {}, error
            return {name: change.sum(axis=0) for name, change in changes.items()}, error

        parts, errors = zip(*threads.each(learn, self.chain(seen)), strict=True)
        summed = {name: np.sum([part[name] for part in parts], 0) for name in parts[0]}
        move(slice(1), summed, seen.size)
        return math.fsum(errors) / seen.size
