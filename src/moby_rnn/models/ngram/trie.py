"""An interpolated n-gram model. For a context c, and c' the same without its oldest symbol:

    p(k | c) = weight(c k) + backoff(c) · p(k | c'),      down to p(k) = 1 / V

The n-grams are the nodes of a trie, numbered by length and then in order, from the empty one at
0. The state is the node of the longest context that the training text had.
"""

from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from moby_rnn.kernels.jit import implements, inline, kernel
from moby_rnn.kernels.maths import copy, fill, log
from moby_rnn.kernels.simd import LANES, at_most, load, store
from moby_rnn.models.base import Arrays, Offset, State
from moby_rnn.models.compiled import Compiled, forward, run_forward
from moby_rnn.models.ngram.lookup import Lookup


class Trie(NamedTuple):
    symbol: np.ndarray  # uint16, the n-gram's last symbol
    children: np.ndarray  # int32; node i's children are children[i] … children[i + 1] − 1
    shorter: np.ndarray  # int32, the n-gram without its first symbol
    weight: np.ndarray  # float32
    backoff: np.ndarray  # float32


_DTYPES = np.uint16, np.int32, np.int32, np.float32, np.float32


@inline
def _follow(trie: Trie, node: int, x: int) -> int:
    """The longest context, with anything known to follow it, that ends `node` and then x."""
    while True:
        low, high = np.int64(trie.children[node]), np.int64(trie.children[node + 1])
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if trie.symbol[middle] <= x else (low, middle)
        if low < high and trie.symbol[low] == x and trie.children[low] < trie.children[low + 1]:
            return int(low)
        if node == 0:
            return 0
        node = trie.shorter[node]


class Reader(NamedTuple):
    """Follows streams through a trie."""

    trie: Trie
    fresh: int
    nodes: np.ndarray  # (B,), the state
    lengths: np.ndarray  # rising: a distribution is wanted given at most so much context
    matched: np.ndarray  # (N,), the length of the longest known context
    chain: np.ndarray  # scratch: that context and its ends


class NgramTape(NamedTuple):
    inputs: np.ndarray  # (T, B)
    scores: np.ndarray  # (N, V)
    probs: np.ndarray  # the same memory, as (N, 1, V)
    nodes: np.ndarray  # the reader's


@kernel
def distributions(out: np.ndarray, slot: int, inputs: np.ndarray, reader: Reader) -> None:
    """Read inputs (T, B), and write p for each of the lengths in out (N, E, V), from `slot`."""
    trie, fresh, nodes, lengths, matched, chain = reader
    (steps, streams), start = inputs.shape, out.shape[2]
    for t in range(steps):
        for b in range(streams):
            n, x = t * streams + b, inputs[t, b]
            chain[0] = nodes[b] = fresh if x == start else _follow(trie, nodes[b], x)
            known = 0
            while chain[known] and known < len(chain) - 1:
                chain[known + 1] = trie.shorter[chain[known]]
                known += 1
            matched[n] = known
            p, length = out[n, slot + len(lengths) - 1], 0
            fill(p, 1 / start)
            for e in range(len(lengths)):
                while length <= min(lengths[e], known):
                    node = chain[known - length]
                    for k in range(0, start, LANES):
                        store(p, k, load(p, k) * trie.backoff[node])
                    for child in range(trie.children[node], trie.children[node + 1]):
                        p[trie.symbol[child]] += trie.weight[child]
                    length += 1
                copy(out[n, slot + e], p)


@implements(forward, Reader)
def _forward(reader: Reader, tape: NgramTape) -> None:
    distributions(tape.probs, 0, tape.inputs, reader)
    for k in range(0, tape.scores.size, LANES):
        store(tape.scores, k, at_most(log(load(tape.scores, k)), 0.0))


class Ngram(Compiled):
    kind = "ngram"

    def __init__(self, symbols: int, order: int, fresh: int, trie: Trie) -> None:
        self.symbols, self.order, self.fresh = symbols, order, fresh
        self.trie = Trie(*map(np.ascontiguousarray, trie, _DTYPES))

    @property
    def parameters(self) -> int:
        return len(self.trie.symbol) - 1

    @cached_property
    def lookup(self) -> Lookup:
        return Lookup.of(self.trie, self.symbols, self.fresh, self.order)

    def new_state(self, streams: int, offset: Offset = 0) -> State:
        return (np.zeros(streams, np.int64),)

    def reader(self, state: State, lengths: list[int], rows: int) -> Reader:
        """For a tape of so many rows."""
        matched, chain = np.empty(rows, np.int32), np.empty(self.order + 1, np.int64)
        return Reader(self.trie, self.fresh, state[0].copy(), np.array(lengths), matched, chain)

    def loaded(self, inputs: np.ndarray, state: State, steps: int) -> tuple[Reader, NgramTape]:
        probs = np.empty((inputs.size, 1, self.symbols), np.float32)
        reader = self.reader(state, [self.order], inputs.size)
        return reader, NgramTape(inputs.copy(), probs[:, 0], probs, reader.nodes)

    def predict(self, inputs: np.ndarray, state: State) -> tuple[np.ndarray, State]:
        reader, tape = self.loaded(self.checked(inputs, state), state, len(inputs))
        run_forward(reader, tape)
        return tape.scores.reshape(*inputs.shape, -1), (reader.nodes,)

    def carried(self, tape: NgramTape) -> State:
        return (tape.nodes,)

    def dump(self) -> tuple[dict[str, Any], Arrays]:
        shape = {"symbols": self.symbols, "order": self.order, "fresh": self.fresh}
        return shape, self.trie._asdict()

    @classmethod
    def restore(cls, shape: dict[str, Any], arrays: Arrays) -> Self:
        model = cls(**shape, trie=Trie(*(arrays[name] for name in Trie._fields)))
        trie, nodes = model.trie, len(model.trie.symbol)
        sound = (
            [array.shape for array in trie] == [(nodes,), (nodes + 1,), *[(nodes,)] * 3]
            and model.order >= 1
            and 0 <= model.fresh < nodes
            and trie.symbol.max() < model.symbols
            and (np.diff(trie.children, prepend=0, append=nodes) >= 0).all()
            and trie.shorter.min() == trie.shorter[0] == 0
            and (trie.shorter[1:] < np.arange(1, nodes)).all()
            and np.isfinite(trie.weight + trie.backoff).all()
        )
        if not sound:
            raise ValueError("the n-gram's arrays are not a trie")
        return model
