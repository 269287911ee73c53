"""What followed each expert's contexts in the text being read.

Names and phrases recur within a chapter, and no model fitted beforehand can know them. The state is
just the latest inputs, so a count only ever comes from characters before the one predicted.

An index of those inputs saves work and never changes a result. It is wound back to where its text
and a stream's part, so a stream that goes on, or branches, pays only for what is new.
"""

from typing import Any, NamedTuple

import numpy as np

from moby_rnn.kernels.jit import inline, kernel
from moby_rnn.models.mix.contexts import CONTEXTS, REACH, describe
from moby_rnn.models.mix.tables import Tables, look_up

MOST_SLOTS = 32  # streams that each have an index; any more take turns at one
_SHIFT, _ECHO = np.uint64(40), CONTEXTS.index("echo")


class Index(NamedTuple):
    """For each slot and expert, chains through the places where contexts with like hashes end."""

    ends: np.ndarray  # (S,), of each slot's text
    text: np.ndarray  # (S, room)
    opened: np.ndarray  # (S, room), the place of the last `start`
    keys: np.ndarray  # (S, C, room)
    previous: np.ndarray  # (S, C, room), the next link; −1 for none
    latest: np.ndarray  # (S, C, buckets), the head of each chain, plus 1
    scratch: np.ndarray  # (room,)

    @classmethod
    def empty(cls, slots: int, experts: int, room: int) -> "Index":
        return cls(
            np.zeros(slots, np.int64),
            np.empty((slots, room), np.uint16),
            np.empty((slots, room), np.int32),
            np.empty((slots, experts, room), np.uint64),
            np.empty((slots, experts, room), np.int32),
            np.zeros((slots, experts, min(2**16, 1 << room.bit_length())), np.int32),
            np.empty(room, np.uint64),
        )

    def fit_for(self, texts: np.ndarray) -> "Index":
        """This index or a larger one: the kernel does not check its room."""
        (slots, experts, room), (streams, length) = self.keys.shape, texts.shape
        wanted = streams if streams <= MOST_SLOTS else 1
        if wanted <= slots and length <= room:
            return self
        return self.empty(wanted, experts, 2 * length + REACH)


def kept(texts: np.ndarray, window: int) -> np.ndarray:
    """As much of the texts (B, T) as experts need. Each cut costs a new index, so cuts are rare."""
    needed = window + REACH
    return texts[:, -needed:].copy() if texts.shape[1] > needed + needed // 2 else texts


@kernel
def count(
    out: np.ndarray,
    texts: np.ndarray,
    experts: np.ndarray,
    views: np.ndarray,
    tables: Tables,
    index: Index,
) -> None:
    """For the last T inputs of texts (B, ·), add counts to the last experts of out (T, B, E, V)."""
    known, first = texts.shape[1] - len(out), out.shape[2] - len(experts)
    for b in range(len(texts)):
        slot, text = b if len(texts) <= len(index.ends) else 0, texts[b]
        old, opened, same = index.text[slot], index.opened[slot], 0
        shared = min(index.ends[slot], known)
        while same < shared and old[same] == text[same]:
            same += 1
        for i in range(same, len(text)):
            old[i] = text[i]
            opened[i] = i if i == 0 or text[i] == out.shape[3] else opened[i - 1]
        for e in range(len(experts)):
            expert, keys = experts[e], index.scratch[: len(text)]
            if expert.context == _ECHO:
                continue
            begin = max(0, (same if expert.window else known) - REACH)
            describe(keys[begin:], text[begin:], expert, views)
            if expert.trained:
                look_up(out[:, b, first + e], keys[known:], tables, e)
            if expert.window:
                _chain(index, slot, e, keys, same)
                _recall(out[:, b, first + e], index, slot, e, expert, known)
        index.ends[slot] = len(text)


@inline
def _chain(index: Index, slot: int, e: int, fresh: np.ndarray, same: int) -> None:
    """Take the places from `same` on out of the chains, and put in those of the `fresh` keys."""
    keys, previous, latest = index.keys[slot, e], index.previous[slot, e], index.latest[slot, e]
    mask = np.uint64(len(latest) - 1)
    for i in range(index.ends[slot] - 1, same - 1, -1):
        latest[keys[i] >> _SHIFT & mask] = previous[i] + 1
    for i in range(same, len(fresh)):
        bucket = fresh[i] >> _SHIFT & mask
        keys[i], previous[i], latest[bucket] = fresh[i], latest[bucket] - 1, i + 1


@inline
def _recall(out: np.ndarray, index: Index, slot: int, e: int, expert: Any, known: int) -> None:
    """The n-th latest occurrence, d characters back, counts fade^n · horizon / (horizon + d)."""
    text, keys, previous = index.text[slot], index.keys[slot, e], index.previous[slot, e]
    horizon, fade = np.float32(expert.horizon), np.float32(expert.fade / 100)
    for now in range(known, known + len(out)):
        oldest, then = max(index.opened[slot, now], now - expert.window), previous[now]
        key, counts, weight, left = keys[now], out[now - known], np.float32(1), expert.most
        while then >= oldest and left:
            at = np.uint64(then)  # which spares the loop Python's tests for a negative index
            if keys[at] == key:
                distance = np.float32(now - then)
                nearness = horizon / (horizon + distance) if horizon else np.float32(1)
                counts[text[at + np.uint64(1)]] += weight * nearness
                weight, left = weight * fade, left - 1
            then = previous[at]
