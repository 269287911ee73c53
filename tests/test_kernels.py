import difflib
import itertools

import numba
import numpy as np
import pytest

from moby_rnn.analysis.automaton import longest_common_run
from moby_rnn.generation.drawing import Rule, draw_rows
from moby_rnn.kernels import arrays, maths
from moby_rnn.kernels.arrays import log_softmax
from moby_rnn.kernels.jit import routine
from moby_rnn.kernels.packing import Packed, pack, panels_for
from moby_rnn.kernels.products import _multiply, add_outer, add_product, outer_scratch
from moby_rnn.kernels.simd import LANES, blocks, load, store


def pointwise(function, x):
    @numba.njit
    def apply(out, values):
        for j in range(0, len(values), LANES):
            store(out, j, function(load(values, j)))

    out = np.empty_like(x)
    apply(out, x)
    return out


@pytest.mark.parametrize(
    ("function", "exact", "low", "high", "relative", "absolute"),
    [
        (maths.exp, np.exp, -50, 50, 3e-7, 0),
        (maths.sigmoid, lambda x: 1 / (1 + np.exp(-x)), -50, 50, 4e-7, 0),
        (maths.quick_sigmoid, lambda x: 1 / (1 + np.exp(-x)), -50, 50, 0, 3e-7),
        (maths.tanh, np.tanh, -30, 30, 0, 4e-7),
        (maths.log_mantissa, np.log, 1, 2, 0, 2e-7),
    ],
)
def test_approximations_keep_their_stated_bounds(function, exact, low, high, relative, absolute):
    x = np.linspace(low, high, 1_000_003, dtype=np.float32)
    np.testing.assert_allclose(pointwise(function, x), exact(x.astype(float)), relative, absolute)


def test_log_keeps_its_stated_bound():
    x = np.geomspace(2.0**-126, 3e38, 1_000_003).astype("f")
    exact = np.log(x.astype(float))
    assert (np.abs(pointwise(maths.log, x) - exact) <= 3e-7 * np.maximum(np.abs(exact), 1)).all()
    assert pointwise(maths.log, np.zeros(1, "f")) == pytest.approx(exact[0])


def test_nan_is_not_hidden_and_infinity_saturates():
    out = arrays.sigmoid(np.array([np.nan, np.inf, -np.inf], np.float32))
    assert np.isnan(out[0])
    np.testing.assert_allclose(out[1:], [1, 0], atol=1e-20)
    extremes = np.array([np.nan, np.inf, -np.inf], np.float32)
    np.testing.assert_array_equal(pointwise(maths.tanh, extremes), [np.nan, 1, -1])
    np.testing.assert_array_equal(pointwise(maths.quick_sigmoid, extremes), [np.nan, 1, 0])


def test_python_floats_do_not_widen_vectors():
    @routine
    def lose_small_term(x):
        return (x + 1.0) - 1.0

    assert pointwise(lose_small_term, np.array([1e-10], np.float32)) == 0


def test_products_of_any_shape_stay_inside_their_output(rng):
    product = numba.njit(lambda out, a, w: add_product(out, a, w))
    for rows in [*range(1, 18), 47, 48, 49, 101]:
        depth, width = rng.integers(1, 600), rng.integers(1, 200)
        a, w = (
            rng.normal(size=(rows, depth)).astype("f"),
            rng.normal(size=(1, depth, width)).astype("f"),
        )
        panels, frame = panels_for(w.shape), np.ones((rows + 2, width + 2), np.float32)
        pack(panels, w, False, False)
        product(frame[1:-1, 1:-1], a, panels[0])
        np.testing.assert_allclose(frame, 1 + np.pad(a.astype(float) @ w[0], 1), atol=3e-4)


@pytest.mark.parametrize("base_rows", [0, 1, 23])
def test_a_product_starts_from_nothing_a_bias_or_a_matrix(rng, base_rows):
    product = numba.njit(lambda out, a, w, base: _multiply(out, a, w, base))
    for depth, width in [(1, 1), (127, 8), (131, 41), (300, 89)]:
        a, w = (
            rng.normal(size=(23, depth)).astype("f"),
            rng.normal(size=(1, depth, width)).astype("f"),
        )
        base, out = (
            rng.normal(size=(base_rows, width)).astype("f"),
            np.full((23, width), np.nan, "f"),
        )
        panels = panels_for(w.shape)
        pack(panels, w, False, False)
        product(out, a, panels[0], base)
        np.testing.assert_allclose(
            out, a.astype(float) @ w[0] + (base if base_rows else 0), atol=3e-4
        )
        for n in range(len(a)):  # a row alone takes another tile, and must give the same bits
            alone = np.empty((1, width), "f")
            product(alone, a[n : n + 1], panels[0], base[n % max(1, base_rows) :][:1])
            np.testing.assert_array_equal(alone[0], out[n])


def test_tiles_cover_every_height_and_every_right_edge(rng):
    product = numba.njit(lambda out, a, w: add_product(out, a, w))
    for rows, width in itertools.product(range(1, 20), range(1, 4 * LANES + 2)):
        a, w = (rng.integers(-9, 9, shape).astype("f") for shape in ((rows, 5), (1, 5, width)))
        panels, frame = panels_for(w.shape), np.ones((rows + 2, width + 2), np.float32)
        pack(panels, w, False, False)
        product(frame[1:-1, 1:-1], a, panels[0])
        assert (frame == 1 + np.pad(a @ w[0], 1)).all(), (rows, width)


def test_blocks_are_the_slices_of_a_row():
    @numba.njit
    def mark(row, width):
        first, _, third = blocks(row, 3, width)
        maths.fill(first, 1.0)
        maths.fill(third, 3.0)

    for width in 1, LANES - 1, LANES, 2 * LANES + 3:
        row = np.zeros(4 * width, np.float32)
        mark(row, width)
        np.testing.assert_array_equal(row, np.repeat([1, 0, 3, 0], width))


def test_a_store_stops_at_the_end_of_a_row_of_any_length():
    fill = numba.njit(lambda row: maths.fill(row, 1.0))
    for length in range(2 * LANES + 2):
        frame = np.zeros(4 * LANES, np.float32)
        fill(frame[:length])
        np.testing.assert_array_equal(frame, np.arange(len(frame)) < length)


@pytest.mark.parametrize(("height", "depth"), [(1, 1), (3, 6), (37, 300), (64, 7), (70, 41)])
def test_packing_a_transpose_agrees_with_transposing_first(rng, height, depth):
    matrices = rng.normal(size=(2, height, depth)).astype("f")
    expected, got = (panels_for((2, depth, height)) for _ in range(2))
    pack(expected, np.ascontiguousarray(matrices.mT), False, False)
    pack(got, matrices, True, False)
    np.testing.assert_array_equal(got, expected)


def test_outer_products_of_any_shape_stay_inside_their_output(rng):
    outer = numba.njit(lambda out, b, a, d, skip, room: add_outer(out, b, a, d, skip, room))
    for _ in range(12):
        rows, height, width = rng.integers(1, 600, 3)
        a, d = (rng.normal(size=(rows, size + 9)).astype("f") for size in (height, width))
        a[:, height:] = d[:, :5] = d[:, -4:] = np.nan
        frame = np.ones((height + 2, width + 2), np.float32)
        bias, length = np.ones(width + 2, np.float32), rng.choice([0, width])
        outer(frame[1:-1, 1:-1], bias[1 : 1 + length], a, d, 5, outer_scratch(False))
        sums = d[:, 5 : 5 + length].sum(axis=0, dtype=float)
        np.testing.assert_allclose(bias, 1 + np.pad(sums, (1, 1 + width - length)), atol=3e-4)
        expected = a[:, :height].astype(float).T @ d[:, 5:-4]
        np.testing.assert_allclose(frame, 1 + np.pad(expected, 1), atol=3e-4)


def bfloat16(x):
    """Eight significant bits, with ties away from zero; and zero below 2^−55."""
    fraction, twos = np.frexp(x.astype(float))
    rounded = np.ldexp(np.sign(x) * np.floor(np.abs(fraction) * 256 + 0.5), twos - 8)
    return np.where(np.abs(rounded) < 2.0**-55, 0, rounded).astype("f")


@pytest.mark.parametrize("shape", [(1, 385, 7), (13, 131, 400), (70, 385, 33), (259, 64, 384)])
def test_large_training_products_are_float32_ones_of_rounded_operands(shape, rng):
    product = numba.njit(lambda out, a, w: add_product(out, a, w))
    outer = numba.njit(lambda out, b, a, d, skip, room: add_outer(out, b, a, d, skip, room))
    rows, depth, width = shape
    a, w, d = (rng.normal(size=size).astype("f") for size in (shape[:2], shape[1:], shape[::2]))
    a[0] *= 2.0**-55
    packed = Packed.allocate((1, depth, width))
    for learning, cast in (True, bfloat16), (False, np.float32):
        packed.refresh(w[None], learning)
        out = np.zeros((rows, width), "f")
        product(out, a, packed.ahead[0])
        np.testing.assert_array_equal(out, arrays.matmul(cast(a), cast(w)))
    back, d_w, d_b = np.zeros_like(a), np.zeros_like(w), np.zeros(width, "f")
    product(back, d, packed.back[0])
    np.testing.assert_array_equal(back, arrays.matmul(bfloat16(d), bfloat16(w).T))
    outer(d_w, d_b, a, d, 0, outer_scratch())
    np.testing.assert_array_equal(d_w, arrays.matmul(bfloat16(a).T, bfloat16(d)))
    np.testing.assert_allclose(d_b, d.sum(0, float), atol=1e-4)


def test_the_logarithm_of_one_number():
    ln = numba.njit(lambda x: maths.ln(x))
    for x in np.geomspace(1e-300, 1e300, 2001):
        assert ln(x) == pytest.approx(np.log(x), abs=1e-10)
    assert ln(1.0) == 0
    assert np.isnan([ln(np.nan), ln(np.inf)]).all()


def draws(scores, rule, uniforms):
    drawn, scratch = np.empty(len(uniforms), np.int32), np.empty(len(scores), np.float32)
    draw_rows(drawn, np.tile(np.float32(scores), (len(uniforms), 1)), rule, uniforms, scratch)
    return drawn


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (Rule(), [0.1, 0.4, 0.2, 0.3]),
        (Rule(0.5), np.array([1, 16, 4, 9]) / 30),
        (Rule(0.0), [0, 1, 0, 0]),
        (Rule(1e-8), [0, 1, 0, 0]),
        (Rule(top_k=2), np.array([0, 4, 0, 3]) / 7),
        (Rule(top_p=0.75), np.array([0, 4, 2, 3]) / 9),
        (Rule(top_k=3, top_p=0.3), [0, 1, 0, 0]),
    ],
)
def test_draws_follow_the_rule(rule, expected):
    uniforms = np.random.default_rng(0).random(4_000_000)
    drawn = draws(np.log([1, 4, 2, 3], dtype=np.float32), rule, uniforms)
    np.testing.assert_allclose(np.bincount(drawn, minlength=4) / len(drawn), expected, atol=1e-3)


def test_draws_from_many_symbols_pass_a_chi_squared_test(rng):
    scores, count = rng.normal(size=101) * 1.5, 200_000
    expected = count * np.exp(scores) / np.exp(scores).sum()
    seen = np.bincount(draws(scores, Rule(), rng.random(count)), minlength=len(scores))
    assert 60 < ((seen - expected) ** 2 / expected).sum() < 150  # 100 ± 14


@pytest.mark.parametrize("symbols", [2, 7, 40, 4700])
@pytest.mark.parametrize("ties", [False, True])
def test_top_k_and_top_p_keep_what_a_sort_would(symbols, ties, rng):
    for _ in range(50):
        scores = (rng.normal(size=(1, symbols)) * rng.choice([0.1, 1, 5])).astype("f")
        scores = scores.round() if ties else scores
        top_k, top_p = int(rng.integers(symbols + 2)), rng.choice([1, rng.uniform(0.01, 0.999)])
        weights = np.empty(symbols, "f")
        draw_rows(np.empty(1, np.int32), scores, Rule(1.0, top_k, top_p), rng.random(1), weights)
        order = np.argsort(-scores[0], kind="stable")
        shares = np.exp(np.float64(scores[0, order])).cumsum()
        enough = symbols if top_p == 1 else np.searchsorted(shares / shares[-1], top_p) + 1
        assert set(np.flatnonzero(weights)) == set(order[: min(top_k or symbols, enough)])


@pytest.mark.parametrize("rule", [Rule(), Rule(top_k=2), Rule(top_p=0.5)])
def test_a_draw_from_scores_that_are_not_numbers_ends_inside_the_alphabet(rule, rng):
    assert set(draws(np.full(5, np.nan), rule, rng.random(10))) <= set(range(5))


def test_log_softmax_at_extremes():
    scores = np.array([[1000, 0, -1000], [-500, -500, -500]], np.float32)
    expected = [[0, -1000, -2000], [-np.log(3)] * 3]
    np.testing.assert_allclose(log_softmax(scores), expected, atol=1e-6)


def test_longest_common_run_agrees_with_difflib(rng):
    for _ in range(200):
        symbols = rng.integers(1, 5)
        short, long = (rng.integers(symbols, size=rng.integers(size)) for size in (30, 200))
        match = difflib.SequenceMatcher(None, list(short), list(long), False).find_longest_match()
        assert longest_common_run(short, long, symbols) == match.size
