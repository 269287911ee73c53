"""Read a file, a folder or a stream as blocks of tidy text, in bounded memory."""

import codecs
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from moby_rnn.support.errors import MobyError

BLOCK = 1 << 20
MAX_CORPUS_BYTES = 2_000_000_000
_CLUTTER = {"thumbs.db", "desktop.ini", "__macosx"}  # what file managers leave in folders


def files_of(path: Path) -> list[Path]:
    """The file itself, or a folder's files in name order, without the hidden ones."""
    if not path.exists():
        raise MobyError(f"{path} does not exist: give the path of a text file or of a folder")
    if not path.is_dir():
        return [path]

    def visible(file: Path) -> bool:
        parts = file.relative_to(path).parts
        return not any(part.startswith(".") or part.lower() in _CLUTTER for part in parts)

    files = [file for file in path.rglob("*") if file.is_file() and visible(file)]
    if not files:
        raise MobyError(f"{path} holds no files: put text files in it, or name another folder")
    return sorted(files, key=lambda file: unicodedata.normalize("NFC", file.as_posix()))


def check_corpus_size(path: Path) -> None:
    size = sum(file.stat().st_size for file in files_of(path))
    if size > MAX_CORPUS_BYTES:
        raise MobyError(
            f"{path} holds {size / 1e9:.1f} GB and the limit is {MAX_CORPUS_BYTES / 1e9:.0f} GB: "
            "train on a part of it"
        )


def read_corpus(path: Path, encoding: str) -> Iterator[str]:
    """Like `read`, but refuse at once a corpus that is too large to train on."""
    check_corpus_size(path)
    return read(path, encoding)


def read(path: Path, encoding: str) -> Iterator[str]:
    """Yield the tidy text of a file or folder. Each file starts on a new line."""
    open_line = False
    for file in files_of(path):
        if open_line:
            yield "\n"
            open_line = False
        with file.open("rb") as stream:
            for block in read_stream(stream, str(file), encoding):
                yield block
                open_line = not block.endswith("\n")


def read_stream(stream: BinaryIO, name: str, encoding: str) -> Iterator[str]:
    return tidy(_decode(stream, name, encoding))


def read_string(text: str) -> Iterator[str]:
    return tidy(text[start : start + BLOCK] for start in range(0, len(text), BLOCK))


def _decode(stream: BinaryIO, name: str, encoding: str) -> Iterator[str]:
    decoder = codecs.getincrementaldecoder(encoding)()
    end = 0
    while True:
        data = stream.read(BLOCK)
        start, end = end, end + len(data)
        try:
            text = decoder.decode(data, final=not data)
        except UnicodeError as error:
            # The decoder's offsets count the bytes that it held back from the block before.
            offset = end - len(getattr(error, "object", data)) + getattr(error, "start", 0)
            raise MobyError(
                f"{name} is not valid {encoding} at byte offset {offset}: if it is text, set "
                "encoding to the one it was saved in, such as cp1252, latin-1 or utf-16"
            ) from None
        if "\0" in text:
            raise MobyError(
                f"{name} has a NUL at byte offset {start + data.find(0)}, so it is binary or not "
                f"{encoding}: use a plain text file, or set encoding, for example to utf-16-le"
            )
        yield text
        if not data:
            return


def tidy(blocks: Iterable[str]) -> Iterator[str]:
    """Drop byte order marks, end lines with \\n and compose accents, wherever blocks are cut."""
    held = ""
    for block in blocks:
        text = held + block.replace("\ufeff", "")
        cut = _last_safe_cut(text)
        held = text[cut:]
        if cut:
            yield _tidied(text[:cut])
    if held:
        yield _tidied(held)


def _last_safe_cut(text: str) -> int:
    """The last place where neither a CRLF nor a letter and its marks would be parted."""
    for cut in range(len(text) - 1, max(0, len(text) - 200), -1):
        joins = unicodedata.category(text[cut])[0] == "M" or "\u1160" <= text[cut] <= "\u11ff"
        if not joins and text[cut - 1] != "\r":
            return cut
    return 0 if len(text) <= 200 else len(text) - text.endswith("\r")


def _tidied(text: str) -> str:
    return unicodedata.normalize("NFC", text.replace("\r\n", "\n").replace("\r", "\n"))
