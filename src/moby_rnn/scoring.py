"""Score a user's text: as a whole, line by line or character by character."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from . import measure
from .errors import MobyError
from .storage import Trained


def by_character(model: Trained, blocks: Iterable[str]) -> Iterator[measure.Scores]:
    return measure.score(model.predictor, model.alphabet, _encode(model, blocks))


def summarise(model: Trained, pieces: Iterable[measure.Scores]) -> dict[str, Any]:
    tally, unknown = measure.Tally(), 0
    for scores in pieces:
        tally = tally.plus(scores)
        unknown += int((scores.ids == len(model.alphabet)).sum())
    if not tally.chars:
        raise MobyError("the text has no characters to score: give one with letters or digits")
    return {
        "bits_per_char": tally.bits_per_char,
        "perplexity": 2 ** min(tally.bits_per_char, 1000),
        "next_step_accuracy": tally.accuracy,
        "chars": tally.chars,
        "unknown_chars": unknown,
    }


def by_line(model: Trained, blocks: Iterable[str]) -> Iterator[dict[str, Any]]:
    """Score each line from the fresh state. Lines with nothing to score are passed over."""
    lines = enumerate(_lines(blocks), 1)
    while group := dict(itertools.islice(lines, measure.piece_size(model.alphabet))):
        by_length: dict[int, dict[int, np.ndarray]] = defaultdict(dict)
        for number, line in group.items():
            if len(ids := model.alphabet.joined(_encode(model, [line]))):
                by_length[len(ids)][number] = ids
        figures = {}
        for alike in by_length.values():  # lines of one length run side by side
            columns = np.stack(list(alike.values()), axis=1)
            pieces = list(measure.score(model.predictor, model.alphabet, [columns]))
            for b, number in enumerate(alike):
                own = (measure.Scores(*(array[:, b] for array in piece)) for piece in pieces)
                figures[number] = summarise(model, own)
        yield from ({"line": n, "text": group[n], **figures[n]} for n in sorted(figures))


def _encode(model: Trained, blocks: Iterable[str]) -> Iterator[np.ndarray]:
    """Letters that a folded alphabet lacks count as unknown, not as a cheap space."""
    return model.alphabet.encode_blocks(blocks, trim=True, mark_foreign=True)


def _lines(blocks: Iterable[str]) -> Iterator[str]:
    held: list[str] = []
    for block in blocks:
        *ended, rest = block.split("\n")
        for end in ended:
            yield "".join([*held, end])
            held = []
        held.append(rest)
    yield "".join(held)
