"""Boards as tables: for a reader, for a spreadsheet and for a program."""

import csv
import io
import re
from typing import Any

from moby_rnn.analysis.paired import CONFIDENCE
from moby_rnn.experiments.boards import FROZEN, VALIDATION, Board, Entry

_PERCENTAGES = {
    "next_step_accuracy": "next-step %",
    "reconstruction_accuracy": "reconstruction %",
    "gibbs_accuracy": "Gibbs %",
}
_PAIRED = ("bpc", 1, 4), ("next-step %", 100, 2)
# What a spreadsheet would take for a formula, a number or a date.
_NOT_TEXT = re.compile(r"\s*[=+\-@]|[\t\r]|\s*\d[\d\s.,:/eE%-]*$")


def rows(board: Board) -> list[list[str]]:
    """The headings, then one row an entry, without the columns that would be empty."""
    cells = [_cells(board, place, entry) for place, entry in enumerate(board.entries, 1)]
    headings = [heading for heading in cells[0] if any(row[heading] for row in cells)]
    return [headings, *([row[heading] for heading in headings] for row in cells)]


def _cells(board: Board, place: int, entry: Entry) -> dict[str, str]:
    def figure(metric: str, spec: str, factor: int = 1) -> str:
        if not entry.values(metric):
            return ""
        error = f" ± {factor * entry.error(metric):{spec}}" if entry.error(metric) else ""
        return format(factor * entry.mean(metric), spec) + error

    cells = {"#": str(place) * board.is_ranked, "run": entry.name, "seeds": str(len(entry.runs))}
    cells["validation bpc"] = figure(VALIDATION, ".3f")
    cells[f"{board.split} bpc"] = figure("bits_per_char", ".3f")
    cells["learns as it reads"] = f"adapts; {figure(FROZEN, '.3f')} frozen" * entry.adapts
    cells["seed sd"] = f"{entry.spread('bits_per_char'):.3f}" if len(entry.runs) > 1 else ""
    cells |= {heading: figure(metric, ".1f", 100) for metric, heading in _PERCENTAGES.items()}
    cells["weights"] = figure("parameters", ",.0f")
    cells["differs in"] = " ".join(f"{k}={v}" for k, v in board.differences(entry).items())
    return cells


def notes(board: Board) -> list[str]:
    """How to read the table."""
    order = "Ranked by validation" if board.is_ranked else "Not ranked, for lack of validation text"
    return [f"{order}. ± is the standard error over the {board.split} text."]


def as_text(board: Board) -> str:
    table = rows(board)
    return "\n".join([f"{board.title} ({board.held_out_id})", *_aligned(table), *notes(board)])


def paired_text(found: list[dict[str, Any]]) -> str:
    """The records of `analysis.paired.difference`."""
    first, table = found[0], [["", "A", "B", "A - B", f"{CONFIDENCE:.0%} interval", "seed sd"]]
    for row, (label, factor, digits) in zip(found, _PAIRED, strict=True):
        a, b = (f"{factor * row[key]:.{digits}f}" for key in ("a_value", "b_value"))
        gap, low, high = (f"{factor * row[k]:+.{digits}f}" for k in ("difference", "low", "high"))
        sds = (f"{s.upper()} {factor * sd:.{digits}f}" for s in "ab" if (sd := row[f"{s}_seed_sd"]))
        table.append([label, a, b, gap, f"{low} to {high}", ", ".join(sds)])
    if not any(row[-1] for row in table[1:]):
        table = [row[:-1] for row in table]
    sides = [
        f"{s.upper()} is {first[s]}"
        + f", the mean of {first[f'{s}_seeds']} seeds" * (first[f"{s}_seeds"] > 1)
        + ", which adapts to the text that it scores" * first[f"{s}_adapts"]
        for s in "ab"
    ]
    note = (
        f"The interval resamples {first['blocks']} blocks of {first['chars']:,} {first['split']} "
        "characters. It does not cover other seeds."
    )
    return "\n".join([*sides, *_aligned(table), note])


def _aligned(table: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]


def records(boards: list[Board]) -> list[dict[str, Any]]:
    """One for each run, in the order of the tables: where it stands, its figures and settings."""
    return [
        {
            "board": number,
            "rank": place if board.is_ranked else None,
            "group": entry.name,
            "run": run.name,
            "adapts": entry.adapts,
            "metrics": run.metrics,
            "params": run.params,
        }
        for number, board in enumerate(boards, 1)
        for place, entry in enumerate(board.entries, 1)
        for run in entry.runs
    ]


def as_csv(found: list[dict[str, Any]]) -> str:
    """A row for each record, with the keys of its `metrics` and `params` as columns too."""
    own = [{k: v for k, v in record.items() if not isinstance(v, dict)} for record in found]
    parts = [[record.get(part, {}) for record in found] for part in ("metrics", "params")]
    columns = dict.fromkeys(key for part in (own, *parts) for row in part for key in row)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_inert, columns))
    for record, metrics, params in zip(own, *parts, strict=True):
        writer.writerow(_inert((params | metrics | record).get(key)) for key in columns)
    return text.getvalue()


def _inert(value: Any) -> Any:
    """A leading apostrophe keeps text as text in a spreadsheet."""
    return f"'{value}" if isinstance(value, str) and _NOT_TEXT.match(value) else value
