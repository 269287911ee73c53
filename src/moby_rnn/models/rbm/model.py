"""A chain of RBMs, each of which passes its mean hiddens on as the next one's context.

At position p, with context c (H,) and character x:

    a  = c·W[p] + b_h[p]                    what the context tells the hidden units
    p(x | c)                                from a, U[p] and b_v[p]: see head.py
    c' = σ(a + U[p, x])                     the next context

A stack has P RBMs, and a shared RBM has one. The fresh context is σ(fresh). The state is `a` and a
counter that gives the position. examples/numpy_rbm.py is the same model in plain array code.
"""

from dataclasses import dataclass, replace
from math import sqrt

import numpy as np

from moby_rnn.kernels.packing import Packed
from moby_rnn.kernels.products import outer_scratch
from moby_rnn.kernels.simd import aligned
from moby_rnn.models.base import Arrays, Offset, State
from moby_rnn.models.compiled import CompiledNetwork
from moby_rnn.models.network import Layout, Shape, Weight
from moby_rnn.models.rbm.chain import RbmGradient, RbmTape, RbmWeights, backward
from moby_rnn.models.rbm.gibbs import Conditional
from moby_rnn.models.rbm.head import WORK_PER_WEIGHT, Hidden, Tables
from moby_rnn.models.rbm.positions import Counting
from moby_rnn.settings import Count, Index


@dataclass(frozen=True)
class RbmShape(Shape):
    positions: Count = 1
    reset_every: Index = 0  # if not 0, the context is fresh at each multiple of this offset
    lines: bool = False  # `start` also returns to offset 0
    bernoulli: bool = False  # trained with independent visible units
    centred: bool = False  # W and b_h expect 2c − 1, which trains better; never saved
    word_ends: tuple[Index, ...] = ()  # if any, positions count from these symbols and never wrap


class Rbm(CompiledNetwork):
    kind, Shape, is_rbm = "rbm", RbmShape, True
    visible_bias = "b_v"

    def __init__(self, shape: RbmShape) -> None:
        super().__init__(shape)
        self.period = 1 if shape.word_ends else shape.positions
        if shape.word_ends:  # the streams of one step are spread over the positions
            self.shard_streams *= shape.positions

    @staticmethod
    def layout(shape: RbmShape) -> Layout:
        p, v, h = shape.positions, shape.symbols, shape.width
        return {
            "W": Weight((p, h, h), "recurrent"),
            "U": Weight((p, v, h), "table", 1),
            "b_h": Weight((p, h), "bias"),
            "b_v": Weight((p, v), "bias", 1),
            "b_c": Weight((p, h), "bias"),  # the context's, which only the original recipe uses
            "fresh": Weight((h,), "bias"),
        }

    @classmethod
    def work(cls, shape: RbmShape) -> float:
        return (shape.width + WORK_PER_WEIGHT * shape.symbols) * shape.width

    def spread(self, weight: Weight) -> float:
        return 0.1 if weight.role == "table" else 1 / sqrt(self.shape.width)

    def new_state(self, streams: int, offset: Offset = 0) -> State:
        return np.zeros((streams, self.shape.width), np.float32), np.full(streams, offset, np.int64)

    def hidden(self, inputs: np.ndarray, state: State) -> tuple[np.ndarray, State]:
        tape = self.run(inputs, state)
        return tape.context[tape.hidden.order.row.reshape(inputs.shape)], self.carried(tape)

    def conditional(self, tape: RbmTape) -> Conditional:
        """The RBM of each step of a filled tape."""
        order, w = tape.hidden.order, self.weights
        bias = w["b_v"][order.position[order.row]]
        return Conditional(tape.hidden.a[order.row], bias, w["U"], order, self.shape.bernoulli)

    def backward(self, tape: RbmTape, gradient: Arrays, through_time: bool = True) -> None:
        backward(self.packed, tape, RbmGradient(**gradient), through_time)

    def refresh(self, learning: bool = False) -> None:
        self.packed.w.refresh(self.weights["W"], learning)
        self.packed.tables.refresh(self.weights["U"], learning)

    def recast(self, *, positions: int, centred: bool) -> "Rbm":
        """The same model, with one RBM copied to each position or the context's origin moved."""
        other = Rbm(replace(self.shape, positions=positions, centred=centred))
        for name, target in other.weights.items():
            target[:] = self.weights[name]
        w, b_h = other.weights["W"], other.weights["b_h"]
        if self.shape.centred and not centred:  # (2c − 1)·W + b = c·2W + (b − ΣW)
            b_h -= w.sum(axis=1)
            w *= 2
        elif centred and not self.shape.centred:
            w /= 2
            b_h += w.sum(axis=1)
        other.refresh()
        return other

    def _allocate_packed(self) -> RbmWeights:
        shape, named = self.shape, self.weights
        restarts = np.isin(np.arange(shape.symbols + 1), shape.word_ends)
        restarts[-1] = shape.lines or bool(shape.word_ends)
        return RbmWeights(
            Packed.allocate(named["W"].shape),
            named["U"],
            named["b_h"],
            named["b_v"],
            named["fresh"],
            Tables.allocate(*named["U"].shape),
            float(shape.centred),
            Counting(shape.positions, restarts, not shape.word_ends, shape.reset_every),
        )

    def _allocate_tape(self, steps: int, streams: int) -> RbmTape:
        count, width = steps * streams, self.shape.width
        return RbmTape(
            np.empty((steps, streams), np.int32),
            self.new_state(streams),
            aligned((count, width)),
            Hidden.allocate(count, width, self.shape.positions),
            aligned((count, self.symbols)),
            aligned((streams, width)),
            outer_scratch(),
        )
