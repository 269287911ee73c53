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


def by_character(model: Trained, blocks: Iterable[str]) -> Iterator[measure.Scores]:
    """Letters that a folded alphabet lacks count as unknown, not as a cheap space."""
    ids = model.alphabet.encode_blocks(blocks, trim=True, mark_foreign=True)
    return measure.score(model.predictor, model.alphabet, ids)


def summarise(model: Trained, pieces: Iterable[measure.Scores]) -> dict[str, Any]:
    tally, unknown = measure.Tally(), 0
    for scores in pieces:
        tally = tally.plus(scores)
        unknown += int((scores.ids == len(model.alphabet)).sum())
    if not tally.chars:
        raise MobyError("the text has no characters to score: give one with letters or digits")
    return _figures(tally, unknown)


def _figures(tally: measure.Tally, unknown: int) -> dict[str, Any]:
    return {
        "bits_per_char": tally.bits_per_char,
        "perplexity": 2 ** min(tally.bits_per_char, 1000),
        "next_step_accuracy": tally.accuracy,
        "chars": tally.chars,
        "unknown_chars": unknown,
    }


def by_line(model: Trained, blocks: Iterable[str]) -> Iterator[dict[str, Any]]:
    """Score each line from the fresh state. Lines with nothing to score are passed over."""
    lines, first = _lines(blocks), 1
    while group := list(itertools.islice(lines, _GROUP)):
        ids, lengths = model.alphabet.encode_lines(group)
        batches = _batches(lengths, measure.piece_size(model.alphabet))
        parts = threads.each(partial(_side_by_side, model, ids, lengths), batches)
        for n, figures in sorted(itertools.chain(*parts)):
            yield {"line": first + n, "text": group[n], **figures}
        first += len(group)


def _batches(lengths: np.ndarray, piece: int) -> Iterator[np.ndarray]:
    """Lines of similar length, the longest first. A very long one is alone, and runs as lanes."""
    waiting = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)]
    while len(waiting):
        longest = lengths[waiting[0]]
        batch = waiting[: 1 if longest >= _LONG else max(_STREAMS, piece // longest)]
        batch = batch[4 * lengths[batch] >= 3 * longest]
        waiting = waiting[len(batch) :]
        yield batch


def _side_by_side(
    model: Trained, ids: np.ndarray, lengths: np.ndarray, batch: np.ndarray
) -> list[tuple[int, dict[str, Any]]]:
    """Shorter lines are padded at the end, where no prediction that counts can see it."""
    starts, chars = (lengths.cumsum() - lengths)[batch], lengths[batch]
    columns = ids.take(starts + np.arange(chars[0])[:, None], mode="clip")
    sums, done = np.zeros((3, len(batch))), 0
    for piece in measure.score(model.predictor, model.alphabet, [columns]):
        counts = np.arange(done, done + len(piece.ids))[:, None] < chars
        terms = -piece.log_probs, piece.guesses == piece.ids, piece.ids == len(model.alphabet)
        sums += [term.sum(axis=0, dtype=float, where=counts) for term in terms]
        done += len(piece.ids)
    rows = zip(batch.tolist(), chars.tolist(), *sums.tolist(), strict=True)
    return [
        (n, _figures(measure.Tally(count, nats, int(right)), int(unknown)))
        for n, count, nats, right, unknown in rows
    ]


def _lines(blocks: Iterable[str]) -> Iterator[str]:
    held: list[str] = []
    for block in blocks:
        *ended, rest = block.split("\n")
        for end in ended:
            yield "".join([*held, end])
            held = []
        held.append(rest)
    yield "".join(held)
