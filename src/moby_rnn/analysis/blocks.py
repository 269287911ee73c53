"""Sums over consecutive blocks of held-out text, and the standard errors that they give.

Neighbouring characters are alike in difficulty, so an error computed from single characters would
be too small. Long blocks are nearly independent (the method of batch means).
"""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from moby_rnn.scoring.scorer import Scores

COLUMNS = "chars", "bits", "correct"
MOST_BLOCKS, SHORTEST = 64, 100
_BITS_PER_NAT = 1.4426950408889634


class Blocks:
    """The cuts depend on the length alone, so two models' blocks of one text are paired."""

    def __init__(self, chars: int) -> None:
        self.chars = chars
        count = min(chars, max(2, min(MOST_BLOCKS, chars // SHORTEST)))
        self.sums = np.zeros((count, len(COLUMNS)))

    def watch(self, pieces: Iterable[Scores]) -> Iterator[Scores]:
        done, count = 0, len(self.sums)
        for scores in pieces:
            block = np.arange(done, done + scores.ids.size) * count // self.chars
            bits = -scores.log_probs.ravel().astype(np.float64) * _BITS_PER_NAT
            for column, terms in enumerate((None, bits, (scores.guesses == scores.ids).ravel())):
                self.sums[:, column] += np.bincount(block, terms, count)
            done += scores.ids.size
            yield scores

    def errors(self) -> dict[str, float]:
        """Of a mean m = Σ s / Σ n over K blocks: √(K / (K − 1) · Σ (s − m·n)²) / Σ n."""
        count, (sizes, *columns) = len(self.sums), self.sums.T
        if count < 2:
            return {}
        gaps = (sums - math.fsum(sums) / self.chars * sizes for sums in columns)
        errors = (math.sqrt(count / (count - 1) * math.fsum(x * x)) / self.chars for x in gaps)
        return dict(zip(("bits_per_char_se", "next_step_accuracy_se"), errors, strict=True))


def blocks_csv(sums: np.ndarray) -> str:
    rows = (f"{chars:.0f},{bits:.4f},{correct:.0f}" for chars, bits, correct in sums)
    return "\n".join([",".join(COLUMNS), *rows, ""])
