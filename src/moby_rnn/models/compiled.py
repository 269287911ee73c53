"""A model as kernels see it: `forward` over its weights and a tape, and the loop that draws."""

from typing import Any

import numpy as np

from ..kernels.jit import kernel
from ..kernels.softmax import Rule, draw


def forward(weights: Any, tape: Any) -> None:
    """In kernels: read `tape.inputs` (T, B) from the tape's state, and fill `tape.scores` (N, V).

    Each model implements this for its own kind of weights. The state is carried on in the tape.
    """
    raise NotImplementedError


@kernel
def run_forward(weights: Any, tape: Any) -> None:
    forward(weights, tape)


def draw_steps(
    weights: Any, tape: Any, rule: Rule, uniforms: np.ndarray, restart: int
) -> np.ndarray:
    """The ids of `Predictor.unroll`, given a loaded tape of one step."""
    drawn = np.empty((len(uniforms), len(tape.scores)), np.int32)
    scratch = np.empty(tape.scores.shape[1], np.float32)
    _draw_steps(weights, tape, rule, uniforms, restart, drawn, scratch)
    return drawn


@kernel
def _draw_steps(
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
        for b in range(drawn.shape[1]):
            symbol = draw(tape.scores[b], rule, uniforms[t, b], scratch)
            drawn[t, b] = symbol
            tape.inputs[0, b] = len(scratch) if symbol == restart else symbol
