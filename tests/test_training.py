"""Checkpoints, divergence, limits, and what training may and may not see."""

import numpy as np
import pytest
from conftest import NOVEL, TEXT, file_bytes, small, trained
from test_recipes import interrupt

import moby_rnn
from moby_rnn import MobyError
from moby_rnn.training import checkpoints
from moby_rnn.training.backprop import Backprop


@pytest.mark.parametrize("change", ["text", "seed", "rate", "code", "damage"])
def test_another_runs_checkpoint_is_never_picked_up(change, tmp_path, monkeypatch, caplog):
    interrupt(monkeypatch, tmp_path, 3, **small("rnn"))
    settings = {"seed": {"random_seed": 1}, "rate": {"learning_rate": 0.005}}.get(change, {})
    if change == "code":
        monkeypatch.setattr(checkpoints, "_SOURCE_DIGEST", "edited")
    if change == "damage":
        next(tmp_path.rglob("*.npz")).write_bytes(b"PK")
    text = TEXT.replace("Ishmael", "Ishmail") if change == "text" else TEXT
    with caplog.at_level("INFO"):
        moby_rnn.train(text, checkpoint_dir=tmp_path, **small("rnn", **settings))
    assert "100%" in caplog.text
    assert "resuming" not in caplog.text


def test_identical_runs_at_once_have_a_folder_each(tmp_path):
    with checkpoints.claim(tmp_path, "key") as first, checkpoints.claim(tmp_path, "key") as second:
        first.save("train", {"step": 1}, {})
        assert second.restore("train", {}) is None
        assert first.restore("train", {}) == {"step": 1}


@pytest.mark.parametrize("recipe", ["stack_rbm", "lstm", "min_char_rnn", "shared_rbm_cd"])
@pytest.mark.parametrize("val_fraction", [0, 0.05])
def test_a_huge_learning_rate_is_named(recipe, val_fraction):
    with pytest.raises(MobyError, match=r"diverged.*lower learning_rate"):
        moby_rnn.train(TEXT, val_fraction=val_fraction, **small(recipe, learning_rate=1e6))


def test_a_model_that_is_worse_than_guessing_is_never_kept(caplog):
    with pytest.raises(MobyError, match=r"diverged.*lower learning_rate"):
        moby_rnn.train(TEXT, optimizer="adam", learning_rate=0.5)
    model = moby_rnn.train(TEXT, **small("stack_rbm", untied_learning_rate=5.0))
    figures = model.info()["figures"]
    assert figures["val_bits_per_char"] == pytest.approx(figures["tied_val_bits_per_char"], 1e-4)
    assert "are kept" in caplog.text


def test_too_many_cd_steps_are_named():
    with pytest.raises(MobyError, match=r"cd_steps is 1000000000: .* to 10,000"):
        moby_rnn.train(TEXT, model="stack_rbm_cd", cd_steps=10**9)


@pytest.mark.parametrize("factor", [np.nan, 30])
def test_the_best_weights_survive_a_spike(factor, monkeypatch, caplog):
    update = Backprop.update

    def spiking(self, step):
        if step == self.steps * 7 // 10:
            self.network.flat *= factor
        return update(self, step)

    monkeypatch.setattr(Backprop, "update", spiking)
    model = moby_rnn.train(TEXT, **small("gru"))
    assert "the best weights" in caplog.text
    best = min(row["val_bits_per_char"] for row in model.history)
    assert model.info()["figures"]["val_bits_per_char"] == pytest.approx(best)
    assert best < 4


def test_memorising_stops_early():
    unchecked = {"weight_decay": 0, "weight_dropout": 0, "dropout": 0, "context_size": 64}
    model = moby_rnn.train(TEXT[:2000], **small("gru", epochs=60, patience=3, **unchecked))
    assert len(model.history) < 20


@pytest.mark.parametrize("recipe", ["stack_rbm", "mix", "ngram"])
def test_the_test_split_has_no_effect_on_the_model(recipe, tmp_path):
    text = trained(recipe).normalise(TEXT).strip()
    other = moby_rnn.train(text[:-200] + "Z" * 200, **small(recipe))
    assert file_bytes(other, tmp_path) == file_bytes(trained(recipe), tmp_path)


@pytest.mark.parametrize("recipe", ["stack_rbm", "stack_rbm_cd", "lstm", "min_char_rnn", "mix"])
def test_a_giant_model_is_refused(recipe):
    with pytest.raises(MobyError, match=r"[\d,]{12,} weights.*lower context_size"):
        moby_rnn.train(TEXT, model=recipe, context_size=100_000)


def test_init_from_names_a_setting_that_differs(tmp_path):
    trained("gru").save(tmp_path / "gru.npz")
    with pytest.raises(MobyError, match="set context_size=21"):
        moby_rnn.train(TEXT, init_from=tmp_path / "gru.npz", context_size=22)
    with pytest.raises(MobyError, match="set model=gru"):
        moby_rnn.train(TEXT, init_from=tmp_path / "gru.npz", model="lstm")


@pytest.mark.parametrize(
    ("fractions", "split"), [((0, 0.1), "test"), ((0.1, 0), "validation"), ((0, 0), "none")]
)
def test_the_metrics_say_which_split_they_are_from(fractions, split):
    model = trained("shared_rbm", val_fraction=fractions[0], test_fraction=fractions[1])
    figures = moby_rnn.evaluate(model, TEXT)
    assert figures["split"] == split
    assert ("bits_per_char" in figures) == (split != "none")
    assert ("val_bits_per_char" in figures) == (fractions[0] > 0)


def test_metrics_equal_a_count_by_hand():
    model = trained("shared_rbm")
    text = model.normalise(TEXT).strip()
    train, test = text[: int(0.9 * len(text))], text[int(0.95 * len(text)) :]
    figures = moby_rnn.evaluate(model, TEXT)
    right = [model.symbols[model.next_probs(test[:t]).argmax()] == c for t, c in enumerate(test)]
    assert figures["next_step_accuracy"] == pytest.approx(np.mean(right), abs=1e-6)
    assert figures["bits_per_char"] == pytest.approx(-model.log_probs(test).mean() / np.log(2))
    assert figures["majority_accuracy"] == pytest.approx(test.count(" ") / len(test), abs=1e-6)
    assert figures["parameters"] == (21 + 40) * 21
    follower = {a: max(model.symbols, key=lambda b, a=a: train.count(a + b)) for a in set(text)}
    bigram = np.mean([follower[a] == b for a, b in zip(" " + test, test, strict=False)])
    assert figures["bigram_accuracy"] == pytest.approx(bigram, abs=0.02)  # smoothing breaks ties
    assert "gibbs_accuracy" not in moby_rnn.evaluate(trained("lstm"), TEXT)


def test_held_out_text_is_the_same_for_any_seed_or_window():
    changes = {}, {"random_seed": 1, "temporal_depth": 13}, {"alphabet": "verbatim"}
    ids = [moby_rnn.evaluate(trained("ngram", **change), TEXT)["held_out_id"] for change in changes]
    assert ids[0] == ids[1] != ids[2]


@pytest.mark.parametrize("symbols", [255, 256, 257, 20_000])
def test_large_alphabets(symbols):
    text = "".join(chr(0x4E00 + n) for n in range(symbols)) * 2
    for recipe in ("ngram", "shared_rbm"):
        settings = small(recipe, context_size=4, num_seq=8, val_fraction=0.001)
        model = moby_rnn.train(text, **settings | {"alphabet": "verbatim"})
        assert len(model.symbols) == symbols
        assert model.normalise(text[-300:]) == text[-300:]
        assert model.score(text[-9:] + "x")["unknown_chars"] == 1
        assert model.next_probs(text[-1]).shape == (symbols,)


def test_a_stack_over_a_large_alphabet_is_untied_only_on_request():
    text = "".join(chr(0x4E00 + n * n % 2503) for n in range(3000))
    for changes, phases in ({}, {"tied"}), ({"untied_epochs": 0.1}, {"tied", "untied"}):
        model = moby_rnn.train(text, context_size=4, temporal_depth=3, epochs=0.3, **changes)
        assert {row["phase"] for row in model.history} == phases
        assert model.info()["parameters"] == (4 + len(model.symbols)) * 4 * 3


def test_the_fresh_state_is_learnt():
    model = moby_rnn.train(
        NOVEL[:60_000], **small("shared_rbm", context_size=32, epochs=6, temporal_depth=64)
    )
    figures = moby_rnn.evaluate(model, NOVEL[:60_000])
    assert figures["fresh_bits_per_char"] < figures["unigram_bits_per_char"] - 0.5
