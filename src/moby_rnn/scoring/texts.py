"""The figures of a user's texts: of a whole one, of each line, or a total for each of many."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from moby_rnn.kernels.jit import kernel
from moby_rnn.models.trained import Trained
from moby_rnn.scoring import scorer
from moby_rnn.scoring.cursor import Cursor, read, read_many, step
from moby_rnn.scoring.scorer import Scores, Tally
from moby_rnn.support import threads
from moby_rnn.support.errors import MobyError

_GROUP_LINES, _GROUP_CHARS = 4096, 2**16  # scored at once
_ERASED_BITS = 8  # to spell out a character that folding erased
Terms = Callable[[Scores], list[np.ndarray]]
Figures = dict[str, Any]
Callback = Callable[[str, np.ndarray], object]  # of a piece of normalised text, and its ln p


def whole(model: Trained, blocks: Iterable[str], callback: Callback | None = None) -> Figures:
    """Score a tidy text as one document."""
    alphabet, tally, unknown, erased = model.alphabet, Tally(), 0, 0

    def counted() -> Iterator[str]:
        nonlocal erased
        for block in blocks:
            erased += alphabet.count_erased(block)
            yield block

    for text, scores, _ in read(Cursor.start(model, True), alphabet.normalise_blocks(counted())):
        tally = tally.plus(scores)
        unknown += int(np.count_nonzero(scores.ids == len(alphabet)))
        if callback:
            callback(text, scores.log_probs)
    if not tally.chars:
        raise MobyError("the text has no characters to score: give one with letters or digits")
    return _figures(tally, unknown, erased)


def _figures(tally: Tally, unknown: int, erased: int) -> Figures:
    return {
        "bits_per_char": tally.bits_per_char if tally.chars else None,
        "perplexity": 2 ** min(tally.bits_per_char, 1000) if tally.chars else None,
        "next_step_accuracy": tally.accuracy if tally.chars else None,
        "chars": tally.chars,
        "unknown_chars": unknown,
        "erased_chars": erased,
    }


def by_line(model: Trained, blocks: Iterable[str]) -> Iterator[Figures]:
    """A row for each line, scored as a document of its own."""
    for first, lines in _groups(blocks):
        yield from _rows(model, first, lines)


def likeliest(models: Mapping[str, Trained], blocks: Iterable[str]) -> Iterator[Figures]:
    """For each line, the row and name of the model that spells it in the fewest bits.

    A model pays for every character: those it lacks, and those that its folding erases.
    """

    def bits(row: Figures) -> float:
        return float(
            (row["bits_per_char"] or 0) * row["chars"] + _ERASED_BITS * row["erased_chars"]
        )

    for first, lines in _groups(blocks):
        for rows in zip(*(_rows(model, first, lines) for model in models.values()), strict=True):
            named = [{"model": name} | row for name, row in zip(models, rows, strict=True)]
            rivals = [row for row in named if row["chars"]] or [named[0] | {"model": None}]
            yield min(rivals, key=bits)


def totals(cursor: Cursor, texts: list[str]) -> np.ndarray:
    """ln p of each text after the cursor. A list's item includes its end."""
    alphabet = cursor.model.alphabet
    end = "\n" * alphabet.lines
    if len(texts) == 1:
        return np.array([step(cursor, alphabet.normalise(texts[0] + end))[1]])

    def total(group: list[str]) -> np.ndarray:
        normalised = [alphabet.normalise(text + end) for text in group]
        return sums(cursor, normalised, lambda scores: [scores.log_probs])[0]

    groups: list[list[str]] = [[]]
    chars = 0
    for text in texts:
        if chars > _GROUP_CHARS:
            groups.append([])
            chars = 0
        groups[-1].append(text)
        chars += len(text) + 1
    return np.concatenate(threads.each(total, groups))


def _rows(model: Trained, first: int, lines: list[str]) -> Iterator[Figures]:
    alphabet = model.alphabet

    def terms(scores: Scores) -> list[np.ndarray]:
        return [-scores.log_probs, scores.guesses == scores.ids, scores.ids == len(alphabet)]

    texts = ["".join(alphabet.normalise_blocks([line])) for line in lines]
    totals = sums(Cursor.start(model, True), texts, terms).tolist()
    for n, (line, text, nats, right, unknown) in enumerate(zip(lines, texts, *totals, strict=True)):
        tally, erased = Tally(len(text), nats, int(right)), alphabet.count_erased(line)
        yield {"line": first + n, "text": line, **_figures(tally, int(unknown), erased)}


def sums(cursor: Cursor, texts: list[str], terms: Terms) -> np.ndarray:
    """Some terms of each character, summed over each normalised text: (terms, texts)."""
    long = {n: text for n, text in enumerate(texts) if len(text) > scorer.WINDOW}
    short = ["" if n in long else text for n, text in enumerate(texts)] if long else texts
    scores, ends = read_many(cursor, short)
    each = terms(scores)
    out = np.zeros((len(each), len(texts)))
    for row, term in enumerate(each):
        _add_up(out[row], term, ends)
    for n, text in long.items():  # in pieces, since their scores would be too many to hold
        for _, scores, _ in read(cursor, [text]):
            out[:, n] += [term.sum(dtype=float) for term in terms(scores)]
    return out


@kernel
def _add_up(out: np.ndarray, values: np.ndarray, ends: np.ndarray) -> None:
    for n in range(len(ends)):
        total = 0.0
        for value in values[ends[n - 1] if n else 0 : ends[n]]:
            total += value
        out[n] = total


def _groups(blocks: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    """Lines as soon as their ends arrive, some at a time, with the number of the first."""
    held: list[str] = []
    first = 1
    for block in blocks:
        *lines, rest = block.split("\n")
        if lines:
            lines[0], held = "".join([*held, lines[0]]), []
        held.append(rest)
        for start in range(0, len(lines), _GROUP_LINES):
            yield first + start, lines[start : start + _GROUP_LINES]
        first += len(lines)
    if last := "".join(held):
        yield first, [last]
