"""Continuing from the original's files, one RBM a position."""

import numpy as np
import pytest
from conftest import TEXT, trained

import moby_rnn
from moby_rnn import MobyError
from moby_rnn.text.preparing import symbols_of

STILL = {"epochs": 0.001, "learning_rate": 1e-9}


@pytest.mark.parametrize("recipe", ["stack_rbm", "shared_rbm"])
def test_exported_states_come_back_as_the_same_model(recipe, tmp_path, caplog):
    parent = trained(recipe, alphabet="verbatim")
    parent.export(tmp_path, "my-whale")
    still = STILL | {"muon_rate": 1e-9} | ({"untied_learning_rate": 1e-9} if "k" in recipe else {})
    child = moby_rnn.train(TEXT, init_from=tmp_path, model=recipe, **still)
    np.testing.assert_allclose(child.log_probs(TEXT[:99]), parent.log_probs(TEXT[:99]), atol=1e-3)
    assert symbols_of(tmp_path) == parent.symbols
    assert "does not record what it was trained on" in caplog.text


def test_states_without_our_extras_have_the_originals_symbols_and_no_context(tmp_path):
    parent = trained("stack_rbm_cd")
    paths = parent.export(tmp_path)
    for path in paths:
        with np.load(path) as state:
            plain = {"W": state["W"], "b_v": state["b_v"][None], "b_h": state["b_h"][None]}
        np.savez(path, **plain)
    child = moby_rnn.train(TEXT, init_from=tmp_path, wrap="reset", **STILL)
    assert child.info()["settings"]["model"] == "stack_rbm_cd"
    np.testing.assert_allclose(child.log_probs(TEXT[:99]), parent.log_probs(TEXT[:99]), atol=1e-3)

    for model in ("lstm", "shared_rbm"):
        with pytest.raises(MobyError, match=f"8 RBM states, which {model} cannot"):
            moby_rnn.train(TEXT, init_from=tmp_path, model=model)
    for spoil, message in (
        (lambda: np.savez(paths[3], **plain | {"W": plain["W"][1:]}), "do not make one stack"),
        (lambda: paths[3].write_bytes(b"PK"), "3-state.npz is cut short"),
        (paths[3].unlink, "no gap"),
    ):
        spoil()
        with pytest.raises(MobyError, match=message):
            moby_rnn.train(TEXT, init_from=tmp_path)
