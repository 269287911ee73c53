"""A model as kernels see it: `forward` over its weights and a tape."""

from abc import abstractmethod
from typing import Any

import numpy as np

from moby_rnn.kernels.jit import kernel
from moby_rnn.models.base import State, Storable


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

    @abstractmethod
    def carried(self, tape: Any) -> State:
        """The state that a tape has reached."""
