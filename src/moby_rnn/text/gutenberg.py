"""Keep a Project Gutenberg book, and leave out the header and the licence round it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain

LONGEST_HEADER = 1 << 16  # text that runs longer before a START line is the user's own
_LONGEST_MARK = 1000
_MARK = re.compile(
    r"^[^\S\n]*\*{3,}[^\S\n]*(?:(?P<start>START)|END)\s+OF\s+(?:\w+\s+){0,2}PROJECT\s+GUTENBERG"
    r"(?:[^*\n]*\n[^*\n]+\*{3})?.*\n?",  # a long title runs on to a second line
    re.IGNORECASE | re.MULTILINE,
)


def books(blocks: Iterable[str], notes: Counter[str]) -> Iterator[str]:
    """The text between START and END lines, of one book or of several; all, if there are none."""
    held, inside, opening, at = "", True, True, 0
    for block in chain(filter(None, blocks), [""]):
        held += block
        if block and len(held) < LONGEST_HEADER + 2 * _LONGEST_MARK:
            continue
        safe = len(held) - (_LONGEST_MARK if block else 0)  # a later mark may not be whole yet
        kept, first = [], at
        for mark in _MARK.finditer(held, at) if "***" in held else ():
            if mark.start() >= safe:
                break
            header = opening and mark["start"] and mark.start() <= LONGEST_HEADER
            if inside and not header:
                kept.append(held[at : mark.start()])
            inside, opening, at = bool(mark["start"]), False, mark.end()
        end = max(at, safe)
        text = "".join([*kept, held[at:end] if inside else ""])
        notes["characters outside Project Gutenberg's START and END lines left out"] += (
            end - first - len(text)
        )
        if text:
            yield text
        held, at, opening = held[end - 1 :], 1, False  # one character shows where a line starts
