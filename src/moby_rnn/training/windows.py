"""The text of each update: streams that start evenly spaced round the text, taken as a ring.

In a long text, a stream would stay in one document for thousands of updates, and the weights would
end up fitted to the last few. So there it hops: it reads its stretches in a scattered order.
"""

import math
from itertools import count

import numpy as np

from moby_rnn.kernels.jit import kernel
from moby_rnn.text.alphabet import Alphabet

FRESH_SHARE = 0.02  # of windows, in which the state is made fresh so that starting is learnt too
LONG_TEXT, STRETCH = 8_000_000, 32  # characters; and windows between two hops
_GOLDEN = 0.618  # as a share of the stretches, the hop that spreads them most evenly


def streams_hop(alphabet: Alphabet, chars: int) -> bool:
    return chars > LONG_TEXT and not alphabet.lines  # a list is shuffled already


class Windows:
    def __init__(
        self, alphabet: Alphabet, ids: np.ndarray, steps: int, streams: int, positions: int
    ) -> None:
        # A stack's streams start on multiples of its depth, so that they share each position.
        stride = min(positions, len(ids))
        self.ids = ids[: len(ids) // stride * stride]
        self.starts = np.arange(streams) * (len(ids) // stride) // streams * stride
        self.steps, self.lines = steps, alphabet.lines
        self.hops = streams_hop(alphabet, len(ids))
        self.as_input = alphabet.inputs(np.arange(len(alphabet) + 1))
        self.ends_word = np.array([symbol.isspace() for symbol in alphabet.symbols] + [False])

    def origins(self, number: int) -> np.ndarray:
        """Where each stream would have started, to come to this window without a hop."""
        if not self.hops:
            return self.starts
        size, turn, streams = STRETCH * self.steps, number // STRETCH, len(self.starts)
        stretches = -(-len(self.ids) // size)
        hop = next(n for n in count(round(_GOLDEN * stretches)) if math.gcd(n, stretches) == 1)
        return ((turn * streams + np.arange(streams)) * hop % stretches - turn) * size

    def take(self, number: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The inputs and the targets of this window, each (T, B)."""
        inputs, targets = np.empty((2, self.steps, len(self.starts)), np.int32)
        _gather(inputs, targets, self.ids, self.origins(number), number * self.steps, self.as_input)
        if not self.lines:  # prompts start with a word, so the fresh state does too
            share = 1 if self.hops and number % STRETCH == 0 else FRESH_SHARE
            for b in np.flatnonzero(rng.random(len(self.starts)) < share):
                inputs[self.ends_word[inputs[:, b]].argmax(), b] = self.as_input[-1]
        return inputs, targets


@kernel
def _gather(
    inputs: np.ndarray,
    targets: np.ndarray,
    ids: np.ndarray,
    starts: np.ndarray,
    done: int,
    as_input: np.ndarray,
) -> None:
    """A stream is fresh when it begins, and each time that it comes round to the text's start."""
    for b in range(len(starts)):
        at = (starts[b] + done) % len(ids)
        for t in range(len(inputs)):
            inputs[t, b] = as_input[ids[at - 1]] if at and done + t else as_input[-1]
            targets[t, b] = ids[at]
            at = at + 1 if at + 1 < len(ids) else 0
