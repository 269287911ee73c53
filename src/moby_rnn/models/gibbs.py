"""An RBM run as Moby RNN runs it: reconstruction, and prediction by clamped Gibbs sampling."""

import numpy as np

from ..kernels.maths import bernoulli, squashed
from ..kernels.softmax import Rule, draw_rows, log_softmax
from .base import Offset, Predictor, State
from .network import Network
from .rbm_head import by_position


def reconstruct(
    network: Network, inputs: np.ndarray, shown: np.ndarray, state: State
) -> tuple[np.ndarray, np.ndarray, State]:
    """Show the RBM each character (T, B) along with its context, and ask for it back.

    Returns argmax(U·h + b_v) (N,), the mean hiddens h = σ(a + U[x]) (N, H), and the new state.
    """
    tape, state = network.run(network.checked(inputs, state), state)
    u, position = network.weights["U"], tape.hidden.position
    hidden = squashed(tape.hidden.a + u[position, shown.ravel()])
    scores = network.visible_bias(tape)
    for p, rows in by_position(position):
        scores[rows] += hidden[rows] @ u[p].T
    return scores.argmax(axis=1), hidden, state


class ClampedGibbs(Predictor):
    """Holds the context, and alternates h ~ p(h | v, c) and v ~ p(v | h) from the symbols'
    frequencies. It predicts the last p(v | h), normalised.

    An RBM trained by CD has independent Bernoulli visibles. The others have one categorical
    visible, and their chain converges to the exact conditional.
    """

    def __init__(
        self, network: Network, counts: np.ndarray, steps: int, rng: np.random.Generator
    ) -> None:
        self.network, self.steps, self.rng = network, steps, rng
        self.symbols = network.symbols
        self.frequencies = (counts / counts.sum()).astype(np.float32)
        self.independent = getattr(network.shape, "bernoulli", False)

    def new_state(self, streams: int, offset: Offset = 0) -> State:
        return self.network.new_state(streams, offset)

    def _predict(self, inputs: np.ndarray, state: State) -> tuple[np.ndarray, State]:
        tape, state = self.network.run(inputs, state)
        scores = self.network.visible_bias(tape)
        for p, rows in by_position(tape.hidden.position):
            u = self.network.weights["U"][p]
            scores[rows] = self._chain(tape.hidden.a[rows], u, scores[rows])
        return log_softmax(scores).reshape(*inputs.shape, -1), state

    def _chain(self, a: np.ndarray, u: np.ndarray, bias: np.ndarray) -> np.ndarray:
        """The last step's ln p(v | h), up to a constant."""
        upward = self.frequencies @ u
        for step in range(self.steps):
            scores = bernoulli(squashed(a + upward), self.rng) @ u.T + bias
            if step < self.steps - 1:
                upward = self._draw_visible(scores, u)
        return -np.logaddexp(0, -scores) if self.independent else scores

    def _draw_visible(self, scores: np.ndarray, u: np.ndarray) -> np.ndarray:
        """Draw v, and return v·U."""
        if self.independent:
            return bernoulli(squashed(scores), self.rng) @ u
        ids, scratch = np.empty(len(scores), np.int32), np.empty(self.symbols, np.float32)
        draw_rows(ids, scores, Rule(), self.rng.random(len(ids)), scratch)
        return u[ids]
