"""The mix. Its gate is fitted on stretches of the training text, each hidden from the experts.

Counting is quick, so the gate first learns from many stretches, without the network. Then it meets
the network on the end of the training text, the only stretch that the network does not train on.
"""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from moby_rnn.kernels.arrays import normal
from moby_rnn.models.mix.contexts import views_of
from moby_rnn.models.mix.experts import Advice
from moby_rnn.models.mix.gate import Gate, gate_shapes
from moby_rnn.models.mix.lessons import Lessons
from moby_rnn.models.mix.model import Library, Mix
from moby_rnn.models.mix.panel import LARGE_ALPHABET, Panel, panel_for
from moby_rnn.models.ngram.kneser_ney import fit_ngram
from moby_rnn.models.recurrent.model import Recurrent
from moby_rnn.recipes.job import Job
from moby_rnn.recipes.recurrent import Layered
from moby_rnn.recipes.registry import RECIPES, register
from moby_rnn.scoring.scorer import windows
from moby_rnn.settings import Order
from moby_rnn.support.errors import MobyError
from moby_rnn.text.alphabet import Alphabet
from moby_rnn.training.optimizers import Step, adam

HIDDEN, UNITS, BATCH, DECAY = 48, 16, 256, 0.1
STRETCHES = 8
LESSONS, MOST_END = 130_000, 100_000  # characters
SHORT = 6  # words


@dataclass(frozen=True)
class Mixed(Layered):
    neural: Literal["rnn", "gru", "lstm", "rnn_rbm", "none"] = "lstm"
    order: Order = 6


@dataclass
class Course:
    """The schooling of one gate."""

    alphabet: Alphabet
    order: int
    panel: Panel
    rng: np.random.Generator

    def __post_init__(self) -> None:
        """At first the gate follows the first expert, and the mean of the counters."""
        panel, units = self.panel, UNITS if len(self.alphabet) <= LARGE_ALPHABET else UNITS // 2
        shapes = gate_shapes(panel, HIDDEN, units)
        self.gate = gate = Gate._make(np.zeros(shape, np.float32) for shape in shapes)
        for array in gate.G1, gate.gate_U:
            array[:] = normal(array.shape, self.rng) * 0.1
        gate.g2[0], gate.g2[panel.fitted : panel.experts] = 1, 1 / len(panel.counters)

    def model(self, ids: np.ndarray, network: Recurrent | None) -> Mix:
        alphabet = self.alphabet
        library = Library(ids, alphabet.restart, views_of(alphabet.symbols))
        return Mix(self.panel, network, fit_ngram(alphabet, ids, self.order), library, self.gate)

    def lessons(
        self, ids: np.ndarray, stretches: list[slice], network: Recurrent | None
    ) -> Lessons:
        """Part of each stretch is read frozen, and part as short texts, since users do both."""
        rows, done = sum(len(ids[stretch]) for stretch in stretches), 0
        lessons = Lessons.empty(rows, self.panel, len(self.alphabet))
        spaces = np.array([*map(str.isspace, self.alphabet.symbols), False])
        for stretch in stretches:
            model, size = self.model(np.delete(ids, stretch), network), len(ids[stretch])
            frozen, short, whole = np.split(ids[stretch], [size // 14, size // 10])
            for reader, part in (model.frozen(), frozen), (model, short), (model, whole):
                state = reader.new_state(1)
                for inputs, targets in windows(self.alphabet, [part], model.rows_at_once):
                    if part is short:
                        inputs[np.flatnonzero(spaces[inputs])[::SHORT]] = model.start
                    advice, log_probs, state = reader.consult(inputs, state)
                    some, done = lessons.part(slice(done, done + len(inputs))), done + len(inputs)
                    some.fill(advice, log_probs[:, 0], targets[:, 0], self.rng)
            del model, reader  # before the next is built
        return lessons

    def teach(self, lessons: Lessons, epochs: int, rate: float) -> None:
        rows, size = lessons.offsets.shape
        moments = [np.zeros((2, array.size), np.float32) for array in self.gate]
        targets, order = np.full(BATCH, size - 1, np.int32), self.rng.permutation(rows)
        for n in range(steps := epochs * rows // BATCH):
            batch = lessons.part(order.take(n * BATCH + np.arange(BATCH), mode="wrap"))
            gradient = self.gate.gradient(Advice(*batch[:2]), targets, batch.offsets)
            for array, d_array, (m, v) in zip(self.gate, gradient, moments, strict=True):
                step = Step(rate * (1 - n / steps), DECAY * (array.ndim > 1), 1 / BATCH)
                adam(array.ravel(), d_array.ravel(), m, v, step, n + 1)


def spread(chars: int, wanted: int) -> list[slice]:
    """Evenly spaced stretches of about so many characters in all, the last at the text's end."""
    size = max(1, min(chars // STRETCHES, wanted))
    count = min(STRETCHES, round(wanted / size), chars)
    return [slice(end - size, end) for end in range(chars, 0, -(chars // count))[:count]]


def mix(job: Job) -> Mix:
    block, alphabet, ids = job.settings.block, job.alphabet, job.ids
    thrift = 1 if len(alphabet) <= LARGE_ALPHABET else 3
    end = slice(-max(1, min(len(ids) // 32, MOST_END // thrift)), None)
    network: Any = None
    if block.neural != "none":
        neural = RECIPES[block.neural]
        network = neural.fit(replace(job, recipe=neural, ids=ids[: end.start]))
    elif job.parent:
        raise MobyError(
            "a mix with no network cannot continue from init_from: fit it on all the text"
        )
    course = Course(alphabet, block.order, panel_for(len(alphabet)), job.rng)
    course.teach(course.lessons(ids, spread(len(ids), LESSONS // thrift), None), 4, 0.003)
    if network:
        course.teach(course.lessons(ids, [end], network), 4, 0.001)
    return course.model(ids, network)


register("mix", Mix, block=Mixed, fit=mix, shaped_by=("layers", "neural"))
