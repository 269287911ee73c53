import errno
import itertools
import os
import sys

import numpy as np
import pytest
import reference
from conftest import RECIPES, ROOT, run, small, trained

import moby_rnn
from moby_rnn import MobyError
from moby_rnn.analysis.copying import copying
from moby_rnn.generation import beam
from moby_rnn.support.files import read_arrays, write_arrays


def test_import_is_light():
    code = "import moby_rnn, sys; moby_rnn.load; print({'dvc', 'matplotlib'} & set(sys.modules))"
    assert run(sys.executable, "-c", code).out == "set()\n"


def test_a_file_name_is_not_mistaken_for_text():
    with pytest.raises(MobyError, match=r"pathlib\.Path"):
        moby_rnn.train(str(ROOT / "README.md"))


def test_a_trailing_space_counts():
    model = trained("lstm")
    assert model.normalise("Call, me ") == "CALL ME "
    assert model.next_probs("the ")[0] < 0.05 < model.next_probs("the")[0]
    assert model.log_probs("").shape == (0,)


@pytest.mark.parametrize("recipe", ["stack_rbm", "lstm", "ngram"])
def test_samples_depend_on_the_seed_and_not_on_their_company(recipe):
    model = trained(recipe)
    many = model.generate_many(40, "Call", length=300)
    assert many[0] == model.generate("Call", 300) != model.generate("Call", 300, seed=1)
    assert many[:3] == model.generate_many(3, "Call", length=300)
    assert len(set(many)) == 40
    assert {len(text) for text in many} == {304}


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_seed_gives_one_text_at_any_length_and_count(recipe):
    model = trained(recipe)
    whole = model.generate_many(35, "Call", length=1100, seed=7)
    for length in 0, 1, 33, 1025:
        wanted = [text[: 4 + length] for text in whole]
        assert model.generate("Call", length, seed=7) == wanted[0]
        assert "".join(model.stream("Call", length=length, seed=7)) == wanted[0]
        for count in 2, 34:
            assert model.generate_many(count, "Call", length=length, seed=7) == wanted[:count]


def test_samples_follow_the_models_probabilities():
    model = trained("stack_rbm")
    drawn = [text[-1] for text in model.generate_many(5000, "the", length=1)]
    shares = [drawn.count(symbol) / 5000 for symbol in model.symbols]
    np.testing.assert_allclose(shares, model.next_probs("the"), atol=0.025)


def test_stop_text_ends_a_sample_wherever_it_falls():
    model = trained("gru")
    for seed in range(30):
        whole = model.generate("he ", 2000, seed=seed)[3:]
        expected = "HE " + whole[: whole.index("E T") + 3]
        assert model.generate("he ", 2000, seed=seed, stop="e t") == expected
    with pytest.raises(MobyError, match="never writes"):
        model.generate(stop="\n")


@pytest.mark.parametrize("recipe", ["stack_rbm", "ngram"])
def test_a_wide_beam_finds_the_likeliest_text(recipe):
    model = moby_rnn.train("abaacbbacab" * 30, **small(recipe, alphabet="verbatim"))
    texts = ["b" + "".join(tail) for tail in itertools.product("abc", repeat=4)]
    best = max(model.log_probs(text).sum() for text in texts)
    assert model.log_probs(model.beam_search("b", 4, 81)).sum() == pytest.approx(best, abs=1e-5)
    assert model.beam_search("b", 9, 1) == model.generate("b", 9, 0)


def test_a_beam_keeps_what_a_full_sort_would(rng):
    for rows, symbols, width in rng.integers(1, 60, (300, 3)):
        totals = rng.normal(-300, rng.choice([0.1, 10]), rows)
        log_probs = rng.normal(size=(rows, symbols)).astype("f")
        parents, ids, values = beam._best_steps(totals, log_probs, width)
        every = totals[:, None] + log_probs
        np.testing.assert_array_equal(values, np.sort(every, axis=None)[::-1][:width])
        np.testing.assert_array_equal(values, every[parents, ids])


@pytest.mark.parametrize(
    "options",
    [
        {"temperature": -1},
        {"length": -1},
        {"top_p": 0},
        {"topk": 1},
        {"sampler": "gibbs"},
        {"n_gibbs": 10**9},
    ],
)
def test_bad_sampling_options(options):
    with pytest.raises(MobyError):
        trained("lstm").generate(**options)


def test_gibbs_sampling_writes_text():
    for recipe in ("stack_rbm_cd", "shared_rbm", "rnn_rbm"):
        text = trained(recipe).generate("a", 50, sampler="gibbs")
        assert text != trained(recipe).generate("a", 50)
        assert len(text) == 51
        assert trained(recipe).generate_many(3, "a", length=60, sampler="gibbs")[0][:51] == text


def test_a_prompt_may_have_unknown_characters(caplog):
    model = trained("gru")
    assert model.generate("a鲸", 5).startswith("A鲸")
    assert "not in the model's alphabet" in caplog.text


def test_no_seed_gives_a_fresh_sample():
    assert trained("gru").generate(seed=None) != trained("gru").generate(seed=None)


def test_copying_report():
    alphabet = trained("ngram")._trained.alphabet
    reports = copying(alphabet, alphabet.encode("the white whale"), ["A WHITE WHALE ZZ", ""])
    assert reports == [{"longest_copy": 12, "real_word_share": 0.5}, {"longest_copy": 0}]


def test_exported_rbms_give_the_models_predictions(tmp_path):
    model = trained("stack_rbm")
    paths = model.export(tmp_path, "whale")
    assert [path.name for path in paths] == [f"whale-{t}-state.npz" for t in range(8)]
    rbms, text = [dict(np.load(path)) for path in paths], "CALL ME ISHMAEL"
    context, log_probs = rbms[0]["fresh_context"], []
    for rbm, symbol in zip(itertools.cycle(rbms), text, strict=False):
        visibles = np.hstack([np.tile(context, (40, 1)), np.eye(40)])
        hidden, k = visibles @ rbm["W"] + rbm["b_h"], list(rbm["symbols"]).index(symbol)
        log_probs.append(
            reference.log_softmax(visibles @ rbm["b_v"] + np.logaddexp(0, hidden).sum(1))[k]
        )
        context = reference.sigmoid(hidden[k])
    np.testing.assert_allclose(model.log_probs(text), log_probs, atol=1e-4)


@pytest.mark.parametrize("recipe", ["stack_rbm", "mix"])
def test_damaged_files_are_named(recipe, tmp_path, rng):
    path = tmp_path / "model.npz"
    trained(recipe).save(path)
    whole, (header, arrays) = path.read_bytes(), read_arrays(path)
    for data in (b"", b"text", *(whole[:cut] for cut in rng.integers(len(whole), size=10))):
        path.write_bytes(data)
        with pytest.raises(MobyError, match="cut short"):
            moby_rnn.load(path)
    for name in arrays.keys() - {"items", "seen_spared", "W_in"}:
        write_arrays(path, header, arrays | {name: arrays[name][:-1]})
        with pytest.raises(MobyError, match="damaged"):
            moby_rnn.load(path)
    np.savez(path, header=np.array([{}], object))
    with pytest.raises(MobyError, match="not a Moby RNN model"):
        moby_rnn.load(path)
    write_arrays(path, header | {"format": 99}, arrays)
    with pytest.raises(MobyError, match=r"format 99 .* upgrade"):
        moby_rnn.load(path)


def test_a_full_disk_leaves_the_old_file_whole(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "model.npz").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(MobyError, match="No space left"):
        trained("rnn").save(tmp_path / "model.npz")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_a_model_plots_itself():
    plots = trained("gru").plot("the white whale " * 9)
    assert {"learning_curves", "confusion", "hidden_state"} <= set(plots)
