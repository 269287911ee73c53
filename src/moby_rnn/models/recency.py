"""What followed the current context when it last occurred in the text being read.

Names and phrases recur within a chapter, and no model fitted beforehand can know them. The state is
the last WINDOW inputs, so a count only ever comes from characters before the one predicted.
"""

from typing import NamedTuple

import numpy as np

from ..kernels.jit import kernel

WINDOW = 16_384
LENGTHS = (2, 4, 7, 12)  # of the contexts that are matched
FADE = 0.8  # an occurrence counts this much less than the next more recent one
_FADED = 1e-3
_BUCKETS = 4096


class Pairs(NamedTuple):
    """Chains through the places where two symbols with the same hash end, latest first."""

    latest: np.ndarray  # (_BUCKETS,), 0 for none
    previous: np.ndarray  # for each place in the text


def recent_counts(
    inputs: np.ndarray, history: np.ndarray, symbols: int
) -> tuple[np.ndarray, np.ndarray]:
    """The counts (T, B, len(LENGTHS), V) after each of the inputs (T, B), and the new history."""
    text = np.concatenate([history, inputs.T], axis=1, dtype=np.int32)
    counts = np.zeros((*inputs.shape, len(LENGTHS), symbols), np.float32)
    pairs = Pairs(np.empty(_BUCKETS, np.int32), np.empty(text.shape[1], np.int32))
    _count(counts, np.ascontiguousarray(text), pairs, np.empty(len(LENGTHS)))
    return counts, text[:, -WINDOW:]


@kernel
def _count(counts: np.ndarray, text: np.ndarray, pairs: Pairs, weights: np.ndarray) -> None:
    steps, streams, _, start = counts.shape
    for b in range(streams):
        seen, first = text[b], 0  # `first` is just after the last restart
        for bucket in range(_BUCKETS):
            pairs.latest[bucket] = 0
        for now in range(len(seen)):
            if seen[now] == start:
                first = now + 1
            if now <= first:
                continue
            bucket = (seen[now - 1] * 61 + seen[now]) & (_BUCKETS - 1)
            then = pairs.previous[now] = pairs.latest[bucket]
            pairs.latest[bucket] = now
            t, oldest = now - (len(seen) - steps), max(first, now - WINDOW)
            if t < 0:
                continue
            for e in range(len(LENGTHS)):
                weights[e] = 1.0
            while then > oldest and weights[-1] > _FADED:
                length, most = 0, min(LENGTHS[-1], then - oldest + 1)
                while length < most and seen[then - length] == seen[now - length]:
                    length += 1
                for e in range(len(LENGTHS)):
                    if length >= LENGTHS[e] and weights[e] > _FADED:
                        counts[t, b, e, seen[then + 1]] += weights[e]
                        weights[e] *= FADE
                then = pairs.previous[then]
