"""moby-rnn train"""

import sys
from pathlib import Path

import click

from moby_rnn.cli.shared import PATH, json_option, set_option, show
from moby_rnn.support.errors import MobyError

_ELSEWHERE = {"corpus": "CORPUS", "prj_name": "-o", "work_dir": "-o", "curves": "--curves"}


@click.command()
@click.argument("corpus_path", metavar="CORPUS", type=PATH)
@click.option(
    "-o", "--output", metavar="MODEL", type=PATH, required=True, help="The file to write."
)
@click.option("--curves", metavar="CSV", type=PATH, help="Write the curves here as they grow.")
@set_option
@json_option
def train(
    corpus_path: Path, output: Path, curves: Path | None, overrides: tuple[str, ...], as_json: bool
) -> None:
    """Train on a file, a folder or standard input (-), and print the metrics.

    After an interruption, the same command resumes from .checkpoints beside MODEL.

    \b
    Examples:
      moby-rnn train book.txt -o book.npz -S model=mix -S minutes=3
      moby-rnn train notes/ -o notes.npz -S model=lstm
      moby-rnn train names.txt -o names.npz -S model=gru -S lines=true
      moby-rnn train posts.jsonl.gz -o posts.npz -S column=text
      moby-rnn train train.txt -o m.npz -S val_corpus=valid.txt -S test_corpus=test.txt
      moby-rnn train sequel.txt -o both.npz -S init_from=book.npz -S epochs=2
    """
    from moby_rnn import train_to_file
    from moby_rnn.settings import parse_overrides

    values = parse_overrides(overrides)
    for key in values.keys() & _ELSEWHERE:
        raise MobyError(f"{key} is not a setting here: use {_ELSEWHERE[key]}")
    for key in values.keys() & {"text", "output", "progress"}:  # Python's names for arguments
        raise MobyError(f"there is no setting {key!r}: see docs/parameters.md")
    text = sys.stdin.buffer if corpus_path == Path("-") else corpus_path
    show(train_to_file(text, output, curves=curves, **values), as_json)
