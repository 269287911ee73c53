"""How much of a sample is taken from the training text, so that memorising shows."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from moby_rnn.analysis.automaton import longest_common_run
from moby_rnn.support import threads
from moby_rnn.text.alphabet import Alphabet, code_points
from moby_rnn.text.corpus import blocks_of

EXAMINED = 5000  # characters of each sample


def copying(alphabet: Alphabet, train: np.ndarray, samples: list[str]) -> list[dict[str, float]]:
    """For each sample, its longest run that the training text has, and its share of real words."""
    index = {symbol: number for number, symbol in enumerate(alphabet.symbols)}
    encoded = [np.array([index[c] for c in text[:EXAMINED] if c in index], int) for text in samples]
    jobs: list[Callable[[], Any]] = [partial(_real_word_shares, alphabet, train, encoded)]
    jobs += [partial(longest_common_run, ids, train, len(alphabet)) for ids in encoded]
    shares, *runs = threads.each(lambda job: job(), jobs)
    return [
        {"longest_copy": run} | ({} if share is None else {"real_word_share": share})
        for run, share in zip(runs, shares, strict=True)
    ]


def _real_word_shares(
    alphabet: Alphabet, train: np.ndarray, samples: list[np.ndarray]
) -> list[float | None]:
    """None for a sample with no words."""
    letters = code_points("".join(c if c.isalnum() else " " for c in alphabet.symbols))

    def spaced(ids: np.ndarray) -> str:
        return letters[ids].tobytes().decode("utf-32-le")

    words = [spaced(ids).split() for ids in samples]
    unseen, held = {word for each in words for word in each}, ""
    for block in blocks_of(train):
        whole, _, held = (held[-EXAMINED - 1 :] + spaced(block)).rpartition(" ")
        unseen.difference_update(whole.split())
    unseen.discard(held)
    return [
        round(1 - sum(word in unseen for word in each) / len(each), 4) if each else None
        for each in words
    ]
