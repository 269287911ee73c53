"""A corpus as ids, cut into training, validation and test text."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from moby_rnn.support.errors import MobyError
from moby_rnn.support.files import read_arrays, write_arrays
from moby_rnn.text.alphabet import Alphabet, code_points
from moby_rnn.text.reading import BLOCK


class Passage(NamedTuple):
    """Consecutive ids, and where they start in the corpus: a stack's position follows that."""

    ids: np.ndarray
    offset: int = 0

    def head(self, count: int | None) -> "Passage":
        return Passage(self.ids[:count], self.offset)


@dataclass(frozen=True)
class Corpus:
    alphabet: Alphabet
    ids: np.ndarray
    val_start: int
    test_start: int

    @classmethod
    def split(
        cls, alphabet: Alphabet, ids: np.ndarray, val_fraction: float, test_fraction: float
    ) -> "Corpus":
        """Hold out the end of a text, or shuffled whole lines of a list.

        The cuts depend on the text and the fractions alone, so that runs with other seeds or
        windows are scored on the same characters.
        """
        if val_fraction + test_fraction >= 1:
            raise MobyError("val_fraction and test_fraction leave no training text: lower them")
        total, unit = len(ids), "characters"
        if alphabet.lines:
            ids, ends = _shuffle_lines(ids, alphabet.restart)
            total, unit = len(ends), "lines"
        test = min(int(total * (1 - test_fraction) + 1e-6), total - (test_fraction > 0))
        val = int(total * (1 - val_fraction - test_fraction) + 1e-6)
        val = min(val, test - 1) if val_fraction else test
        if val < 2:
            raise MobyError(
                f"the text has {total} {unit} after normalising, too few to train on and to hold "
                "out from: use a longer text"
                + (", or alphabet=verbatim to keep all its characters" if alphabet.folded else "")
            )
        if alphabet.lines:
            val, test = int(ends[val - 1]), int(ends[test - 1])
        return cls(alphabet, ids, val, test)

    @property
    def train(self) -> Passage:
        return Passage(self.ids[: self.val_start])

    @property
    def validation(self) -> Passage:
        return Passage(self.ids[self.val_start : self.test_start], self.val_start)

    @property
    def test(self) -> Passage:
        return Passage(self.ids[self.test_start :], self.test_start)

    def under(self, alphabet: Alphabet) -> "Corpus":
        """The same text in the ids of a larger alphabet."""
        if alphabet == self.alphabet:
            return self
        return replace(self, alphabet=alphabet, ids=self.alphabet.ids_in(alphabet)[self.ids])

    def save(self, path: Path) -> None:
        header = {"alphabet": asdict(self.alphabet), "cuts": [self.val_start, self.test_start]}
        write_arrays(path, header, {"ids": self.ids})

    @classmethod
    def load(cls, path: Path) -> "Corpus":
        header, arrays = read_arrays(path)
        return cls(Alphabet(**header["alphabet"]), arrays["ids"], *header["cuts"])


def encode_document(
    blocks: Iterable[str], folded: bool, lines: bool
) -> tuple[Alphabet, np.ndarray]:
    """Learn the alphabet of a tidy text, and encode the text in it."""
    kept = list(blocks)
    alphabet = Alphabet.learn(kept, folded, lines)
    kept.reverse()  # popping frees each block once it is encoded
    remaining = (kept.pop() for _ in range(len(kept)))
    return alphabet, alphabet.joined(alphabet.encode_blocks(remaining, trim=True))


def prepare(blocks: Iterable[str], settings: Any) -> Corpus:
    """The preprocess and encode stages in one."""
    alphabet, ids = encode_document(blocks, settings.alphabet == "folded", settings.lines)
    return Corpus.split(alphabet, ids, settings.val_fraction, settings.test_fraction)


def blocks_of(ids: np.ndarray, size: int = BLOCK) -> Iterator[np.ndarray]:
    return (ids[start : start + size] for start in range(0, len(ids), size))


def count_symbols(ids: np.ndarray, symbols: int) -> np.ndarray:
    tallies = (np.bincount(block, minlength=symbols) for block in blocks_of(ids))
    return sum(tallies, np.zeros(symbols, np.int64))


def line_ends(ids: np.ndarray, newline: int) -> np.ndarray:
    """The offset just after each line."""
    return np.flatnonzero(ids == newline).astype(np.uint32) + 1


def line_hashes(alphabet: Alphabet, ids: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each whole line, whatever the alphabet: Σ code · R^place, for a fixed R."""
    ends, codes = line_ends(ids, alphabet.restart), code_points(alphabet.symbols + "\ufffd")
    hashes, start = [np.empty(0, np.uint64)], 0
    for group in blocks_of(ends, 1 << 16):
        lengths = np.diff(group, prepend=start).astype(np.int64)
        firsts = np.cumsum(lengths) - lengths
        place = np.arange(lengths.sum()) - np.repeat(firsts, lengths)
        powers = np.cumprod(np.full(lengths.max(), 0x9E3779B97F4A7C15, np.uint64))
        hashes.append(np.add.reduceat(codes[ids[start : group[-1]]] * powers[place], firsts))
        start = int(group[-1])
    return np.concatenate(hashes)


def text_id(alphabet: Alphabet, ids: np.ndarray) -> str:
    """Names a text together with its alphabet. Figures compare only where this is equal."""
    digest = hashlib.sha256(code_points(alphabet.symbols + "\0" * alphabet.lines).data)
    digest.update(np.ascontiguousarray(ids, alphabet.dtype).data)
    return "t" + digest.hexdigest()[:15]  # the letter keeps YAML and CSV from reading a number


def _shuffle_lines(ids: np.ndarray, newline: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the lines in a fixed random order, and their new ends."""
    ends = line_ends(ids, newline)
    lengths = np.diff(ends, prepend=np.uint32(0))
    order = np.arange(len(ends), dtype=np.uint32)
    np.random.RandomState(0).shuffle(order)  # this generator's stream never changes
    shuffled, done = np.empty_like(ids), 0
    for group in blocks_of(order, 1 << 16):
        sizes = lengths[group].astype(np.int64)
        source = np.repeat(ends[group] - np.cumsum(sizes), sizes) + np.arange(sizes.sum())
        shuffled[done : done + len(source)] = ids[source]
        done += len(source)
    return shuffled, np.cumsum(lengths[order], dtype=np.uint32)
