"""Array functions on the kernels."""

import numpy as np

from moby_rnn.kernels.jit import kernel
from moby_rnn.kernels.softmax import pick


def categorical(probabilities: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """An index (N,) drawn from each row of probabilities (N, V), given uniform noise (N,)."""
    out = np.empty(len(probabilities), np.int32)
    _categorical(out, np.ascontiguousarray(probabilities, np.float32), noise.astype(float))
    return out


@kernel
def _categorical(out: np.ndarray, probabilities: np.ndarray, noise: np.ndarray) -> None:
    for n in range(len(out)):
        out[n] = pick(probabilities[n], noise[n])
