"""The recurrent RBM on the shared training loop: one RBM for every step, or a stack of them."""

import math
import unicodedata
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from moby_rnn.models.network import size_of
from moby_rnn.models.rbm.model import Rbm, RbmShape
from moby_rnn.recipes.job import Job
from moby_rnn.recipes.registry import register
from moby_rnn.settings import PositiveOrAuto
from moby_rnn.support.errors import MobyError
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
    job.descend(network, plan, "train")
    return network.recast(positions=1, centred=False)


def _word_ends(job: Job) -> tuple[int, ...]:
    """The symbols that are neither letters, marks nor digits."""
    kinds = [unicodedata.category(symbol)[0] for symbol in job.alphabet.symbols]
    if ends := tuple(k for k, kind in enumerate(kinds) if kind not in "LMN"):
        return ends
    raise MobyError("the text has no spaces or punctuation to count from: set position=offset")


def _plans(job: Job, shape: RbmShape, positions: int) -> tuple[Plan, Plan]:
    """Offsets say little about most texts, so their untied phase is brief. For words it is long."""
    block, chars, tied = job.settings.block, len(job.ids), job.plan_for(shape)
    if shape.word_ends:
        epochs, rate = tied.epochs, given(block.untied_learning_rate, 0.36 * tied.learning_rate)
        whole = job.plan_for(replace(shape, positions=positions))
        untied = replace(whole, learning_rate=rate, muon_rate=0.43 * tied.muon_rate)
        has_text_enough = chars > 3 * positions * size_of(Rbm.layout(shape))
        if block.epochs == "auto" and has_text_enough:
            tied = replace(tied, epochs=epochs / 3, steps=-(-tied.steps // 3))
    else:
        epochs, rate = tied.epochs / 25, given(block.untied_learning_rate, 0.00003)
        untied = replace(tied, optimizer="adam", learning_rate=rate)
        if not job.parent and shape.symbols > max(_LARGE_ALPHABET, epochs * chars / positions):
            epochs = 0  # a position would not even meet each symbol, at 8 copies of a large model
    epochs = given(block.untied_epochs, epochs)
    job.resolved |= asdict(tied) | {"untied_epochs": epochs, "untied_learning_rate": rate}
    window, streams = batching((2 if shape.word_ends else 4) * tied.batch_size, tied.window, chars)
    steps = steps_for(epochs, chars, window * streams)
    return tied, replace(untied, epochs=epochs, steps=steps, batch_size=streams)


def stack_rbm(job: Job) -> Rbm:
    """Train one RBM for all positions, since each alone sees little text; then untie them."""
    shape, positions = _one_rbm(job), job.settings.temporal_depth
    if job.settings.block.position == "word":
        shape, positions = replace(shape, word_ends=_word_ends(job)), WORD_POSITIONS
    if job.parent and bool(job.parent.predictor.network.shape.word_ends) != bool(shape.word_ends):
        raise MobyError("init_from counts positions by offset: set position=offset to continue")
    plan, untied = _plans(job, shape, positions)
    check_size(Rbm, replace(shape, positions=positions), untied.window, untied.batch_size)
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
register(
    "stack_rbm", Rbm, block=Stack, fit=stack_rbm, shaped_by=("temporal_depth", "position"), **_BOTH
)
register("shared_rbm", Rbm, block=Shared, fit=shared_rbm, **_BOTH)
