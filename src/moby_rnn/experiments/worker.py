"""What a Dask worker does with one run: `dvc repro` in a folder of its own.

This module travels to the worker as source text, so it imports nothing from the package and
returns only built-in types. The worker needs only the project's dependencies.
"""

import io
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

PROGRESS = re.compile(r"\S+ +\d+%")  # how training's reports begin
PROGRESS_SECONDS = 10

# The keeper owns the run and its folder. Its standard input closes when the worker is done or
# dead, however it died, and it then leaves no process and no copy of the text behind. DVC must
# not inherit that input: on Windows, a process cannot start while another is reading it.
_KEEPER = r"""
import contextlib, os, shutil, signal, subprocess, sys, threading
import psutil

signal.signal(signal.SIGTERM, lambda *_: None)  # Slurm sends it to every process of a job
scratch = sys.argv[1]
if sys.stdin.readline():
    dvc = subprocess.Popen(
        [sys.executable, "-m", "dvc", "repro"],
        cwd=os.path.join(scratch, "project"),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=sys.stdout,
    )
    end = lambda: os.write(1, b"\n\0%d\n" % dvc.wait())
    threading.Thread(target=end, daemon=True).start()
    sys.stdin.read()
    while family := psutil.Process().children(recursive=True):
        for process in family:
            with contextlib.suppress(psutil.Error):
                process.kill()
        psutil.wait_procs(family, timeout=1)
for folder, _, files in os.walk(scratch):
    for name in files:  # Windows will not remove DVC's read-only objects
        with contextlib.suppress(OSError):
            os.chmod(os.path.join(folder, name), 0o600)
shutil.rmtree(scratch, ignore_errors=True)
"""


def run(archives: list[bytes], params: bytes, wanted: list[str], topic: str, name: str) -> Any:
    """Unpack the zipped code and data, and run the pipeline with these parameters.

    Return the `error`, or else the `wanted` `files`, the files of DVC's `cache` and the `seconds`.
    What the stages say is published under the `topic`.
    """
    from dask.system import CPU_COUNT
    from distributed import Reschedule, get_worker

    worker, start = get_worker(), time.monotonic()
    scratch = tempfile.mkdtemp(prefix="run-", dir=worker.local_directory)
    root = Path(scratch, "project")
    env = {"MOBY_RNN_THREADS": str(max(1, CPU_COUNT // worker.state.nthreads)), **os.environ}
    env |= {
        "PATH": str(Path(sys.executable).parent) + os.pathsep + env.get("PATH", ""),
        "PYTHONIOENCODING": "utf-8",
        "DVC_ROOT": str(root),
        # The machine's own DVC settings could put the cache, and so the text, somewhere else.
        "DVC_GLOBAL_CONFIG_DIR": str(Path(scratch, "config")),
        "DVC_SYSTEM_CONFIG_DIR": str(Path(scratch, "config")),
        "DVC_SITE_CACHE_DIR": str(Path(scratch, "site")),
    }
    with subprocess.Popen(
        [sys.executable, "-P", "-c", _KEEPER, scratch],
        env=env,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
        start_new_session=True,
    ) as keeper:
        assert keeper.stdin and keeper.stdout
        for archive in archives:
            zipfile.ZipFile(io.BytesIO(archive)).extractall(root)
        (root / "params.yaml").write_bytes(params)
        (root / ".dvc/config").write_text(
            "[core]\nno_scm = true\nanalytics = false\ncheck_update = false\n"
        )
        print("start", file=keeper.stdin, flush=True)
        threading.Thread(target=_end_with, args=(worker, keeper), daemon=True).start()
        if error := follow(keeper.stdout, lambda line: worker.log_event(topic, [name, line])):
            if _is_closing(worker):
                raise Reschedule
            return {"error": error}
        cache = root / ".dvc/cache"
        cached = {p.relative_to(cache).as_posix(): p for p in cache.rglob("*") if p.is_file()}
        return {
            "files": {path: (root / path).read_bytes() for path in wanted},
            "cache": {path: file.read_bytes() for path, file in cached.items()},
            "seconds": time.monotonic() - start,
        }


def _is_closing(worker: Any) -> bool:
    return worker.status.name in ("closing", "closed")


def _end_with(worker: Any, keeper: Any) -> None:
    """A worker that is told to close would otherwise wait for its run."""
    while keeper.poll() is None and not _is_closing(worker):
        time.sleep(0.1)
    keeper.stdin.close()


def follow(output: Iterable[str], tell: Callable[[str], None]) -> str:
    """Pass on what was read, the warnings and some of the progress. Return why the run failed."""
    lines, told_at, ended_well = [], None, False
    for line in filter(None, map(str.rstrip, output)):
        if line.startswith("\0"):  # the keeper's last word: DVC's exit code
            ended_well = line == "\x000"
            break
        lines.append(line)
        if PROGRESS.match(line):
            if told_at is None or time.monotonic() - told_at > PROGRESS_SECONDS:
                told_at = time.monotonic()
                tell(line)
        elif line.startswith("warning: ") or (
            told_at is None and not line.lower().startswith("error: ")
        ):
            tell(line)
    if ended_well:
        return ""
    own = [line.removeprefix("error: ") for line in lines if line.startswith("error: ")]
    return own[-1] if own else "\n".join(lines[-12:]) or "it was killed"
