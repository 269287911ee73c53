"""Learning curves that can be watched while a run trains."""

import csv
from collections.abc import Callable
from pathlib import Path
from typing import Any

from moby_rnn.support.files import write_text

Callback = Callable[[dict[str, Any]], object]  # of each new row of the history


def growing_csv(path: Path) -> Callback:
    """Empty the file, and return what adds a row to it. The first row names the columns."""
    write_text(path, "")
    columns: list[str] = []

    def add(row: dict[str, Any]) -> None:
        with path.open("a", encoding="utf-8", newline="") as stream:
            writer = csv.DictWriter(stream, columns, extrasaction="ignore", lineterminator="\n")
            if not columns:
                columns.extend(row)
                writer.writeheader()
            writer.writerow({k: round(x, 5) if isinstance(x, float) else x for k, x in row.items()})

    return add
