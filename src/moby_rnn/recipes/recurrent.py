"""Layers of tanh, GRU or LSTM cells. The automatic values suit texts of 10 KB to 1 MB."""

from dataclasses import dataclass, replace
from functools import partial

from moby_rnn.models.recurrent.model import Recurrent, RecurrentShape
from moby_rnn.recipes.job import Job
from moby_rnn.recipes.registry import register
from moby_rnn.settings import LayersOrAuto, ShareOrAuto
from moby_rnn.training.plan import Automatic, Gradient
from moby_rnn.training.rbm_backprop import RbmBackprop, Switches


@dataclass(frozen=True)
class Layered(Gradient):
    layers: LayersOrAuto = "auto"
    dropout: ShareOrAuto = "auto"


@dataclass(frozen=True)
class LayeredRbm(Switches, Layered):
    pass


def _shape(cell: str, job: Job) -> RecurrentShape:
    return RecurrentShape(len(job.alphabet), job.width, cell, job.settings.block.layers)


_TANH = Automatic(muon_rate=0.025, decay=0.2, decay_power=0.8, capacity=24)
for _name, _cell, _automatic in (
    ("rnn", "tanh", _TANH),
    ("gru", "gru", Automatic(muon_rate=0.025, drops_weights=True, deepens=True)),
    ("lstm", "lstm", Automatic(muon_rate=0.035, drops_weights=True, deepens=True)),
):
    register(_name, Recurrent, block=Layered, automatic=_automatic, shape=partial(_shape, _cell))
register(
    "rnn_rbm",
    Recurrent,
    block=LayeredRbm,
    automatic=_TANH,
    shape=lambda job: replace(_shape("tanh", job), rbm_width=job.width),
    learner=RbmBackprop,
    is_rbm=True,
)
