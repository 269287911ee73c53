"""Things that can be said of each place in a text, for a hidden unit to be compared with."""

import itertools
import unicodedata
from collections.abc import Iterable

import numpy as np

from moby_rnn.text.alphabet import SENTENCE_ENDS

_VOWELS = set("aeiou" + "αεηιουω" + "аеиоуыэюяіє")


def properties(text: str) -> dict[str, np.ndarray]:
    """Each property's value (T,) just after each character is read."""
    in_word = [c.isalnum() or unicodedata.category(c)[0] == "M" for c in text]
    ends = [c in ".!?" + SENTENCE_ENDS for c in text]
    followed = zip(in_word, [*in_word[1:], True], strict=False)
    found: dict[str, Iterable[float]] = {
        "the place in the word": _since(not inside for inside in in_word),
        "the place in the sentence": _since(ends),
        "the place in the line": _since(c == "\n" for c in text),
        "vowels": (unicodedata.normalize("NFD", c)[0].lower() in _VOWELS for c in text),
        "spaces": map(str.isspace, text),
        "digits": map(str.isdigit, text),
        "a word's last letter": (now and not later for now, later in followed),
        "a sentence's end": ends,
        "being in quotes": _inside(text, '"“«「', '"”»」'),
        "being in brackets": _inside(text, "([{", ")]}"),
    }
    if any(map(str.islower, text)):
        found["capitals"] = map(str.isupper, text)
    return {name: np.fromiter(values, np.float32) for name, values in found.items()}


def _since(events: Iterable[bool]) -> Iterable[int]:
    counts = itertools.accumulate(events, lambda count, now: 0 if now else count + 1, initial=0)
    return itertools.islice(counts, 1, None)


def _inside(text: str, opening: str, closing: str) -> Iterable[bool]:
    """A line's end closes too, so that one stray mark does not turn the rest inside out."""
    inside = False
    for character in text:
        inside = character not in closing + "\n" if inside else character in opening
        yield inside
