"""The recurrent RBM in plain array code: `-S model=numpy_rbm --plugin examples/numpy_rbm.py`.

An RBM's visible layer is a context c (H,) and a one-hot character x. With hidden units h, its
energy is  E = −(c·W + b_h + U[x])·h − b_v[x].  Its mean hiddens are the next step's context.
A window has T steps of B streams, and there are V symbols.
"""

import numpy as np

from moby_rnn.plugin import (
    Arrays,
    Automatic,
    Layout,
    Network,
    Offset,
    Shape,
    State,
    Weight,
    log_softmax,
    matmul,
    register,
    sigmoid,
    softmax,
    softplus,
)


def read(w: Arrays, a: np.ndarray, x: np.ndarray) -> np.ndarray:
    """The context (B, H) after the characters x (B,). The id V asks for the fresh context."""
    fresh = x == len(w["U"])
    return sigmoid(np.where(fresh[:, None], w["fresh"], a + w["U"][np.where(fresh, 0, x)]))


def score(w: Arrays, c: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The hidden input a (B, H), and minus the free energy (B, V) of each possible character."""
    a = matmul(c, w["W"]) + w["b_h"]
    return a, w["b_v"] + softplus(a[:, None] + w["U"]).sum(axis=2)  # h is summed out


class NumpyRbm(Network):
    @staticmethod
    def layout(shape: Shape) -> Layout:
        v, h = shape.symbols, shape.width
        return {
            "W": Weight((h, h), "recurrent"),
            "U": Weight((v, h), "table", symbol_axis=0),
            "b_h": Weight((h,), "bias"),
            "b_v": Weight((v,), "bias", symbol_axis=0),
            "fresh": Weight((h,), "bias"),
        }

    def new_state(self, streams: int, offset: Offset = 0) -> State:
        return (np.zeros((streams, self.shape.width), np.float32),)  # a

    def forward(self, inputs: np.ndarray, state: State) -> list[np.ndarray]:
        """The contexts, the hidden inputs and the scores of every step."""
        (a,), steps = state, []
        for x in inputs:
            c = read(self.weights, a, x)
            a, scores = score(self.weights, c)
            steps.append((c, a, scores))
        return [np.stack(each) for each in zip(*steps, strict=True)]

    def predict(self, inputs: np.ndarray, state: State) -> tuple[np.ndarray, State]:
        _, a, scores = self.forward(inputs, state)
        return log_softmax(scores), (a[-1],)

    def backpropagate(
        self, inputs: np.ndarray, targets: np.ndarray, state: State, gradient: Arrays, rng: object
    ) -> tuple[float, State]:
        w, (c, a, scores) = self.weights, self.forward(inputs, state)
        truth = targets[..., None] == np.arange(self.symbols)  # (T, B, V)
        d_scores, from_later = softmax(scores) - truth, 0
        for t in reversed(range(len(inputs))):
            # A score's slope in a and in U is the mean hiddens, given that character: (B, V, H).
            d_hidden = d_scores[t, :, :, None] * sigmoid(a[t, :, None] + w["U"])
            d_a = d_hidden.sum(axis=1) + from_later
            gradient["b_v"] += d_scores[t].sum(axis=0)
            gradient["U"] += d_hidden.sum(axis=0)
            gradient["b_h"] += d_a.sum(axis=0)
            gradient["W"] += matmul(c[t].T, d_a)
            # Through the context, to the step before: this is the credit through time.
            d_read, fresh = matmul(d_a, w["W"].T) * c[t] * (1 - c[t]), inputs[t] == self.start
            gradient["fresh"] += d_read[fresh].sum(axis=0)
            np.add.at(gradient["U"], inputs[t, ~fresh], d_read[~fresh])
            from_later = d_read * ~fresh[:, None]
        return -log_softmax(scores)[truth].sum(), (a[-1],)


register("numpy_rbm", NumpyRbm, automatic=Automatic(muon_rate=0.1, decay=0.03, epochs=4))
