"""The protocol of a model that learns by gradient. Plug-ins implement it: see docs/extending.md."""

from abc import abstractmethod
from dataclasses import asdict, dataclass
from math import prod, sqrt
from typing import Any, Literal, NamedTuple, Self

import msgspec
import numpy as np

from moby_rnn.kernels.arrays import log, normal
from moby_rnn.kernels.simd import LINE, aligned
from moby_rnn.models.base import Arrays, State, Storable
from moby_rnn.settings import Count


@dataclass(frozen=True)
class Shape:
    """The sizes that a model file keeps. A subclass's fields take the settings of their names."""

    symbols: Count  # V
    width: Count  # H


class Weight(NamedTuple):
    """One named array of a network. Its role sets its first values, and how it is optimised."""

    shape: tuple[int, ...]
    role: Literal["recurrent", "inner", "table", "output", "bias"]
    symbol_axis: int | None = None  # the axis that runs over the alphabet


Layout = dict[str, Weight]


def size_of(layout: Layout, *without: str) -> int:
    return sum(prod(weight.shape) for weight in layout.values() if weight.role not in without)


class Network(Storable):
    """Write `layout`, `new_state`, `predict` and `backpropagate`. Threads call the last two."""

    Shape: Any = Shape
    kind, prefix = "network", "weights/"  # in the model file
    forgets = True
    period = 1  # streams that start a multiple of it apart use the same weights at each step
    shard_streams = 12  # the fewest streams that make good use of a thread
    dropout = 0.0  # in training, the setting of that name

    def __init__(self, shape: Any) -> None:
        self.shape, self.symbols = shape, shape.symbols
        self.spans: dict[str, slice] = {}
        size = 0
        for name, weight in self.layout(shape).items():
            self.spans[name] = slice(size, size + prod(weight.shape))
            size += -(-prod(weight.shape) // LINE) * LINE  # each array starts on a cache line
        self.flat = aligned(size)
        self.weights = self.views(self.flat)

    @staticmethod
    @abstractmethod
    def layout(shape: Any) -> Layout:
        """The arrays that `weights` will hold."""

    @abstractmethod
    def backpropagate(
        self,
        inputs: np.ndarray,
        targets: np.ndarray,
        state: State,
        gradient: Arrays,
        rng: np.random.Generator,
    ) -> tuple[float, State]:
        """Return Σ −ln p(targets (T, B)) and the new state, and add that sum's `gradient`."""

    @classmethod
    def work(cls, shape: Any) -> float:
        """The multiply-adds of one prediction, which bound the automatic epochs."""
        return size_of(cls.layout(shape), "table", "bias")

    def initialise(self, rng: np.random.Generator, counts: np.ndarray) -> None:
        """Random weights. A bias over the symbols starts from their `counts` in the text."""
        for name, weight in self.layout(self.shape).items():
            if weight.role != "bias":
                self.weights[name][:] = normal(weight.shape, rng) * self.spread(weight)
            elif weight.symbol_axis is not None:
                self.weights[name][:] = log((counts + 1) / (counts + 1).mean())

    def spread(self, weight: Weight) -> float:
        """The standard deviation of an array's first values."""
        return 0.5 if weight.role == "table" else 0.5 / sqrt(self.shape.width)

    def refresh(self, learning: bool = False) -> None:
        """Called whenever the weights have changed, for a model that keeps copies of them."""

    def views(self, flat: np.ndarray) -> Arrays:
        """Name the parts of any vector that is laid out as `flat` is."""
        layout = self.layout(self.shape)
        return {name: flat[span].reshape(layout[name].shape) for name, span in self.spans.items()}

    @property
    def network(self) -> Self:  # type: ignore[override]
        return self

    @property
    def parameters(self) -> int:
        return size_of(self.layout(self.shape), "bias")

    def dump(self) -> tuple[dict[str, Any], Arrays]:
        return asdict(self.shape), {self.prefix + name: w for name, w in self.weights.items()}

    @classmethod
    def restore(cls, shape: dict[str, Any], arrays: Arrays) -> Self:
        described = msgspec.convert(shape, cls.Shape)
        for name, weight in cls.layout(described).items():
            saved = arrays[cls.prefix + name]
            if saved.shape != weight.shape or not np.isfinite(saved).all():
                raise ValueError(f"{name} is not a finite array of shape {weight.shape}")
        network = cls(described)
        for name, target in network.weights.items():
            target[:] = arrays.pop(cls.prefix + name)  # which frees it before copies are made
        network.refresh()
        return network
