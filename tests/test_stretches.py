"""One stream run as many must give what it gives when run step by step."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from conftest import NOVEL, TEXT, trained

import moby_rnn
from moby_rnn.scoring import stretches

RECIPES = ["stack_rbm", "stack_rbm_cd", "lstm", "rnn_rbm"]


@pytest.fixture(params=[1, 9], ids=["too short to forget", "long enough"])
def short_stretches(request, monkeypatch):
    """Call it to go from no stretches at all to many small ones."""
    monkeypatch.setattr(stretches, "FEWEST", 10**9)

    def switch_on():
        marks = request.param
        for name, value in {"FEWEST": 2, "MOST": 7 if marks > 1 else 10**6}.items():
            monkeypatch.setattr(stretches, name, value)
        monkeypatch.setattr(stretches, "MARK", 13)
        monkeypatch.setattr(stretches, "SHORTEST", marks)

    return switch_on


def running_sums(values, memory, pieces):
    """Run s ← memory · s + value through Stretches. Return each s, the steps taken, and `pay`."""
    out, taken = np.empty_like(values), []
    model = SimpleNamespace(new_state=lambda streams, _: (np.zeros(streams),), forgets=True)
    runner = stretches.Stretches(model, 0)
    state = (np.full(1, 5.0),)

    def advance(start, places, state):
        (sums,) = state
        taken.append(places.size)
        for at in places + start:
            sums = out[at] = memory * sums + values[at]
        return (sums,)

    for start in range(0, len(values), len(values) // pieces):
        state = runner.run(partial(advance, start), len(values) // pieces, state)
    assert state[0] == out[-1]
    return out, sum(taken), runner.pay


@pytest.mark.parametrize(("memory", "pays", "most_work"), [(0.9, True, 1.3), (1.0, False, 1.5)])
def test_stretches_are_exact_and_are_given_up_if_nothing_is_forgotten(memory, pays, most_work, rng):
    values, expected = rng.random(4 * 5555), [5.0]
    for value in values:
        expected.append(memory * expected[-1] + value)
    out, taken, pay = running_sums(values, memory, pieces=4)
    np.testing.assert_allclose(out, expected[1:], rtol=2e-5)
    assert pay == pays
    assert len(values) < taken < most_work * len(values)


@pytest.mark.parametrize("recipe", RECIPES)
def test_scores(recipe, short_stretches):
    whole = trained(recipe).log_probs(NOVEL[:3000])
    short_stretches()
    np.testing.assert_allclose(trained(recipe).log_probs(NOVEL[:3000]), whole, atol=1e-4)


def test_metrics_do_not_depend_on_threads(short_stretches, monkeypatch):
    model = trained("stack_rbm")
    whole = moby_rnn.evaluate(model, TEXT)
    short_stretches()
    figures = []
    for count in "13":
        monkeypatch.setenv("MOBY_RNN_THREADS", count)
        figures.append(moby_rnn.evaluate(model, TEXT))
    assert figures[0] == figures[1]
    assert figures[0]["reconstruction_accuracy"] == whole["reconstruction_accuracy"]
    assert figures[0]["gibbs_accuracy"] == pytest.approx(whole["gibbs_accuracy"], abs=0.08)
