"""The settings of training by gradient, and how each `auto` follows from the sizes of the job.

The rules use sizes alone, never the clock or the machine, so every machine trains the same model.
"""

import math
from dataclasses import dataclass
from typing import Any, Literal

from moby_rnn.models.network import Network, size_of
from moby_rnn.settings import AmountOrAuto, CountOrAuto, Index, PositiveOrAuto, ShareOrAuto
from moby_rnn.support import portable

EPOCHS = 16.0
MIN_UPDATES = 200
PLAIN_UPDATES = 2000
MAX_CHARS_PER_UPDATE = 4096
CONTINUING_PACE = 0.3  # on the rates, with init_from
MAX_WORK = 5e12  # multiply-adds in forward passes: about four minutes on two cores
MAX_CHARS = 50_000_000
LEARNING_RATES = {"muon": 0.014, "adam": 0.005, "adagrad": 0.1}


@dataclass(frozen=True)
class Gradient:
    """The block of a recipe that is trained by backpropagation."""

    epochs: PositiveOrAuto = "auto"
    batch_size: CountOrAuto = "auto"
    optimizer: Literal["muon", "adam", "adagrad"] = "muon"
    learning_rate: PositiveOrAuto = "auto"
    muon_rate: PositiveOrAuto = "auto"
    weight_decay: AmountOrAuto = "auto"
    weight_dropout: ShareOrAuto = "auto"
    patience: Index = 8


@dataclass(frozen=True)
class Automatic:
    """A recipe's own part in `auto`."""

    muon_rate: float = 0.025
    decay: float = 0.1  # weight decay is decay · risk^decay_power
    decay_power: float = 0.6
    drops_weights: bool = False  # it helps gated cells, and ruins the others
    pace: float = 1.0  # on the usual learning_rate
    epochs: float = EPOCHS
    capacity: float = 80  # with `minutes`, the most inner weights are capacity · characters^0.75
    deepens: bool = False  # whether a large network is better in two layers

    def suited(self, width: int, chars: int) -> "Automatic":
        """For a recipe whose values depend on the size of the model or of the text."""
        return self


@dataclass(frozen=True)
class Plan:
    """A gradient recipe's block with every value known."""

    epochs: float
    steps: int
    window: int
    batch_size: int
    optimizer: str
    learning_rate: float
    muon_rate: float
    weight_decay: float
    weight_dropout: float
    dropout: float


def given(value: Any, automatic: Any) -> Any:
    return automatic if value == "auto" else value


def bounded_epochs(epochs: float, chars: int, work: float) -> float:
    """`epochs`, or fewer if they would pass the ceiling on the work."""
    return min(epochs, min(MAX_WORK / work, MAX_CHARS) / chars)


def plain_epochs(epochs: Any, chars: int, chars_per_step: int, work: float) -> float:
    """The epochs of one of the two original recipes, which need many more updates than Muon."""
    one_step = chars_per_step / chars
    wanted = bounded_epochs(max(3, PLAIN_UPDATES * one_step), chars, work)
    return given(epochs, max(MIN_UPDATES * one_step, wanted))


def plain_rate(rate: Any, usual: float, width: int, power: float) -> float:
    """The rate of one of the two original recipes, whose usual rate suits up to 128 units."""
    return given(rate, usual * portable.power(min(1, 128 / width), power))


def batching(batch_size: int, depth: int, chars: int) -> tuple[int, int]:
    """The window and the number of streams, shrunk until the text fills them."""
    window = min(depth, chars)
    return window, min(batch_size, chars // window)


def steps_for(epochs: float, chars: int, chars_per_step: int) -> int:
    return max(1, round(epochs * chars / chars_per_step))


def streams_for(total_chars: float, depth: int) -> int:
    """An update takes about the square root of all the characters that will be read."""
    streams = max(1, round(min(MAX_CHARS_PER_UPDATE, math.sqrt(total_chars)) / depth))
    unit = 16 if streams > 24 else 8 if streams > 6 else 1  # so that the shards are even
    return round(streams / unit) * unit


def make_plan(
    block: Any,
    automatic: Automatic,
    model: type[Network],
    shape: Any,
    depth: int,
    chars: int,
    parent: dict[str, Any] | None = None,
    paid_for: float | None = None,
) -> Plan:
    """`parent` holds the settings of the model that training continues from.

    With `minutes`, the automatic epochs are those `paid_for`.
    """
    own = automatic.suited(shape.width, chars)
    usual = bounded_epochs(own.epochs, chars, max(1, model.work(shape)))
    epochs = given(block.epochs, paid_for or usual)
    streams = given(block.batch_size, streams_for(epochs * chars, depth))
    window, batch_size = batching(streams, depth, chars)
    steps = steps_for(epochs, chars, window * batch_size)
    if block.epochs == "auto" and steps < MIN_UPDATES:
        steps = MIN_UPDATES
        epochs = steps * window * batch_size / chars

    # The risk of memorising: weights for each character of text, if it is read often enough.
    risk = size_of(model.layout(shape)) / chars * min(1, epochs / own.epochs)
    dropout = min(0.6, max(0.0, 0.2 + 0.13 * portable.log(risk)))
    decay = own.decay * portable.power(risk, own.decay_power)
    if paid_for and not own.drops_weights:  # nothing else keeps a long run from memorising
        decay *= math.sqrt(max(1, epochs / EPOCHS))
    values = {
        "weight_decay": min(0.5, decay),
        "weight_dropout": dropout if own.drops_weights else 0.0,
        "dropout": dropout / 2 if hasattr(block, "dropout") else 0.0,
    }
    if parent:  # a short new text must not decay away what was learnt from a long one
        values = {key: min(value, parent.get(key, 0.0)) for key, value in values.items()}
    pace = CONTINUING_PACE if parent else 1
    values["learning_rate"] = pace * own.pace * LEARNING_RATES[block.optimizer]
    values["muon_rate"] = pace * own.muon_rate
    chosen = {key: given(getattr(block, key, "auto"), value) for key, value in values.items()}
    return Plan(epochs, steps, window, batch_size, block.optimizer, **chosen)
