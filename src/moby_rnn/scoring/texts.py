"""Score a user's text: as a whole, line by line or character by character."""

import itertools
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

from moby_rnn.models.trained import Trained
from moby_rnn.scoring import scorer
from moby_rnn.support import threads
from moby_rnn.support.errors import MobyError
from moby_rnn.text.reading import read_string

_GROUP_LINES, _GROUP_CHARS = 1024, 2**20  # held at once
_STREAMS = 32
Figures = dict[str, Any]


def by_character(model: Trained, blocks: Iterable[str]) -> Iterator[scorer.Scores]:
    """Letters that a folded alphabet lacks count as unknown, not as a cheap space."""
    ids = map(model.alphabet.ids_of, model.alphabet.normalise_blocks(blocks))
    return scorer.score(model.predictor, model.alphabet, ids)


def summarise(model: Trained, pieces: Iterable[scorer.Scores]) -> Figures:
    tally, unknown = _total(model, pieces)
    if not tally.chars:
        raise MobyError("the text has no characters to score: give one with letters or digits")
    return _figures(tally, unknown)


def _total(model: Trained, pieces: Iterable[scorer.Scores]) -> tuple[scorer.Tally, int]:
    tally, unknown = scorer.Tally(), 0
    for scores in pieces:
        tally = tally.plus(scores)
        unknown += int((scores.ids == len(model.alphabet)).sum())
    return tally, unknown


def _figures(tally: scorer.Tally, unknown: int) -> Figures:
    return {
        "bits_per_char": tally.bits_per_char,
        "perplexity": 2 ** min(tally.bits_per_char, 1000),
        "next_step_accuracy": tally.accuracy,
        "chars": tally.chars,
        "unknown_chars": unknown,
    }


def by_line(model: Trained, blocks: Iterable[str]) -> Iterator[Figures]:
    """Score each line from the fresh state. Lines with nothing to score are passed over."""
    first = 1
    for group in _groups(_lines(blocks)):
        for n, figures in _each_line(model, group):
            yield {"line": first + n, "text": group[n], **figures}
        first += len(group)


def _groups(lines: Iterable[str]) -> Iterator[list[str]]:
    group: list[str] = []
    chars = 0
    for line in lines:
        if group and (len(group) == _GROUP_LINES or chars + len(line) > _GROUP_CHARS):
            yield group
            group, chars = [], 0
        group.append(line)
        chars += len(line)
    yield group


def _each_line(model: Trained, group: list[str]) -> list[tuple[int, Figures]]:
    if len(group[0]) > _GROUP_CHARS:  # so it is alone, and is read block by block
        tally, unknown = _total(model, by_character(model, read_string(group[0])))
        return [(0, _figures(tally, unknown))] if tally.chars else []
    lines = ["".join(model.alphabet.normalise_blocks([line])) for line in group]
    ids, lengths = model.alphabet.ids_of("".join(lines)), np.array(list(map(len, lines)))
    batches = _batches(lengths, scorer.piece_size(model.alphabet))
    parts = threads.each(partial(_side_by_side, model, ids, lengths), batches)
    return sorted(itertools.chain(*parts))


def _batches(lengths: np.ndarray, piece: int) -> Iterator[np.ndarray]:
    """Lines of similar length, the longest first. One that is alone can run as lanes."""
    waiting = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)]
    while len(waiting):
        longest = lengths[waiting[0]]
        batch = waiting[: max(_STREAMS, piece // longest)]
        batch = batch[4 * lengths[batch] >= 3 * longest]
        waiting = waiting[len(batch) :]
        yield batch


def _side_by_side(
    model: Trained, ids: np.ndarray, lengths: np.ndarray, batch: np.ndarray
) -> list[tuple[int, Figures]]:
    """Shorter lines are padded at the end, where no prediction that counts can see it."""
    starts, chars = (lengths.cumsum() - lengths)[batch], lengths[batch]
    columns = ids.take(starts + np.arange(chars[0])[:, None], mode="clip")
    sums, done = np.zeros((3, len(batch))), 0
    for piece in scorer.score(model.predictor, model.alphabet, [columns]):
        counts = np.arange(done, done + len(piece.ids))[:, None] < chars
        terms = -piece.log_probs, piece.guesses == piece.ids, piece.ids == len(model.alphabet)
        sums += [term.sum(axis=0, dtype=float, where=counts) for term in terms]
        done += len(piece.ids)
    rows = zip(batch.tolist(), chars.tolist(), *sums.tolist(), strict=True)
    return [
        (n, _figures(scorer.Tally(count, nats, int(right)), int(unknown)))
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
