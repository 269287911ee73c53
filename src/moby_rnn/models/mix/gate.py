"""The gate. With f the features of a context, and x(k) the experts' scores for the symbol k:

    score[k] = w·x(k) + v·relu(U·x(k) + c),        [w, c] = tanh(f·G1 + g1)·G2 + g2

A weight in w can be negative: a long context over a short one is a ratio that holds what the
network has not learnt. The J units of the second term see which experts back the same symbol.
"""

from typing import NamedTuple

import numpy as np

from moby_rnn.kernels.arrays import matmul, tanh
from moby_rnn.kernels.jit import inline, kernel
from moby_rnn.kernels.simd import (
    LANES,
    Vec,
    accumulate,
    aligned,
    at_least,
    exceeds,
    fma,
    load,
    load_one,
    load_whole,
    splat,
    store,
    store_whole,
    total,
)
from moby_rnn.kernels.softmax import cross_entropy
from moby_rnn.models.mix.experts import Advice
from moby_rnn.models.mix.panel import Panel


def gate_shapes(panel: Panel, hidden: int, units: int) -> list[tuple[int, ...]]:
    outputs, first = panel.experts + units, (panel.features, hidden)
    return [first, (hidden,), (hidden, outputs), (outputs,), (units, panel.experts), (units,)]


class Gate(NamedTuple):
    G1: np.ndarray
    g1: np.ndarray
    G2: np.ndarray
    g2: np.ndarray
    gate_U: np.ndarray  # in a model file, plain U is the network's
    gate_v: np.ndarray

    def combine(self, advice: Advice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The scores (N, V), with [w, c] and the hidden units behind them."""
        rows, experts, symbols = advice.experts.shape
        hidden = tanh(matmul(advice.features, self.G1) + self.g1)
        wc, scores = matmul(hidden, self.G2) + self.g2, np.empty((rows, symbols), np.float32)
        _forward(scores, advice.experts, wc, self, aligned((experts, LANES)))
        return scores, wc, hidden

    def gradient(self, advice: Advice, targets: np.ndarray, offsets: np.ndarray) -> "Gate":
        """Of Σ −ln p(target), with the `offsets` (N, V) added to the scores."""
        d_scores, wc, hidden = self.combine(advice)
        d_scores += offsets
        cross_entropy(d_scores, targets)
        (units, experts), symbols = self.gate_U.shape, d_scores.shape[1]
        by_symbol = aligned((-(-symbols // LANES), units, experts + 1, LANES))
        d_wc, x = np.empty_like(wc), aligned((experts, LANES))
        sums = np.empty((experts + units, symbols), np.float32)
        _backward(d_wc, by_symbol, d_scores, advice.experts, wc, self, x, sums)
        d_uv = np.concatenate(by_symbol.transpose(0, 3, 1, 2))[:symbols].copy().sum(0)
        d_a = matmul(d_wc, self.G2.T) * (1 - hidden * hidden)
        first = matmul(advice.features.T, d_a), d_a.sum(0)
        return Gate(*first, matmul(hidden.T, d_wc), d_wc.sum(0), d_uv[:, :-1], d_uv[:, -1])


@inline
def _gather(x: np.ndarray, experts: np.ndarray, k: int) -> None:
    """Copy a vector of symbols from each expert, so that the loops over them test no ends."""
    for e in range(len(experts)):
        store_whole(x, e * LANES, load(experts[e], k))


@inline
def _weigh(x: np.ndarray, weights: np.ndarray, sums: Vec) -> Vec:
    for e in range(len(weights)):
        sums = fma(load_one(weights, e), load_whole(x, e * LANES), sums)
    return sums


@kernel
def _forward(
    scores: np.ndarray, experts: np.ndarray, wc: np.ndarray, gate: Gate, x: np.ndarray
) -> None:
    for n in range(len(scores)):
        w, c = wc[n][: experts.shape[1]], wc[n][experts.shape[1] :]
        for k in range(0, scores.shape[1], LANES):
            _gather(x, experts[n], k)
            score = _weigh(x, w, splat(0.0))
            for j in range(len(c)):
                unit = at_least(_weigh(x, gate.gate_U[j], splat(c[j])), 0.0)
                score = fma(gate.gate_v[j], unit, score)
            store(scores[n], k, score)


@kernel
def _backward(
    d_wc: np.ndarray,
    d_uv: np.ndarray,
    d_scores: np.ndarray,
    experts: np.ndarray,
    wc: np.ndarray,
    gate: Gate,
    x: np.ndarray,
    terms: np.ndarray,
) -> None:
    """The gradients of U and v are added up for each symbol apart, in d_uv (·, J, E + 1, LANES)."""
    count = experts.shape[1]
    for n in range(len(wc)):
        for k in range(0, d_scores.shape[1], LANES):
            _gather(x, experts[n], k)
            d_score = load(d_scores[n], k)
            for e in range(count):
                store(terms[e], k, d_score * load_whole(x, e * LANES))
            for j in range(len(gate.gate_v)):
                unit = at_least(_weigh(x, gate.gate_U[j], splat(wc[n, count + j])), 0.0)
                d_unit, sums = d_score * gate.gate_v[j] * exceeds(unit, 0.0), d_uv[k // LANES, j]
                store(terms[count + j], k, d_unit)
                for at in range(0, count * LANES, LANES):
                    store_whole(sums, at, fma(d_unit, load_whole(x, at), load_whole(sums, at)))
                at = count * LANES
                store_whole(sums, at, fma(d_score, unit, load_whole(sums, at)))
        for e in range(len(terms)):
            whole = splat(0.0)
            for k in range(0, d_scores.shape[1], LANES):
                whole = accumulate(whole, load(terms[e], k))
            d_wc[n, e] = total(whole)
