"""Expand a sweep file into named runs: see docs/experiments.md."""

import hashlib
import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from moby_rnn.settings import Settings, flatten, parse_yaml, suggest
from moby_rnn.support.errors import MobyError

MAX_RUNS = 10_000
MAX_NAME_BYTES = 100  # a ref is a file, and Windows allows its whole path only 260
_SECTIONS = "defaults", "runs", "grid", "seeds"

Changes = dict[str, Any]


def read_sweep(
    path: Path, overrides: Mapping[str, Any] | None = None, model: str = Settings().model
) -> dict[str, Changes]:
    """Each run's name and its settings. `model` is that of the runs that name none."""
    overrides = flatten(overrides or {})
    runs: dict[str, Changes] = {}
    reached: dict[tuple[str, str], set[str]] = defaultdict(set)  # (place, key): its runs' models
    for name, layers in _expand(path, overrides):
        if name in runs:
            raise MobyError(f"two runs in {path} are named {name}: remove or rename one")
        if len(runs) == MAX_RUNS:
            raise MobyError(f"{path} has over {MAX_RUNS:,} runs: make the grid smaller")
        named = [model, *(str(layer["model"]) for layer in layers.values() if "model" in layer)]
        chosen = str(overrides.get("model", named[-1]))
        for place, layer in (layers | {"-S": overrides}).items():
            for key in layer:
                reached[place, key] |= {chosen} if place == "-S" else {chosen, named[-1]}
        runs[name] = merged(chosen, *layers.values(), overrides)
    for (place, key), models in reached.items():
        if (block := key.rpartition(".")[0]) and block not in models:
            raise MobyError(
                f"{key} in {place} would have no effect, as the model there is "
                f"{' or '.join(sorted(models))}: set model to {block}, or remove it"
            )
    return runs


def merged(model: str, *layers: Changes) -> Changes:
    """The keys that apply to a model. A later layer wins, as `epochs` or as `lstm.epochs`."""
    winners = {}
    for layer in layers:
        for key in sorted(layer, key=lambda key: "." in key):
            block, _, name = key.rpartition(".")
            if block in ("", model):
                winners[name] = key, layer[key]
    return dict(winners.values())


def _expand(path: Path, overrides: Changes) -> Iterator[tuple[str, dict[str, Changes]]]:
    """Each run's name, and the layers of its settings by where they stand, weakest first."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeError:
        raise MobyError(f"{path} is not UTF-8 text: save it as that") from None
    sweep = _mapping(parse_yaml(text, str(path)), str(path))
    for key in sweep.keys() - set(_SECTIONS):
        raise MobyError(f"{path} has a section {key!r}: {suggest(key, _SECTIONS)}")
    if not sweep.keys() - {"defaults"}:
        raise MobyError(f"{path} names no runs: give it `runs`, `grid` or `seeds`")
    defaults = flatten(_mapping(sweep.get("defaults"), "defaults"))
    shared = flatten(_mapping(sweep.get("grid"), "grid"))
    for stem, entry in (_mapping(sweep.get("runs"), "runs") or {path.stem: {}}).items():
        own = _mapping(entry, f"run {stem}")
        own_axes = flatten(_mapping(own.pop("grid", None), "grid"))
        if (seeds := own.pop("seeds", sweep.get("seeds"))) is not None:
            own_axes["random_seed"] = seeds
        axes = shared | own_axes
        for key, values in axes.items():
            if not isinstance(values, list) or not values:
                raise MobyError(f"{key} is {values!r} in {path}: give a list, such as [0, 1, 2]")
            for same in {key.rpartition(".")[2], key} & overrides.keys():
                axes[key] = [overrides[same]]  # or the names would tell of values that never ran
        for values in itertools.product(*axes.values()):
            point = dict(zip(axes, values, strict=True))
            layers = {
                "defaults": defaults,
                f"run {stem}": flatten(own),
                "the grid": {key: point[key] for key in shared},
                f"the grid of run {stem}": {key: point[key] for key in own_axes},
            }
            yield _name(stem, point), layers


def _name(stem: str, point: Changes) -> str:
    """A name that git accepts as a ref, such as `width-256-seed1`."""
    values = [value for key, value in point.items() if key != "random_seed"]
    name = re.sub(r"[^\w-]+", "_", "-".join(map(str, [stem, *values]))).lstrip("-") or "run"
    if len(data := name.encode()) > MAX_NAME_BYTES:
        start = data[: MAX_NAME_BYTES - 9].decode(errors="ignore")
        name = f"{start}-{hashlib.sha256(data).hexdigest()[:8]}"
    seed = re.sub(r"\W+", "_", str(point.get("random_seed")))[:20]
    return f"{name}-seed{seed}" if "random_seed" in point else name


def _mapping(value: Any, what: str) -> Changes:
    if value is not None and not isinstance(value, dict):
        raise MobyError(f"{what} must be made of `key: value` lines")
    return {str(key): item for key, item in (value or {}).items()}
