"""New items from a model of a list."""

import itertools
import logging
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from moby_rnn.generation.options import Options, stop_text, through
from moby_rnn.generation.sampling import STREAMS, continuations, prime
from moby_rnn.models.trained import Trained
from moby_rnn.support.errors import MobyError
from moby_rnn.text.corpus import line_hashes

log = logging.getLogger(__name__)
PATIENCE = 1000  # tries in a row that give nothing new


def new_items(model: Trained, prompt: str, options: Options, count: int) -> Iterator[str]:
    """Yield up to `count` different lines that start with the prompt and are not in the list."""
    if not model.alphabet.lines:
        raise MobyError("the model was not trained on a list: train it with lines=true")
    seen: set[str] = set()
    tries, misses = _tries(model, prompt, options), 0
    while len(seen) < count and misses < PATIENCE and (item := next(tries, None)) is not None:
        misses += 1
        if item and item not in seen:
            seen.add(item)
            misses = 0
            yield item
    if len(seen) < count:
        log.warning(
            "found only %d new items of %d: try a higher temperature or length", len(seen), count
        )


def _tries(model: Trained, prompt: str, options: Options) -> Iterator[str]:
    """An item for each sample, or "" if the list has it or it ran out of length."""
    opening, start = model.alphabet.normalise(prompt), prime(model, prompt)
    stop, per_line = stop_text(model, options) or "\n", replace(options, stop="\n")
    greedy = options.sampler == "exact" and (options.temperature == 0 or options.top_k == 1)
    size = 1 if greedy else 2 * STREAMS
    for first in [0] if greedy else itertools.count(0, size):
        drawn = continuations(start, per_line, range(first, first + size))
        texts = [through(stop, text) for text in drawn]
        whole = [opening + text if text.endswith((stop, "\n")) else "" for text in texts]
        yield from unlisted(model, whole)


def unlisted(model: Trained, texts: list[str]) -> list[str]:
    """Each text as an item, without its line end; or "" if it is blank or the list has it."""
    items = ["".join(model.alphabet.normalise_blocks([text]))[:-1] for text in texts]
    lines = "".join(item.rpartition("\n")[2] + "\n" for item in items)
    codes = line_hashes(model.alphabet, model.alphabet.ids_of(lines))
    listed = np.searchsorted(model.items, codes) < np.searchsorted(model.items, codes, "right")
    return ["" if old or item.isspace() else item for item, old in zip(items, listed, strict=True)]
