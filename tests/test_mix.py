"""The mix's experts and gate, against naive versions of them."""

import numpy as np
import pytest
import reference
from conftest import TEXT, trained

from moby_rnn.models.mix import recency
from moby_rnn.models.mix.experts import EXPERTS, FEATURES, NGRAM_LENGTHS, Advice
from moby_rnn.models.mix.gate import Gate, gate_shapes


def naive_recent(seen, symbols):
    counts = np.zeros((len(recency.LENGTHS), symbols))
    for e, n in enumerate(recency.LENGTHS):
        followers = [seen[j] for j in range(n, len(seen)) if seen[j - n : j] == seen[-n:]]
        for age, symbol in enumerate(followers[::-1][:31]):
            counts[e, symbol] += 0.8**age
    return counts


def naive_by_length(ngram, seen):
    """p given each length of context that the trie has, from none up."""
    trie, found = ngram.trie, []

    def children(node):
        return {trie.symbol[child]: child for child in range(*trie.children[node : node + 2])}

    p = np.full(ngram.symbols, 1 / ngram.symbols)
    for length in range(len(seen) + 1):
        node = 0
        for symbol in seen[len(seen) - length :]:
            node = node if node is None else children(node).get(symbol)
        if node is None or not children(node):
            break
        p = p * trie.backoff[node]
        for symbol, child in children(node).items():
            p[symbol] += trie.weight[child]
        found.append(p)
    return found


def test_recent_counts_equal_a_naive_count(rng):
    inputs = rng.choice(3, (recency.WINDOW + 300, 1), p=[0.8, 0.1, 0.1]).astype(np.int32)
    inputs[[0, 40]] = 3
    counts, history = np.full((len(inputs), 4, 3), np.nan, "f"), np.empty((1, 0), np.int32)
    for part in (slice(-100), slice(-100, None)):
        recent = recency.Recent.after(history, len(inputs[part]))
        recency.count_recent(counts[part], 0, inputs[part], recent)
        history = recent.history()
    text = inputs.ravel().tolist()
    for now in [*range(100), len(text) - 100, len(text) - 1]:
        seen = text[max(41 if now >= 40 else 1, now - recency.WINDOW) : now + 1]
        np.testing.assert_allclose(counts[now], naive_recent(seen, 3), atol=1e-5)


def test_the_mix_equals_its_equations_in_float64(rng):
    model = trained("mix")._trained
    mix = type(model.predictor)(model.predictor.neural, model.predictor.ngram, random_gate(rng))
    ids = model.alphabet.encode(TEXT[100:160] + TEXT[-60:] + TEXT[100:160]).tolist()
    inputs, neural = np.array([mix.start, *ids])[:, None], mix.neural
    ours = mix.predict(inputs, mix.new_state(1))[0][:, 0]
    exact = reference.log_probs(
        neural.shape, reference.as_float64(neural), inputs, neural.new_state(1)
    )
    for t, p in enumerate(np.exp(exact[:, 0])):
        by_length = naive_by_length(mix.ngram, [model.alphabet.symbols.index(" "), *ids[:t]])
        matched, counts = len(by_length) - 1, naive_recent(ids[:t], mix.symbols)
        fitted = np.array([p, *(by_length[min(n, matched)] for n in NGRAM_LENGTHS), by_length[-1]])
        features = np.hstack(
            [
                np.sqrt(-(fitted * np.log(fitted)).sum(1)) - 1,
                3 * fitted[1:] @ p - 1,
                3 * matched / mix.ngram.order - 2,
                np.log1p(counts.sum(1)) - 0.5,
                counts @ p / (counts.sum(1) + 0.1),
            ]
        )
        experts = np.vstack([np.log(fitted), np.log1p(counts / (4 * p + 1e-8))])
        expected = naive_log_probs(mix.gate, experts, features)
        np.testing.assert_allclose(ours[t], expected, atol=1e-4)


def random_gate(rng, dtype="f"):
    return Gate._make(rng.normal(0, 0.3, shape).astype(dtype) for shape in gate_shapes(4).values())


def naive_log_probs(w, experts, features):
    return reference.log_softmax((np.tanh(features @ w.G1 + w.g1) @ w.G2 + w.g2) @ experts)


def test_gate_gradient_matches_finite_differences(rng):
    weights = random_gate(rng, float)
    experts, features = rng.normal(size=(9, EXPERTS, 5)), rng.normal(size=(9, FEATURES))
    targets = rng.integers(5, size=9).astype(np.int32)

    def loss(**changed):
        rows = zip(experts, features, targets, strict=True)
        return -np.sum([naive_log_probs(weights._replace(**changed), e, f)[y] for e, f, y in rows])

    single = Gate._make(array.astype("f") for array in weights)
    gradient = single.gradient(Advice(experts.astype("f"), features.astype("f")), targets)
    for name, array, d_array in zip(Gate._fields, weights, gradient, strict=True):
        nudge = 1e-6 * rng.normal(size=array.shape)
        slope = (loss(**{name: array + nudge}) - loss(**{name: array - nudge})) / 2
        assert np.sum(d_array * nudge) == pytest.approx(slope, rel=1e-3)
