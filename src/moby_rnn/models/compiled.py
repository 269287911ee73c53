"""Models whose passes are kernels, which read packed weights and fill a tape."""

import threading
from abc import abstractmethod
from typing import Any

import numpy as np

from moby_rnn.kernels.arrays import log_softmax
from moby_rnn.kernels.jit import kernel
from moby_rnn.kernels.softmax import cross_entropy
from moby_rnn.models.base import Arrays, State, Storable
from moby_rnn.models.network import Network

_TAPES = 6  # kept for each thread: fresh memory costs more than the work done in it


def forward(weights: Any, tape: Any) -> None:
    """In kernels: read `tape.inputs` (T, B) from the tape's state, and fill `tape.scores` (N, V).

    Each model implements this for its own kind of weights. The state is carried on in the tape.
    """
    raise NotImplementedError


@kernel
def run_forward(weights: Any, tape: Any) -> None:
    forward(weights, tape)


class Compiled(Storable):
    """A model whose whole forward pass is a kernel, so that a sample needs no Python either."""

    @abstractmethod
    def loaded(self, inputs: np.ndarray, state: State, steps: int) -> tuple[Any, Any]:
        """The arguments of `forward`, for so many steps in all. The next call overwrites them."""

    def carried(self, tape: Any) -> State:
        """The state that a tape has reached."""
        return tuple([array.copy() for array in tape.state])

    def run(self, inputs: np.ndarray, state: State) -> Any:
        """Read inputs (T, B), and return the filled tape."""
        weights, tape = self.loaded(self.checked(inputs, state), state, len(inputs))
        run_forward(weights, tape)
        return tape

    def predict(self, inputs: np.ndarray, state: State) -> tuple[np.ndarray, State]:
        tape = self.run(inputs, state)
        return log_softmax(tape.scores).reshape(*inputs.shape, -1), self.carried(tape)


class CompiledNetwork(Network, Compiled):
    prefix = ""

    def __init__(self, shape: Any) -> None:
        super().__init__(shape)
        self.packed = self._allocate_packed()
        self._tapes = threading.local()

    @abstractmethod
    def _allocate_packed(self) -> Any:
        """The weights as kernels read them. `refresh` brings them up to date."""

    @abstractmethod
    def _allocate_tape(self, steps: int, streams: int) -> Any:
        """A named tuple with `inputs`, `state`, `scores` and whatever the way back needs."""

    @abstractmethod
    def backward(self, tape: Any, gradient: Arrays, through_time: bool = True) -> None:
        """Add to `gradient`, given that of the scores in a filled tape's `scores`."""

    def loaded(self, inputs: np.ndarray, state: State, steps: int) -> tuple[Any, Any]:
        kept, name = vars(self._tapes), "{} by {}".format(*inputs.shape)  # least recent first
        tape = kept[name] = kept.pop(name, None) or self._allocate_tape(*inputs.shape)
        if len(kept) > _TAPES:
            del kept[next(iter(kept))]
        tape.inputs[:] = inputs
        for target, source in zip(tape.state, state, strict=True):
            target[:] = source
        return self.packed, tape

    def rehearse(self, inputs: np.ndarray, state: State, rng: np.random.Generator) -> Any:
        """`run` as in training, whose ids are valid."""
        weights, tape = self.loaded(inputs, state, len(inputs))
        run_forward(weights, tape)
        return tape

    def backpropagate(
        self,
        inputs: np.ndarray,
        targets: np.ndarray,
        state: State,
        gradient: Arrays,
        rng: np.random.Generator,
    ) -> tuple[float, State]:
        tape = self.rehearse(inputs, state, rng)
        loss = cross_entropy(tape.scores, targets.astype(np.int32).ravel())
        self.backward(tape, gradient)
        return loss, self.carried(tape)
