"""Ids → a model. Run it again after an interruption, and it resumes."""

import os
from pathlib import Path

from _stage import model_path, result, stage

from moby_rnn.privacy import refuse_exposed
from moby_rnn.text.corpus import Corpus
from moby_rnn.training.run import training

# DVC_ROOT is the main checkout, which outlives an experiment's temporary folder.
checkpoints = Path(os.environ.get("DVC_ROOT", "."), ".checkpoints")

with stage() as settings:
    refuse_exposed(Path(settings.init_from))
    corpus = Corpus.load(result(settings, "corpus.ids"))
    with training(corpus, settings, checkpoints, show_progress=True) as model:
        model.save(model_path(settings))
