"""Model, metrics and samples → figures."""

import json
from pathlib import Path

import numpy as np
from _stage import model_path, result, stage

from moby_rnn import storage
from moby_rnn.analysis.trace import trace
from moby_rnn.plots import run
from moby_rnn.plots.style import png
from moby_rnn.support.files import write_bytes, write_text
from moby_rnn.text.corpus import Corpus

with stage() as settings:
    model = storage.load(model_path(settings))
    name, history, plots = model.settings["model"], model.history, Path("plots")
    metrics = json.loads(Path("metrics/eval.json").read_bytes())
    table = json.loads(result(settings, "confusion.json").read_bytes())
    drawn = json.loads(result(settings, "sampled_symbols.json").read_bytes())
    inside = trace(model, Corpus.load(result(settings, "corpus.ids")), settings.seq_idx)
    figures = {
        plots / "learning_curves.png": run.learning_curves(name, history),
        plots / "accuracy_curves.png": run.accuracy_curves(name, history, metrics),
        plots / "frequencies.png": run.frequencies(model.alphabet.symbols, model.counts, drawn),
        plots / "confusion.png": run.confusion_matrix(table["symbols"], np.array(table["counts"])),
        result(settings, "hidden_state.png"): run.hidden_trace(*inside),  # it quotes the corpus
    }
    for path, figure in figures.items():
        write_bytes(path, png(figure))
    write_text(plots / "curves.csv", run.curves_csv(history))
