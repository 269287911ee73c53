"""Tell a text from the name of a file, which a caller can pass by mistake."""

import os
import re

from moby_rnn.support.errors import MobyError

_SUFFIXES = "txt|text|md|rst|tex|csv|tsv|jsonl?|ndjson|xml|html?|log|abc|smi|fa|fasta|gz|bz2|xz|zip"
_FILE = re.compile(rf"(\S+|([.~]*|[A-Z]:)[/\\].*)\.({_SUFFIXES})", re.IGNORECASE)
_ANY_PATH = re.compile(r".*\w\.[A-Za-z]\w{0,5}|\S*[/\\]\S*|([.~]*|[A-Z]:)[/\\].*")


def could_be_name(text: str) -> bool:
    return "\n" not in text and (len(text) <= 260 or os.path.exists(text))


def refuse_file_name(text: str, *, corpus: bool = False) -> None:
    """Refuse a string that names a file, or looks as if it was meant to.

    A single word is a fair text to score, even if a file has that name. But no `corpus` is one
    short line shaped like a path.
    """
    if not could_be_name(text) or not text.strip("./\\ "):
        return
    named: object
    if corpus:
        named = os.path.exists(text) or _ANY_PATH.fullmatch(text)
    else:
        exists = _ANY_PATH.fullmatch(text) and os.path.exists(text)
        named = exists or (_FILE.fullmatch(text) and "://" not in text)
    if named:
        raise MobyError(
            f"{text!r} looks like the name of a file: pass pathlib.Path({text!r}) to read the "
            "file, or put the string in a list if it is the text itself"
        )
