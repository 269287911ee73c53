"""moby-rnn info and moby-rnn export"""

from pathlib import Path

import click

from moby_rnn.cli.shared import PATH, json_option, model_argument, show
from moby_rnn.support.errors import MobyError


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
@click.option(
    "--format",
    type=click.Choice(["rbm", "html", "onnx", "arpa"]),
    help="[default: PATH's suffix, or else rbm]",
)
@click.option(
    "-o", "--output", metavar="PATH", type=PATH, help="For rbm, a folder.  [default: beside MODEL]"
)
@click.option("--name", help="The RBM files' prefix, or the page's title.  [default: MODEL's name]")
def export(model_path: Path, format: str | None, output: Path | None, name: str | None) -> None:
    """Write a model in a format that other programs read.

    \b
    html  One page that runs an RBM or a recurrent network in a browser, offline
    onnx  An RBM or a recurrent network, for onnxruntime and others
    arpa  An n-gram, for KenLM and the decoders that use it
    rbm   NAME-<t>-state.npz: one plain RBM for each position

    \b
    Examples:
      moby-rnn export results/moby_rnn.npz --format html -o whale.html
      moby-rnn export results/moby_rnn.npz --format rbm -o rbms
    """
    from moby_rnn.api import load

    model = load(model_path)
    if output is None:
        is_folder = format in (None, "rbm")
        output = model_path.parent if is_folder else model_path.with_suffix(f".{format}")
    if output.exists() and output.samefile(model_path):
        raise MobyError(f"{output} is the model itself: give -o another place")
    for path in model.export(output, name or model_path.stem, format=format):
        print(path)
