"""Slow, obvious float64 versions of the models, written from their equations."""

import numpy as np


def sigmoid(x):
    return np.exp(-np.logaddexp(0, -x))


def log_softmax(scores):
    return scores - np.logaddexp.reduce(scores)


def as_float64(network):
    return {name: array.astype(np.float64) for name, array in network.weights.items()}


def rbm_scores(a, u, bias):
    return bias + np.logaddexp(0, a + u).sum(axis=1)


def rbm_stream(shape, w, inputs, state):
    a, offset = state[0].astype(np.float64), int(state[1])
    for x in inputs:
        if x == shape.symbols and shape.lines:
            offset = 0
        p = offset % shape.positions
        fresh = x == shape.symbols or (shape.reset_every and offset % shape.reset_every == 0)
        context = sigmoid(w["fresh"] if fresh else a + w["U"][p - 1, x])
        if shape.centred:
            context = 2 * context - 1
        a = context @ w["W"][p] + w["b_h"][p]
        yield log_softmax(rbm_scores(a, w["U"][p], w["b_v"][p]))
        offset += 1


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
            scores = rbm_scores(h @ w["W_a"][0] + w["b_a"][0], w["U"][0], scores)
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
