"""Write an RBM in the original's layout: one plain RBM a position."""

import re
from pathlib import Path

import numpy as np

from moby_rnn.models.trained import Trained
from moby_rnn.support.files import replacing_all


def export_rbms(model: Trained, folder: Path, name: str) -> list[Path]:
    """Write `<name>-<t>-state.npz`, in place of every file of an earlier export of that name."""
    shape, weights = model.predictor.dump()
    prefix = folder / f"{name}-"
    paths = [prefix.with_name(f"{prefix.name}{t}-state.npz") for t in range(shape["positions"])]
    pattern = re.compile(re.escape(prefix.name) + r"(0|[1-9][0-9]*)-state\.npz")
    earlier = [path for path in prefix.parent.glob("*-state.npz") if pattern.fullmatch(path.name)]
    fresh_context = np.exp(-np.logaddexp(0, -weights["fresh"].astype(np.float64)))
    with replacing_all(earlier) as create:
        for t, path in enumerate(paths):
            with create(path) as stream:
                np.savez(  # the visible layer is the context and then the character
                    stream,
                    W=np.vstack([weights["W"][t], weights["U"][t]]),
                    b_v=np.concatenate([weights["b_c"][t], weights["b_v"][t]]),
                    b_h=weights["b_h"][t],
                    fresh_context=fresh_context.astype(np.float32),
                    symbols=np.array(list(model.alphabet.symbols)),
                )
    return paths
