import json
import sys
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from conftest import TEXT
from exported import NAMES, NETWORKS, ODD_TEXT, need, network

import moby_rnn
from moby_rnn import MobyError
from moby_rnn.cli import describe
from moby_rnn.export import formats
from moby_rnn.export.arpa import word


def test_rbms_replace_the_whole_of_a_longer_export_and_no_other(tmp_path):
    others = network("stack_rbm").export(tmp_path, "m[1]-2")
    assert len(network("stack_rbm").export(tmp_path, "m[1]")) > 1
    shared = network("shared_rbm")
    assert shared.export(tmp_path, "m[1]") == [tmp_path / "m[1]-0-state.npz"]
    assert set(tmp_path.iterdir()) == {tmp_path / "m[1]-0-state.npz", *others}
    with np.load(tmp_path / "m[1]-0-state.npz") as written:
        assert np.array_equal(written["b_h"], shared._trained.predictor.dump()[1]["b_h"][0])


def read_arpa(model, folder):
    kenlm = need("kenlm")
    config = kenlm.Config()
    config.show_progress = False
    return kenlm.Model(str(model.export(folder / "model.arpa")[0]), config)


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        (TEXT, {"alphabet": "folded", "order": 6}),
        (TEXT, {"alphabet": "folded", "order": 1}),
        (ODD_TEXT, {"alphabet": "verbatim", "order": 4}),
        (NAMES, {"alphabet": "verbatim", "order": 5, "lines": True}),
        (NAMES, {"alphabet": "folded", "order": 2, "lines": True}),
    ],
    ids=["folded", "unigram", "verbatim", "list", "folded list"],
)
def test_kenlm_gives_our_scores(tmp_path, text, settings):
    model = moby_rnn.train(text, model="ngram", **settings)
    theirs = read_arpa(model, tmp_path)
    unseen = model.symbols.replace("\n", "")[::-1].strip()
    if settings["alphabet"] == "verbatim" and not settings.get("lines"):
        unseen += text[:300]  # line ends inside a sentence
    for line in [*text.split("\n")[:40], model.generate(length=60, temperature=3), unseen]:
        line = model.normalise(line).strip()
        if settings.get("lines"):
            line = line.partition("\n")[0]
        if line:
            scores = [score for score, *_ in theirs.full_scores(" ".join(map(word, line)))]
            ours = model.log_probs(line + "\n")
            np.testing.assert_allclose(np.array(scores) * np.log(10), ours, atol=2e-5)


def test_arpa_without_any_white_space_loads_and_a_high_order_is_warned_of(tmp_path, caplog):
    genes = "".join(np.random.default_rng(0).choice(list("ACGT"), 3000))
    model = moby_rnn.train(genes, model="ngram", alphabet="verbatim", order=7)
    model.export(tmp_path / "long.arpa")
    assert "MAX_ORDER=7" in caplog.text
    model = moby_rnn.train(genes, model="ngram", alphabet="verbatim", order=3)
    total = read_arpa(model, tmp_path).score("G A T T A C A", eos=False) * np.log(10)
    assert total == pytest.approx(model.log_probs("GATTACA").sum(), abs=1e-4)


@pytest.mark.parametrize("name", NETWORKS)
def test_onnxruntime_gives_our_probabilities(tmp_path, name):
    onnx, runtime = need("onnx"), need("onnxruntime")
    model = network(name)
    (path,) = model.export(tmp_path / "model.onnx")
    onnx.checker.check_model(path, full_check=True)
    session = runtime.InferenceSession(path)
    metadata = session.get_modelmeta().custom_metadata_map
    start, settings = int(metadata["start"]), model.info()["settings"]
    assert json.loads(metadata["symbols"]) == list(model.symbols)
    assert metadata["alphabet"] == settings["alphabet"]
    assert json.loads(metadata["lines"]) == settings["lines"]

    # Three streams, which `start` interrupts at different places, in two calls.
    alphabet, predictor = model._trained.alphabet, model._trained.predictor
    ids = alphabet.encode(NAMES if alphabet.lines else ODD_TEXT)[:210].reshape(3, 70).T.astype(int)
    ids[0], ids[10, 1], ids[33, 2] = start, start, start
    ours, _ = predictor.predict(alphabet.inputs(ids), predictor.new_state(3))
    state = np.zeros((3, session.get_inputs()[1].shape[1]), np.float32)
    for part in slice(0, 27), slice(27, 70):
        theirs, state = session.run(["log_probs", "next_state"], {"ids": ids[part], "state": state})
        np.testing.assert_allclose(theirs, ours[part], rtol=0, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "format", "message"),
    [
        ("ngram", "html", "html holds the built-in RBMs and .* is ngram: choose the format arpa$"),
        ("lstm", "rbm", "is lstm: choose the format html or onnx$"),
        ("stack_rbm", "arpa", "choose the format rbm or html or onnx$"),
        ("mix", "onnx", "no format holds this mix model .*arpa holds an ngram"),
        ("gru", "pdf", "no format 'pdf': choose one of rbm, html, onnx, arpa"),
    ],
)
def test_a_format_that_cannot_hold_a_model_says_which_can(tmp_path, name, format, message):
    with pytest.raises(MobyError, match=message):
        network(name).export(tmp_path / "out", format=format)
    assert not list(tmp_path.iterdir())


def test_a_subclass_is_not_exported_with_its_parents_equations(tmp_path):
    model = network("gru")._trained
    other = type("Other", (type(model.predictor),), {}).restore(*model.predictor.dump())
    with pytest.raises(MobyError, match="no format holds"):
        formats.export(replace(model, predictor=other), tmp_path / "page.html", "")


def test_limits_and_a_missing_extra_are_named(tmp_path, monkeypatch):
    model = network("gru")._trained
    monkeypatch.setitem(formats._FORMATS, "html", formats._FORMATS["html"]._replace(most_bytes=9))
    with pytest.raises(MobyError, match="limit of the format html"):
        formats.export(model, tmp_path / "page.html", "")
    monkeypatch.delitem(sys.modules, "moby_rnn.export.onnx_graph", raising=False)
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(MobyError, match="pip install onnx"):
        formats.export(model, tmp_path / "model.onnx", "")
    assert not list(tmp_path.iterdir())


def test_the_command_names_its_output_and_spares_the_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    network("shared_rbm").save("whale.npz")
    saved = (tmp_path / "whale.npz").read_bytes()

    def export(*options):
        return CliRunner().invoke(describe.export, ["whale.npz", *options], catch_exceptions=False)

    assert export().output == "whale-0-state.npz\n"
    assert export("--format", "html").output == "whale.html\n"
    assert export("-o", "a.HTML", "--name", "A Whale").output == "a.HTML\n"
    assert "<title>A Whale</title>" in (tmp_path / "a.HTML").read_text(encoding="utf-8")
    with pytest.raises(MobyError, match="the model itself"):
        export("--format", "html", "-o", "whale.npz")
    assert (tmp_path / "whale.npz").read_bytes() == saved
