"""Layers of one kind of cell, under a softmax or an RBM.

    u = table[x]  in the first layer,   u = (output below)·W_in  in the others
    h' = cell(u, z = h·W + b, state)
    score = h·W_y + b_y                                             the softmax head
    score = h·W_y + b_y + Σ_j softplus(h·W_a + b_a + U[k])_j        the RNN-RBM's head

The input `start` zeroes the state and has its own row of the table: that is the fresh state.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from moby_rnn.kernels.arrays import dropout, matmul
from moby_rnn.kernels.packing import Packed
from moby_rnn.kernels.products import outer_scratch
from moby_rnn.kernels.simd import aligned
from moby_rnn.models.base import Arrays, Offset, State
from moby_rnn.models.compiled import CompiledNetwork, run_forward
from moby_rnn.models.network import Layout, Shape, Weight
from moby_rnn.models.rbm.gibbs import Conditional
from moby_rnn.models.rbm.head import WORK_PER_WEIGHT, Hidden, Tables
from moby_rnn.models.recurrent.cells import CELLS
from moby_rnn.models.recurrent.layers import (
    RecurrentGradient,
    RecurrentTape,
    RecurrentWeights,
    backward,
)
from moby_rnn.settings import Index, Layers
from moby_rnn.support.errors import MobyError


@dataclass(frozen=True)
class RecurrentShape(Shape):
    cell: str
    layers: Layers = 1
    rbm_width: Index = 0  # hidden units of the RBM head; with none, it is a softmax


class Recurrent(CompiledNetwork):
    kind, Shape = "recurrent", RecurrentShape
    visible_bias = "b_y"  # of the RBM head

    def __init__(self, shape: RecurrentShape) -> None:
        self.is_rbm = shape.rbm_width > 0
        super().__init__(shape)

    @staticmethod
    def layout(shape: RecurrentShape) -> Layout:
        if shape.cell not in CELLS:
            raise MobyError(
                f"the model's cell is {shape.cell!r}, which this copy of moby-rnn lacks: open it "
                "with the code that trained it"
            )
        v, h, layers = shape.symbols, shape.width, shape.layers
        gates = CELLS[shape.cell](h).gates * h
        layout = {
            "W": Weight((layers, h, gates), "recurrent"),
            "W_in": Weight((layers - 1, h, gates), "inner"),
            "table": Weight((v, gates), "table", 0),
            "W_y": Weight((1, h, v), "output", 2),
            "b": Weight((layers, gates), "bias"),
            "b_y": Weight((1, v), "bias", 1),
            "fresh": Weight((gates,), "bias"),
        }
        if shape.rbm_width:
            layout["W_a"] = Weight((1, h, shape.rbm_width), "inner")
            layout["b_a"] = Weight((1, shape.rbm_width), "bias")
            layout["U"] = Weight((1, v, shape.rbm_width), "output", 1)
        return layout

    @classmethod
    def work(cls, shape: RecurrentShape) -> float:
        return super().work(shape) + WORK_PER_WEIGHT * shape.symbols * shape.rbm_width

    def new_state(self, streams: int, offset: Offset = 0) -> State:
        size = self.packed.cell.states * self.shape.width
        return (np.zeros((streams, self.shape.layers, size), np.float32),)

    def hidden(self, inputs: np.ndarray, state: State) -> tuple[np.ndarray, State]:
        tape = self.run(inputs, state)
        return tape.outputs[-1].reshape(*inputs.shape, -1).copy(), self.carried(tape)

    def conditional(self, tape: RecurrentTape) -> Conditional:
        """The head's RBM at each step of a filled tape."""
        bias = matmul(tape.outputs[-1], self.weights["W_y"][0]) + self.weights["b_y"]
        return Conditional(tape.hidden.a, bias, self.weights["U"], tape.hidden.order)

    def loaded(self, inputs: np.ndarray, state: State, steps: int) -> tuple[Any, Any]:
        weights, tape = super().loaded(inputs, state, steps)
        if self.dropout:
            tape.keep.fill(1)
        return weights, tape

    def rehearse(self, inputs: np.ndarray, state: State, rng: np.random.Generator) -> Any:
        weights, tape = self.loaded(inputs, state, len(inputs))
        if self.dropout:  # one mask for a whole window
            tape.keep[:] = dropout(tape.keep.shape, self.dropout, rng)
        run_forward(weights, tape)
        return tape

    def backward(self, tape: RecurrentTape, gradient: Arrays, through_time: bool = True) -> None:
        backward(self.packed, tape, RecurrentGradient(**gradient), through_time)

    def refresh(self, learning: bool = False) -> None:
        net, named = self.packed, self.weights
        net.w.refresh(named["W"], learning)
        if self.shape.layers > 1:
            net.w_in.refresh(named["W_in"], learning)
        net.w_y.refresh(named["W_y"], learning)
        if net.head:
            w_a, _, tables = net.head
            w_a.refresh(named["W_a"], learning)
            tables.refresh(named["U"], learning)

    def _allocate_packed(self) -> RecurrentWeights:
        named, head = self.weights, None
        if self.is_rbm:
            head = (
                Packed.allocate(named["W_a"].shape),
                named["b_a"],
                Tables.allocate(*named["U"].shape),
            )
        return RecurrentWeights(
            CELLS[self.shape.cell](self.shape.width),
            named.get("table", named["b"][:0]),  # a subclass may bring one with each window
            named["fresh"],
            Packed.allocate(named["W"].shape),
            Packed.allocate(named["W_in"].shape),
            named["b"],
            Packed.allocate(named["W_y"].shape),
            named["b_y"],
            head,
        )

    def _allocate_tape(self, steps: int, streams: int) -> RecurrentTape:
        cell, layers, count = self.packed.cell, self.shape.layers, steps * streams
        return RecurrentTape(
            np.empty((steps, streams), np.int32),
            Recurrent.new_state(self, streams),
            np.ones((layers, streams, cell.width), np.float32),
            aligned((layers, count + streams, cell.states * cell.width)),
            aligned((layers, count, cell.slots * cell.width)),
            aligned((layers, count, cell.width)),
            aligned((count if layers > 1 else 0, cell.gates * cell.width)),
            aligned((streams, cell.states * cell.width)),
            Hidden.allocate(count, self.shape.rbm_width),
            aligned((count, self.weights["b_y"].size)),
            outer_scratch(),
        )
