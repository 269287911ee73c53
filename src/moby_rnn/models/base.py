"""What scoring, sampling and the model file ask of any model."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np

from moby_rnn.support.errors import MobyError

State = tuple[np.ndarray, ...]  # the first axis of each array is the stream
Offset = int | np.ndarray  # in the text, for all streams or for each
Arrays = dict[str, np.ndarray]


class Predictor(ABC):
    """A language model over the ids 0 … V − 1.

    Its inputs are those ids and `start` = V, which returns a stream to the fresh state. So the
    inputs for a text are `start` and then all of its ids but the last.
    """

    symbols: int  # V
    forgets = False  # whether it forgets, and gains from reading many streams at once
    is_rbm = False  # whether it predicts with an RBM, and so can reconstruct and run Gibbs chains

    @property
    def start(self) -> int:
        return self.symbols

    @abstractmethod
    def new_state(self, streams: int, offset: Offset = 0) -> State:
        """A state for streams whose first prediction is for this offset of the text."""

    @abstractmethod
    def predict(self, inputs: np.ndarray, state: State) -> tuple[np.ndarray, State]:
        """Read inputs (T, B). Return ln p (T, B, V) of the symbol after each, and a new state."""

    def hidden(self, inputs: np.ndarray, state: State) -> tuple[np.ndarray, State]:
        """Read inputs (T, B). Return the hidden units (T, B, H) after each, and a new state."""
        raise MobyError("this model shows no hidden state: use an RBM or a recurrent network")

    @property
    def has_hidden(self) -> bool:
        return type(self).hidden is not Predictor.hidden

    def checked(self, inputs: np.ndarray, state: State) -> np.ndarray:
        """Validate inputs for the kernels, which have no bounds checks."""
        if inputs.ndim != 2 or inputs.size == 0 or inputs.shape[1] != len(state[0]):
            raise ValueError(f"inputs of shape {inputs.shape} for {len(state[0])} streams")
        if inputs.min() < 0 or inputs.max() > self.start:
            raise ValueError(f"inputs must be from 0 to {self.start}")
        return np.ascontiguousarray(inputs, np.int32)


class Storable(Predictor):
    """A predictor that can be written to a model file."""

    kind: str  # its name there
    network: Any  # the part that training can continue from, if it has one

    @property
    @abstractmethod
    def parameters(self) -> int:
        """The number of weights, without biases."""

    @abstractmethod
    def dump(self) -> tuple[dict[str, Any], Arrays]:
        """The shape (as JSON) and the arrays that `restore` needs."""

    @classmethod
    @abstractmethod
    def restore(cls, shape: dict[str, Any], arrays: Arrays) -> Self:
        """Rebuild a model, which may use up `arrays`. Raise ValueError if they do not fit."""

    def __reduce__(self) -> tuple[Any, ...]:
        return self.restore, self.dump()


def select(state: State, streams: np.ndarray | slice) -> State:
    """The state of some of the streams; an index may repeat."""
    return tuple(array[streams] for array in state)


def assign(state: State, streams: np.ndarray | slice, new: State) -> None:
    """Overwrite the state of some of the streams."""
    for array, part in zip(state, new, strict=True):
        array[streams] = part
