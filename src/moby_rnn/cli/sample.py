"""moby-rnn sample"""

import re
from pathlib import Path
from typing import Any

import click

from moby_rnn.cli.shared import model_argument, write

_ESCAPES = {r"\n": "\n", r"\t": "\t", "\\\\": "\\"}
_LENGTH = 500


@click.command()
@model_argument
@click.option("-p", "--prompt", default="", help="Text to continue. It starts each sample.")
@click.option("-l", "--length", type=int, help="Characters to add.  [default: 500; a whole item]")
@click.option("-n", "--count", type=click.IntRange(0), help="Samples.  [default: 1; 10 of a list]")
@click.option("-t", "--temperature", default=1.0, help="0 always takes the likeliest character.")
@click.option("--top-k", default=0, help="Draw from the K likeliest characters; 0 for all.")
@click.option("--top-p", default=1.0, help="Draw from the likeliest that add up to P.")
@click.option("--seed", default=0, help="Another seed gives other samples.")
@click.option("--stop", default="", help=r"End each sample after this text; \n is a line end.")
@click.option("--beam", type=click.IntRange(1), help="Search this wide for the likeliest text.")
@click.option("--sampler", type=click.Choice(["exact", "gibbs"]), default="exact")
@click.option("--n-gibbs", default=3, help="Steps of the Gibbs sampler, which is for RBMs.")
def sample(model_path: Path, prompt: str, count: int | None, beam: int | None, **rest: Any) -> None:
    """Write text from a model. A model of a list writes new items.

    \b
    Examples:
      moby-rnn sample book.npz -p "Call me" -t 0.7 -l 1000
      moby-rnn sample book.npz -n 5 --top-p 0.9 --stop .
      moby-rnn sample book.npz -p "The white" --beam 32 -l 40
      moby-rnn sample names.npz -n 20
    """
    from moby_rnn.api import load

    model = load(model_path)
    settings = model.info()["settings"]
    rest["stop"] = re.sub(r"\\[nt\\]", lambda match: _ESCAPES[match[0]], rest["stop"])
    if rest["length"] is None and not settings["lines"]:
        rest["length"] = _LENGTH
    if beam:
        best = model.beam_search(prompt, rest["length"], beam, rest["stop"])
        write(best.removesuffix("\n") + "\n")
    elif settings["lines"]:
        for item in model.stream_items(10 if count is None else count, prompt, **rest):
            write(item + "\n")
    else:
        for number in range(1 if count is None else count):
            write("\n" * (number > 0 and settings["alphabet"] != "folded"))  # samples span lines
            for piece in model.stream(prompt, number=number, **rest):
                write(piece)
            write("\n")
