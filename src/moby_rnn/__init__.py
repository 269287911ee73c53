"""Character-level language models that train in seconds on a laptop CPU. See docs/api.md."""

import importlib
from typing import TYPE_CHECKING, Any

from moby_rnn.support.errors import MobyError

if TYPE_CHECKING:
    from moby_rnn.api import Model, check, evaluate, identify, load, train, train_to_file

__all__ = ["MobyError", "Model", "check", "evaluate", "identify", "load", "train", "train_to_file"]


def __getattr__(name: str) -> Any:
    """Load NumPy and Numba on first use, so that `--help` and the light stages start at once."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module("moby_rnn.api"), name)


def __dir__() -> list[str]:
    return __all__
