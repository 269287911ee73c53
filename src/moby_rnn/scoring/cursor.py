"""A model's place in a text, and the one way that a user's text is read from there.

A model passes over a character that its alphabet lacks, so the rest of the text costs what it
would without it. The character is charged as an escape, which is no likelier than any symbol, and
then as one of all Unicode's code points. So it adds over 20 bits, however small the alphabet.
"""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from moby_rnn.models.base import State, select
from moby_rnn.models.ngram.trie import Ngram
from moby_rnn.models.trained import Trained
from moby_rnn.scoring import scorer
from moby_rnn.scoring.scorer import Scores
from moby_rnn.scoring.single import predict_one
from moby_rnn.scoring.stretches import Stretches
from moby_rnn.support import threads
from moby_rnn.text.alphabet import Alphabet
from moby_rnn.text.corpus import blocks_of

SPELLING = 13.92  # ln 1,114,112, the number of code points
_STREAMS = 32  # texts in one thread's task, at least


@dataclass(eq=False, repr=False, slots=True)
class Cursor:
    """Nothing changes a cursor, so several texts can go on from one."""

    model: Trained
    state: State  # of one stream, which has yet to read `input`
    input: int
    last: int  # the id before the next one, which decides whether a separator is merged
    offset: int = 0
    before_space: "Cursor | None" = None  # in a folded list, where a line end replaces a space
    _ahead: tuple[np.ndarray, State] | None = None

    @classmethod
    def start(cls, model: Trained, trim: bool = False) -> "Cursor":
        """Before any text. With `trim`, and in a list, a folded text opens with no space."""
        alphabet, predictor = model.alphabet, model.predictor
        spaced = alphabet.folded and (trim or alphabet.lines)
        last = alphabet.space if spaced else predictor.start
        return cls(model, predictor.new_state(1), predictor.start, last)

    def moved(
        self, state: State, last: int, steps: int, before_space: "Cursor | None" = None
    ) -> "Cursor":
        """After so many symbols, of which the `state` has read all but the `last`."""
        pending = self.model.predictor.start if last == self.model.alphabet.restart else last
        return Cursor(self.model, state, pending, last, self.offset + steps, before_space)

    def inputs(self, ids: np.ndarray) -> np.ndarray:
        """What the model reads to predict the ids (T,) or (T, B) from here."""
        before = np.empty(ids.shape, np.int32)
        before[0], before[1:] = self.input, ids[:-1]
        return self.model.alphabet.inputs(before)

    def streams(self, count: int) -> tuple[np.ndarray, State]:
        """The inputs (B,) and the state of streams that all go on from here."""
        return np.full(count, self.input, np.int32), select(self.state, np.zeros(count, int))

    @property
    def ahead(self) -> tuple[np.ndarray, State]:
        """ln p (V,) of the next symbol, and the state that gave it."""
        self._ahead = self._ahead or predict_one(self.model.predictor, self.input, self.state)
        return self._ahead


def step(cursor: Cursor, text: str) -> tuple[Cursor, float]:
    """Read a normalised text. Return the cursor after it, and its ln p."""
    alphabet = cursor.model.alphabet
    if cursor.before_space and text.startswith("\n"):
        after, log_p = step(cursor.before_space, text)
        return after, log_p - cursor.before_space.ahead[0].item(cursor.last)
    open_space = alphabet.folded and alphabet.lines and text.endswith(" ")
    x = alphabet.symbols.find(text) if len(text) == 1 else -1
    if x >= 0:
        if alphabet.merges(cursor.last, x):
            return cursor, 0.0
        log_probs, state = cursor.ahead
        return cursor.moved(state, x, 1, cursor if open_space else None), log_probs.item(x)
    if open_space:
        cursor, log_p = step(cursor, text[:-1])
        cursor, last = step(cursor, " ")
        return cursor, log_p + last
    total, stretches = 0.0, Stretches(cursor.model.predictor, cursor.offset)
    for start in range(0, len(text), scorer.WINDOW):
        scores, cursor = _piece(cursor, text[start : start + scorer.WINDOW], stretches)
        total += math.fsum(scores.log_probs.tolist())
    return cursor, total


def hidden_states(model: Trained, text: str) -> np.ndarray:
    """The hidden units (characters, H) after each character of a normalised text."""
    alphabet, start = model.alphabet, Cursor.start(model)
    kept = taken(alphabet, ids := alphabet.ids_of(text), start.last)
    inputs, state, pieces = alphabet.inputs(np.append(start.input, ids[kept])), start.state, []
    for piece in blocks_of(inputs, scorer.piece_size(alphabet)):
        hidden, state = model.predictor.hidden(piece[:, None], state)
        pieces.append(hidden[:, 0])
    return np.concatenate(pieces)[kept.cumsum()]


def read(cursor: Cursor, blocks: Iterable[str]) -> Iterator[tuple[str, Scores, Cursor]]:
    """Yield a normalised text in pieces, each with its scores and the cursor after it."""
    stretches = Stretches(cursor.model.predictor, cursor.offset)
    for block in blocks:
        for start in range(0, len(block), scorer.WINDOW):
            scores, cursor = _piece(cursor, text := block[start : start + scorer.WINDOW], stretches)
            yield text, scores, cursor


def _piece(cursor: Cursor, text: str, stretches: Stretches) -> tuple[Scores, Cursor]:
    alphabet = cursor.model.alphabet
    ids = alphabet.ids_of(text)
    if _all_taken(alphabet, ids, [text]):
        return _follow(cursor, ids, stretches)
    kept = taken(alphabet, ids, cursor.last)
    scores, cursor = _follow(cursor, ids[kept], stretches)
    alone = Stretches(cursor.model.predictor, cursor.offset)
    spare, _ = _follow(cursor, np.zeros(1, ids.dtype), alone)  # for unknown characters at the end
    joined = Scores(*map(np.concatenate, zip(scores, spare, strict=True)))
    return _spread(alphabet, ids, kept, joined), replace(cursor, before_space=None)


def _follow(cursor: Cursor, ids: np.ndarray, stretches: Stretches) -> tuple[Scores, Cursor]:
    if not len(ids):
        return Scores.empty(ids), cursor
    alphabet, predictor = cursor.model.alphabet, cursor.model.predictor
    if type(predictor) is Ngram:
        scores, state = scorer.looked_up(predictor, alphabet, cursor.input, cursor.state, ids)
    else:
        inputs = cursor.inputs(ids)
        scores, state = scorer.follow(predictor, alphabet, inputs, ids, cursor.state, stretches)
    return scores, cursor.moved(state, ids.item(-1), len(ids))


def read_many(cursor: Cursor, texts: list[str]) -> tuple[Scores, np.ndarray]:
    """Score normalised texts, each from the cursor. Return all their scores, and their ends."""
    alphabet, joined = cursor.model.alphabet, "".join(texts)
    ids, ends = alphabet.ids_of(joined), np.array([*itertools.accumulate(map(len, texts))], int)
    if _all_taken(alphabet, ids, texts):
        return _side_by_side(cursor, ids, ends), ends
    spares = ends + np.arange(len(ends))  # after each text, for unknown characters at its end
    padded = np.insert(ids, ends, 0)
    kept = taken(alphabet, padded, cursor.last, spares)
    scores = _side_by_side(cursor, padded[kept], kept.cumsum()[spares])
    return Scores(*(np.delete(x, spares) for x in _spread(alphabet, padded, kept, scores))), ends


def _all_taken(alphabet: Alphabet, ids: np.ndarray, texts: list[str]) -> bool:
    """Whether it is plain, at less cost than `taken`, that the model reads all of these texts."""
    for text in texts:
        if text and text[0] in alphabet.separators:
            return False
    return not len(ids) or ids.item(ids.argmax()) < len(alphabet)  # a quarter of the time of `max`


def taken(alphabet: Alphabet, ids: np.ndarray, last: int, spares: Iterable[int] = ()) -> np.ndarray:
    """Which ids the model reads: not unknown ones, nor a separator that joins the one before it.

    Each text follows the id `last`, and ends with a spare place that is always read.
    """
    kept, spares = ids < len(alphabet), np.fromiter(spares, int)
    for _ in alphabet.separators:  # a space that goes can bring two line ends together
        before = np.append(last, known := ids[kept])
        before[kept.cumsum()[spares]] = last
        kept[kept.copy()] = ~alphabet.merges(before[:-1], known)
        kept[spares] = True
    return kept


def _spread(alphabet: Alphabet, ids: np.ndarray, kept: np.ndarray, scores: Scores) -> Scores:
    """The scores of all the ids, from those of the kept ones. A merged separator is free."""
    at = kept.cumsum() - kept
    floors = scores.floors[at]
    passed = np.where(ids == len(alphabet), floors - SPELLING, 0)
    return Scores(ids, np.where(kept, scores.log_probs[at], passed), scores.guesses[at], floors)


def _side_by_side(cursor: Cursor, ids: np.ndarray, ends: np.ndarray) -> Scores:
    """Shorter texts are padded at the end, where no prediction that counts can see it."""
    alphabet, predictor = cursor.model.alphabet, cursor.model.predictor
    if type(predictor) is Ngram:
        return scorer.looked_up(predictor, alphabet, cursor.input, cursor.state, ids, ends)[0]
    out, lengths = Scores.empty(ids), np.diff(ends, prepend=0)

    def fill(batch: np.ndarray) -> None:
        places = (ends - lengths)[batch] + np.arange(lengths[batch[0]])[:, None]
        columns, counts = ids.take(places, mode="clip"), places < ends[batch]
        stretches = Stretches(predictor, cursor.offset)
        inputs, (_, state) = cursor.inputs(columns), cursor.streams(len(batch))
        scores, _ = scorer.follow(predictor, alphabet, inputs, columns, state, stretches)
        for target, source in zip(out[1:], scores[1:], strict=True):
            target[places[counts]] = source[counts]

    threads.each(fill, _batches(lengths, scorer.piece_size(alphabet)))
    return out


def _batches(lengths: np.ndarray, piece: int) -> Iterator[np.ndarray]:
    """Texts of similar length, the longest first. One that is alone can run as stretches."""
    waiting = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)]
    while len(waiting):
        longest = lengths[waiting[0]]
        batch = waiting[: max(_STREAMS, piece // longest)]
        batch = batch[4 * lengths[batch] >= 3 * longest]
        waiting = waiting[len(batch) :]
        yield batch
