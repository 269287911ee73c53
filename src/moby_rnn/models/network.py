"""What the neural models share: one flat vector of weights, and reusable tapes."""

import threading
from abc import abstractmethod
from dataclasses import asdict
from math import prod
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from moby_rnn.kernels.jit import kernel
from moby_rnn.kernels.maths import fill
from moby_rnn.kernels.simd import LINE, aligned
from moby_rnn.kernels.softmax import cross_entropy, log_softmax
from moby_rnn.models.base import Arrays, State
from moby_rnn.models.compiled import Compiled, run_forward
from moby_rnn.models.rbm.head import WEIGHT_LIMIT

_TAPES = 6  # kept for each thread: fresh memory costs more than the work done in it


class Slot(NamedTuple):
    """One named array of a network. Its role tells optimisers how to treat it."""

    shape: tuple[int, ...]
    role: Literal["recurrent", "between", "table", "output", "bias"]
    symbol_axis: int | None = None  # the axis that runs over the alphabet


Layout = dict[str, Slot]


def size_of(layout: Layout) -> int:
    return sum(prod(slot.shape) for slot in layout.values())


def backward(weights: Any, tape: Any, gradient: Any) -> None:
    """In kernels: add to `gradient`, given that of the scores in a filled tape's `scores`."""
    raise NotImplementedError


@kernel
def _run_back(weights: Any, tape: Any, targets: np.ndarray, scale: float, gradient: Any) -> float:
    loss = cross_entropy(tape.scores, targets, scale)
    fill(gradient.flat, 0.0)
    backward(weights, tape, gradient)
    return loss


class Network(Compiled):
    """A neural model. `weights` are views of `flat`; call `repack` after changing either."""

    Shape: Any  # a frozen dataclass with `symbols`, `width` and `layout()`
    Gradient: Any  # a named tuple of `flat` and each array of the layout
    symbol_bias: str  # the name of the scores' bias
    suits_lanes = True
    learns = False  # whether `repack` also makes the copies that only `backward` reads

    def __init__(self, shape: Any) -> None:
        self.shape = shape
        self.symbols = shape.symbols
        self.layout: Layout = shape.layout()
        self.spans: dict[str, slice] = {}
        size = 0
        for name, slot in self.layout.items():
            self.spans[name] = slice(size, size + prod(slot.shape))
            size += -(-prod(slot.shape) // LINE) * LINE  # each array starts on a cache line
        self.flat = aligned(size)
        self.weights = self.views(self.flat)
        self.packed = self._allocate_packed()
        self._tapes = threading.local()

    def views(self, flat: np.ndarray) -> Arrays:
        """Name the parts of any vector that is laid out as `flat` is."""
        return {name: flat[self.spans[name]].reshape(s.shape) for name, s in self.layout.items()}

    def gradient_in(self, flat: np.ndarray) -> Any:
        """What `backpropagate` takes, to write a gradient into a vector laid out as `flat` is.

        From the first call on, the network is ready for the backward pass.
        """
        if not self.learns:
            self.learns = True
            self.repack()
        return self.Gradient(flat, **self.views(flat))

    @property
    def parameters(self) -> int:
        return sum(prod(slot.shape) for slot in self.layout.values() if slot.role != "bias")

    @property
    def is_rbm(self) -> bool:
        """Whether predictions come from an RBM, whose character weights are then `U`."""
        return "U" in self.weights

    @abstractmethod
    def initialise(self, rng: np.random.Generator) -> None:
        """Set the weights for training from scratch."""

    @abstractmethod
    def repack(self) -> None:
        """Bring the packed copies, which the kernels read, up to date."""

    @abstractmethod
    def visible_bias(self, tape: Any) -> np.ndarray:
        """The part of a filled tape's scores (N, V) that is not due to an RBM's hidden units."""

    @abstractmethod
    def _allocate_packed(self) -> Any: ...

    @abstractmethod
    def _allocate_tape(self, steps: int, streams: int) -> Any:
        """A named tuple with `inputs`, `state`, `scores` and whatever `backward` needs."""

    def tape(self, inputs: np.ndarray, state: State) -> Any:
        """This thread's tape, loaded and ready for `forward`. The next call overwrites it."""
        kept, name = vars(self._tapes), "{} by {}".format(*inputs.shape)  # least recent first
        tape = kept[name] = kept.pop(name, None) or self._allocate_tape(*inputs.shape)
        if len(kept) > _TAPES:
            del kept[next(iter(kept))]
        tape.inputs[:] = inputs
        for target, source in zip(tape.state, state, strict=True):
            target[:] = source
        return tape

    def loaded(self, inputs: np.ndarray, state: State, steps: int) -> tuple[Any, Any]:
        return self.packed, self.tape(inputs, state)

    def carried(self, tape: Any) -> State:
        return tuple([array.copy() for array in tape.state])

    def run(self, inputs: np.ndarray, state: State) -> tuple[Any, State]:
        """Read valid inputs (T, B). Return the filled tape and the new state."""
        tape = self.tape(inputs, state)
        run_forward(self.packed, tape)
        return tape, self.carried(tape)

    def _predict(self, inputs: np.ndarray, state: State) -> tuple[np.ndarray, State]:
        tape, state = self.run(inputs, state)
        return log_softmax(tape.scores).reshape(*inputs.shape, -1), state

    def backpropagate(
        self,
        inputs: np.ndarray,
        targets: np.ndarray,
        state: State,
        gradient: Any,
        scale: float,
        keep: np.ndarray | None = None,
    ) -> tuple[float, State]:
        """Return Σ −ln p(targets) and the new state; write `scale` times its gradient.

        The ids (T, B) must be valid. `keep` (L, B, H) multiplies each layer's output: dropout.
        """
        tape = self.tape(inputs, state)
        if keep is not None:
            tape.keep[:] = keep
        run_forward(self.packed, tape)
        loss = _run_back(self.packed, tape, targets.astype(np.int32).ravel(), scale, gradient)
        if keep is not None:
            tape.keep[:] = 1
        return loss, self.carried(tape)

    def dump(self) -> tuple[dict[str, Any], Arrays]:
        return asdict(self.shape), dict(self.weights)

    @classmethod
    def restore(cls, shape: dict[str, Any], arrays: Arrays) -> Self:
        described = cls.Shape(**shape)
        for name, slot in described.layout().items():
            if arrays[name].shape != slot.shape or not np.isfinite(arrays[name]).all():
                raise ValueError(f"{name} is not a finite array of shape {slot.shape}")
        if "U" in arrays and max(arrays["U"].max(), -arrays["U"].min()) > WEIGHT_LIMIT:
            raise ValueError(f"U exceeds ±{WEIGHT_LIMIT}")
        network = cls(described)
        for name, target in network.weights.items():
            target[:] = arrays.pop(name)  # which frees it before the packed copies are made
        network.repack()
        return network
