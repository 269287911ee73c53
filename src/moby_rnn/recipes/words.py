"""The size and the training of a mix's network over words."""

import math
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from moby_rnn.models.mix.contexts import SHAPE, VIEWS, views_of
from moby_rnn.models.mix.panel import LARGE_ALPHABET
from moby_rnn.models.words.network import WordNetwork, WordShape
from moby_rnn.models.words.vocabulary import Vocabulary
from moby_rnn.recipes.job import Job
from moby_rnn.training.effort import Phase
from moby_rnn.training.plan import Plan, batching, steps_for
from moby_rnn.training.word_backprop import WordBackprop

WINDOW, WIDEST, WIDEST_EMBEDDING = 24, 512, 192
READ_PER_WEIGHT, MOST_EPOCHS = 6, 12
FEWEST_WORDS = 100
_SAMPLE = 1_000_000  # characters


def _vocabulary(job: Job) -> Vocabulary:
    views = views_of(job.alphabet.symbols)
    return Vocabulary.of(job.ids, views[VIEWS.index("letters")], views[SHAPE])


class Wording(NamedTuple):
    """How many symbols, different words and pieces a text has."""

    symbols: int
    words: int
    pieces: int

    @classmethod
    def of(cls, job: Job) -> Self | None:
        """None if words tell little: most are new, or each is an item of a list."""
        if len(job.alphabet) > LARGE_ALPHABET:
            return None
        vocabulary, sample = _vocabulary(job), job.ids[-_SAMPLE:]
        pieces = vocabulary.pieces(sample)
        new, alone = pieces["word"][:, 0] == vocabulary.size, pieces["end"] == job.alphabet.restart
        if vocabulary.size < FEWEST_WORDS or max(new.mean(), alone.mean()) > 0.5:
            return None
        return cls(len(job.alphabet), vocabulary.size, len(pieces) * len(job.ids) // len(sample))

    def sized(self, work: float) -> Phase:
        """The widest network that this work trains well and that the text supports."""
        widest = min(WIDEST, max(32, 0.3 * math.sqrt(self.pieces)))
        for width in range(round(widest / 32) * 32, 0, -32):
            most = self._phase(width, MOST_EPOCHS, widest)
            phase = self._phase(width, MOST_EPOCHS * min(1, work / most.work), widest)
            learns = phase.read >= READ_PER_WEIGHT * WordNetwork.work(phase.shape)
            if learns or phase.plan.epochs >= MOST_EPOCHS / 2:
                break
        return phase

    def _phase(self, width: int, epochs: float, widest: float) -> Phase:
        embedding = min(width, WIDEST_EMBEDDING)
        shape = WordShape(self.symbols, width, "lstm", words=self.words, embedding=embedding)
        streams = 16 * min(6, max(1, round(math.sqrt(self.pieces) / 160)))
        window, streams = batching(streams, WINDOW, self.pieces)
        steps = steps_for(epochs, self.pieces, window * streams)
        dropout = min(0.4, 0.35 * math.sqrt(epochs / 10 * width / widest))
        plan = Plan(
            epochs, steps, window, streams, "muon", 0.007, 0.025, 0.1, 1.3 * dropout, dropout
        )
        return Phase(WordNetwork, shape, plan)


def fit_words(job: Job, phase: Phase, name: str) -> WordNetwork:
    """Its vocabulary is from the job's text alone, so a hidden stretch has new words too."""
    vocabulary = _vocabulary(job)
    network = WordNetwork(replace(phase.shape, words=vocabulary.size))
    network.know(vocabulary)
    pieces = vocabulary.pieces(job.ids)
    network.initialise(job.rng, np.bincount(pieces["word"][:, 0], minlength=vocabulary.size + 1))
    learner = WordBackprop(network, job.alphabet, pieces, phase.plan, job.settings, len(job.ids))
    job.supervisor.run(learner, name, reports=5)
    return network
