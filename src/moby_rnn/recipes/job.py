"""What a recipe is given, and the steps that recipes share."""

from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any, Self, cast

import numpy as np

from moby_rnn.models.base import Storable
from moby_rnn.models.network import Network
from moby_rnn.models.trained import Trained
from moby_rnn.scoring import scorer
from moby_rnn.settings import Settings
from moby_rnn.text.alphabet import Alphabet
from moby_rnn.training.effort import Phase
from moby_rnn.training.limits import check_size
from moby_rnn.training.plan import Plan, make_plan
from moby_rnn.training.supervisor import Supervisor

FIGURE_CHARS = 200_000  # of validation text, for the figures that a model file carries


@dataclass
class Job:
    """A recipe also notes here what it chose and what it found."""

    recipe: Any
    settings: Settings
    alphabet: Alphabet
    ids: np.ndarray  # the training text
    counts: np.ndarray
    parent: Trained | None  # from `init_from`
    supervisor: Supervisor
    resolved: dict[str, Any] = field(default_factory=dict)
    figures: dict[str, float] = field(default_factory=dict)
    free: tuple[str, ...] = ()  # which of context_size and layers were `auto`; both now have values
    epochs: float | None = None  # those that `minutes` pays for

    @property
    def width(self) -> int:
        return cast(int, self.settings.context_size)

    def changed(self, context_size: int, **block: Any) -> Self:
        own = replace(self.settings.block, **block)
        return replace(self, settings=self.settings.but(context_size=context_size, block=own))

    @property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.settings.random_seed)

    def shape_by_name(self) -> Any:
        """The model's Shape, with each field taken from the setting of that name."""
        settings, kind = self.settings, self.recipe.model.Shape
        known = {"symbols": len(self.alphabet), "width": self.width}
        known |= {"temporal_depth": settings.temporal_depth, **asdict(settings.block)}
        return kind(**{item.name: known[item.name] for item in fields(kind) if item.name in known})

    def draft(self, shape: Any) -> Phase:
        """What training a network of this shape would take. Nothing is checked or noted."""
        recipe, settings = self.recipe, self.settings
        parent = self.parent.settings if self.parent else None
        sizes = shape, settings.temporal_depth, len(self.ids), parent, self.epochs
        plan = make_plan(settings.block, recipe.automatic, recipe.model, *sizes)
        return Phase(recipe.model, shape, plan)

    def adopt(self, phase: Phase) -> Plan:
        """Check that the phase fits the machine, and note its values."""
        model, shape, plan = phase
        check_size(model, shape, plan.window, plan.batch_size)
        self.resolved |= asdict(plan)
        self.supervisor.expect(phase.read)
        return plan

    def plan_for(self, shape: Any) -> Plan:
        return self.adopt(self.draft(shape))

    def initial(self, shape: Any) -> Any:
        network = self.recipe.model(shape)
        network.initialise(self.rng, self.counts)
        return network

    def inherit(self, network: Any) -> Any:
        """Copy the parent's weights in. Symbols that are new keep their initial ones."""
        if self.parent:
            source = self.parent.predictor.network
            known = self.parent.alphabet.ids_in(self.alphabet)
            for name, weight in network.layout(network.shape).items():
                axis = weight.symbol_axis
                where = ... if axis is None else (*[slice(None)] * axis, known)
                network.weights[name][where] = source.weights[name]
        return network

    def descend(self, network: Network, plan: Plan, phase: str, **options: Any) -> None:
        learner = self.recipe.learner(network, self.alphabet, self.ids, plan, self.settings)
        options.setdefault("trained_already", self.parent is not None)
        self.supervisor.run(learner, phase, patience=self.settings.block.patience, **options)

    def note_validation(self, model: Storable, name: str) -> None:
        sample = self.supervisor.validation.head(FIGURE_CHARS)
        if len(sample.ids):
            self.figures[name] = scorer.exact(model, self.alphabet, sample).bits_per_char


def one_phase(job: Job) -> list[Phase]:
    return [job.draft(job.recipe.shape(job))]


def by_gradient(job: Job, phase: str = "train") -> Any:
    """The usual way to fit a network."""
    shape = job.recipe.shape(job)
    plan = job.plan_for(shape)
    network = job.inherit(job.initial(shape))
    job.descend(network, plan, phase)
    return network
