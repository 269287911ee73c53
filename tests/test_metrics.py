"""Standard errors, and curves that can be watched."""

import csv

import numpy as np
import pytest
from conftest import NOVEL, TEXT, small

import moby_rnn
from moby_rnn.analysis import metrics
from moby_rnn.analysis.blocks import Blocks, blocks_csv
from moby_rnn.api.training import held_out
from moby_rnn.recipes.curves import growing_csv
from moby_rnn.scoring.scorer import Scores


def test_blocks_and_errors_equal_a_count_by_hand():
    text = NOVEL[:20_000]
    model = moby_rnn.train(text, model="ngram", order=3)
    figures, _, blocks = metrics.evaluate(model._trained, *held_out(model._trained, text))
    bits = -model.log_probs(text[-1000:]).reshape(10, 100) / np.log(2)
    np.testing.assert_allclose(blocks[:, 1], bits.sum(axis=1), rtol=1e-5)
    assert blocks[:, 2].sum() == round(1000 * figures["next_step_accuracy"])
    for key, means in (("bits_per_char", bits.mean(1)), ("next_step_accuracy", blocks[:, 2] / 100)):
        assert figures[f"{key}_se"] == pytest.approx(means.std(ddof=1) / np.sqrt(10), abs=2e-6)
    first = f"100,{blocks[0, 1]:.4f},{blocks[0, 2]:.0f}"
    assert blocks_csv(blocks).splitlines()[:2] == ["chars,bits,correct", first]


def test_the_error_is_right_where_neighbours_are_alike(rng):
    means, errors = [], []
    for _ in range(200):
        nats = np.repeat(rng.exponential(size=1001), 20)[:, None]
        blocks = Blocks(len(nats))
        list(blocks.watch(Scores(x, -x, x, x) for x in np.array_split(nats, 3)))
        means.append(nats.mean() / np.log(2))
        errors.append(blocks.errors()["bits_per_char_se"])
    assert np.mean(errors) == pytest.approx(np.std(means), rel=0.15)  # by character: 0.22 of it


def test_curves_grow_as_a_run_trains(tmp_path):
    path, rows, lengths = tmp_path / "curves.csv", [], []
    add = growing_csv(path)

    def callback(row):
        add(row)
        rows.append(row)
        lengths.append(path.read_text().count("\n"))

    assert moby_rnn.train(TEXT, callback=callback, **small("stack_rbm")).history == rows
    assert lengths == list(range(2, len(rows) + 2))
    expected = path.read_text()
    path.write_text("an older run")
    moby_rnn.train_to_file(TEXT, tmp_path / "m.npz", curves=path, **small("stack_rbm"))
    assert path.read_text() == expected
    last = list(csv.DictReader(expected.splitlines()))[-1]
    assert (last["phase"], int(last["chars"])) == ("untied", rows[-1]["chars"])
    with pytest.raises(moby_rnn.MobyError, match="is the corpus"):
        moby_rnn.train_to_file(path, tmp_path / "m.npz", curves=path)
