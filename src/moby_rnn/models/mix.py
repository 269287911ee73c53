"""A neural model and an n-gram, combined by weights that depend on the context.

    score[k] = Σ_e w[e] · expert_e(k),        w = tanh(f·G1 + g1)·G2 + g2

Six experts are ln p: the neural model's, and the n-gram's at several lengths of context. A weight
can be negative: a long context over a short one is a ratio that holds what the neural model has not
learnt. Four more are n-gram counts from the text read so far, as ln(1 + count / 4p).

The features f say how sure each expert is, how far each agrees with the neural model, and how much
evidence the n-grams have.
"""

from typing import Any, Self

import numpy as np

from ..kernels.softmax import log_softmax
from . import recency
from .base import Arrays, Offset, State, Storable
from .ngram import Ngram
from .recurrent import Recurrent

_LENGTHS = (1, 3, 5, 7)  # and the n-gram's full length
FITTED = len(_LENGTHS) + 2
EXPERTS = FITTED + len(recency.LENGTHS)
FEATURES = 2 * EXPERTS


def gate_shapes(hidden: int) -> dict[str, tuple[int, ...]]:
    return {"G1": (FEATURES, hidden), "g1": (hidden,), "G2": (hidden, EXPERTS), "g2": (EXPERTS,)}


def combine(gate: Arrays, experts: np.ndarray, features: np.ndarray) -> tuple[np.ndarray, ...]:
    """The scores (N, V) from the experts' (N, E, V), and the gate's hidden layer."""
    hidden = np.tanh(features @ gate["G1"] + gate["g1"])
    return np.einsum("ne,nek->nk", hidden @ gate["G2"] + gate["g2"], experts), hidden


class Mix(Storable):
    kind = "mix"

    def __init__(self, neural: Recurrent, ngram: Ngram, gate: Arrays) -> None:
        self.neural, self.ngram, self.gate = neural, ngram, gate
        self.symbols = neural.symbols

    @property
    def parameters(self) -> int:
        gate = self.gate["G1"].size + self.gate["G2"].size
        return self.neural.parameters + self.ngram.parameters + gate

    def new_state(self, streams: int, offset: Offset = 0) -> State:
        history = np.empty((streams, 0), np.int32)
        return *self.neural.new_state(streams), *self.ngram.new_state(streams), history

    def consult(self, inputs: np.ndarray, state: State) -> tuple[np.ndarray, np.ndarray, State]:
        """Each expert's scores (N, E, V), the features (N, F), and the new state."""
        neural, neural_state = self.neural.predict(inputs, state[:1])
        lengths = np.array([*_LENGTHS, max(self.ngram.order, *_LENGTHS)])
        counted, matched, ngram_state = self.ngram.by_length(inputs, state[1:2], lengths)
        recent, history = recency.recent_counts(inputs, state[2], self.symbols)
        fitted = np.concatenate([neural[:, :, None], counted], axis=2).reshape(
            -1, FITTED, self.symbols
        )
        recent = recent.reshape(inputs.size, -1, self.symbols)

        probs, occurrences = np.exp(fitted), recent.sum(axis=2)
        features = [  # each shifted and scaled to lie near ±1
            np.sqrt(np.abs(np.einsum("nek,nek->ne", probs, fitted))) - 1,
            3 * np.einsum("nk,nek->ne", probs[:, 0], probs[:, 1:]) - 1,
            3 * matched.reshape(-1, 1).astype(np.float32) / self.ngram.order - 2,
            np.log1p(occurrences) - 0.5,
            np.einsum("nk,nek->ne", probs[:, 0], recent) / (occurrences + 0.1),
        ]
        lift = np.log1p(recent / (4 * probs[:, :1] + 1e-8))
        experts = np.concatenate([fitted, lift], axis=1)
        return experts, np.hstack(features), (*neural_state, *ngram_state, history)

    def _predict(self, inputs: np.ndarray, state: State) -> tuple[np.ndarray, State]:
        experts, features, state = self.consult(inputs, state)
        scores, _ = combine(self.gate, experts, features)
        return log_softmax(scores).reshape(*inputs.shape, -1), state

    def dump(self) -> tuple[dict[str, Any], Arrays]:
        (neural, weights), (ngram, trie) = self.neural.dump(), self.ngram.dump()
        return {"neural": neural, "ngram": ngram}, weights | trie | self.gate  # no name is shared

    @classmethod
    def restore(cls, shape: dict[str, Any], arrays: Arrays) -> Self:
        neural = Recurrent.restore(shape["neural"], arrays)
        ngram = Ngram.restore(shape["ngram"], arrays)
        shapes = gate_shapes(len(arrays["g1"]))
        gate = {name: arrays[name].astype(np.float32) for name in shapes}
        fits = all(gate[n].shape == shapes[n] and np.isfinite(gate[n]).all() for n in shapes)
        if not fits or neural.symbols != ngram.symbols:
            raise ValueError("the parts of the mix do not fit each other")
        return cls(neural, ngram, gate)
