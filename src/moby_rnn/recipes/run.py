"""One training run, from a corpus and settings to a trained model."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from moby_rnn.models.trained import Trained
from moby_rnn.recipes.job import Job
from moby_rnn.recipes.registry import RECIPES
from moby_rnn.settings import Settings
from moby_rnn.support import threads
from moby_rnn.support.errors import MobyError
from moby_rnn.text.corpus import Corpus, count_symbols, line_hashes
from moby_rnn.training.checkpoints import claim, fingerprint
from moby_rnn.training.supervisor import Supervisor

_KEYS = (
    "val_fraction",
    "test_fraction",
    "model",
    "temporal_depth",
    "context_size",
    "num_seq",
    "random_seed",
)


def inherited(parent: Trained) -> dict[str, Any]:
    """The settings that fix the parent's shape."""
    keys = RECIPES[parent.settings["model"]].inherited
    return {key: parent.settings[key] for key in keys if key in parent.settings}


@contextmanager
def training(
    corpus: Corpus,
    settings: Settings,
    parent: Trained | None,
    checkpoint_dir: Path | None,
    show_progress: bool,
) -> Iterator[Trained]:
    """Train, resuming if possible. The checkpoints go once the block has saved the model."""
    described = {key: getattr(settings, key) for key in _KEYS} | asdict(settings.block)
    described["alphabet"] = "folded" if corpus.alphabet.folded else "verbatim"
    described["lines"] = corpus.alphabet.lines
    parent_arrays = []
    if parent:
        for key, value in inherited(parent).items():
            if described.get(key) != value:
                raise MobyError(
                    f"{settings.init_from} was trained with {key}={value} and this run has "
                    f"{described.get(key)}: set {key}={value} to continue from it"
                )
        corpus = corpus.under(corpus.alphabet.union(parent.alphabet))
        parent_arrays = list(parent.predictor.dump()[1].values())

    alphabet = corpus.alphabet
    train = corpus.train.head(
        settings.num_seq and max(2, settings.num_seq * settings.temporal_depth)
    )
    counts = count_symbols(train.ids, len(alphabet))
    layout = described, alphabet.symbols, corpus.val_start, corpus.test_start
    recipe = RECIPES[settings.model]
    key = fingerprint(recipe.source, layout, corpus.ids, *parent_arrays)
    with claim(checkpoint_dir, key) as checkpoints:
        supervisor = Supervisor(alphabet, train, corpus.validation, checkpoints, show_progress)
        has_test_split = len(corpus.test.ids) > 0
        job = Job(recipe, settings, alphabet, train.ids, counts, has_test_split, parent, supervisor)
        with threads.serial_blas():
            predictor = recipe.fit(job)
            job.note_validation(predictor, "val_bits_per_char")
        described |= {key: value for key, value in job.resolved.items() if key in described}
        history = supervisor.history
        figures = {"train_chars": len(train.ids), **job.figures}
        figures["chars_seen"] = history[-1]["chars"] if history else len(train.ids)
        items = _items(corpus, parent)
        yield Trained(alphabet, predictor, described, history, figures, counts, items)


def _items(corpus: Corpus, parent: Trained | None) -> np.ndarray:
    if not corpus.alphabet.lines:
        return np.empty(0, np.uint64)
    hashes = line_hashes(corpus.alphabet, corpus.ids)
    if parent:
        hashes = np.concatenate([hashes, parent.items])
    hashes.sort()
    return hashes[np.concatenate([[True], hashes[1:] != hashes[:-1]])]
