"""The longest run that two sequences of ids share, in one pass over the longer."""

import numpy as np

from moby_rnn.kernels.jit import kernel


def longest_common_run(short: np.ndarray, long: np.ndarray, symbols: int) -> int:
    """Walk `long` through the suffix automaton of `short` (Blumer et al., 1985)."""
    present, letters = np.unique(short, return_inverse=True)
    column = np.full(symbols, len(present), np.int32)  # the last column is for absent symbols
    column[present] = np.arange(len(present))
    moves = np.full((2 * len(short) + 1, len(present) + 1), -1, np.int32)
    link, length = np.full(len(moves), -1), np.zeros(len(moves), np.int64)
    last, size = 0, 1
    for letter in letters:
        state, last, size = last, size, size + 1
        length[last], link[last] = length[state] + 1, 0
        while state >= 0 and moves[state, letter] < 0:
            moves[state, letter], state = last, link[state]
        if state < 0:
            continue
        target = link[last] = moves[state, letter]
        if length[target] > length[state] + 1:  # it stands for longer runs too: split it
            twin, size = size, size + 1
            moves[twin], link[twin], length[twin] = moves[target], link[target], length[state] + 1
            link[target] = link[last] = twin
            while state >= 0 and moves[state, letter] == target:
                moves[state, letter], state = twin, link[state]
    return _walk(long, column, moves, link, length)


@kernel
def _walk(
    ids: np.ndarray, column: np.ndarray, moves: np.ndarray, link: np.ndarray, length: np.ndarray
) -> int:
    state = run = longest = 0
    for n in range(len(ids)):
        letter = column[ids[n]]
        while state and moves[state, letter] < 0:
            state = link[state]
            run = length[state]
        if moves[state, letter] >= 0:
            state, run = moves[state, letter], run + 1
            longest = max(longest, run)
    return longest
