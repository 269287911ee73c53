"""What followed the current context when it last occurred in the text being read.

Names and phrases recur within a chapter, and no model fitted beforehand can know them. The state is
the last WINDOW inputs, so a count only ever comes from characters before the one predicted.
"""

from typing import NamedTuple

import numpy as np

from moby_rnn.kernels.jit import kernel
from moby_rnn.kernels.maths import fill

WINDOW = 16_384
LENGTHS = (2, 4, 7, 12)  # of the contexts that are matched
FADE = 0.8  # an occurrence counts this much less than the next more recent one
_FADED = 1e-3
_MOST_BUCKETS = 4096


class Recent(NamedTuple):
    """Each stream's text, with chains through the places where pairs with the same hash end."""

    text: np.ndarray  # (B, room)
    ends: np.ndarray  # (2,), of the text that is chained, and of all of it
    first: np.ndarray  # (B,), the place just after the last restart
    latest: np.ndarray  # (B, buckets), the head of each chain; 0 for none
    previous: np.ndarray  # (B, room), the next link
    weights: np.ndarray  # (len(LENGTHS),), scratch

    @classmethod
    def after(cls, history: np.ndarray, steps: int) -> "Recent":
        """With room for so many more steps, which the kernel does not check."""
        streams, known = history.shape
        text, previous = np.empty((2, streams, known + steps), np.int32)
        text[:, :known] = history
        buckets = min(_MOST_BUCKETS, 1 << (known + steps).bit_length())
        first, latest = np.zeros(streams, np.int64), np.zeros((streams, buckets), np.int32)
        return cls(text, np.array([0, known]), first, latest, previous, np.empty(len(LENGTHS)))

    def history(self) -> np.ndarray:
        return self.text[:, max(0, self.ends[1] - WINDOW) : self.ends[1]]


@kernel
def count_recent(out: np.ndarray, slot: int, inputs: np.ndarray, recent: Recent) -> None:
    """Read inputs (T, B), and write the counts for each length in out (N, E, V), from `slot`."""
    (steps, streams), start, weights = inputs.shape, out.shape[2], recent.weights
    chained, known = recent.ends[0], recent.ends[1]
    recent.ends[0] = recent.ends[1] = known + steps
    for b in range(streams):
        seen, latest, previous = recent.text[b], recent.latest[b], recent.previous[b]
        for t in range(steps):
            seen[known + t] = inputs[t, b]
            fill(out[t * streams + b][slot : slot + len(LENGTHS)], 0.0)
        for now in range(chained, known + steps):
            if seen[now] == start:
                recent.first[b] = now + 1
            if now <= recent.first[b]:
                continue
            bucket = (seen[now - 1] * 61 + seen[now]) & (len(latest) - 1)
            then = previous[now] = latest[bucket]
            latest[bucket] = now
            if now < known:
                continue
            counts, oldest = out[(now - known) * streams + b], max(recent.first[b], now - WINDOW)
            for e in range(len(LENGTHS)):
                weights[e] = 1.0
            while then > oldest and weights[-1] > _FADED:
                length, most = 0, min(LENGTHS[-1], then - oldest + 1)
                while length < most and seen[then - length] == seen[now - length]:
                    length += 1
                for e in range(len(LENGTHS)):
                    if length >= LENGTHS[e] and weights[e] > _FADED:
                        counts[slot + e, seen[then + 1]] += weights[e]
                        weights[e] *= FADE
                then = previous[then]
