"""moby-rnn score"""

import json
import sys
from pathlib import Path
from typing import Any

import click

from moby_rnn.cli.shared import PATH, json_option, model_argument, show, write
from moby_rnn.support.console import printable


@click.command()
@model_argument
@click.argument("file", type=PATH, default="-")
@click.option("--per-line", is_flag=True, help="Print bits, unknown, number, text and erased.")
@click.option("--colour", "--color", is_flag=True, help="Colour each character by its surprise.")
@click.option("--column", help="The column of a CSV or TSV, or the field of JSON Lines.")
@click.option("--include", metavar="GLOB", help="The files of a folder to read.")
@click.option("--encoding", default="utf-8")
@click.option("--encoding-errors", type=click.Choice(["strict", "replace"]), default="strict")
@json_option
def score(
    model_path: Path, file: Path, per_line: bool, colour: bool, as_json: bool, **reading: Any
) -> None:
    """Score a file, a folder or standard input.

    \b
    Examples:
      moby-rnn score book.npz other.txt --json
      moby-rnn score names.npz list.txt --per-line | sort -rn | head
      echo "Call me Ishmael." | moby-rnn score book.npz --colour
    """
    from moby_rnn.analysis.surprise import Coloured
    from moby_rnn.api import load

    if colour and (per_line or as_json):
        raise click.UsageError("--colour goes with neither --per-line nor --json.")
    model, source = load(model_path), sys.stdin.buffer if file == Path("-") else file

    def paint(text: str, log_probs: Any) -> None:
        sys.stdout.write(Coloured(text, log_probs).ansi())

    if per_line:
        for row in model.stream_lines(source, **reading):
            write((json.dumps(row) if as_json else _cells(row)) + "\n")
        return
    figures = model.score(source, callback=paint if colour else None, **reading)
    if colour:
        print("\n\nbits:  " + Coloured.legend().ansi())
    show(figures, as_json)


def _cells(row: dict[str, Any]) -> str:
    """Control characters are spelt out even for a pipe, which may well end at a terminal."""
    bits = "nan" if row["bits_per_char"] is None else f"{row['bits_per_char']:.4f}"
    text = printable(row["text"]).replace("\t", r"\x09")
    return f"{bits}\t{row['unknown_chars']}\t{row['line']}\t{text}\t{row['erased_chars']}"
