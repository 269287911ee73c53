"""Read a folder of the original's state files, one RBM a position, as a model to continue from."""

from pathlib import Path
from typing import Any

import numpy as np

from moby_rnn.kernels.arrays import log
from moby_rnn.models.rbm.model import Rbm, RbmShape
from moby_rnn.models.trained import Trained
from moby_rnn.recipes.original import ZERO_CONTEXT
from moby_rnn.recipes.registry import RECIPES
from moby_rnn.support.errors import MobyError
from moby_rnn.support.files import DAMAGE
from moby_rnn.text.alphabet import MOBY_SYMBOLS, Alphabet

_ORIGINAL = "".join(sorted(MOBY_SYMBOLS))


def read_states(folder: Path, model: str | None) -> Trained:
    """As a parent for the recipe `model`; with none, for the original's."""
    states = [_state(path) for path in _paths(folder)]
    model = model or ("stack_rbm_cd" if len(states) > 1 else "shared_rbm_cd")
    stacked = model in RECIPES and "temporal_depth" in RECIPES[model].inherited
    if model not in RECIPES or RECIPES[model].model is not Rbm or (len(states) > 1 and not stacked):
        raise MobyError(
            f"{folder} holds {len(states)} RBM states, which {model} cannot continue from: set "
            "model to stack_rbm_cd or stack_rbm"
        )
    try:
        symbols, network = _network(states)
    except DAMAGE:
        raise MobyError(
            f"the files in {folder} do not make one stack: each needs W (H + V, H), b_v (H + V,) "
            "and b_h (H,), with finite values, and `symbols` unless V is 40"
        ) from None
    settings: dict[str, Any] = {"model": model, "context_size": network.shape.width}
    settings |= {"temporal_depth": len(states)} if len(states) > 1 else {}
    settings |= {"alphabet": "folded"} if symbols == _ORIGINAL else {}
    alphabet, counts = Alphabet(symbols, symbols == _ORIGINAL, False), np.zeros(len(symbols), int)
    items = np.empty(0, np.uint64)
    return Trained(alphabet, network, settings, [], {"train_chars": 0}, counts, items)


def _paths(folder: Path) -> list[Path]:
    found = set(folder.glob("[!.]*-state.npz"))
    name = min(found).name.rsplit("-", 2)[0] if found else ""
    paths = [folder / f"{name}-{t}-state.npz" for t in range(len(found))]
    if not found or found != set(paths):
        raise MobyError(
            f"{folder} must hold NAME-0-state.npz, NAME-1-state.npz and so on, of one name and "
            "with no gap: mend it, or give init_from a model file"
        )
    return paths


def _state(path: Path) -> dict[str, np.ndarray]:
    with path.open("rb") as stream:
        try:
            with np.lib.npyio.NpzFile(stream, allow_pickle=False) as saved:
                if not saved.zip or saved.zip.testzip():
                    raise ValueError("a checksum is wrong")
                return dict(saved)
        except (OSError, *DAMAGE):
            raise MobyError(f"{path} is cut short or damaged: copy it again") from None


def _network(states: list[dict[str, np.ndarray]]) -> tuple[str, Rbm]:
    """The visible layer is the context and then the character."""
    w = np.stack([state["W"] for state in states])
    b_v, b_h = (np.stack([state[name].ravel() for state in states]) for name in ("b_v", "b_h"))
    symbols, (positions, visible, width) = "".join(states[0].get("symbols", _ORIGINAL)), w.shape
    fits = b_v.shape == (positions, visible) and b_h.shape == (positions, width)
    if not (fits and width and visible - width == len(set(symbols)) == len(symbols)):
        raise ValueError("the shapes do not fit")
    network = Rbm(RbmShape(len(symbols), width, positions))
    weights = network.weights
    weights["W"][:], weights["U"][:], weights["b_h"][:] = w[:, :width], w[:, width:], b_h
    weights["b_c"][:], weights["b_v"][:] = b_v[:, :width], b_v[:, width:]
    context = np.asarray(states[0].get("fresh_context", np.zeros(width)), np.float32)
    inside = context.clip(1e-12, 1 - 1e-7)
    weights["fresh"][:] = np.where(context < 1e-12, ZERO_CONTEXT, log(inside / (1 - inside)))
    if not np.isfinite(network.flat).all():
        raise ValueError("a weight is not finite")
    return symbols, network
