"""Ids → a model. Run it again after an interruption, and it resumes."""

import logging
import os
from pathlib import Path

from _stage import model_path, result, stage

from moby_rnn import storage
from moby_rnn.recipes.curves import growing_csv
from moby_rnn.recipes.run import training
from moby_rnn.text.corpus import Corpus

# DVC_ROOT is the main checkout, which outlives an experiment's temporary folder.
checkpoints = Path(os.environ.get("DVC_ROOT", "."), ".checkpoints")

with stage() as settings:
    corpus = Corpus.load(result(settings, "corpus.ids"))
    logging.getLogger("moby_rnn").info("%s", corpus.describe())
    parent = storage.load_parent(settings.init_from, settings.model)
    watch = growing_csv(result(settings, "progress.csv"))
    with training(corpus, settings, parent, checkpoints, True, watch) as model:
        storage.save(model, model_path(settings))
