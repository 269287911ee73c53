"""Arguments and output that several subcommands have."""

import json
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

from moby_rnn.support.console import printable

PATH = click.Path(path_type=Path, readable=False)
model_argument = click.argument("model_path", metavar="MODEL", type=PATH)
set_option = click.option(
    "-S", "--set", "overrides", metavar="KEY=VALUE", multiple=True, help="A setting, as in DVC."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def write(text: str) -> None:
    """Send a user's text to standard output at once: exactly to a file, safely to a terminal."""
    sys.stdout.write(printable(text) if sys.stdout.isatty() else text)
    sys.stdout.flush()


def show(figures: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(figures, indent=2, allow_nan=False))
        return
    flat: dict[str, Any] = {}
    for key, value in figures.items():
        flat |= value if isinstance(value, dict) else {key: value}
    for key, value in flat.items():
        text = f"{value:.5g}" if isinstance(value, float) else value
        print(f"{key:<{max(map(len, flat))}}  {repr(value) if key == 'symbols' else text}")
