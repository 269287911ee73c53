"""A trained model with everything that belongs to it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from moby_rnn.models.base import Storable
from moby_rnn.text.alphabet import Alphabet


@dataclass(frozen=True)
class Trained:
    alphabet: Alphabet
    predictor: Storable
    settings: dict[str, Any]  # those that shaped it, with each `auto` as it was resolved
    history: list[dict[str, Any]]  # a row for each validation
    figures: dict[str, Any]
    counts: np.ndarray  # (V,), of each symbol in the training text
    items: np.ndarray  # the sorted hashes of a list's lines
