"""The public array functions, against NumPy in float64."""

import numpy as np
import pytest
import reference
import scipy.stats

from moby_rnn import plugin


def test_products_agree_with_numpy_and_do_not_depend_on_layout_or_company(rng):
    for _ in range(40):
        stack, rows, depth, width = rng.integers(1, [4, 70, 300, 300])
        a = rng.normal(size=(stack, rows, depth)).astype("f")
        b = rng.normal(size=(rng.choice([1, stack]), depth, width)).astype("f")
        ours = plugin.matmul(a, b)
        np.testing.assert_allclose(ours, a.astype(float) @ b, atol=3e-4)
        turned_a, turned_b = a.mT.copy().mT, b.mT.copy().mT
        for left, right in (turned_a, b), (a, turned_b), (turned_a, turned_b):
            np.testing.assert_array_equal(plugin.matmul(left, right), ours)
        np.testing.assert_array_equal(plugin.matmul(a[0, -1], b[0]), ours[0, -1])
        np.testing.assert_array_equal(plugin.matmul(a, b[0].astype(float))[0], ours[0])
    with pytest.raises(ValueError, match="cannot multiply"):
        plugin.matmul(np.ones((2, 3)), np.ones((4, 5)))


@pytest.mark.parametrize(
    ("name", "exact"),
    [
        ("sigmoid", reference.sigmoid),
        ("tanh", np.tanh),
        ("exp", np.exp),
        ("softplus", lambda x: np.logaddexp(0, x)),
        ("log_softmax", reference.log_softmax),
        ("softmax", lambda x: np.exp(reference.log_softmax(x))),
    ],
)
def test_functions_of_any_array(name, exact, rng):
    x = (rng.normal(size=(5, 37, 6)) * 6).astype("f").astype(float).transpose(2, 0, 1)[::2]
    np.testing.assert_allclose(getattr(plugin, name)(x), exact(x), rtol=2e-6, atol=1e-6)


def test_draws_follow_their_distributions(rng):
    p = np.tile([0, 0.1, 0.6, 0.3], (100_000, 1))
    np.testing.assert_allclose(plugin.bernoulli(p, rng).mean(0), p[0], atol=0.005)
    np.testing.assert_allclose(np.bincount(plugin.categorical(p, rng)) / len(p), p[0], atol=0.005)
    factors = plugin.dropout(p.shape, 0.2, rng)
    assert (set(factors.flat), factors.mean()) == ({0, 1.25}, pytest.approx(1, abs=0.005))
    assert scipy.stats.kstest(plugin.normal((200_001,), rng), "norm").pvalue > 0.01
