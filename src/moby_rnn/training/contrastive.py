"""Moby RNN's own training: contrastive divergence on a live chain of contexts.

The text is N rows, followed by T − 1 rows of zeros, and layer t trains on rows t … N + t − 1. So
for row j, layer t sees character j + t and the context that layer t − 1 has just made of the one
before. All layers then move together, by the rule in contrastive_kernel.py.
"""

import math

import numpy as np

from .. import threads
from ..kernels.maths import uniforms
from ..kernels.packing import pack
from ..kernels.simd import aligned
from ..models.rbm import Rbm, run_chain
from .contrastive_kernel import Chain, Layers, Scratch, contrast
from .supervisor import Learner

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
        width = network.shape.width
        self.chain_buffers = aligned((2, depth, rows, width))
        groups = threads.split(depth, _GROUPS)
        self.tasks = [(group, Scratch.allocate(rows, width, network.symbols)) for group in groups]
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
        network, chain = self.network, self._chain(self.characters(step))
        rbm = Layers(*(network.weights[name] for name in Layers._fields))
        stacked = len(rbm.W) > 1
        rate = self.rate * min(1.0, 2 * (1 - step / self.steps)) / self.chars_per_step

        def learn(task: tuple[slice, Scratch]) -> tuple[float, Layers]:
            """A stack's layers move at once. A shared RBM moves by their mean, afterwards."""
            layers, scratch = task
            rng = np.random.default_rng([self.seed, step, layers.start])
            noise = uniforms((layers.stop - layers.start, self.k, *scratch.drawn.shape), rng)
            out = rbm if stacked else Layers(*map(np.zeros_like, rbm))
            error = contrast(
                rbm, network.packed.w.ahead, chain, layers.start, noise, rate, out, scratch
            )
            if stacked:
                pack(network.packed.w.ahead[layers], rbm.W[layers])
            return error, out

        errors, changes = zip(*threads.each(learn, self.tasks), strict=True)
        if not stacked:
            for weights, *parts in zip(rbm, *changes, strict=True):
                weights += sum(parts) / self.depth
            pack(network.packed.w.ahead, rbm.W)
        return sum(errors) / chain.seen.size

    def _chain(self, seen: np.ndarray) -> Chain:
        """Run the chain of contexts with the weights as they now stand."""
        network, (contexts, a) = self.network, self.chain_buffers
        inputs = np.vstack([np.full_like(seen[:1], network.start), seen[:-1]])

        def run(part: slice) -> None:
            tape = network.tape(inputs[:, part], network.new_state(part.stop - part.start))
            run_chain(network.packed, tape)
            contexts[:, part] = tape.context.reshape(self.depth, -1, a.shape[2])
            a[:, part] = tape.hidden.a.reshape(self.depth, -1, a.shape[2])

        threads.each(run, threads.split(seen.shape[1], max(2, seen.shape[1] // 32)))
        return Chain(seen, contexts, a)
