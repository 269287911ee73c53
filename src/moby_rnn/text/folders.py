"""Which files of a folder are read, and in what order."""

import os
import unicodedata
from collections import Counter
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from moby_rnn.support.errors import MobyError

_CLUTTER = {"thumbs.db", "desktop.ini", "__macosx"}  # what file managers leave in folders


def files_of(
    path: Path, include: str | None = None, notes: Counter[str] | None = None
) -> list[Path]:
    """The file itself, or a folder's files in name order. `notes` counts what is passed over."""
    if not os.path.exists(path):
        raise MobyError(f"{path} does not exist: give the path of a text file or of a folder")
    if not path.is_dir():
        return [path]
    notes = Counter() if notes is None else notes
    found = list(_walk(path, notes))
    files = [file for file in found if _matches(file.relative_to(path), include or "*")]
    notes["files outside include"] += len(found) - len(files)
    if not found:
        raise MobyError(f"{path} holds no files: put text files in it, or name another folder")
    if not files:
        raise MobyError(f"no file in {path} matches include={include}: one is {found[0].name}")
    for file in (file for file in files if not file.is_file()):
        raise MobyError(f"{file} is not a regular file: remove it, or leave it out with include")
    return sorted(files, key=lambda file: _composed(file.as_posix()))


def _walk(folder: Path, notes: Counter[str]) -> Iterator[Path]:
    try:
        for entry in sorted(folder.iterdir()):
            if entry.name.startswith(".") or entry.name.lower() in _CLUTTER:
                notes["hidden files and folders passed over"] += 1
            elif not entry.exists():
                raise MobyError(f"{entry} is a broken link: mend it or remove it")
            elif not entry.is_dir():
                yield entry
            elif entry.is_symlink():  # DVC does not look inside, so it would miss a change there
                raise MobyError(
                    f"{entry} is a link to a folder: replace it with a copy, or links to files"
                )
            else:
                yield from _walk(entry, notes)
    except OSError as error:
        raise MobyError(
            f"cannot read {error.filename} ({error.strerror}): mend its permissions or move it away"
        ) from None


def _matches(relative: Path, pattern: str) -> bool:
    """By name or by path, in any case. A `*` crosses folders, so `**/` adds nothing to it."""
    pattern = _composed(pattern).lower().removeprefix("./").replace("**/*", "*").replace("**/", "*")
    names = relative.name, relative.as_posix()
    return any(fnmatchcase(_composed(name).lower(), pattern) for name in names)


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)
