"""Short ways from a string to ids and to a corpus."""

from moby_rnn.text.preparing import encode_texts, read_document
from moby_rnn.text.splitting import split


def encode_document(blocks, folded, lines):
    document = encode_texts({"corpus": blocks}, folded, lines)
    return document.alphabet, document.texts["corpus"]


def prepare(blocks, settings):
    document = read_document({"corpus": "".join(blocks)}, settings)
    return split(document, settings.val_fraction, settings.test_fraction)
