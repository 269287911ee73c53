"""What must hold for every recipe."""

import json
import pickle
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import reference
from conftest import NEURAL, NOVEL, RECIPES, ROOT, TEXT, file_bytes, small, trained

import moby_rnn
from moby_rnn.generation.drawing import Rule, unroll
from moby_rnn.scoring import scorer, texts
from moby_rnn.training.checkpoints import Checkpoints

every_recipe = pytest.mark.parametrize("recipe", RECIPES)
UNSEEN = NOVEL[7000:7300]


@every_recipe
def test_probabilities_sum_to_one(recipe, rng):
    predictor = trained(recipe)._trained.predictor
    inputs = rng.integers(predictor.symbols + 1, size=(50, 3))
    log_probs, _ = predictor.predict(inputs, predictor.new_state(3))
    np.testing.assert_allclose(np.exp(log_probs).sum(axis=2), 1, atol=1e-5)


@every_recipe
def test_later_text_never_changes_an_earlier_prediction(recipe):
    model = trained(recipe)
    text = model.normalise(UNSEEN)
    changed = model.log_probs(text[:100] + "Q7" * 99)
    np.testing.assert_allclose(changed[:100], model.log_probs(text)[:100], atol=1e-5)
    # Were a prediction to see its own character, these would not add up to 1.
    rivals = [model.log_probs("THE WHAL" + symbol)[-1] for symbol in model.symbols]
    np.testing.assert_allclose(np.exp(rivals), model.next_probs("The whal"), atol=1e-5)
    assert np.exp(rivals).sum() == pytest.approx(1, abs=1e-5)


@every_recipe
def test_chunked_scoring_equals_whole(recipe, monkeypatch):
    whole = trained(recipe).log_probs(UNSEEN)
    monkeypatch.setattr(scorer, "piece_size", lambda alphabet: 7)
    np.testing.assert_allclose(trained(recipe).log_probs(UNSEEN), whole, atol=1e-5)


@pytest.mark.parametrize("recipe", [name for name in NEURAL if name != "mix"])
def test_reported_bits_agree_with_float64(recipe):
    model = trained(recipe)
    network, ids = model._trained.predictor, model._trained.alphabet.encode(UNSEEN)
    inputs = np.array([network.start, *ids[:-1]])[:, None]
    exact = reference.log_probs(
        network.shape, reference.as_float64(network), inputs, network.new_state(1)
    )
    difference = model.log_probs(UNSEEN).mean() - exact[np.arange(len(ids)), 0, ids].mean()
    assert abs(difference) / np.log(2) < 1e-5


@every_recipe
def test_greedy_text_follows_next_probs(recipe):
    # Verbatim, since folding would merge two drawn spaces when they come back as a prefix.
    model, text = trained(recipe, alphabet="verbatim"), "The "
    for _ in range(12):
        text += model.symbols[model.next_probs(text).argmax()]
    assert model.generate("The ", length=12, temperature=0) == text


@every_recipe
@pytest.mark.parametrize("streams", [1, 3])
def test_compiled_drawing_equals_step_by_step(recipe, streams, rng):
    predictor = trained(recipe)._trained.predictor
    read = rng.integers(predictor.symbols, size=(20, streams))
    _, state = predictor.predict(read, predictor.new_state(streams))
    restart = trained(recipe).symbols.index("S")
    arguments = read[0], state, Rule(0.8), rng.random((150, streams)), restart
    ours, our_state = unroll(predictor, *arguments)
    plain = SimpleNamespace(**{n: getattr(predictor, n) for n in ("symbols", "start", "predict")})
    slow, slow_state = unroll(plain, *arguments)
    assert restart in slow
    np.testing.assert_array_equal(ours, slow)
    for our_part, slow_part in zip(our_state, slow_state, strict=True):
        np.testing.assert_allclose(our_part, slow_part, atol=1e-4)


@every_recipe
def test_lines_side_by_side_score_as_they_do_alone(recipe, rng, monkeypatch):
    monkeypatch.setattr(texts, "_GROUP_LINES", 50)
    monkeypatch.setattr(texts, "_GROUP_CHARS", 5000)
    starts, lengths = rng.integers(5000, size=70), [*rng.integers(5, 90, 68), 3000, 9000]
    lines = [" ".join(NOVEL[s : s + n].split()) for s, n in zip(starts, lengths, strict=True)]
    lines[3] += "鲸"
    rows = trained(recipe).score_lines("\n".join([*lines, " " * 6000]))
    assert rows.pop()["bits_per_char"] is None
    for number, (line, row) in enumerate(zip(lines, rows, strict=True), 1):
        assert (row.pop("line"), row.pop("text")) == (number, line)
        assert row == pytest.approx(trained(recipe).score(line), rel=1e-4)


@every_recipe
def test_save_and_load(recipe, tmp_path):
    model = trained(recipe)
    saved = file_bytes(model, tmp_path)
    for copy in (moby_rnn.load(tmp_path / "bytes.npz"), pickle.loads(pickle.dumps(model))):
        assert np.array_equal(copy.log_probs(UNSEEN), model.log_probs(UNSEEN))
        assert file_bytes(copy, tmp_path) == saved


@every_recipe
def test_format_1_files_still_open(recipe):
    expected = json.loads((ROOT / "tests/models/expected.json").read_text())
    model = moby_rnn.load(ROOT / f"tests/models/{recipe}.npz")
    np.testing.assert_allclose(model.log_probs(expected["text"]), expected[recipe], atol=1e-4)
    assert model.info()["settings"]["model"] == recipe


@every_recipe
def test_same_bytes_on_any_number_of_threads(recipe, tmp_path, monkeypatch):
    settings = small(recipe, context_size=200)  # wide enough for Muon to use threads
    if recipe != "ngram":
        settings["epochs"] = 0.2
    if recipe not in ("ngram", "min_char_rnn"):
        settings["batch_size"] = 64
    files = set()
    for count in "123":
        monkeypatch.setenv("MOBY_RNN_THREADS", count)
        files.add(file_bytes(moby_rnn.train(NOVEL[:8000], val_fraction=0.3, **settings), tmp_path))
    assert len(files) == 1


def interrupt(monkeypatch, folder, saves, text=TEXT, **settings):
    """Train until just after some checkpoints are written."""
    real, left = Checkpoints.save, iter(range(saves - 1))

    def save(*args):
        real(*args)
        if next(left, None) is None:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Checkpoints, "save", save)
        moby_rnn.train(text, checkpoint_dir=folder, **settings)


@pytest.mark.parametrize(("recipe", "saves"), [*((name, 7) for name in NEURAL), ("stack_rbm", 21)])
def test_resume_ends_with_the_same_bytes(recipe, saves, tmp_path, monkeypatch, caplog):
    interrupt(monkeypatch, tmp_path / "kept", saves, **small(recipe))
    with caplog.at_level("INFO"):
        resumed = moby_rnn.train(TEXT, checkpoint_dir=tmp_path / "kept", **small(recipe))
    assert "resuming" in caplog.text
    assert file_bytes(resumed, tmp_path) == file_bytes(trained(recipe), tmp_path)
    assert not (tmp_path / "kept").exists()


@pytest.mark.parametrize("recipe", NEURAL)
def test_init_from_keeps_what_was_learnt_and_adds_new_symbols(recipe, tmp_path):
    parent = trained(recipe, alphabet="verbatim")
    parent.save(tmp_path / "parent.npz")
    child = moby_rnn.train(
        TEXT + "€#",
        init_from=tmp_path / "parent.npz",
        temporal_depth=8,
        epochs=0.001,
        learning_rate=1e-9,
        **({"muon_rate": 1e-9} if "muon_rate" in parent.info()["settings"] else {}),
    )
    assert set(child.symbols) == {*parent.symbols, "€", "#"}
    if recipe == "mix":  # its gate and n-gram are fitted anew
        parent, child = (
            moby_rnn.Model(replace(m._trained, predictor=m._trained.predictor.network))
            for m in (parent, child)
        )
    old = child.next_probs("the wat")[[child.symbols.index(s) for s in parent.symbols]]
    np.testing.assert_allclose(old / old.sum(), parent.next_probs("the wat"), atol=5e-3)


@every_recipe
def test_a_line_end_resets_the_state_of_a_list_model(recipe):
    model = moby_rnn.train("\n".join(TEXT.split()), lines=True, **small(recipe))
    np.testing.assert_allclose(
        model.log_probs("anna\nbob\n")[5:], model.log_probs("bob\n"), atol=1e-5
    )


@every_recipe
@pytest.mark.parametrize("text", [TEXT[:100], "a" * 300, "abcdefghi", "abcd"], ids=len)
def test_tiny_texts_give_finite_figures(recipe, text):
    model = moby_rnn.train(text, **small(recipe, num_seq=5000))
    figures = moby_rnn.evaluate(model, text)
    assert json.dumps(figures, allow_nan=False)
    assert len(model.generate(length=5)) == 5
