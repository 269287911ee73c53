"""Keep a user's text out of the commits that DVC makes for experiments."""

import subprocess
from pathlib import Path

from .errors import MobyError


def refuse_exposed(path: Path) -> None:
    """DVC commits each input that is in the repository and is neither tracked nor ignored."""
    if not path.absolute().is_relative_to(Path.cwd()) and not path.resolve().is_relative_to(
        Path.cwd()
    ):
        return
    command = ["git", "--literal-pathspecs", "ls-files", "--others", "--exclude-standard", "--"]
    if subprocess.run([*command, path], capture_output=True, check=False).stdout:
        raise MobyError(
            f"{path} is neither tracked nor ignored, so an experiment would commit it: move it "
            "into data/ to keep it private, or `git add` it to share it"
        )
