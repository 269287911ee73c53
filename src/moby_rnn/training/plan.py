"""Resolve each `auto` from the sizes of the text and the model.

The rules use sizes alone, never the clock or the machine, so every machine trains the same model.
"""

import math
from dataclasses import dataclass
from typing import Any

from .limits import check_size

EPOCHS = 16
MIN_UPDATES = 200
MAX_WORK = 5e12  # multiply-adds in forward passes: about four minutes on two cores
MAX_CHARS = 50_000_000
MUON_RATES = {"rbm": 0.1, "tanh": 0.02, "gru": 0.02, "lstm": 0.02}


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


def batching(batch_size: int, depth: int, chars: int) -> tuple[int, int]:
    """The window and the number of streams, shrunk until the text fills them."""
    window = min(depth, chars)
    return window, min(batch_size, chars // window)


def steps_for(epochs: float, chars: int, chars_per_step: int) -> int:
    return max(1, round(epochs * chars / chars_per_step))


def make_plan(block: Any, shape: Any, depth: int, chars: int) -> Plan:
    cell = getattr(shape, "cell", "rbm")
    epochs = given(block.epochs, bounded_epochs(EPOCHS, chars, work_per_char(shape)))
    streams = 2 ** round(math.log2(max(1, min(4096, math.sqrt(epochs * chars)) / depth)))
    window, batch_size = batching(given(block.batch_size, streams), depth, chars)
    steps = steps_for(epochs, chars, window * batch_size)
    if block.epochs == "auto" and steps < MIN_UPDATES:
        steps, epochs = MIN_UPDATES, MIN_UPDATES * window * batch_size / chars
    check_size(shape, window, batch_size)
    return Plan(
        epochs=epochs,
        steps=steps,
        window=window,
        batch_size=batch_size,
        optimizer=block.optimizer,
        learning_rate=given(block.learning_rate, 0.1 if block.optimizer == "adagrad" else 0.01),
        muon_rate=given(block.muon_rate, MUON_RATES[cell]),
        weight_decay=given(block.weight_decay, 0.01),
        weight_dropout=given(block.weight_dropout, 0.0),
        dropout=given(getattr(block, "dropout", 0.0), 0.0),
    )
