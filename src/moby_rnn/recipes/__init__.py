"""The recipes that `model` can name, and one run of any of them."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from moby_rnn.recipes import karpathy, mix, ngram, original, rbm, recurrent  # noqa: F401
from moby_rnn.recipes.registry import RECIPES, load_plugins
from moby_rnn.settings import KEYS, Settings, build
from moby_rnn.support.errors import MobyError

__all__ = ["RECIPES", "build_settings", "defaults", "load_plugins", "names"]


def names() -> list[str]:
    return list(RECIPES)


def build_settings(values: Mapping[str, Any]) -> Settings:
    """Check settings, the recipes' blocks included, and fill in the defaults."""
    settings = build(values, {name: recipe.block for name, recipe in RECIPES.items()})
    if settings.sampler == "gibbs" and not RECIPES[settings.model].is_rbm:
        raise MobyError(f"{settings.model} is not an RBM: set sampler to exact")
    return settings


def defaults() -> dict[str, Any]:
    """The default settings, laid out as in params.yaml."""
    top = {key: getattr(Settings(), key) for key in KEYS}
    return top | {name: asdict(recipe.block()) for name, recipe in RECIPES.items()}
