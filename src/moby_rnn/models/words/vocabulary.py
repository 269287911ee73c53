"""The words of a text, and a reader's place among them.

A word is a run of letters and digits, and a piece is a word, which may be empty, with the character
that ends it. Words are sorted, so those that begin with the letters read so far are a range.
"""

from collections import Counter
from typing import NamedTuple, Self

import numpy as np

from moby_rnn.kernels.jit import inline, kernel

LONGEST, MOST_WORDS = 24, 16_000
ENDINGS = 2039  # the hashes of a word's last three letters, whatever their case
_SAMPLE = 6_000_000  # characters that the words are counted in: the latest
_BLOCK = 1 << 18

# A place is these numbers, and then the count of pieces that ended on the way to it.
FIRST, LAST, LENGTH, TAIL, OPENING, PIECES = range(6)
# A piece is its word, its ending, whether it opens with a capital or a digit, and its end.
PIECE = np.dtype([("word", np.int32, 3), ("end", np.int32)])
OPENINGS = 4


class Vocabulary(NamedTuple):
    """W words, of which the first is empty. The number W stands for any other."""

    spellings: np.ndarray  # (LONGEST + 1, W), each symbol's id plus 1, and 0 past the end
    letters: np.ndarray  # (V + 1,), a code that the cases of a letter share; 0 if it is none
    shapes: np.ndarray  # (V + 1,), from 1 to 3 for a small letter, a capital and a digit

    @classmethod
    def of(cls, ids: np.ndarray, letters: np.ndarray, shapes: np.ndarray) -> Self:
        """The commonest words that come twice or more. The rest teach how often a word is new."""
        ids = ids[-_SAMPLE:]
        codes = np.where(letters[ids] > 0, ids.astype("<u4") + 1, 0).astype("<u4")
        counts = Counter(codes.tobytes().decode("utf-32-le", "surrogatepass").split("\0"))
        often = [word for word, n in counts.most_common() if n > 1 and 0 < len(word) <= LONGEST]
        words = np.array(sorted(["", *often[:MOST_WORDS]]), f"U{LONGEST + 1}")
        spellings = words.view(np.uint32).reshape(len(words), -1).T
        return cls(spellings.astype(np.uint16, order="C"), letters, shapes)

    def checked(self, words: int, symbols: int) -> Self:
        """A file's vocabulary, which kernels will index by."""
        spellings, views = self.spellings, (self.letters, self.shapes)
        fits = (
            (spellings.dtype, spellings.shape) == (np.uint16, (LONGEST + 1, words))
            and all((view.dtype, view.shape) == (np.uint32, (symbols + 1,)) for view in views)
            and spellings.max() <= symbols
            and not (spellings[-1].any() or spellings[:, 0].any() or self.letters[-1])
            and np.all(self.shapes[self.letters > 0] < OPENINGS)
            and np.all(self.letters[spellings[spellings > 0] - 1])
            and not np.any(spellings[1:][spellings[:-1] == 0])
            and np.array_equal(np.unique(spellings, axis=1), spellings)
        )
        if not fits:
            raise ValueError("the words of the mix do not fit its symbols")
        return self

    @property
    def size(self) -> int:
        return self.spellings.shape[1]

    def fresh(self, streams: int) -> np.ndarray:
        """Places (B, ·) between words."""
        places = np.zeros((streams, PIECES + 1), np.int32)
        places[:, LAST] = self.size
        return places

    def walk(self, inputs: np.ndarray, place: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The places (T, B, ·) after the inputs (T, B), and the pieces (·, B) that they end.

        A stream with fewer pieces than another is padded. `start` ends a piece too.
        """
        places = np.empty((*inputs.shape, PIECES + 1), np.int32)
        pieces = np.zeros((*inputs.shape, 4), np.int32)
        _walk(places, pieces, inputs, place, self)
        return places, pieces[: places[-1, :, PIECES].max()].view(PIECE)[..., 0]

    def pieces(self, ids: np.ndarray) -> np.ndarray:
        """Those of a whole text."""
        place, found = self.fresh(1), []
        for start in range(0, len(ids), _BLOCK):
            places, pieces = self.walk(ids[start : start + _BLOCK, None].astype(np.int32), place)
            place = places[-1]
            found.append(pieces[:, 0].copy())
        return np.concatenate(found)

    def words(self) -> np.ndarray:
        """(W + 1, 3): each word as a piece has it."""
        spelt = self.spellings.T.astype(np.int32) - 1
        lengths = (spelt >= 0).sum(1, keepdims=True)
        text = np.where(spelt < 0, len(self.letters) - 1, spelt)[np.arange(LONGEST + 1) <= lengths]
        return np.vstack([self.pieces(text)["word"], np.array([self.size, 0, 0], np.int32)])


@inline
def is_word(place: np.ndarray, spellings: np.ndarray) -> bool:
    """Whether the letters so far spell a whole word, which is then the first of the range."""
    return bool(place[FIRST] < place[LAST] and spellings[place[LENGTH], place[FIRST]] == 0)


@inline
def _first_from(column: np.ndarray, low: int, high: int, code: int) -> int:
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if column[middle] < code else (low, middle)
    return low


@kernel
def _walk(
    places: np.ndarray, pieces: np.ndarray, inputs: np.ndarray, at: np.ndarray, known: Vocabulary
) -> None:
    size = known.spellings.shape[1]
    for b in range(inputs.shape[1]):
        old, count = at[b], 0
        for t in range(len(inputs)):
            x, new = inputs[t, b], places[t, b]
            if known.letters[x]:
                column = known.spellings[old[LENGTH]]
                new[FIRST] = _first_from(column, old[FIRST], old[LAST], x + 1)
                new[LAST] = _first_from(column, new[FIRST], old[LAST], x + 2)
                new[LENGTH] = min(old[LENGTH] + 1, LONGEST)
                new[TAIL] = (old[TAIL] << 10 | known.letters[x] & 1023) & (2**30 - 1)
                new[OPENING] = old[OPENING] or known.shapes[x]
            else:
                piece, count = pieces[count, b], count + 1
                piece[0] = old[FIRST] if is_word(old, known.spellings) else size
                piece[1], piece[2], piece[3] = old[TAIL] % ENDINGS, old[OPENING], x
                new[FIRST], new[LAST], new[LENGTH], new[TAIL], new[OPENING] = 0, size, 0, 0, 0
            new[PIECES], old = count, new


@kernel
def spell(
    out: np.ndarray, places: np.ndarray, odds: np.ndarray, ends: np.ndarray, spellings: np.ndarray
) -> None:
    """Add up, in out (T, B, V), the odds (·, B, W) of the words that each symbol would continue.

    A word that is complete shares its odds out as `ends` (T, B, V) has it.
    """
    for t in range(len(out)):
        for b in range(out.shape[1]):
            place, row = places[t, b], out[t, b]
            word, column, weights = place[FIRST], spellings[place[LENGTH]], odds[place[PIECES], b]
            whole = is_word(place, spellings)
            for k in range(len(row)):
                row[k] = weights[word] * ends[t, b, k] if whole else 0
            word += whole
            while word < place[LAST]:
                last, mass = _first_from(column, word, place[LAST], column[word] + 1), 0.0
                for weight in weights[word:last]:
                    mass += weight
                row[column[word] - 1], word = mass, last
