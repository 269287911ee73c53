"""The moby-rnn command. Each subcommand imports the core only when it runs."""

import sys
from pathlib import Path

import click

from moby_rnn.cli.describe import export, info
from moby_rnn.cli.experiments import compare, sweep
from moby_rnn.cli.plot import plot
from moby_rnn.cli.sample import sample
from moby_rnn.cli.score import score
from moby_rnn.cli.shared import PATH
from moby_rnn.cli.train import train
from moby_rnn.support.console import session


def _load_plugins(context: click.Context, option: click.Parameter, paths: list[Path]) -> None:
    if paths:
        from moby_rnn.recipes import load_plugins

        load_plugins(paths)


_plugin_option = click.option(
    "--plugin",
    metavar="FILE",
    type=PATH,
    multiple=True,
    expose_value=False,
    callback=_load_plugins,
    help="A Python file that registers a model.",
)


@click.group(
    commands=[*map(_plugin_option, [train, sample, score, info, plot, export, compare]), sweep],
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(package_name="moby-rnn")
def group() -> None:
    """Character-level language models that train in seconds on a CPU.

    \b
    Examples:
      moby-rnn train book.txt -o book.npz
      moby-rnn sample book.npz --prompt "It was" --temperature 0.8
      moby-rnn score book.npz other.txt

    All cores are used. Set MOBY_RNN_THREADS to use fewer; the results are the same.
    """


def main() -> None:
    with session():
        try:
            # Not group.main(), which turns Ctrl-C and a closed pipe into its own exits.
            with group.make_context("moby-rnn", sys.argv[1:]) as context:
                group.invoke(context)
        except click.exceptions.Exit as done:
            sys.exit(done.exit_code)
        except click.exceptions.NoArgsIsHelpError as bare:
            bare.show()
            sys.exit(bare.exit_code)
        except click.UsageError as error:
            command = error.ctx.command_path if error.ctx else "moby-rnn"
            click.echo(f"error: {error.format_message()} See {command} --help.", err=True)
            sys.exit(error.exit_code)
