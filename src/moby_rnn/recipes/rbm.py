"""The recurrent RBM on the shared training loop: one RBM for every step, or a stack of them."""

import math
from dataclasses import dataclass, replace
from typing import Any

from moby_rnn.models.rbm.model import Rbm, RbmShape
from moby_rnn.recipes.job import Job
from moby_rnn.recipes.registry import register
from moby_rnn.settings import Positive, PositiveOrAuto
from moby_rnn.training.limits import check_size
from moby_rnn.training.plan import Automatic, Gradient, batching, given, steps_for
from moby_rnn.training.rbm_backprop import RbmBackprop
from moby_rnn.training.supervisor import REPORTS


@dataclass(frozen=True)
class Stack(Gradient):
    untied_epochs: PositiveOrAuto = "auto"
    untied_learning_rate: Positive = 0.00003


class ByWidth(Automatic):
    def suited(self, width: int, chars: int) -> Automatic:
        """A narrow RBM levels off sooner. A wide one takes larger steps, which decay more."""
        stride = math.sqrt(min(width, 384) / 128)
        epochs = min(self.epochs, max(8, 75_000 * width / chars))
        decay = self.decay / max(1, stride)
        return replace(self, epochs=epochs, muon_rate=stride * self.muon_rate, decay=decay)


def _one_rbm(job: Job) -> RbmShape:
    width, lines = job.settings.context_size, job.alphabet.lines
    return RbmShape(len(job.alphabet), width, lines=lines, centred=True)


def _inherit(job: Job, tied: Rbm, positions: int) -> Rbm:
    """The parent, which was saved without centring."""
    plain = job.inherit(tied.recast(positions=positions, centred=False))
    return plain.recast(positions=positions, centred=True)


def shared_rbm(job: Job) -> Rbm:
    shape = _one_rbm(job)
    plan, network = job.plan_for(shape), job.initial(shape)
    if job.parent:
        network = _inherit(job, network, 1)
    job.descend(network, plan, "train", RbmBackprop)
    return network.recast(positions=1, centred=False)


def stack_rbm(job: Job) -> Rbm:
    """Train one RBM for all positions, since each alone sees little text; then untie them."""
    block, depth, chars = job.settings.block, job.settings.temporal_depth, len(job.ids)
    shape = _one_rbm(job)
    plan = job.plan_for(shape)
    window, streams = batching(4 * plan.batch_size, depth, chars)
    check_size(Rbm, replace(shape, positions=depth), window, streams)
    tied, differences = job.initial(shape), None
    if job.parent:  # the tied phase moves the mean of the positions, and keeps their differences
        differences = _inherit(job, tied, depth)
        for name, mean in tied.weights.items():
            own = differences.weights[name]
            mean[:] = own.mean(axis=0) if mean.ndim > 1 else own
            own -= mean
    job.descend(tied, plan, "tied", RbmBackprop)
    job.note_validation(tied, "tied_val_bits_per_char")

    stack = tied.recast(positions=depth, centred=True)
    if differences:
        stack.flat += differences.flat
    epochs = job.resolved["untied_epochs"] = given(block.untied_epochs, plan.epochs / 25)
    untied = replace(
        plan,
        steps=steps_for(epochs, chars, window * streams),
        batch_size=streams,
        optimizer="adam",
        learning_rate=block.untied_learning_rate,
    )
    reports = max(2, round(REPORTS * epochs / (epochs + plan.epochs)))
    job.descend(stack, untied, "untied", reports=reports, trained_already=True, must_move=True)
    return stack.recast(positions=depth, centred=False)


_BOTH: dict[str, Any] = {"automatic": ByWidth(0.07, 0.14, 0.7), "is_rbm": True}
register("stack_rbm", Rbm, block=Stack, fit=stack_rbm, shaped_by=("temporal_depth",), **_BOTH)
register("shared_rbm", Rbm, fit=shared_rbm, **_BOTH)
