"""Each way of fitting, against a naive version of it."""

from collections import Counter, defaultdict

import numpy as np
import pytest
import reference
from conftest import TEXT, trained
from test_networks import random_network

from moby_rnn.kernels.maths import uniforms
from moby_rnn.models.ngram import kneser_ney
from moby_rnn.models.rbm.chain import RbmShape
from moby_rnn.models.recurrent.layers import Recurrent, RecurrentShape
from moby_rnn.recipes import contrastive, karpathy
from moby_rnn.text.corpus import encode_document
from moby_rnn.training import newton_schulz, optimizers
from moby_rnn.training.windows import Windows


def test_min_char_rnn_follows_a_naive_version_step_for_step(rng):
    alphabet, ids = encode_document([TEXT[:120]], folded=False, lines=False)
    network, window = Recurrent(RecurrentShape(len(alphabet), 12, "tanh")), 25
    karpathy.initialise(network, rng)
    network.weights["W_y"] *= 300  # large enough for the clipping to act
    network.repack()
    learner = karpathy.MinCharRnn(network, alphabet, ids, window, 10, 0.1)
    smoothed, p, clipped = window * np.log(len(alphabet)), 0, False
    memory = {name: 0 * array for name, array in reference.as_float64(network).items()}
    for step in range(10):
        w = reference.as_float64(network)  # rounding differences grow fast, so restart from ours
        if step == 0 or p + window + 1 >= len(ids):
            h, p = np.zeros(12), 0
        hs, errors, loss = [h], [], 0
        for x, y in zip(ids[p : p + window], ids[p + 1 :], strict=False):
            hs.append(np.tanh(w["table"][x] + hs[-1] @ w["W"][0] + w["b"][0]))
            log_probs = reference.log_softmax(hs[-1] @ w["W_y"][0] + w["b_y"][0])
            errors.append(np.exp(log_probs) - np.eye(len(alphabet))[y])
            loss -= log_probs[y]
        d, from_later = {name: 0 * array for name, array in w.items()}, 0
        for t in reversed(range(window)):
            d["W_y"] += np.outer(hs[t + 1], errors[t])
            d["b_y"] += errors[t]
            d_sum = (w["W_y"][0] @ errors[t] + from_later) * (1 - hs[t + 1] ** 2)
            d["table"][ids[p + t]] += d_sum
            d["W"] += np.outer(hs[t], d_sum)
            d["b"] += d_sum
            from_later = w["W"][0] @ d_sum
        h, p, smoothed = hs[-1], p + window, 0.999 * smoothed + 0.001 * loss

        assert learner.update(step) == pytest.approx(loss / window / np.log(2), rel=1e-4)
        assert learner.summary(0) == pytest.approx(smoothed, rel=1e-5)
        for name in w:
            clipped |= (np.abs(d[name]) > 5).any()
            g = np.clip(d[name], -5, 5)
            memory[name] += g * g
            expected = w[name] - 0.1 * g / np.sqrt(memory[name] + 1e-8)
            np.testing.assert_allclose(network.weights[name], expected, atol=1e-3, err_msg=name)
    assert clipped


@pytest.mark.parametrize(("positions", "k"), [(3, 1), (3, 2), (1, 1)])
def test_cd_update_equals_a_naive_one(positions, k, rng):
    depth, symbols, width, ids = 3, 4, 5, rng.integers(4, size=7)
    network = random_network(RbmShape(symbols, width, positions, bernoulli=True), rng)
    network.weights["fresh"][:] = contrastive.ZERO_CONTEXT
    learner = contrastive.ContrastiveDivergence(
        network, ids, depth=depth, rows=len(ids), steps=10, rate=0.5, k=k, seed=3
    )
    w = reference.as_float64(network)
    rows = np.arange(len(ids)) * learner.stride % len(ids)
    assert sorted(rows) == list(range(len(ids)))
    padded = np.vstack([np.eye(symbols)[ids], np.zeros((depth - 1, symbols))])
    weights = np.concatenate([w["W"], w["U"]], axis=1)
    visible_bias = np.concatenate([w["b_c"], w["b_v"]], axis=1)
    expected = [weights.copy(), visible_bias.copy(), w["b_h"].copy()]
    context = np.zeros((len(ids), width))
    for t in range(depth):
        p = t % positions
        v0 = np.hstack([context, padded[t : len(ids) + t][rows]])
        context = h = reference.sigmoid(v0 @ weights[p] + w["b_h"][p])
        for noise in uniforms((k, len(ids), width), np.random.default_rng([3, 0, t])):
            v = reference.sigmoid((noise < h) @ weights[p].T + visible_bias[p])
            h = reference.sigmoid(v @ weights[p] + w["b_h"][p])
        changes = v0.T @ context - v.T @ h, (v0 - v).sum(0), (context - h).sum(0)
        for array, change in zip(expected, changes, strict=True):
            array[p] += 0.5 * change / len(ids) * positions / depth

    learner.update(0)
    new = network.weights
    got = np.concatenate([new["W"], new["U"]], 1), np.hstack([new["b_c"], new["b_v"]]), new["b_h"]
    for ours, theirs in zip(got, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


def naive_kneser_ney(sequences, symbols, order, opener=None):
    raw = Counter(
        s[i : i + n] for s in sequences for n in range(1, order + 1) for i in range(len(s) - n + 1)
    )
    before = Counter(gram[1:] for gram in raw)
    count = {
        g: raw[g] if len(g) == order or (len(g) > 1 and g[0] == opener) else before[g] for g in raw
    }
    cuts, followers = {}, defaultdict(list)
    for length in range(1, order + 1):
        n = Counter(c for gram, c in count.items() if len(gram) == length)
        cuts[length] = [0, 0.5, 1, 1.5]
        if all(n[k] for k in range(1, 5)):
            y = n[1] / (n[1] + 2 * n[2])
            found = [k - (k + 1) * y * n[k + 1] / n[k] for k in (1, 2, 3)]
            cuts[length] = [0, *found] if min(found) > 0 else cuts[length]
    for gram, c in count.items():
        followers[gram[:-1]].append(c)

    def p(context, symbol):
        lower = p(context[1:], symbol) if context else 1 / symbols
        cut, seen, own = cuts[len(context) + 1], followers[context], count.get(context + symbol, 0)
        freed = sum(cut[min(c, 3)] for c in seen)
        return (own - cut[min(own, 3)] + freed * lower) / sum(seen) if sum(seen) else lower

    return p


@pytest.mark.parametrize(("order", "lines"), [(1, False), (2, False), (5, False), (4, True)])
def test_ngram_equals_a_naive_kneser_ney(order, lines, monkeypatch):
    monkeypatch.setattr(kneser_ney, "_BLOCK", 700)  # so that blocks are merged too
    alphabet, ids = encode_document([TEXT.replace(" ", "\n") if lines else TEXT], True, lines)
    text, opening = alphabet.decode(ids), "\n" if lines else " "
    cut = text.index(opening, 5000) + 1
    model = kneser_ney.fit_ngram(alphabet, ids[:cut], order)
    sequences = [f"\n{line}\n" for line in text[:cut].splitlines()] if lines else [text[:cut]]
    naive = naive_kneser_ney(sequences, len(alphabet), order, "\n" if lines else None)
    inputs = alphabet.inputs(np.array([len(alphabet), *ids[cut:]]))[:200, None]
    probs = np.exp(model.predict(inputs, model.new_state(1))[0][:, 0])
    for t, row in enumerate(probs):
        seen = opening + text[cut : cut + t]
        seen = seen[seen.rindex("\n") :] if lines else seen
        context = seen[max(0, len(seen) - order + 1) :]
        np.testing.assert_allclose(row, [naive(context, s) for s in alphabet.symbols], rtol=1e-4)


@pytest.mark.parametrize("spread", [1, 30, 10**9])
def test_counting_keys_by_table_or_by_sorting_agrees_with_a_counter(rng, spread):
    keys = rng.integers(-1, spread, 200)
    unique, places, counts = kneser_ney._distinct(keys)
    assert list(zip(unique, counts, strict=True)) == sorted(Counter(keys).items())
    np.testing.assert_array_equal(unique[places], keys)


def test_adam_equals_the_textbook(rng):
    w, (m, v) = rng.normal(size=37).astype("f"), np.zeros((2, 37), "f")
    naive_w, naive_m, naive_v = w.astype(float), 0, 0
    for n in range(1, 6):
        g = rng.normal(size=37).astype("f")
        optimizers.adam(w, g, m, v, optimizers.Step(0.1, 0.2, 0.5), n)
        naive_m = 0.9 * naive_m + 0.1 * (g / 2)
        naive_v = 0.99 * naive_v + 0.01 * (g / 2) ** 2
        change = naive_m / (1 - 0.9**n) / (np.sqrt(naive_v / (1 - 0.99**n)) + 1e-8)
        naive_w -= 0.1 * (change + 0.2 * naive_w)
    np.testing.assert_allclose(w, naive_w, atol=1e-5)


@pytest.mark.parametrize(
    "shape", [(1, 3), (20, 20), (20, 80), (40, 30), (67, 67), (200, 400), (513, 520)]
)
def test_orthogonalise_applies_the_quintic_to_singular_values(shape, rng):
    x = rng.normal(size=shape).astype("f")
    u, s, vt = np.linalg.svd(x.astype(float), full_matrices=False)
    s /= np.sum(s**4) ** 0.25
    for _ in range(newton_schulz.ROUNDS):
        s = 3.4445 * s - 4.775 * s**3 + 2.0315 * s**5
    np.testing.assert_allclose(newton_schulz.orthogonalise(x), u * s @ vt, atol=2e-4)


@pytest.mark.parametrize("optimizer", ["muon", "adam", "adagrad"])
def test_each_optimizer_learns_with_layers_and_dropout(optimizer):
    model = trained("gru", optimizer=optimizer, layers=2, dropout=0.1, weight_dropout=0.1, epochs=6)
    assert model.info()["figures"]["val_bits_per_char"] < 3.7  # the unigram has 4.1


def test_the_stack_ends_with_separate_weights():
    weights = trained("stack_rbm")._trained.predictor.weights
    for name in ("W", "U", "b_h", "b_v"):
        assert len({layer.tobytes() for layer in weights[name]}) == 8


@pytest.mark.parametrize("lines", [False, True])
def test_windows_read_the_text_as_a_ring(lines, rng):
    alphabet, ids = encode_document([TEXT[:400].replace(", ", "\n")], folded=True, lines=lines)
    windows = Windows(alphabet, ids, steps=7, streams=3, positions=5)
    inputs, targets = np.concatenate([windows.take(n, rng) for n in range(200)], axis=1)
    ring, start = len(ids) // 5 * 5, len(alphabet)
    assert not (windows.starts % 5).any()
    places = (windows.starts + np.arange(7 * 200)[:, None]) % ring
    assert np.array_equal(targets, ids[places])
    expected = np.where(places == 0, start, alphabet.inputs(ids[places - 1]))
    expected[0] = start
    made_fresh = inputs != expected
    assert (inputs[made_fresh] == start).all()
    assert made_fresh.sum() == 0 if lines else 3 <= made_fresh.sum() <= 25
