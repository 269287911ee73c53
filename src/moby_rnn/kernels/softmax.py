"""From scores (log-probabilities up to a constant) to probabilities, losses and draws."""

import math
from typing import Any, NamedTuple

import numpy as np

from .jit import inline, kernel, routine
from .maths import exp
from .simd import LANES, at_least, exceeds, largest, load, splat, store, total

_PATIENCE = 50  # candidates for each symbol: all are refused once in e^50 draws


@inline
def exponentiate(out: np.ndarray, scores: np.ndarray, sharpness: float) -> tuple[float, float]:
    """out = exp(sharpness · (scores − top)). Return the top score and the sum of `out`."""
    tops = splat(-np.inf)
    for k in range(0, len(scores), LANES):
        tops = at_least(tops, load(scores, k, -np.inf))
    top = largest(tops)
    sums = splat(0.0)
    for k in range(0, len(scores), LANES):
        weights = exp((load(scores, k, -np.inf) - top) * sharpness)
        store(out, k, weights)
        sums += weights
    return top, total(sums)


def log_softmax(scores: np.ndarray) -> np.ndarray:
    """The log-probabilities for each row of float32 scores (N, V)."""
    out = np.empty(scores.shape, np.float32)
    _log_softmax(out, np.ascontiguousarray(scores))
    return out


@kernel
def _log_softmax(out: np.ndarray, scores: np.ndarray) -> None:
    for n in range(len(scores)):
        row = scores[n]
        top, mass = exponentiate(out[n], row, 1.0)
        log_mass = math.log(mass)
        for k in range(0, len(row), LANES):
            store(out[n], k, load(row, k) - top - log_mass)


@kernel
def cross_entropy(scores: np.ndarray, targets: np.ndarray, scale: float) -> float:
    """Return Σ −ln p(target), and replace the scores (N, V) by `scale` times its gradient."""
    loss = 0.0
    for first in range(2):  # a row's last vector overlaps the next row, which would wait for it
        for n in range(first, len(scores), 2):
            row = scores[n]
            chosen = row[targets[n]]
            top, mass = exponentiate(row, row, 1.0)
            loss += math.log(mass) + (top - chosen)
            for k in range(0, len(row), LANES):
                store(row, k, load(row, k) * (scale / mass))
            row[targets[n]] -= scale
    return loss


class Rule(NamedTuple):
    """How to draw a symbol. A `top_k` of 0 and a `top_p` of 1 keep every symbol."""

    temperature: float = 1.0
    top_k: int = 0
    top_p: float = 1.0


@routine
def draw(scores: np.ndarray, rule: Rule, uniform: float, weights: np.ndarray) -> int:
    """Pick a symbol from softmax(scores / temperature). `weights` (V,) is scratch.

    `uniform` seeds a run of candidates, and each is accepted with its weight relative to the top
    one. So similar scores mostly give the same symbol, which lanes need. A walk along the summed
    probabilities would not: a change to one of them moves all the later boundaries.
    """
    if rule.temperature < 1e-30:
        return _likeliest(scores)
    _, mass = exponentiate(weights, scores, 1 / rule.temperature)
    if 0 < rule.top_k < len(scores) or rule.top_p < 1:
        wanted = rule.top_p * mass if rule.top_p < 1 else np.inf
        _keep_likeliest(weights, rule.top_k or len(scores), wanted)
    seed = np.uint64(uniform * 2.0**53)
    for attempt in range(_PATIENCE * len(weights)):
        high, low = _random_pair(seed, attempt)
        k = high * len(weights) >> 32
        if low + 0.5 < weights[k] * 2.0**32:
            return k
    return _likeliest(scores)  # they are not numbers


@inline
def _above(weights: np.ndarray, floor: float) -> tuple[float, float]:
    """How many weights exceed the floor, and their sum."""
    count, mass = splat(0.0), splat(0.0)
    for k in range(0, len(weights), LANES):
        passes = exceeds(load(weights, k), floor)
        count += passes
        mass += passes * load(weights, k)
    return total(count), total(mass)


@routine
def _keep_likeliest(weights: np.ndarray, most: int, wanted: float) -> None:
    """Zero all but the fewest top weights that number `most` or add up to the `wanted` mass.

    Bisection finds the least one that stays. Among equals, the first stay.
    """
    low, high = np.float32(1e-30), np.float32(1.0)  # enough exceed `low`, and too few `high`
    count, mass = 0.0, 0.0  # of those that exceed `high`
    while True:
        middle = np.float32(math.sqrt(np.float64(low) * high))
        if middle <= low or middle >= high:
            break
        count_above, mass_above = _above(weights, middle)
        if count_above >= most or mass_above >= wanted:
            low = middle
            if count_above == count + 1:
                break
        else:
            high, count, mass = middle, count_above, mass_above
    for k in range(len(weights)):
        if low < weights[k] <= high and count < most and mass < wanted:
            count, mass = count + 1, mass + weights[k]
        elif weights[k] <= high:
            weights[k] = 0


@inline
def _random_pair(seed: np.uint64, n: int) -> tuple[Any, Any]:
    """The two 32-bit halves of number n from SplitMix64 (Steele, Lea and Flood, 2014)."""
    x = seed + np.uint64(n + 1) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ x >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ x >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    x ^= x >> np.uint64(31)
    return np.int64(x >> np.uint64(32)), np.int64(x & np.uint64(0xFFFFFFFF))


@routine
def _likeliest(row: np.ndarray) -> int:
    best = 0
    for k in range(1, len(row)):
        if row[k] > row[best]:
            best = k
    return best


@kernel
def draw_rows(
    out: np.ndarray, scores: np.ndarray, rule: Rule, uniforms: np.ndarray, scratch: np.ndarray
) -> None:
    """Draw one symbol for each row of scores (B, V)."""
    for b in range(len(scores)):
        out[b] = draw(scores[b], rule, uniforms[b], scratch)
