"""The network over words, against its equations in float64."""

import re
from collections import Counter

import numpy as np
import pytest
import reference

from moby_rnn.models.base import select
from moby_rnn.models.mix.contexts import SHAPE, VIEWS, views_of
from moby_rnn.models.words import network as module
from moby_rnn.models.words.network import GAIN, MOST_EVIDENCE, WordNetwork, WordShape
from moby_rnn.models.words.vocabulary import ENDINGS, LONGEST, OPENINGS, Vocabulary
from moby_rnn.text.alphabet import Alphabet

ALPHABET = Alphabet("\n ,7ABab", False, False)
WORDS = ["a", "ab", "aba", "abab", "b", "Ab", "B7", "7", "bbb", "a" * LONGEST, "b" * (LONGEST + 1)]
LETTERS, SHAPES = views_of(ALPHABET.symbols)[[VIEWS.index("letters"), SHAPE]]
V, D = len(ALPHABET), 5


def prose(rng, words=60):
    chosen = rng.choice(WORDS * 4 + ["abb", "BA"], words)
    return "".join(word + rng.choice([" ", ", ", "\n"]) for word in chosen)


def spelt(vocabulary):
    return ["".join(ALPHABET.symbols[k - 1] for k in one if k) for one in vocabulary.spellings.T]


@pytest.fixture
def network(rng):
    vocabulary = Vocabulary.of(ALPHABET.encode(" ".join(WORDS * 2)), LETTERS, SHAPES)
    network = WordNetwork(WordShape(V, 7, "lstm", words=vocabulary.size, embedding=D))
    network.know(vocabulary)
    network.initialise(rng, np.ones(vocabulary.size + 1))
    network.flat[:] = rng.normal(0, 0.3, network.flat.shape)
    network.refresh()
    return network


class Naive:
    """Reads whole words, and knows nothing of ranges or tapes."""

    def __init__(self, network, weights=None):
        self.w, self.known = weights or reference.as_float64(network), spelt(network.vocabulary)
        self.h = self.c = np.zeros(network.shape.width)
        self.step(self.w["fresh"])

    def step(self, u):
        i, f, g, o = np.split(u + self.h @ self.w["W"][0] + self.w["b"][0], 4)
        self.c = self.c / (1 + np.exp(-f)) + np.tanh(g) / (1 + np.exp(-i))
        self.h = np.tanh(self.c) / (1 + np.exp(-o))
        self.y, self.a = np.split(self.h @ self.w["W_y"][0] + self.w["b_y"][0], 2)

    def number(self, word):
        return self.known.index(word) if word in self.known else len(self.known)

    def embed(self, word, number):
        own, endings, openings = np.split(
            self.w["E"], np.cumsum([len(self.known) + 1, ENDINGS, OPENINGS])
        )[:3]
        ids = ALPHABET.encode(word)
        tail = sum(int(LETTERS[k]) << 10 * n for n, k in enumerate(ids[::-1][:3]))
        return own[number] + endings[tail % ENDINGS] + openings[SHAPES[ids[0]] if word else 0]

    def read(self, word, end):
        x = self.embed(word, self.number(word)) + self.w["E"][-V - 1 + ALPHABET.symbols.index(end)]
        self.step(GAIN * x @ self.w["W_e"][0])

    @property
    def outputs(self):
        return np.array([self.embed(word, n) for n, word in enumerate([*self.known, ""])])

    def log_words(self):
        return reference.log_softmax(self.outputs @ self.y + self.w["b_word"])

    def log_ends(self, word):
        z = np.tanh(self.a + GAIN * self.outputs[self.number(word)])
        return reference.log_softmax(
            z @ self.w["W_end"][0] + self.w["b_end"] - 100 * (LETTERS[:V] > 0)
        )

    def evidence(self, letters):
        *odds, new = np.exp(self.log_words())
        out = np.zeros(V)
        for word, weight in zip(self.known, odds, strict=True):
            if word == letters:
                out += weight * np.exp(self.log_ends(word))
            elif word.startswith(letters):
                out[ALPHABET.symbols.index(word[len(letters)])] += weight
        return out / (new / 8 ** min(LONGEST, len(letters)) + out.sum() / MOST_EVIDENCE)


def pieces_of(text):
    return re.findall(r"(\w*)(\W)", text)


def test_the_vocabulary_has_the_words_that_recur_and_finds_them(rng):
    text = prose(rng, 30)
    vocabulary = Vocabulary.of(ALPHABET.encode(text), LETTERS, SHAPES)
    counts = Counter(re.findall(r"\w+", text))
    known = sorted(["", *(w for w, n in counts.items() if n > 1 and len(w) <= LONGEST)])
    assert spelt(vocabulary) == known
    assert 1 < len(known) <= len(counts)
    pieces = vocabulary.pieces(ALPHABET.encode(text))
    assert list(zip(pieces["word"][:, 0], pieces["end"], strict=True)) == [
        (known.index(word) if word in known else len(known), ALPHABET.symbols.index(end))
        for word, end in pieces_of(text)
    ]


def test_evidence_equals_its_equations(network, rng):
    text, naive, letters = prose(rng), Naive(network), ""
    inputs = np.array([V, *ALPHABET.encode(text)], np.int32)[:, None]
    ours = network.evidence(inputs, network.new_state(1))[0][:, 0]
    for row, symbol in zip(ours, text, strict=False):
        np.testing.assert_allclose(row, naive.evidence(letters), rtol=1e-3, atol=1e-6)
        if not symbol.isalnum():
            naive.read(letters, symbol)
        letters = letters + symbol if symbol.isalnum() else ""


def test_pieces_of_streams_equal_each_whole_and_start_forgets(network, rng):
    inputs = np.stack([ALPHABET.encode(prose(rng))[:200] for _ in range(5)], 1).astype(np.int32)
    inputs[0] = inputs[120, 1] = V
    state, parts = network.new_state(5), []
    for part in np.split(inputs, np.unique(rng.integers(1, 200, 60))):
        kept = [array.copy() for array in state]
        log_probs, after = network.predict(part, state)
        assert all(map(np.array_equal, kept, state))
        parts.append(log_probs)
        state = select(after, np.arange(5))
    for b, first in (0, 0), (1, 0), (1, 120), (4, 0):
        alone = network.predict(inputs[first:, b : b + 1], network.new_state(1))[0]
        np.testing.assert_array_equal(np.concatenate(parts)[first:, b], alone[:, 0])


def training_window(network, text):
    targets = network.vocabulary.pieces(ALPHABET.encode(text))[:, None]
    inputs = np.roll(targets, 1, 0)
    inputs["end"][0] = V
    network.refresh(learning=True)
    return inputs, targets, network.new_state(1)


def test_the_gradient_matches_finite_differences(network, rng):
    text = prose(rng, 15)

    def loss(weights):
        naive, total = Naive(network, weights), 0
        for word, end in pieces_of(text):
            total -= naive.log_words()[naive.number(word)]
            total -= naive.log_ends(word)[ALPHABET.symbols.index(end)]
            naive.read(word, end)
        return total

    weights, gradient = reference.as_float64(network), network.views(np.zeros_like(network.flat))
    ours, _ = network.backpropagate(*training_window(network, text), gradient, rng)
    assert ours == pytest.approx(loss(weights), rel=1e-5)
    for name, array in weights.items():
        nudge = 1e-6 * rng.normal(size=array.shape)
        slope = (loss(weights | {name: array + nudge}) - loss(weights | {name: array - nudge})) / 2
        assert np.sum(gradient[name] * nudge) == pytest.approx(slope, rel=2e-3), name


def test_a_sample_of_words_stands_for_all_of_them(network, rng, monkeypatch):
    window, gradient = training_window(network, "ab "), network.views(np.zeros_like(network.flat))
    exact, weights = network.backpropagate(*window, gradient, rng)[0], network.flat.copy()
    monkeypatch.setattr(module, "SAMPLED", 5)
    network.initialise(rng, np.arange(network.shape.words + 1))
    network.flat[:] = weights
    losses = [network.backpropagate(*window, gradient, rng)[0] for _ in range(1500)]
    assert np.std(losses) > 0.1
    assert np.exp(losses).mean() == pytest.approx(np.exp(exact), rel=0.05)  # 1 / p is a sum


@pytest.mark.parametrize(
    "damage",
    [
        lambda shape, arrays: arrays.update(spellings=arrays["spellings"] * 9),
        lambda shape, arrays: arrays.update(spellings=arrays["spellings"][:, ::-1]),
        lambda shape, arrays: arrays.update(spellings=arrays["spellings"][:-1]),
        lambda shape, arrays: arrays.update(shapes=arrays["shapes"] + 4),
        lambda shape, arrays: arrays.update(letters=arrays["letters"] + 1),
        lambda shape, arrays: shape.update(words=3),
        lambda shape, arrays: shape.update(rbm_width=3),
    ],
)
def test_words_that_do_not_fit_are_refused(network, damage):
    WordNetwork.restore(*network.dump())
    shape, arrays = network.dump()
    damage(shape, arrays)
    with pytest.raises(ValueError, match=r"do not fit|not a finite array|no RBM"):
        WordNetwork.restore(shape, arrays)
