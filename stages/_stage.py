"""What every stage script shares. Import this before moby_rnn."""

import hashlib
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from string import Template
from typing import Any

# A queued or --temp experiment must run its own copy of the source, not the installed one.
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "src"))

try:
    from moby_rnn.settings import KEYS, PATH_KEYS, Settings, build, parse_yaml
    from moby_rnn.support.console import session
    from moby_rnn.support.errors import MobyError
    from moby_rnn.support.privacy import refuse_exposed
except ModuleNotFoundError as missing:
    sys.exit(f"error: {sys.executable} lacks {missing.name}: activate the environment (.venv)")


def _read(name: str) -> dict[str, Any]:
    return parse_yaml(Path(name).read_text(encoding="utf-8-sig"), name)


def _inputs(declared: dict[str, Any], params: dict[str, Any]) -> dict[str, Any]:
    """The declared parameters' values, and a hash of each declared file."""
    names = [Template(name).safe_substitute(params) for name in declared["params"]]
    state = {name: params.get(name) for name in names}
    for path in (Path(Template(dep).safe_substitute(params)) for dep in declared["deps"]):
        for file in path.rglob("*") if path.is_dir() else [path]:
            if file.is_file() and "__pycache__" not in file.parts:
                with file.open("rb") as stream:
                    state[str(file)] = hashlib.file_digest(stream, "sha256").digest()
    return state


with session():  # now, before the script imports the code that it will run
    _DECLARED = _read("dvc.yaml")["stages"][Path(sys.argv[0]).stem]
    _PARAMS = _read("params.yaml")
    _AT_START = _inputs(_DECLARED, _PARAMS)


@contextmanager
def stage() -> Iterator[Settings]:
    """Give a stage the parameters that it declares in dvc.yaml. Reading another is an error."""
    with session():
        if "plugins" in _DECLARED["deps"]:
            from moby_rnn.recipes import load_plugins

            load_plugins([Path("plugins")])
        if "${model}" in _DECLARED["params"]:  # the light stages need not load the models
            from moby_rnn.recipes import build_settings

            settings = build_settings(_PARAMS)
        else:
            settings = build(_PARAMS)
            object.__delattr__(settings, "block")
        # An experiment ends in a commit, so any stage of one may be the last chance to stop it.
        if "${corpus}" in _DECLARED["deps"] or "DVC_EXP_NAME" in os.environ:
            refuse_exposed(*(Path(getattr(settings, key)) for key in PATH_KEYS))
        for key in set(KEYS) - set(_DECLARED["params"]):
            object.__delattr__(settings, key)
        yield settings
        # DVC hashes inputs after a stage ends, and would credit these outputs to the edited ones.
        now = _inputs(_DECLARED, _read("params.yaml"))
        for name in sorted(now | _AT_START):
            if now.get(name) != _AT_START.get(name):
                raise MobyError(f"{name} changed while the stage ran: run it again")


def result(settings: Settings, name: str) -> Path:
    return Path(settings.work_dir, name)


def model_path(settings: Settings) -> Path:
    return result(settings, f"{settings.prj_name}.npz")
