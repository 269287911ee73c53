"""What is inside a model as it reads one sequence of the training text."""

import logging
from typing import NamedTuple

import numpy as np

from moby_rnn.models.rbm.gibbs import reconstruct
from moby_rnn.models.rbm.model import Rbm
from moby_rnn.models.recurrent.model import Recurrent
from moby_rnn.models.trained import Trained
from moby_rnn.text.corpus import Corpus

log = logging.getLogger(__name__)
MAX_CHARS = 128  # as many labels as a figure can carry


class Trace(NamedTuple):
    title: str
    text: str
    values: np.ndarray  # (T, units)
    quantity: str


def trace(model: Trained, corpus: Corpus, seq_idx: int) -> Trace:
    """The hidden state after each character, from a fresh one. An n-gram shows its predictions."""
    depth, train = model.settings["temporal_depth"], corpus.under(model.alphabet).train.ids
    last = max(0, len(train) // depth - 1)
    if seq_idx > last:
        log.warning("seq_idx is %d but the last sequence is %d, so that is shown", seq_idx, last)
    index = min(seq_idx, last)
    ids = train[index * depth :][: min(depth, MAX_CHARS), None]
    inputs = model.alphabet.inputs(np.vstack([[[len(model.alphabet)]], ids]))
    network = getattr(model.predictor, "neural", model.predictor)
    state, text = network.new_state(1), model.alphabet.decode(ids)
    if isinstance(network, Rbm):
        values = reconstruct(network, inputs[:-1], ids, state)[1]
    elif isinstance(network, Recurrent):
        values = network.run(inputs, state)[0].outputs[-1, 1:].copy()
    else:
        values = np.exp(network.predict(inputs, state)[0][1:, 0])
        return Trace(f"Predictions over sequence {index}", text, values, "probability")
    return Trace(f"Hidden state over sequence {index}", text, values, "activation")
