"""The two original recipes as usually written: CD in NumPy or PyTorch, and min-char-rnn."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
import torch


def cd_trainer(xp: Any, ids: np.ndarray, symbols: int, width: int) -> Callable[[int], None]:
    """CD-1 on a stack with a live chain, for ids (T, B). `xp` is numpy or torch."""
    rng, (depth, rows) = np.random.default_rng(0), ids.shape
    if xp is torch:
        sigmoid, draw = torch.sigmoid, lambda p: (torch.rand_like(p) < p).float()
    else:
        sigmoid = lambda x: 0.5 + 0.5 * np.tanh(0.5 * x)  # noqa: E731
        draw = lambda p: (rng.random(p.shape, np.float32) < p).astype(np.float32)  # noqa: E731

    def array(*shape: int, spread: float = 0.0) -> Any:
        return xp.asarray(rng.standard_normal(shape, np.float32) * spread)

    one_hot = xp.asarray(np.eye(symbols, dtype=np.float32)[ids])
    visible = width + symbols
    layers = [
        (array(visible, width, spread=0.1), array(visible), array(width)) for _ in range(depth)
    ]
    zeros, rate = array(rows, width), 0.1 / rows

    def train(steps: int) -> None:
        for _ in range(steps):
            h0 = zeros
            for x, (w, b_v, b_h) in zip(one_hot, layers, strict=True):
                v0 = xp.hstack([h0, x])
                h0 = sigmoid(v0 @ w + b_h)
                v = sigmoid(draw(h0) @ w.T + b_v)
                h = sigmoid(v @ w + b_h)
                w += rate * (v0.T @ h0 - v.T @ h)
                b_v += rate * (v0 - v).sum(0)
                b_h += rate * (h0 - h).sum(0)

    return train


def min_char_rnn_trainer(
    ids: np.ndarray, symbols: int, width: int, window: int
) -> Callable[[int], None]:
    """One step at a time, as the original goes, but in float32 and with rows looked up."""
    rng = np.random.default_rng(0)
    shapes = (symbols, width), (width, width), (width, symbols), (width,), (symbols,)
    weights = [rng.standard_normal(shape, np.float32) * 0.01 for shape in shapes]
    memories = [np.zeros_like(array) for array in weights]
    table, w, w_y, b, b_y = weights

    def train(steps: int) -> None:
        last = np.zeros(width, np.float32)
        for step in range(steps):
            piece = ids[step * window % (len(ids) - window - 1) :][: window + 1]
            hs, errors = [last], []
            for x, y in pairwise(piece):
                hs.append(np.tanh(table[x] + hs[-1] @ w + b))
                p = np.exp(hs[-1] @ w_y + b_y)
                p /= p.sum()
                p[y] -= 1
                errors.append(p)
            grads = d_table, d_w, d_w_y, d_b, d_b_y = [np.zeros_like(array) for array in weights]
            later = 0
            for t in reversed(range(window)):
                d_w_y += np.outer(hs[t + 1], errors[t])
                d_b_y += errors[t]
                d = (w_y @ errors[t] + later) * (1 - hs[t + 1] ** 2)
                d_table[piece[t]] += d
                d_w += np.outer(hs[t], d)
                d_b += d
                later = w @ d
            for array, grad, memory in zip(weights, grads, memories, strict=True):
                np.clip(grad, -5, 5, out=grad)
                memory += grad * grad
                array -= 0.1 * grad / np.sqrt(memory + 1e-8)
            last = hs[-1]

    return train
