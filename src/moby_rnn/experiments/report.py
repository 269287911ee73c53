"""The comparison of runs: a table for the terminal, figures, and one self-contained page."""

import base64
from pathlib import Path

import jinja2

from moby_rnn.experiments.figures import FIGURES
from moby_rnn.experiments.results import Board, Entry
from moby_rnn.plots.style import png
from moby_rnn.support.files import write_bytes, write_text

_COLUMNS = {  # metric: heading, factor, format
    "bits_per_char": ("bpc", 1, ".3f"),
    "next_step_accuracy": ("next-step %", 100, ".1f"),
    "reconstruction_accuracy": ("reconstruction %", 100, ".1f"),
    "gibbs_accuracy": ("Gibbs %", 100, ".1f"),
    "parameters": ("weights", 1, ",.0f"),
}


def rows(board: Board) -> list[list[str]]:
    """The headings, then one row an entry. Repeated seeds show as mean ± standard deviation."""
    table = [["#", "run", "seeds", *(heading for heading, _, _ in _COLUMNS.values()), "differs in"]]
    for place, entry in enumerate(board.entries, 1):
        figures = [_cell(entry, metric) for metric in _COLUMNS]
        differs = " ".join(f"{key}={value}" for key, value in board.differences(entry).items())
        table.append([str(place), entry.name, str(len(entry.runs)), *figures, differs])
    return table


def _cell(entry: Entry, metric: str) -> str:
    _, factor, spec = _COLUMNS[metric]
    if not entry.values(metric):
        return ""
    mean = format(factor * entry.mean(metric), spec)
    varies = len(entry.runs) > 1 and metric != "parameters"
    return f"{mean} ± {factor * entry.spread(metric):{spec}}" if varies else mean


def as_text(board: Board) -> str:
    table = rows(board)
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
    return "\n".join([f"{board.title} ({board.held_out_id})", *lines])


def write_report(boards: list[Board], folder: Path) -> Path:
    """Write each board's PNGs and the page. Return the page's path."""
    sections = []
    for board in boards:
        images = {}
        for name, draw in FIGURES.items():
            image = png(draw(board))
            suffix = f"-{board.held_out_id}" if len(boards) > 1 else ""
            write_bytes(folder / f"{name}{suffix}.png", image)
            images[name.replace("_", " ")] = base64.b64encode(image).decode()
        sections.append({"board": board, "rows": rows(board), "images": images})
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    write_text(folder / "index.html", pages.get_template("report.jinja").render(sections=sections))
    return folder / "index.html"
