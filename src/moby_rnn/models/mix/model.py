"""A neural model, an n-gram and counts of the recent text, combined as experts.py says."""

import threading
from typing import Any, NamedTuple, Self

import numpy as np

from moby_rnn.kernels.jit import implements
from moby_rnn.kernels.softmax import log_softmax
from moby_rnn.models.base import Arrays, Offset, State
from moby_rnn.models.compiled import Compiled, forward, run_forward
from moby_rnn.models.mix.experts import (
    EXPERTS,
    FEATURES,
    FITTED,
    NGRAM_LENGTHS,
    Advice,
    Gate,
    assess,
    combine,
    gate_shapes,
)
from moby_rnn.models.mix.recency import Recent, count_recent
from moby_rnn.models.ngram.trie import Ngram, Reader, distributions
from moby_rnn.models.recurrent.layers import Recurrent
from moby_rnn.support import threads

_SCORES_PER_TASK = 20_000


class MixWeights(NamedTuple):
    neural: Any
    gate: Gate
    order: int  # the n-gram's


class MixTape(NamedTuple):
    inputs: np.ndarray  # these two are the neural tape's own
    scores: np.ndarray
    neural: Any
    reader: Reader
    recent: Recent
    advice: Advice


@implements(forward, MixWeights)
def _forward(mix: MixWeights, tape: MixTape) -> None:
    forward(mix.neural, tape.neural)
    distributions(tape.advice.experts, 1, tape.inputs, tape.reader)
    count_recent(tape.advice.experts, FITTED, tape.inputs, tape.recent)
    assess(tape.advice, tape.scores, tape.reader.matched, mix.order)
    combine(tape.scores, mix.gate, tape.advice)


class Mix(Compiled):
    kind = "mix"

    def __init__(self, neural: Recurrent, ngram: Ngram, gate: Gate) -> None:
        self.neural, self.ngram, self.gate = neural, ngram, gate
        self.symbols = neural.symbols
        self._own = threading.local()  # the experts' memory: fresh pages cost more than their work

    @property
    def parameters(self) -> int:
        gate = self.gate.G1.size + self.gate.G2.size
        return self.neural.parameters + self.ngram.parameters + gate

    def new_state(self, streams: int, offset: Offset = 0) -> State:
        history = np.empty((streams, 0), np.int32)
        return *self.neural.new_state(streams), *self.ngram.new_state(streams), history

    def _tape(self, neural: Any, state: State, steps: int) -> MixTape:
        """Built round a loaded neural tape, with room for so many steps in all."""
        rows, lengths = neural.inputs.size, [*NGRAM_LENGTHS, max(self.ngram.order, *NGRAM_LENGTHS)]
        if len(getattr(self._own, "experts", ())) < rows:
            self._own.experts = np.empty((rows, EXPERTS, self.symbols), np.float32)
        return MixTape(
            neural.inputs,
            neural.scores,
            neural,
            self.ngram.reader(state[1:2], lengths, rows),
            Recent.after(state[2], steps),
            Advice.given(
                self.gate, self._own.experts[:rows], np.empty((rows, FEATURES), np.float32)
            ),
        )

    def consult(self, inputs: np.ndarray, state: State) -> MixTape:
        """Read valid inputs (T, B) as `forward` does, on threads. The next call overwrites it."""
        tape = self._tape(self.neural.tape(inputs, state[:1]), state, len(inputs))
        sources = (
            lambda: run_forward(self.neural.packed, tape.neural),
            lambda: distributions(tape.advice.experts, 1, tape.inputs, tape.reader),
            lambda: count_recent(tape.advice.experts, FITTED, tape.inputs, tape.recent),
        )

        def weigh(rows: slice) -> None:
            advice = Advice._make(array[rows] for array in tape.advice)
            assess(advice, tape.scores[rows], tape.reader.matched[rows], self.ngram.order)
            combine(tape.scores[rows], self.gate, advice)

        parts = -(-tape.scores.size // _SCORES_PER_TASK)
        threads.each(lambda source: source(), sources, worth_it=parts > 1)
        threads.each(weigh, threads.split(inputs.size, parts))
        return tape

    def _predict(self, inputs: np.ndarray, state: State) -> tuple[np.ndarray, State]:
        tape = self.consult(inputs, state)
        return log_softmax(tape.scores).reshape(*inputs.shape, -1), self.carried(tape)

    def loaded(self, inputs: np.ndarray, state: State, steps: int) -> tuple[Any, Any]:
        weights, neural = self.neural.loaded(inputs, state[:1], steps)
        return MixWeights(weights, self.gate, self.ngram.order), self._tape(neural, state, steps)

    def carried(self, tape: MixTape) -> State:
        return *self.neural.carried(tape.neural), tape.reader.nodes, tape.recent.history()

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
