"""Corpus and held-out files → the text as models see it, and its alphabet."""

import logging
from dataclasses import asdict
from pathlib import Path

from _stage import result, stage

from moby_rnn.settings import NO_FILE
from moby_rnn.support.files import replacing, write_json
from moby_rnn.text.corpus import blocks_of
from moby_rnn.text.preparing import paths_in, read_document, symbols_of

with stage() as settings:
    keep = "" if settings.init_from == NO_FILE else symbols_of(Path(settings.init_from))
    document = read_document(paths_in(settings), settings, keep)
    alphabet = document.alphabet
    alphabet.check_erased()
    logging.getLogger("moby_rnn").info("%s", document.summary)
    with replacing(result(settings, "clean.txt")) as stream:
        for ids in document.texts.values():
            stream.writelines(alphabet.decode(block).encode() for block in blocks_of(ids))
    lengths = {key: len(ids) for key, ids in document.texts.items()}
    write_json(result(settings, "alphabet.json"), asdict(alphabet) | {"lengths": lengths})
