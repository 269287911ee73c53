"""Each recipe: which model it builds and how that is fitted."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from moby_rnn.models.base import Storable
from moby_rnn.models.network import Network
from moby_rnn.models.ngram.kneser_ney import fit_ngram
from moby_rnn.models.rbm.chain import Rbm, RbmShape
from moby_rnn.models.recurrent.layers import Recurrent, RecurrentShape
from moby_rnn.models.trained import Trained
from moby_rnn.recipes import contrastive, karpathy
from moby_rnn.recipes.blocks import BLOCKS, Layered
from moby_rnn.recipes.gate import fit_gate, gate_chars
from moby_rnn.scoring import scorer
from moby_rnn.settings import Settings
from moby_rnn.support.errors import MobyError
from moby_rnn.text.alphabet import Alphabet
from moby_rnn.training import plan
from moby_rnn.training.backprop import Backprop
from moby_rnn.training.limits import check_size
from moby_rnn.training.supervisor import REPORTS, Supervisor

AnyNetwork = TypeVar("AnyNetwork", bound=Network)
FIGURE_CHARS = 200_000  # of validation text, for the figures that a model file carries


@dataclass
class Job:
    """What a recipe is given, and where it notes what it chose and found."""

    settings: Settings
    alphabet: Alphabet
    ids: np.ndarray  # the training text
    counts: np.ndarray
    has_test_split: bool
    parent: Trained | None  # from `init_from`
    supervisor: Supervisor
    resolved: dict[str, Any] = field(default_factory=dict)
    figures: dict[str, float] = field(default_factory=dict)

    @property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.settings.random_seed)

    def inherit(self, network: AnyNetwork) -> AnyNetwork:
        """Copy the parent's weights in. Symbols that are new keep their initial ones."""
        if self.parent:
            source: Any = getattr(self.parent.predictor, "neural", self.parent.predictor)
            known = self.parent.alphabet.ids_in(self.alphabet)
            for name, slot in network.layout.items():
                axis = slot.symbol_axis
                where: Any = ... if axis is None else (*[slice(None)] * axis, known)
                network.weights[name][where] = source.weights[name]
        network.repack()
        return network

    def initial(self, network: AnyNetwork) -> AnyNetwork:
        """Random weights, with output biases that give the unigram."""
        network.initialise(self.rng)
        smoothed = self.counts + 1
        network.weights[network.symbol_bias][:] = np.log(smoothed / smoothed.mean())
        return network

    def note_validation(self, model: Storable, name: str) -> None:
        sample = self.supervisor.validation.head(FIGURE_CHARS)
        if len(sample.ids):
            self.figures[name] = scorer.exact(model, self.alphabet, sample).bits_per_char

    def plan_for(self, shape: Any) -> plan.Plan:
        block, depth = self.settings.block, self.settings.temporal_depth
        parent = self.parent.settings if self.parent else None
        made = plan.make_plan(block, shape, depth, len(self.ids), parent)
        self.resolved |= asdict(made)
        self.supervisor.expect(made.steps * made.window * made.batch_size)
        return made

    def descend(self, network: Network, made: plan.Plan, phase: str, **options: Any) -> None:
        learner = Backprop(network, self.alphabet, self.ids, made, self.settings.random_seed)
        options.setdefault("trained_already", self.parent is not None)
        self.supervisor.run(learner, phase, patience=self.settings.block.patience, **options)


def _rbm_shape(job: Job, positions: int, **more: Any) -> RbmShape:
    width = job.settings.context_size
    return RbmShape(len(job.alphabet), width, positions, lines=job.alphabet.lines, **more)


def shared_rbm(job: Job) -> Storable:
    shape = _rbm_shape(job, 1, centred=True)
    made = job.plan_for(shape)
    network = job.initial(Rbm(shape))
    if job.parent:
        plain = job.inherit(network.recast(positions=1, centred=False))
        network = plain.recast(positions=1, centred=True)
    job.descend(network, made, "train")
    return network.recast(positions=1, centred=False)


def stack_rbm(job: Job) -> Storable:
    """Train one RBM for all positions, since each alone sees little text; then untie them."""
    block, depth, chars = job.settings.block, job.settings.temporal_depth, len(job.ids)
    shape = _rbm_shape(job, 1, centred=True)
    tied_plan = job.plan_for(shape)
    window, streams = plan.batching(4 * tied_plan.batch_size, depth, chars)
    check_size(replace(shape, positions=depth), window, streams)
    tied, stack = job.initial(Rbm(shape)), None
    if job.parent:  # the tied phase moves the mean of the positions, and keeps their differences
        plain = job.inherit(tied.recast(positions=depth, centred=False))
        stack = plain.recast(positions=depth, centred=True)
        for name, mean in tied.weights.items():
            mean[:] = stack.weights[name].mean(axis=0) if mean.ndim > 1 else stack.weights[name]
            stack.weights[name] -= mean
    job.descend(tied, tied_plan, "tied")
    job.note_validation(tied, "tied_val_bits_per_char")

    differences, stack = stack, tied.recast(positions=depth, centred=True)
    if differences:
        stack.flat += differences.flat
    epochs = job.resolved["untied_epochs"] = plan.given(block.untied_epochs, tied_plan.epochs / 25)
    untied_plan = replace(
        tied_plan,
        steps=plan.steps_for(epochs, chars, window * streams),
        batch_size=streams,
        optimizer="adam",
        learning_rate=block.untied_learning_rate,
    )
    reports = max(2, round(REPORTS * epochs / (epochs + tied_plan.epochs)))
    job.descend(stack, untied_plan, "untied", reports=reports, trained_already=True, must_move=True)
    return stack.recast(positions=depth, centred=False)


def rbm_by_cd(job: Job) -> Storable:
    block, depth, chars = job.settings.block, job.settings.temporal_depth, len(job.ids)
    positions = depth if job.settings.model == "stack_rbm_cd" else 1
    reset_every = depth if block.wrap == "reset" else 0
    shape = _rbm_shape(job, positions, reset_every=reset_every, bernoulli=True)
    work = depth * (1 + block.cd_steps) * (shape.width + shape.symbols) * shape.width * 2
    epochs = plan.plain_epochs(block.epochs, chars, plan.CD_ROWS, work)
    rows = min(chars, plan.given(block.batch_size, plan.rows_for(epochs * chars)))
    check_size(shape, depth, rows)
    rate = plan.plain_rate(block.learning_rate, 0.2, shape.width, power=1)
    job.resolved |= {"epochs": epochs, "batch_size": rows, "learning_rate": rate}
    network = Rbm(shape)
    contrastive.initialise(network, job.counts, job.rng)
    learner = contrastive.ContrastiveDivergence(
        job.inherit(network),
        job.ids,
        depth=depth,
        rows=rows,
        steps=plan.steps_for(epochs, chars, rows),
        rate=rate,
        k=block.cd_steps,
        seed=job.settings.random_seed,
    )
    job.supervisor.run(learner, "train", trained_already=job.parent is not None)
    return network


def min_char_rnn(job: Job) -> Storable:
    block, chars = job.settings.block, len(job.ids)
    shape = RecurrentShape(len(job.alphabet), job.settings.context_size, "tanh")
    window = min(job.settings.temporal_depth, chars - 1)
    check_size(shape, window, 1)
    work = 8 * plan.work_per_char(shape)  # one stream, on one core, uses the processor poorly
    epochs = plan.plain_epochs(block.epochs, chars, window, work)
    # Adagrad's first step moves every weight by the whole rate, which saturates a wide cell.
    rate = plan.plain_rate(block.learning_rate, 0.1, shape.width, power=2)
    job.resolved |= {"epochs": epochs, "learning_rate": rate}
    network = Recurrent(shape)
    karpathy.initialise(network, job.rng)
    steps = max(1, round(epochs * karpathy.windows_per_pass(chars, window)))
    learner = karpathy.MinCharRnn(job.inherit(network), job.alphabet, job.ids, window, steps, rate)
    job.supervisor.run(learner, "train", trained_already=job.parent is not None)
    return network


def recurrent(job: Job) -> Recurrent:
    block, width = job.settings.block, job.settings.context_size
    name = getattr(block, "neural", job.settings.model)
    rbm_width = width if name == "rnn_rbm" else 0
    cell = "tanh" if name in ("rnn", "rnn_rbm") else name
    shape = RecurrentShape(len(job.alphabet), width, cell, block.layers, rbm_width)
    made = job.plan_for(shape)
    network = job.inherit(job.initial(Recurrent(shape)))
    job.descend(network, made, "train")
    return network


def ngram(job: Job) -> Storable:
    if job.parent:
        raise MobyError("an n-gram cannot continue from init_from: fit it on all the text at once")
    return fit_ngram(job.alphabet, job.ids, job.settings.block.order)


def mix(job: Job) -> Storable:
    """The gate is fitted on validation text, unless that is what gets reported.

    Then it takes the end of the training text, which the two parts do not see until it is fitted.
    """
    whole, order = job.ids, job.settings.block.order
    unseen = job.supervisor.validation.ids
    if not (job.has_test_split and len(unseen)):
        cut = len(whole) - max(1, min(len(whole) // 40, gate_chars(job.alphabet)))
        job.ids, unseen = whole[:cut], whole[cut:]
    counted = fit_ngram(job.alphabet, job.ids, order)
    model = fit_gate(recurrent(job), counted, job.alphabet, unseen, job.settings.random_seed)
    if job.ids is not whole:
        model.ngram = fit_ngram(job.alphabet, whole, order)
    return model


RECIPES: dict[str, Callable[[Job], Storable]] = {
    "stack_rbm": stack_rbm,
    "shared_rbm": shared_rbm,
    "stack_rbm_cd": rbm_by_cd,
    "shared_rbm_cd": rbm_by_cd,
    "min_char_rnn": min_char_rnn,
    **{name: recurrent for name, block in BLOCKS.items() if block is Layered},
    "ngram": ngram,
    "mix": mix,
}
