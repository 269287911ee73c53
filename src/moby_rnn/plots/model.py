"""All the plots of one trained model, for the pipeline, the command and the library alike."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from moby_rnn.analysis.trace import look_inside
from moby_rnn.models.trained import Trained
from moby_rnn.plots import hidden, run
from moby_rnn.plots.style import Plots

QUOTING = "hidden_state", "hidden_units"  # these show a passage of the text


class Guesses(NamedTuple):
    """Counts of (actual, guessed) for some symbols, and then for all the rest as one."""

    symbols: str
    counts: np.ndarray
    source: str = "held-out text"


def model_plots(
    model: Trained,
    drawn: Mapping[str, int],
    ids: np.ndarray,
    seq_idx: int,
    source: str = "the training text",
    metrics: Mapping[str, Any] | None = None,
    guesses: Guesses | None = None,
) -> Plots:
    """`drawn` counts the symbols of a sample. The hidden state is shown on the `source`'s `ids`."""
    name, history = model.settings["model"], model.history
    plots = Plots(
        learning_curves=run.learning_curves(name, history),
        accuracy_curves=run.accuracy_curves(name, history, dict(metrics or {})),
        frequencies=run.frequencies(model.alphabet.symbols, model.counts, dict(drawn)),
    )
    if guesses:
        plots["confusion"] = run.confusion_matrix(*guesses)
    trace, followers = look_inside(model, ids, seq_idx, source)
    plots.update(hidden_state=hidden.heatmap(trace), hidden_units=hidden.telling_units(followers))
    return plots
