"""Checkpoints that only the same run can pick up: the same data, settings and code."""

import hashlib
import itertools
import json
import logging
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numba
import numpy as np
from filelock import FileLock, Timeout

from moby_rnn.models.base import Arrays
from moby_rnn.support.digest import PACKAGE, source_digest
from moby_rnn.support.files import DAMAGE, check_writable, read_arrays, write_arrays

log = logging.getLogger(__name__)
# At import, so that it describes the code that is running.
_FOLDERS = "support", "text", "kernels", "models", "scoring", "training", "recipes"
_SOURCE_DIGEST = source_digest(*(PACKAGE / folder for folder in _FOLDERS))


def fingerprint(source: str | None, settings: Any, *arrays: np.ndarray) -> str:
    """A recipe with no `source` file may have changed unseen, so its runs never resume."""
    own = source_digest(Path(source)) if source else uuid.uuid4().hex
    code = _SOURCE_DIGEST, own, np.__version__, numba.__version__
    digest = hashlib.sha256(json.dumps([code, settings], sort_keys=True).encode())
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:24]


class Checkpoints:
    """One file for each phase of a run. With no folder, nothing is kept."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder

    def save(self, phase: str, header: Any, arrays: Arrays) -> None:
        if self.folder:
            write_arrays(self.folder / f"{phase}.npz", header, arrays)

    def restore(self, phase: str, arrays: Arrays) -> Any:
        """Fill `arrays` from the phase's checkpoint and return its header, or None."""
        if not self.folder or not (path := self.folder / f"{phase}.npz").exists():
            return None
        try:
            header, saved = read_arrays(path)
        except DAMAGE:
            log.warning("the checkpoint %s is damaged, so training starts again", path)
            return None
        for name, array in arrays.items():
            array[...] = saved[name]
        return header


@contextmanager
def claim(root: Path | None, key: str) -> Iterator[Checkpoints]:
    """Hold a run's checkpoints, and delete them if the block succeeds.

    An identical run that is under way keeps its folder, and this one takes the next.
    """
    if root is None:
        yield Checkpoints(None)
        return
    for copy in itertools.count():
        folder = root / f"{key}-{copy}"
        check_writable(folder / "lock")
        lock = FileLock(folder / "lock")
        with suppress(Timeout):
            lock.acquire(blocking=False)
            break
    finished = False
    try:
        yield Checkpoints(folder)
        finished = True
    finally:
        if finished:
            for file in folder.glob("*.npz"):
                file.unlink()
        empty = not any(folder.glob("*.npz"))
        lock.release()
        if empty:
            shutil.rmtree(folder, ignore_errors=True)
            with suppress(OSError):  # other runs may be using it
                root.rmdir()
