"""The recipes that `model` can name, and one run of any of them."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from moby_rnn.recipes.blocks import BLOCKS
from moby_rnn.settings import KEYS, Settings, build
from moby_rnn.support.errors import MobyError


def names() -> list[str]:
    return list(BLOCKS)


def build_settings(values: Mapping[str, Any]) -> Settings:
    """Check settings, the recipes' blocks included, and fill in the defaults."""
    settings = build(values, BLOCKS)
    if settings.sampler == "gibbs" and "rbm" not in settings.model:
        raise MobyError(f"{settings.model} is not an RBM: set sampler to exact")
    return settings


def defaults() -> dict[str, Any]:
    """The default settings, laid out as in params.yaml."""
    top = {key: getattr(Settings(), key) for key in KEYS}
    return top | {name: asdict(block()) for name, block in BLOCKS.items()}
