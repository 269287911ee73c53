"""One column of a CSV or TSV file, or one field of JSON Lines."""

import csv
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import PurePath
from typing import Any, NamedTuple

from moby_rnn.support.errors import MobyError

_JSON = ".jsonl", ".ndjson"
SUFFIXES = ".csv", ".tsv", *_JSON
_HEAD = 2000  # lines that show a table's layout
_TITLE_ROWS = 20  # that may stand above the header
_ALONE = "\0"  # the delimiter of a table with one column, as no text holds it


class _Layout(NamedTuple):
    dialect: dict[str, Any]
    above: int  # rows above the header
    names: list[str]


def cells(
    lines: Iterator[str], name: str, column: str | None, notes: Counter[str]
) -> Iterator[str]:
    """The column's text in each row. With no `column`, the table must have only one."""
    head = list(islice(lines, _HEAD))
    first = next(filter(None, map(str.strip, head)), "")
    if not first:
        return
    suffix = PurePath(name).suffix.lower()
    is_json = suffix in _JSON or (suffix not in SUFFIXES and first[0] in "{[")
    yield from (_json_cells if is_json else _csv_cells)(head, lines, name, column, notes)


def _pick(names: list[str], name: str, column: str | None) -> str:
    """The name as the table spells it."""
    named = [item for item in names if item.strip()]
    found = _matching(named, column) if column else named
    if len(found) == 1:
        return found[0]
    listed = ", ".join(repr(item[:40]) for item in named[:30]) + ", …" * (len(named) > 30)
    if not column:
        raise MobyError(
            f"{name} has the columns {listed}: set column to the one with the text, or rename the "
            "file to .txt to read it as it stands"
        )
    if found:
        raise MobyError(f"{name} has {len(found)} columns named {column!r}: rename all but one")
    raise MobyError(f"{name} has no column {column!r}: set column to one of {listed}")


def _matching(names: list[str], column: str) -> list[str]:
    """The names that are equal, or else those that differ only in case and spacing."""

    def plain(text: str) -> list[str]:
        return text.casefold().replace("_", " ").split()

    exact = [item for item in names if item == column]
    return exact or [item for item in names if plain(item) == plain(column)]


def _json_cells(
    head: list[str], rest: Iterable[str], name: str, column: str | None, notes: Counter[str]
) -> Iterator[str]:
    names = list(dict.fromkeys(key for _, record in _records(head, name) for key in record))
    key = _pick(names, name, column)
    for number, record in _records(chain(head, rest), name):
        value = record.get(key)
        if not isinstance(value, str | None):
            raise MobyError(
                f"{name}, line {number}: {key!r} is a {type(value).__name__}: set column to a "
                "field that holds text"
            )
        notes[f"rows of column {key!r}"] += 1
        yield value or ""


def _records(lines: Iterable[str], name: str) -> Iterator[tuple[int, dict[str, Any]]]:
    decoder = json.JSONDecoder(parse_int=str, parse_float=str, strict=False)  # numbers as typed
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            record = decoder.decode(line)
        except (ValueError, RecursionError):
            record = None
        if not isinstance(record, dict | str):
            raise MobyError(
                f"{name}, line {number} is not a whole JSON object: JSON Lines has one on each line"
            )
        yield number, record if isinstance(record, dict) else {"text": record}


def _csv_cells(
    head: list[str], rest: Iterable[str], name: str, column: str | None, notes: Counter[str]
) -> Iterator[str]:
    csv.field_size_limit(2**31 - 1)  # a cell can be a whole book
    dialect, above, names = _layout(head, column)
    key = _pick(names, name, column)
    index, line = names.index(key), 0
    notes["rows above the header left out"] += above
    rows = csv.reader(chain(head, rest), strict=True, **dialect)
    try:
        for row in islice(rows, above + 1, None):
            stray = len(row) == 1 < len(names) and row[0].strip()  # a footer, or a broken line
            if stray or any(map(str.strip, row[len(names) :])):
                raise csv.Error(f"the header has {len(names)} cells and this row {len(row)}")
            line = rows.line_num
            if any(map(str.strip, row)) and (row != names or len(names) == 1):
                notes[f"rows under the header {key!r}"] += 1
                yield row[index] if index < len(row) else ""
    except csv.Error as error:
        raise MobyError(
            f"{name}, line {max(line, above + 1) + 1}: {error}: put each cell that holds a "
            'separator or a line end in quotes, and write a quote inside it as ""'
        ) from None


def _layout(head: list[str], column: str | None) -> _Layout:
    """Find the separator and the header: spreadsheets vary the one, and put titles over the other.

    The header is the first row that has the column and is as wide as most rows.
    """
    layouts = []
    for delimiter in "\t,;|":
        dialect: dict[str, Any] = {"delimiter": delimiter}
        if delimiter == "\t" and not _is_quoted(head):
            dialect["quoting"] = csv.QUOTE_NONE
        rows = list(csv.reader(head, **dialect))
        width = Counter(len(row) for row in rows if any(row)).most_common(1) or [(0, 0)]
        for above, row in enumerate(rows[:_TITLE_ROWS]):
            filled = sum(map(bool, map(str.strip, row)))
            named = bool(column and _matching(row, column))
            indexed = not above and len(row) == 2 and not row[0]  # pandas leaves its index unnamed
            if filled > 1 or (filled and len(row) > 1 and (named or indexed)):
                rank = named, len(row) == width[0][0], filled > 1 or indexed
                spaced = all(cell.startswith(" ") for cell in row[1:])  # typed as "a, b"
                names = [cell.lstrip(" ") for cell in row] if spaced else row
                layouts.append(
                    (rank, _Layout(dialect | {"skipinitialspace": spaced}, above, names))
                )
    above = next(n for n, line in enumerate(head) if line.strip())
    names = next(csv.reader(head[above:], delimiter=_ALONE))
    alone = _Layout({"delimiter": _ALONE}, above, names)
    (named, wide, _), best = max(
        layouts, key=lambda pair: (pair[0], -pair[1].above), default=((False,) * 3, alone)
    )
    if not named and column and _matching(names, column):
        return alone
    return best if named or wide or best.above == above else alone


def _is_quoted(head: list[str]) -> bool:
    """Whether tab-separated lines follow CSV's rules for quotes. Many hold quotes as plain text."""
    try:
        rows = list(csv.reader(head, delimiter="\t", strict=True))
    except csv.Error as error:
        return len(head) == _HEAD and "end of data" in str(error)
    # Two stray quotes would join lines that are each a whole row.
    return len(rows) == len(head) or len({line.count("\t") for line in head if line.strip()}) > 1
