"""The mix: a network and an n-gram, and then a gate, fitted on text that neither has trained on."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from moby_rnn.kernels.arrays import normal
from moby_rnn.models.mix.experts import EXPERTS, FEATURES, FITTED, Advice
from moby_rnn.models.mix.gate import Gate, gate_shapes
from moby_rnn.models.mix.model import Mix
from moby_rnn.models.ngram.kneser_ney import fit_ngram
from moby_rnn.models.ngram.trie import Ngram
from moby_rnn.models.recurrent.model import Recurrent
from moby_rnn.recipes.job import Job
from moby_rnn.recipes.recurrent import Layered
from moby_rnn.recipes.registry import RECIPES, register
from moby_rnn.scoring.scorer import windows
from moby_rnn.settings import Order
from moby_rnn.text.alphabet import Alphabet
from moby_rnn.training.optimizers import Step, adam

HIDDEN, BATCH, EPOCHS, RATE = 16, 256, 12, 0.005
_MAX_FLOATS = 2**26  # of the experts' predictions, which are held for the whole fit


@dataclass(frozen=True)
class Mixed(Layered):
    neural: Literal["rnn", "gru", "lstm", "rnn_rbm"] = "lstm"
    order: Order = 10


def mix(job: Job) -> Mix:
    """The gate is fitted on validation text, unless that is what gets reported.

    Then it takes the end of the training text, which the two parts do not see until it is fitted.
    """
    block, alphabet, ids, unseen = (
        job.settings.block,
        job.alphabet,
        job.ids,
        job.supervisor.validation.ids,
    )
    most = min(100_000, _MAX_FLOATS // (EXPERTS * len(alphabet)))
    if not (job.has_test_split and len(unseen)):
        ids, unseen = np.split(ids, [len(ids) - max(1, min(len(ids) // 40, most))])
    counted, neural = fit_ngram(alphabet, ids, block.order), RECIPES[block.neural]
    network = neural.fit(replace(job, recipe=neural, ids=ids))
    model = fit_gate(network, counted, alphabet, unseen[:most].astype(np.int32), job.rng)  # type: ignore[arg-type]
    if ids is not job.ids:
        model.ngram = fit_ngram(alphabet, job.ids, block.order)
    return model


def fit_gate(
    neural: Recurrent, ngram: Ngram, alphabet: Alphabet, ids: np.ndarray, rng: np.random.Generator
) -> Mix:
    """Start from a fixed 0.7 : 0.3, and move away as far as the amount of text allows."""
    gate = Gate._make(np.zeros(shape, np.float32) for shape in gate_shapes(HIDDEN).values())
    gate.G1[:] = normal(gate.G1.shape, rng) * 0.3
    gate.g2[[0, FITTED - 1]] = 0.7, 0.3
    model = Mix(neural, ngram, gate)

    experts = np.empty((len(ids), EXPERTS, len(alphabet)), np.float32)
    features, state, done = np.empty((len(ids), FEATURES), np.float32), model.new_state(1), 0
    for inputs, _ in windows(alphabet, [ids]):
        piece, done = slice(done, done + len(inputs)), done + len(inputs)
        (experts[piece], features[piece]), _, state = model.consult(inputs, state)

    moments = [np.zeros((2, array.size), np.float32) for array in gate]
    steps = EPOCHS * len(ids) // BATCH
    for n in range(steps):
        rows, step = (
            rng.integers(len(ids), size=BATCH),
            Step(RATE * (1 - n / steps), 0.0, 1 / BATCH),
        )
        gradient = gate.gradient(Advice(experts[rows], features[rows]), ids[rows])
        for array, d_array, (m, v) in zip(gate, gradient, moments, strict=True):
            adam(array.ravel(), d_array.ravel(), m, v, step, n + 1)
    return model


register("mix", Mix, block=Mixed, fit=mix, shaped_by=("layers", "neural"))
