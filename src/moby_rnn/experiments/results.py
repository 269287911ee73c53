"""Read experiments back, join repeated seeds, and rank the runs that can be compared."""

import csv
import fnmatch
import json
import logging
import os
import re
import statistics
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from moby_rnn.experiments.project import Project
from moby_rnn.settings import KEYS, parse_yaml
from moby_rnn.support.errors import MobyError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Run:
    name: str
    params: dict[str, Any]  # the top-level keys and the chosen block's
    sources: str  # the hashes of the data and code that trained it
    metrics: dict[str, Any]
    curve: list[tuple[float, float]]  # characters trained on, validation bits per character
    samples: str


@dataclass(frozen=True)
class Entry:
    """Runs that differ only in their seed."""

    runs: list[Run]

    @property
    def name(self) -> str:
        name = self.runs[0].name
        return re.sub(r"-seed\d+", "", name) if len(self.runs) > 1 else name

    def values(self, metric: str) -> list[float]:
        return [run.metrics[metric] for run in self.runs if metric in run.metrics]

    def mean(self, metric: str) -> float:
        return statistics.fmean(self.values(metric))

    def spread(self, metric: str) -> float:
        """The sample standard deviation, or 0 for one run."""
        values = self.values(metric)
        return statistics.stdev(values) if len(values) > 1 else 0.0


@dataclass(frozen=True)
class Board:
    """Entries that were scored on the same text in the same alphabet, best first."""

    held_out_id: str
    entries: list[Entry]

    @property
    def first(self) -> Run:
        return self.entries[0].runs[0]

    @property
    def title(self) -> str:
        params, split = self.first.params, self.first.metrics["split"]
        return f"{os.path.basename(params['corpus'])}, {params['alphabet']}, {split} split"

    def differences(self, entry: Entry) -> dict[str, Any]:
        """The entry's settings on which some other entry that has them disagrees."""
        everyone = [other.runs[0].params for other in self.entries]
        return {
            key: value
            for key, value in entry.runs[0].params.items()
            if key != "random_seed" and any(params.get(key, value) != value for params in everyone)
        }


def read_runs(project: Project, patterns: tuple[str, ...], all_commits: bool) -> list[Run]:
    """The experiments whose names match, and the last commit's own run, named HEAD."""
    named = [
        (e.name, e.commit)
        for e in project.experiments()
        if all_commits or e.baseline == project.head
    ]
    runs = []
    for name, commit in [*named, ("HEAD", project.head)]:
        if not patterns or any(fnmatch.fnmatchcase(name, pattern) for pattern in patterns):
            try:
                runs.append(_read(project, name, commit))
            except (ValueError, LookupError):
                log.warning("%s has no held-out figures, so it is left out", name)
    if not runs:
        raise MobyError("no experiment matches: run `moby-rnn sweep FILE`, or add --all-commits")
    return runs


def rank(runs: list[Run]) -> list[Board]:
    """One board for each held-out text, the fullest first. A repeated seed counts once."""
    boards: dict[str, dict[str, dict[int, Run]]] = defaultdict(lambda: defaultdict(dict))
    for run in runs:
        setup = json.dumps([run.params | {"random_seed": None}, run.sources], sort_keys=True)
        boards[run.metrics["held_out_id"]][setup].setdefault(run.params["random_seed"], run)
    ranked = []
    for held_out_id, setups in boards.items():
        entries = [Entry(list(seeds.values())) for seeds in setups.values()]
        ranked.append(Board(held_out_id, sorted(entries, key=lambda e: e.mean("bits_per_char"))))
    return sorted(ranked, key=lambda board: -len(board.entries))


def _read(project: Project, name: str, commit: str) -> Run:
    metrics = json.loads(project.read(commit, "metrics/eval.json"))
    if "held_out_id" not in metrics:
        raise LookupError(name)
    lock = project.read(commit, "dvc.lock")
    stages = parse_yaml(lock.decode(), "dvc.lock")["stages"]
    # The lock, unlike params.yaml, holds the settings that these figures really came from.
    used = {k: v for stage in stages.values() for k, v in stage["params"]["params.yaml"].items()}
    params = {key: used[key] for key in KEYS if key in used} | used[used["model"]]
    sources = " ".join(sorted(dep["md5"] for dep in stages["train"]["deps"]))
    rows = csv.DictReader(project.read(commit, "plots/curves.csv").decode().splitlines())
    curve = [
        (float(r["chars"]), float(r["val_bits_per_char"])) for r in rows if r["val_bits_per_char"]
    ]
    samples = next(out for out in stages["sample"]["outs"] if out["path"].endswith("samples.txt"))
    cached = project.cached(samples["md5"])
    text = cached.read_text(encoding="utf-8") if cached.exists() else ""
    return Run(name, params, sources, metrics, curve, text)
