"""moby-rnn info and moby-rnn export"""

from pathlib import Path

import click

from moby_rnn.cli.shared import PATH, json_option, model_argument, show


@click.command()
@model_argument
@json_option
def info(model_path: Path, as_json: bool) -> None:
    """Print a model's settings, alphabet, size and figures.

    \b
    Example:
      moby-rnn info book.npz --json
    """
    from moby_rnn.api import load

    show(load(model_path).info() | {"file_bytes": model_path.stat().st_size}, as_json)


@click.command()
@model_argument
@click.option("-o", "--output", metavar="FOLDER", type=PATH, help="[default: beside MODEL]")
@click.option("--name", help="The files' prefix.  [default: MODEL's name]")
def export(model_path: Path, output: Path | None, name: str | None) -> None:
    """Write NAME-<t>-state.npz: one plain RBM for each position.

    \b
    Example:
      moby-rnn export results/moby_rnn.npz -o rbms
    """
    from moby_rnn.api import load

    for path in load(model_path).export(output or model_path.parent, name or model_path.stem):
        print(path)
