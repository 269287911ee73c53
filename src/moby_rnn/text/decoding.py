"""From the bytes of one file to blocks of tidy text, in bounded memory."""

import bz2
import codecs
import gzip
import lzma
import mimetypes
import unicodedata
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from moby_rnn.support.errors import MobyError

BLOCK = 1 << 20
OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_PACKED = b"\x1f\x8b", b"BZh", b"\xfd7zXZ"  # how those start, in a pipe or under another name
_WIDE_MARKS = codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE
_ARCHIVES = ".zip", ".tar", ".tgz", ".7z", ".rar", ".zst"


def inner_name(file: Path) -> str:
    """The file's path as it would be once unpacked."""
    return str(file.with_suffix("") if file.suffix.lower() in OPENERS else file)


def chunks(file: Path) -> Iterator[bytes]:
    """A file's bytes, expanded if its name says that it is compressed."""
    if inner_name(file).lower().endswith(_ARCHIVES):
        raise MobyError(f"{file} is an archive: unpack it, and give the folder or the file")
    try:
        with OPENERS.get(file.suffix.lower(), open)(file, "rb") as stream:
            yield from iter(lambda: stream.read(BLOCK), b"")
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        if reason := getattr(error, "strerror", None):
            raise MobyError(f"cannot read {file} ({reason}): check its permissions") from None
        raise MobyError(
            f"{file} is cut short, damaged or not a {file.suffix} file: copy it again, or rename it"
        ) from None


def decode(
    parts: Iterable[bytes], name: str, encoding: str, errors: str, notes: Counter[str]
) -> Iterator[str]:
    decoder, parts, end = codecs.getincrementaldecoder(encoding)(errors), iter(parts), 0
    while True:
        data = next(parts, b"")
        start, end = end, end + len(data)
        try:
            text = decoder.decode(data, final=not data)
        except UnicodeError as error:
            _refuse_binary(name, data)
            if encoding == "utf-8" and b"\0" in data and not data.startswith(_WIDE_MARKS):
                raise _has_nul(name, start + data.find(0), encoding) from None
            # The decoder's offsets count the bytes that it held back from the block before.
            offset = end - len(getattr(error, "object", data)) + getattr(error, "start", 0)
            raise MobyError(
                f"{name} is not valid {encoding} at byte offset {offset}: set encoding to the one "
                "it was saved in, such as cp1252 or utf-16; or, if only a few bytes are damaged, "
                "set encoding_errors=replace"
            ) from None
        if "\0" in text:
            _refuse_binary(name, data)
            raise _has_nul(name, start + data.find(0), encoding)
        if errors == "replace":
            notes["bad characters read as U+FFFD"] += text.count("\ufffd")
        yield text
        if not data:
            return


def _has_nul(name: str, offset: int, encoding: str) -> MobyError:
    return MobyError(
        f"{name} has a NUL at byte offset {offset}, so it is binary or not {encoding}: use a plain "
        "text file, or set encoding, for example to utf-16-le"
    )


def _refuse_binary(name: str, data: bytes) -> None:
    """Once decoding has failed, give the real cure for a file that no encoding can help."""
    if data.startswith(_PACKED):
        raise MobyError(f"{name} is compressed: unpack it first")
    kind = mimetypes.guess_type(name)[0] or ""
    marked = data.startswith(_WIDE_MARKS)
    if b"\0" in data and not marked and kind and not kind.startswith("text/"):
        raise MobyError(f"{name} is not text but {kind}: use plain text files")


def tidy(blocks: Iterable[str]) -> Iterator[str]:
    """Drop byte order marks, end lines with \\n and compose accents, wherever blocks are cut."""
    held = ""
    for block in blocks:
        text = held + block.replace("\ufeff", "")
        cut = _last_safe_cut(text)
        held = text[cut:]
        if cut:
            yield tidied(text[:cut])
    if held:
        yield tidied(held)


def _last_safe_cut(text: str) -> int:
    """The last place where neither a CRLF nor a letter and its marks would be parted."""
    if text.endswith("\n"):  # a live pipe's line must not wait for the next
        return len(text)
    for cut in range(len(text) - 1, max(0, len(text) - 200), -1):
        joins = unicodedata.category(text[cut])[0] == "M" or "\u1160" <= text[cut] <= "\u11ff"
        if not joins and text[cut - 1] != "\r":
            return cut
    return 0 if len(text) <= 200 else len(text) - text.endswith("\r")


def tidied(text: str) -> str:
    """What `tidy` does, for one whole string."""
    plain = text.replace("\ufeff", "").replace("\r\n", "\n").replace("\r", "\n")
    return unicodedata.normalize("NFC", plain)
