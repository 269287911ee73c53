"""The settings of each recipe."""

from dataclasses import dataclass
from typing import Any, Literal

from moby_rnn.settings import (
    AmountOrAuto,
    Count,
    CountOrAuto,
    Index,
    Layers,
    Order,
    Positive,
    PositiveOrAuto,
    ShareOrAuto,
)


@dataclass(frozen=True)
class Gradient:
    """The block of a recipe that is trained by backpropagation through time."""

    epochs: PositiveOrAuto = "auto"
    batch_size: CountOrAuto = "auto"
    optimizer: Literal["muon", "adam", "adagrad"] = "muon"
    learning_rate: PositiveOrAuto = "auto"
    muon_rate: PositiveOrAuto = "auto"
    weight_decay: AmountOrAuto = "auto"
    weight_dropout: ShareOrAuto = "auto"
    patience: Index = 8


@dataclass(frozen=True)
class Stack(Gradient):
    untied_epochs: PositiveOrAuto = "auto"
    untied_learning_rate: Positive = 0.00003


@dataclass(frozen=True)
class Layered(Gradient):
    layers: Layers = 1
    dropout: ShareOrAuto = "auto"


@dataclass(frozen=True)
class Mixed(Layered):
    neural: Literal["rnn", "gru", "lstm", "rnn_rbm"] = "lstm"
    order: Order = 10


@dataclass(frozen=True)
class Contrastive:
    epochs: PositiveOrAuto = "auto"
    batch_size: CountOrAuto = "auto"
    learning_rate: PositiveOrAuto = "auto"
    cd_steps: Count = 1
    wrap: Literal["reset", "carry"] = "reset"


@dataclass(frozen=True)
class Karpathy:
    epochs: PositiveOrAuto = "auto"
    learning_rate: PositiveOrAuto = "auto"


@dataclass(frozen=True)
class Counted:
    order: Order = 7


BLOCKS: dict[str, Any] = {
    "stack_rbm": Stack,
    "shared_rbm": Gradient,
    "stack_rbm_cd": Contrastive,
    "shared_rbm_cd": Contrastive,
    "min_char_rnn": Karpathy,
    "rnn": Layered,
    "gru": Layered,
    "lstm": Layered,
    "rnn_rbm": Layered,
    "ngram": Counted,
    "mix": Mixed,
}
