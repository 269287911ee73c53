"""From what a user gives to a document: the corpus and any held-out texts, in one alphabet."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from moby_rnn.settings import NO_FILE, Settings
from moby_rnn.support.errors import MobyError
from moby_rnn.support.files import DAMAGE, read_arrays
from moby_rnn.text.alphabet import Alphabet
from moby_rnn.text.folders import files_of
from moby_rnn.text.reading import Reader, Source

TEXTS = "corpus", "val_corpus", "test_corpus"


@dataclass(frozen=True)
class Document:
    alphabet: Alphabet
    texts: dict[str, np.ndarray]  # the ids of each of TEXTS that was given
    summary: str = ""  # of what was read, changed and left out


def paths_in(settings: Settings) -> dict[str, Source]:
    """The texts that the settings name."""
    return {key: Path(getattr(settings, key)) for key in TEXTS if getattr(settings, key) != NO_FILE}


def read_document(sources: Mapping[str, Source], settings: Settings, keep: str = "") -> Document:
    """Read each of the texts. The alphabet has their symbols, and those to `keep`."""
    _refuse_shared_files(sources, settings.include)
    reader = Reader(
        settings.encoding,
        settings.encoding_errors,
        settings.include,
        settings.column,
        settings.lines,
    )
    blocks = {key: reader.read_corpus(source) for key, source in sources.items()}
    document = encode_texts(blocks, settings.alphabet == "folded", settings.lines, keep)
    alphabet, chars = document.alphabet, sum(map(len, document.texts.values()))
    files = f"{reader.files:,} file{'s' * (reader.files > 1)}: " if reader.files else ""
    said = [f"read {files}{chars:,} characters, {len(alphabet):,} symbols", *reader.remarks()]
    if alphabet.folded:
        said.append(f"folding erased {alphabet.erased_share:.1%} of the visible characters")
    return Document(alphabet, document.texts, "; ".join(said))


def encode_texts(
    texts: Mapping[str, Iterable[str]], folded: bool, lines: bool, keep: str = ""
) -> Document:
    """Learn the alphabet of some tidy texts, and encode them in it."""
    kept = {key: list(blocks) for key, blocks in texts.items()}
    alphabet = Alphabet.learn(chain(*kept.values()), folded, lines, keep)
    ids = {key: alphabet.encode_blocks(_drain(blocks), trim=True) for key, blocks in kept.items()}
    return Document(alphabet, {key: alphabet.joined(blocks) for key, blocks in ids.items()})


def symbols_of(model: Path) -> str:
    """The symbols of `init_from`, without loading the models. Training names a file that is bad."""
    try:
        if model.is_dir():  # of RBMs, one a position
            with np.load(min(model.glob("[!.]*-0-state.npz"))) as state:
                return "".join(state["symbols"])
        return "".join(read_arrays(model)[0]["symbols"])
    except (OSError, *DAMAGE):
        return ""


def _drain(blocks: list[str]) -> Iterator[str]:
    """Free each block once it has been used."""
    blocks.reverse()
    while blocks:
        yield blocks.pop()


def _refuse_shared_files(sources: Mapping[str, Source], include: str | None) -> None:
    owners: dict[Path, str] = {}
    for key, source in sources.items():
        for file in files_of(Path(source), include) if isinstance(source, os.PathLike) else ():
            if (owner := owners.setdefault(file.resolve(), key)) != key:
                raise MobyError(
                    f"{file} is in both {owner} and {key}, so it is not held out: give each its "
                    "own files"
                )
