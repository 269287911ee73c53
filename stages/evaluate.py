"""Model and held-out text → metrics."""

from pathlib import Path

from _stage import model_path, result, stage

from moby_rnn import storage
from moby_rnn.analysis.blocks import blocks_csv
from moby_rnn.analysis.metrics import evaluate
from moby_rnn.recipes.held_out import checked
from moby_rnn.support.files import write_json, write_text
from moby_rnn.text.corpus import Corpus

with stage() as settings:
    model = storage.load(model_path(settings))
    corpus = checked(model, Corpus.load(result(settings, "corpus.ids")))
    figures, confusion, blocks = evaluate(model, corpus, settings)
    write_json(Path("metrics/eval.json"), figures)
    write_text(Path("plots/blocks.csv"), blocks_csv(blocks))
    table = {"symbols": model.alphabet.decode(confusion.shown), "counts": confusion.counts.tolist()}
    write_json(result(settings, "confusion.json"), table)
