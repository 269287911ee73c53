"""Clean text → ids, cut into training, validation and test text."""

import json
from dataclasses import replace

from _stage import result, stage

from moby_rnn.text.alphabet import Alphabet
from moby_rnn.text.corpus import Corpus
from moby_rnn.text.reading import BLOCK

with stage() as settings:
    alphabet = Alphabet(**json.loads(result(settings, "alphabet.json").read_bytes()))
    as_it_stands = replace(alphabet, folded=False)
    with result(settings, "clean.txt").open(encoding="utf-8", newline="") as text:
        ids = alphabet.joined(as_it_stands.encode_blocks(iter(lambda: text.read(BLOCK), "")))
    corpus = Corpus.split(alphabet, ids, settings.val_fraction, settings.test_fraction)
    corpus.save(result(settings, "corpus.ids"))
