"""Score a text without making whole distributions, in a time that does not grow with the alphabet.

For an n-gram c k that was seen, p(k | c) is tabulated. Otherwise it is backoff(c) · p(k | c').
The products are taken in the order of `trie.distributions`, and so give the same bits.
"""

from typing import Any, NamedTuple

import numpy as np

from moby_rnn.kernels.jit import inline, kernel
from moby_rnn.kernels.maths import log
from moby_rnn.kernels.simd import LANES, at_most, load, store

_STREAMS, _SHORTEST = 4, 64  # parts of the text that take turns, and the least length of one

# Records, so that what is read together shares a cache line. Each has its node's number.
_NGRAM = np.dtype([("symbol", "i4"), ("p", "f4"), ("after", "i4")])
_CONTEXT = np.dtype(
    [
        *((name, "i4") for name in ("first", "count", "shorter", "likeliest")),
        *((name, "f4") for name in ("backoff", "top", "floor")),
    ]
)


class Lookup(NamedTuple):
    ngrams: np.ndarray  # `after` is the context that the n-gram leaves
    contexts: np.ndarray  # `top` is p of the likeliest symbol, and `floor` of one never seen
    fresh: int
    order: int

    @classmethod
    def of(cls, trie: Any, symbols: int, fresh: int, order: int) -> "Lookup":
        inner = int(np.searchsorted(trie.children, trie.children[-1]))  # the rest have no children
        contexts = max(inner, fresh) + 1
        lookup = cls(np.zeros(len(trie.symbol), _NGRAM), np.zeros(contexts, _CONTEXT), fresh, order)
        _tabulate(lookup.ngrams, lookup.contexts, trie, symbols)
        return lookup


@kernel
def _tabulate(ngrams: np.ndarray, contexts: np.ndarray, trie: Any, symbols: int) -> None:
    ngrams[0].p = contexts[0].top = contexts[0].floor = 1 / symbols
    for node in range(min(len(contexts), len(ngrams))):
        context, shorter = contexts[node], contexts[trie.shorter[node]]
        first, end = trie.children[node], trie.children[node + 1]
        context.first, context.count = first, end - first
        context.shorter, context.backoff = trie.shorter[node], trie.backoff[node]
        context.floor, context.top = shorter.floor * context.backoff, shorter.top * context.backoff
        context.likeliest = shorter.likeliest
        for child in range(first, end):  # apart from the sum, or the two would be fused
            ngrams[child].p = ngrams[trie.shorter[child]].p * context.backoff
        for child in range(first, end):
            ngram, goes_on = ngrams[child], trie.children[child] < trie.children[child + 1]
            ngram.symbol = trie.symbol[child]
            ngram.p += trie.weight[child]
            ngram.after = child if goes_on else ngrams[trie.shorter[child]].after
            if ngram.p > context.top:
                context.top, context.likeliest = ngram.p, ngram.symbol


@inline
def _find(ngrams: np.ndarray, contexts: np.ndarray, node: int, x: int) -> tuple[np.float32, int]:
    """p(x | node), and the context after x. Unsigned indices spare a test for negative ones."""
    at, misses, backoff, one = np.uint64(node), 0, np.float32(1), np.uint64(1)
    while True:
        low, count = np.uint64(contexts[at].first), np.uint64(contexts[at].count)
        while count > one:  # bisect by a mask, since no processor could foresee the branch
            half = count >> one
            low += half & np.uint64((ngrams[low + half].symbol - x - 1) >> 63)
            count -= half
        if count and ngrams[low].symbol == x:
            break
        if at == 0:
            return contexts[node].floor, 0
        backoff, at, misses = contexts[at].backoff, np.uint64(contexts[at].shorter), misses + 1
    p = ngrams[low].p * backoff
    for back in range(misses - 2, -1, -1):  # the longer contexts that missed, which are rare
        missed = node
        for _ in range(back):
            missed = contexts[missed].shorter
        p *= contexts[missed].backoff
    return p, ngrams[low].after


@kernel
def look_up(
    lookup: tuple[np.ndarray, np.ndarray, int, int],
    node: int,
    x: int,
    restart: int,
    ends: np.ndarray,
    scores: tuple[np.ndarray, ...],
) -> int:
    """Fill in the scores of texts that end at `ends`, each after `node` has read x (−1 to start).

    Return the last text's state, which has yet to read its last symbol.

    Parts of the ids take turns, so that their waits for memory overlap. Each starts from the empty
    context, and so is wrong for up to `order` places, which the part before it then overwrites.
    """
    (ngrams, contexts, fresh, order), (ids, log_probs, guesses, floors) = lookup, scores
    opening = fresh if x < 0 else _find(ngrams, contexts, node, x)[1]
    nodes, size = guesses, len(ids)  # each place's context; inverted where a text opens
    for n in range(size):
        nodes[n] = 0 if n else ~opening
    for end in ends:
        if end < size:
            nodes[end] = ~opening
    part = max(_SHORTEST, -(-size // _STREAMS))
    for t in range(min(part + order, size)):
        for k in range(_STREAMS):
            at, following = np.uint64(t + k * part), np.uint64(t + k * part + 1)
            if at >= size:
                break
            log_probs[at], after = _find(
                ngrams, contexts, max(nodes[at], ~nodes[at]), np.int64(ids[at])
            )
            if following < size and nodes[following] >= 0:
                nodes[following] = fresh if ids[at] == restart else after
    for n in range(size):
        node = max(nodes[n], ~nodes[n])
        guesses[n], floors[n] = contexts[node].likeliest, contexts[node].floor
    for n in range(0, size, LANES):
        store(log_probs, n, at_most(log(load(log_probs, n)), 0.0))
        store(floors, n, log(load(floors, n)))
    return node
