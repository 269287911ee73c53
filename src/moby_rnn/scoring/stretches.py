"""Run one long stream as many short stretches side by side: the same result, but for rounding.

One stream leaves the processor waiting for weights, and uses one core. But a network forgets: two
streams that read the same text soon reach the same state.

1. Every stretch runs from a guessed state, and notes its state at regular marks.
2. Every stretch starts again from where the one before it ended, until it meets its own marks.
3. A stretch that never met them has a new end, so those after it are put right one at a time.
"""

from collections.abc import Callable

import numpy as np

from moby_rnn.models.base import Predictor, State, assign, select
from moby_rnn.support import threads

# Takes the steps at some places (T, B) of a flattened piece, and returns the state after them.
Advance = Callable[[np.ndarray, State], State]

MARK = 128  # steps between marks
FEWEST, MOST = 4, 64  # stretches
SHORTEST = 8  # marks in a stretch
_ROUNDING = 1e-5  # how far float32 states that have read the same text can differ


class Stretches:
    """Follows a stream piece by piece. It stops cutting it if the model turns out not to forget."""

    def __init__(self, model: Predictor, offset: int) -> None:
        """`offset` is the first step's in the text."""
        self.guess, self.offset, self.pay = model.new_state, offset, model.forgets

    def run(self, advance: Advance, steps: int, state: State) -> State:
        """Take the next steps, and return the last state. Several streams are run as they are."""
        places = np.arange(steps * len(state[0])).reshape(steps, -1)
        marks = max(SHORTEST, steps // MARK // MOST)
        count = steps // (marks * MARK)
        if self.pay and count >= FEWEST and len(state[0]) == 1:
            state = self._side_by_side(advance, count, marks, state)
            places = places[count * marks * MARK :]
        self.offset += steps
        return advance(places, state) if len(places) else state

    def _side_by_side(self, advance: Advance, count: int, marks: int, first: State) -> State:
        everyone, length = np.arange(count), marks * MARK
        noted = [self.guess(count, self.offset + everyone * length) for _ in range(marks + 1)]

        def follow(which: np.ndarray, state: State, until_met: bool = True) -> int:
            """Return the number of marks that were passed."""
            for mark in range(marks):
                if until_met:
                    apart = _differ(state, select(noted[mark], which))
                    which, state = which[apart], select(state, apart)
                    if not len(which):
                        return mark
                assign(noted[mark], which, state)
                state = advance(which * length + mark * MARK + np.arange(MARK)[:, None], state)
            assign(noted[-1], which, state)
            return marks

        groups = [everyone[part] for part in threads.split(count, max(2, count // 32 * 2))]
        assign(noted[0], slice(1), first)
        threads.each(lambda which: follow(which, select(noted[0], which), False), groups)
        starts = select(noted[-1], everyone - 1)
        assign(starts, slice(1), first)
        threads.each(lambda which: follow(which, select(starts, which)), groups)
        alone = sum(follow(one, select(noted[-1], one - 1)) for one in everyone[1:, None])
        self.pay = alone < count * marks / 3
        return select(noted[-1], everyone[-1:])


def _differ(these: State, those: State) -> np.ndarray:
    """For each stream, whether two states are further apart than rounding can explain."""
    apart = np.zeros(len(these[0]), bool)
    for this, that in zip(these, those, strict=True):
        this, that = this.reshape(len(apart), -1), that.reshape(len(apart), -1)
        allowed = _ROUNDING * np.abs(this).max(axis=1, initial=1) if this.dtype.kind == "f" else 0
        apart |= ~(np.abs(this - that).max(axis=1) <= allowed)
    return apart
