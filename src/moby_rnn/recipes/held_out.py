"""Keep held-out text held out: record what a model trains on, and hold later runs to the record."""

import logging
import math

import numpy as np

from moby_rnn.models.trained import Seen, Trained
from moby_rnn.support.errors import MobyError
from moby_rnn.text.corpus import Corpus, among, count_symbols, distinct, line_hashes, text_id
from moby_rnn.text.overlap import PIECE, found, overlap, pieces
from moby_rnn.text.splitting import without_items

log = logging.getLogger(__name__)
LARGE_SHARE = 0.1  # of held-out text that was also trained on
_NONE = np.empty(0, np.uint64)


def record(corpus: Corpus, train_chars: int, parent: Trained | None) -> tuple[np.ndarray, Seen]:
    """A model's `items` and `seen`. Only a list's own test items have any part in them."""
    alphabet, (train, validation, test) = corpus.alphabet, corpus.parts
    items, spared, marks, strides = _NONE, _NONE, _NONE, _NONE
    if alphabet.lines:
        held = [validation] if corpus.own.test else [validation, test]
        trained = distinct(line_hashes(alphabet, train), _trained_items(parent))
        items = distinct(trained, *(line_hashes(alphabet, ids) for ids in held))
        items = distinct(items, parent.items) if parent else items
        spared = items[~among(items, trained)]
    else:
        both = zip(_marks(corpus, train_chars), _trained_pieces(parent, corpus), strict=True)
        marks, strides = map(np.concatenate, both)
    marks, first = np.unique(marks, return_index=True)  # sorted, so their order tells nothing
    ids = text_id(alphabet, train), text_id(alphabet, validation)
    return items, Seen(*ids, len(test) > 0, marks, strides[first].astype(np.uint32), spared)


def for_child(parent: Trained, corpus: Corpus) -> Corpus:
    """The corpus as a model that continues from the parent may use it."""
    held_out = len(corpus.ids) > corpus.val_start
    if held_out and not (parent.seen or len(parent.items) or _opens(parent, corpus)):
        log.warning(
            "init_from does not record what it was trained on: the figures are held out only if "
            "this text is new to it"
        )
    return _unseen_by(parent, corpus)


def checked(model: Trained, corpus: Corpus) -> Corpus:
    """The corpus as the model may be evaluated on it. Any other than its own is refused."""
    if not set(corpus.alphabet.symbols) <= set(model.alphabet.symbols):
        raise MobyError(
            "this is not the text that the model was trained on, as it has other characters: use "
            "model.score(text)"
        )
    corpus, seen = corpus.under(model.alphabet), model.seen
    train_id, test_id = (text_id(model.alphabet, part.ids) for part in (corpus.train, corpus.test))
    if not (seen.train_id == train_id if seen else _is_training_text(model, corpus)):
        raise MobyError(
            "this is not the text that the model was trained on: give that text, with the same "
            "column and include, or use model.score(text)"
        )
    if not seen:
        return corpus
    if not len(corpus.test.ids) and seen.tested:
        raise MobyError("the model was trained with a test_corpus: give one here too")
    if corpus.own.test and test_id == seen.val_id:
        raise MobyError("test_corpus is the model's validation text: give one that is new")
    return _unseen_by(model, corpus)


def warn_of_overlap(corpus: Corpus, train_chars: int) -> None:
    """Validation counts too, since it picks the weights and ranks the runs."""
    splits = ("test", "test", corpus.test), ("validation", "val", corpus.validation)
    for name, key, held_out in splits:
        share = overlap(corpus.alphabet, held_out.ids, corpus.train.ids[:train_chars])
        if share and share > LARGE_SHARE:
            log.warning(
                "%.0f%% of the %s text is also in the training text, so its figures flatter the "
                "model: remove the copies, or give a %s_corpus that is new",
                100 * share,
                name,
                key,
            )
            return


def _unseen_by(model: Trained, corpus: Corpus) -> Corpus:
    """The corpus, with no held-out text that the model or its parents have trained on.

    A list's items are left out, and running text is refused. Text that is also in this corpus's
    training text is not the model's doing: `held_out_overlap` counts it.
    """
    if corpus.alphabet.lines:
        return without_items(corpus, _trained_items(model))
    marks, strides = _trained_pieces(model, corpus)
    for name, ids in (("test", corpus.test.ids), ("validation", corpus.validation.ids)):
        hits = np.flatnonzero(found(marks, corpus.alphabet, ids))
        hits = hits[~found(marks[hits], corpus.alphabet, corpus.train.ids)]
        share = strides[hits].sum() / max(1, len(ids))
        if len(ids) and not getattr(corpus.own, name) and _ends_in_seen(model, corpus, len(ids)):
            share = 1
        if share > LARGE_SHARE:
            raise MobyError(
                f"the model has already trained on about {min(share, 1):.0%} of the {name} text, "
                "so it is not held out: give val_corpus and test_corpus that are new to it, or "
                "train with val_fraction=0 and test_fraction=0"
            )
    return corpus


def _ends_in_seen(model: Trained, corpus: Corpus, chars: int) -> bool:
    """A split of few `chars` can fall between a long text's pieces, so try the text before it."""
    seen = model.seen
    if not seen or seen.train_id == text_id(model.alphabet, corpus.train.ids):
        return False
    sparse = seen.strides > max(PIECE, chars - PIECE)
    reach = int(seen.strides.max(initial=0)) + PIECE
    cut = zip(corpus.parts, (False, *corpus.own), strict=True)
    last = np.concatenate([ids[-reach:] for ids, own in cut if not own])[-reach:]
    return bool(found(seen.pieces[sparse], corpus.alphabet, last).any())


def _marks(corpus: Corpus, chars: int) -> tuple[np.ndarray, np.ndarray]:
    """About 4·√chars pieces of the text's start, and their strides: 50 KB for a long novel."""
    stride = max(PIECE, math.isqrt(chars) // 4)
    marks = pieces(corpus.alphabet, corpus.ids[:chars], stride)
    return marks, np.full(len(marks), stride, np.uint32)


def _trained_pieces(model: Trained | None, corpus: Corpus) -> tuple[np.ndarray, np.ndarray]:
    if model and model.seen:
        return model.seen.pieces, model.seen.strides
    return _marks(corpus, model.figures["train_chars"] if model and _opens(model, corpus) else 0)


def _trained_items(model: Trained | None) -> np.ndarray:
    """Format 1 does not say which items were spared, so all of them count."""
    if not model:
        return _NONE
    return model.items[~among(model.items, model.seen.spared if model.seen else _NONE)]


def _opens(model: Trained, corpus: Corpus) -> bool:
    """Whether the corpus starts with the model's training text, as far as symbol counts show."""
    counts = count_symbols(corpus.ids[: model.figures["train_chars"]], len(corpus.alphabet))
    own = np.zeros_like(counts)
    own[model.alphabet.ids_in(corpus.alphabet)] = model.counts
    return bool(own.any()) and np.array_equal(counts, own)


def _is_training_text(model: Trained, corpus: Corpus) -> bool:
    spare = len(corpus.train.ids) - model.figures["train_chars"]
    return _opens(model, corpus) and (spare >= 0 if model.settings["num_seq"] else spare == 0)
