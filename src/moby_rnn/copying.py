"""How much of a sample is taken from the training text, so that memorising shows."""

import numpy as np

from .kernels.automaton import longest_common_run
from .text.alphabet import Alphabet, code_points
from .text.corpus import blocks_of

EXAMINED = 5000  # characters of each sample


def copying(alphabet: Alphabet, train: np.ndarray, samples: list[str]) -> list[dict[str, float]]:
    """For each sample, its longest run that the training text has, and its share of real words."""
    index = {symbol: number for number, symbol in enumerate(alphabet.symbols)}
    encoded = [np.array([index[c] for c in text[:EXAMINED] if c in index], int) for text in samples]
    letters = code_points("".join(c if c.isalnum() else " " for c in alphabet.symbols))

    def spaced(ids: np.ndarray) -> str:
        return letters[ids].tobytes().decode("utf-32-le")

    words = [spaced(ids).split() for ids in encoded]
    unseen, held = {word for each in words for word in each}, ""
    for block in blocks_of(train):
        whole, _, held = (held[-EXAMINED - 1 :] + spaced(block)).rpartition(" ")
        unseen.difference_update(whole.split())
    unseen.discard(held)

    reports = []
    for ids, each in zip(encoded, words, strict=True):
        report: dict[str, float] = {"longest_copy": longest_common_run(ids, train, len(alphabet))}
        if each:
            report["real_word_share"] = round(1 - sum(w in unseen for w in each) / len(each), 4)
        reports.append(report)
    return reports
