"""The difference between two models on one text, with its interval.

Hard passages are hard for both, so the difference is far surer than either figure. Neighbouring
characters are not independent, so it is blocks of text that are resampled.
"""

from typing import Any, NamedTuple

import numpy as np

from moby_rnn.support.errors import MobyError

CONFIDENCE = 0.95
_COLUMNS = {"bits_per_char": 1, "next_step_accuracy": 2}


class Side(NamedTuple):
    """A model, or several that differ only in their seed."""

    name: str
    metrics: list[dict[str, Any]]  # for each seed
    blocks: list[Any]  # for each seed, (K, 3): characters, bits and right guesses


def difference(a: Side, b: Side) -> list[dict[str, Any]]:
    """A record of A − B for each figure, averaged over seeds. The interval is over the text."""
    texts = {(figures["split"], figures.get("held_out_id")) for figures in a.metrics + b.metrics}
    if any(text is None for _, text in texts):
        raise MobyError(f"{a.name} or {b.name} has no held-out text: train with a test_fraction")
    if len(texts) > 1:
        raise MobyError(
            f"{a.name} and {b.name} were not scored on the same split of one text in one alphabet: "
            "train both with the same text settings"
        )
    if len(a.blocks[0]) < 2:
        raise MobyError("the held-out text is too short for an interval: hold out more")
    sides = {"a": a, "b": b}
    sums = {key: np.array(side.blocks, float) for key, side in sides.items()}  # (seeds, K, 3)
    chars, (split, held_out_id) = sums["a"][0, :, 0], texts.pop()
    records = []
    for metric, column in _COLUMNS.items():
        gaps = sums["a"][..., column].mean(0) - sums["b"][..., column].mean(0)
        gap, reach = float(_per_character(gaps, chars)), _reach(gaps, chars)
        record: dict[str, Any] = {"metric": metric, "difference": gap}
        record |= {"low": gap - reach, "high": gap + reach}
        for key, side in sides.items():
            by_seed = _per_character(sums[key][..., column], chars)
            record |= {
                key: side.name,
                f"{key}_value": float(by_seed.mean()),
                f"{key}_seeds": len(by_seed),
                f"{key}_seed_sd": float(by_seed.std(ddof=1)) if len(by_seed) > 1 else None,
                f"{key}_adapts": "frozen_bits_per_char" in side.metrics[0],
            }
        record |= {"split": split, "held_out_id": held_out_id}
        records.append(record | {"chars": int(chars.sum()), "blocks": len(chars)})
    return records


def _reach(gaps: np.ndarray, chars: np.ndarray) -> float:
    """Half the interval: the bootstrap's error, times Student's t.

    The bootstrap's own percentiles are too narrow when a short text gives few blocks.
    """
    from scipy import stats  # it takes half a second

    count, data = len(chars), (gaps, chars)
    drawn = stats.bootstrap(data, _per_character, paired=True, method="percentile", rng=0)
    error = drawn.standard_error * np.sqrt(count / (count - 1))
    return float(error * stats.t.ppf((1 + CONFIDENCE) / 2, count - 1))


def _per_character(sums: np.ndarray, chars: np.ndarray, axis: int = -1) -> np.ndarray:
    return sums.sum(axis) / chars.sum(axis)
