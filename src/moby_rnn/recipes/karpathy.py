"""The training of Karpathy's min-char-rnn, step for step.

One stream moves through the text a window at a time and carries its state, which is zeroed at
the start of each pass. The loss is summed over the window, each element of the gradient is clipped
to ±5, and Adagrad applies it.
"""

import math
from dataclasses import dataclass

import numpy as np

from moby_rnn.kernels.arrays import categorical, exp, normal
from moby_rnn.kernels.simd import aligned
from moby_rnn.models.recurrent.model import Recurrent, RecurrentShape
from moby_rnn.recipes.job import Job
from moby_rnn.recipes.registry import register
from moby_rnn.settings import PositiveOrAuto
from moby_rnn.support import portable
from moby_rnn.text.alphabet import Alphabet
from moby_rnn.training.limits import check_size
from moby_rnn.training.optimizers import Step, adagrad
from moby_rnn.training.plan import plain_epochs, plain_rate
from moby_rnn.training.supervisor import Learner

CLIP = 5.0
SAMPLE_LENGTH = 200


@dataclass(frozen=True)
class Karpathy:
    epochs: PositiveOrAuto = "auto"
    learning_rate: PositiveOrAuto = "auto"


def min_char_rnn(job: Job) -> Recurrent:
    block, chars = job.settings.block, len(job.ids)
    shape = RecurrentShape(len(job.alphabet), job.width, "tanh")
    window = min(job.settings.temporal_depth, chars - 1)
    check_size(Recurrent, shape, window, 1)
    work = 8 * Recurrent.work(shape)  # one stream, on one core, uses the processor poorly
    epochs = plain_epochs(block.epochs, chars, window, work)
    # Adagrad's first step moves every weight by the whole rate, which saturates a wide cell.
    rate = plain_rate(block.learning_rate, 0.1, shape.width, power=2)
    job.resolved |= {"epochs": epochs, "learning_rate": rate}
    network, rng = Recurrent(shape), job.rng
    for name in ("table", "W", "W_y"):
        network.weights[name][:] = normal(network.weights[name].shape, rng) * 0.01
    steps = max(1, round(epochs * windows_per_pass(chars, window)))
    learner = MinCharRnn(job.inherit(network), job.alphabet, job.ids, window, steps, rate)
    job.supervisor.run(learner, "train", trained_already=job.parent is not None)
    return network


def windows_per_pass(chars: int, window: int) -> int:
    """min-char-rnn starts again when `p + window + 1 >= chars`."""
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
        self.named_gradient = network.views(self.gradient)
        self.rng = np.random.default_rng(0)  # never drawn from: nothing is dropped
        self.state = network.new_state(1)
        self.smoothed = np.array(window * portable.log(len(alphabet)))
        self.arrays = {"memory": self.memory, "state": self.state[0], "smoothed": self.smoothed}

    def update(self, step: int) -> float:
        network, window = self.network, self.chars_per_step
        p = step % windows_per_pass(len(self.ids), window) * window
        if p == 0:
            self.state[0].fill(0)
        inputs, targets = self.ids[p : p + window], self.ids[p + 1 : p + window + 1]
        if self.alphabet.lines:
            inputs = self.alphabet.inputs(inputs)
        network.refresh(learning=True)
        self.gradient.fill(0)
        loss, state = network.backpropagate(
            inputs, targets, self.state, self.named_gradient, self.rng
        )
        self.state[0][:] = state[0]
        self.smoothed[()] = 0.999 * float(self.smoothed) + 0.001 * loss
        adagrad(network.flat, self.gradient, self.memory, self.step, CLIP)
        return loss / window / math.log(2)

    def summary(self, mean_loss: float) -> float:
        return float(self.smoothed)

    def show(self) -> str:
        ids, state, rng = [self.ids[0]], self.state, np.random.default_rng(0)
        for _ in range(SAMPLE_LENGTH):
            log_probs, state = self.network.predict(self.alphabet.inputs(ids[-1])[None], state)
            ids.append(categorical(exp(log_probs[0]), rng))
        return self.alphabet.decode(np.concatenate(ids[1:]))


register("min_char_rnn", Recurrent, block=Karpathy, fit=min_char_rnn)
