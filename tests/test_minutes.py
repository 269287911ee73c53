"""`minutes`: the plans that it makes, and the runs that follow them."""

import logging
import time
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from conftest import MOBY, NOVEL, TEXT, file_bytes, run, trained

import moby_rnn
from moby_rnn.recipes import budget
from moby_rnn.support.errors import MobyError
from moby_rnn.training import gate_course
from moby_rnn.training.effort import MINUTE
from moby_rnn.training.supervisor import Supervisor

GRADIENT = "stack_rbm", "shared_rbm", "rnn", "gru", "lstm", "rnn_rbm"
BRIEF = {"model": "mix", "minutes": 0.05, "context_size": 9, "epochs": 1}


class PlannedError(Exception):
    pass


@pytest.fixture
def plan(monkeypatch):
    """The job, the plan in words and its minutes, without training."""

    def stop(job, words, work):
        raise PlannedError(job, words, work / MINUTE)

    def plan(text, **settings):
        with pytest.raises(PlannedError) as caught:
            moby_rnn.train(text, progress=False, **settings)
        return caught.value.args

    monkeypatch.setattr(budget, "announce", stop)
    return plan


@pytest.mark.parametrize(
    "settings",
    [*({"model": name} for name in (*GRADIENT, "mix")), {"position": "word"}],
    ids=str,
)
def test_a_plan_spends_its_minutes_until_the_text_can_use_no_more(settings, plan):
    spent = [plan(NOVEL[:400_000], minutes=m, **settings)[2] for m in (0.5, 2, 1e4, 1e9)]
    assert spent[:2] == pytest.approx([0.5, 2], rel=0.05)
    assert 2 < spent[2] == spent[3] < 100


def test_more_minutes_buy_a_larger_network_that_reads_more(plan):
    jobs = [plan(NOVEL, model="lstm", minutes=m)[0] for m in (0.1, 1, 10, 100)]
    phases = [job.recipe.phases(job)[0] for job in jobs]
    assert all(a.weights < b.weights and a.read < b.read for a, b in pairwise(phases))
    assert [phase.shape.layers for phase in phases] == [1, 1, 2, 2]
    assert phases[0].plan.weight_dropout == 0 < phases[-1].plan.weight_dropout
    assert phases[-1].read * phases[-1].model.work(phases[-1].shape) > 5e13  # past the ceiling


def test_a_large_alphabet_does_not_starve_the_width(plan, rng):
    text = "".join(map(chr, rng.integers(0x4E00, 0x6000, 500_000)))
    assert plan(text, model="lstm", minutes=0.4)[0].width >= 64


def test_spare_minutes_do_not_make_an_rbm_too_wide_or_let_it_memorise(plan):
    text = NOVEL[:130_000]
    jobs = [plan(text, model="shared_rbm", minutes=m)[0] for m in (0.3, 100)]
    brief, long = (job.recipe.phases(job)[0] for job in jobs)
    assert long.shape.width == 256
    assert long.plan.epochs == 32
    assert long.plan.weight_decay > 1.2 * brief.plan.weight_decay


def test_what_the_user_sets_is_kept_and_the_rest_makes_up_the_work(plan):
    for own in {"context_size": 100}, {"layers": 3}, {"epochs": 2.0}, {"weight_dropout": 0.25}:
        job, _, spent = plan(NOVEL, model="gru", minutes=1, **own)
        _, shape, chosen = job.recipe.phases(job)[0]
        values = vars(chosen) | {"context_size": shape.width, "layers": shape.layers}
        assert own.items() <= values.items()
        assert 0.75 < spent <= 1


def test_only_texts_with_words_in_context_get_a_network_over_words(plan, rng):
    bases = "\n".join(map("".join, rng.choice(list("ACGT"), (300, 60))))
    texts = TEXT, NOVEL[:60_000].split(), bases
    plans = [plan(text, model="mix", minutes=1)[1] for text in texts]
    assert ["over words" in words for words in plans] == [True, False, False]
    assert "network" not in plan(TEXT, model="mix", neural="none", minutes=1)[1]


@pytest.mark.parametrize("name", GRADIENT)
def test_a_run_records_its_choices_and_they_repeat_it(name):
    model = moby_rnn.train(TEXT, model=name, minutes=0.003, temporal_depth=8)
    chosen = model.info()["settings"]
    assert chosen["minutes"] == 0.003
    assert chosen["context_size"] == model._trained.predictor.shape.width != 128
    keys = "model", "temporal_depth", "context_size", "epochs", "weight_decay"
    again = moby_rnn.train(TEXT, **{key: chosen[key] for key in keys})
    np.testing.assert_array_equal(again._trained.predictor.flat, model._trained.predictor.flat)


def test_the_clock_changes_the_estimate_and_not_the_model(monkeypatch, caplog, tmp_path):
    files, estimates = [], []
    for tick in 0.001, 1.0:
        clock = iter(np.arange(1e5) * tick)
        monkeypatch.setattr(time, "perf_counter", clock.__next__)
        with caplog.at_level(logging.INFO):
            files.append(file_bytes(moby_rnn.train(TEXT, model="rnn", minutes=0.003), tmp_path))
        estimates += [line for line in caplog.messages if line.endswith(" here")][-1:]
    assert files[0] == files[1]
    assert estimates[0] != estimates[1]


def test_the_command_prints_the_plan_before_it_trains(tmp_path):
    (tmp_path / "a.txt").write_text(TEXT)
    settings = "-S", "minutes=5", "-S", "model=rnn", "-S", "context_size=8"
    said = run(*MOBY, "train", "a.txt", "-o", "a.npz", *settings, cwd=tmp_path).err
    assert said.index("plan: width 8, 32 epochs") < said.index(" here\n") < said.index("train   5%")
    assert "context_size=auto" in said


def test_a_model_that_continues_keeps_its_size():
    parent = trained("gru", layers=2)
    free = {"context_size": "auto", "layers": "auto", "minutes": 0.002}
    chosen = moby_rnn.train(NOVEL[7000:12_000], init_from=parent, **free).info()["settings"]
    assert (chosen["context_size"], chosen["layers"]) == (21, 2)


def test_a_recipe_that_cannot_use_minutes_says_so(caplog):
    moby_rnn.train(TEXT, model="ngram", minutes=1)
    assert "minutes has no effect" in caplog.text
    with pytest.raises(MobyError, match="minutes is 0: it must be a number above 0"):
        moby_rnn.train(TEXT, minutes=0)


@pytest.mark.parametrize("text", ["ab" * 11, "a b\n" * 30, TEXT.split()], ids=len)
def test_a_mix_takes_any_small_text(text):
    model = moby_rnn.train(text, **BRIEF)
    assert model.probs(model.start()).sum() == pytest.approx(1, abs=1e-4)


def test_no_network_or_counter_has_seen_the_stretch_that_it_advises_on(monkeypatch):
    learnt, asked = {}, []
    real_run, real_lessons = Supervisor.run, gate_course.Course.lessons

    def train(supervisor, learner, *args, **options):
        learnt[learner.network] = getattr(learner, "pieces", learner.windows.ids)
        real_run(supervisor, learner, *args, **options)

    def lessons(course, stretches):
        asked.extend((np.delete(course.ids, stretch), team) for stretch, team in stretches)
        return real_lessons(course, stretches)

    monkeypatch.setattr(Supervisor, "run", train)
    monkeypatch.setattr(gate_course.Course, "lessons", lessons)
    team = moby_rnn.train(TEXT, **BRIEF)._trained.predictor.team
    folds = [(rest, own) for rest, own in asked if own.members]
    assert len(folds) == len(team.chars) == len(team.words) > 1
    for rest, ((chars,), (words,)) in folds:
        np.testing.assert_array_equal(learnt[chars], rest)
        np.testing.assert_array_equal(learnt[words], words.vocabulary.pieces(rest))


def test_an_interrupted_mix_resumes_to_the_same_bytes(tmp_path):
    def interrupt(row):
        if row["phase"] == "words 2":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        moby_rnn.train(TEXT, checkpoint_dir=tmp_path, callback=interrupt, **BRIEF)
    assert list(tmp_path.glob("*/words.npz"))
    resumed, whole = (moby_rnn.train(TEXT, checkpoint_dir=to, **BRIEF) for to in (tmp_path, None))
    assert file_bytes(resumed, tmp_path) == file_bytes(whole, tmp_path)
    copy = moby_rnn.load(tmp_path / "bytes.npz")
    np.testing.assert_array_equal(copy.log_probs(TEXT[-300:]), whole.log_probs(TEXT[-300:]))


def test_a_network_over_words_learns_which_follows_which(rng):
    words = ["".join(letters) for letters in rng.choice(list("abcdefgh"), (120, 4))]
    model = moby_rnn.train(" ".join(words * 40), **BRIEF | {"minutes": 0.02})._trained
    alone = moby_rnn.Model(replace(model, predictor=model.predictor.team.words[0]))
    forwards, backwards = (alone.log_probs(" ".join(x)).mean() for x in (words, words[::-1]))
    assert forwards > -0.1
    assert backwards < -0.8
