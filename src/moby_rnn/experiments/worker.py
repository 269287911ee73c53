"""What a Dask worker does with one run: `dvc repro` in a folder of its own.

This module travels to the worker by value, so it imports nothing from the package. The worker
needs only the project's dependencies.
"""

import io
import os
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path
from typing import NamedTuple

# Standard input closes when the worker dies, however it dies, and the run then ends too.
_REPRO = """
import os, signal, sys, threading

def end_with_worker():
    os.read(0, 1)
    os.killpg(0, signal.SIGKILL) if hasattr(os, "killpg") else os._exit(1)

threading.Thread(target=end_with_worker, daemon=True).start()
from dvc.cli import main
sys.exit(main(["repro"]))
"""


class Outcome(NamedTuple):
    error: str  # empty if the run succeeded
    files: dict[str, bytes]  # for git
    cache: dict[str, bytes]  # for DVC's cache
    seconds: float = 0


def belongs_in_git(path: str) -> bool:
    return path == "dvc.lock" or path.startswith(("metrics/", "plots/"))


def run(archives: list[bytes], params: bytes) -> Outcome:
    """Unpack the zipped code and data, and run the pipeline with these parameters."""
    from dask.system import CPU_COUNT
    from distributed import get_worker

    worker, start = get_worker(), time.monotonic()
    with tempfile.TemporaryDirectory(prefix="run-", dir=worker.local_directory) as scratch:
        root = Path(scratch, "project")
        for archive in archives:
            zipfile.ZipFile(io.BytesIO(archive)).extractall(root)
        (root / "params.yaml").write_bytes(params)
        (root / ".dvc/config").write_text(
            "[core]\nno_scm = true\nanalytics = false\ncheck_update = false\n"
        )
        env = {"MOBY_RNN_THREADS": str(max(1, CPU_COUNT // worker.state.nthreads)), **os.environ}
        env |= {
            "PATH": str(Path(sys.executable).parent) + os.pathsep + env.get("PATH", ""),
            "GIT_CEILING_DIRECTORIES": scratch,
            "DVC_SITE_CACHE_DIR": str(Path(scratch, "site")),
        }
        with (
            Path(scratch, "log").open("w+", errors="replace") as log,
            subprocess.Popen(
                [sys.executable, "-c", _REPRO],
                cwd=root,
                env=env,
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
            ) as process,
        ):
            if process.wait():
                log.seek(0)
                return Outcome(_reason(log.read()), {}, {})
        files = {name: path for name, path in _files(root).items() if belongs_in_git(name)}
        cache = _contents(_files(root / ".dvc/cache"))
        return Outcome("", _contents(files), cache, time.monotonic() - start)


def _reason(log: str) -> str:
    """A stage's own one-line error, or else the end of the log."""
    lines = [line for line in log.splitlines() if line.strip()]
    own = [line.removeprefix("error: ") for line in lines if line.startswith("error: ")]
    return own[-1] if own else "\n".join(lines[-12:]) or "it was killed"


def _files(folder: Path) -> dict[str, Path]:
    return {p.relative_to(folder).as_posix(): p for p in folder.rglob("*") if p.is_file()}


def _contents(files: dict[str, Path]) -> dict[str, bytes]:
    return {name: path.read_bytes() for name, path in files.items()}
