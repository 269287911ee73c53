"""Scoring beside KenLM, in one run: `python -m benchmarks.against_kenlm [TRAIN [TEST]]`.

An n-gram of order 6 learns the lines of TRAIN, the novel by default, and KenLM loads its ARPA
export. Both score the lines of TEST, or else the last tenth of TRAIN's, which is then held out.
KenLM is given its input ready made, with a space between characters, and runs on one thread.
"""

import math
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import kenlm
import numpy as np

import moby_rnn
from moby_rnn.export.arpa import word
from moby_rnn.support import threads

NOVEL = Path(__file__).parents[1] / "data/moby.txt"
ROUNDS, STEPS, SHORT = 15, 5000, 10
LSTM_CHARS = 200_000  # to train on, since a step's time does not depend on the weights


def lines_of(path: Path) -> list[str]:
    return [line for line in path.read_text(encoding="utf-8").splitlines() if line]


def in_kenlm(model: moby_rnn.Model) -> Any:
    config = kenlm.Config()
    config.show_progress, config.arpa_complain = False, kenlm.ARPALoadComplain.NONE
    with tempfile.TemporaryDirectory() as folder:
        return kenlm.Model(str(model.export(Path(folder, "model.arpa"))[0]), config)


def sentence(line: str) -> str:
    return " ".join(map(word, line))


def our_steps(model: moby_rnn.Model, text: str) -> None:
    state = model.start()
    for character in text:
        state, _ = model.step(state, character)


def their_steps(model: Any, words: list[str]) -> None:
    model.BeginSentenceWrite(state := kenlm.State())
    for each in words:
        model.BaseScore(state, each, state := kenlm.State())


def seconds(*runners: Callable[[], object]) -> list[float]:
    """The median time of each. They take turns, so that a busy machine slows them alike."""
    times: list[list[float]] = [[] for _ in runners]
    for _ in range(ROUNDS):
        for runner, taken in zip(runners, times, strict=True):
            start = time.perf_counter()
            runner()
            taken.append(time.perf_counter() - start)
    return [statistics.median(taken) for taken in times]


def main(train_path: Path = NOVEL, test_path: Path | None = None) -> None:
    train = lines_of(train_path)
    cut = len(train) * 9 // 10
    train, test = (train, lines_of(test_path)) if test_path else (train[:cut], train[cut:])
    settings: Any = {"alphabet": "verbatim", "progress": False}
    ngram = moby_rnn.train("\n".join(train), model="ngram", order=6, lines=True, **settings)
    lstm = moby_rnn.train("\n".join(train)[:LSTM_CHARS], model="lstm", epochs=1, **settings)
    known = set(ngram.symbols)
    test = [line for line in test if known.issuperset(line)]  # the two charge for others unalike
    rival, sentences = in_kenlm(ngram), list(map(sentence, test))
    expected = np.array([rival.score(each) for each in sentences]) * math.log(10)
    np.testing.assert_allclose(ngram.score_many(test), expected, rtol=1e-4)

    chars, text = sum(map(len, test)) + len(test), "".join(test)[:STEPS]
    words, shorts = list(map(word, text)), [line[:SHORT] for line in test[:STEPS]]
    short_sentences = list(map(sentence, shorts))
    print("| Work | Ours | KenLM |\n|---|--:|--:|")
    ours, theirs = seconds(
        lambda: ngram.score_many(test), lambda: list(map(rival.score, sentences))
    )
    print(
        f"| `score_many`, n-gram, {threads.count()} threads (characters a second) "
        f"| {chars / ours / 1e6:.1f}M | {chars / theirs / 1e6:.1f}M |"
    )
    ours, theirs = seconds(
        lambda: [ngram.score_many([short]) for short in shorts],
        lambda: list(map(rival.score, short_sentences)),
    )
    print(
        f"| `score_many` of one string of {SHORT} characters, n-gram "
        f"| {ours / len(shorts) * 1e6:.1f} µs | {theirs / len(shorts) * 1e6:.2f} µs |"
    )
    times = seconds(
        lambda: our_steps(ngram, text),
        lambda: their_steps(rival, words),
        lambda: our_steps(lstm, text),
    )
    ours, theirs, recurrent = (taken / len(text) * 1e6 for taken in times)
    print(f"| One `step`, n-gram | {ours:.1f} µs | {theirs:.2f} µs |")
    print(f"| One `step`, LSTM of width 128 | {recurrent:.1f} µs | |")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
