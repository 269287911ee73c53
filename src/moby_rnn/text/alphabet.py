"""The symbols of a model, and the rule that turns any tidy text into their ids."""

import codecs
import re
import string
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from moby_rnn.support.errors import MobyError
from moby_rnn.text.decoding import tidied

MOBY_SYMBOLS = " !.?" + string.digits + string.ascii_uppercase
MAX_SYMBOLS = 65_535
OTHER_LETTERS_SHARE = 0.001  # above it, other letters and digits stay in a folded alphabet
MOST_ERASED = 0.2  # of the visible characters; folding takes under 0.05 of English prose
SENTENCE_ENDS = "。！？．｡।॥؟۔։።፧།။។៕᠃᙮܀܁܂᱾꓿꯫"
_CODE = np.dtype("<u4")
_JOINERS = "\u00ad\u200c\u200d\u2060"  # these and soft hyphens sit inside words
_SPACES, _LINE_ENDS = re.compile("  +"), re.compile("\n\n+")


def code_points(text: str) -> np.ndarray:
    return np.frombuffer(codecs.utf_32_le_encode(text, "surrogatepass")[0], _CODE)


def _upper(text: str) -> str:
    return unicodedata.normalize("NFC", text.upper())


def _is_mark(character: str) -> bool:
    selects_a_glyph = "VARIATION SELECTOR" in unicodedata.name(character, "")
    return unicodedata.category(character)[0] == "M" and not selects_a_glyph


def _is_visible(character: str) -> bool:
    return unicodedata.category(character) not in ("Cc", "Cf") and not character.isspace()


def _spared(counts: Counter[str]) -> set[str]:
    """What folding keeps of a text with these upper-case characters."""
    letters = {c for c in counts if c.isalnum()}
    others = sum(counts[c] for c in letters.difference(MOBY_SYMBOLS))
    if others <= OTHER_LETTERS_SHARE * sum(counts[c] for c in letters):
        return set(MOBY_SYMBOLS)
    return {*MOBY_SYMBOLS, *letters, *(c for c in counts if _is_mark(c) or c in SENTENCE_ENDS)}


class _Translation(dict[int, str | None]):
    """A table for `str.translate`, which asks its rule once about each character."""

    def __init__(self, rule: Callable[[str], str | None]) -> None:
        self.rule = rule

    def __missing__(self, code: int) -> str | None:
        return self.setdefault(code, self.rule(chr(code)))


@dataclass(frozen=True)
class Alphabet:
    """Ids run from 0 to V − 1. The id V stands for a character that the alphabet lacks."""

    symbols: str
    folded: bool
    lines: bool
    erased_share: float = field(default=0.0, compare=False)  # of the text that `learn` was given

    def __post_init__(self) -> None:
        if len(self) > MAX_SYMBOLS:
            raise MobyError(
                f"the text has {len(self):,} different characters and the limit is "
                f"{MAX_SYMBOLS:,}: remove the rarest ones"
            )

    @classmethod
    def learn(cls, blocks: Iterable[str], folded: bool, lines: bool, keep: str = "") -> "Alphabet":
        """The alphabet of a corpus of tidy text, with the symbols to `keep`: a parent model's."""
        counts: Counter[str] = Counter()
        for block in blocks:
            tally = np.bincount(code_points(_upper(block) if folded else block))
            counts.update({chr(code): int(tally[code]) for code in np.flatnonzero(tally)})
        symbols = {*(_spared(counts) if folded else counts), *keep, *"\n" * lines}
        visible = {c: count for c, count in counts.items() if _is_visible(c)}
        erased = sum(count for c, count in visible.items() if c not in symbols)
        return cls("".join(sorted(symbols)), folded, lines, erased / max(1, sum(visible.values())))

    def check_erased(self) -> None:
        """Refuse a corpus that folding would destroy."""
        if self.erased_share > MOST_ERASED:
            raise MobyError(
                f"folding would erase {self.erased_share:.1%} of the text's visible characters, "
                f"and the limit is {MOST_ERASED:.0%}: set alphabet=verbatim to keep them all"
            )

    def __len__(self) -> int:
        return len(self.symbols)

    @property
    def dtype(self) -> np.dtype:
        return np.min_scalar_type(len(self))

    @cached_property
    def restart(self) -> int:
        """The id after which the state is fresh: a list's line end, else -1."""
        return self.symbols.index("\n") if self.lines else -1

    @cached_property
    def space(self) -> int:
        """The id that folding makes of all that it erases, else -1."""
        return self.symbols.index(" ") if self.folded else -1

    def merges(self, last: Any, x: Any) -> Any:
        """Whether the id x is a separator that adds nothing to the one before it."""
        space, end = self.space, self.restart
        return (last == end) & (x == end) | ((last == end) | (last == space)) & (x == space)

    def union(self, other: "Alphabet") -> "Alphabet":
        return replace(self, symbols="".join(sorted({*self.symbols, *other.symbols})))

    def ids_in(self, other: "Alphabet") -> np.ndarray:
        """The id of each of our symbols in an alphabet that has them all."""
        return other.ids_of(self.symbols)

    def inputs(self, before: np.ndarray) -> np.ndarray:
        """What a model reads to predict the symbols that follow these ids."""
        return np.where(before == self.restart, len(self), before).astype(np.int32)

    def decode(self, ids: np.ndarray) -> str:
        return self._code_points[ids].tobytes().decode("utf-32-le", "surrogatepass")

    def ids_of(self, normalised: str) -> np.ndarray:
        return self._ids.take(code_points(normalised), mode="clip")

    def encode(self, text: str) -> np.ndarray:
        """An id for each character of `normalise(text)`."""
        return self.ids_of(self.normalise(text))

    def normalise(self, text: str) -> str:
        """Any text as the model sees it, with the spaces at its ends and its unknown letters."""
        return self._normalised(tidied(text), self._folds)

    def normalise_blocks(
        self, blocks: Iterable[str], *, trim: bool = True, training: bool = False
    ) -> Iterator[str]:
        """The same for tidy text, wherever its blocks are cut.

        `trim` treats the text as a whole document: no separator at either end, but a list's last
        line is closed. For `training`, folding makes a space of a letter that the alphabet lacks.
        """
        held, started = "", False  # a separator, which the next block may continue
        for block in blocks:
            text = self._normalised(held + block, self._training_folds if training else self._folds)
            body = text.rstrip(self.separators)
            held = text[len(body) :]
            if body:
                yield body.lstrip(self.separators) if trim and not started else body
                started = True
        if last := "\n" * (self.lines and started) if trim else held:
            yield last

    def encode_blocks(self, blocks: Iterable[str], *, trim: bool = False) -> Iterator[np.ndarray]:
        """The ids of a tidy text to train on."""
        return map(self.ids_of, self.normalise_blocks(blocks, trim=trim, training=True))

    def joined(self, blocks: Iterable[np.ndarray]) -> np.ndarray:
        return np.concatenate([np.empty(0, self.dtype), *blocks])

    def count_erased(self, text: str) -> int:
        """How many visible characters of a tidy text `normalise` leaves no trace of."""
        return len(_upper(text).translate(self._erased)) if self.folded else 0

    @cached_property
    def separators(self) -> str:
        """A run of these is read as one: a line end if it has one."""
        return " " * self.folded + "\n" * self.lines

    def _normalised(self, text: str, folds: _Translation) -> str:
        if self.folded:
            text = _SPACES.sub(" ", _upper(text).translate(folds))
        if self.folded and self.lines:
            text = text.replace(" \n", "\n").replace("\n ", "\n")
        return _LINE_ENDS.sub("\n", text) if self.lines and "\n\n" in text else text

    def _fold_for_training(self, character: str) -> str | None:
        return character if character in self.symbols else None if character in _JOINERS else " "

    def _fold(self, character: str) -> str | None:
        is_letter = character.isalnum() or _is_mark(character)
        return character if is_letter else self._fold_for_training(character)

    def _only_erased(self, character: str) -> str | None:
        return character if _is_visible(character) and self._fold(character) == " " else None

    @cached_property
    def _erased(self) -> _Translation:
        return _Translation(self._only_erased)

    @cached_property
    def _folds(self) -> _Translation:
        return _Translation(self._fold)

    @cached_property
    def _training_folds(self) -> _Translation:
        return _Translation(self._fold_for_training)

    @cached_property
    def _ids(self) -> np.ndarray:
        """By code point. The last entry stands for all that are higher."""
        codes = code_points(self.symbols)
        ids = np.full(codes.max(initial=0) + 2, len(self), self.dtype)
        ids[codes] = np.arange(len(self))
        return ids

    @cached_property
    def _code_points(self) -> np.ndarray:
        return code_points(self.symbols + "\ufffd")
