"""A corpus as ids, cut into training, validation and test text."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from moby_rnn.support.files import read_arrays, write_arrays
from moby_rnn.text.alphabet import Alphabet, code_points
from moby_rnn.text.decoding import BLOCK

RADIX = 0x9E3779B97F4A7C15  # of the hashes in model files, so it can never change


class Passage(NamedTuple):
    """Consecutive ids, and where they start in the corpus: a stack's position follows that."""

    ids: np.ndarray
    offset: int = 0

    def head(self, count: int | None) -> "Passage":
        return Passage(self.ids[:count], self.offset)


class Own(NamedTuple):
    """Which held-out splits are texts of their own, and not cut from the corpus."""

    validation: bool = False
    test: bool = False


@dataclass(frozen=True)
class Corpus:
    alphabet: Alphabet
    ids: np.ndarray
    val_start: int
    test_start: int
    own: Own

    @classmethod
    def of(cls, alphabet: Alphabet, parts: Sequence[np.ndarray], own: Own) -> "Corpus":
        """From its training, validation and test text."""
        train, validation, _ = map(len, parts)
        return cls(alphabet, np.concatenate(parts), train, train + validation, own)

    @property
    def train(self) -> Passage:
        return Passage(self.ids[: self.val_start])

    @property
    def validation(self) -> Passage:
        offset = 0 if self.own.validation else self.val_start
        return Passage(self.ids[self.val_start : self.test_start], offset)

    @property
    def test(self) -> Passage:
        return Passage(self.ids[self.test_start :], 0 if self.own.test else self.test_start)

    @property
    def parts(self) -> list[np.ndarray]:
        return [self.train.ids, self.validation.ids, self.test.ids]

    @property
    def reported(self) -> tuple[str, Passage]:
        """The split that the metrics come from, and its name."""
        if len(self.test.ids):
            return "test", self.test
        return "validation" if len(self.validation.ids) else "none", self.validation

    def describe(self) -> str:
        restart, lines = self.alphabet.restart, self.alphabet.lines
        train, val, test = (len(line_ends(x, restart) if lines else x) for x in self.parts)
        unit = "items" if lines else "characters"
        return f"{train:,} {unit} to train on, {val:,} for validation and {test:,} for test"

    def under(self, alphabet: Alphabet) -> "Corpus":
        """The same text in the ids of a larger alphabet."""
        if alphabet == self.alphabet:
            return self
        return replace(self, alphabet=alphabet, ids=self.alphabet.ids_in(alphabet)[self.ids])

    def save(self, path: Path) -> None:
        header = {"alphabet": asdict(self.alphabet), "cuts": [self.val_start, self.test_start]}
        write_arrays(path, header | {"own": self.own}, {"ids": self.ids})

    @classmethod
    def load(cls, path: Path) -> "Corpus":
        header, arrays = read_arrays(path)
        alphabet, (val_start, test_start) = Alphabet(**header["alphabet"]), header["cuts"]
        return cls(alphabet, arrays["ids"], val_start, test_start, Own(*header["own"]))


def blocks_of(ids: np.ndarray, size: int = BLOCK) -> Iterator[np.ndarray]:
    return (ids[start : start + size] for start in range(0, len(ids), size))


def count_symbols(ids: np.ndarray, symbols: int) -> np.ndarray:
    tallies = (np.bincount(block, minlength=symbols) for block in blocks_of(ids))
    return sum(tallies, np.zeros(symbols, np.int64))


def unigram_bits(counts: np.ndarray, ids: np.ndarray) -> float:
    """The bits per character of a text under the counts (V,) of another, each raised by 1."""
    costs = -np.log2((counts + 1) / (counts + 1).sum())
    return float((count_symbols(ids, len(counts)) * costs).sum() / len(ids))


def line_ends(ids: np.ndarray, newline: int) -> np.ndarray:
    """The offset just after each line."""
    return np.flatnonzero(ids == newline).astype(np.uint32) + 1


def line_groups(ends: np.ndarray) -> Iterator[slice]:
    """Runs of whole lines, of about a block of characters each."""
    cuts = np.searchsorted(ends, np.arange(0, int(ends.max(initial=0)), BLOCK, dtype=np.uint32))
    return (slice(a, b) for a, b in pairwise([*cuts, len(ends)]) if a < b)


def line_hashes(alphabet: Alphabet, ids: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each whole line, whatever the alphabet: Σ code · R^place, for a fixed R."""
    ends, codes = line_ends(ids, alphabet.restart), code_points(alphabet.symbols + "\ufffd")
    hashes, start = [np.empty(0, np.uint64)], 0
    for group in (ends[lines] for lines in line_groups(ends)):
        lengths = np.diff(group, prepend=start).astype(np.int64)
        firsts = np.cumsum(lengths) - lengths
        place = np.arange(lengths.sum()) - np.repeat(firsts, lengths)
        powers = np.cumprod(np.full(lengths.max(), RADIX, np.uint64))
        hashes.append(np.add.reduceat(codes[ids[start : group[-1]]] * powers[place], firsts))
        start = int(group[-1])
    return np.concatenate(hashes)


def among(hashes: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Whether each hash is one of the sorted `known`."""
    if not len(known):
        return np.zeros(len(hashes), bool)
    return known.take(np.searchsorted(known, hashes), mode="clip") == hashes


def distinct(*hashes: np.ndarray) -> np.ndarray:
    """The different ones, sorted. For many, this is much quicker than `np.unique`."""
    ordered = np.sort(np.concatenate(hashes))
    return np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])


def text_id(alphabet: Alphabet, ids: np.ndarray) -> str:
    """Names a text together with its alphabet. Figures compare only where this is equal."""
    digest = hashlib.sha256(code_points(alphabet.symbols + "\0" * alphabet.lines).data)
    digest.update(np.ascontiguousarray(ids, alphabet.dtype).data)
    return "t" + digest.hexdigest()[:15]  # the letter keeps YAML and CSV from reading a number
