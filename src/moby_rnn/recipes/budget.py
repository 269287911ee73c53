"""How `minutes` becomes a width, a number of layers and a number of epochs.

The network is the largest that can still read enough text, or the largest that the text
supports. The regularisation then follows from those sizes, as in any run. See docs/minutes.md.
"""

import logging
from collections.abc import Iterator
from dataclasses import asdict, replace

from moby_rnn.models.network import size_of
from moby_rnn.recipes.job import Job
from moby_rnn.support import portable
from moby_rnn.support.console import heard
from moby_rnn.training.effort import MINUTE, Phase, seconds_here

log = logging.getLogger(__name__)
READ_PER_WEIGHT = 30  # characters, for each multiply-add of a prediction
COUNTED_SYMBOLS = 128  # in that prediction: a large alphabet is no reason for a narrow network
ENOUGH_EPOCHS, MOST_EPOCHS = 16, 32
MOST_WEIGHTS, WIDEST = 50_000_000, 4096
DEEP_WORK, DEEP_TEXT = 280_000, 1_000_000  # two layers need so much in a prediction, and text


def work_of(phases: list[Phase]) -> float:
    return sum(phase.work for phase in phases)


def sized(job: Job, work: float, most_weights: float = MOST_WEIGHTS) -> Job:
    """The job with the sizes that make the most of this work, where it leaves them free."""
    chars, automatic = len(job.ids), job.recipe.automatic
    best = None
    for trial in _ever_larger(job):
        trial = _affordable(trial, work)
        phases = trial.recipe.phases(trial)
        model, shape, plan = phases[0]
        supported = automatic.suited(shape.width, chars).capacity * portable.power(chars, 0.75)
        fits = (
            (work_of(phases) <= work)
            and max(phase.weights for phase in phases) <= most_weights
            and size_of(model.layout(shape), "table", "output", "bias") <= supported
        )
        core = replace(shape, symbols=min(shape.symbols, COUNTED_SYMBOLS))
        learns = phases[0].read >= READ_PER_WEIGHT * model.work(core)
        enough = learns or plan.epochs >= ENOUGH_EPOCHS or job.settings.block.epochs != "auto"
        if best and not (fits and enough):
            break
        best = trial
    assert best
    chosen = asdict(best.settings.block) | {"context_size": best.width}
    job.resolved |= {key: chosen[key] for key in job.free}
    return best


def _ever_larger(job: Job) -> Iterator[Job]:
    """The job at each width in turn. Two layers take over once they are worth it."""
    deepens = "layers" in job.free and job.recipe.automatic.deepens and len(job.ids) >= DEEP_TEXT
    if "context_size" not in job.free:
        yield job
        return
    width = 32
    while width <= WIDEST:
        trial = job.changed(context_size=width)
        if deepens and job.recipe.model.work(job.recipe.shape(trial)) >= DEEP_WORK:
            trial = job.changed(context_size=round(width * 0.6 / 16) * 16, layers=2)
        yield trial
        width += 16 * (1 + width // 256)


def _affordable(job: Job, work: float) -> Job:
    """With as many epochs as the work pays for, to three digits."""
    low, high = 0.0, float(MOST_EPOCHS)
    if work_of(job.recipe.phases(replace(job, epochs=high))) <= work:
        return replace(job, epochs=high)
    while high - low > max(1e-3 * high, 1e-9):
        middle = (low + high) / 2
        within = work_of(job.recipe.phases(replace(job, epochs=middle))) <= work
        low, high = (middle, high) if within else (low, middle)
    return replace(job, epochs=low or high)


def in_words(phase: Phase) -> str:
    shape, plan = phase.shape, phase.plan
    layers = getattr(shape, "layers", 1)
    values = {"weight decay": plan.weight_decay, "weight dropout": plan.weight_dropout}
    values["dropout"] = plan.dropout
    return ", ".join(
        [
            f"width {shape.width}",
            *[f"{layers} layers"] * (layers > 1),
            f"{plan.epochs:.3g} epochs",
            *(f"{name} {value:.2g}" for name, value in values.items() if value >= 0.001),
        ]
    )


def announce(job: Job, plan: str, work: float) -> None:
    """Print the plan, how much of `minutes` it takes, and how long that is on this machine."""
    if not job.supervisor.show_progress:
        return
    share, seconds = work / MINUTE / (job.settings.minutes or 1), seconds_here(work)
    here = f"{seconds / 60:.0f} minutes" if seconds > 100 else f"{max(1, seconds):.0f} s"
    why = ""
    if share > 1.1:
        why = ", as no shorter run fits these settings"
    elif share < 0.8:
        why = ", as more would not help"
        if "context_size" not in job.free and not job.parent:
            why += " at this width (context_size=auto frees it)"
    with heard(log):
        log.info("plan: %s", plan)
        log.info("that is %.2g minutes of work%s: about %s here", work / MINUTE, why, here)
