"""The figures of metrics/eval.json: see docs/metrics.md."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from moby_rnn.analysis.blocks import Blocks
from moby_rnn.models.base import Predictor
from moby_rnn.models.network import Network
from moby_rnn.models.ngram.kneser_ney import fit_ngram
from moby_rnn.models.rbm.gibbs import ClampedGibbs
from moby_rnn.models.trained import Trained
from moby_rnn.scoring import scorer
from moby_rnn.settings import Settings
from moby_rnn.support import threads
from moby_rnn.text.corpus import Corpus, Passage, text_id, unigram_bits
from moby_rnn.text.overlap import overlap

TRAIN_SAMPLE = 65_536  # characters behind train_bits_per_char
BIGRAM_SAMPLE = 10_000_000  # characters that the bigram baseline is fitted on
FRESH_CHARS, FRESH_STARTS = 8, 1024
CONFUSION_SYMBOLS = 40

Figures = dict[str, Any]


@dataclass
class Confusion:
    """Counts of (actual, guessed), for the commonest symbols and then for all the rest as one."""

    shown: np.ndarray  # their ids
    slot: np.ndarray  # (V,), each id's row
    counts: np.ndarray

    @classmethod
    def for_model(cls, model: Trained) -> "Confusion":
        shown = np.argsort(-model.counts, kind="stable")[:CONFUSION_SYMBOLS]
        slot = np.full(len(model.counts), len(shown))
        slot[shown] = np.arange(len(shown))
        return cls(shown, slot, np.zeros((len(shown) + 1,) * 2, np.int64))

    def watch(self, pieces: Iterable[scorer.Scores]) -> Iterator[scorer.Scores]:
        for scores in pieces:
            np.add.at(self.counts, (self.slot[scores.ids], self.slot[scores.guesses]), 1)
            yield scores


class Evaluation(NamedTuple):
    figures: Figures
    confusion: Confusion
    blocks: np.ndarray  # (K, 3): the characters, bits and right guesses of each held-out block


def evaluate(model: Trained, corpus: Corpus, settings: Settings) -> Evaluation:
    """Score the test split, or validation if there is none. `split` says which."""
    corpus, confusion = corpus.under(model.alphabet), Confusion.for_model(model)
    alphabet, predictor = model.alphabet, model.predictor
    train = corpus.train.head(model.figures["train_chars"])
    validation = corpus.validation.head(settings.pred_chars)
    split, whole = corpus.reported
    held_out = whole.head(settings.pred_chars)
    blocks = Blocks(len(held_out.ids))

    def bits(name: str, passage: Passage, by: Predictor = predictor) -> Callable[[], Figures]:
        return lambda: {name: scorer.exact(by, alphabet, passage).bits_per_char}

    def prediction() -> Figures:
        pieces = scorer.score(predictor, alphabet, [held_out.ids], held_out.offset)
        tally = scorer.tally(blocks.watch(confusion.watch(pieces)))
        figures = {"bits_per_char": tally.bits_per_char, "next_step_accuracy": tally.accuracy}
        figures |= blocks.errors()
        return figures | ({"val_bits_per_char": tally.bits_per_char} if split != "test" else {})

    def gibbs(rbm: Network) -> Figures:
        sampler = ClampedGibbs(rbm, model.counts, settings.n_gibbs, [settings.random_seed])
        return {"gibbs_accuracy": scorer.gibbs_accuracy(sampler, alphabet, held_out)}

    def reconstruction(rbm: Network) -> Figures:
        shown = whole.head(settings.eval_chars)
        return {"reconstruction_accuracy": scorer.reconstruction_accuracy(rbm, alphabet, shown)}

    def shared() -> Figures:
        share = overlap(alphabet, held_out.ids, train.ids)
        return {} if share is None else {"held_out_overlap": share}

    figures: Figures = {"parameters": predictor.parameters, "split": split}
    figures |= {name: model.figures[name] for name in model.figures if name != "val_bits_per_char"}
    jobs: list[Callable[[], Figures]] = []
    if len(held_out.ids):
        figures["held_out_id"] = text_id(alphabet, held_out.ids)
        if isinstance(predictor, Network) and predictor.is_rbm:
            jobs += [lambda: gibbs(predictor), lambda: reconstruction(predictor)]
        jobs += [prediction, lambda: _baselines(model, train, held_out)]
        jobs += [lambda: _from_fresh_state(model, held_out), shared]
        if hasattr(predictor, "frozen"):
            jobs.append(bits("frozen_bits_per_char", held_out, predictor.frozen()))
    if len(validation.ids):
        figures["val_id"] = text_id(alphabet, validation.ids)
    if split == "test" and len(validation.ids):
        jobs.append(bits("val_bits_per_char", validation))
    jobs.append(bits("train_bits_per_char", train.head(TRAIN_SAMPLE)))
    for part in threads.each(lambda job: job(), jobs):
        figures |= part
    rounded = {key: round(x, 6) if isinstance(x, float) else x for key, x in figures.items()}
    return Evaluation(dict(sorted(rounded.items())), confusion, blocks.sums)


def _baselines(model: Trained, train: Passage, held_out: Passage) -> Figures:
    bigram = fit_ngram(model.alphabet, train.ids[:BIGRAM_SAMPLE], order=2)
    tally = scorer.exact(bigram, model.alphabet, held_out)
    return {
        "random_accuracy": 1 / len(model.alphabet),
        "majority_accuracy": float(np.mean(held_out.ids == model.counts.argmax())),
        "unigram_bits_per_char": unigram_bits(model.counts, held_out.ids),
        "bigram_accuracy": tally.accuracy,
        "bigram_bits_per_char": tally.bits_per_char,
    }


def _from_fresh_state(model: Trained, held_out: Passage) -> Figures:
    """The cost of the first characters after a fresh state, at evenly spread word starts."""
    spaces = np.array([symbol.isspace() for symbol in model.alphabet.symbols])
    is_space = spaces[held_out.ids[: 1 - FRESH_CHARS]]
    starts = np.flatnonzero(is_space[:-1] & ~is_space[1:]) + 1
    if not len(starts):
        return {}
    count = min(FRESH_STARTS, scorer.piece_size(model.alphabet))
    starts = starts[:: -(-len(starts) // count)]
    columns = held_out.ids[starts + np.arange(FRESH_CHARS)[:, None]]
    tally = scorer.tally(scorer.score(model.predictor, model.alphabet, [columns]))
    return {"fresh_bits_per_char": tally.bits_per_char}
