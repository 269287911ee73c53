"""An RBM run as the original runs it: reconstruction, and Gibbs sampling with the context held."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from moby_rnn.kernels.arrays import (
    Random,
    bernoulli,
    categorical,
    log_softmax,
    matmul,
    sigmoid,
    softmax,
    softplus,
)
from moby_rnn.models.base import Offset, Predictor, State
from moby_rnn.models.rbm.positions import Order


class Conditional(NamedTuple):
    """The RBMs of N steps, each with its context already in its biases."""

    a: np.ndarray  # (N, H), the hidden bias
    b: np.ndarray  # (N, V), the visible bias
    u: np.ndarray  # (P, V, H)
    order: Order
    independent: bool = False  # Bernoulli visibles; otherwise one categorical visible

    def at(self, table: np.ndarray, *index: np.ndarray) -> np.ndarray:
        """Each step's part of a table whose first axis is the position."""
        return table[self.order.position[self.order.row], *index]

    def times(self, rows: np.ndarray, matrices: np.ndarray) -> np.ndarray:
        """Each step's row times the matrix of its position."""
        if len(matrices) == 1:
            return matmul(rows, matrices[0])
        out, ends = np.empty((len(rows), matrices.shape[2]), np.float32), self.order.ends
        for p in np.unique(self.order.position):
            steps = self.order.step[ends[p - 1] if p else 0 : ends[p]]
            out[steps] = matmul(rows[steps], matrices[p])
        return out

    def chain(self, upward: np.ndarray, steps: int, rng: Random) -> np.ndarray:
        """From v·U, alternate h ~ p(h | v) and v ~ p(v | h). Return the last U·h + b (N, V)."""
        for steps_left in reversed(range(steps)):
            scores = self.times(bernoulli(sigmoid(self.a + upward), rng), self.u.mT) + self.b
            if steps_left and self.independent:
                upward = self.times(bernoulli(sigmoid(scores), rng), self.u)
            elif steps_left:
                upward = self.at(self.u, categorical(softmax(scores), rng))
        return scores


def reconstruct(
    network: Any, inputs: np.ndarray, shown: np.ndarray, state: State
) -> tuple[np.ndarray, np.ndarray, State]:
    """Show the RBM each character (T, B) along with its context, and ask for it back.

    Returns U·h + b (T, B, V), the mean hiddens h = σ(a + U[x]) (N, H), and the new state.
    """
    tape = network.run(inputs, state)
    rbm = network.conditional(tape)
    hidden = sigmoid(rbm.a + rbm.at(rbm.u, shown.ravel()))
    scores = rbm.times(hidden, rbm.u.mT) + rbm.b
    return scores.reshape(*inputs.shape, -1), hidden, network.carried(tape)


class ClampedGibbs(Predictor):
    """Starts the chain from the symbols' frequencies, and predicts its last p(v | h), normalised.

    Only with a categorical visible does the chain converge to the exact conditional. Given the
    numbers of some `samples`, it reads one step at a time, and each stream has its own noise.
    """

    def __init__(
        self,
        network: Any,
        counts: np.ndarray,
        steps: int,
        seed: list[int],
        samples: Sequence[int] = (),
    ) -> None:
        self.network, self.steps, self.seed, self.symbols = network, steps, seed, network.symbols
        self.rng = [np.random.default_rng([*seed, n]) for n in samples] or np.random.default_rng(
            seed
        )
        shares = (counts / counts.sum()).astype(np.float32)[:, None]
        self.first_upward = np.array([(shares * u).sum(axis=0) for u in network.weights["U"]])

    def new_state(self, streams: int, offset: Offset = 0) -> State:
        return self.network.new_state(streams, offset)

    def predict(self, inputs: np.ndarray, state: State) -> tuple[np.ndarray, State]:
        rbm, scores, state = self._run(inputs, state, self.rng)
        return log_softmax(-softplus(-scores) if rbm.independent else scores), state

    def scores(self, inputs: np.ndarray, state: State, rng: Random) -> tuple[np.ndarray, State]:
        """The last step's U·h + b (T, B, V), with the noise from `rng`, and the new state."""
        return self._run(inputs, state, rng)[1:]

    def _run(
        self, inputs: np.ndarray, state: State, rng: Random
    ) -> tuple[Conditional, np.ndarray, State]:
        tape = self.network.run(inputs, state)
        rbm = self.network.conditional(tape)
        scores = rbm.chain(rbm.at(self.first_upward), self.steps, rng)
        return rbm, scores.reshape(*inputs.shape, -1), self.network.carried(tape)
