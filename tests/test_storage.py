"""Model files: old ones open whole, and damaged ones get one line."""

import copy
import json

import numpy as np
import pytest
from conftest import ROOT, TEXT, file_bytes, trained
from make_models import ITEMS, LONGER, PROSE, SCORED

import moby_rnn
from moby_rnn import MobyError
from moby_rnn.support.files import read_arrays, write_arrays
from moby_rnn.training.checkpoints import Checkpoints

FORMAT_2 = ROOT / "tests/models/format2"
RELEASED = [
    pytest.param(version, file.parent / f"{name}.npz", expected, id=f"{name}-{version}")
    for version in (2, 3)
    for file in [ROOT / f"tests/models/format{version}/expected.json"]
    for name, expected in json.loads(file.read_text()).items()
]


@pytest.mark.parametrize(("version", "path", "expected"), RELEASED)
def test_released_files_still_open_and_know_their_text(version, path, expected):
    model, text = moby_rnn.load(path), {"list": ITEMS, "folds": LONGER}.get(path.stem, PROSE)
    assert model.info()["format"] == version
    np.testing.assert_allclose(model.log_probs(SCORED), expected["log_probs"], atol=1e-4)
    bits = moby_rnn.evaluate(model, text)["bits_per_char"]
    assert bits == pytest.approx(expected["bits_per_char"], abs=1e-4)
    with pytest.raises(MobyError, match="not the text"):
        moby_rnn.evaluate(model, text[20:])


def test_a_file_of_format_1_can_be_saved_again(tmp_path):
    old = moby_rnn.load(ROOT / "tests/models/ngram.npz")
    assert old.info()["format"] == 1
    old.save(tmp_path / "new.npz")
    new = moby_rnn.load(tmp_path / "new.npz")
    assert moby_rnn.evaluate(new, PROSE) == moby_rnn.evaluate(old, PROSE)


def test_the_record_is_small_and_does_not_quote_the_text(tmp_path):
    data = file_bytes(trained("rnn", alphabet="verbatim"), tmp_path)
    assert not any(TEXT[at : at + 12].encode() in data for at in range(0, 5000, 7))
    arrays = read_arrays(tmp_path / "bytes.npz")[1]
    assert sum(arrays[name].nbytes for name in arrays if name.startswith("seen")) < len(TEXT) / 4


@pytest.mark.parametrize("name", ["stack_rbm", "mix", "list"])
def test_any_flipped_bit_is_refused_or_harmless(name, tmp_path, rng):
    path = tmp_path / "flipped.npz"
    whole = file_bytes(moby_rnn.load(FORMAT_2 / f"{name}.npz"), tmp_path)
    for bit in rng.integers(8 * len(whole), size=250):
        data = bytearray(whole)
        data[bit // 8] ^= 1 << bit % 8
        path.write_bytes(data)
        try:
            model = moby_rnn.load(path)
        except MobyError as error:
            assert "flipped.npz" in str(error)
        else:
            assert file_bytes(model, tmp_path) == whole


@pytest.mark.parametrize(
    ("name", "keys", "value"),
    [
        ("ngram", "shape.order", 2.5),
        ("ngram", "shape.order", "3"),
        ("mix", "shape.ngram.order", 2.5),
        ("lstm", "shape.width", 6.0),
        ("lstm", "settings.lines", True),
        ("lstm", "settings.temporal_depth", "long"),
        ("lstm", "figures.train_chars", 2.5),
        ("lstm", "history", [1]),
        ("lstm", "symbols", "A" * 40),
        ("lstm", "seen", {}),
        ("lstm", "format", "2"),
    ],
)
def test_an_edited_header_gets_one_line(name, keys, value, tmp_path):
    header, arrays = read_arrays(FORMAT_2 / f"{name}.npz")
    *above, last = keys.split(".")
    place = edited = copy.deepcopy(header)
    for key in above:
        place = place[key]
    place[last] = value
    write_arrays(tmp_path / "edited.npz", edited, arrays)
    with pytest.raises(MobyError, match=r"edited\.npz"):
        moby_rnn.load(tmp_path / "edited.npz")


def test_a_checkpoint_is_called_a_checkpoint(tmp_path):
    Checkpoints(tmp_path).save("train", {"step": 3, "rows": []}, {"weights": np.zeros(2)})
    with pytest.raises(MobyError, match="is a checkpoint, not a model"):
        moby_rnn.load(tmp_path / "train.npz")
