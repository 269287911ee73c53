"""The training of Karpathy's min-char-rnn, step for step.

One stream moves through the text a window at a time and carries its state, which is zeroed at
the start of each pass. The loss is summed over the window, each element of the gradient is clipped
to ±5, and Adagrad applies it.
"""

import math

import numpy as np

from moby_rnn.kernels.arrays import categorical
from moby_rnn.kernels.simd import aligned
from moby_rnn.models.recurrent.layers import Recurrent
from moby_rnn.text.alphabet import Alphabet
from moby_rnn.training.optimizers import Step, adagrad
from moby_rnn.training.supervisor import Learner

CLIP = 5.0
SAMPLE_LENGTH = 200


def initialise(network: Recurrent, rng: np.random.Generator) -> None:
    for name in ("table", "W", "W_y"):
        network.weights[name][:] = rng.standard_normal(network.layout[name].shape) * 0.01


def windows_per_pass(chars: int, window: int) -> int:
    """The original starts again when `p + window + 1 >= chars`."""
    return max(1, (chars - 2) // window)


class MinCharRnn(Learner):
    loss_name = "smoothed_loss"  # nats a window

    def __init__(
        self,
        network: Recurrent,
        alphabet: Alphabet,
        ids: np.ndarray,
        window: int,
        steps: int,
        rate: float,
    ) -> None:
        self.network, self.alphabet, self.ids = network, alphabet, ids[:, None]
        self.chars_per_step, self.steps, self.step = window, steps, Step(rate)
        self.gradient, self.memory = aligned(network.flat.size), aligned(network.flat.size)
        self.named_gradient = network.gradient_in(self.gradient)
        self.state = network.new_state(1)
        self.smoothed = np.array(window * math.log(len(alphabet)))
        self.arrays = {"memory": self.memory, "state": self.state[0], "smoothed": self.smoothed}

    def update(self, step: int) -> float:
        network, window = self.network, self.chars_per_step
        p = step % windows_per_pass(len(self.ids), window) * window
        if p == 0:
            self.state[0].fill(0)
        inputs, targets = self.ids[p : p + window], self.ids[p + 1 : p + window + 1]
        if self.alphabet.lines:
            inputs = self.alphabet.inputs(inputs)
        loss, state = network.backpropagate(inputs, targets, self.state, self.named_gradient, 1.0)
        self.state[0][:] = state[0]
        self.smoothed[()] = 0.999 * float(self.smoothed) + 0.001 * loss
        adagrad(network.flat, self.gradient, self.memory, self.step, CLIP)
        network.repack()
        return loss / window / math.log(2)

    def summary(self, mean_loss: float) -> float:
        return float(self.smoothed)

    def show(self) -> str:
        ids, state = [self.ids[0]], self.state
        for noise in np.random.default_rng(0).random((SAMPLE_LENGTH, 1)):
            log_probs, state = self.network.predict(self.alphabet.inputs(ids[-1])[None], state)
            ids.append(categorical(np.exp(log_probs[0]), noise))
        return self.alphabet.decode(np.concatenate(ids[1:]))
