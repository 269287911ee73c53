"""What followed recent places that resemble this one, even if they differ here and there.

A tune repeats a bar with one note changed, and a table repeats a row, where an exact context is
lost at each difference. The place d characters back counts e^s / (d + horizon). Here s adds up
fade^a over each age a below 32 at which the two texts agree, and is `length` if they always do.
"""

from functools import cache

import numpy as np

from moby_rnn.kernels.arrays import exp
from moby_rnn.kernels.jit import kernel
from moby_rnn.models.mix.panel import Counter

AGES = 32


@cache
def likenesses(echo: Counter) -> np.ndarray:
    """(4, 256): a factor of e^s for each byte of the bits that say where the texts agree."""
    worth = np.cumprod([1, *[echo.fade / 100] * (AGES - 1)])
    bits = np.arange(256)[:, None] >> np.arange(8) & 1
    return exp((bits * worth.reshape(4, 1, 8)).sum(2) * (echo.length / worth.sum()))


def count_echoes(out: np.ndarray, texts: np.ndarray, window: int, echo: Counter) -> None:
    """For the last T inputs of texts (B, ·), add the counts to out (T, B, V)."""
    nearness = 1 / np.arange(echo.horizon + window, echo.horizon, -1, dtype=np.float32)
    _echo(out, texts, likenesses(echo), nearness, np.empty(window, np.uint32))


@kernel
def _echo(
    out: np.ndarray, texts: np.ndarray, likeness: np.ndarray, nearness: np.ndarray, bits: np.ndarray
) -> None:
    """`nearness` and `bits` are for each distance, the furthest first."""
    known, byte = texts.shape[1] - len(out), np.uint32(255)
    first, second, third, fourth = likeness[0], likeness[1], likeness[2], likeness[3]
    for b in range(len(texts)):
        text, begin = texts[b], max(0, known - AGES)
        opened, bits[:] = begin, 0
        while opened > max(0, begin - len(bits)) and text[opened] != out.shape[2]:
            opened -= 1
        for now in range(begin, len(text)):
            if text[now] == out.shape[2]:
                opened, bits[:] = now, 0
            reach = min(len(bits), now - opened)
            then, agree = text[now - reach : now + 1], bits[len(bits) - reach :]
            symbol, near = text[now], nearness[len(bits) - reach :]
            for d in range(reach):
                agree[d] = agree[d] << 1 | (then[d] == symbol)
            if now >= known:
                counts, after = out[now - known, b], then[1:]
                for d in range(reach):
                    x = np.uint32(agree[d])
                    weight = first[x & byte] * second[x >> np.uint32(8) & byte] * near[d]
                    weight *= third[x >> np.uint32(16) & byte] * fourth[x >> np.uint32(24)]
                    counts[after[d]] += weight
