import numpy as np
from conftest import ROOT

import moby_rnn


def fixture(recipe):
    return moby_rnn.load(ROOT / f"tests/models/{recipe}.npz")


def test_rbms_replace_the_whole_of_a_longer_export_and_no_other(tmp_path):
    others = fixture("stack_rbm").export(tmp_path, "m[1]-2")
    assert len(fixture("stack_rbm").export(tmp_path, "m[1]")) > 1
    shared = fixture("shared_rbm")
    assert shared.export(tmp_path, "m[1]") == [tmp_path / "m[1]-0-state.npz"]
    assert set(tmp_path.iterdir()) == {tmp_path / "m[1]-0-state.npz", *others}
    with np.load(tmp_path / "m[1]-0-state.npz") as written:
        assert np.array_equal(written["b_h"], shared._trained.predictor.dump()[1]["b_h"][0])
