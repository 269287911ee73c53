"""The gate, which weighs the experts by the features f of each context:

    score[k] = Σ_e w[e] · expert_e(k),        w = tanh(f·G1 + g1)·G2 + g2

A weight can be negative: a long context over a short one is a ratio that holds what the neural
model has not learnt.
"""

from typing import NamedTuple

import numpy as np

from moby_rnn.kernels.arrays import matmul, tanh
from moby_rnn.kernels.softmax import cross_entropy
from moby_rnn.models.mix.experts import EXPERTS, FEATURES, Advice


def gate_shapes(hidden: int) -> dict[str, tuple[int, ...]]:
    return {"G1": (FEATURES, hidden), "g1": (hidden,), "G2": (hidden, EXPERTS), "g2": (EXPERTS,)}


class Gate(NamedTuple):
    G1: np.ndarray
    g1: np.ndarray
    G2: np.ndarray
    g2: np.ndarray

    def combine(self, advice: Advice) -> tuple[np.ndarray, np.ndarray]:
        """The scores (N, V), and the hidden units behind them."""
        hidden = tanh(matmul(advice.features, self.G1) + self.g1)
        w = matmul(hidden, self.G2) + self.g2
        return matmul(w[:, None], advice.experts)[:, 0], hidden

    def gradient(self, advice: Advice, targets: np.ndarray) -> "Gate":
        """Of Σ −ln p(target)."""
        d_scores, hidden = self.combine(advice)
        cross_entropy(d_scores, targets)
        d_w = matmul(d_scores[:, None], advice.experts.mT)[:, 0]
        d_a = matmul(d_w, self.G2.T) * (1 - hidden * hidden)
        return Gate(matmul(advice.features.T, d_a), d_a.sum(0), matmul(hidden.T, d_w), d_w.sum(0))
