"""A mix's networks. Each has trained on all but its own stretch of the text, and they vote."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np

from moby_rnn.models.base import Arrays, State
from moby_rnn.models.recurrent.model import Recurrent
from moby_rnn.models.words.network import WordNetwork


class Team(NamedTuple):
    """The state is an array for each of the `chars`, and then three for each of the `words`."""

    chars: tuple[Recurrent, ...] = ()
    words: tuple[WordNetwork, ...] = ()

    @classmethod
    def joined(cls, teams: list["Team"]) -> Self:
        return cls(sum((t.chars for t in teams), ()), sum((t.words for t in teams), ()))

    def rounded(self) -> Self:
        """Round the weights to float16, in which a file then keeps them."""
        for member in self.members:
            member.flat[:] = member.flat.astype(np.float16)
            member.refresh()
        return self

    @property
    def members(self) -> tuple[Recurrent, ...]:
        return self.chars + self.words

    def new_state(self, streams: int) -> State:
        return tuple(array for one in self.members for array in one.new_state(streams))

    def read(self, n: int, inputs: np.ndarray, state: State) -> tuple[np.ndarray, State]:
        """Member n's scores or evidence (N, V), and its part of the new state."""
        if n < len(self.chars):
            tape = self.chars[n].run(inputs, state[n : n + 1])
            return tape.scores.copy(), self.chars[n].carried(tape)  # the tape is this thread's
        n -= len(self.chars)
        own = state[len(self.chars) + 3 * n :][:3]
        evidence, own = self.words[n].evidence(inputs, own)
        return evidence.reshape(inputs.size, -1), own

    def dump(self) -> tuple[dict[str, Any], Arrays]:
        shapes, arrays = [], Arrays()
        for prefix, member in zip(_prefixes(len(self.members)), self.members, strict=True):
            shape, own = member.dump()
            shapes.append(shape)
            if np.array_equal(member.flat, member.flat.astype(np.float16)):
                own |= {name: x.astype(np.float16) for name, x in member.weights.items()}
            arrays |= {prefix + name: array for name, array in own.items()}
        return {"neural": shapes[0] if shapes else None, "others": shapes[1:]}, arrays

    @classmethod
    def restore(cls, shape: dict[str, Any], arrays: Arrays) -> Self:
        shapes = [] if shape["neural"] is None else [shape["neural"], *shape.get("others", ())]
        chars, words = [], []
        for prefix, one in zip(_prefixes(len(shapes)), shapes, strict=True):
            own = {k.removeprefix(prefix): x for k, x in arrays.items() if k.startswith(prefix)}
            if "words" in one:
                words.append(WordNetwork.restore(one, own))
            else:
                chars.append(Recurrent.restore(one, own))
        return cls(tuple(chars), tuple(words))


def _prefixes(count: int) -> Iterator[str]:
    """Of each member's arrays in a model file."""
    return (f"{n}/" if n else "" for n in range(count))
