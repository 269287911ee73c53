"""The few functions that a model needs, on plain NumPy arrays. Results are float32.

Unlike NumPy's and BLAS's, they do the same arithmetic in the same order on every processor, and a
row's result does not depend on the rows beside it. They release the GIL.
"""

import math
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from moby_rnn.kernels import maths
from moby_rnn.kernels.jit import kernel
from moby_rnn.kernels.packing import pack_one, pack_one_transposed, panels_for
from moby_rnn.kernels.products import add_outer, outer_scratch, product
from moby_rnn.kernels.simd import LANES, at_least, load, store
from moby_rnn.kernels.softmax import normalise, pick

Random = np.random.Generator | Sequence[np.random.Generator]  # one for all rows, or one for each
_SIGMOID, _TANH, _SOFTPLUS, _EXP, _LOG = range(5)
_COLUMNS = 128  # of the right operand, packed at a time
_own = threading.local()


def _floats(x: Any) -> np.ndarray:
    return np.asarray(x, np.float32, order="C")


def matmul(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """a @ b, for (..., K) by (K, M), or for stacks (S, N, K) by (S or 1, K, M)."""
    shape = (*a.shape[:-1], b.shape[-1])
    if b.ndim == 2:
        a, b = (a if a.ndim == 2 else a.reshape(-1, a.shape[-1]))[None], b[None]
    if not (a.ndim == b.ndim == 3 and a.shape[2] == b.shape[1] > 0 and len(b) in (1, len(a))):
        raise ValueError(f"cannot multiply {a.shape} by {b.shape}")
    out, room = np.empty((*a.shape[:2], b.shape[2]), np.float32), vars(_own)
    if b.flags.c_contiguous and not a.flags.c_contiguous:  # a transpose is read where it lies
        if "outer" not in room:
            room["outer"] = outer_scratch(may_round=False)
        _outer_products(out, _floats(a.mT), _floats(b), room["outer"])
    else:
        if "panels" not in room or room["panels"].shape[1] <= b.shape[1]:
            room["panels"] = panels_for((b.shape[1], _COLUMNS))
        turned = not b.flags.c_contiguous
        _products(out, _floats(a), _floats(b.mT if turned else b), turned, room["panels"])
    return out.reshape(shape)


@kernel
def _products(
    out: np.ndarray, a: np.ndarray, b: np.ndarray, turned: bool, room: np.ndarray
) -> None:
    for left in range(0, out.shape[2], _COLUMNS):
        panels = room[: -(-(out.shape[2] - left) // LANES)]
        for s in range(len(out)):
            if s < len(b) and turned:
                pack_one_transposed(panels, b[s][left : left + _COLUMNS])
            elif s < len(b):
                pack_one(panels, b[s], left)
            product(out[s][:, left : left + _COLUMNS], a[s], panels)


@kernel
def _outer_products(out: np.ndarray, a: np.ndarray, b: np.ndarray, room: np.ndarray) -> None:
    for s in range(len(out)):
        maths.fill(out[s], 0.0)
        add_outer(out[s], room[0, 0][:0], a[s], b[s % len(b)], 0, room)


def sigmoid(x: np.ndarray) -> np.ndarray:
    """1 / (1 + e^−x)"""
    return _pointwise(_SIGMOID, x)


def tanh(x: np.ndarray) -> np.ndarray:
    return _pointwise(_TANH, x)


def softplus(x: np.ndarray) -> np.ndarray:
    """ln(1 + e^x)"""
    return _pointwise(_SOFTPLUS, x)


def exp(x: np.ndarray) -> np.ndarray:
    """e^x, with x held to ±50."""
    return _pointwise(_EXP, x)


def log(x: np.ndarray) -> np.ndarray:
    """ln x, with x held to the least normal float32."""
    return _pointwise(_LOG, x)


def _pointwise(function: int, x: np.ndarray) -> np.ndarray:
    out = np.empty(np.shape(x), np.float32)
    _apply(out.ravel(), _floats(x).ravel(), function)
    return out


@kernel
def _apply(out: np.ndarray, values: np.ndarray, function: int) -> None:
    for j in range(0, len(out), LANES):
        x = load(values, j)
        if function == _SIGMOID:
            x = maths.sigmoid(x)
        elif function == _TANH:
            x = maths.tanh(x)
        elif function == _SOFTPLUS:
            x = at_least(x, 0.0) + maths.log(1.0 + maths.exp(0.0 - at_least(x, 0.0 - x)))
        else:
            x = maths.exp(x) if function == _EXP else maths.log(x)
        store(out, j, x)


def log_softmax(scores: np.ndarray) -> np.ndarray:
    """Log-probabilities, along the last axis."""
    out, rows = np.empty(scores.shape, np.float32), (-1, scores.shape[-1])
    normalise(out.reshape(rows), _floats(scores).reshape(rows))
    return out


def softmax(scores: np.ndarray) -> np.ndarray:
    """Probabilities, along the last axis."""
    return exp(log_softmax(scores))


def _bits(shape: tuple[int, ...], rng: Random) -> np.ndarray:
    """16 random bits for each element, which is three times as fast as a float's 24."""
    if isinstance(rng, Sequence):
        return np.concatenate([_bits(shape[1:], own) for own in rng])
    size = math.prod(shape)
    return rng.bit_generator.random_raw(-(-size // 4)).view(np.uint16)[:size]


def bernoulli(probabilities: np.ndarray, rng: Random) -> np.ndarray:
    """Ones with the given probabilities, rounded to a multiple of 2^−16, and otherwise zeros."""
    out = np.empty(probabilities.shape, np.float32)
    bits = _bits(out.shape, rng).reshape(out.size)
    _bernoulli(out.ravel(), _floats(probabilities).ravel(), bits)
    return out


@kernel
def _bernoulli(out: np.ndarray, probabilities: np.ndarray, bits: np.ndarray) -> None:
    for j in range(len(out)):
        out[j] = np.float32(bits[j]) + np.float32(0.5) < probabilities[j] * np.float32(2**16)


def categorical(probabilities: np.ndarray, rng: Random) -> np.ndarray:
    """An index drawn from each distribution along the last axis."""
    out = np.empty(probabilities.shape[:-1], np.int32)
    noise = [own.random() for own in rng] if isinstance(rng, Sequence) else rng.random(out.size)
    rows = _floats(probabilities).reshape(out.size, -1)
    _categorical(out.ravel(), rows, np.reshape(noise, out.size))
    return out


@kernel
def _categorical(out: np.ndarray, probabilities: np.ndarray, noise: np.ndarray) -> None:
    for n in range(len(out)):
        out[n] = pick(probabilities[n], noise[n])


def dropout(shape: tuple[int, ...], rate: float, rng: np.random.Generator) -> np.ndarray:
    """0 with probability `rate`, and otherwise the factor that keeps the mean at 1."""
    return (_bits(shape, rng) >= round(rate * 2**16)).reshape(shape) * np.float32(1 / (1 - rate))


def normal(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Standard normal draws, by Marsaglia's polar method: NumPy's own depend on the C library."""
    out, done = np.empty(math.prod(shape), np.float32), 0
    while done < len(out):
        pairs = 2 * rng.random((2, min(len(out) - done, 1 << 16)), np.float32) - 1
        squares = (pairs * pairs).sum(axis=0)
        inside = (squares > 0) & (squares < 1)
        factors = np.sqrt(2 * np.abs(log(squares[inside])) / squares[inside])
        draws = (pairs[:, inside] * factors).ravel()[: len(out) - done]
        out[done : done + len(draws)] = draws
        done += len(draws)
    return out.reshape(shape)
