"""moby-rnn plot"""

from pathlib import Path

import click

from moby_rnn.cli.shared import PATH, model_argument, set_option, write
from moby_rnn.support.errors import MobyError


@click.command()
@model_argument
@click.argument("text_path", metavar="[TEXT]", type=PATH, required=False)
@click.option("-o", "--output", metavar="FOLDER", type=PATH, help="[default: report/MODEL]")
@set_option
def plot(
    model_path: Path, text_path: Path | None, output: Path | None, overrides: tuple[str, ...]
) -> None:
    """Draw a model's curves, frequencies, guesses and hidden state, as PNG and SVG.

    With no TEXT, the guesses are left out and the hidden state is shown on a sample.

    \b
    Examples:
      moby-rnn plot book.npz
      moby-rnn plot book.npz book.txt -o pictures -S seq_idx=7
    """
    from moby_rnn import load
    from moby_rnn.settings import parse_overrides

    settings = parse_overrides(overrides)
    for key in settings.keys() & {"model", "text", "self"}:  # Python's names for arguments
        raise MobyError(f"{key} is not a setting here: leave it out")
    plots = load(model_path).plot(text_path, **settings)
    for path in plots.save(output or Path("report", model_path.stem)):
        write(f"{path}\n")
