"""New items from a model of a list."""

import logging
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from moby_rnn.generation.options import Options
from moby_rnn.generation.sampling import STREAMS, continuations, read_text
from moby_rnn.models.trained import Trained
from moby_rnn.support.errors import MobyError
from moby_rnn.text.corpus import line_hashes

log = logging.getLogger(__name__)
_TRIES_PER_ITEM = 100


def new_items(model: Trained, prompt: str, options: Options, count: int) -> Iterator[str]:
    """Yield up to `count` different lines that start with the prompt and are not in the list."""
    if not model.alphabet.lines:
        raise MobyError("the model was not trained on a list: train it with lines=true")
    opening, ids = model.alphabet.normalise(prompt), read_text(model, prompt)
    per_line = replace(options, stop="\n")
    seen: set[str] = set()
    for first in range(0, count * _TRIES_PER_ITEM, 2 * STREAMS):
        for text in continuations(model, ids, per_line, range(first, first + 2 * STREAMS)):
            item = model.alphabet.normalise(opening + text)
            if item.endswith("\n") and item.strip() and item not in seen and _is_new(model, item):
                seen.add(item)
                yield item[:-1]
                if len(seen) == count:
                    return
    if count:
        log.warning("found only %d new items of %d: try a higher temperature", len(seen), count)


def _is_new(model: Trained, line: str) -> bool:
    code = line_hashes(model.alphabet, model.alphabet.encode(line))[-1]
    place = np.searchsorted(model.items, code)
    return code not in model.items[place : place + 1]
