import warnings

import numpy as np
import pytest
from conftest import RECIPES, TEXT, trained
from texts import prepare

import moby_rnn
from moby_rnn.analysis.trace import trace
from moby_rnn.plots import run, style
from moby_rnn.settings import Settings


def test_labels_have_no_boxes_and_no_maths():
    symbols = "$x^$鲸\n\x07\U0010fffd"
    with warnings.catch_warnings():
        warnings.simplefilter("error")  # matplotlib warns of each glyph that it lacks
        figure = run.hidden_trace(r"$\oops$", symbols, np.zeros((len(symbols), 3)), "activation")
        assert style.png(figure).startswith(b"\x89PNG")
    labels = [label.get_text() for label in figure.axes[0].get_xticklabels()]
    assert labels[4] in ("鲸", "U+9CB8")
    assert labels[5:] == ["↵", "U+0007", "U+10FFFD"]


@pytest.mark.parametrize("recipe", RECIPES)
def test_curves_and_trace_of_every_recipe(recipe):
    model = trained(recipe)
    curves = run.learning_curves(recipe, model.history)
    assert sum(len(axes.lines) for axes in curves.axes) >= 2 * bool(model.history)
    run.accuracy_curves(recipe, model.history, moby_rnn.evaluate(model, TEXT))
    assert run.curves_csv(model.history).count("\n") == 1 + len(model.history)
    inside = trace(model._trained, prepare([TEXT], Settings()), seq_idx=10**6)
    assert len(inside.text) == len(inside.values) == 8
    assert inside.text in model.normalise(TEXT)
