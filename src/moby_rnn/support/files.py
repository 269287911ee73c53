"""Writing files so that a kill or a full disk leaves the old one whole."""

import json
import os
import shutil
import tempfile
import tokenize
import uuid
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from moby_rnn.support.errors import MobyError

DAMAGE = (  # what zipfile, NumPy and `restore` raise for a file that is not as we wrote it
    ValueError,
    LookupError,
    TypeError,
    EOFError,
    RuntimeError,
    SyntaxError,
    tokenize.TokenError,
    zipfile.BadZipFile,
    zlib.error,
)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a temporary file that takes the place of `path` once it is complete."""
    target = Path(os.path.realpath(path))  # write through a link, as `open` would
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    check_writable(path)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("xb") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            if target.exists():
                shutil.copymode(target, partial)  # a private file stays private
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise _unwritable(path, error) from None


def check_writable(path: Path) -> None:
    """Fail now if `replacing(path)` would fail after the work is done."""
    target = Path(os.path.realpath(path))
    try:
        if target.exists() and not target.is_file():
            raise MobyError(f"{path} is not a regular file: name a file to write")
        tempfile.TemporaryFile(dir=next(up for up in target.parents if up.exists())).close()
    except OSError as error:
        raise _unwritable(path, error) from None


def _unwritable(path: Path, error: OSError) -> MobyError:
    return MobyError(f"cannot write {path} ({error.strerror}): make room or choose another place")


def write_bytes(path: Path, data: bytes) -> None:
    with replacing(path) as stream:
        stream.write(data)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode(errors="backslashreplace"))


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, allow_nan=False) + "\n")


def write_arrays(path: Path, header: Any, arrays: Mapping[str, np.ndarray]) -> None:
    """Write an .npz, with the header as UTF-8 JSON in its array `header`."""
    encoded = np.frombuffer(json.dumps(header, allow_nan=False).encode(), np.uint8)
    with replacing(path) as stream:
        np.savez(stream, allow_pickle=False, header=encoded, **arrays)


def read_arrays(path: Path) -> tuple[Any, dict[str, np.ndarray]]:
    """The header and the arrays of `write_arrays`. Each array's checksum is verified."""
    with path.open("rb") as stream, np.lib.npyio.NpzFile(stream, allow_pickle=False) as saved:
        header = json.loads(saved["header"].tobytes())
        return header, {name: saved[name] for name in saved if name != "header"}
