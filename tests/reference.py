"""Slow, obvious float64 versions of the models, written from their equations."""

import importlib.util
from pathlib import Path
from unittest import mock

import numpy as np


def sigmoid(x):
    return np.exp(-np.logaddexp(0, -x))


def log_softmax(scores):
    return scores - np.logaddexp.reduce(scores, axis=-1, keepdims=True)


def as_float64(network):
    return {name: array.astype(np.float64) for name, array in network.weights.items()}


def _example_in_float64():
    """The RBM that students read, unregistered and with NumPy's functions in place of ours."""
    path = Path(__file__).parents[1] / "examples/numpy_rbm.py"
    spec = importlib.util.spec_from_file_location("numpy_rbm", path)
    example = importlib.util.module_from_spec(spec)
    with mock.patch("moby_rnn.plugin.register"):
        spec.loader.exec_module(example)
    example.matmul, example.sigmoid, example.log_softmax = np.matmul, sigmoid, log_softmax
    example.softplus = lambda x: np.logaddexp(0, x)
    example.softmax = lambda x: np.exp(log_softmax(x))
    return example


numpy_rbm = _example_in_float64()


def at_position(w, p):
    return {name: array[p] if array.ndim > 1 else array for name, array in w.items()}


def rbm_stream(shape, w, inputs, state):
    """The example's two equations, with the weights of each step's position."""

    def position(count):
        return (
            np.clip(count, 0, shape.positions - 1) if shape.word_ends else count % shape.positions
        )

    a, count = state[0].astype(np.float64)[None], int(state[1])
    for x in inputs:
        before = at_position(w, position(count - 1))
        if x in shape.word_ends or (x == shape.symbols and (shape.lines or shape.word_ends)):
            count = 0
        if shape.reset_every and count % shape.reset_every == 0:
            x = shape.symbols
        c = numpy_rbm.read(before, a, np.array([x]))
        a, scores = numpy_rbm.score(
            at_position(w, position(count)), 2 * c - 1 if shape.centred else c
        )
        yield log_softmax(scores[0])
        count += 1


def cell_step(cell, u, z, state):
    if cell == "tanh":
        return np.tanh(u + z)
    if cell == "gru":
        (u_n, u_r, u_k), (z_r, z_k, z_n) = np.split(u, 3), np.split(z, 3)
        keep = sigmoid(u_k + z_k)
        return keep * state + (1 - keep) * np.tanh(u_n + sigmoid(u_r + z_r) * z_n)
    i, f, g, o = np.split(u + z, 4)
    c = sigmoid(f) * np.split(state, 2)[1] + sigmoid(i) * np.tanh(g)
    return np.concatenate([sigmoid(o) * np.tanh(c), c])


def recurrent_stream(shape, w, inputs, state, keep=None):
    states = state[0].astype(np.float64)
    for x in inputs:
        if x == shape.symbols:
            states = np.zeros_like(states)
        u = w["fresh"] if x == shape.symbols else w["table"][x]
        for layer in range(shape.layers):
            z = states[layer, : shape.width] @ w["W"][layer] + w["b"][layer]
            states[layer] = cell_step(shape.cell, u, z, states[layer])
            h = states[layer, : shape.width] * (1 if keep is None else keep[layer])
            if layer + 1 < shape.layers:
                u = h @ w["W_in"][layer]
        scores = h @ w["W_y"][0] + w["b_y"][0]
        if shape.rbm_width:
            head = {"W": w["W_a"][0], "b_h": w["b_a"][0], "U": w["U"][0], "b_v": scores}
            scores = numpy_rbm.score(head, h[None])[1][0]
        yield log_softmax(scores)


def log_probs(shape, w, inputs, state, keep=None):
    """ln p (T, B, V), one stream and one step at a time."""
    streams = []
    for b in range(inputs.shape[1]):
        own = [array[b] for array in state]
        if hasattr(shape, "cell"):
            steps = recurrent_stream(
                shape, w, inputs[:, b], own, None if keep is None else keep[:, b]
            )
        else:
            steps = rbm_stream(shape, w, inputs[:, b], own)
        streams.append(list(steps))
    return np.array(streams).transpose(1, 0, 2)
