"""Keep a user's text out of the commits that DVC makes for experiments."""

import os
import shutil
import subprocess
from pathlib import Path

from moby_rnn.support.errors import MobyError


def refuse_exposed(path: Path) -> None:
    """DVC commits each input that is in the repository and is neither tracked nor ignored."""
    if not shutil.which("git"):
        return
    command = ["git", "--literal-pathspecs", "ls-files", "--others", "--exclude-standard", "--"]
    # Outside a repository, git fails and lists nothing.
    if subprocess.run([*command, os.path.abspath(path)], capture_output=True).stdout:
        raise MobyError(
            f"{path} is neither tracked nor ignored, so an experiment would commit it: move it "
            "into data/ to keep it private, or `git add` it to share it"
        )
