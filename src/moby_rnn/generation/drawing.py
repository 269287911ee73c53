"""Draw symbols from a model's predictions, and feed them back to it."""

import math
from typing import Any, NamedTuple

import numpy as np

from moby_rnn.kernels.jit import inline, kernel, routine
from moby_rnn.kernels.simd import LANES, accumulate, exceeds, load, splat, total
from moby_rnn.kernels.softmax import exponentiate, pick
from moby_rnn.models.base import Predictor, State
from moby_rnn.models.compiled import Compiled, forward


class Rule(NamedTuple):
    """How to draw a symbol. A `top_k` of 0 and a `top_p` of 1 keep every symbol."""

    temperature: float = 1.0
    top_k: int = 0
    top_p: float = 1.0


def unroll(
    model: Predictor,
    inputs: np.ndarray,
    state: State,
    rule: Rule,
    uniforms: np.ndarray,
    restart: int,
) -> tuple[np.ndarray, State]:
    """Read inputs (B,), then draw a symbol for each of the uniforms (T, B) and read it too.

    The symbol `restart` is read as `start`. The last draws are returned unread.
    """
    drawn, scratch = np.empty(uniforms.shape, np.int32), np.empty(model.symbols, np.float32)
    if isinstance(model, Compiled):
        weights, tape = model.loaded(model.checked(inputs[None], state), state, len(uniforms))
        _unroll(weights, tape, rule, uniforms, restart, drawn, scratch)
        return drawn, model.carried(tape)
    for ids, uniform in zip(drawn, uniforms, strict=True):
        log_probs, state = model.predict(inputs[None], state)
        draw_rows(ids, np.ascontiguousarray(log_probs[0], np.float32), rule, uniform, scratch)
        inputs = np.where(ids == restart, model.start, ids)
    return drawn, state


@kernel
def _unroll(
    weights: Any,
    tape: Any,
    rule: Rule,
    uniforms: np.ndarray,
    restart: int,
    drawn: np.ndarray,
    scratch: np.ndarray,
) -> None:
    for t in range(len(drawn)):
        forward(weights, tape)
        draw_rows(drawn[t], tape.scores, rule, uniforms[t], scratch)
        for b in range(drawn.shape[1]):
            tape.inputs[0, b] = len(scratch) if drawn[t, b] == restart else drawn[t, b]


@kernel
def draw_rows(
    out: np.ndarray, scores: np.ndarray, rule: Rule, uniforms: np.ndarray, weights: np.ndarray
) -> None:
    """Pick from softmax(scores / temperature) for each row (B, V). `weights` (V,) is scratch."""
    for b in range(len(scores)):
        if rule.temperature < 1e-30:
            out[b] = _likeliest(scores[b])
            continue
        _, mass = exponentiate(weights, scores[b], 1 / rule.temperature)
        if 0 < rule.top_k < len(weights) or rule.top_p < 1:
            wanted = rule.top_p * mass if rule.top_p < 1 else np.inf
            mass = _keep_likeliest(weights, rule.top_k or len(weights), wanted)
        out[b] = pick(weights, uniforms[b] * mass)


@inline
def _above(weights: np.ndarray, floor: float) -> tuple[float, float]:
    """How many weights exceed the floor, and their sum."""
    count, mass = splat(0.0), splat(0.0)
    for k in range(0, len(weights), LANES):
        passes = exceeds(load(weights, k), floor)
        count, mass = accumulate(count, passes), accumulate(mass, passes * load(weights, k))
    return total(count), total(mass)


@routine
def _keep_likeliest(weights: np.ndarray, most: int, wanted: float) -> float:
    """Zero all but the fewest top weights that number `most` or add up to the `wanted` mass.

    Bisection finds the least one that stays. Among equals, the first stay. Return their sum.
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
    return mass


@routine
def _likeliest(row: np.ndarray) -> int:
    best = 0
    for k in range(1, len(row)):
        if row[k] > row[best]:
            best = k
    return best
