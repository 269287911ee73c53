"""Each way of fitting, against a naive version of it."""

from collections import Counter, defaultdict

import numpy as np
import pytest
import reference
from conftest import TEXT, trained
from test_networks import random_network
from texts import encode_document

from moby_rnn.models.ngram import kneser_ney
from moby_rnn.models.rbm.model import RbmShape
from moby_rnn.models.recurrent.model import Recurrent, RecurrentShape
from moby_rnn.recipes import RECIPES, karpathy, original
from moby_rnn.text.alphabet import Alphabet
from moby_rnn.training import contrastive, newton_schulz, optimizers, plan
from moby_rnn.training.windows import Windows


def test_min_char_rnn_follows_a_naive_version_step_for_step(rng):
    alphabet, ids = encode_document([TEXT[:120]], folded=False, lines=False)
    network, window = Recurrent(RecurrentShape(len(alphabet), 12, "tanh")), 25
    for name in ("table", "W", "W_y"):
        network.weights[name][:] = rng.normal(0, 0.01, network.weights[name].shape)
    network.weights["W_y"] *= 300  # large enough for the clipping to act
    network.refresh()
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


@pytest.mark.parametrize(
    ("depth", "positions", "lines", "changes"),
    [
        (3, 3, False, {}),
        (3, 3, True, {"cd_steps": 2}),
        (64, 64, False, {}),
        (64, 1, False, {"momentum": 0.5}),
        (3, 3, False, {"momentum": 0.9, "weight_decay": 0.1}),
        (3, 1, False, {"hold_context": True, "visibles": "categorical", "cd_steps": 2}),
    ],
    ids=str,
)
def test_cd_updates_equal_naive_ones(depth, positions, lines, changes, rng, monkeypatch):
    symbols, width, ids = 4, 5, rng.integers(4, size=70)
    network = random_network(RbmShape(symbols, width, positions, bernoulli=True), rng)
    network.weights["fresh"][:] = original.ZERO_CONTEXT
    block = original.Contrastive(10, len(ids), 0.5, **changes)
    alphabet = Alphabet("\nabc", False, lines)
    learner = contrastive.ContrastiveDivergence(network, alphabet, ids, block, depth, seed=3)
    monkeypatch.setattr(contrastive, "bernoulli", lambda p, rng: np.float32(p > 0.4))
    rows = np.arange(len(ids)) * learner.stride % len(ids)
    assert sorted(rows) == list(range(len(ids)))
    padded = np.vstack([np.eye(symbols)[ids], np.zeros((depth - 1, symbols))])

    def joined():
        w = reference.as_float64(network)
        return np.concatenate([w["W"], w["U"]], 1), np.hstack([w["b_c"], w["b_v"]]), w["b_h"]

    velocities = [0, 0, 0]
    for step in range(2):
        (weights, b_v, b_h), context = joined(), np.zeros((len(ids), width))
        slopes = [0 * array for array in joined()]
        for t in range(depth):
            p, v0 = t % positions, np.hstack([context, padded[t : len(ids) + t][rows]])
            h0 = h = reference.sigmoid(v0 @ weights[p] + b_h[p])
            for _ in range(block.cd_steps):
                v = reference.sigmoid(drive := (h > 0.4) @ weights[p].T + b_v[p])
                if block.hold_context:
                    v = np.hstack([context, np.exp(reference.log_softmax(drive[:, width:]))])
                h = reference.sigmoid(v @ weights[p] + b_h[p])
            sums = v0.T @ h0 - v.T @ h, (v0 - v).sum(0), (h0 - h).sum(0)
            for slope, change in zip(slopes, sums, strict=True):
                slope[p] += change / len(ids) * positions / depth
            context = h0 * (1 - lines * v0[:, [width]])
        slopes[0] -= block.weight_decay * weights
        velocities = [block.momentum * v + 0.5 * s for v, s in zip(velocities, slopes, strict=True)]
        learner.update(step)
        for ours, before, moved in zip(joined(), (weights, b_v, b_h), velocities, strict=True):
            np.testing.assert_allclose(ours, before + moved, atol=1e-5)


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


def test_muon_moves_inner_matrices_and_leaves_the_rest_to_adam(rng):
    network = random_network(RecurrentShape(5, 6, "gru", layers=2), rng)
    muon, w = optimizers.Optimizer(network, "muon", 0.01, 0.05, 0.2), reference.as_float64(network)
    m, v = ({name: 0 * array for name, array in w.items()} for _ in range(2))
    for n in range(1, 4):
        flat = rng.normal(size=network.flat.shape).astype("f")
        for name, g in network.views(flat.astype(float) / 2).items():
            if name in ("W", "W_in"):
                m[name] = 0.95 * m[name] + g
                u, s, vt = np.linalg.svd(g + 0.95 * m[name], full_matrices=False)
                s /= np.sum(s**4, axis=1, keepdims=True) ** 0.25
                for _ in range(3):
                    s = 3.4445 * s - 4.775 * s**3 + 2.0315 * s**5
                w[name] -= 0.7 * 0.05 * (np.sqrt(18 / 6) * (u * s[:, None] @ vt) + 0.2 * w[name])
            else:
                m[name], v[name] = 0.9 * m[name] + 0.1 * g, 0.99 * v[name] + 0.01 * g * g
                change = m[name] / (1 - 0.9**n) / np.sqrt(v[name] / (1 - 0.99**n))
                decay = 0.2 * (name in ("table", "W_y"))
                w[name] -= 0.7 * 0.01 * ((7 if name == "table" else 1) * change + decay * w[name])
        muon.update(flat, n, 0.7, 0.5)
    for name, array in network.weights.items():
        np.testing.assert_allclose(array, w[name], atol=2e-5, err_msg=name)


def planned(name, width, chars, parent=None, **block):
    recipe = RECIPES[name]
    shape = RbmShape(40, width) if recipe.is_rbm else RecurrentShape(40, width, name)
    sizes = recipe.model, shape, 64, chars, parent
    return plan.make_plan(recipe.block(**block), recipe.automatic, *sizes)


def test_automatic_values_follow_the_manual():
    lstm, risk = planned("lstm", 128, 10**6), (168 * 512 + 128 * 40 + 1064) / 10**6
    assert (lstm.epochs, lstm.batch_size, lstm.steps) == (16, 64, 3906)
    assert (lstm.learning_rate, lstm.muon_rate, lstm.weight_dropout) == (0.014, 0.035, 0)
    assert lstm.weight_decay == pytest.approx(0.1 * risk**0.6, rel=1e-3)
    small = planned("lstm", 128, 10**5)
    assert small.weight_dropout == 2 * small.dropout
    assert small.weight_dropout == pytest.approx(0.2 + 0.13 * np.log(10 * risk), rel=1e-3)
    assert planned("gru", 128, 200).steps == 200
    assert planned("lstm", 512, 10**7).epochs == pytest.approx(5e5 / (512 * 2088))
    assert planned("gru", 16, 10**8).epochs == 0.5
    rbm = planned("shared_rbm", 256, 2 * 10**6)
    assert (rbm.epochs, rbm.dropout, rbm.weight_dropout) == (9.6, 0, 0)
    assert rbm.muon_rate == pytest.approx(0.07 * 2**0.5)
    tuned = planned("lstm", 128, 1000, {"weight_decay": 0.01}, muon_rate=0.5)
    assert (tuned.weight_decay, tuned.dropout, tuned.muon_rate) == (0.01, 0, 0.5)
    assert tuned.learning_rate == pytest.approx(0.3 * 0.014)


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


@pytest.mark.parametrize("stretches", [30, 31, 36])
def test_streams_hop_over_a_long_text_and_still_read_all_of_it(stretches, monkeypatch, rng):
    monkeypatch.setattr("moby_rnn.training.windows.LONG_TEXT", 1000)
    alphabet, size = encode_document([TEXT], folded=True, lines=False)[0], 32 * 4
    ids = rng.integers(len(alphabet), size=stretches * size).astype(np.uint8)
    windows = Windows(alphabet, ids, steps=4, streams=2, positions=4)
    turns = -(-stretches // 2)
    inputs, targets = np.concatenate([windows.take(n, rng) for n in range(32 * turns)], axis=1)
    number = {stretch.tobytes(): n for n, stretch in enumerate(ids.reshape(-1, size))}
    read = targets.astype(np.uint8).reshape(turns, size, 2).swapaxes(1, 2).reshape(-1, size)
    order = [number[stretch.tobytes()] for stretch in read]
    assert sorted(order[:stretches]) == list(range(stretches))
    assert {n * 3 // stretches for n in order[:5]} == {0, 1, 2}
    assert (inputs.reshape(turns, size, 2)[:, :4] == len(alphabet)).any(axis=1).all()
