"""Score a user's text: as a whole, line by line or character by character."""

import itertools
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

from . import measure, threads
from .errors import MobyError
from .storage import Trained

_GROUP = 1024  # lines that are held at once
_STREAMS, _LONG = 32, 8192
Lines = dict[int, np.ndarray]  # ids, by line number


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
    while group := dict(itertools.islice(lines, _GROUP)):
        ids = {n: model.alphabet.joined(_encode(model, [line])) for n, line in group.items()}
        batches = _batches(ids, measure.piece_size(model.alphabet))
        figures: dict[int, dict[str, Any]] = {}
        for part in threads.each(partial(_side_by_side, model), batches):
            figures |= part
        yield from ({"line": n, "text": group[n], **figures[n]} for n in sorted(figures))


def _batches(lines: Lines, piece: int) -> Iterator[Lines]:
    """Lines of similar length, the longest first. A very long one is alone, and runs as lanes."""
    waiting = sorted((n for n in lines if len(lines[n])), key=lambda n: -len(lines[n]))
    while waiting:
        longest = len(lines[waiting[0]])
        most = 1 if longest >= _LONG else max(_STREAMS, piece // longest)
        batch = {n: lines[n] for n in waiting[:most] if 4 * len(lines[n]) >= 3 * longest}
        del waiting[: len(batch)]
        yield batch


def _side_by_side(model: Trained, lines: Lines) -> dict[int, dict[str, Any]]:
    """Shorter lines are padded at the end, where no prediction that counts can see it."""
    columns = np.zeros((max(map(len, lines.values())), len(lines)), model.alphabet.dtype)
    for column, ids in zip(columns.T, lines.values(), strict=True):
        column[: len(ids)] = ids
    pieces = measure.score(model.predictor, model.alphabet, [columns])
    whole = [np.concatenate(arrays) for arrays in zip(*pieces, strict=True)]
    return {
        n: summarise(model, [measure.Scores(*(array[: len(ids), b] for array in whole))])
        for b, (n, ids) in enumerate(lines.items())
    }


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
