"""The mix. Its gate is fitted on stretches of the training text, each hidden from the experts.

Counting is quick, so the gate first learns from many stretches, without the networks. Then it meets
the networks of each fold on the one stretch that they have not trained on.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from moby_rnn.models.mix.model import Mix
from moby_rnn.models.mix.team import Team
from moby_rnn.recipes import budget, mix_plan
from moby_rnn.recipes.job import Job, by_gradient
from moby_rnn.recipes.recurrent import Layered
from moby_rnn.recipes.registry import RECIPES, register
from moby_rnn.recipes.words import fit_words
from moby_rnn.settings import Order
from moby_rnn.support.errors import MobyError
from moby_rnn.training.effort import MINUTE, Phase
from moby_rnn.training.gate_course import Course


@dataclass(frozen=True)
class Mixed(Layered):
    neural: Literal["rnn", "gru", "lstm", "rnn_rbm", "none"] = "lstm"
    order: Order = 6


def _plan(job: Job) -> mix_plan.MixPlan:
    settings, neural = job.settings, job.settings.block.neural
    if neural == "none" and job.parent:
        raise MobyError(
            "a mix with no network cannot continue from init_from: fit it on all the text"
        )
    network = None if neural == "none" else replace(job, recipe=RECIPES[neural])
    if not settings.minutes:
        return mix_plan.usual(job, network)
    plan = mix_plan.within(job, network, settings.minutes * MINUTE)
    budget.announce(job, plan.in_words(), plan.work(len(job.ids), len(job.alphabet)))
    return plan


def _fold(job: Job, words: Phase | None, n: int, ids: np.ndarray) -> Team:
    job = replace(job, ids=ids, settings=job.settings.but(random_seed=job.settings.random_seed + n))
    number = f" {n + 1}" * (n > 0)
    chars = by_gradient(job, "train" + number)
    team = Team((chars,), (fit_words(job, words, "words" + number),) if words else ())
    return team.rounded() if job.settings.minutes else team


def mix(job: Job) -> Mix:
    plan, ids, teams = _plan(job), job.ids, []
    for n, stretch in enumerate(plan.folds):
        assert plan.chars
        teams.append(_fold(plan.chars, plan.words, n, np.delete(ids, stretch)))
    order, (first, second) = job.settings.block.order, plan.rates
    course = Course(job.alphabet, ids, order, plan.panel, plan.gate, plan.decay, job.rng)
    rounds = [[(stretch, Team()) for stretch in some] for some in plan.rounds]
    course.teach(rounds, plan.epochs, first, job.supervisor.show_progress and len(rounds) > 1)
    if teams:
        course.teach([list(zip(plan.folds, teams, strict=True))], mix_plan.TUNING_EPOCHS, second)
    return course.model(ids, Team.joined(teams))


register("mix", Mix, block=Mixed, fit=mix, shaped_by=("layers", "neural"))
