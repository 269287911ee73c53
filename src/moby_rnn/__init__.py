"""Character-level language models that train in seconds on a laptop CPU. See docs/api.md."""

from typing import TYPE_CHECKING, Any

from .errors import MobyError

if TYPE_CHECKING:
    from .api import Model, evaluate, load, train

__all__ = ["MobyError", "Model", "evaluate", "load", "train"]


def __getattr__(name: str) -> Any:
    """Load NumPy and Numba on first use, so that `--help` and the light stages start at once."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from . import api

    return getattr(api, name)


def __dir__() -> list[str]:
    return __all__
