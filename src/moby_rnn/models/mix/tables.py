"""What followed each expert's contexts in the training text.

A table is sorted entries, each 36 bits of a context's hash, 16 of a symbol and 12 of its count.
Tables are several times the size of the text, so a model file has the text instead.
"""

from typing import NamedTuple

import numpy as np

from moby_rnn.kernels.jit import inline, kernel
from moby_rnn.kernels.simd import prefetch
from moby_rnn.models.mix.contexts import describe
from moby_rnn.support import threads

_HASH, _SYMBOL = np.uint64(28), np.uint64(12)  # the bits below each
_SYMBOLS, _FULL, _ONE = np.uint64(2**16 - 1), np.uint64(2**12 - 1), np.uint64(1)


class Tables(NamedTuple):
    entries: np.ndarray  # (C, characters); what a table does not need is never touched
    starts: np.ndarray  # (C, buckets + 1), of the entries with the same top bits
    shift: np.uint64  # from a hash to its bucket
    floats: np.ndarray  # the entries, as `prefetch` takes them

    @classmethod
    def of(cls, text: np.ndarray, restart: int, experts: np.ndarray, views: np.ndarray) -> "Tables":
        ids, start = text.astype(np.uint16), views.shape[1] - 1
        inputs = np.roll(ids, 1)  # after a `start`, this text's opening would match every other's
        inputs[inputs == restart] = start
        bits = max(1, len(ids).bit_length() - 3)
        entries = np.empty((len(experts), len(ids)), np.uint64)
        starts = np.zeros((len(experts), 2**bits + 1), np.int32)
        tables = cls(entries, starts, np.uint64(64 - bits), entries.view(np.float32))

        def fill(e: int) -> None:
            pairs = np.empty(len(ids), np.uint64)
            _pair(pairs, inputs, ids, experts[e:], views)
            pairs.sort()
            _merge(entries[e], starts[e], pairs, tables.shift)

        trained = np.flatnonzero(experts["trained"]).tolist()
        threads.each(fill, trained, worth_it=len(ids) > 10_000)
        return tables


@kernel
def _pair(
    out: np.ndarray, inputs: np.ndarray, ids: np.ndarray, experts: np.ndarray, views: np.ndarray
) -> None:
    """An entry for each character, in the first expert's context."""
    describe(out, inputs, experts[0], views)
    for i in range(len(out)):
        out[i] = out[i] >> _HASH << _HASH | np.uint64(ids[i]) << _SYMBOL


@kernel
def _merge(entries: np.ndarray, starts: np.ndarray, pairs: np.ndarray, shift: np.uint64) -> None:
    """Count the sorted pairs. One that is too common for an entry takes several."""
    n = 0
    for pair in pairs:
        if n == 0 or entries[n - 1] ^ pair >= _FULL:
            entries[n] = pair
            n += 1
            starts[(pair >> shift) + _ONE] = n
        entries[n - 1] += _ONE
    for bucket in range(1, len(starts)):
        starts[bucket] = max(starts[bucket], starts[bucket - 1])


@inline
def look_up(out: np.ndarray, keys: np.ndarray, tables: Tables, e: int) -> None:
    """Add table e's counts for each of the keys (T,) to out (T, V)."""
    entries, starts = tables.entries[e], tables.starts[e]
    for key in keys:  # so that the waits for memory overlap
        prefetch(tables.floats[e], 2 * starts[key >> tables.shift])
    for t in range(len(keys)):
        key, bucket, counts = keys[t], keys[t] >> tables.shift, out[t]
        for entry in entries[starts[bucket] : starts[bucket + _ONE]]:
            if (entry ^ key) >> _HASH == 0:
                counts[entry >> _SYMBOL & _SYMBOLS] += np.float32(np.int32(entry & _FULL))
