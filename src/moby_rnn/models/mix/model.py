"""A neural model, an n-gram and counts of the recent text, combined by a gate."""

import threading
from typing import Any, Self

import numpy as np

from moby_rnn.kernels.arrays import log_softmax
from moby_rnn.models.base import Arrays, Offset, State, Storable
from moby_rnn.models.compiled import run_forward
from moby_rnn.models.mix.experts import EXPERTS, FEATURES, FITTED, NGRAM_LENGTHS, Advice, assess
from moby_rnn.models.mix.gate import Gate, gate_shapes
from moby_rnn.models.mix.recency import Recent, count_recent
from moby_rnn.models.ngram.trie import Ngram, distributions
from moby_rnn.models.recurrent.model import Recurrent
from moby_rnn.support import threads

_SCORES_PER_TASK = 20_000


class Mix(Storable):
    kind = "mix"

    def __init__(self, neural: Recurrent, ngram: Ngram, gate: Gate) -> None:
        self.neural, self.ngram, self.gate = neural, ngram, gate
        self.symbols, self.network = neural.symbols, neural
        self._own = threading.local()  # the experts' memory: fresh pages cost more than their work

    @property
    def parameters(self) -> int:
        gate = self.gate.G1.size + self.gate.G2.size
        return self.neural.parameters + self.ngram.parameters + gate

    def new_state(self, streams: int, offset: Offset = 0) -> State:
        history = np.empty((streams, 0), np.int32)
        return *self.neural.new_state(streams), *self.ngram.new_state(streams), history

    def consult(self, inputs: np.ndarray, state: State) -> tuple[Advice, np.ndarray, State]:
        """Return the advice, which the next call overwrites, with all that `predict` returns."""
        inputs, rows = self.checked(inputs, state), inputs.size
        if len(getattr(self._own, "experts", ())) < rows:
            self._own.experts = np.empty((rows, EXPERTS, self.symbols), np.float32)
        advice = Advice(self._own.experts[:rows], np.empty((rows, FEATURES), np.float32))
        weights, tape = self.neural.loaded(inputs, state[:1], len(inputs))
        lengths = [*NGRAM_LENGTHS, max(self.ngram.order, *NGRAM_LENGTHS)]
        reader, recent = (
            self.ngram.reader(state[1:2], lengths, rows),
            Recent.after(state[2], len(inputs)),
        )
        sources = (
            lambda: run_forward(weights, tape),
            lambda: distributions(advice.experts, 1, inputs, reader),
            lambda: count_recent(advice.experts, FITTED, inputs, recent),
        )

        def weigh(part: slice) -> np.ndarray:
            some = Advice(advice.experts[part], advice.features[part])
            assess(some, tape.scores[part], reader.matched[part], self.ngram.order)
            return log_softmax(self.gate.combine(some)[0])

        parts = -(-tape.scores.size // _SCORES_PER_TASK)
        threads.each(lambda source: source(), sources, worth_it=parts > 1)
        log_probs = np.concatenate(threads.each(weigh, threads.split(rows, parts)))
        state = *self.neural.carried(tape), reader.nodes, recent.history()
        return advice, log_probs.reshape(*inputs.shape, -1), state

    def predict(self, inputs: np.ndarray, state: State) -> tuple[np.ndarray, State]:
        return self.consult(inputs, state)[1:]

    def hidden(self, inputs: np.ndarray, state: State) -> tuple[np.ndarray, State]:
        return self.neural.hidden(inputs, state[:1])[0], self.predict(inputs, state)[1]

    def dump(self) -> tuple[dict[str, Any], Arrays]:
        (neural, weights), (ngram, trie) = self.neural.dump(), self.ngram.dump()
        arrays = weights | trie | self.gate._asdict()  # no name is shared
        return {"neural": neural, "ngram": ngram}, arrays

    @classmethod
    def restore(cls, shape: dict[str, Any], arrays: Arrays) -> Self:
        neural = Recurrent.restore(shape["neural"], arrays)
        ngram = Ngram.restore(shape["ngram"], arrays)
        shapes = gate_shapes(len(arrays["g1"]))
        gate = {name: np.ascontiguousarray(arrays[name], np.float32) for name in shapes}
        fits = all(gate[n].shape == shapes[n] and np.isfinite(gate[n]).all() for n in shapes)
        if not fits or neural.symbols != ngram.symbols:
            raise ValueError("the parts of the mix do not fit each other")
        return cls(neural, ngram, Gate(**gate))
