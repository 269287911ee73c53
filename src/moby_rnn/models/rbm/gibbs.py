"""An RBM run as Moby RNN runs it: reconstruction, and prediction by clamped Gibbs sampling."""

import itertools

import numpy as np

from moby_rnn.kernels.arrays import categorical
from moby_rnn.kernels.maths import bernoulli, squashed
from moby_rnn.kernels.softmax import log_softmax
from moby_rnn.models.base import Offset, Predictor, State
from moby_rnn.models.network import Network

Groups = list[tuple[int, np.ndarray | slice]]


def reconstruct(
    network: Network, inputs: np.ndarray, shown: np.ndarray, state: State
) -> tuple[np.ndarray, np.ndarray, State]:
    """Show the RBM each character (T, B) along with its context, and ask for it back.

    Returns U·h + b_v (T, B, V), the mean hiddens h = σ(a + U[x]) (N, H), and the new state.
    """
    tape, state = network.run(network.checked(inputs, state), state)
    u, position = network.weights["U"], tape.hidden.position
    hidden = squashed(tape.hidden.a + u[position, shown.ravel()])
    scores = network.visible_bias(tape) + _product(hidden, u.mT, _by_position(position))
    return scores.reshape(*inputs.shape, -1), hidden, state


class ClampedGibbs(Predictor):
    """Holds the context, and alternates h ~ p(h | v, c) and v ~ p(v | h) from the symbols'
    frequencies. It predicts the last p(v | h), normalised.

    An RBM trained by CD has independent Bernoulli visibles. The others have one categorical
    visible, and their chain converges to the exact conditional.
    """

    def __init__(self, network: Network, counts: np.ndarray, steps: int, seed: list[int]) -> None:
        self.network, self.steps, self.seed = network, steps, seed
        self.rng = np.random.default_rng(seed)
        self.symbols = network.symbols
        self.first_upward = (counts / counts.sum()).astype(np.float32) @ network.weights["U"]
        self.independent = getattr(network.shape, "bernoulli", False)

    def new_state(self, streams: int, offset: Offset = 0) -> State:
        return self.network.new_state(streams, offset)

    def _predict(self, inputs: np.ndarray, state: State) -> tuple[np.ndarray, State]:
        scores, state = self.scores(inputs, state, self.rng)
        if self.independent:
            scores = -np.logaddexp(0, -scores)
        return log_softmax(scores.reshape(inputs.size, -1)).reshape(scores.shape), state

    def scores(
        self, inputs: np.ndarray, state: State, rng: np.random.Generator
    ) -> tuple[np.ndarray, State]:
        """The last step's U·h + b_v (T, B, V), with the noise from `rng`, and the new state."""
        tape, state = self.network.run(self.checked(inputs, state), state)
        u, position = self.network.weights["U"], tape.hidden.position
        bias = self.network.visible_bias(tape)
        groups, upward = _by_position(position), self.first_upward[position]  # upward is v·U
        for steps_left in reversed(range(self.steps)):
            upward += tape.hidden.a
            scores = _product(bernoulli(squashed(upward), rng), u.mT, groups) + bias
            if steps_left and self.independent:
                upward = _product(bernoulli(squashed(scores), rng), u, groups)
            elif steps_left:
                upward = u[
                    position, categorical(np.exp(log_softmax(scores)), rng.random(len(scores)))
                ]
        return scores.reshape(*inputs.shape, -1), state


def _by_position(position: np.ndarray) -> Groups:
    """Each position that occurs, with the rows that have it: a slice if they are together."""
    if not position.any():
        return [(0, slice(None))]
    order = np.argsort(position, kind="stable")
    cuts = [0, *(np.flatnonzero(np.diff(position[order])) + 1).tolist(), len(order)]
    groups: Groups = []
    for start, stop in itertools.pairwise(cuts):
        first, last = int(order[start]), int(order[stop - 1])
        together = last - first == stop - start - 1
        groups.append((position[first], slice(first, last + 1) if together else order[start:stop]))
    return groups


def _product(rows: np.ndarray, matrices: np.ndarray, groups: Groups) -> np.ndarray:
    """Each row times the matrix of its position."""
    out = np.empty((len(rows), matrices.shape[2]), np.float32)
    for p, group in groups:
        out[group] = rows[group] @ matrices[p]
    return out
