"""The experts' scores for every symbol, and the features that the gate judges them by.

The fitted experts give ln p. With p the first one's, a counter gives ln(1 + count / (prior · p)).

The features say how sure each expert is, how far each agrees with the first, and how much evidence
each has. They are shifted and scaled to lie near ±1.
"""

import math
from typing import NamedTuple

import numpy as np

from moby_rnn.kernels.jit import kernel
from moby_rnn.kernels.maths import ln, log
from moby_rnn.kernels.simd import LANES, accumulate, exceeds, largest, load, splat, store, total
from moby_rnn.kernels.softmax import exponentiate


class Advice(NamedTuple):
    """What the gate is given for N characters."""

    experts: np.ndarray  # (N, E, V)
    features: np.ndarray  # (N, F)


@kernel
def assess(advice: Advice, scores: np.ndarray, matched: np.ndarray, priors: np.ndarray) -> None:
    """Fill in the experts and their features. The first one's `scores` (N, V) become its p.

    The other experts' rows come with probabilities and counts. The n-gram has `matched` (N,) such a
    share of its order in each context.
    """
    counters = len(priors)
    fitted = advice.experts.shape[1] - counters
    for n in range(len(scores)):
        experts, p, f = advice.experts[n], scores[n], advice.features[n]
        doubt, overlap = f[:fitted], f[fitted - 1 :]
        top, mass = exponentiate(experts[0], p, 1.0)
        log_mass, mean_log = ln(mass), splat(0.0)
        for k in range(0, len(p), LANES):
            q, log_q = load(experts[0], k) * (1 / mass), load(p, k) - top - log_mass
            store(p, k, q)
            store(experts[0], k, log_q)
            mean_log = accumulate(mean_log, q * log_q)
        doubt[0] = math.sqrt(abs(total(mean_log))) - 1
        for e in range(1, fitted):
            mean_log, shared = splat(0.0), splat(0.0)
            for k in range(0, len(p), LANES):
                q = load(experts[e], k)
                log_q = log(q)
                store(experts[e], k, log_q)
                mean_log = accumulate(mean_log, q * log_q)
                shared = accumulate(shared, q * load(p, k))
            doubt[e] = math.sqrt(abs(total(mean_log))) - 1
            overlap[e] = 3 * total(shared) - 1
        f[2 * fitted - 1] = 3 * matched[n] - 2
        evidence = f[2 * fitted :]
        support, accord = evidence[counters:], evidence[2 * counters :]
        for c in range(counters):
            row, counts, shared, squares = experts[fitted + c], splat(0.0), splat(0.0), splat(0.0)
            for k in range(0, len(p), LANES):
                seen = load(row, k)
                if largest(seen) > 0:  # no counts, no lift
                    counts = accumulate(counts, seen)
                    shared = accumulate(shared, seen * load(p, k))
                    squares = accumulate(squares, seen * seen)
                    lift = log(1.0 + seen / (priors[c] * load(p, k) + 1e-8))
                    store(row, k, lift * exceeds(seen, 0.0))  # as log(1) is not quite 0
            evidence[c] = ln(1 + total(counts)) - 0.5
            support[c] = total(shared) / (total(counts) + 0.1)
            accord[c] = total(squares) / (total(counts) * total(counts) + 0.1)
