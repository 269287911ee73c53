"""The pipeline's plots for a model, without DVC."""

import logging
from collections import Counter
from typing import TYPE_CHECKING, Any

import numpy as np

from moby_rnn import recipes
from moby_rnn.analysis import metrics
from moby_rnn.api.model import Model, _read
from moby_rnn.api.training import held_out
from moby_rnn.scoring import scorer
from moby_rnn.support.errors import MobyError
from moby_rnn.text.reading import Source

if TYPE_CHECKING:
    from moby_rnn.plots.style import Plots

log = logging.getLogger(__name__)
_SAMPLES, _SAMPLE_LENGTH = 64, 256  # as in the sample stage
_OTHER_TEXT_CHARS = 200_000
_NOT_FOR_READING = "seq_idx", "random_seed", "sampler", "n_gibbs"


def plot(model: Model, text: Source | None = None, **settings: Any) -> "Plots":
    try:
        from moby_rnn.plots.model import Guesses, model_plots
    except ModuleNotFoundError as missing:
        raise MobyError(f"{missing.name} is missing: run pip install 'moby-rnn[plot]'") from None

    trained, alphabet = model._trained, model._trained.alphabet
    own = {key: trained.settings[key] for key in ("model", "random_seed")}
    chosen = recipes.build_settings(
        own | {k: settings[k] for k in _NOT_FOR_READING if k in settings}
    )
    reading = {key: value for key, value in settings.items() if key not in _NOT_FOR_READING}
    drawing: dict[str, Any] = {"sampler": chosen.sampler, "n_gibbs": chosen.n_gibbs}
    drawing |= {"seed": chosen.random_seed, "length": _SAMPLE_LENGTH}
    sample = "".join(model.generate_many(_SAMPLES, **drawing))
    drawn = Counter(sample)
    if text is None:
        for key in reading:
            raise MobyError(f"{key} has no use without a text: give one, or leave it out")
        return model_plots(trained, drawn, alphabet.ids_of(sample), chosen.seq_idx, "a sample")

    try:
        corpus, full = held_out(trained, text, **reading)
    except MobyError as reason:
        ids = _start_of(model, text, reading)
        log.info("the plots use this text as it is, with no held-out split: %s", reason)
        confusion, figures = metrics.Confusion.for_model(trained), None
        scorer.tally(confusion.watch(scorer.score(trained.predictor, alphabet, [ids])))
        source = guessed_on = "the given text"
    else:
        figures, confusion, _ = metrics.evaluate(trained, corpus, full)
        ids, source, guessed_on = (
            corpus.under(alphabet).train.ids,
            "the training text",
            "held-out text",
        )
    guesses = Guesses(alphabet.decode(confusion.shown), confusion.counts, guessed_on)
    return model_plots(trained, drawn, ids, chosen.seq_idx, source, figures, guesses)


def _start_of(model: Model, text: Source, reading: dict[str, Any]) -> np.ndarray:
    """The ids of a text's first characters that the model knows."""
    alphabet, start = model._trained.alphabet, ""
    for block in alphabet.normalise_blocks(_read(text, reading, lines=alphabet.lines)):
        if len(start := start + block) >= _OTHER_TEXT_CHARS:
            break
    ids = alphabet.ids_of(start[:_OTHER_TEXT_CHARS])
    if not (ids < len(alphabet)).any():
        raise MobyError("the text has no character that the model knows: give another, or none")
    return ids[ids < len(alphabet)]
