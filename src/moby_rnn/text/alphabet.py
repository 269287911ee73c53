"""The symbols of a model, and the rule that turns any tidy text into their ids."""

import string
import sys
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from moby_rnn.support.errors import MobyError
from moby_rnn.text.reading import read_string

MOBY_SYMBOLS = " !.?" + string.digits + string.ascii_uppercase
MAX_SYMBOLS = 65_535
OTHER_LETTERS_SHARE = 0.001  # above it, other letters and digits stay in a folded alphabet
MOST_ERASED = 0.2  # of the visible characters; folding takes under 0.05 of English prose
SENTENCE_ENDS = "。！？．｡।॥؟۔։።፧།။។៕᠃᙮܀܁܂᱾꓿꯫"
_UNSEEN, _INVISIBLE, _FOREIGN = -1, -2, -3  # marks in the table from code points to ids


def code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")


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

    @property
    def restart(self) -> int:
        """The id after which the state is fresh: a list's line end, else -1."""
        return self.symbols.index("\n") if self.lines else -1

    def union(self, other: "Alphabet") -> "Alphabet":
        return replace(self, symbols="".join(sorted({*self.symbols, *other.symbols})))

    def ids_in(self, other: "Alphabet") -> np.ndarray:
        """The id of each of our symbols in an alphabet that has them all."""
        return np.array([other._ids[symbol] for symbol in self.symbols], other.dtype)

    def inputs(self, before: np.ndarray) -> np.ndarray:
        """What a model reads to predict the symbols that follow these ids."""
        return np.where(before == self.restart, len(self), before).astype(np.int32)

    def decode(self, ids: np.ndarray) -> str:
        return self._code_points[ids].tobytes().decode("utf-32-le", "surrogatepass")

    def encode(self, text: str, *, mark_foreign: bool = False) -> np.ndarray:
        """The ids of any text, spaces at either end included."""
        return self.joined(self.encode_blocks(read_string(text), mark_foreign=mark_foreign))

    def normalise(self, text: str) -> str:
        """A text as the model sees it, one character for each id of `encode`."""
        ids = self.encode(text)
        known = ids < len(self)
        if known.all():
            return self.decode(ids)
        raw = code_points("".join(read_string(text)))  # verbatim: only line ends are merged
        codes = self._code_points[ids]
        codes[~known] = raw[self._look_up(raw) == len(self)]
        return codes.tobytes().decode("utf-32-le", "surrogatepass")

    def joined(self, blocks: Iterable[np.ndarray]) -> np.ndarray:
        return np.concatenate([np.empty(0, self.dtype), *blocks])

    def encode_blocks(
        self, blocks: Iterable[str], *, trim: bool = False, mark_foreign: bool = False
    ) -> Iterator[np.ndarray]:
        """The ids of tidy text, block by block.

        `trim` treats the text as a whole document: no separator at either end, but a list's last
        line is closed. Folding turns letters that the alphabet lacks into a space, unless
        `mark_foreign` asks for the unknown id.
        """
        held = np.empty(0, np.int32)  # a separator, which the next block may continue
        started = False
        for block in blocks:
            ids, _ = self._visible(block, mark_foreign)
            ids = self._merge_separators(np.concatenate([held, ids]))
            cut = len(ids) - int(self._separates[ids[-1:]].sum())
            ids, held = ids[:cut], ids[cut:]
            if trim and not started:
                ids = ids[int(self._separates[ids[:1]].sum()) :]
            if len(ids):
                started = True
                yield ids.astype(self.dtype)
        if trim:
            held = np.array([self.restart] if self.lines and started else [])
        if len(held):
            yield held.astype(self.dtype)

    def encode_lines(self, lines: list[str]) -> tuple[np.ndarray, np.ndarray]:
        """What `encode_blocks` with both options gives for each line, joined; and their lengths."""
        ids, codes = self._visible("\n".join(["", *lines, ""]), mark_foreign=True)
        ends = codes == ord("\n")
        blank = self._separates[ids] | ends
        line = np.cumsum(ends) - 1
        solid = np.flatnonzero(~blank)
        goes_on = np.diff(line[solid], append=len(lines)) == 0
        kept = ~blank
        kept[solid[goes_on] + 1] = True  # the first of a run of separators inside a line
        if self.lines:
            closing = solid[~goes_on] + 1
            kept[closing], ids[closing], line[closing] = True, self.restart, line[closing - 1]
        return ids[kept].astype(self.dtype), np.bincount(line[kept], minlength=len(lines))

    def _visible(self, text: str, mark_foreign: bool) -> tuple[np.ndarray, np.ndarray]:
        """The ids and code points of the characters that count, before separators are merged."""
        codes = code_points(_upper(text) if self.folded else text)
        ids = self._look_up(codes)
        if self.folded:
            ids[ids == _FOREIGN] = len(self) if mark_foreign else self._ids[" "]
            if not (visible := ids != _INVISIBLE).all():
                return ids[visible], codes[visible]
        return ids, codes

    def _merge_separators(self, ids: np.ndarray) -> np.ndarray:
        """Make each run of separators one: a line end if it has one."""
        if not len(ids) or not (self.folded or self.lines):
            return ids
        separator = self._separates[ids]
        first = np.concatenate([[True], ~(separator[1:] & separator[:-1])])
        merged = ids[first]
        if self.lines:
            merged[np.cumsum(first)[ids == self.restart] - 1] = self.restart
        return merged

    def _look_up(self, codes: np.ndarray) -> np.ndarray:
        ids = self._table[codes]
        unseen = ids == _UNSEEN
        if not unseen.any():
            return ids
        for code in np.unique(codes[unseen]):
            self._table[code] = self._classify(chr(code))
        return self._table[codes]

    def _classify(self, character: str) -> int:
        if character in self._ids or not self.folded:
            return self._ids.get(character, len(self))
        if character in "\u00ad\u200c\u200d\u2060":  # soft hyphens and joiners sit inside words
            return _INVISIBLE
        return _FOREIGN if character.isalnum() or _is_mark(character) else self._ids[" "]

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {symbol: index for index, symbol in enumerate(self.symbols)}

    @cached_property
    def _table(self) -> np.ndarray:
        return np.full(sys.maxunicode + 1, _UNSEEN, np.int32)

    @cached_property
    def _code_points(self) -> np.ndarray:
        return code_points(self.symbols + "\ufffd")

    @cached_property
    def _separates(self) -> np.ndarray:
        return np.isin(self._code_points, code_points(" " * self.folded + "\n" * self.lines))
