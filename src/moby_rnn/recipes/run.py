"""One training run, from a corpus and settings to a trained model."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from moby_rnn.models.network import Network
from moby_rnn.models.trained import Trained
from moby_rnn.recipes import budget, held_out
from moby_rnn.recipes.curves import Callback
from moby_rnn.recipes.job import Job
from moby_rnn.recipes.registry import RECIPES
from moby_rnn.scoring import scorer
from moby_rnn.settings import Settings
from moby_rnn.support.errors import MobyError
from moby_rnn.text.corpus import Corpus, count_symbols, unigram_bits
from moby_rnn.text.splitting import FRACTIONS, fractions
from moby_rnn.training.checkpoints import claim, fingerprint
from moby_rnn.training.effort import MINUTE
from moby_rnn.training.plan import Gradient
from moby_rnn.training.supervisor import Supervisor

log = logging.getLogger(__name__)
_JUDGED_CHARS = 16_384  # at most; a short run is judged on less, which keeps it short
_KEYS = "model", "temporal_depth", "context_size", "minutes", "num_seq", "random_seed"
_USUAL_SIZES = {"context_size": 128, "layers": 1}


def inherited(parent: Trained) -> dict[str, Any]:
    """The settings that fix the parent's shape."""
    keys = RECIPES[parent.settings["model"]].inherited
    return {key: parent.settings[key] for key in keys if key in parent.settings}


def _with_sizes(settings: Settings, parent: Trained | None) -> tuple[Settings, tuple[str, ...]]:
    """Give each size that is `auto` its usual value, or the parent's. Name those left free."""
    values = asdict(settings.block) | {"context_size": settings.context_size}
    usual = {key: x for key, x in _USUAL_SIZES.items() if values.get(key) == "auto"}
    sizes = {key: parent.settings.get(key, x) if parent else x for key, x in usual.items()}
    width = sizes.pop("context_size", settings.context_size)
    settings = settings.but(context_size=width, block=replace(settings.block, **sizes))
    return settings, () if parent else tuple(usual)


def _within_minutes(job: Job) -> Job:
    """A model of several parts shares its minutes out itself."""
    settings = job.settings
    if settings.minutes and not isinstance(settings.block, Gradient):
        log.warning("the model is %s, so minutes has no effect", settings.model)
    elif settings.minutes and issubclass(job.recipe.model, Network):
        job = budget.sized(job, settings.minutes * MINUTE)
        phases = job.recipe.phases(job)
        budget.announce(job, budget.in_words(phases[0]), budget.work_of(phases))
    return job


@contextmanager
def training(
    corpus: Corpus,
    settings: Settings,
    parent: Trained | None,
    checkpoint_dir: Path | None,
    show_progress: bool,
    callback: Callback | None = None,
) -> Iterator[Trained]:
    """Train, resuming if possible. The checkpoints go once the block has saved the model."""
    settings, free = _with_sizes(settings, parent)
    shares = fractions(corpus.own, settings.val_fraction, settings.test_fraction)
    described: dict[str, Any] = dict(zip(FRACTIONS, shares, strict=True))
    described |= {key: getattr(settings, key) for key in _KEYS} | asdict(settings.block)
    described["alphabet"] = "folded" if corpus.alphabet.folded else "verbatim"
    described["lines"] = corpus.alphabet.lines
    parent_arrays = []
    if parent:
        for key, value in inherited(parent).items():
            if described.get(key) != value:
                raise MobyError(
                    f"init_from was trained with {key}={value} and this run has "
                    f"{described.get(key)}: set {key}={value} to continue from it"
                )
        corpus = held_out.for_child(parent, corpus.under(corpus.alphabet.union(parent.alphabet)))
        parent_arrays = list(parent.predictor.dump()[1].values())

    alphabet = corpus.alphabet
    train = corpus.train.head(
        settings.num_seq and max(2, settings.num_seq * settings.temporal_depth)
    )
    held_out.warn_of_overlap(corpus, len(train.ids))
    counts = count_symbols(train.ids, len(alphabet))
    layout = described, free, alphabet.symbols, corpus.val_start, corpus.test_start, corpus.own
    recipe = RECIPES[settings.model]
    key = fingerprint(recipe.source, layout, corpus.ids, *parent_arrays)
    with claim(checkpoint_dir, key) as checkpoints:
        supervisor = Supervisor(
            alphabet, train, corpus.validation, checkpoints, show_progress, on_row=callback
        )
        job = Job(recipe, settings, alphabet, train.ids, counts, parent, supervisor, free=free)
        predictor = recipe.fit(_within_minutes(job))
        job.note_validation(predictor, "val_bits_per_char")
        described |= {key: value for key, value in job.resolved.items() if key in described}
        history = supervisor.history
        figures = {"train_chars": len(train.ids), **job.figures}
        figures["chars_seen"] = history[-1]["chars"] if history else len(train.ids)
        items, seen = held_out.record(corpus, len(train.ids), parent)
        model = Trained(alphabet, predictor, described, history, figures, counts, items, seen)
        _warn_if_useless(model, corpus)
        yield model


def _warn_if_useless(model: Trained, corpus: Corpus) -> None:
    """Say so if the model does worse than one that knows only how common each symbol is."""
    name, passage = corpus.reported if len(corpus.reported[1].ids) else ("training", corpus.train)
    sample = passage.head(min(_JUDGED_CHARS, max(1024, model.figures["chars_seen"] // 64)))
    bits = scorer.exact(model.predictor, model.alphabet, sample).bits_per_char
    if bits > (unigram := unigram_bits(model.counts, sample.ids)) + 0.005:
        cures = {"order": "a lower order", "learning_rate": "another learning_rate or more epochs"}
        log.warning(
            "the model is worse than the unigram on %s text (%.2f against %.2f bits a character): "
            "try %s",
            name,
            bits,
            unigram,
            ", or ".join([*(cures[key] for key in cures if key in model.settings), "more text"]),
        )
