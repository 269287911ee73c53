"""Write an RBM in Moby RNN's own layout: one plain RBM a position."""

from pathlib import Path

import numpy as np

from moby_rnn.models.rbm.chain import Rbm
from moby_rnn.models.trained import Trained
from moby_rnn.support.errors import MobyError
from moby_rnn.support.files import replacing


def export_rbms(model: Trained, folder: Path, name: str) -> list[Path]:
    """Write `<name>-<t>-state.npz`. The visible layer is the context and then the character."""
    if not isinstance(model.predictor, Rbm):
        raise MobyError(
            f"{model.settings['model']} is not a chain of RBMs: export a stack_rbm or a shared_rbm"
        )
    weights = model.predictor.weights
    paths = [folder / f"{name}-{t}-state.npz" for t in range(len(weights["W"]))]
    for t, path in enumerate(paths):
        with replacing(path) as stream:
            np.savez(
                stream,
                W=np.vstack([weights["W"][t], weights["U"][t]]),
                b_v=np.concatenate([weights["b_c"][t], weights["b_v"][t]]),
                b_h=weights["b_h"][t],
                fresh_context=np.exp(-np.logaddexp(0, -weights["fresh"])),
                symbols=np.array(list(model.alphabet.symbols)),
            )
    return paths
