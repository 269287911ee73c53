"""Pointwise functions on vectors, and small operations on whole rows."""

import math

import numpy as np

from moby_rnn.kernels.jit import inline
from moby_rnn.kernels.simd import (
    LANES,
    Vec,
    at_least,
    at_most,
    exponent,
    load,
    mantissa,
    nearest,
    power_of_two,
    splat,
    store,
)

LN2 = math.log(2)
_ROOT2 = math.sqrt(2)
EXP_LIMIT = 50.0  # keeps results, and products of them, clear of slow subnormal numbers


@inline
def exp(x: Vec) -> Vec:
    """e^x to a relative 3e-7, with x clamped to ±EXP_LIMIT: 2^n times a Taylor series."""
    x = at_most(at_least(x, -EXP_LIMIT), EXP_LIMIT)
    n = nearest(x * (1 / LN2))
    r = x - n * 0.693359375 - n * (LN2 - 0.693359375)  # the first product is exact
    tail = 1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720)))
    return power_of_two(n) * (1.0 + r * (1.0 + r * (0.5 + r * tail)))


@inline
def sigmoid(x: Vec) -> Vec:
    """1 / (1 + e^-x), to a relative 4e-7."""
    return 1.0 / (1.0 + exp(0.0 - x))


@inline
def tanh(x: Vec) -> Vec:
    """tanh x, to an absolute 4e-7: a ratio of polynomials, minimax on ±9, and quicker than exp."""
    s = at_most(x * x, 100.0)  # from there on, the ratio is past ±1
    above = 1.0 + s * (0.133803145 + s * (3.49475462e-3 + s * (2.05960192e-5 + s * 1.33379618e-8)))
    below = 1.0 + s * (0.467136319 + s * (2.58737779e-2 + s * (3.28429831e-4 + s * 7.76942033e-7)))
    return at_most(at_least(x * above / below, -1.0), 1.0)


@inline
def quick_sigmoid(x: Vec) -> Vec:
    """The sigmoid to an absolute 3e-7, which is enough where it is not a probability."""
    return 0.5 + 0.5 * tanh(0.5 * x)


@inline
def log_mantissa(m: Vec) -> Vec:
    """ln m for 1 ≤ m < 2, to an absolute 2e-7: the series of 2·atanh about √2."""
    t = (m - _ROOT2) / (m + _ROOT2)
    tt = t * t
    return LN2 / 2 + t * (2.0 + tt * (2 / 3 + tt * (2 / 5 + tt * (2 / 7))))


@inline
def log(x: Vec) -> Vec:
    """ln x to 3e-7 of the larger of it and 1, with x held to the least normal float32."""
    x = at_least(x, 2.0**-126)
    return exponent(x) * LN2 + log_mantissa(mantissa(x))


@inline
def fill(row: np.ndarray, value: float) -> None:
    for j in range(0, row.size, LANES):
        store(row, j, splat(value))


@inline
def copy(row: np.ndarray, source: np.ndarray) -> None:
    for j in range(0, len(row), LANES):
        store(row, j, load(source, j))


@inline
def add(row: np.ndarray, source: np.ndarray) -> None:
    for j in range(0, len(row), LANES):
        store(row, j, load(row, j) + load(source, j))
