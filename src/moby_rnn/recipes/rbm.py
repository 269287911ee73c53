"""The recurrent RBM on the shared training loop: one RBM for every step, or a stack of them."""

import math
import unicodedata
from dataclasses import dataclass, replace
from typing import Any, Literal

from moby_rnn.models.rbm.model import Rbm, RbmShape
from moby_rnn.recipes.job import Job
from moby_rnn.recipes.registry import register
from moby_rnn.settings import PositiveOrAuto
from moby_rnn.support.errors import MobyError
from moby_rnn.training.effort import Phase
from moby_rnn.training.limits import check_size
from moby_rnn.training.plan import Automatic, Gradient, Plan, batching, given, steps_for
from moby_rnn.training.rbm_backprop import RbmBackprop, Switches
from moby_rnn.training.supervisor import REPORTS

_LARGE_ALPHABET = 1000
WORD_POSITIONS = 8  # the last serves the rest of a longer word


@dataclass(frozen=True)
class Shared(Switches, Gradient):
    pass


@dataclass(frozen=True)
class Stack(Shared):
    position: Literal["offset", "word"] = "offset"
    untied_epochs: PositiveOrAuto = "auto"
    untied_learning_rate: PositiveOrAuto = "auto"


class ByWidth(Automatic):
    def suited(self, width: int, chars: int) -> Automatic:
        """A narrow RBM levels off sooner. A wide one takes larger steps, which decay more.

        On a short text a wide one also trains badly, long before it could overfit.
        """
        stride = math.sqrt(min(width, 384) / 128)
        epochs = min(self.epochs, max(8, 75_000 * width / chars))
        decay = self.decay / max(1, stride)
        own = replace(self, epochs=epochs, muon_rate=stride * self.muon_rate, decay=decay)
        return replace(own, capacity=12) if width > 256 else own


def _one_rbm(job: Job) -> RbmShape:
    width, lines = job.width, job.alphabet.lines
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
    job.descend(network, plan, "train")
    return network.recast(positions=1, centred=False)


def _word_ends(job: Job) -> tuple[int, ...]:
    """The symbols that are neither letters, marks nor digits."""
    kinds = [unicodedata.category(symbol)[0] for symbol in job.alphabet.symbols]
    if ends := tuple(k for k, kind in enumerate(kinds) if kind not in "LMN"):
        return ends
    raise MobyError("the text has no spaces or punctuation to count from: set position=offset")


def _by_word(job: Job) -> list[Phase]:
    """The untied phase is as long as a whole run, and the tied one shorter if the text is long."""
    shape = replace(_one_rbm(job), word_ends=_word_ends(job))
    tied, whole = job.draft(shape), job.draft(replace(shape, positions=WORD_POSITIONS))
    plan, block = tied.plan, job.settings.block
    rate = given(block.untied_learning_rate, 0.36 * plan.learning_rate)
    untied = replace(whole.plan, learning_rate=rate, muon_rate=0.43 * plan.muon_rate)
    untied = _lasting(job, untied, plan.epochs, 2 * plan.batch_size)
    if block.epochs == "auto" and len(job.ids) > 3 * WORD_POSITIONS * tied.weights:
        plan = replace(plan, epochs=plan.epochs / 3, steps=-(-plan.steps // 3))
    return [tied._replace(plan=plan), whole._replace(plan=untied)]


def _by_offset(job: Job) -> list[Phase]:
    """Offsets say little about most texts, so their untied phase is brief."""
    _, shape, plan = tied = job.draft(_one_rbm(job))
    epochs, positions = plan.epochs / 25, job.settings.temporal_depth
    if not job.parent and shape.symbols > max(_LARGE_ALPHABET, epochs * len(job.ids) / positions):
        epochs = 0  # a position would not even meet each symbol, at 8 copies of a large model
    rate = given(job.settings.block.untied_learning_rate, 0.00003)
    untied = replace(plan, optimizer="adam", learning_rate=rate)
    untied = _lasting(job, untied, epochs, 4 * plan.batch_size)
    return [tied, Phase(Rbm, replace(shape, positions=positions), untied)]


def _lasting(job: Job, untied: Plan, epochs: float, streams: int) -> Plan:
    epochs, chars = given(job.settings.block.untied_epochs, epochs), len(job.ids)
    window, streams = batching(streams, untied.window, chars)
    steps = steps_for(epochs, chars, window * streams)
    return replace(untied, epochs=epochs, steps=steps, batch_size=streams)


def _stack_phases(job: Job) -> list[Phase]:
    return _by_word(job) if job.settings.block.position == "word" else _by_offset(job)


def stack_rbm(job: Job) -> Rbm:
    """Train one RBM for all positions, since each alone sees little text; then untie them."""
    first, (_, whole, untied) = _stack_phases(job)
    shape, positions = first.shape, whole.positions
    if job.parent and bool(job.parent.predictor.network.shape.word_ends) != bool(shape.word_ends):
        raise MobyError("init_from counts positions by offset: set position=offset to continue")
    plan = job.adopt(first)
    check_size(Rbm, whole, untied.window, untied.batch_size)
    job.resolved |= {"untied_epochs": untied.epochs, "untied_learning_rate": untied.learning_rate}
    tied, differences = job.initial(shape), None
    if job.parent:  # the tied phase moves the mean of the positions, and keeps their differences
        differences = _inherit(job, tied, positions)
        for name, mean in tied.weights.items():
            own = differences.weights[name]
            mean[:] = own.mean(axis=0) if mean.ndim > 1 else own
            own -= mean
    job.descend(tied, plan, "tied")
    job.note_validation(tied, "tied_val_bits_per_char")

    if not untied.epochs:
        return tied.recast(positions=positions, centred=False)
    stack = tied.recast(positions=positions, centred=True)
    if differences:
        stack.flat += differences.flat
    reports = max(2, round(REPORTS * untied.epochs / (untied.epochs + plan.epochs)))
    moves = not shape.word_ends  # on a short text, words can do worse than the tied RBM
    job.descend(stack, untied, "untied", reports=reports, trained_already=True, must_move=moves)
    return stack.recast(positions=positions, centred=False)


_BOTH: dict[str, Any] = {
    "automatic": ByWidth(0.07, 0.14, 0.7),
    "learner": RbmBackprop,
    "is_rbm": True,
}
_STACK: dict[str, Any] = {"phases": _stack_phases, "shaped_by": ("temporal_depth", "position")}
register("stack_rbm", Rbm, block=Stack, fit=stack_rbm, **_STACK, **_BOTH)
register("shared_rbm", Rbm, block=Shared, fit=shared_rbm, **_BOTH)
