"""Score a text without making whole distributions, in a time that does not grow with the alphabet.

For an n-gram c k that was seen, p(k | c) is tabulated. Otherwise it is backoff(c) · p(k | c').
The products are taken in the order of `trie.distributions`, and so give the same bits.
"""

from typing import Any, NamedTuple

import numpy as np

from moby_rnn.kernels.jit import inline, kernel
from moby_rnn.kernels.maths import log
from moby_rnn.kernels.simd import LANES, at_most, load, store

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

    @classmethod
    def of(cls, trie: Any, symbols: int, fresh: int) -> "Lookup":
        inner = int(np.searchsorted(trie.children, trie.children[-1]))  # the rest have no children
        contexts = max(inner, fresh) + 1
        lookup = cls(np.zeros(len(trie.symbol), _NGRAM), np.zeros(contexts, _CONTEXT), fresh)
        _tabulate(lookup, trie, symbols)
        return lookup


@kernel
def _tabulate(lookup: Lookup, trie: Any, symbols: int) -> None:
    ngrams, contexts, _ = lookup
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
def _find(lookup: Lookup, node: int, x: int) -> tuple[np.float32, int]:
    """p(x | node), and the context after x."""
    ngrams, contexts, _ = lookup
    at, misses = node, 0
    while True:
        low, count = np.int64(contexts[at].first), np.int64(contexts[at].count)
        while count > 1:
            half = count >> 1
            low += half * (ngrams[low + half].symbol <= x)
            count -= half
        if count and ngrams[low].symbol == x:
            break
        if at == 0:
            return contexts[node].floor, 0
        at, misses = contexts[at].shorter, misses + 1
    p = ngrams[low].p
    for back in range(misses - 1, -1, -1):
        at = node
        for _ in range(back):
            at = contexts[at].shorter
        p *= contexts[at].backoff
    return p, ngrams[low].after


@kernel
def look_up(
    ngrams: np.ndarray,
    contexts: np.ndarray,
    fresh: int,
    node: int,
    x: int,
    restart: int,
    ends: np.ndarray,
    ids: np.ndarray,
    log_probs: np.ndarray,
    guesses: np.ndarray,
    floors: np.ndarray,
) -> int:
    """Fill in the scores of texts that end at `ends`, each after `node` has read the input x.

    Return the state of the last text, which has not read its last symbol.
    """
    lookup = Lookup(ngrams, contexts, fresh)
    opening, start = lookup.fresh if x < 0 else _find(lookup, node, x)[1], 0
    for end in ends:
        after = opening
        for n in range(start, end):
            node = after
            guesses[n], floors[n] = lookup.contexts[node].likeliest, lookup.contexts[node].floor
            log_probs[n], after = _find(lookup, node, ids[n])
            if ids[n] == restart:
                after = lookup.fresh
        start = end
    for n in range(0, len(ids), LANES):
        store(log_probs, n, at_most(log(load(log_probs, n)), 0.0))
        store(floors, n, log(load(floors, n)))
    return node
