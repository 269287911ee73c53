"""The mix's experts, each a score for every symbol, and the features that the gate judges them by.

Six experts are ln p: the neural model's, and the n-gram's at several lengths of context. Four more
are n-gram counts from the text read so far, as ln(1 + count / 4p).

The features say how sure each expert is, how far each agrees with the neural model, and how much
evidence the n-grams have. Each is shifted and scaled to lie near ±1.
"""

import math
from typing import NamedTuple

import numpy as np

from moby_rnn.kernels.jit import kernel
from moby_rnn.kernels.maths import ln, log
from moby_rnn.kernels.simd import LANES, accumulate, load, splat, store, total
from moby_rnn.kernels.softmax import exponentiate
from moby_rnn.models.mix import recency

NGRAM_LENGTHS = (1, 3, 5, 7)  # and the n-gram's full length
FITTED = len(NGRAM_LENGTHS) + 2
EXPERTS = FITTED + len(recency.LENGTHS)
FEATURES = 2 * EXPERTS


class Advice(NamedTuple):
    """What the gate is given for N characters."""

    experts: np.ndarray  # (N, E, V)
    features: np.ndarray  # (N, F)


@kernel
def assess(advice: Advice, scores: np.ndarray, matched: np.ndarray, order: int) -> None:
    """Fill in the experts and the features. The neural `scores` (N, V) become its probabilities.

    The other experts' rows come with probabilities and counts. The n-gram, of this `order`, has
    `matched` (N,) so many characters of each context.
    """
    for n in range(len(scores)):
        experts, p, f = advice.experts[n], scores[n], advice.features[n]
        doubt, overlap = f[:FITTED], f[FITTED - 1 :]  # each of these four is indexed by expert
        occurrences, support = f[FITTED:], f[EXPERTS:]
        top, mass = exponentiate(experts[0], p, 1.0)
        log_mass, mean_log = ln(mass), splat(0.0)
        for k in range(0, len(p), LANES):
            q, log_q = load(experts[0], k) * (1 / mass), load(p, k) - top - log_mass
            store(p, k, q)
            store(experts[0], k, log_q)
            mean_log = accumulate(mean_log, q * log_q)
        doubt[0] = math.sqrt(abs(total(mean_log))) - 1
        for e in range(1, FITTED):
            mean_log, shared = splat(0.0), splat(0.0)
            for k in range(0, len(p), LANES):
                q = load(experts[e], k)
                log_q = log(q)
                store(experts[e], k, log_q)
                mean_log = accumulate(mean_log, q * log_q)
                shared = accumulate(shared, q * load(p, k))
            doubt[e] = math.sqrt(abs(total(mean_log))) - 1
            overlap[e] = 3 * total(shared) - 1
        f[2 * FITTED - 1] = 3 * matched[n] / order - 2
        for e in range(FITTED, EXPERTS):
            counts, shared = splat(0.0), splat(0.0)
            for k in range(0, len(p), LANES):
                counts = accumulate(counts, load(experts[e], k))
                shared = accumulate(shared, load(experts[e], k) * load(p, k))
            for k in range(0, len(p) if total(counts) else 0, LANES):  # no counts, no lift
                store(experts[e], k, log(1.0 + load(experts[e], k) / (4.0 * load(p, k) + 1e-8)))
            occurrences[e] = ln(1 + total(counts)) - 0.5
            support[e] = total(shared) / (total(counts) + 0.1)
