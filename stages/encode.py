"""Clean text → ids, cut into training, validation and test text."""

import json
from dataclasses import replace

import numpy as np
from _stage import result, stage

from moby_rnn.text.alphabet import Alphabet
from moby_rnn.text.decoding import BLOCK
from moby_rnn.text.preparing import Document
from moby_rnn.text.splitting import split

with stage() as settings:
    fields = json.loads(result(settings, "alphabet.json").read_bytes())
    lengths, alphabet = fields.pop("lengths"), Alphabet(**fields)
    as_it_stands = replace(alphabet, folded=False)
    with result(settings, "clean.txt").open(encoding="utf-8", newline="") as text:
        ids = alphabet.joined(as_it_stands.encode_blocks(iter(lambda: text.read(BLOCK), "")))
    texts = dict(zip(lengths, np.split(ids, np.cumsum([*lengths.values()])[:-1]), strict=True))
    corpus = split(Document(alphabet, texts), settings.val_fraction, settings.test_fraction)
    corpus.save(result(settings, "corpus.ids"))
