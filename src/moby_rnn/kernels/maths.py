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
    fma,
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
    r = fma(n, 0.693359375 - LN2, fma(n, -0.693359375, x))  # the inner product is exact
    tail = fma(r, fma(r, fma(r, 1 / 720, 1 / 120), 1 / 24), 1 / 6)
    return power_of_two(n) * fma(r, fma(r, fma(r, tail, 0.5), 1.0), 1.0)


@inline
def sigmoid(x: Vec) -> Vec:
    """1 / (1 + e^-x), to a relative 4e-7."""
    return 1.0 / (1.0 + exp(0.0 - x))


@inline
def tanh(x: Vec) -> Vec:
    """tanh x, to an absolute 4e-7: a ratio of polynomials, minimax on ±9, and quicker than exp."""
    s = at_most(x * x, 100.0)  # from there on, the ratio is past ±1
    above = fma(s, fma(s, fma(s, 1.33379618e-8, 2.05960192e-5), 3.49475462e-3), 0.133803145)
    below = fma(s, fma(s, fma(s, 7.76942033e-7, 3.28429831e-4), 2.58737779e-2), 0.467136319)
    return at_most(at_least(x * fma(s, above, 1.0) / fma(s, below, 1.0), -1.0), 1.0)


@inline
def quick_sigmoid(x: Vec) -> Vec:
    """The sigmoid to an absolute 3e-7, which is enough where it is not a probability."""
    return fma(0.5, tanh(0.5 * x), 0.5)


@inline
def log_mantissa(m: Vec) -> Vec:
    """ln m for 1 ≤ m < 2, to an absolute 2e-7: the series of 2·atanh about √2."""
    t = (m - _ROOT2) / (m + _ROOT2)
    tt = t * t
    return fma(t, fma(tt, fma(tt, fma(tt, 2 / 7, 2 / 5), 2 / 3), 2.0), LN2 / 2)


@inline
def log(x: Vec) -> Vec:
    """ln x to 3e-7 of the larger of it and 1, with x held to the least normal float32."""
    x = at_least(x, 2.0**-126)
    return fma(exponent(x), LN2, log_mantissa(mantissa(x)))


@inline
def ln(x: float) -> float:
    """The logarithm of one positive number, to 1e-10. C libraries differ in theirs."""
    bits = np.float64(x).view(np.int64)
    twos = (bits - 0x3FE6A09E667F3BCD) >> 52  # leaves 1/√2 ≤ m < √2
    m = np.int64(bits - (twos << 52)).view(np.float64)
    t = (m - 1) / (m + 1)
    tt = t * t
    series = 2 + tt * (2 / 3 + tt * (2 / 5 + tt * (2 / 7 + tt * (2 / 9 + tt * (2 / 11)))))
    return twos * LN2 + t * series + (x - x)  # the last term lets a NaN through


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
