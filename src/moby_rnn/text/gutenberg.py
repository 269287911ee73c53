"""Keep a Project Gutenberg book, and leave out the header and the licence round it.

Books are often joined to other text, so only what can be a header or a licence is left out.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain

LONGEST = 1 << 15  # of a header or a licence; today's have about 1,000 and 19,000 characters
SHORT = 2000  # so little text beside a mark is left out whatever it says
_FLAGS = re.IGNORECASE | re.MULTILINE
_MARK = re.compile(
    r"^[^\S\n]*\*{3,}[^\S\n]*(?:(?P<start>START)|END)\s+OF\s+(?:\w+\s+){0,2}PROJECT\s+GUTENBERG"
    r"(?:[^*\n]*\n[^*\n]+\*{3})?.*\n?",  # a long title runs on to a second line
    _FLAGS,
)
_TITLE = re.compile(r"^\W{0,9}?(?:The )?Project Gutenberg(?:['’]s|\s+E-?(?:book|text))", _FLAGS)
_LAST_WORDS = re.compile(r"hear\s+about\s+new\s+eBooks\.\s*", _FLAGS)
_LEGAL = re.compile(r"Gutenberg|licen[cs]e|warranty", _FLAGS)


def books(blocks: Iterable[str], notes: Counter[str]) -> Iterator[str]:
    """All the text but each book's header and licence, with their START and END lines."""
    held, at, searched = "", 0, 0  # what is before `at` is done with
    edge, in_book = 0, False  # `edge` is the start of the text, or the end of the last licence
    for block in chain(filter(None, blocks), [""]):
        held += block
        if block and len(held) < 4 * LONGEST:
            continue
        safe = len(held) - (LONGEST + SHORT if block else 0)  # a later licence may not be whole
        kept, first = [], at
        for mark in _MARK.finditer(held, max(at, searched)) if "***" in held else ():
            if mark.start() >= safe:
                break
            if mark["start"]:
                cut = _header(held, at, edge, mark)
            else:
                cut = _licence(held, mark, in_book)
                edge = cut.stop if cut else edge
            in_book = bool(mark["start"] and cut)
            if cut:
                kept.append(held[at : cut.start])
                at = cut.stop
        end = max(at, safe - LONGEST if block else safe)  # the rest may be a header
        text = "".join([*kept, held[at:end]])
        notes["characters outside Project Gutenberg's START and END lines left out"] += (
            end - first - len(text)
        )
        if text:
            yield text
        gone = end - 1  # one character shows where a line starts
        held, at, searched, edge = held[gone:], 1, safe - gone, edge - gone


def _header(text: str, at: int, edge: int, mark: re.Match[str]) -> range:
    """From the title to the end of the START line. It is empty if the mark is only quoted."""
    title = _TITLE.search(text, max(at, mark.start() - LONGEST), mark.start())
    start = title.start() if title else mark.start()
    if start - edge <= SHORT and edge >= at and not (title and text[edge:start].strip()):
        return range(edge, mark.end())
    return range(start, mark.end()) if title else range(0)


def _licence(text: str, mark: re.Match[str], in_book: bool) -> range:
    """From the END line to the licence's last words, or else to the next book or the end."""
    following = _MARK.search(text, mark.end(), mark.end() + LONGEST)
    stop = following.start() if following else len(text)
    if last := _LAST_WORDS.search(text, mark.end(), min(stop, mark.end() + LONGEST)):
        return range(mark.start(), last.end())
    if not in_book:
        return range(0)
    size, legal = stop - mark.end(), _LEGAL.search(text, mark.end(), mark.end() + SHORT)
    return range(mark.start(), stop if size <= (LONGEST if legal else SHORT) else mark.end())
