"""Fit the gate of a mix, on text that neither of its parts has trained on."""

import numpy as np

from moby_rnn.kernels.softmax import cross_entropy
from moby_rnn.models.mix.experts import (
    EXPERTS,
    FEATURES,
    FITTED,
    Advice,
    Gate,
    combine,
    gate_shapes,
)
from moby_rnn.models.mix.model import Mix
from moby_rnn.models.ngram.trie import Ngram
from moby_rnn.models.recurrent.layers import Recurrent
from moby_rnn.scoring.scorer import windows
from moby_rnn.text.alphabet import Alphabet
from moby_rnn.training.optimizers import Step, adam

HIDDEN, BATCH, EPOCHS, RATE = 16, 256, 12, 0.005
_MAX_FLOATS = 2**26  # of the experts' predictions, which are held for the whole fit


def gate_chars(alphabet: Alphabet) -> int:
    """The most characters that the gate is fitted on."""
    return min(100_000, _MAX_FLOATS // (EXPERTS * len(alphabet)))


def gate_gradient(
    gate: Gate, experts: np.ndarray, features: np.ndarray, targets: np.ndarray
) -> tuple[float, Gate]:
    """The mean of −ln p(target), and its gradient."""
    advice, d_scores = Advice.given(gate, experts, features), np.empty_like(experts[:, 0])
    combine(d_scores, gate, advice)
    loss = cross_entropy(d_scores, targets, 1 / len(targets))
    d_w = np.einsum("nk,nek->ne", d_scores, experts)
    d_a = d_w @ gate.G2.T * (1 - advice.hidden**2)
    return loss / len(targets), Gate(
        features.T @ d_a, d_a.sum(0), advice.hidden.T @ d_w, d_w.sum(0)
    )


def fit_gate(
    neural: Recurrent, ngram: Ngram, alphabet: Alphabet, ids: np.ndarray, seed: int
) -> Mix:
    """Start from a fixed 0.7 : 0.3, and move away as far as the amount of text allows."""
    rng, ids = np.random.default_rng(seed), ids[: gate_chars(alphabet)].astype(np.int32)
    gate = Gate._make(np.zeros(shape, np.float32) for shape in gate_shapes(HIDDEN).values())
    gate.G1[:] = rng.standard_normal(gate.G1.shape) * 0.3
    gate.g2[[0, FITTED - 1]] = 0.7, 0.3
    mix = Mix(neural, ngram, gate)

    experts = np.empty((len(ids), EXPERTS, len(alphabet)), np.float32)
    features, state, done = np.empty((len(ids), FEATURES), np.float32), mix.new_state(1), 0
    for inputs, _ in windows(alphabet, [ids]):
        tape, piece = mix.consult(inputs, state), slice(done, done + len(inputs))
        experts[piece], features[piece] = tape.advice.experts, tape.advice.features
        state, done = mix.carried(tape), piece.stop

    moments = [np.zeros((2, array.size), np.float32) for array in gate]
    steps = EPOCHS * len(ids) // BATCH
    for step in range(steps):
        rows = rng.integers(len(ids), size=BATCH)
        _, gradient = gate_gradient(gate, experts[rows], features[rows], ids[rows])
        for array, d_array, (m, v) in zip(gate, gradient, moments, strict=True):
            adam(array.ravel(), d_array.ravel(), m, v, Step(RATE * (1 - step / steps)), step + 1)
    return mix
