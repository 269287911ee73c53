"""The compiled networks against float64 references, finite differences and enumeration."""

import copy
import itertools

import numpy as np
import pytest
import reference

from moby_rnn.kernels.arrays import dropout
from moby_rnn.models.network import Shape
from moby_rnn.models.rbm.gibbs import ClampedGibbs, reconstruct
from moby_rnn.models.rbm.head import WEIGHT_LIMIT
from moby_rnn.models.rbm.model import Rbm, RbmShape
from moby_rnn.models.recurrent.model import Recurrent, RecurrentShape

SHAPES = [
    RbmShape(5, 7),
    RbmShape(23, 18, centred=True),
    RbmShape(5, 7, positions=3, centred=True),
    RbmShape(5, 7, positions=3, lines=True),
    RbmShape(5, 7, positions=4, reset_every=4),
    RbmShape(5, 7, positions=3, word_ends=(0, 3), centred=True),
    *(RecurrentShape(5, 7, cell) for cell in ("tanh", "gru", "lstm")),
    *(RecurrentShape(19, 17, cell, layers=3) for cell in ("tanh", "gru", "lstm")),
    RecurrentShape(5, 7, "tanh", layers=2, rbm_width=6),
]


def random_network(shape, rng, spread=0.5):
    network = Rbm(shape) if isinstance(shape, RbmShape) else Recurrent(shape)
    for array in network.weights.values():
        array[:] = rng.normal(0, spread, array.shape)
    network.refresh(learning=True)
    return network


def random_window(network, rng, steps=6, streams=5):
    """Inputs with restarts among them, and a state that is not fresh."""
    inputs = rng.integers(network.symbols, size=(steps, streams))
    inputs[0, 0] = inputs[3, -1] = network.start
    state = network.new_state(streams, offset=2)
    state[0][:] = rng.normal(0, 0.5, state[0].shape)
    return inputs, state


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_forward_matches_the_equations(shape, rng):
    network = random_network(shape, rng)
    inputs, state = random_window(network, rng)
    expected = reference.log_probs(shape, reference.as_float64(network), inputs, state)
    np.testing.assert_allclose(network.predict(inputs, state)[0], expected, atol=3e-5)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_every_gradient_matches_finite_differences(shape, rng):
    network = random_network(shape, rng)
    inputs, state = random_window(network, rng)
    targets = rng.integers(shape.symbols, size=inputs.shape)
    keep = None
    if isinstance(shape, RecurrentShape):
        network.dropout = 0.2
        keep = dropout((shape.layers, 5, shape.width), 0.2, np.random.default_rng(1))
    gradient = network.views(np.zeros_like(network.flat))
    loss, _ = network.backpropagate(inputs, targets, state, gradient, np.random.default_rng(1))

    def loss_at(weights):
        log_probs = reference.log_probs(shape, weights, inputs, state, keep)
        return -np.take_along_axis(log_probs, targets[..., None], 2).sum()

    weights = reference.as_float64(network)
    assert loss == pytest.approx(loss_at(weights), rel=1e-5)
    for name, array in weights.items():
        for _ in range(3):
            nudge = 1e-6 * rng.normal(size=array.shape)
            slope = loss_at(weights | {name: array + nudge}) - loss_at(
                weights | {name: array - nudge}
            )
            expected = pytest.approx(slope / 2e-6, rel=2e-4, abs=4e-4)
            assert np.sum(gradient[name] * nudge) / 1e-6 == expected, name


def test_the_fast_rbm_has_the_examples_gradient(rng):
    fast = random_network(RbmShape(23, 18), rng)
    plain = reference.numpy_rbm.NumpyRbm(Shape(23, 18))
    plain.weights = reference.at_position(reference.as_float64(fast), 0)
    (inputs, state), targets = random_window(fast, rng), rng.integers(23, size=(6, 5))
    ours, expected = (
        fast.views(np.zeros_like(fast.flat)),
        {n: 0 * w for n, w in plain.weights.items()},
    )
    loss, after = fast.backpropagate(inputs, targets, state, ours, rng)
    plain_loss, plain_after = plain.backpropagate(inputs, targets, state[:1], expected, rng)
    assert loss == pytest.approx(plain_loss, rel=1e-5)
    np.testing.assert_allclose(after[0], plain_after[0], atol=1e-5)
    for name, array in reference.at_position(ours, 0).items():
        np.testing.assert_allclose(array, expected[name], atol=5e-5, err_msg=name)


def test_bernoulli_gibbs_chains_follow_their_enumerated_law(rng):
    network, streams = random_network(RbmShape(3, 4, bernoulli=True), rng, spread=1.0), 40_000
    w, shares = reference.at_position(reference.as_float64(network), 0), np.array([0.5, 0.3, 0.2])
    a = reference.sigmoid(w["fresh"]) @ w["W"] + w["b_h"]
    hs, vs = (np.array(list(itertools.product([0, 1], repeat=n))) for n in (4, 3))

    def law(inputs, states):
        p = reference.sigmoid(inputs)[:, None]
        return np.where(states, p, 1 - p).prod(axis=2)

    on = reference.sigmoid(hs @ w["U"].T + w["b_v"])
    of_h, seen = law((a + shares @ w["U"])[None], hs)[0], []
    for steps in (1, 2, 3):
        sampler = ClampedGibbs(network, shares, steps, [steps])
        log_probs, _ = sampler.predict(np.full((1, streams), 3), network.new_state(streams))
        seen.append(of_h @ (on / on.sum(axis=1, keepdims=True)))
        np.testing.assert_allclose(np.exp(log_probs[0]).mean(0, float), seen[-1], atol=0.004)
        of_h = of_h @ law(hs @ w["U"].T + w["b_v"], vs) @ law(a + vs @ w["U"], hs)
    assert np.abs(seen[0] - seen[1]).max() > 0.008


def test_exact_conditional_equals_enumeration_of_hidden_states(rng):
    network = random_network(RbmShape(4, 6), rng, spread=1.5)
    w = {
        name: array[0] if array.ndim > 1 else array
        for name, array in reference.as_float64(network).items()
    }
    context, weight = reference.sigmoid(w["fresh"]), np.zeros(4)
    for k, h in itertools.product(range(4), itertools.product([0, 1], repeat=6)):
        visible = np.concatenate([context, np.eye(4)[k]])
        bias = np.concatenate([w["b_c"], w["b_v"]])
        weight[k] += np.exp(
            visible @ np.vstack([w["W"], w["U"]]) @ h + visible @ bias + w["b_h"] @ h
        )
    log_probs, _ = network.predict(np.array([[4]]), network.new_state(1))
    np.testing.assert_allclose(np.exp(log_probs[0, 0]), weight / weight.sum(), rtol=2e-5)


@pytest.mark.parametrize("a", [-200, -25, 0, 17, 200])
def test_head_survives_extreme_weights(a, rng):
    shape = RbmShape(6, 130)
    network = random_network(shape, rng, spread=0.01)
    network.weights["b_h"] += a
    network.weights["U"][0] = rng.choice([-WEIGHT_LIMIT, WEIGHT_LIMIT], (6, 130))
    network.weights["U"][0, :2] = [[-WEIGHT_LIMIT], [WEIGHT_LIMIT]]
    network.refresh(learning=True)
    inputs, state = random_window(network, rng)
    expected = reference.log_probs(shape, reference.as_float64(network), inputs, state)
    np.testing.assert_allclose(network.predict(inputs, state)[0], expected, rtol=1e-6, atol=1e-3)
    gradient = np.zeros_like(network.flat)
    network.backpropagate(inputs, inputs % 6, state, network.views(gradient), rng)
    assert np.isfinite(gradient).all()


@pytest.mark.parametrize("shape", [RbmShape(4, 5), RecurrentShape(4, 5, "tanh", rbm_width=5)])
def test_long_categorical_gibbs_chains_converge_to_the_exact_conditional(shape, rng):
    network, streams = random_network(shape, rng, spread=1.0), 20_000
    inputs, state = np.full((1, streams), 4), network.new_state(streams)
    exact = np.exp(network.predict(inputs, state)[0][0, 0])

    def error(steps):
        sampler = ClampedGibbs(network, np.eye(4)[exact.argmin()], steps, [steps])
        return np.abs(np.exp(sampler.predict(inputs, state)[0][0]).mean(axis=0) - exact).max()

    assert error(60) < 0.01 < error(1)


def test_reconstruction_follows_its_definition(rng):
    network = random_network(RbmShape(9, 7, positions=2), rng, spread=1.0)
    w, ids = reference.as_float64(network), rng.integers(9, size=20)
    inputs = np.array([9, *ids[:-1]])[:, None]
    scores, hidden, _ = reconstruct(network, inputs, ids[:, None], network.new_state(1))
    h = reference.sigmoid(w["fresh"])
    for t, x in enumerate(ids):
        h = reference.sigmoid(h @ w["W"][t % 2] + w["b_h"][t % 2] + w["U"][t % 2, x])
        np.testing.assert_allclose(hidden[t], h, atol=1e-5)
        np.testing.assert_allclose(scores[t, 0], w["U"][t % 2] @ h + w["b_v"][t % 2], atol=1e-4)


def test_centring_and_untying_leave_the_model_as_it_is(rng):
    centred = random_network(RbmShape(5, 7, centred=True), rng)
    inputs, state = random_window(centred, rng)
    plain = centred.recast(positions=4, centred=False)
    for other in (plain, plain.recast(positions=4, centred=True)):
        np.testing.assert_allclose(
            other.predict(inputs, state)[0], centred.predict(inputs, state)[0], atol=1e-5
        )


@pytest.mark.parametrize("bad", [-1, 6])
def test_ids_out_of_range_never_reach_a_kernel(bad, rng):
    network = random_network(RbmShape(5, 7), rng)
    with pytest.raises(ValueError, match="from 0 to 5"):
        network.predict(np.array([[bad]]), network.new_state(1))


@pytest.mark.parametrize("shape", [SHAPES[2], SHAPES[-1]], ids=str)
def test_a_copy_leaves_the_original_whole_and_can_learn_as_it_does(shape, rng):
    network = random_network(shape, rng)
    inputs, state = random_window(network, rng)
    networks, gradients = (network, copy.copy(network)), np.zeros((2, len(network.flat)), "f4")
    for each, flat in zip(networks, gradients, strict=True):
        each.refresh(learning=True)
        each.backpropagate(inputs, inputs % shape.symbols, state, each.views(flat), rng)
    assert gradients[0].any()
    assert gradients[0].tobytes() == gradients[1].tobytes()
