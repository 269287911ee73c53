"""The comparison of runs as files: the plots, and one self-contained page."""

from collections import Counter
from pathlib import Path

import jinja2

from moby_rnn.experiments import tables
from moby_rnn.experiments.boards import Board
from moby_rnn.experiments.plots import board_plots
from moby_rnn.plots.style import Plots, data_url
from moby_rnn.support.files import write_text


def write_report(boards: list[Board], folder: Path) -> Path:
    """Write each board's plots and the page. Return the page's path."""
    sections, met = [], Counter[str]()
    for board in boards:
        met[board.held_out_id] += 1
        suffix = f"-{board.held_out_id}" if len(boards) > 1 else ""
        suffix += f"-{met[board.held_out_id]}" if met[board.held_out_id] > 1 else ""
        plots = board_plots(board)
        Plots({name + suffix: plot for name, plot in plots.items()}).save(folder)
        images = {
            name.replace("_", " "): data_url((folder / f"{name}{suffix}.png").read_bytes())
            for name in plots
        }
        rows, notes = tables.rows(board), tables.notes(board)
        sections.append({"board": board, "rows": rows, "notes": notes, "images": images})
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    write_text(folder / "index.html", pages.get_template("report.jinja").render(sections=sections))
    return folder / "index.html"
