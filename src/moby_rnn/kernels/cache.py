"""Compiled kernels on disk: one file for each, under a hash of all kernel source.

Numba's own cache goes by the path and the content of one file. It would run old code after an edit
to a callee elsewhere, compile again in each temporary copy of the project, and run damaged code.
"""

import hashlib
import logging
import os
import pickle
import shutil
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import platformdirs
from numba.core import caching, compiler, serialize

from moby_rnn.kernels.processor import FEATURES
from moby_rnn.support.digest import PACKAGE, source_digest
from moby_rnn.support.errors import MobyError
from moby_rnn.support.files import write_bytes

log = logging.getLogger(__name__)
ROOT = Path(os.environ.get("MOBY_RNN_CACHE") or platformdirs.user_cache_dir("moby-rnn"), "kernels")
FOLDER = ROOT / source_digest(PACKAGE, having=b"kernels.jit import")
_VERSIONS = numba.__version__, llvmlite.__version__, sys.version
LINKS: dict[str, Callable[[], None]] = {}  # each makes a function that kernels call by this name
_KEPT_SECONDS = 14 * 24 * 3600  # after the last use of another version's folder


class Cache(caching.NullCache):
    """A file is a SHA-256 and then what it covers. One that is damaged is compiled again."""

    def __init__(self, function: Any) -> None:
        self.name = f"{function.__module__}.{function.__qualname__}"

    def _path(self, types: Any, codegen: Any) -> Path:
        key = types, codegen.magic_tuple(), FEATURES, _VERSIONS
        return FOLDER / f"{self.name}-{hashlib.sha256(repr(key).encode()).hexdigest()[:20]}"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(OSError):
            data = self._path(sig, target_context.codegen()).read_bytes()
            if hashlib.sha256(data[32:]).digest() == data[:32]:
                with suppress(OSError):
                    FOLDER.touch()
                for name, link in LINKS.items():
                    if name.encode() in data:
                        link()
                return compiler.CompileResult._rebuild(target_context, *pickle.loads(data[32:]))
        _begin_compiling()
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        data = serialize.dumps(cres._reduce())
        with suppress(MobyError):  # a cache that cannot be written only costs time
            write_bytes(self._path(sig, cres.codegen), hashlib.sha256(data).digest() + data)


@cache
def _begin_compiling() -> None:
    log.info("compiling kernels for this processor: it takes some seconds, the first time only")
    with suppress(OSError):
        for folder in ROOT.glob("[0-9a-f]" * 20):
            if folder.stat().st_mtime < time.time() - _KEPT_SECONDS:
                shutil.rmtree(folder)
