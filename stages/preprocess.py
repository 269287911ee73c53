"""Corpus → the text as models see it, and its alphabet."""

from dataclasses import asdict
from pathlib import Path

from _stage import result, stage

from moby_rnn.support.files import replacing, write_json
from moby_rnn.support.privacy import refuse_exposed
from moby_rnn.text.corpus import blocks_of, encode_document
from moby_rnn.text.reading import read_corpus

with stage() as settings:
    refuse_exposed(Path(settings.corpus))
    blocks = read_corpus(Path(settings.corpus), settings.encoding)
    alphabet, ids = encode_document(blocks, settings.alphabet == "folded", settings.lines)
    with replacing(result(settings, "clean.txt")) as stream:
        stream.writelines(alphabet.decode(block).encode() for block in blocks_of(ids))
    write_json(result(settings, "alphabet.json"), asdict(alphabet))
