"""Model → text at each temperature, and how much of it is copied."""

from pathlib import Path

from _stage import model_path, result, stage

from moby_rnn import storage
from moby_rnn.analysis.showcase import showcase
from moby_rnn.support.files import write_json, write_text
from moby_rnn.text.corpus import Corpus

with stage() as settings:
    model = storage.load(model_path(settings))
    shown = showcase(model, Corpus.load(result(settings, "corpus.ids")), settings)
    pages = [f"--- {label} ---\n{text}\n" for label, text in shown.texts.items()]
    write_text(result(settings, "samples.txt"), "\n".join(pages))
    write_json(result(settings, "sampled_symbols.json"), shown.symbol_counts)
    write_json(Path("metrics/samples.json"), shown.copying)
