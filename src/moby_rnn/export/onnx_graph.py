"""Write an RBM or a recurrent network as an ONNX graph: one step of the model, inside a Scan.

    ids (T, B), state (B, S)   →   log_probs (T, B, V), next_state (B, S)

The equations are those of docs/models.md. Below, a `str` is the name of a tensor of the graph.
"""

import json
import math
from collections.abc import Callable
from functools import partial
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from moby_rnn.models.base import Arrays
from moby_rnn.models.rbm.model import Rbm
from moby_rnn.models.trained import Trained

OPSET = helper.make_opsetid("", 17)
FLOAT, INT = TensorProto.FLOAT, TensorProto.INT64


class _Graph:
    """`g.Add(a, b)` adds that operator and returns its output. Numbers become constants."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def __getattr__(self, operator: str) -> Callable[..., str]:
        return partial(self._apply, operator)

    def _apply(self, operator: str, *inputs: Any, name: str = "", **attributes: Any) -> str:
        name = name or f"{operator}_{len(self.nodes)}"
        names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        self.nodes.append(helper.make_node(operator, names, [name], **attributes))
        return name

    def constant(self, value: Any) -> str:
        array, name = np.asarray(value), f"constant_{len(self.constants)}"
        kind = np.float32 if array.dtype.kind == "f" else np.int64
        self.constants.append(numpy_helper.from_array(array.astype(kind, copy=False), name))
        return name

    def parts(self, x: str, *sizes: int) -> list[str]:
        """Cut (B, Σ sizes) into columns."""
        ends = np.cumsum(sizes)
        return [self.Slice(x, [end - n], [end], [1]) for n, end in zip(sizes, ends, strict=True)]

    def column(self, x: str) -> str:
        """(B, …) → (B, 1, …)"""
        return self.Unsqueeze(x, [1])


class _Step(NamedTuple):
    scores: str  # (B, V)
    state: list[str]  # each (B, ·)
    state_size: int


def write_onnx(model: Trained, stream: BinaryIO) -> None:
    shape, weights = model.predictor.dump()
    alphabet, g = model.alphabet, _Graph()
    start = len(alphabet)
    x = g.Where(g.Equal("x", alphabet.restart), start, "x") if alphabet.lines else "x"
    step = (_rbm if isinstance(model.predictor, Rbm) else _recurrent)(g, shape, weights, x)
    g.Concat(*step.state, axis=1, name="after")
    g.LogSoftmax(step.scores, axis=1, name="log_p")

    tensor = helper.make_tensor_value_info
    state: list[str | int] = ["B", step.state_size]
    body = helper.make_graph(
        g.nodes,
        "step",
        [tensor("before", FLOAT, state), tensor("x", INT, ["B"])],
        [tensor("after", FLOAT, state), tensor("log_p", FLOAT, ["B", start])],
    )
    scan = helper.make_node(
        "Scan", ["state", "ids"], ["next_state", "log_probs"], body=body, num_scan_inputs=1
    )
    graph = helper.make_graph(
        [scan],
        model.settings["model"],
        [tensor("ids", INT, ["T", "B"]), tensor("state", FLOAT, state)],
        [tensor("log_probs", FLOAT, ["T", "B", start]), tensor("next_state", FLOAT, state)],
        g.constants,
    )
    # The oldest version that has the operators, since runtimes refuse one newer than themselves.
    whole = helper.make_model_gen_version(graph, opset_imports=[OPSET], producer_name="moby-rnn")
    metadata = {
        "symbols": json.dumps(list(alphabet.symbols)),
        "start": str(start),
        "alphabet": "folded" if alphabet.folded else "verbatim",
        "lines": json.dumps(alphabet.lines),
    }
    helper.set_model_props(whole, metadata)
    stream.write(whole.SerializeToString())


def _rbm(g: _Graph, shape: dict[str, Any], w: Arrays, x: str) -> _Step:
    """The state is `a`, the position that gave it, and the counter that positions follow."""
    start, width, positions = shape["symbols"], shape["width"], shape["positions"]
    reset_every, word_ends = shape["reset_every"], shape["word_ends"]
    a, *numbers = g.parts("before", width, 1, 1)
    last, counter = (g.Cast(g.Squeeze(number, [1]), to=INT) for number in numbers)
    if word_ends or shape["lines"]:
        rewinds = np.isin(np.arange(start + 1), [start, *word_ends])
        counter = g.Where(g.Cast(g.Gather(rewinds, x), to=TensorProto.BOOL), 0, counter)
    p = g.Min(counter, positions - 1) if word_ends else g.Mod(counter, positions)
    fresh = g.Equal(x, start)
    if reset_every:
        fresh = g.Or(fresh, g.Equal(g.Mod(counter, reset_every), 0))

    u = g.constant(w["U"])
    read = g.GatherND(u, g.Concat(g.column(last), g.column(g.Min(x, start - 1)), axis=1))
    context = g.Sigmoid(g.Where(g.column(fresh), w["fresh"], g.Add(a, read)))
    if positions == 1:
        a = g.Gemm(context, w["W"][0], w["b_h"][0])
    else:
        a = g.Squeeze(g.MatMul(g.column(context), g.Gather(w["W"], p)), [1])
        a, u = g.Add(a, g.Gather(w["b_h"], p)), g.Gather(u, p)

    counter = g.Add(counter, 1)
    if not word_ends:  # so that a float32 holds it exactly, however long the text
        counter = g.Mod(counter, math.lcm(positions, reset_every or 1))
    numbers = [g.column(g.Cast(number, to=FLOAT)) for number in (p, counter)]
    return _Step(_rbm_scores(g, a, u, g.Gather(w["b_v"], p)), [a, *numbers], width + 2)


def _rbm_scores(g: _Graph, a: str, u: Any, bias: str) -> str:
    """Each term loses softplus(a), which all symbols share: a small sum is rounded less."""
    a = g.column(a)
    terms = g.Sub(g.Softplus(g.Add(a, u)), g.Softplus(a))  # (B, V, H)
    return g.Add(bias, g.ReduceSum(terms, [2], keepdims=0))


def _recurrent(g: _Graph, shape: dict[str, Any], w: Arrays, x: str) -> _Step:
    """The state is each layer's h, and after it an LSTM's c."""
    width, layers, (cell, vectors) = shape["width"], shape["layers"], _CELLS[shape["cell"]]
    before = g.Where(g.column(g.Equal(x, shape["symbols"])), 0.0, "before")
    old = g.parts(before, *[width] * (layers * vectors))
    u = g.Gather(np.vstack([w["table"], w["fresh"]]), x)
    new: list[str] = []
    for layer in range(layers):
        own = old[layer * vectors :][:vectors]
        new += cell(g, width, u, g.Gemm(own[0], w["W"][layer], w["b"][layer]), *own)
        h = new[-vectors]
        if layer + 1 < layers:
            u = g.MatMul(h, w["W_in"][layer])
    scores = g.Gemm(h, w["W_y"][0], w["b_y"][0])
    if shape["rbm_width"]:
        scores = _rbm_scores(g, g.Gemm(h, w["W_a"][0], w["b_a"][0]), w["U"], scores)
    return _Step(scores, new, len(new) * width)


def _tanh(g: _Graph, width: int, u: str, z: str, h: str) -> list[str]:
    return [g.Tanh(g.Add(u, z))]


def _gru(g: _Graph, width: int, u: str, z: str, h: str) -> list[str]:
    (u_n, u_r, u_k), (z_r, z_k, z_n) = (g.parts(term, *[width] * 3) for term in (u, z))
    reset, keep = g.Sigmoid(g.Add(u_r, z_r)), g.Sigmoid(g.Add(u_k, z_k))
    new = g.Tanh(g.Add(u_n, g.Mul(reset, z_n)))
    return [g.Add(new, g.Mul(keep, g.Sub(h, new)))]


def _lstm(g: _Graph, width: int, u: str, z: str, h: str, c: str) -> list[str]:
    i, f, new, o = g.parts(g.Add(u, z), *[width] * 4)
    c = g.Add(g.Mul(g.Sigmoid(f), c), g.Mul(g.Sigmoid(i), g.Tanh(new)))
    return [g.Mul(g.Sigmoid(o), g.Tanh(c)), c]


_CELLS: dict[str, tuple[Callable[..., list[str]], int]] = {  # the step, and its vectors of state
    "tanh": (_tanh, 1),
    "gru": (_gru, 1),
    "lstm": (_lstm, 2),
}
