"""Model, metrics and samples → plots."""

import json
from pathlib import Path

import numpy as np
from _stage import model_path, result, stage

from moby_rnn import storage
from moby_rnn.plots.model import QUOTING, Guesses, model_plots
from moby_rnn.plots.run import curves_csv
from moby_rnn.support.files import write_bytes, write_text
from moby_rnn.text.corpus import Corpus

with stage() as settings:
    model = storage.load(model_path(settings))
    ids = Corpus.load(result(settings, "corpus.ids")).under(model.alphabet).train.ids
    metrics = json.loads(Path("metrics/eval.json").read_bytes())
    table = json.loads(result(settings, "confusion.json").read_bytes())
    drawn = json.loads(result(settings, "sampled_symbols.json").read_bytes())
    guesses = Guesses(table["symbols"], np.array(table["counts"]))
    plots = model_plots(model, drawn, ids, settings.seq_idx, metrics=metrics, guesses=guesses)
    for name, plot in plots.items():
        folder = settings.work_dir if name in QUOTING else "plots"
        write_bytes(Path(folder, f"{name}.png"), plot.png())
    write_text(Path("plots/curves.csv"), curves_csv(model.history))
