"""Training and evaluation, from what a user gives."""

import os
from pathlib import Path
from typing import Any

from moby_rnn import recipes, storage
from moby_rnn.analysis import metrics
from moby_rnn.api.model import Model, Place
from moby_rnn.models.trained import Trained
from moby_rnn.recipes.run import inherited, training
from moby_rnn.settings import NO_FILE, Settings
from moby_rnn.support.errors import MobyError
from moby_rnn.text.corpus import Corpus, prepare
from moby_rnn.text.reading import read_corpus, read_string


def train(
    text: Place | None = None,
    *,
    checkpoint_dir: Place | None = None,
    progress: bool = True,
    **settings: Any,
) -> Model:
    """Train on a string, or on the file or folder that a `pathlib.Path` names.

    The settings are the top-level keys of params.yaml and the keys of the chosen model's block.
    With a `checkpoint_dir`, the same call resumes after an interruption.
    """
    chosen = settings_for(settings)
    corpus = _corpus(
        settings.get("corpus") and Path(chosen.corpus) if text is None else text, chosen
    )
    with training(
        corpus,
        chosen,
        load_parent(chosen),
        Path(checkpoint_dir) if checkpoint_dir else None,
        progress,
    ) as done:
        return Model(done)


def evaluate(model: Model, text: Place, **settings: Any) -> dict[str, Any]:
    """The pipeline's metrics, given the text that the model was trained on."""
    own = model._trained.settings
    keys = "alphabet", "lines", "val_fraction", "test_fraction", "random_seed"
    chosen = recipes.build_settings({key: own[key] for key in keys} | settings)
    corpus = _corpus(text, chosen)
    if not set(corpus.alphabet.symbols) <= set(model.symbols):
        raise MobyError("this is not the text that the model was trained on: use model.score(text)")
    return metrics.evaluate(model._trained, corpus, chosen)[0]


def settings_for(values: dict[str, Any]) -> Settings:
    """Checked settings. With `init_from`, the model's shape defaults to that model's."""
    path = recipes.build_settings({"init_from": values.get("init_from")}).init_from
    if path == NO_FILE:
        return recipes.build_settings({"alphabet": "verbatim"} | values)
    parent = inherited(storage.load(Path(path)))
    if values.get("model", parent["model"]) != parent["model"]:
        return recipes.build_settings(values)  # training says what is wrong
    return recipes.build_settings(parent | values)


def _corpus(text: Place | None, settings: Settings) -> Corpus:
    if isinstance(text, os.PathLike):
        return prepare(read_corpus(Path(text), settings.encoding), settings)
    if not isinstance(text, str):
        raise MobyError(f"the text is {type(text).__name__}: give a str, or a pathlib.Path")
    if len(text) < 1000 and text.strip("./") and os.path.exists(text):
        raise MobyError(f"{text!r} names a file: pass pathlib.Path({text!r}), or the text itself")
    return prepare(read_string(text), settings)


def load_parent(settings: Settings) -> Trained | None:
    return None if settings.init_from == NO_FILE else storage.load(Path(settings.init_from))
