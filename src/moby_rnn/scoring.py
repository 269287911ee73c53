"""Score a user's text: as a whole, line by line or character by character."""

from collections.abc import Iterable, Iterator
from typing import Any

from . import measure
from .errors import MobyError
from .storage import Trained


def by_character(model: Trained, blocks: Iterable[str]) -> Iterator[measure.Scores]:
    """Letters that a folded alphabet lacks count as unknown, not as a cheap space."""
    ids = model.alphabet.encode_blocks(blocks, trim=True, mark_foreign=True)
    return measure.score(model.predictor, model.alphabet, ids)


def summarise(model: Trained, pieces: Iterable[measure.Scores]) -> dict[str, Any]:
    """The figures of a text, or nothing if it is empty."""
    tally, unknown = measure.Tally(), 0
    for scores in pieces:
        tally = tally.plus(scores)
        unknown += int((scores.ids == len(model.alphabet)).sum())
    if not tally.chars:
        return {}
    return {
        "bits_per_char": tally.bits_per_char,
        "perplexity": 2 ** min(tally.bits_per_char, 1000),
        "next_step_accuracy": tally.accuracy,
        "chars": tally.chars,
        "unknown_chars": unknown,
    }


def whole(model: Trained, pieces: Iterable[measure.Scores]) -> dict[str, Any]:
    if figures := summarise(model, pieces):
        return figures
    raise MobyError("the text has no characters to score: give one with letters or digits")


def by_line(model: Trained, blocks: Iterable[str]) -> Iterator[dict[str, Any]]:
    """Score each line from the fresh state. Lines with nothing to score are passed over."""
    for number, line in enumerate(_lines(blocks), 1):
        if figures := summarise(model, by_character(model, [line])):
            yield {"line": number, "text": line, **figures}


def _lines(blocks: Iterable[str]) -> Iterator[str]:
    held: list[str] = []
    for block in blocks:
        *ended, rest = block.split("\n")
        for end in ended:
            yield "".join([*held, end])
            held = []
        held.append(rest)
    yield "".join(held)
