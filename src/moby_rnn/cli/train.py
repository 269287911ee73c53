"""moby-rnn train"""

from pathlib import Path

import click

from moby_rnn.cli.shared import PATH, json_option, set_option, show
from moby_rnn.support.errors import MobyError


@click.command()
@click.argument("corpus_path", metavar="CORPUS", type=PATH)
@click.option(
    "-o", "--output", metavar="MODEL", type=PATH, required=True, help="The file to write."
)
@set_option
@json_option
def train(corpus_path: Path, output: Path, overrides: tuple[str, ...], as_json: bool) -> None:
    """Train on a text file or a folder, and print the metrics.

    After an interruption, the same command resumes from .checkpoints beside MODEL.

    \b
    Examples:
      moby-rnn train book.txt -o book.npz
      moby-rnn train notes/ -o notes.npz -S model=lstm
      moby-rnn train names.txt -o names.npz -S model=gru -S lines=true
      moby-rnn train sequel.txt -o both.npz -S init_from=book.npz -S epochs=2
    """
    from moby_rnn import storage
    from moby_rnn.analysis.metrics import evaluate
    from moby_rnn.api.training import load_parent, settings_for
    from moby_rnn.recipes.run import training
    from moby_rnn.settings import parse_overrides
    from moby_rnn.support.files import check_writable
    from moby_rnn.text.corpus import prepare
    from moby_rnn.text.reading import read_corpus

    values = parse_overrides(overrides)
    for key, instead in (("corpus", "CORPUS"), ("prj_name", "-o"), ("work_dir", "-o")):
        if key in values:
            raise MobyError(f"{key} is a setting of the pipeline: here, use {instead}")
    settings = settings_for(values)
    same_file = output.exists() and corpus_path.exists() and output.samefile(corpus_path)
    if same_file or output.resolve().is_relative_to(corpus_path.resolve()):
        raise MobyError(f"{output} is the corpus or lies inside it: give -o another place")
    check_writable(output)
    corpus = prepare(read_corpus(corpus_path, settings.encoding), settings)
    parent, checkpoints = load_parent(settings), output.parent / ".checkpoints"
    with training(corpus, settings, parent, checkpoints, show_progress=True) as model:
        storage.save(model, output)
    show(evaluate(model, corpus, settings)[0], as_json)
