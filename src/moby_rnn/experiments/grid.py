"""Expand a sweep file into named runs: see docs/experiments.md."""

import itertools
import re
from pathlib import Path
from typing import Any

from moby_rnn.settings import flatten, parse_yaml, suggest
from moby_rnn.support.errors import MobyError
from moby_rnn.text.reading import read

MAX_RUNS = 10_000
_SECTIONS = "defaults", "runs", "grid", "seeds"


def read_sweep(path: Path) -> dict[str, dict[str, Any]]:
    """Each run's name and its settings."""
    sweep = _mapping(parse_yaml("".join(read(path, "utf-8")), str(path)), str(path))
    for key in sweep.keys() - set(_SECTIONS):
        raise MobyError(f"{path} has a section {key!r}: {suggest(str(key), _SECTIONS)}")
    if not sweep.keys() - {"defaults"}:
        raise MobyError(f"{path} names no runs: give it `runs`, `grid` or `seeds`")
    defaults = flatten(_mapping(sweep.get("defaults"), "defaults"))
    runs: dict[str, dict[str, Any]] = {}
    for stem, entry in (_mapping(sweep.get("runs"), "runs") or {path.stem: {}}).items():
        own = dict(_mapping(entry, f"run {stem}"))
        axes = _mapping(sweep.get("grid"), "grid") | _mapping(own.pop("grid", None), "grid")
        if (seeds := own.pop("seeds", sweep.get("seeds"))) is not None:
            axes["random_seed"] = seeds
        for key, values in axes.items():
            if not isinstance(values, list) or not values:
                raise MobyError(f"{key} is {values!r} in {path}: give a list, such as [0, 1, 2]")
        for values in itertools.product(*axes.values()):
            point = dict(zip(axes, values, strict=True))
            name = _name(stem, point)
            if name in runs:
                raise MobyError(f"two runs in {path} are named {name}: remove or rename one")
            if len(runs) == MAX_RUNS:
                raise MobyError(f"{path} has over {MAX_RUNS:,} runs: make the grid smaller")
            runs[name] = defaults | flatten(own) | point
    return runs


def _name(stem: Any, point: dict[str, Any]) -> str:
    """A name that git accepts as a ref, such as `width-256-seed1`."""
    parts = [f"seed{value}" if key == "random_seed" else value for key, value in point.items()]
    name = "-".join(map(str, [stem, *parts]))
    return re.sub(r"[^\w-]+", "_", name).lstrip("-") or "run"


def _mapping(value: Any, what: str) -> dict[Any, Any]:
    if value is not None and not isinstance(value, dict):
        raise MobyError(f"{what} must be made of `key: value` lines")
    return value or {}
