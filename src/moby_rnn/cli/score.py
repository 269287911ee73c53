"""moby-rnn score"""

import json
import sys
from functools import partial
from pathlib import Path
from typing import Any

import click

from moby_rnn.cli.shared import PATH, json_option, show, write
from moby_rnn.support.console import printable


@click.command()
@click.argument("paths", metavar="MODEL... [FILE]", type=PATH, nargs=-1, required=True)
@click.option("--per-line", is_flag=True, help="Print bits, unknown, number, text and erased.")
@click.option("--colour", "--color", is_flag=True, help="Colour each character by its surprise.")
@click.option("--column", help="The column of a CSV or TSV, or the field of JSON Lines.")
@click.option("--include", metavar="GLOB", help="The files of a folder to read.")
@click.option("--encoding", default="utf-8")
@click.option("--encoding-errors", type=click.Choice(["strict", "replace"]), default="strict")
@json_option
def score(
    paths: tuple[Path, ...], per_line: bool, colour: bool, as_json: bool, **reading: Any
) -> None:
    """Score a file, a folder or standard input.

    With several models, name the likeliest for each line. The last path is FILE unless it ends
    in .npz.

    \b
    Examples:
      moby-rnn score book.npz other.txt --json
      moby-rnn score names.npz list.txt --per-line | sort -rn | head
      echo "Call me Ishmael." | moby-rnn score book.npz --colour
      moby-rnn score english.npz french.npz mixed.txt
    """
    from moby_rnn.analysis.surprise import Coloured
    from moby_rnn.api import identify, load

    no_file = len(paths) == 1 or paths[-1].suffix == ".npz"
    *model_paths, file = [*paths, Path("-")] if no_file else paths
    several = len(model_paths) > 1
    if colour and (per_line or as_json or several):
        raise click.UsageError("--colour takes one model, and neither --per-line nor --json.")
    models = {str(path): load(path) for path in model_paths}
    model, source = models[str(paths[0])], sys.stdin.buffer if file == Path("-") else file

    def paint(text: str, log_probs: Any) -> None:
        sys.stdout.write(Coloured(text, log_probs).ansi())

    if per_line or several:
        rows = partial(identify, models) if several else model.stream_lines
        for row in rows(source, **reading):
            write((json.dumps(row) if as_json else _cells(row)) + "\n")
        return
    figures = model.score(source, callback=paint if colour else None, **reading)
    if colour:
        print("\n\nbits:  " + Coloured.legend().ansi())
    show(figures, as_json)


def _cells(row: dict[str, Any]) -> str:
    """Control characters are spelt out even for a pipe, which may well end at a terminal."""
    bits = "nan" if row["bits_per_char"] is None else f"{row['bits_per_char']:.4f}"
    cells = [row["model"] or "-"] if "model" in row else []
    cells += [bits, row["unknown_chars"], row["line"], row["text"], row["erased_chars"]]
    return "\t".join(printable(str(cell)).replace("\t", r"\x09") for cell in cells)
