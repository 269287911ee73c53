"""Ranking runs, the report, and paired differences."""

import base64
import csv
import itertools
import json
from html.parser import HTMLParser

import numpy as np
import pytest
from click.testing import CliRunner
from conftest import TEXT, trained
from matplotlib.text import Text

import moby_rnn
from moby_rnn import MobyError
from moby_rnn.analysis.paired import Side, difference
from moby_rnn.cli.experiments import compare
from moby_rnn.experiments import tables
from moby_rnn.experiments.boards import as_side, rank
from moby_rnn.experiments.plots import board_plots
from moby_rnn.experiments.report import write_report
from moby_rnn.experiments.results import Run


def make(name, val, test=2.0, figures=(), sources="code", samples="", **params):
    params = {"corpus": "c", "alphabet": "folded", "model": "gru", "random_seed": 0} | params
    metrics = {"split": "test", "held_out_id": "a", "val_id": "v", "bits_per_char": test}
    metrics |= {"bits_per_char_se": 0.05, "parameters": 10, "chars_seen": 100}
    metrics |= {"bigram_accuracy": 0.3, "majority_accuracy": 0.2, "next_step_accuracy": 0.4}
    metrics |= ({"val_bits_per_char": val} if val else {}) | dict(figures)
    return Run(name, params, sources, metrics, [(50, 3.0), (100, 2.5)], samples)


def column(board, heading):
    headings, *rows = tables.rows(board)
    return [row[headings.index(heading)] for row in rows]


def names(boards):
    return [[entry.name for entry in board.entries] for board in boards]


def test_seeds_are_joined_and_ranked_by_validation():
    (board,) = rank(
        [
            make("x-seed0", 2.0, 2.0, width=1),
            make("x-seed1", 3.0, 3.0, width=1, random_seed=1),
            make("repeat", 2.0, 2.0, width=1),
            make("wide", 2.4, 9.0, width=2),
            make("edited", 2.6, 1.0, width=1, sources="other code"),
        ]
    )
    assert column(board, "run") == ["wide", "x", "edited"]
    assert column(board, "seeds") == ["1", "2", "1"]
    assert column(board, "validation bpc") == ["2.400", "2.500", "2.600"]
    assert column(board, "test bpc") == ["9.000 ± 0.050", "2.500 ± 0.050", "1.000 ± 0.050"]
    assert column(board, "seed sd") == ["", "0.707", ""]
    assert column(board, "differs in") == ["width=2", "width=1", "width=1"]


def test_unlike_figures_never_share_a_board():
    boards = rank(
        [
            make("tested", 2.0),
            make("validated", 1.0, figures={"split": "validation"}),  # on the others' test text
            make("other-test", 1.0, figures={"held_out_id": "b"}),
            make("other-validation", 1.0, figures={"val_id": "w"}),
            make("z", None, 1.0, figures={"val_id": None}, width=1),
            make("y", None, 2.0, figures={"val_id": None}, width=2),
        ]
    )
    assert names(boards) == [
        ["y", "z"],
        ["tested"],
        ["validated"],
        ["other-test"],
        ["other-validation"],
    ]
    assert "#" not in tables.rows(boards[0])[0]
    assert "test bpc" not in tables.as_text(boards[2])


def test_a_model_with_an_advantage_is_marked():
    adapting = make("a", 1.0, figures={"frozen_bits_per_char": 2.25}, width=1)
    boards = rank([adapting, make("m", 2.0, model="mix"), make("g", 3.0)])
    assert column(boards[0], "learns as it reads") == ["adapts; 2.250 frozen", "", ""]
    assert column(boards[0], "validation bpc") == ["1.000", "2.000", "3.000"]
    rows = list(csv.DictReader(tables.as_csv(tables.records(boards)).splitlines()))
    assert [(row["adapts"], row["frozen_bits_per_char"]) for row in rows[:2]] == [
        ("True", "2.25"),
        ("False", ""),
    ]


def test_text_stays_text_in_a_spreadsheet():
    words = ["=1+1", "@x", "-2", " +3", "007", "1e5", "3-4", 'plain, "quoted"\nline', "2000_lines"]
    boards = rank([make("r", n + 1, seed_text=word, rate=-0.5) for n, word in enumerate(words)])
    rows = list(csv.DictReader(tables.as_csv(tables.records(boards)).splitlines(keepends=True)))
    assert [row["seed_text"] for row in rows] == ["'" + word for word in words[:7]] + words[7:]
    assert (rows[1]["rank"], rows[1]["val_bits_per_char"], rows[1]["rate"]) == ("2", "2", "-0.5")


def test_each_swept_setting_gets_a_line_through_runs_that_differ_in_it_alone():
    grid = itertools.product([64, 8], ["adam", "muon"])
    runs = [make(f"{w}{o}", 10 / w + len(o) + (o == "muon"), width=w, optimizer=o) for w, o in grid]
    lone = make("lone", 9.0, width=3, optimizer="sgd", corpus="d")
    plots = board_plots(*rank([*runs, lone]))
    assert {name for name in plots if name.startswith("against")} == {
        "against_width",
        "against_optimizer",
    }
    figure = plots["against_width"]
    assert [line.get_xydata().tolist() for line in figure.axes[0].lines] == [
        [[8, 5.25], [64, 4.15625]],
        [[8, 6.25], [64, 5.15625]],
    ]
    assert [text.get_text() for text in figure.legends[0].texts] == [
        "optimizer=adam",
        "optimizer=muon",
    ]
    for name in ("learning_curves", "against_width"):
        assert plots[name].axes[0].get_title("left").endswith("validation split")


def test_runs_with_no_curves_get_no_empty_plot():
    run = make("counts", 2.0)
    run.curve.clear()
    assert "learning_curves" not in board_plots(*rank([run]))


def crowd(count):
    shown = [
        {"reconstruction_accuracy": 0.99, "next_step_accuracy": 0.4 + n / 300} for n in range(count)
    ]
    runs = [
        make(f"CD-{n}_through_time", n + 1, figures=shown[n], sources=str(n)) for n in range(count)
    ]
    return board_plots(*rank(runs))["reconstruction_against_prediction"]


def test_few_points_are_labelled_where_they_stand_and_many_get_a_legend():
    figure = crowd(6)
    figure.png()
    axes = figure.axes[0]
    labels = [text for text in axes.texts if text.get_text().startswith("CD")]
    assert [(text.get_text(), text.xy) for text in labels] == [
        (f"CD-{n} through time", (0.99, 0.4 + n / 300)) for n in range(6)
    ]
    boxes = [Text.get_window_extent(text) for text in labels]
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    assert all(axes.bbox.contains(*box.min) and axes.bbox.contains(*box.max) for box in boxes)
    assert not figure.legends
    assert len(crowd(25).legends[0].texts) == 20


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_whole_page_is_inert_and_self_contained(tmp_path):
    odd = "</pre><script>alert(1)</script> $\\x$"
    runs = [make(odd + "1", 2.0, samples=odd + "2", corpus="<b>c")]
    runs.append(make("last", 2.0, figures={"split": "validation"}, samples=odd + "3"))
    page = Page(write_report(rank(runs), tmp_path).read_text(encoding="utf-8"))
    assert not page.tags & {"script", "b", "link", "iframe"}
    assert all(text in page.text for text in (odd + "1", odd + "2", odd + "3", "<b>c, folded"))
    assert "url(" not in page.text
    pictures = sorted(tmp_path.glob("*.png"))
    assert len(pictures) == 6
    embedded = [
        base64.b64decode(link.removeprefix("data:image/png;base64,")) for link in page.links
    ]
    assert sorted(embedded) == sorted(path.read_bytes() for path in pictures)
    for path in pictures:
        assert not Page(path.with_suffix(".svg").read_text(encoding="utf-8")).tags & {"script", "b"}


def side(name, *bits, text="a"):
    blocks = [np.column_stack([np.full(len(x), 100), x, np.full(len(x), 40)]) for x in bits]
    return Side(name, [{"split": "test", "held_out_id": text}] * len(bits), blocks)


def test_pairing_cancels_the_difficulty_of_the_text(rng):
    hard, gap = rng.uniform(100, 300, 64), rng.normal(2, 1, 64)
    bits, accuracy = difference(side("a", hard + gap - 5, hard + gap + 5), side("b", hard))
    error = gap.std(ddof=1) / 8 / 100
    assert bits["difference"] == pytest.approx(gap.mean() / 100)
    assert bits["low"] == pytest.approx(bits["difference"] - 1.998 * error, abs=0.05 * error)
    assert bits["high"] == pytest.approx(bits["difference"] + 1.998 * error, abs=0.05 * error)
    assert (bits["a_seed_sd"], bits["b_seed_sd"]) == (pytest.approx(0.05 * 2**0.5), None)
    assert (accuracy["low"], accuracy["high"]) == (0, 0)
    assert "A is a, the mean of 2 seeds" in tables.paired_text([bits, accuracy])


def test_few_blocks_give_a_wide_interval():
    bits, _ = difference(side("a", [100, 200, 300]), side("b", [0, 0, 0]))
    reach = 4.303 / 3**0.5  # Student's t for 2 degrees of freedom, and a deviation of 1
    assert (bits["low"], bits["high"]) == pytest.approx((2 - reach, 2 + reach), abs=0.06)


def test_what_cannot_be_paired_is_refused():
    with pytest.raises(MobyError, match="not scored on the same split of one text"):
        difference(side("a", [1] * 9), side("b", [1] * 9, text="b"))
    with pytest.raises(MobyError, match="too short for an interval"):
        difference(side("a", [1]), side("b", [2]))
    with pytest.raises(MobyError, match="differ in more than the seed"):
        as_side("*", [make("a", 1, width=1), make("b", 2, width=2)])


def test_model_files_are_paired_with_no_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "book.txt").write_text(TEXT, encoding="utf-8")
    (tmp_path / "other.txt").write_text(TEXT[::-1], encoding="utf-8")
    models = {f"n{seed}": trained("ngram", test_fraction=0.2, random_seed=seed) for seed in (0, 1)}
    models["low"] = trained("ngram", test_fraction=0.2, order=1)
    for name, model in models.items():
        model.save(f"{name}.npz")

    def paired(*more):
        arguments = "--paired", "n*.npz", "low.npz", *more
        return CliRunner().invoke(compare, arguments, catch_exceptions=False).stdout

    bits = json.loads(paired("--text", "book.txt", "--json"))[0]
    a, b = (moby_rnn.evaluate(models[name], TEXT)["bits_per_char"] for name in ("n0", "low"))
    assert bits["difference"] == pytest.approx(a - b, abs=1e-5)
    assert bits["low"] < a - b < bits["high"] < 0
    assert bits["a_seeds"] == 2
    assert f"{a - b:+.4f}" in paired("--text", "book.txt")
    with pytest.raises(MobyError, match="give --text"):
        paired()
    with pytest.raises(MobyError, match="trained on"):
        paired("--text", "other.txt")
