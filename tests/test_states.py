"""Explicit states, many texts at once, and several models."""

import itertools
import json
import pickle
import re

import numpy as np
import pytest
from click.testing import CliRunner
from conftest import NOVEL, ROOT, TEXT, trained
from test_scoring import every_kind

import moby_rnn
from moby_rnn import MobyError
from moby_rnn.cli import group
from moby_rnn.scoring import scorer, texts


def jumble(rng, length):
    return "".join(rng.choice([*"the  ,\n鲸ß\u00ad"], length))


@every_kind
def test_steps_give_the_same_wherever_a_text_is_cut(recipe, changes, rng):
    model = trained(recipe, **changes)
    for _ in range(60):
        text, state, total = jumble(rng, 14), model.start(), 0.0
        cuts = sorted([0, *rng.integers(15, size=rng.choice([2, 30])), 14])
        for start, end in itertools.pairwise(cuts):
            state, log_p = model.step(state, text[start:end])
            total += log_p
        assert total == pytest.approx(model.log_probs(text).sum(), abs=1e-4), (text, cuts)
        np.testing.assert_allclose(model.probs(state), model.next_probs(text), rtol=1e-5)


@every_kind
def test_many_texts_score_as_each_does_alone(recipe, changes, rng, monkeypatch):
    model, end = trained(recipe, **changes), "\n" * changes.get("lines", 0)
    monkeypatch.setattr(texts, "_GROUP_CHARS", 40)
    plain = ["sea", "the whale", "a", "ship"] * 5
    for context, batch in itertools.product(
        ["", "call me", "the\n"], [plain, [*(jumble(rng, n % 9) for n in range(30)), "s "]]
    ):
        before = model.log_probs(context).sum()
        wanted = [model.log_probs(context + text + end).sum() - before for text in batch]
        np.testing.assert_allclose(model.score_many(iter(batch), context), wanted, atol=1e-4)
    assert model.score_many([]).shape == (0,)


@pytest.mark.parametrize("recipe", ["stack_rbm", "lstm", "ngram", "mix"])
def test_a_state_can_branch(recipe):
    model = trained(recipe)
    trunk, _ = model.step(model.start(), "the wha")
    probs = model.probs(trunk)
    for ending in "le", "t", "le":
        _, log_p = model.step(trunk, ending)
        assert log_p == pytest.approx(model.log_probs("the wha" + ending)[7:].sum())
    assert np.exp(model.step(trunk, "l")[1]) == pytest.approx(probs[model.symbols.index("L")], 1e-5)
    np.testing.assert_array_equal(model.probs(trunk), probs)
    copy = pickle.loads(pickle.dumps(model))
    assert copy.step(copy.start(), "sea")[1] == model.step(model.start(), "sea")[1]


def test_a_step_reads_one_character_whatever_came_before(monkeypatch):
    model, sizes = trained("lstm"), []
    state, loaded = model.step(model.start(), TEXT)[0], model._trained.predictor.loaded

    def spy(inputs, *rest):
        sizes.append(inputs.size)
        return loaded(inputs, *rest)

    monkeypatch.setattr(model._trained.predictor, "loaded", spy)
    model.probs(state)
    for letter in "abc":
        model.step(state, letter)
    assert sizes == [1]


def test_wrong_arguments_are_refused():
    model = trained("ngram")
    for state in None, trained("lstm").start(), model.step(model.start(), "a"):
        with pytest.raises(MobyError, match="not a state of this model"):
            model.step(state, "a")
    with pytest.raises(MobyError, match="give a list"):
        model.score_many("one text")
    with pytest.raises(MobyError, match="no hidden state"):
        model.states("the")
    with pytest.raises(MobyError, match="dict from names"):
        moby_rnn.identify([model], "the")


def test_hidden_states_are_those_that_predict():
    model = trained("gru")
    weights, states = model._trained.predictor.weights, model.states("the 鲸sea")
    assert states.shape == (8, 21)
    np.testing.assert_array_equal(states[4], states[3])
    odds = np.exp(states[2] @ weights["W_y"][0] + weights["b_y"][0])
    np.testing.assert_allclose(odds / odds.sum(), model.next_probs("the"), rtol=1e-4)
    assert trained("stack_rbm").states("").shape == (0, 21)


@pytest.mark.parametrize("lines", [False, True])
@pytest.mark.parametrize("order", [1, 2, 5, 9])
def test_the_ngrams_lookup_gives_the_bits_of_its_distributions(order, lines):
    model = trained("ngram", order=order, lines=lines)._trained
    ngram, ids = model.predictor, model.alphabet.encode(NOVEL[5000:9000] + "09")
    ((inputs, _),) = scorer.windows(model.alphabet, [ids], len(ids))
    whole = ngram.predict(inputs, ngram.new_state(1))[0][:, 0]
    pieces = scorer.score(ngram, model.alphabet, np.array_split(ids, 7))
    _, log_probs, guesses, floors = (np.concatenate(x)[:, 0] for x in zip(*pieces, strict=True))
    np.testing.assert_array_equal(log_probs, whole[np.arange(len(ids)), ids])
    np.testing.assert_array_equal(whole[np.arange(len(ids)), guesses], whole.max(axis=1))
    np.testing.assert_array_equal(floors, whole.min(axis=1))  # some digits were never seen


def test_several_models_name_the_likeliest_for_each_line(tmp_path, rng, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sums = "".join(f"({a} + {b}) * {c};\n" for a, b, c in rng.integers(9, size=(300, 3)))
    trained("ngram").save("prose.npz")  # folded, so brackets cost it nothing in its own score
    for name, text in {"bits.npz": "".join(rng.choice([*"01"], 999)), "sums.npz": sums}.items():
        moby_rnn.train(text, model="ngram", order=3, alphabet="verbatim").save(name)
    lines = "Queequeg, the jovial harpooneer\n((((1 + 2))));\n\n0110100\n"
    (tmp_path / "lines.txt").write_text(lines)
    command = ["score", "bits.npz", "prose.npz", "sums.npz"]
    rows = CliRunner().invoke(group, [*command, "lines.txt"]).output.splitlines()
    assert [row.split("\t")[0] for row in rows] == ["prose.npz", "sums.npz", "-", "bits.npz"]
    piped = CliRunner().invoke(group, [*command, "--json"], input=lines).output.splitlines()
    own = trained("ngram").score_lines(lines)[0]
    assert json.loads(piped[0]) == {"model": "prose.npz"} | own


def test_the_guide_prints_what_it_says(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    guide = (ROOT / "docs/scoring.md").read_text(encoding="utf-8")
    code, printed = (re.findall(f"```{kind}\n(.*?)```", guide, re.S) for kind in ("python", "text"))
    exec("".join(code), {})
    assert capsys.readouterr().out == "".join(printed) != ""
