"""Fit the gate of a mix, on text that neither of its parts has trained on."""

import numpy as np

from ..kernels.softmax import cross_entropy
from ..measure import windows
from ..models.base import Arrays
from ..models.mix import EXPERTS, FITTED, Mix, combine, gate_shapes
from ..models.ngram import Ngram
from ..models.recurrent import Recurrent
from ..text.alphabet import Alphabet
from .optimizers import Step, adam

HIDDEN, BATCH, EPOCHS, RATE = 16, 256, 12, 0.005
_MAX_FLOATS = 2**26  # of the experts' predictions, which are held for the whole fit


def gate_chars(alphabet: Alphabet) -> int:
    """The most characters that the gate is fitted on."""
    return min(100_000, _MAX_FLOATS // (EXPERTS * len(alphabet)))


def gate_gradient(
    gate: Arrays, experts: np.ndarray, features: np.ndarray, targets: np.ndarray
) -> tuple[float, Arrays]:
    """The mean of −ln p(target), and its gradient."""
    d_scores, hidden = combine(gate, experts, features)
    loss = cross_entropy(d_scores, targets, 1 / len(targets))
    d_w = np.einsum("nk,nek->ne", d_scores, experts)
    d_a = d_w @ gate["G2"].T * (1 - hidden * hidden)
    gradient = {"G1": features.T @ d_a, "g1": d_a.sum(0), "G2": hidden.T @ d_w, "g2": d_w.sum(0)}
    return loss / len(targets), gradient


def fit_gate(
    neural: Recurrent, ngram: Ngram, alphabet: Alphabet, ids: np.ndarray, seed: int
) -> Mix:
    """Start from a fixed 0.7 : 0.3, and move away as far as the amount of text allows."""
    rng, ids = np.random.default_rng(seed), ids[: gate_chars(alphabet)].astype(np.int32)
    gate = {name: np.zeros(shape, np.float32) for name, shape in gate_shapes(HIDDEN).items()}
    gate["G1"][:] = rng.standard_normal(gate["G1"].shape) * 0.3
    gate["g2"][[0, FITTED - 1]] = 0.7, 0.3
    mix = Mix(neural, ngram, gate)

    state, pieces = mix.new_state(1), []
    for inputs, _ in windows(alphabet, [ids]):
        *piece, state = mix.consult(inputs, state)
        pieces.append(piece)
    experts, features = (np.concatenate(arrays) for arrays in zip(*pieces, strict=True))

    moments = {name: np.zeros((2, array.size), np.float32) for name, array in gate.items()}
    steps = EPOCHS * len(ids) // BATCH
    for step in range(steps):
        rows = rng.integers(len(ids), size=BATCH)
        _, gradient = gate_gradient(gate, experts[rows], features[rows], ids[rows])
        for name, (m, v) in moments.items():
            pace = Step(RATE * (1 - step / steps))
            adam(gate[name].ravel(), gradient[name].ravel(), m, v, pace, step + 1)
    return mix
