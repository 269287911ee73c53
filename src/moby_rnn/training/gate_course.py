"""Fitting a mix's gate on stretches of the training text, each hidden from the experts."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from moby_rnn.kernels.arrays import normal
from moby_rnn.models.mix.contexts import views_of
from moby_rnn.models.mix.experts import Advice
from moby_rnn.models.mix.gate import Gate, gate_shapes
from moby_rnn.models.mix.lessons import Lessons
from moby_rnn.models.mix.model import Library, Mix
from moby_rnn.models.mix.panel import Panel
from moby_rnn.models.mix.team import Team
from moby_rnn.models.ngram.kneser_ney import fit_ngram
from moby_rnn.scoring.scorer import windows
from moby_rnn.text.alphabet import Alphabet
from moby_rnn.training.optimizers import Step, adam

log = logging.getLogger(__name__)
BATCH = 256
SHORT = 6  # words
Round = list[tuple[slice, Team]]  # stretches that are learnt together, with their networks


@dataclass
class Course:
    """The schooling of one gate."""

    alphabet: Alphabet
    ids: np.ndarray
    order: int
    panel: Panel
    sizes: tuple[int, int]  # the gate's hidden units, and its units for each symbol
    decay: float
    rng: np.random.Generator

    def __post_init__(self) -> None:
        """At first the gate follows the first expert, and the mean of the counters."""
        panel, shapes = self.panel, gate_shapes(self.panel, *self.sizes)
        self.gate = gate = Gate._make(np.zeros(shape, np.float32) for shape in shapes)
        for array in gate.G1, gate.gate_U:
            array[:] = normal(array.shape, self.rng) * 0.1
        gate.g2[0], gate.g2[panel.fitted : panel.experts] = 1, 1 / len(panel.counters)

    def model(self, ids: np.ndarray, team: Team) -> Mix:
        alphabet = self.alphabet
        library = Library(ids, alphabet.restart, views_of(alphabet.symbols))
        return Mix(self.panel, team, fit_ngram(alphabet, ids, self.order), library, self.gate)

    def lessons(self, stretches: Round) -> Lessons:
        """Part of each stretch is read frozen, and part as short texts, since users do both."""
        ids, done = self.ids, 0
        rows = sum(len(ids[stretch]) for stretch, _ in stretches)
        lessons = Lessons.empty(rows, self.panel, len(self.alphabet))
        spaces = np.array([*map(str.isspace, self.alphabet.symbols), False])
        for stretch, team in stretches:
            model, size = self.model(np.delete(ids, stretch), team), len(ids[stretch])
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

    def teach(self, rounds: list[Round], epochs: int, rate: float, shown: bool = False) -> None:
        """Take each round for so many epochs. The rate falls to 0 over all of them."""
        moments, updates = [np.zeros((2, array.size), np.float32) for array in self.gate], 0
        for done, stretches in enumerate(rounds):
            for share, batch in self._batches(self.lessons(stretches), epochs):
                targets = np.full(BATCH, batch.offsets.shape[1] - 1, np.int32)
                gradient = self.gate.gradient(Advice(*batch[:2]), targets, batch.offsets)
                pace, updates = 1 - (done + share) / len(rounds), updates + 1
                for array, d_array, (m, v) in zip(self.gate, gradient, moments, strict=True):
                    step = Step(rate * pace, self.decay * (array.ndim > 1), 1 / BATCH)
                    adam(array.ravel(), d_array.ravel(), m, v, step, updates)
            if shown:
                log.info("gate %3.0f%%", 100 * (done + 1) / len(rounds))

    def _batches(self, lessons: Lessons, epochs: int) -> Iterable[tuple[float, Lessons]]:
        order = self.rng.permutation(len(lessons.offsets))
        for n in range(steps := epochs * len(order) // BATCH):
            yield n / steps, lessons.part(order.take(n * BATCH + np.arange(BATCH), mode="wrap"))
