"""The original's recipe: a stack of RBMs, or one shared RBM, trained by contrastive divergence."""

from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Literal

from moby_rnn.kernels.arrays import log, normal
from moby_rnn.models.rbm.model import Rbm, RbmShape
from moby_rnn.recipes.job import Job
from moby_rnn.recipes.registry import register
from moby_rnn.settings import Amount, CountOrAuto, Flag, PositiveOrAuto, Share
from moby_rnn.training.contrastive import ContrastiveDivergence
from moby_rnn.training.limits import check_size
from moby_rnn.training.plan import given, plain_epochs, plain_rate
from moby_rnn.training.rbm_backprop import CdSteps

ZERO_CONTEXT = -30.0  # `fresh` at this value makes the fresh context 0, to 1e-13
ROWS, UPDATES = 64, 6000


@dataclass(frozen=True)
class Contrastive:
    epochs: PositiveOrAuto = "auto"
    batch_size: CountOrAuto = "auto"
    learning_rate: PositiveOrAuto = "auto"
    cd_steps: CdSteps = 1
    wrap: Literal["reset", "carry"] = "reset"
    momentum: Share = 0.0
    weight_decay: Amount = 0.0
    hold_context: Flag = False
    visibles: Literal["bernoulli", "categorical"] = "bernoulli"


def original(stacked: bool, job: Job) -> Rbm:
    settings, alphabet, chars = job.settings, job.alphabet, len(job.ids)
    block, depth, width = settings.block, settings.temporal_depth, job.width
    reset_every = depth if block.wrap == "reset" else 0
    shape = RbmShape(
        len(alphabet),
        width,
        depth if stacked else 1,
        reset_every,
        alphabet.lines,
        block.visibles == "bernoulli",
    )
    work = depth * (1 + block.cd_steps) * (width + shape.symbols) * width * 2
    epochs = plain_epochs(block.epochs, chars, ROWS, work)
    # CD learns by its number of updates, so a short run takes smaller ones.
    rows = min(ROWS, 16 * max(1, round(epochs * chars / UPDATES / 16)))
    rows, rate = (
        min(chars, given(block.batch_size, rows)),
        plain_rate(block.learning_rate, 0.2, width, 1),
    )
    block = replace(block, epochs=epochs, batch_size=rows, learning_rate=rate)
    job.resolved |= asdict(block)
    check_size(Rbm, shape, depth, rows)

    network, rng, share = Rbm(shape), job.rng, (job.counts + 1) / (chars + len(alphabet) + 1)
    for name in ("W", "U"):
        network.weights[name][:] = normal(network.weights[name].shape, rng) * 0.1
    network.weights["b_v"][:] = log(share / (1 - share))  # each symbol starts at its frequency
    network.weights["fresh"][:] = ZERO_CONTEXT
    learner = ContrastiveDivergence(
        job.inherit(network), alphabet, job.ids, block, depth, settings.random_seed
    )
    job.supervisor.run(learner, "train", trained_already=job.parent is not None)
    return network


_register = partial(register, model=Rbm, block=Contrastive, is_rbm=True)
_register("stack_rbm_cd", fit=partial(original, True), shaped_by=("temporal_depth",))
_register("shared_rbm_cd", fit=partial(original, False))
