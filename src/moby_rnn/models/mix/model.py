"""A network, an n-gram, and counts in the training text and the text being read, under a gate."""

import threading
from dataclasses import asdict
from functools import partial
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np

from moby_rnn.kernels.arrays import log, log_softmax
from moby_rnn.models.base import Arrays, Offset, Predictor, State, Storable, select
from moby_rnn.models.mix import recency
from moby_rnn.models.mix.contexts import SHAPE, SHAPES, VIEWS, views_of
from moby_rnn.models.mix.echoes import count_echoes
from moby_rnn.models.mix.experts import Advice, assess
from moby_rnn.models.mix.gate import Gate, gate_shapes
from moby_rnn.models.mix.panel import UNLISTED, Panel
from moby_rnn.models.mix.tables import Tables
from moby_rnn.models.mix.team import Team
from moby_rnn.models.ngram.trie import Ngram, distributions
from moby_rnn.support import threads

MOST_TEXT = 6_000_000  # characters of training text that the counters know: the latest
_FLOATS_AT_ONCE, _FLOATS_PER_TASK = 2**21, 2**17  # of the experts' scores


class Library(NamedTuple):
    """The training text, as the counters know it."""

    text: np.ndarray
    restart: int  # the alphabet's
    views: np.ndarray


class Mix(Storable):
    """The state is the latest inputs, the n-gram's state, and the team's."""

    kind = "mix"

    def __init__(
        self, panel: Panel, team: Team, ngram: Ngram, library: Library, gate: Gate
    ) -> None:
        self.panel, self.team, self.ngram, self.gate = panel, team, ngram, gate
        self.library = library._replace(text=library.text[-MOST_TEXT:])
        self.symbols, self.counters = ngram.symbols, panel.records()
        self.network = team.chars[0] if team.chars else None
        self.tables = Tables.of(*self.library[:2], self.counters, library.views)
        self._priors = np.array(panel.priors, np.float32)
        self._shapes = np.minimum(library.views[SHAPE], SHAPES)[:, None] == np.arange(SHAPES) + 1
        self._own = threading.local()  # memory: fresh pages cost more than the work done in them

    def frozen(self) -> Self:
        """The same model, but for counting nothing in the text that it reads."""
        other = object.__new__(type(self))  # it shares the tables, which a copy would build again
        vars(other).update(vars(self), counters=self.counters.copy(), _own=threading.local())
        other.counters["window"] = 0
        return other

    def for_drawing(self) -> Self:
        """The model that samples come from.

        Counting its own output makes that likelier, until it is all one phrase. Files that list no
        experts do count it, since a saved model and a seed keep their text.
        """
        return self if self.panel == UNLISTED else self.frozen()

    @property
    def parameters(self) -> int:
        network = sum(member.parameters for member in self.team.members)
        counts = int(self.tables.starts[:, -1].sum())
        return network + self.ngram.parameters + counts + self.gate.G1.size + self.gate.G2.size

    @property
    def has_hidden(self) -> bool:
        return self.network is not None

    def new_state(self, streams: int, offset: Offset = 0) -> State:
        history = np.empty((streams, 0), np.uint16)
        return history, *self.ngram.new_state(streams), *self.team.new_state(streams)

    @property
    def rows_at_once(self) -> int:
        return max(1, _FLOATS_AT_ONCE // (self.panel.experts * self.symbols))

    def consult(self, inputs: np.ndarray, state: State) -> tuple[Advice, np.ndarray, State]:
        """Return the advice, which the next call overwrites, with all that `predict` returns."""
        panel, rows, own = self.panel, inputs.size, vars(self._own)
        team, members = self.team, self.team.members
        if len(own.get("experts", ())) < rows:
            own["experts"] = np.empty((rows, panel.experts, self.symbols), np.float32)
        experts, features = own["experts"][:rows], np.empty((rows, panel.features), np.float32)
        features[:, -SHAPES:] = self._shapes[inputs.ravel()]
        texts = np.hstack([state[0], inputs.T.astype(np.uint16, order="C")])
        index = own.get("index") or recency.Index.empty(1, len(self.counters), 0)
        index, own["index"] = index.fit_for(texts), None  # an interruption leaves no index
        reader = self.ngram.reader(state[1:2], list(panel.lengths), rows)

        def count() -> None:
            experts[:, panel.fitted :] = 0
            out = experts.reshape(*inputs.shape, *experts.shape[1:])
            recency.count(out, texts, self.counters, self.library.views, self.tables, index)
            for n, counter in enumerate(panel.counters, -len(panel.counters)):
                if counter.context == "echo":
                    count_echoes(out[:, :, n], texts, self.counters["window"][n], counter)

        jobs: list[Any] = [partial(team.read, n, inputs, state[2:]) for n in range(len(members))]
        jobs += [count, partial(distributions, experts, 1, inputs, reader)]
        parts = min(threads.count(), -(-experts.size // _FLOATS_PER_TASK))
        said = threads.each(lambda job: job(), jobs, worth_it=parts > 1)[: len(members)]
        votes, chars = [vote for vote, _ in said], len(team.chars)
        scores, share = log(experts[:, panel.fitted - 1]), panel.network_share / 100
        if team.chars:
            scores = share / chars * sum(votes[:chars]) + (1 - share) * scores
        if team.words:
            experts[:, panel.fitted] = sum(votes[chars:]) / len(team.words)

        def weigh(part: slice) -> np.ndarray:
            some = Advice(experts[part], features[part])
            assess(some, scores[part], reader.matched[part] / self.ngram.order, self._priors)
            return log_softmax(self.gate.combine(some)[0])

        log_probs = np.concatenate(threads.each(weigh, threads.split(rows, parts)))
        own["index"], history = index, recency.kept(texts, self.counters["window"].max())
        state = history, reader.nodes, *(array for _, part in said for array in part)
        return Advice(experts, features), log_probs.reshape(*inputs.shape, -1), state

    def predict(self, inputs: np.ndarray, state: State) -> tuple[np.ndarray, State]:
        inputs, streams = self.checked(inputs, state), inputs.shape[1]
        if streams > self.rows_at_once:
            groups = threads.split(streams, -(-streams // self.rows_at_once))
            pieces = [self.predict(inputs[:, some], select(state, some)) for some in groups]
            parts, states = zip(*pieces, strict=True)
            return np.hstack(parts), tuple(map(np.concatenate, zip(*states, strict=True)))
        out = np.empty((*inputs.shape, self.symbols), np.float32)
        for steps in threads.split(len(inputs), -(-inputs.size // self.rows_at_once)):
            _, out[steps], state = self.consult(inputs[steps], state)
        return out, state

    def hidden(self, inputs: np.ndarray, state: State) -> tuple[np.ndarray, State]:
        if not self.network:
            return Predictor.hidden(self, inputs, state)
        return self.network.hidden(inputs, state[2:3])[0], self.predict(inputs, state)[1]

    def dump(self) -> tuple[dict[str, Any], Arrays]:
        shape, weights = self.team.dump()
        (ngram, trie), (text, restart, views) = self.ngram.dump(), self.library
        shape |= {"ngram": ngram, "experts": asdict(self.panel)}
        shape |= {"chars": len(text), "restart": restart}
        return shape, weights | trie | self.gate._asdict() | {"text": text, "views": views}

    @classmethod
    def restore(cls, shape: dict[str, Any], arrays: Arrays) -> Self:
        team = Team.restore(shape, arrays)
        ngram = Ngram.restore(shape["ngram"], arrays)
        none = {"gate_U": np.empty((0, UNLISTED.experts)), "gate_v": np.empty(0)}
        arrays = arrays if "experts" in shape else arrays | none
        gate = Gate._make(np.ascontiguousarray(arrays[name], np.float32) for name in Gate._fields)
        if "experts" in shape:
            panel = msgspec.convert(shape["experts"], Panel)
            library = Library(
                arrays["text"], msgspec.convert(shape["restart"], int), arrays["views"]
            )
        else:  # its gate has no weights for the last features, and its counters need no view
            panel, library = (
                UNLISTED,
                Library(np.empty(0, np.uint8), -1, views_of("." * ngram.symbols)),
            )
            unused = len(panel.counters) + SHAPES
            gate = gate._replace(G1=np.pad(gate.G1, ((0, unused), (0, 0))))
        text, _, views = library
        fits = (
            [array.shape for array in gate] == gate_shapes(panel, len(gate.g1), len(gate.gate_v))
            and all(np.isfinite(array).all() for array in gate)
            and all(member.symbols == ngram.symbols for member in team.members)
            and (panel.words or not team.words)
            and (views.dtype, views.shape) == (np.uint32, (len(VIEWS), ngram.symbols + 1))
            and (text.dtype.kind, text.shape) == ("u", (shape.get("chars", 0),))
            and text.max(initial=0) < ngram.symbols
        )
        if not fits:
            raise ValueError("the parts of the mix do not fit each other")
        return cls(panel, team, ngram, library, gate)
