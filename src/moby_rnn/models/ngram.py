"""An interpolated n-gram model. For a context c, and c' the same without its oldest symbol:

    p(k | c) = weight(c k) + backoff(c) · p(k | c'),      down to p(k) = 1 / V

The n-grams are the nodes of a trie, numbered by length and then in order, from the empty one at
0. The state is the node of the longest context that the training text had.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from ..kernels.jit import inline, kernel
from ..kernels.maths import copy, fill
from ..kernels.simd import LANES, load, store
from .base import Arrays, Offset, State, Storable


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


@kernel
def _distributions(
    trie: Trie,
    fresh: int,
    inputs: np.ndarray,
    nodes: np.ndarray,
    lengths: np.ndarray,
    out: np.ndarray,
    matched: np.ndarray,
    chain: np.ndarray,
) -> None:
    steps, streams, _, start = out.shape
    for t in range(steps):
        for b in range(streams):
            x = inputs[t, b]
            chain[0] = nodes[b] = fresh if x == start else _follow(trie, nodes[b], x)
            known = 0
            while chain[known] and known < len(chain) - 1:
                chain[known + 1] = trie.shorter[chain[known]]
                known += 1
            matched[t, b] = known
            p, length = out[t, b, -1], 0
            fill(p, 1 / start)
            for e in range(len(lengths)):
                while length <= min(lengths[e], known):
                    node = chain[known - length]
                    for k in range(0, start, LANES):
                        store(p, k, load(p, k) * trie.backoff[node])
                    for child in range(trie.children[node], trie.children[node + 1]):
                        p[trie.symbol[child]] += trie.weight[child]
                    length += 1
                copy(out[t, b, e], p)


class Ngram(Storable):
    kind = "ngram"

    def __init__(self, symbols: int, order: int, fresh: int, trie: Trie) -> None:
        self.symbols, self.order, self.fresh = symbols, order, fresh
        self.trie = Trie(*map(np.ascontiguousarray, trie, _DTYPES))

    @property
    def parameters(self) -> int:
        return len(self.trie.symbol) - 1

    def new_state(self, streams: int, offset: Offset = 0) -> State:
        return (np.zeros(streams, np.int64),)

    def by_length(
        self, inputs: np.ndarray, state: State, lengths: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, State]:
        """ln p (T, B, E, V) given at most each of E rising lengths of context.

        Also returns the length of the longest known context (T, B), and the new state.
        """
        out = np.empty((*inputs.shape, len(lengths), self.symbols), np.float32)
        nodes, matched = state[0].copy(), np.empty(inputs.shape, np.int32)
        chain = np.empty(self.order + 1, np.int64)
        _distributions(self.trie, self.fresh, inputs, nodes, lengths, out, matched, chain)
        np.maximum(out, np.finfo(np.float32).tiny, out=out)
        return np.log(out, out=out), matched, (nodes,)

    def _predict(self, inputs: np.ndarray, state: State) -> tuple[np.ndarray, State]:
        log_probs, _, state = self.by_length(inputs, state, np.array([self.order]))
        return log_probs[:, :, 0], state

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
            and trie.shorter.min() >= 0
            and (trie.shorter[1:] < np.arange(1, nodes)).all()
            and np.isfinite(trie.weight + trie.backoff).all()
        )
        if not sound:
            raise ValueError("the n-gram's arrays are not a trie")
        return model
