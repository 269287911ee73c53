"""From scores (log-probabilities up to a constant) to probabilities and losses."""

import numpy as np

from moby_rnn.kernels.jit import inline, kernel
from moby_rnn.kernels.maths import exp, ln
from moby_rnn.kernels.simd import (
    LANES,
    accumulate,
    at_least,
    exceeds,
    largest,
    load,
    splat,
    store,
    total,
)


@inline
def exponentiate(out: np.ndarray, scores: np.ndarray, sharpness: float) -> tuple[float, float]:
    """out = exp(sharpness · (scores − top)). Return the top score and the sum of `out`."""
    tops = splat(-np.inf)
    for k in range(0, len(scores), LANES):
        tops = at_least(tops, load(scores, k, -np.inf))
    top = largest(tops)
    sums = splat(0.0)
    for k in range(0, len(scores), LANES):
        x = load(scores, k, -np.inf)
        weights = exp((x - top) * sharpness) * exceeds(x, -np.inf)  # 0 past the row's end
        store(out, k, weights)
        sums = accumulate(sums, weights)
    return top, total(sums)


@kernel
def normalise(out: np.ndarray, scores: np.ndarray) -> None:
    """Write the log-probabilities for each row of scores (N, V)."""
    for n in range(len(scores)):
        row = scores[n]
        top, mass = exponentiate(out[n], row, 1.0)
        log_mass = ln(mass)
        for k in range(0, len(row), LANES):
            store(out[n], k, load(row, k) - top - log_mass)


@kernel
def cross_entropy(scores: np.ndarray, targets: np.ndarray) -> float:
    """Return Σ −ln p(target), and replace the scores (N, V) by its gradient."""
    loss = 0.0
    for first in range(2):  # a row's last vector overlaps the next row, which would wait for it
        for n in range(first, len(scores), 2):
            row = scores[n]
            chosen = row[targets[n]]
            top, mass = exponentiate(row, row, 1.0)
            loss += ln(mass) + (top - chosen)
            for k in range(0, len(row), LANES):
                store(row, k, load(row, k) * (1 / mass))
            row[targets[n]] -= 1
    return loss


@inline
def pick(weights: np.ndarray, point: float) -> int:
    """The symbol whose stretch of the running sum holds the point; past the end, the last one."""
    chosen, passed = 0, 0.0
    for k in range(len(weights)):
        if weights[k] > 0:
            chosen, passed = k, passed + weights[k]
            if passed > point:
                break
    return chosen
