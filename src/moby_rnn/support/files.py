"""Writing files so that a kill or a full disk leaves the old one whole, and reading them back."""

import json
import math
import os
import stat
import tokenize
import uuid
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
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
    with replacing_all([]) as create, create(path) as stream:
        yield stream


@contextmanager
def replacing_all(old: Iterable[Path]) -> Iterator[Callable[[Path], AbstractContextManager]]:
    """Yield an opener of files. Once all are complete, delete `old` and put them in place.

    So a failure leaves the old set whole, and not even a kill leaves some of each.
    """
    written: dict[Path, tuple[Path, Path]] = {}

    @contextmanager
    def create(path: Path) -> Iterator[BinaryIO]:
        check_writable(path)
        with _blaming(path):
            target = _target(path)
            target.parent.mkdir(parents=True, exist_ok=True)
            partial = _partial_in(target.parent)
            written[path] = partial, target
            with partial.open("xb") as stream:
                if target.exists():  # a private file stays private
                    partial.chmod(stat.S_IMODE(target.stat().st_mode) | stat.S_IWUSR)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())

    try:
        yield create
        for path in old:
            with _blaming(path):
                (written[path][1] if path in written else path).unlink(missing_ok=True)
        for path, (partial, target) in written.items():
            with _blaming(path):
                partial.replace(target)
    finally:
        for partial, _ in written.values():
            with suppress(OSError):
                partial.unlink()


def check_writable(path: Path) -> None:
    """Fail now if `replacing(path)` would fail after the work is done."""
    with _blaming(path):
        target = _target(path)
        if target.exists() and not target.is_file():
            raise MobyError(f"{path} is not a regular file: name a file to write")
        # Not `tempfile`: on Windows it takes a denied folder for a name in use, and tries 2³¹ more.
        probe = _partial_in(next((up for up in target.parents if up.exists()), target.parent))
        probe.open("xb").close()
        probe.unlink()


def _partial_in(folder: Path) -> Path:
    """A hidden, unused name for a file that is not yet complete."""
    return folder / f".{uuid.uuid4().hex}.partial"


def _target(path: Path) -> Path:
    """Follow a link, as `open` would, unless it leads to a file that must not change.

    An object in DVC's cache is such a file: it is named by its content, and read-only where the
    disk has modes. The link itself is then replaced, as `dvc unprotect` does.
    """
    real = Path(os.path.realpath(path))
    read_only = real.exists() and not real.stat().st_mode & stat.S_IWUSR
    return path.absolute() if read_only or real.match("files/md5/??/*") else real


@contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cure = "make room or choose another place"
        raise MobyError(f"cannot write {path} ({error.strerror}): {cure}") from None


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
    with replacing(path) as stream, zipfile.ZipFile(stream, "w") as archive:
        for name, array in {"header": encoded, **arrays}.items():
            # Not np.savez, whose ZIP64 headers differ between releases of Python.
            member = zipfile.ZipInfo(f"{name}.npy")
            member.file_size, member.create_system = array.nbytes, 3
            with archive.open(member, "w") as part:
                np.lib.format.write_array(part, array, allow_pickle=False)


def read_arrays(path: Path) -> tuple[Any, dict[str, np.ndarray]]:
    """The header and the arrays of `write_arrays`. A damaged file raises one of `DAMAGE`."""
    with path.open("rb") as stream:
        try:
            with zipfile.ZipFile(stream) as archive:
                arrays = {
                    member.filename.removesuffix(".npy"): _read_member(archive, member)
                    for member in archive.infolist()
                }
        except (OSError, OverflowError) as error:  # from a seek to a damaged offset
            raise zipfile.BadZipFile(error) from error
    return json.loads(arrays.pop("header").tobytes()), arrays


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> np.ndarray:
    # A zip's directory has no checksum, and a damaged length there hides the entries that follow.
    if b"PK\x01\x02" in member.comment + member.extra:
        raise zipfile.BadZipFile("the directory is damaged")
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise zipfile.BadZipFile("NumPy does not compress in this way")
    with archive.open(member) as stream:
        # zipfile compares the CRC at a member's end, so go there before trusting any of it.
        size = sum(map(len, iter(lambda: stream.read(2**20), b"")))
        stream.seek(0)
        np.lib.format.read_magic(stream)
        shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
        if stream.tell() + math.prod(shape) * dtype.itemsize != size:
            raise ValueError(f"{member.filename} does not have the size that it claims")
        stream.seek(0)
        return np.lib.format.read_array(stream, allow_pickle=False)
