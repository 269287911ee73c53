"""Drawing one stream takes its sums in another order. It must still follow the equations."""

import numpy as np
import pytest
import reference
from test_networks import random_network

from moby_rnn.kernels.simd import LANES
from moby_rnn.kernels.softmax import Rule, draw_rows
from moby_rnn.models.cells import CELLS
from moby_rnn.models.recurrent import RecurrentShape
from moby_rnn.models.zigzag import Zigzag

SIZES = [(5, 1, 1), (40, 2, 1), (70, 3, 2), (150, 4, 3)]  # symbols, blocks, layers
SHAPES = [
    *(RecurrentShape(v, n * LANES, cell, layers) for cell in CELLS for v, n, layers in SIZES),
    RecurrentShape(19, 2 * LANES, "tanh", layers=2, rbm_width=37),
]


def start_of(shape, rng):
    network = random_network(shape, rng, spread=0.8 / np.sqrt(shape.width))
    network.weights["table"] *= 5
    network.weights["W_y"] *= 5
    network.repack()
    state = network.new_state(1)
    state[0][:] = rng.normal(0, 0.5, state[0].shape)
    assert isinstance(network.for_drawing(np.zeros((1, 1), int), state)[0], Zigzag)
    return network, np.array([1]), state


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_draws_and_states_match_the_equations(shape, rng):
    network, first, state = start_of(shape, rng)
    weights = reference.as_float64(network)
    for steps in (1, 2, 3, 80):  # each call finds the tape as the one before left it
        uniforms = rng.random((steps, 1))
        unbroken, _ = network.unroll(first, state, Rule(), uniforms, -1)
        for restart in (-1, *unbroken[steps // 2 :][:2, 0].tolist()):
            drawn, after = network.unroll(first, state, Rule(), uniforms, restart)
            inputs = np.vstack([first, np.where(drawn == restart, network.start, drawn)[:-1]])
            scores = reference.log_probs(shape, weights, inputs, state)[:, 0].astype(np.float32)
            expected, scratch = np.empty(steps, np.int32), np.empty(shape.symbols, np.float32)
            draw_rows(expected, scores, Rule(), uniforms[:, 0].copy(), scratch)
            assert drawn[:, 0].tolist() == expected.tolist()
            np.testing.assert_allclose(after[0], network.predict(inputs, state)[1][0], atol=1e-5)


@pytest.mark.parametrize("shape", SHAPES[2::4], ids=str)
def test_a_pause_after_an_even_number_of_steps_changes_no_bit(shape, rng):
    """So a sample is the same with a stop text, which is looked for after shorter pieces."""
    network, first, state = start_of(shape, rng)
    uniforms = rng.random((20, 1))
    _, whole = network.unroll(first, state, Rule(), uniforms, -1)
    drawn, paused = network.unroll(first, state, Rule(), uniforms[:6], -1)
    _, resumed = network.unroll(drawn[-1], paused, Rule(), uniforms[6:], -1)
    assert resumed[0].tobytes() == whole[0].tobytes()
