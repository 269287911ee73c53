"""The gradient of each step, credit through time, and positions in the word."""

import numpy as np
import pytest
import reference
from conftest import TEXT, file_bytes, small, trained
from test_networks import random_network, random_window
from test_recipes import interrupt

import moby_rnn
from moby_rnn import MobyError
from moby_rnn.models.rbm.model import RbmShape
from moby_rnn.models.recurrent.model import RecurrentShape
from moby_rnn.settings import Settings
from moby_rnn.text.alphabet import Alphabet
from moby_rnn.training.plan import Plan
from moby_rnn.training.rbm_backprop import RbmBackprop, Switches

SHAPES = [RbmShape(3, 4), RbmShape(3, 4, 2), RecurrentShape(3, 4, "tanh", rbm_width=4)]
COPIES = 20_000


def mean_gradient(network, updates=1, **switches):
    """Of one short text, over many streams that each have their own noise."""
    plan = Plan(1, 1, 3, COPIES, "adam", 1, 1, 0, 0, 0)
    text = Alphabet("abc", False, False), np.zeros(3 * COPIES, np.uint8)
    learner = RbmBackprop(network, *text, plan, Settings(block=Switches(**switches)))
    inputs, targets = (np.tile(np.int32(ids)[:, None], COPIES) for ids in ([3, 0, 2], [0, 2, 1]))
    network.refresh(learning=True)
    rng, state = np.random.default_rng(0), network.new_state(COPIES)
    for _ in range(updates):
        flat = np.zeros_like(network.flat)
        learner.differentiate(slice(None), inputs, targets, state, network.views(flat), rng)
    return flat / COPIES


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_the_mean_gradient_of_cd_approaches_the_exact_one(shape, rng):
    network = random_network(shape, rng, spread=1.0)
    network.weights["U"] *= 2  # so that the chain mixes slowly
    exact = mean_gradient(network)

    def error(**switches):
        return np.linalg.norm(mean_gradient(network, **switches) - exact) / np.linalg.norm(exact)

    one, three, many = (error(gradient="cd", cd_steps=k) for k in (1, 3, 40))
    assert one > 0.15
    assert one > three > many
    assert many < 0.03
    assert error(gradient="pcd", updates=25) < 0.04  # its chains go on, where CD's start again


def test_without_credit_through_time_an_rbm_takes_each_context_as_data(rng):
    network = random_network(RbmShape(5, 7), rng)
    (inputs, state), targets = random_window(network, rng), rng.integers(5, size=30)
    c, w = (
        network.hidden(inputs, state)[0].reshape(30, 7),
        reference.at_position(reference.as_float64(network), 0),
    )

    def scores(w):
        return reference.numpy_rbm.score(w, c)[1]

    tape, gradient = network.run(inputs, state), network.views(np.zeros_like(network.flat))
    tape.scores[:] = targets[:, None] == np.arange(5)
    network.backward(tape, gradient, through_time=False)
    for name, array in w.items():
        nudge = 1e-6 * rng.normal(size=array.shape)
        log_probs = [scores(w | {name: array + sign * nudge}) for sign in (1, -1)]
        slope = (log_probs[0] - log_probs[1])[np.arange(30), targets].sum() / 2e-6
        assert np.sum(gradient[name] * nudge) / 1e-6 == pytest.approx(slope, abs=2e-4), name


def test_without_credit_through_time_a_cell_learns_as_in_windows_of_one_step(rng):
    network = random_network(SHAPES[-1], rng)
    (inputs, state), targets = random_window(network, rng), rng.integers(3, size=(6, 5))
    cut, stepwise = np.zeros((2, len(network.flat)), "f")
    tape = network.run(inputs, state)
    tape.scores[:] = np.exp(reference.log_softmax(tape.scores)) - np.eye(3)[targets.ravel()]
    network.backward(tape, network.views(cut), through_time=False)
    for x, y in zip(inputs[:, None], targets[:, None], strict=True):
        _, state = network.backpropagate(x, y, state, network.views(stepwise), rng)
    np.testing.assert_allclose(cut, stepwise, atol=1e-5)


@pytest.mark.parametrize("recipe", ["stack_rbm", "shared_rbm", "rnn_rbm"])
def test_each_switch_reaches_training(recipe):
    changes = {}, {"gradient": "cd"}, {"gradient": "cd", "cd_steps": 2}, {"through_time": False}
    assert len({trained(recipe, **each).history[-1]["val_bits_per_char"] for each in changes}) == 4


@pytest.mark.parametrize(
    ("recipe", "changes"),
    [("stack_rbm", {"gradient": "pcd", "position": "word"}), ("stack_rbm_cd", {"momentum": 0.5})],
)
def test_chains_and_momentum_are_resumed(recipe, changes, tmp_path, monkeypatch):
    interrupt(monkeypatch, tmp_path / "kept", 7, **small(recipe, **changes))
    resumed = moby_rnn.train(TEXT, checkpoint_dir=tmp_path / "kept", **small(recipe, **changes))
    assert file_bytes(resumed, tmp_path) == file_bytes(trained(recipe, **changes), tmp_path)


def test_word_positions_count_from_spaces_and_punctuation():
    moby_rnn.check("stack_rbm", position="word")
    model = trained("stack_rbm", position="word")
    network, ids = model._trained.predictor, model._trained.alphabet.encode("a sea.leviathans!")
    order = network.run(np.array([network.start, *ids])[:, None], network.new_state(1)).hidden.order
    assert "".join(map(str, order.position[order.row])) == "010123012345677770"
    with pytest.raises(MobyError, match="position=offset"):
        moby_rnn.train("acgt" * 50, position="word")
    with pytest.raises(MobyError, match="position=offset"):
        moby_rnn.train(TEXT, init_from=trained("stack_rbm"), position="word")
