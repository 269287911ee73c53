"""Cut a document into training, validation and test text.

The cuts depend on the text and the fractions alone, so that runs with other seeds or windows are
scored on the same characters.
"""

import logging

import numpy as np

from moby_rnn.settings import NO_FILE
from moby_rnn.support.errors import MobyError
from moby_rnn.text.alphabet import Alphabet
from moby_rnn.text.corpus import Corpus, Own, among, distinct, line_ends, line_groups, line_hashes
from moby_rnn.text.preparing import TEXTS, Document

log = logging.getLogger(__name__)
FRACTIONS = "val_fraction", "test_fraction"


def fractions(own: Own, val_fraction: float, test_fraction: float) -> tuple[float, float]:
    """A held-out text of the user's own replaces its fraction."""
    return 0.0 if own.validation else val_fraction, 0.0 if own.test else test_fraction


def _owned(document: Document) -> Own:
    return Own(*(key in document.texts for key in TEXTS[1:]))


def split(document: Document, val_fraction: float, test_fraction: float) -> Corpus:
    """Hold out the end of a text or some items of a list, unless the user gave other texts."""
    return cut(document, *fractions(_owned(document), val_fraction, test_fraction))


def cut(document: Document, val: float, test: float, *, by_place: bool = False) -> Corpus:
    """Cut these fractions from the corpus, and then put the user's own texts in their place.

    `by_place` deals a list out as it was for models of format 1.
    """
    if val + test >= 1:
        raise MobyError("val_fraction and test_fraction leave no training text: lower them")
    alphabet, ids, own = document.alphabet, document.texts["corpus"], _owned(document)
    if not alphabet.lines:
        cuts = _cuts(alphabet, len(ids), val, test)
        if not any(own):
            return Corpus(alphabet, ids, *cuts, own)
        parts = np.split(ids, cuts)
    else:
        parts = (_by_place if by_place else _by_item)(alphabet, ids, val, test)
    for index, key in enumerate(TEXTS[1:], 1):
        if key in document.texts:
            parts[index] = document.texts[key]
            if not len(parts[index]):
                raise MobyError(f"{key} has no text: give another file, or set it to {NO_FILE}")
            if any(np.array_equal(parts[index], other) for other in (ids, *parts[:index])):
                raise MobyError(f"{key} is a copy of another of the texts: give one that is new")
    corpus = Corpus.of(alphabet, parts, own)
    return without_items(corpus) if alphabet.lines and (by_place or any(own)) else corpus


def without_items(corpus: Corpus, trained: np.ndarray | None = None) -> Corpus:
    """Leave out each held-out item that an earlier split has, or that a model has `trained` on."""
    alphabet, parts = corpus.alphabet, corpus.parts
    known = distinct(line_hashes(alphabet, parts[0])) if trained is None else trained
    for index, name in enumerate(("validation", "test"), 1):
        hashes = line_hashes(alphabet, parts[index])
        new = np.flatnonzero(~among(hashes, known))
        if len(new) < len(hashes):
            parts[index] = _lines(parts[index], line_ends(parts[index], alphabet.restart), new)
            left_out = f"{len(hashes) - len(new):,} of {len(hashes):,} {name} items are left out"
            log.warning("%s, as the model trains on them or has seen them", left_out)
        known = distinct(known, hashes)
    return Corpus.of(alphabet, parts, corpus.own)


def _cuts(alphabet: Alphabet, total: int, val: float, test: float) -> tuple[int, int]:
    """Where validation and test start. Each that is asked for gets at least one of the total."""
    test_start = min(int(total * (1 - test) + 1e-6), total - (test > 0))
    val_start = min(int(total * (1 - val - test) + 1e-6), test_start - 1) if val else test_start
    if val_start < 2:
        raise _too_short(alphabet, total)
    return val_start, test_start


def _too_short(alphabet: Alphabet, total: int) -> MobyError:
    return MobyError(
        f"the text has {total} {'different lines' if alphabet.lines else 'characters'} after "
        "normalising, too few to train on and to hold out from: use a longer text"
        + (", or alphabet=verbatim to keep all its characters" if alphabet.folded else "")
    )


def _by_item(alphabet: Alphabet, ids: np.ndarray, val: float, test: float) -> list[np.ndarray]:
    """An item's hash alone decides its split: copies stay together, and a list can grow."""
    ends = line_ends(ids, alphabet.restart)
    if len(ends) < 2:
        raise _too_short(alphabet, len(ends))
    lots = _scrambled(line_hashes(alphabet, ids))
    order = np.argsort(lots, kind="stable").astype(np.uint32)
    lots.sort()
    bounds = np.array([int(test * 2**64), 2**64 - 1 - int(val * 2**64)], np.uint64)
    tested, trained, validated = np.split(order, np.searchsorted(lots, bounds))
    if len(trained) < 2:
        raise _too_short(alphabet, len(distinct(lots)))
    for name, fraction, items in (("val", val, validated), ("test", test, tested)):
        if fraction and not len(items):
            log.warning("%s_fraction holds out no item, as so few differ: raise it", name)
    return [_lines(ids, ends, _shuffled(items)) for items in (trained, validated, tested)]


def _by_place(alphabet: Alphabet, ids: np.ndarray, val: float, test: float) -> list[np.ndarray]:
    ends = line_ends(ids, alphabet.restart)
    parts = np.split(_shuffled(np.arange(len(ends))), _cuts(alphabet, len(ends), val, test))
    return [_lines(ids, ends, items) for items in parts]


def _scrambled(hashes: np.ndarray) -> np.ndarray:
    """Uniform over 64 bits even for items that are alike: SplitMix64's last step, in place."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        hashes ^= hashes >> np.uint64(shift)
        hashes *= np.uint64(factor)
    return hashes


def _shuffled(order: np.ndarray) -> np.ndarray:
    np.random.RandomState(0).shuffle(order)  # this generator's stream never changes
    return order


def _lines(ids: np.ndarray, ends: np.ndarray, order: np.ndarray) -> np.ndarray:
    """The lines with these numbers, joined in this order."""
    lengths = np.diff(ends, prepend=np.uint32(0))[order]
    joined, done = np.empty(lengths.sum(), ids.dtype), 0
    for group in line_groups(np.cumsum(lengths, dtype=np.uint32)):
        sizes = lengths[group].astype(np.int64)
        source = np.repeat(ends[order[group]] - np.cumsum(sizes), sizes) + np.arange(sizes.sum())
        joined[done : done + len(source)] = ids[source]
        done += len(source)
    return joined
