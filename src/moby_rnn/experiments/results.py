"""Read experiments back from their commits."""

import csv
import fnmatch
import json
import logging
import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from moby_rnn.experiments.project import Project
from moby_rnn.settings import KEYS
from moby_rnn.support.errors import MobyError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Run:
    name: str
    params: dict[str, Any]  # the top-level keys and the chosen block's
    sources: str  # the hashes of the data and code that trained it
    metrics: dict[str, Any]
    curve: list[tuple[float, ...]]  # characters trained on, validation bits per character
    samples: str
    blocks: list[tuple[float, ...]] = field(default_factory=list)  # characters, bits, correct


def without_seed(name: str) -> str:
    return re.sub(r"-seed\d+", "", name)


def _commits(project: Project, all_commits: bool) -> list[tuple[str, str]]:
    """The name and commit of each experiment, and of the last commit's own run, named HEAD."""
    experiments = (e for e in project.experiments() if all_commits or e.baseline == project.head)
    return [*((e.name, e.commit) for e in experiments), ("HEAD", project.head)]


def read_runs(project: Project, patterns: tuple[str, ...], all_commits: bool) -> list[Run]:
    """The runs whose names match. A name without its `-seed0` stands for all the seeds."""
    runs = []
    for name, commit in _commits(project, all_commits):
        if not patterns or any(
            fnmatch.fnmatchcase(name, pattern) or without_seed(name) == pattern
            for pattern in patterns
        ):
            try:
                runs.append(_read(project, name, commit))
            except (MobyError, ValueError, LookupError):
                log.warning("%s has no held-out figures, so it is left out", name)
    if not runs:
        raise MobyError(
            f"no experiment matches {' or '.join(patterns) or '*'}: run `moby-rnn sweep FILE`, or "
            "add --all-commits"
        )
    return runs


def _read(project: Project, name: str, commit: str) -> Run:
    metrics = json.loads(project.read(commit, "metrics/eval.json"))
    if "held_out_id" not in metrics:
        raise LookupError(name)
    stages = project.read_yaml(commit, "dvc.lock")["stages"]
    # The lock, unlike params.yaml, holds the settings that these figures really came from.
    used: dict[str, Any] = {}
    for stage in stages.values():
        used |= stage.get("params", {}).get("params.yaml", {})
    params = {key: used[key] for key in KEYS if key in used} | (used.get(used["model"]) or {})
    sources = " ".join(sorted(dep["md5"] for dep in stages["train"]["deps"]))
    curve = _columns(project, commit, "plots/curves.csv", "chars", "val_bits_per_char")
    blocks = _columns(project, commit, "plots/blocks.csv", "chars", "bits", "correct")
    samples = ""
    for out in stages.get("sample", {}).get("outs", []):
        if out["path"].endswith("samples.txt") and project.cached(out["md5"]).exists():
            samples = project.cached(out["md5"]).read_text(encoding="utf-8")
    return Run(name, params, sources, metrics, curve, samples, blocks)


def _columns(project: Project, commit: str, path: str, *names: str) -> list[tuple[float, ...]]:
    """The rows of a CSV that have all these columns, or none if the commit lacks the file."""
    with suppress(MobyError):
        rows = csv.DictReader(project.read(commit, path).decode().splitlines())
        return [tuple(float(row[n]) for n in names) for row in rows if all(map(row.get, names))]
    return []
