"""Join repeated seeds, and rank the runs that can be compared."""

import json
import os
import statistics
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from moby_rnn.analysis.paired import Side
from moby_rnn.experiments.results import Run, without_seed
from moby_rnn.settings import NO_FILE
from moby_rnn.support.errors import MobyError

VALIDATION, FROZEN = "val_bits_per_char", "frozen_bits_per_char"


@dataclass(frozen=True)
class Entry:
    """Runs that differ only in their seed."""

    runs: list[Run]

    @property
    def name(self) -> str:
        names = [run.name for run in self.runs]
        seeded = (without_seed(name) for name in names if without_seed(name) != name)
        return next(seeded, names[0]) if len(names) > 1 else names[0]

    @property
    def params(self) -> dict[str, Any]:
        return {key: value for key, value in self.runs[0].params.items() if key != "random_seed"}

    @property
    def adapts(self) -> bool:
        """Whether the model learns from the text that it scores, which the others do not."""
        return bool(self.values(FROZEN))

    def values(self, metric: str) -> list[float]:
        return [run.metrics[metric] for run in self.runs if metric in run.metrics]

    def mean(self, metric: str) -> float:
        return statistics.fmean(self.values(metric))

    def spread(self, metric: str) -> float:
        """The sample standard deviation over seeds, or 0 for one run."""
        values = self.values(metric)
        return statistics.stdev(values) if len(values) > 1 else 0.0

    def error(self, metric: str) -> float:
        """The standard error over the text, or 0. Seeds share the text, so do not shrink it."""
        return self.mean(f"{metric}_se") if self.values(f"{metric}_se") else 0.0

    def disagreements(self, other: "Entry") -> set[str]:
        theirs = other.params
        return {key for key, value in self.params.items() if theirs.get(key, value) != value}


@dataclass(frozen=True)
class Board:
    """Entries that were validated and tested on the same texts in the same alphabet."""

    entries: list[Entry]

    @property
    def first(self) -> Run:
        return self.entries[0].runs[0]

    @property
    def split(self) -> str:
        return self.first.metrics["split"]

    @property
    def held_out_id(self) -> str:
        return self.first.metrics["held_out_id"]

    @property
    def is_ranked(self) -> bool:
        return VALIDATION in self.first.metrics

    @property
    def text_name(self) -> str:
        params = self.first.params
        own = params.get("test_corpus" if self.split == "test" else "val_corpus")
        path = params["corpus"] if own in (None, NO_FILE) else own
        return f"{os.path.basename(os.path.normpath(path))}, {params['alphabet']}"

    @property
    def title(self) -> str:
        return f"{self.text_name}, {self.split} split"

    def differences(self, entry: Entry) -> dict[str, Any]:
        """The entry's settings on which some other entry that has them disagrees."""
        keys = set().union(*map(entry.disagreements, self.entries))
        return {key: value for key, value in entry.params.items() if key in keys}

    def swept(self) -> dict[str, list[list[Entry]]]:
        """For each setting, the sets of two or more entries that differ in it alone."""
        found = {}
        for key in dict.fromkeys(key for e in self.entries for key in self.differences(e)):
            series: list[list[Entry]] = []
            for entry in (entry for entry in self.entries if key in entry.params):
                for line in series:
                    if all(entry.disagreements(other) == {key} for other in line):
                        line.append(entry)
                        break
                else:
                    series.append([entry])
            if lines := [line for line in series if len(line) > 1]:
                found[key] = lines
        return found


def rank(runs: list[Run]) -> list[Board]:
    """One board for each pair of held-out texts, the fullest first. A repeated seed counts once.

    Entries go by their validation figure, so that choosing the first does not select on test.
    """
    boards: dict[Any, dict[str, dict[int, Run]]] = defaultdict(lambda: defaultdict(dict))
    for run in runs:
        validated_on = run.metrics.get("val_id", run.params.get("val_fraction"))
        texts = run.metrics["split"], run.metrics["held_out_id"], validated_on
        setup = json.dumps([run.params | {"random_seed": None}, run.sources], sort_keys=True)
        boards[texts][setup].setdefault(run.params["random_seed"], run)
    ranked = []
    for setups in boards.values():
        entries = [Entry(list(seeds.values())) for seeds in setups.values()]
        entries.sort(key=lambda e: (e.mean(VALIDATION) if e.values(VALIDATION) else 0, e.name))
        ranked.append(Board(entries))
    return sorted(ranked, key=lambda board: -len(board.entries))


def as_side(name: str, runs: list[Run]) -> Side:
    """The runs that a name stands for, as one side of a paired comparison."""
    entries = [entry for board in rank(runs) for entry in board.entries]
    if len(entries) > 1:
        raise MobyError(
            f"{name} names {entries[0].name} and {entries[1].name}, which differ in more than the "
            "seed: name one of them"
        )
    for run in (run for run in entries[0].runs if not run.blocks):
        raise MobyError(f"{run.name} has no plots/blocks.csv: run it again")
    runs = entries[0].runs
    return Side(name, [run.metrics for run in runs], [run.blocks for run in runs])
