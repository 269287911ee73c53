"""Fit the n-gram by interpolated modified Kneser-Ney smoothing (Chen and Goodman, 1998).

    weight(c k) = (n(c k) − D[n(c k)]) / Σ n(c ·)         backoff(c) = Σ D[n(c ·)] / Σ n(c ·)

For the longest n-grams n is the count. For the others it is the number of different symbols seen
before them. Each length has three discounts D, for n = 1, 2 and 3 or more.
"""

from typing import NamedTuple

import numpy as np

from moby_rnn.models.ngram.trie import Ngram, Trie
from moby_rnn.support.machine import check_memory
from moby_rnn.text.alphabet import Alphabet

_BLOCK = 1 << 22
_BYTES_PER_NGRAM = 100  # at the peak of fitting


class Level(NamedTuple):
    """The n-grams of one length, in order."""

    keys: np.ndarray  # V · (index of its first n − 1 symbols in the level above) + last symbol
    counts: np.ndarray


def fit_ngram(alphabet: Alphabet, ids: np.ndarray, order: int) -> Ngram:
    symbols, newline = len(alphabet), alphabet.restart
    if alphabet.lines:
        ids = np.concatenate([np.array([newline], ids.dtype), ids])
    levels = _count(ids, symbols, order, newline)
    parents = [level.keys // symbols for level in levels]
    lasts = [level.keys % symbols for level in levels]
    shorter, firsts = [np.zeros_like(lasts[0])], [lasts[0]]
    for n in range(1, len(levels)):
        wanted = shorter[-1][parents[n]] * symbols + lasts[n]
        shorter.append(np.searchsorted(levels[n - 1].keys, wanted))
        firsts.append(firsts[-1][parents[n]])

    sizes = [1, *(len(level.keys) for level in levels)]
    weights, backoffs, fan_outs = [np.zeros(1)], [], []
    for n, level in enumerate(levels):
        counts = level.counts
        if n + 1 < len(levels):
            opens_line = (firsts[n] == newline) & (n > 0)  # nothing is ever seen before these
            counts = np.where(opens_line, counts, np.bincount(shorter[n + 1], None, len(counts)))
        cut = discounts(counts)[np.minimum(counts, 3)]
        total = np.bincount(parents[n], counts, sizes[n])
        freed = np.bincount(parents[n], cut, sizes[n])
        weights.append((counts - cut) / np.maximum(total, 1)[parents[n]])
        backoffs.append(np.where(total > 0, freed / np.maximum(total, 1), 1))
        fan_outs.append(np.bincount(parents[n], None, sizes[n]))

    starts = np.cumsum([0, *sizes])
    trie = Trie(
        np.concatenate([[0], *lasts]),
        np.cumsum(np.concatenate([[1], *fan_outs, np.zeros(sizes[-1], int)])),
        np.concatenate(
            [[0], *(start + index for start, index in zip(starts, shorter, strict=False))]
        ),
        np.concatenate(weights),
        np.concatenate([*backoffs, np.ones(sizes[-1])]),
    )
    # The fresh state is the start of a line in a list, and of a word in prose.
    opening = np.flatnonzero(lasts[0] == alphabet.symbols.find("\n" if alphabet.lines else " "))
    return Ngram(symbols, order, int(opening[0]) + 1 if len(opening) else 0, trie)


def discounts(counts: np.ndarray) -> np.ndarray:
    """D for n = 0, 1, 2 and 3 or more; fixed values where the text is too small to tell."""
    n = np.bincount(np.minimum(counts, 5), minlength=6)
    if n[1:5].all():
        k = np.arange(1, 4)
        estimate = k - (k + 1) * n[1] / (n[1] + 2 * n[2]) * n[k + 1] / n[k]
        if (estimate > 0).all():
            return np.array([0, *estimate])
    return np.array([0, 0.5, 1, 1.5])


def _distinct(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The different keys in order, each key's place among them, and their counts."""
    low = keys.min()
    if keys.max() - low > 2 * len(keys):
        return np.unique(keys, return_inverse=True, return_counts=True)
    counts = np.bincount(shifted := keys - low)  # a table is much quicker than a sort
    found = np.flatnonzero(counts)
    return found + low, (np.cumsum(counts > 0, dtype=np.int32) - 1)[shifted], counts[found]


def _count(ids: np.ndarray, symbols: int, order: int, newline: int) -> list[Level]:
    """Count the n-grams of each length. None runs on past the end of a list's line."""
    levels: list[Level] = []
    index = np.zeros(len(ids), np.int32)  # of the n-gram that starts at each offset, or -1
    for n in range(order):
        parts = []
        for start in range(0, len(ids) - n, _BLOCK):
            stop = min(start + _BLOCK, len(ids) - n)
            keys = index[start:stop].astype(np.int64) * symbols + ids[start + n : stop + n]
            if n >= 2:
                keys[ids[start + n - 1 : stop + n - 1] == newline] = -1
            unique, index[start:stop], counts = _distinct(keys)
            parts.append((slice(start, stop), unique, counts))
            held = sum(len(part[1]) for part in parts) + sum(len(level.keys) for level in levels)
            check_memory(held * _BYTES_PER_NGRAM, "lower order, or set num_seq")
        keys = np.sort(np.concatenate([[-1], *(unique for _, unique, _ in parts)]))
        keys = keys[1:][(keys[1:] != keys[:-1]) & (keys[1:] >= 0)]
        if not len(keys):
            break
        level = Level(keys, np.zeros(len(keys), np.int64))
        for span, unique, counts in parts:
            place = np.where(unique < 0, -1, np.searchsorted(keys, unique))
            level.counts[place[place >= 0]] += counts[place >= 0]
            index[span] = place[index[span]]
        levels.append(level)
    return levels
