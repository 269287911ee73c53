"""A neural model and an n-gram, combined by weights that depend on the context.

The experts are the neural model and the n-gram cut to several lengths of context:

    score[k] = Σ_e w[e] · ln p_e(k),        w = tanh(f·G1 + g1)·G2 + g2

The features f say how sure each expert is, how far each agrees with the neural model, and how
long a context the n-gram knows. A weight can be negative: a long context over a short one is then
a ratio that holds what the neural model has not learnt.
"""

from typing import Any, Self

import numpy as np

from ..kernels.softmax import log_softmax
from .base import Arrays, Offset, State, Storable
from .ngram import Ngram
from .recurrent import Recurrent

_LENGTHS = (1, 3, 5, 7)  # and the n-gram's full length
EXPERTS = len(_LENGTHS) + 2
FEATURES = 2 * EXPERTS


def gate_shapes(hidden: int) -> dict[str, tuple[int, ...]]:
    return {"G1": (FEATURES, hidden), "g1": (hidden,), "G2": (hidden, EXPERTS), "g2": (EXPERTS,)}


def combine(gate: Arrays, experts: np.ndarray, features: np.ndarray) -> tuple[np.ndarray, ...]:
    """The scores (N, V) from ln p_e (N, E, V), and the gate's hidden layer."""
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
        return *self.neural.new_state(streams, offset), *self.ngram.new_state(streams, offset)

    def consult(self, inputs: np.ndarray, state: State) -> tuple[np.ndarray, np.ndarray, State]:
        """Each expert's ln p (N, E, V), the features (N, F), and the new state."""
        neural, neural_state = self.neural.predict(inputs, state[:-1])
        lengths = np.array([*_LENGTHS, max(self.ngram.order, *_LENGTHS)])
        counted, matched, ngram_state = self.ngram.by_length(inputs, state[-1:], lengths)
        experts = np.concatenate([neural[:, :, None], counted], axis=2)
        experts = experts.reshape(inputs.size, EXPERTS, -1)
        probs = np.exp(experts)
        entropy = -np.einsum("nek,nek->ne", probs, experts)
        overlap = np.einsum("nk,nek->ne", probs[:, 0], probs[:, 1:])
        reach = matched.reshape(-1, 1).astype(np.float32) / self.ngram.order
        features = np.hstack([np.sqrt(np.abs(entropy)) - 1, 3 * overlap - 1, 3 * reach - 2])
        return experts, features, (*neural_state, *ngram_state)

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
