"""The likeliest text, by beam search."""

import itertools

import numpy as np

from moby_rnn.generation.options import Options, stop_text
from moby_rnn.generation.sampling import prime, read_text
from moby_rnn.models.base import select
from moby_rnn.models.trained import Trained
from moby_rnn.support.errors import MobyError

MAX_BEAM = 10_000


def beam_search(model: Trained, prompt: str, options: Options, width: int) -> str:
    """The likeliest continuation found: `length` characters long, or ending at the stop text."""
    if width > MAX_BEAM:
        raise MobyError(f"the beam is {width:,} wide and the limit is {MAX_BEAM:,}: narrow it")
    alphabet, predictor = model.alphabet, model.predictor
    stop = stop_text(model, options) or "\n" * alphabet.lines
    inputs, state = prime(model, predictor, read_text(model, prompt))
    texts, totals = [""], np.zeros(1)
    finished: list[tuple[float, str]] = []
    for _ in range(options.length):
        log_probs, state = predictor.predict(inputs[None], state)
        parents, ids, totals = _best_steps(totals, log_probs[0], width)
        texts = [texts[p] + alphabet.symbols[k] for p, k in zip(parents, ids, strict=True)]
        ended = np.array([bool(stop) and text.endswith(stop) for text in texts])
        finished += [(totals[n], texts[n]) for n in np.flatnonzero(ended)]
        texts, totals = list(itertools.compress(texts, ~ended)), totals[~ended]
        inputs, state = alphabet.inputs(ids[~ended]), select(state, parents[~ended])
        if not texts or (finished and max(finished)[0] >= totals.max()):
            break
    return alphabet.normalise(prompt) + max([*finished, *zip(totals, texts, strict=True)])[1]


def _best_steps(totals: np.ndarray, log_probs: np.ndarray, width: int) -> tuple[np.ndarray, ...]:
    """The row, column and value of the `width` largest of totals (B,) + log_probs (B, V)."""
    values = (totals[:, None] + log_probs).ravel()
    last = max(0, len(values) - width)
    passed = np.flatnonzero(values >= np.partition(values, last)[last])
    best = passed[np.argsort(-values[passed], kind="stable")[:width]]
    return *np.divmod(best, log_probs.shape[1]), values[best]
