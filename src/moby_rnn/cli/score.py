"""moby-rnn score"""

from __future__ import annotations

import bisect
import itertools
import json
import math
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from moby_rnn.cli.shared import PATH, json_option, model_argument, show, write
from moby_rnn.support.console import printable

if TYPE_CHECKING:
    from moby_rnn.scoring.scorer import Scores
    from moby_rnn.text.alphabet import Alphabet

_BITS = 1, 3, 6
_COLOURS = "green", "reset", "yellow", "red"


@click.command()
@model_argument
@click.argument("file", type=PATH, default="-")
@click.option("--per-line", is_flag=True, help="Print bits, unknown characters, number and text.")
@click.option("--colour", "--color", is_flag=True, help="Colour each character by its surprise.")
@click.option("--encoding", default="utf-8")
@json_option
def score(
    model_path: Path, file: Path, per_line: bool, colour: bool, encoding: str, as_json: bool
) -> None:
    """Score a file, a folder or standard input.

    \b
    Examples:
      moby-rnn score book.npz other.txt --json
      moby-rnn score names.npz list.txt --per-line | sort -rn | head
      echo "Call me Ishmael." | moby-rnn score book.npz --colour
    """
    from moby_rnn import storage
    from moby_rnn.scoring import texts
    from moby_rnn.settings import build
    from moby_rnn.text.reading import read, read_stream

    if colour and (per_line or as_json):
        raise click.UsageError("--colour goes with neither --per-line nor --json.")
    encoding, model = build({"encoding": encoding}).encoding, storage.load(model_path)
    if file == Path("-"):
        blocks = read_stream(sys.stdin.buffer, "standard input", encoding)
    else:
        blocks = read(file, encoding)
    if not per_line:
        pieces = texts.by_character(model, blocks)
        show(
            texts.summarise(model, _painted(model.alphabet, pieces) if colour else pieces),
            as_json,
        )
        return
    for row in texts.by_line(model, blocks):
        cells = f"{row['bits_per_char']:.4f}", row["unknown_chars"], row["line"], row["text"]
        write((json.dumps(row) if as_json else "\t".join(map(str, cells))) + "\n")


def _painted(alphabet: Alphabet, pieces: Iterable[Scores]) -> Iterator[Scores]:
    """Print the text in colour as it passes, and then the legend."""
    for scores in pieces:
        bands = (bisect.bisect(_BITS, -nats / math.log(2)) for nats in scores.log_probs[:, 0])
        pairs = zip(bands, alphabet.decode(scores.ids), strict=True)
        for band, run in itertools.groupby(pairs, key=lambda pair: pair[0]):
            text = printable("".join(character for _, character in run))
            sys.stdout.write(click.style(text, _COLOURS[band], underline=band == len(_BITS)))
        yield scores
    names = [*(f"under {bits}" for bits in _BITS), "more"]
    print("\n\nbits:", *map(click.style, names, _COLOURS), sep="  ")
