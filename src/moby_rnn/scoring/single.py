"""One step of one stream, where getting into a kernel takes longer than running it."""

from typing import Any
from weakref import WeakKeyDictionary

import numba
import numpy as np

from moby_rnn.kernels.softmax import normalise
from moby_rnn.models.base import Predictor, State
from moby_rnn.models.compiled import Compiled, run_forward
from moby_rnn.models.ngram.trie import Ngram

# Numba spends 8 µs a call on finding the types of a network's arrays, which never change.
_typed: WeakKeyDictionary[Predictor, Any] = WeakKeyDictionary()


def predict_one(predictor: Predictor, x: int, state: State) -> tuple[np.ndarray, State]:
    """What `predict` gives for one valid input: ln p (V,), and the new state."""
    inputs = np.array(x, np.int32, ndmin=2)
    if not isinstance(predictor, Compiled):
        log_probs, state = predictor.predict(inputs, state)
        return log_probs[0, 0], state
    weights, tape = predictor.loaded(inputs, state, 1)
    if not (forward := _typed.get(predictor)):
        dispatcher: Any = run_forward
        forward = _typed[predictor] = dispatcher.compile(
            (numba.typeof(weights), numba.typeof(tape))
        )
    forward(weights, tape)
    log_probs = tape.scores.copy()
    if type(predictor) is not Ngram:
        normalise(log_probs, tape.scores)
    return log_probs[0], predictor.carried(tape)
