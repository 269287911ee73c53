"""Read whatever a user gives as blocks of tidy text: one mechanism for training and scoring."""

import io
import logging
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

from moby_rnn.support.errors import MobyError
from moby_rnn.text import gutenberg, tables
from moby_rnn.text.decoding import BLOCK, OPENERS, chunks, decode, inner_name, tidied, tidy
from moby_rnn.text.folders import files_of
from moby_rnn.text.names import refuse_file_name

log = logging.getLogger(__name__)
MAX_CORPUS_BYTES = 2_000_000_000
_SURROGATE = re.compile("[\ud800-\udfff]")

Source = str | os.PathLike[str] | Iterable[str] | BinaryIO  # a text, a path, items or a stream


@dataclass
class Reader:
    """The settings of reading, and counts of what has been read, changed and left out."""

    encoding: str = "utf-8"
    encoding_errors: str = "strict"
    include: str | None = None
    column: str | None = None
    lines: bool = False
    trim: bool = True  # whether to leave out empty cells, and Project Gutenberg's own text
    files: int = 0
    notes: Counter[str] = field(default_factory=Counter)

    def read(self, source: Source) -> Iterator[str]:
        if isinstance(source, os.PathLike):
            return self._path(Path(source))
        if isinstance(source, str):
            refuse_file_name(source)
            return self._content(read_string(source), "the text")
        if isinstance(source, io.BufferedIOBase):
            name = getattr(source, "name", None)
            name = "standard input" if name == "<stdin>" else str(name or "the stream")
            return self._bytes(iter(lambda: source.read1(BLOCK), b""), name)
        if is_list(source):
            return self._items(source)
        raise MobyError(
            f"the text is {type(source).__name__}: give a str, a pathlib.Path or a list of str"
        )

    def read_corpus(self, source: Source) -> Iterator[str]:
        """Like `read`, but refuse what cannot be trained on."""
        if isinstance(source, os.PathLike):
            check_corpus_size(Path(source), self.include)
        elif isinstance(source, str):
            refuse_file_name(source, corpus=True)
        size = 0
        for block in self.read(source):
            try:
                size += len(block.encode())
            except UnicodeEncodeError as error:
                block = self._without_surrogates(block, error.start)
                size += len(block.encode())
            if size > MAX_CORPUS_BYTES:
                raise _too_large("the text")
            yield block

    def remarks(self) -> list[str]:
        return [f"{note}: {count:,}" for note, count in self.notes.items() if count]

    def _path(self, path: Path) -> Iterator[str]:
        """Each file starts on a new line."""
        open_line = False
        for file in files_of(path, self.include, self.notes):
            if open_line:
                yield "\n"
                open_line = False
            self.files += 1
            try:
                for block in self._bytes(chunks(file), inner_name(file)):
                    yield block
                    open_line = not block.endswith("\n")
            except MobyError as error:
                if file == path:
                    raise
                raise MobyError(f"{error}. Or pick files with include, as in '*.txt'") from None

    def _bytes(self, parts: Iterable[bytes], name: str) -> Iterator[str]:
        blocks = decode(parts, name, self.encoding, self.encoding_errors, self.notes)
        return self._content(tidy(blocks), name)

    def _content(self, blocks: Iterator[str], name: str) -> Iterator[str]:
        if self.column or name.lower().endswith(tables.SUFFIXES):
            cells = tables.cells(_lines(blocks), name, self.column, self.notes)
            return self._items(self._filled(cells) if self.trim else cells)
        return gutenberg.books(blocks, self.notes) if self.trim else blocks

    def _filled(self, cells: Iterable[str]) -> Iterator[str]:
        for cell in cells:
            if cell:
                yield cell
            else:
                self.notes["rows with no text"] += 1

    def _items(self, items: Iterable[Any]) -> Iterator[str]:
        """End each item with a line end. In a list, it can have no other."""
        held, size = [], 0
        for number, item in enumerate(items):
            if not isinstance(item, str):
                raise MobyError(f"item {number} is {type(item).__name__}: make every item a str")
            text = tidied(item).removesuffix("\n")
            if self.lines and "\n" in text:
                self.notes["line ends inside items read as spaces"] += text.count("\n")
                text = text.replace("\n", " ")
            held.append(text + "\n")
            if (size := size + len(text) + 1) >= BLOCK:
                yield "".join(held)
                held, size = [], 0
        if held:
            yield "".join(held)

    def _without_surrogates(self, block: str, first: int) -> str:
        if self.encoding_errors == "strict":
            raise MobyError(
                f"the text has the lone surrogate U+{ord(block[first]):04X}, which is half of a "
                "character or a bad byte: mend it, or set encoding_errors=replace"
            )
        block, count = _SURROGATE.subn("\ufffd", block)
        self.notes["bad characters read as U+FFFD"] += count
        return block


def read(source: Source, encoding: str = "utf-8", **options: Any) -> Iterator[str]:
    """Yield the tidy text, and then log what was left out. The options are those of `Reader`."""
    reader = Reader(encoding, **options)
    yield from reader.read(source)
    if remarks := reader.remarks():
        log.info("%s", "; ".join(remarks))


def read_string(text: str) -> Iterator[str]:
    """A string as it stands, but tidy."""
    return tidy(text[start : start + BLOCK] for start in range(0, len(text), BLOCK))


def is_list(source: Any) -> bool:
    others = str, bytes, bytearray, Mapping, io.IOBase
    flat = getattr(source, "ndim", 1) == 1  # a DataFrame would give the names of its columns
    return isinstance(source, Iterable) and flat and not isinstance(source, others)


def check_corpus_size(path: Path, include: str | None = None) -> None:
    """Refuse a corpus that is too large before any of it is held in memory."""
    size = 0
    for file in files_of(path, include):
        packed = file.suffix.lower() in OPENERS and file.is_file()  # a pipe can be read only once
        for part in map(len, chunks(file)) if packed else [file.stat().st_size]:
            if (size := size + part) > MAX_CORPUS_BYTES:
                raise _too_large(path)


def _too_large(name: object) -> MobyError:
    limit = f"{MAX_CORPUS_BYTES / 1e9:.0f} GB"
    return MobyError(f"{name} holds more than the limit of {limit} of text: train on a part of it")


def _lines(blocks: Iterable[str]) -> Iterator[str]:
    """Each line, with its end."""
    held: list[str] = []
    for block in blocks:
        *ended, rest = block.split("\n")
        for end in ended:
            yield "".join([*held, end, "\n"])
            held = []
        held.append(rest)
    if last := "".join(held):
        yield last
