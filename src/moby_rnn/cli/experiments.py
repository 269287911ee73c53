"""moby-rnn sweep and moby-rnn compare"""

import fnmatch
import signal
from pathlib import Path

import click

from moby_rnn.cli.shared import PATH, set_option, write
from moby_rnn.support.errors import MobyError


@click.command()
@click.argument("file", type=PATH)
@set_option
@click.option("--only", metavar="PATTERN", multiple=True, help="Just the runs whose names match.")
@click.option("-j", "--jobs", type=click.IntRange(1), help="Local runs at once.  [default: cores]")
@click.option("--scheduler", metavar="ADDRESS", help="Your own Dask scheduler.")
def sweep(
    file: Path, overrides: tuple[str, ...], only: tuple[str, ...], jobs: int | None, scheduler: str
) -> None:
    """Run the experiments in a YAML file, from the top of a checkout.

    Each becomes a DVC experiment. Runs that are finished already are skipped.

    \b
    Examples:
      moby-rnn sweep sweeps/cd_against_exact.yaml
      moby-rnn sweep sweeps/leaderboard.yaml --only 'shakespeare-*' -S corpus=/texts/tiny.txt
      moby-rnn sweep sweeps/sizes.yaml --scheduler tcp://127.0.0.1:8786
    """
    from moby_rnn.experiments.grid import read_sweep
    from moby_rnn.experiments.project import Project
    from moby_rnn.experiments.sweep import Sweep
    from moby_rnn.settings import parse_overrides

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # leave no copy of the text behind
    prepared = Sweep(Project())
    planned = read_sweep(file, parse_overrides(overrides), prepared.params["model"])
    runs = {
        name: changes
        for name, changes in planned.items()
        if any(fnmatch.fnmatchcase(name, pattern) for pattern in only or "*")
    }
    if not runs:
        raise MobyError(f"no run in {file} matches --only: check the pattern")
    failed = 0
    for result in prepared.run(runs, scheduler, jobs):
        write(f"{result.status:8}{result.name}{result.detail and ': '}{result.detail}\n")
        failed += result.status == "failed"
    if failed:
        raise MobyError(f"{failed} of {len(runs)} runs failed: mend them and sweep again")


@click.command()
@click.argument("patterns", metavar="[PATTERN]...", nargs=-1)
@click.option("-o", "--output", metavar="FOLDER", type=PATH, default="report")
@click.option("-A", "--all-commits", is_flag=True, help="Not just the experiments on HEAD.")
def compare(patterns: tuple[str, ...], output: Path, all_commits: bool) -> None:
    """Rank the experiments, and write figures and a page about them.

    \b
    Examples:
      moby-rnn compare
      moby-rnn compare 'width-*' -o report/widths
    """
    from moby_rnn.experiments.project import Project
    from moby_rnn.experiments.results import rank, read_runs

    try:
        from moby_rnn.experiments.report import as_text, write_report
    except ModuleNotFoundError as missing:
        raise MobyError(f"{missing.name} is missing: run pip install -e '.[pipeline]'") from None

    boards = rank(read_runs(Project(), patterns, all_commits))
    page = write_report(boards, output)
    write("\n\n".join(map(as_text, boards)) + "\n")
    click.echo(f"wrote {page}", err=True)
