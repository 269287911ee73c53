"""moby-rnn sweep and moby-rnn compare"""

import fnmatch
import json
import signal
from pathlib import Path
from typing import Any

import click

from moby_rnn.cli.shared import PATH, json_option, set_option, write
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
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@json_option
@click.option("--paired", nargs=2, metavar="A B", help="Give A - B, with its interval.")
@click.option("--text", type=PATH, help="The corpus of the model files in --paired.")
@set_option
def compare(
    patterns: tuple[str, ...],
    output: Path,
    all_commits: bool,
    as_csv: bool,
    as_json: bool,
    paired: tuple[str, str] | None,
    text: Path | None,
    overrides: tuple[str, ...],
) -> None:
    """Rank the experiments by validation, and write plots and a page about them.

    With --paired, A and B are experiments, groups of seeds or model files.

    \b
    Examples:
      moby-rnn compare
      moby-rnn compare 'width-*' -o report/widths --csv > widths.csv
      moby-rnn compare --paired width-64 width-128
      moby-rnn compare --paired gru.npz lstm.npz --text book.txt
    """
    from moby_rnn.experiments import tables

    if as_csv and as_json:
        raise MobyError("--csv and --json both print the table: choose one")
    if paired and patterns:
        raise MobyError(
            f"--paired takes two names, and {patterns[0]} is a third: is it the --text?"
        )
    if (text or overrides) and not paired:
        raise MobyError("--text and -S are for model files in --paired: leave them out")
    try:
        if paired:
            records = _paired(paired, all_commits, text, overrides)
            table = tables.paired_text(records)
        else:
            boards = _report(patterns, all_commits, output)
            records, table = tables.records(boards), "\n\n".join(map(tables.as_text, boards))
    except ModuleNotFoundError as missing:
        raise MobyError(
            f"{missing.name} is missing: run pip install 'moby-rnn[pipeline]'"
        ) from None
    table = json.dumps(records, indent=2) if as_json else table
    write(tables.as_csv(records) if as_csv else table + "\n")


def _report(patterns: tuple[str, ...], all_commits: bool, output: Path) -> list[Any]:
    from moby_rnn.experiments.boards import rank
    from moby_rnn.experiments.project import Project
    from moby_rnn.experiments.report import write_report
    from moby_rnn.experiments.results import read_runs

    boards = rank(read_runs(Project(), patterns, all_commits))
    click.echo(f"wrote {write_report(boards, output)}", err=True)
    return boards


def _paired(
    names: tuple[str, str], all_commits: bool, text: Path | None, overrides: tuple[str, ...]
) -> list[dict[str, Any]]:
    from moby_rnn.analysis.paired import difference
    from moby_rnn.api import pairing
    from moby_rnn.experiments.boards import as_side
    from moby_rnn.experiments.project import Project
    from moby_rnn.experiments.results import read_runs
    from moby_rnn.settings import parse_overrides

    if (text or overrides) and not any(map(pairing.model_files, names)):
        raise MobyError("experiments are compared on their own text: leave --text and -S out")
    a, b = (
        pairing.side(name, text, parse_overrides(overrides))
        if pairing.model_files(name)
        else as_side(name, read_runs(Project(), (name,), all_commits))
        for name in names
    )
    return difference(a, b)
