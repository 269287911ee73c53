"""A trained model with everything that belongs to it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from moby_rnn.models.base import Storable
from moby_rnn.text.alphabet import Alphabet


@dataclass(frozen=True)
class Seen:
    """What a model was trained on, as hashes. The arrays cover its parents' texts too."""

    train_id: str  # the `text_id` of its own training text
    val_id: str  # and of its validation text
    tested: bool  # whether it had test text, and so was free to fit on validation text
    pieces: np.ndarray  # of running text, as in text/overlap.py
    strides: np.ndarray  # the characters that each piece stands for
    spared: np.ndarray  # those of a list's `items` that were never trained on


@dataclass(frozen=True)
class Trained:
    alphabet: Alphabet
    predictor: Storable
    settings: dict[str, Any]  # those that shaped it, with each `auto` as it was resolved
    history: list[dict[str, Any]]  # a row for each validation
    figures: dict[str, Any]
    counts: np.ndarray  # (V,), of each symbol in the training text
    items: np.ndarray  # the sorted hashes of a list's lines
    seen: Seen | None = None  # a file of format 1 has no such record
