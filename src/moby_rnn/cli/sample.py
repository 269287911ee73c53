"""moby-rnn sample"""

from pathlib import Path
from typing import Any

import click

from moby_rnn.cli.shared import model_argument, write


@click.command()
@model_argument
@click.option("-p", "--prompt", default="", help="Text to continue. It starts each sample.")
@click.option("-l", "--length", default=500, help="Characters to add, at most.")
@click.option("-n", "--count", type=click.IntRange(0), help="Samples.  [default: 1; 10 of a list]")
@click.option("-t", "--temperature", default=1.0, help="0 always takes the likeliest character.")
@click.option("--top-k", default=0, help="Draw from the K likeliest characters; 0 for all.")
@click.option("--top-p", default=1.0, help="Draw from the likeliest that add up to P.")
@click.option("--seed", default=0, help="Another seed gives other samples.")
@click.option("--stop", default="", help="End each sample after this text.")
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
    from moby_rnn import storage
    from moby_rnn.generation import sampling
    from moby_rnn.generation.beam import beam_search
    from moby_rnn.generation.items import new_items
    from moby_rnn.generation.options import Options

    options, model = Options(**rest), storage.load(model_path)
    if beam:
        write(beam_search(model, prompt, options, beam).removesuffix("\n") + "\n")
    elif model.alphabet.lines:
        for item in new_items(model, prompt, options, 10 if count is None else count):
            write(item + "\n")
    else:
        for number in range(1 if count is None else count):
            write("\n" * (number > 0 and not model.alphabet.folded))  # samples may span lines
            for piece in sampling.stream(model, prompt, options, number):
                write(piece)
            write("\n")
