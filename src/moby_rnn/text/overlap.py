"""Find passages that two texts share, from hashes of evenly spaced pieces of one of them.

Every place in the other text is tried, so a shared passage is found wherever it starts, if it is
as long as a piece and the stride between pieces.
"""

import numpy as np

from moby_rnn.text.alphabet import Alphabet, code_points
from moby_rnn.text.corpus import RADIX, among, blocks_of

PIECE = 50  # characters: two unrelated texts hardly ever share so many
_SHORTEST = 20  # a held-out text from this length up to a piece's is taken whole
_MOST_PIECES = 1 << 14  # behind an overlap, which is then known to within 0.01
_BLOCK = 1 << 15  # its hashes stay in the processor's cache


def pieces(alphabet: Alphabet, ids: np.ndarray, stride: int, width: int = PIECE) -> np.ndarray:
    """The hash of the piece at each multiple of `stride`: Σ code · R^place, in any alphabet."""
    codes, powers = code_points(alphabet.symbols), _powers(RADIX, width)
    starts = blocks_of(np.arange(0, len(ids) - width + 1, stride), _BLOCK)
    hashes = ((codes[ids[at[:, None] + np.arange(width)]] * powers).sum(axis=1) for at in starts)
    return np.concatenate([np.empty(0, np.uint64), *hashes])


def found(
    wanted: np.ndarray, alphabet: Alphabet, ids: np.ndarray, width: int = PIECE
) -> np.ndarray:
    """Whether the text has each of the `wanted` pieces, at any place."""
    known, codes = np.unique(wanted), code_points(alphabet.symbols).astype(np.uint64)
    hit, sieve = np.zeros(len(known), bool), np.zeros(1 << 20, bool)
    sieve[known >> 44] = True  # it spares most places a search
    powers, back = _powers(RADIX, _BLOCK + width), _powers(pow(RADIX, -1, 2**64), _BLOCK + 1)
    back *= np.uint64(RADIX)  # R^−place
    for start in range(0, len(ids) - width + 1 if len(known) else 0, _BLOCK):
        block = ids[start : start + _BLOCK + width - 1]
        sums = np.cumulative_sum(codes[block] * powers[: len(block)], include_initial=True)
        hashes = (sums[width:] - sums[:-width]) * back[: len(sums) - width]
        hashes = hashes[sieve[(hashes >> 44).view(np.int64)]]
        hit[np.searchsorted(known, hashes[among(hashes, known)])] = True
    return hit[np.searchsorted(known, wanted)]


def overlap(alphabet: Alphabet, held_out: np.ndarray, train: np.ndarray) -> float | None:
    """The share of the held-out text's pieces that the training text has; None if it has none."""
    width = max(_SHORTEST, min(PIECE, len(held_out)))
    wanted = pieces(alphabet, held_out, max(width, len(held_out) // _MOST_PIECES), width)
    return float(found(wanted, alphabet, train, width).mean()) if len(wanted) else None


def _powers(base: int, count: int) -> np.ndarray:
    """base¹, base², …, modulo 2⁶⁴."""
    return np.cumprod(np.full(count, base, np.uint64))
