"""One model's plots: what they show, and that they look the same everywhere."""

import csv
import warnings

import matplotlib as mpl
import numpy as np
import pytest
from click.testing import CliRunner
from conftest import NOVEL, RECIPES, TEXT, trained

import moby_rnn
from moby_rnn import MobyError
from moby_rnn.analysis import trace
from moby_rnn.analysis.properties import properties
from moby_rnn.cli.plot import plot as command
from moby_rnn.plots import hidden, run, style

CURVES = ["learning_curves", "accuracy_curves", "frequencies"]
HIDDEN = ["hidden_state", "hidden_units"]


def lines(figure):
    found = (line for axes in figure.axes for line in axes.lines)
    return {line.get_label(): line.get_xydata().tolist() for line in found}


def texts(axes):
    return [text.get_text() for text in axes.texts]


def test_labels_have_no_boxes_and_no_maths():
    symbols = "$x^$鲸\n\x07\U0010fffd"
    with warnings.catch_warnings():
        warnings.simplefilter("error")  # matplotlib warns of each glyph that it lacks
        shown = trace.Trace(r"$\oops$ 鲸", symbols, np.zeros((len(symbols), 3)), "activation")
        figure = hidden.heatmap(shown)
        figure.png()
    labels = texts(figure.axes[0])
    assert labels[:4] == list("$x^$")
    assert labels[4] in ("鲸", "U+9CB8")
    assert labels[5:] == ["↵", "U+0007", "U+10FFFD"]


@pytest.mark.parametrize("recipe", RECIPES)
def test_the_curves_are_the_history(recipe):
    history = trained(recipe).history
    learning = run.learning_curves(recipe, history)
    accuracy = run.accuracy_curves(recipe, history, {"split": "test", "bigram_accuracy": 0.3})
    rows = list(csv.DictReader(run.curves_csv(history).splitlines()))
    assert [float(row["val_bits_per_char"]) for row in rows] == pytest.approx(
        [row["val_bits_per_char"] for row in history], abs=1e-5
    )
    if recipe == "ngram":
        assert texts(learning.axes[0]) == ["no curve: the model is fitted in one pass"]
        return
    assert len(history) > 1
    assert lines(learning)["validation"] == [[r["chars"], r["val_bits_per_char"]] for r in history]
    assert any(name.startswith("training") for name in lines(learning))
    assert lines(accuracy)["next step"] == [[r["chars"], r["next_step_accuracy"]] for r in history]
    assert ("reconstruction" in lines(accuracy)) == ("rbm" in recipe)
    assert [text.xy[1] for text in accuracy.axes[0].texts] == [0.3]


@pytest.mark.parametrize("recipe", RECIPES)
def test_the_heatmap_shows_the_state_after_each_character(recipe):
    model = trained(recipe)
    ids = model._trained.alphabet.encode(TEXT)[:800]
    shown, found = trace.look_inside(model._trained, ids, 10**6, "a text")
    assert shown.text == model.normalise(TEXT)[792:800]
    assert shown.title.endswith("sequence 99 of a text")
    if recipe == "ngram":
        assert found is None
        assert shown.values[-1] == pytest.approx(model.next_probs(shown.text), abs=1e-6)
    else:  # the same units, in another order
        assert np.sort(shown.values) == pytest.approx(np.sort(model.states(shown.text)), abs=1e-5)


def test_correlations_are_pearsons(rng):
    a = rng.standard_normal((500, 3))
    b = np.column_stack([a[:, 0] * 1e-4 + 7, rng.standard_normal(500) - a[:, 1], np.ones(500)])
    found = trace.correlations(a, b)
    assert found[:, :2] == pytest.approx(np.corrcoef(a.T, b[:, :2].T)[:3, 3:], abs=1e-4)
    assert not found[:, 2].any()


def test_like_units_stand_together(rng):
    kinds = np.arange(30) % 3
    values = rng.standard_normal((400, 3))[:, kinds] + 0.5 * rng.standard_normal((400, 30))
    order = trace.by_similarity(values)
    assert sorted(order) == list(range(30))
    assert np.count_nonzero(np.diff(kinds[order])) == 2


def test_properties_of_a_text():
    found = {name: "".join(f"{x:.0f}" for x in v) for name, v in properties('Él (a2). "x"').items()}
    assert found["the place in the word"] == "120012000010"
    assert found["vowels"] == "100010000000"
    assert found["a word's last letter"] == "010001000010"
    assert found["being in brackets"] == "000111000000"
    assert found["being in quotes"] == "000000000110"
    assert found["the place in the sentence"] == "123456701234"


def test_planted_units_are_found_and_measured_on_other_text(rng):
    text, values = NOVEL[:8000], rng.standard_normal((8000, 40))
    known = properties(text)
    values[:, 7] -= 3 * known["vowels"]
    values[:, 21] += known["the place in the word"]
    values[:4000, 30] += 9 * known["capitals"][:4000]  # only where units are chosen
    found = trace.followers(text, values)
    by_name = {unit.name: unit for unit in found.units}
    assert (by_name["vowels"].unit, by_name["the place in the word"].unit) == (7, 21)
    expected = np.corrcoef(values[4000:, 7], known["vowels"][4000:])[0, 1]
    assert by_name["vowels"].correlation == pytest.approx(expected, abs=1e-4)
    assert by_name["capitals"].unit == 30
    assert abs(by_name["capitals"].correlation) < 0.1
    at = text.index(found.excerpt)
    assert by_name["vowels"].activation.tolist() == values[at : at + 80, 7].tolist()
    titles = [axes.get_title("left") for axes in hidden.telling_units(found).axes]
    assert f"Unit 7 and vowels: r = {expected:+.2f}" in titles
    assert trace.followers(text[:60], values[:60]).units == []


def test_the_bytes_depend_on_neither_matplotlibrc_nor_fonts(monkeypatch):
    model = trained("stack_rbm")._trained

    def drawn():
        figures = [
            run.learning_curves("stack_rbm", model.history),
            run.frequencies(model.alphabet.symbols, model.counts, {"E": 1}),
        ]
        return [(figure.png(), figure.svg()) for figure in figures]

    plain = drawn()
    monkeypatch.setattr(style, "_families", lambda: ["DejaVu Sans", "STIXGeneral"])
    theirs = {"lines.linewidth": 5, "font.family": ["serif"], "xtick.labelsize": 20}
    theirs |= {"text.hinting": "none", "savefig.bbox": "tight", "figure.facecolor": "red"}
    with mpl.rc_context(theirs):
        assert drawn() == plain
        assert {key: mpl.rcParams[key] for key in theirs} == theirs


def test_a_text_is_optional_and_titles_say_what_was_read():
    model = trained("gru")
    alone, other = model.plot(), model.plot(NOVEL[9000:12000] + "鲸", seq_idx=0)
    assert list(alone) == [*CURVES, *HIDDEN]
    assert alone["hidden_state"].axes[0].get_title("left").endswith("42 of a sample")
    assert other["confusion"].axes[0].get_title("left") == "Next-step guesses on the given text"
    shown = "".join(texts(other["hidden_state"].axes[0])).replace("␣", " ")
    assert shown == model.normalise(NOVEL[9000:9020]).lstrip()[:8]
    with pytest.raises(MobyError, match="no character that the model knows"):
        model.plot("鲸" * 2000)
    with pytest.raises(MobyError, match="column has no use without a text"):
        model.plot(column="a")


def test_plots_show_in_a_notebook():
    figure = run.learning_curves("gru", trained("gru").history)
    assert figure._repr_png_()[0] == figure.png()
    assert style.data_url(figure.png()) in style.Plots(curves=figure)._repr_html_()


def test_the_command_writes_each_plot_twice(tmp_path):
    moby_rnn.train(
        ["anna", "bob", "carla", "dan"] * 9, model="ngram", val_fraction=0, test_fraction=0
    ).save(tmp_path / "m.npz")
    done = CliRunner().invoke(command, [str(tmp_path / "m.npz"), "-o", str(tmp_path / "out")])
    expected = [f"{name}.{kind}" for name in CURVES + HIDDEN for kind in ("png", "svg")]
    assert done.stdout.split() == [str(tmp_path / "out" / name) for name in expected]
    assert b"<svg" in (tmp_path / "out/frequencies.svg").read_bytes()
