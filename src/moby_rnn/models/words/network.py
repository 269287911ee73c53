"""An LSTM over the pieces of a text, which takes a fifth of the steps that its characters would.

    e(word) = E[word] + E[its ending] + E[its opening]
    h' = lstm(GAIN·(e(word) + E[end])·W_e, h)                [y, a] = h'·W_y + b_y
    p(next word) = softmax(y·e(word) + b_word)
    p(its end) = softmax(tanh(a + GAIN·e(word))·W_end + b_end)

The odds on a character are those of all the words that it would continue. In training, a sample of
the words stands for all of them in the first softmax.
"""

from dataclasses import dataclass
from typing import Any, Self

import msgspec
import numpy as np

from moby_rnn.kernels.arrays import dropout, exp, log, matmul, softmax, tanh
from moby_rnn.kernels.jit import kernel
from moby_rnn.kernels.maths import add
from moby_rnn.kernels.packing import Packed
from moby_rnn.kernels.products import affine
from moby_rnn.kernels.simd import LANES
from moby_rnn.kernels.softmax import cross_entropy
from moby_rnn.models.base import Arrays, Offset, State
from moby_rnn.models.compiled import run_forward
from moby_rnn.models.network import Layout, Weight, size_of
from moby_rnn.models.recurrent.layers import RecurrentGradient, backward
from moby_rnn.models.recurrent.model import Recurrent, RecurrentShape
from moby_rnn.models.words.vocabulary import (
    ENDINGS,
    FIRST,
    LENGTH,
    LONGEST,
    OPENINGS,
    PIECES,
    Vocabulary,
    spell,
)
from moby_rnn.settings import Count

GAIN = 4
SAMPLED = 512  # words in a training softmax, on average
MOST_EVIDENCE = 256
_COLUMNS = 256
_NEW_WORD = np.array([1 / 8**n for n in range(LONGEST + 1)], np.float32)  # p of its first n letters


@dataclass(frozen=True)
class WordShape(RecurrentShape):
    words: Count = 1  # W
    embedding: Count = 1  # D


class WordNetwork(Recurrent):
    """The state is the LSTM's, its last output [y, a], and the place in the word being read."""

    Shape, forgets = WordShape, False
    vocabulary: Vocabulary

    def know(self, vocabulary: Vocabulary) -> None:
        self.vocabulary, size = vocabulary, vocabulary.size + 1
        self._offsets = np.cumsum([0, size, ENDINGS, OPENINGS], dtype=np.int32)  # of E's parts
        self._rows = vocabulary.words() + self._offsets[:3]
        self._barred = np.where(vocabulary.letters[:-1] > 0, -100, 0).astype(np.float32)
        self._words, self._w_e, self._w_end = (
            Packed.allocate((1, self.shape.embedding, n))
            for n in (size, len(self.weights["fresh"]), self.symbols)
        )

    @staticmethod
    def layout(shape: Any) -> Layout:
        layout, d, v = Recurrent.layout(shape), shape.embedding, shape.symbols
        gates = layout.pop("table").shape[1]
        return layout | {
            "W_y": Weight((1, shape.width, 2 * d), "output"),
            "b_y": Weight((1, 2 * d), "bias"),
            "W_e": Weight((1, d, gates), "inner"),
            "E": Weight((shape.words + 1 + ENDINGS + OPENINGS + v + 1, d), "output"),
            "b_word": Weight((shape.words + 1,), "bias"),
            "W_end": Weight((1, d, v), "output"),
            "b_end": Weight((v,), "bias"),
        }

    @classmethod
    def work(cls, shape: Any) -> float:
        """For a piece, in training."""
        layout = cls.layout(shape) | {"E": Weight((SAMPLED, shape.embedding), "output")}
        return size_of(layout, "bias")

    def initialise(self, rng: np.random.Generator, counts: np.ndarray) -> None:
        """`counts` (W + 1,) are of the words."""
        super().initialise(rng, counts)
        self.weights["b_word"][:] = log((counts + 1) / (counts + 1).mean())
        worth = exp(0.75 * self.weights["b_word"])
        self._chances = np.minimum(1, worth * (SAMPLED / worth.sum()))

    def refresh(self, learning: bool = False) -> None:
        super().refresh(learning)
        if not learning and hasattr(self, "vocabulary"):
            self._embedded = self._embed(self._rows)
            self._words.refresh(np.ascontiguousarray(self._embedded.T)[None], False)
            self._w_end.refresh(self.weights["W_end"], False)
            self._w_e.refresh(self.weights["W_e"], False)

    def new_state(self, streams: int, offset: Offset = 0) -> State:
        output = np.zeros((streams, 2 * self.shape.embedding), np.float32)
        return *super().new_state(streams), output, self.vocabulary.fresh(streams)

    def _embed(self, rows: np.ndarray) -> np.ndarray:
        out = np.zeros((len(rows), self.shape.embedding), np.float32)
        _gather(out, self.weights["E"], rows)
        return out

    def _rows_of(self, pieces: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(pieces).view(np.int32).reshape(-1, 4) + self._offsets

    def _load(self, pieces: np.ndarray, drive: np.ndarray, state: State) -> tuple[Any, Any]:
        """The LSTM's table is the drive (N, ·) of these pieces, and its inputs number them."""
        numbers = np.arange(pieces.size, dtype=np.int32).reshape(pieces.shape)
        numbers[pieces["end"] == self.start] = pieces.size
        weights, tape = self.loaded(numbers, state[:1], len(numbers))
        return weights._replace(table=drive), tape

    def evidence(self, inputs: np.ndarray, state: State) -> tuple[np.ndarray, State]:
        """The odds (T, B, V) on each symbol going on with a known word, against a new word.

        They are held below MOST_EVIDENCE in all, and so can be used as counts are.
        """
        (cells, output, place), d, named = state, self.shape.embedding, self.weights
        places, pieces = self.vocabulary.walk(inputs, place)
        streams, outputs = np.arange(inputs.shape[1]), output[None]
        if len(pieces):
            x = GAIN * self._embed(self._rows_of(pieces))
            drive = _times(x, self._w_e, np.zeros_like(named["fresh"]))
            weights, tape = self._load(pieces, drive, state)
            run_forward(weights, tape)
            outputs = np.concatenate([outputs, tape.scores.reshape(*pieces.shape, -1)])
            each = tape.states.reshape(len(tape.states), len(outputs), len(streams), -1)
            cells = each[:, places[-1, :, PIECES], streams].swapaxes(0, 1).copy()
        odds = exp(_times(outputs[..., :d], self._words, named["b_word"]))
        now = outputs[places[..., PIECES], streams]
        z = tanh(now[..., d:] + GAIN * self._embedded[places[..., FIRST]])
        ends = softmax(_times(z, self._w_end, named["b_end"] + self._barred))
        known = np.empty_like(ends)
        spell(known, places, odds, ends, self.vocabulary.spellings)
        new = odds[places[..., PIECES], streams, -1] * _NEW_WORD[places[..., LENGTH]]
        known /= (new + known.sum(2) / MOST_EVIDENCE + 1e-30)[..., None]
        return known, (cells, now[-1].copy(), places[-1].copy())

    def predict(self, inputs: np.ndarray, state: State) -> tuple[np.ndarray, State]:
        """Alone, it spells a new word at random."""
        known, state = self.evidence(self.checked(inputs, state), state)
        return log((known + 1 / self.symbols) / (known.sum(2, keepdims=True) + 1)), state

    def backpropagate(
        self,
        inputs: np.ndarray,
        targets: np.ndarray,
        state: State,
        gradient: Arrays,
        rng: np.random.Generator,
    ) -> tuple[float, State]:
        """The inputs and the targets are pieces."""
        named, d, rows = self.weights, self.shape.embedding, self._rows_of(inputs)
        rows[rng.random(len(rows)) < self.dropout / 4, 0] = self.shape.words
        keep = GAIN * dropout((inputs.size, d), self.dropout, rng)
        x = keep * self._embed(rows)
        weights, tape = self._load(inputs, matmul(x, named["W_e"][0]), state)
        tape.keep[:] = dropout(tape.keep.shape, self.dropout, rng)
        run_forward(weights, tape)

        loss = self._learn_pieces(tape.scores, targets.ravel(), gradient, rng)
        d_drive = np.zeros_like(weights.table)
        inner = {name: gradient.get(name) for name in RecurrentGradient._fields}
        backward(weights, tape, RecurrentGradient(**inner | {"table": d_drive}), True)
        gradient["W_e"] += matmul(x.T, d_drive)
        _scatter(gradient["E"], keep * matmul(d_drive, named["W_e"][0].T), rows)
        return loss, (*self.carried(tape), *state[1:])

    def _learn_pieces(
        self, outputs: np.ndarray, pieces: np.ndarray, gradient: Arrays, rng: np.random.Generator
    ) -> float:
        """Return Σ −ln p of the pieces (N,), and replace the outputs [y, a] by their gradient.

        A sampled word stands for 1 / (its chance) words. The first score is the true word's.
        """
        named, (y, a), word = self.weights, np.hsplit(outputs, 2), pieces["word"][:, 0]
        drawn = np.append(0, np.flatnonzero(rng.random(len(self._rows)) < self._chances))
        true, others = self._embed(self._rows[word]), self._embed(self._rows[drawn])
        d_scores = matmul(y, others.T)
        d_scores += named["b_word"][drawn] - log(self._chances[drawn])
        d_scores[word[:, None] == drawn] = -np.inf
        d_scores[:, 0] = (y * true).sum(1) + named["b_word"][word]
        loss = cross_entropy(d_scores, np.zeros(len(word), np.int32))
        d_true, d_scores[:, 0] = d_scores[:, :1].copy(), 0

        z = tanh(a + GAIN * true)
        d_ends = matmul(z, named["W_end"][0]) + (named["b_end"] + self._barred)
        loss += cross_entropy(d_ends, np.ascontiguousarray(pieces["end"]))
        d_a = matmul(d_ends, named["W_end"][0].T) * (1 - z * z)
        gradient["W_end"] += matmul(z.T, d_ends)
        gradient["b_end"] += d_ends.sum(0)

        np.add.at(gradient["b_word"], np.append(word, drawn), np.append(d_true, d_scores.sum(0)))
        _scatter(gradient["E"], d_true * y + GAIN * d_a, self._rows[word])
        _scatter(gradient["E"], matmul(d_scores.T, y), self._rows[drawn])
        y[:], a[:] = matmul(d_scores, others) + d_true * true, d_a
        return float(loss)

    def dump(self) -> tuple[dict[str, Any], Arrays]:
        shape, arrays = super().dump()
        return shape, arrays | self.vocabulary._asdict()

    @classmethod
    def restore(cls, shape: dict[str, Any], arrays: Arrays) -> Self:
        sizes = msgspec.convert(shape, WordShape)
        if sizes.rbm_width:
            raise ValueError("a network over words has no RBM head")
        vocabulary = Vocabulary._make(arrays[name] for name in Vocabulary._fields)
        network = super().restore(shape, arrays)
        network.know(vocabulary.checked(sizes.words, sizes.symbols))
        network.refresh()
        return network


def _times(x: np.ndarray, matrix: Packed, bias: np.ndarray) -> np.ndarray:
    out = np.empty((*x.shape[:-1], len(bias)), np.float32)
    rows = np.ascontiguousarray(x).reshape(-1, x.shape[-1])
    _affine(out.reshape(len(rows), -1), rows, matrix.ahead[0], bias)
    return out


@kernel
def _affine(out: np.ndarray, x: np.ndarray, panels: np.ndarray, bias: np.ndarray) -> None:
    """A few hundred columns at a time, which stay in the cache while all the rows meet them."""
    for left in range(0, len(bias), _COLUMNS):
        some = panels[left // LANES : (left + _COLUMNS) // LANES]
        affine(out[:, left : left + _COLUMNS], x, some, bias[left : left + _COLUMNS])


@kernel
def _gather(out: np.ndarray, table: np.ndarray, rows: np.ndarray) -> None:
    for n in range(len(out)):
        for row in rows[n]:
            add(out[n], table[row])


@kernel
def _scatter(table: np.ndarray, values: np.ndarray, rows: np.ndarray) -> None:
    for n in range(len(values)):
        for row in rows[n]:
            add(table[row], values[n])
