"""The likeliest text, by beam search."""

import itertools

import numpy as np

from moby_rnn.generation.items import unlisted
from moby_rnn.generation.options import Options, stop_text
from moby_rnn.generation.sampling import prime
from moby_rnn.models.base import select
from moby_rnn.models.trained import Trained
from moby_rnn.support.errors import MobyError

MAX_BEAM = 10_000


def beam_search(model: Trained, prompt: str, options: Options, width: int) -> str:
    """The likeliest continuation found: `length` characters long, or ending at the stop text.

    For a list it is a whole item that the list does not have.
    """
    if width > MAX_BEAM:
        raise MobyError(f"the beam is {width:,} wide and the limit is {MAX_BEAM:,}: narrow it")
    alphabet, predictor = model.alphabet, model.predictor
    stops = tuple(filter(None, [stop_text(model, options), "\n" * alphabet.lines]))
    opening, (inputs, state) = alphabet.normalise(prompt), prime(model, prompt).streams(1)
    texts, totals = [""], np.zeros(1)
    finished: list[tuple[float, str]] = []

    def new(texts: list[str]) -> np.ndarray:
        return np.array(list(map(bool, unlisted(model, [opening + text for text in texts]))))

    for _ in range(options.length):
        predicted, state = predictor.predict(inputs[None], state)
        log_probs = predicted[0].copy()
        if alphabet.lines:  # any new item can end here, without winning a place in the beam
            closed = totals + log_probs[:, alphabet.restart]
            finished += [(closed[n], texts[n] + "\n") for n in np.flatnonzero(new(texts))]
            log_probs[:, alphabet.restart] = -np.inf
        parents, ids, totals = _best_steps(totals, log_probs, width)
        texts = [texts[p] + alphabet.symbols[k] for p, k in zip(parents, ids, strict=True)]
        ended = np.array([text.endswith(stops) for text in texts])
        done = ended & new(texts) if alphabet.lines else ended
        finished += [(totals[n], texts[n]) for n in np.flatnonzero(done)]
        texts, totals = list(itertools.compress(texts, ~ended)), totals[~ended]
        inputs, state = alphabet.inputs(ids[~ended]), select(state, parents[~ended])
        finished = sorted(finished)[-1:]
        if not texts or (finished and finished[0][0] >= totals.max()):
            break
    if not alphabet.lines:
        finished += zip(totals, texts, strict=True)
    if not finished:
        raise MobyError("the beam found no new item: widen it, or raise length")
    return opening + max(finished)[1]


def _best_steps(totals: np.ndarray, log_probs: np.ndarray, width: int) -> tuple[np.ndarray, ...]:
    """The row, column and value of the `width` largest of totals (B,) + log_probs (B, V)."""
    values = (totals[:, None] + log_probs).ravel()
    last = max(0, len(values) - width)
    passed = np.flatnonzero(values >= np.partition(values, last)[last])
    best = passed[np.argsort(-values[passed], kind="stable")[:width]]
    return *np.divmod(best, log_probs.shape[1]), values[best]
