"""What a cell is: the pointwise part of one step of one stream, forward and backward.

The network does the products. It hands the cell the input term u and the recurrent term
z = h·W + b, each `gates` blocks of H wide. A cell is a named tuple of these sizes:

    width    H
    gates    blocks in u and in z
    states   blocks in the state, of which the first is the output h
    slots    blocks in `memo`, the row that is kept from the forward to the backward pass
    z_slot   the block of `memo` where z starts
"""

from typing import Any

import numpy as np


def step(cell: Any, u: np.ndarray, memo: np.ndarray, old: np.ndarray, new: np.ndarray) -> None:
    """In kernels: write the `new` state, and leave in `memo` what `step_back` will need."""
    raise NotImplementedError


def step_back(cell: Any, memo: np.ndarray, old: np.ndarray, d: np.ndarray) -> None:
    """In kernels: turn `d` from the new state's gradient into the old one's, but for z's share.

    Leave u's gradient at the start of `memo`, and z's where z was.
    """
    raise NotImplementedError
