"""Resolve each `auto` from the sizes of the text and the model.

The rules use sizes alone, never the clock or the machine, so every machine trains the same model.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from moby_rnn.models.network import size_of
from moby_rnn.training.limits import check_size

EPOCHS = 16.0
MIN_UPDATES = 200
PLAIN_UPDATES = 2000
CD_ROWS, CD_UPDATES = 64, 6000
MAX_CHARS_PER_UPDATE = 4096
CONTINUING_PACE = 0.3  # on the rates, with init_from
MAX_WORK = 5e12  # multiply-adds in forward passes: about four minutes on two cores
MAX_CHARS = 50_000_000
LEARNING_RATES = {"muon": 0.014, "adam": 0.005, "adagrad": 0.1}


class Habits(NamedTuple):
    """What suits a kind of cell, as tuned on validation text of 10 KB to 1 MB."""

    muon_rate: float
    decay: float  # weight decay is decay · risk^decay_power
    decay_power: float
    drops_weights: bool  # it helps gated cells, and ruins the others


HABITS = {
    "rbm": Habits(0.07, 0.14, 0.7, drops_weights=False),
    "tanh": Habits(0.025, 0.2, 0.8, drops_weights=False),
    "gru": Habits(0.025, 0.1, 0.6, drops_weights=True),
    "lstm": Habits(0.035, 0.1, 0.6, drops_weights=True),
}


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


def work_per_char(shape: Any) -> float:
    """Multiply-adds for one prediction, with an RBM's head counted by what it costs."""
    slots = shape.layout()
    products = sum(
        math.prod(slot.shape) for slot in slots.values() if slot.role not in ("table", "bias")
    )
    head = 4 * math.prod(slots["U"].shape) if "U" in slots else 0
    return (products + head) / getattr(shape, "positions", 1)


def bounded_epochs(epochs: float, chars: int, work: float) -> float:
    """`epochs`, or fewer if they would pass the ceiling on the work."""
    return min(epochs, min(MAX_WORK / work, MAX_CHARS) / chars)


def plain_epochs(epochs: Any, chars: int, chars_per_step: int, work: float) -> float:
    """The epochs of one of the two original recipes, which need many more updates than Muon."""
    one_step = chars_per_step / chars
    wanted = bounded_epochs(max(3, PLAIN_UPDATES * one_step), chars, work)
    return given(epochs, max(MIN_UPDATES * one_step, wanted))


def rows_for(total_rows: float) -> int:
    """CD learns by its number of updates, so a short run takes smaller ones."""
    return min(CD_ROWS, 16 * max(1, round(total_rows / CD_UPDATES / 16)))


def plain_rate(rate: Any, usual: float, width: int, power: float) -> float:
    """The rate of one of the two original recipes, whose usual rate suits up to 128 units."""
    return given(rate, usual * min(1, 128 / width) ** power)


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
    block: Any, shape: Any, depth: int, chars: int, parent: dict[str, Any] | None = None
) -> Plan:
    """`parent` holds the settings of the model that training continues from."""
    cell = getattr(shape, "cell", "rbm")
    habits = HABITS.get(cell, HABITS["tanh"])
    enough, stride = EPOCHS, 1.0
    if cell == "rbm":  # a narrow one levels off sooner, and a wide one takes larger steps
        enough = min(EPOCHS, max(8, 75_000 * shape.width / chars))
        stride = math.sqrt(min(shape.width, 384) / 128)
    epochs = given(block.epochs, bounded_epochs(enough, chars, work_per_char(shape)))
    streams = given(block.batch_size, streams_for(epochs * chars, depth))
    window, batch_size = batching(streams, depth, chars)
    steps = steps_for(epochs, chars, window * batch_size)
    if block.epochs == "auto" and steps < MIN_UPDATES:
        steps = MIN_UPDATES
        epochs = steps * window * batch_size / chars
    check_size(shape, window, batch_size)

    # The risk of memorising: weights for each character of text, if it is read often enough.
    risk = size_of(shape.layout()) / chars * min(1, epochs / enough)
    dropout = min(0.6, max(0.0, 0.2 + 0.13 * math.log(risk)))
    automatic = {
        # Weights shrink by rate · decay, so larger steps need less of it.
        "weight_decay": min(0.5, habits.decay * risk**habits.decay_power / max(1, stride)),
        "weight_dropout": dropout if habits.drops_weights else 0.0,
        "dropout": 0.0 if cell == "rbm" else dropout / 2,
    }
    if parent:  # a short new text must not decay away what was learnt from a long one
        automatic = {key: min(value, parent.get(key, 0.0)) for key, value in automatic.items()}
    pace = CONTINUING_PACE if parent else 1
    automatic["learning_rate"] = pace * LEARNING_RATES[block.optimizer]
    automatic["muon_rate"] = pace * stride * habits.muon_rate
    chosen = {key: given(getattr(block, key, "auto"), value) for key, value in automatic.items()}
    return Plan(epochs, steps, window, batch_size, block.optimizer, **chosen)
