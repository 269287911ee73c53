"""Which experts a mix has. A model file lists its own, so those of new mixes are free to change."""

from dataclasses import asdict, dataclass, fields
from functools import partial
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from moby_rnn.models.mix.contexts import CONTEXTS, MOST_SKIP, SHAPES, VIEWS

Size = Annotated[int, Meta(ge=0, le=2**20)]
Percent = Annotated[int, Meta(ge=0, le=100)]
View = Literal["nothing", "exact", "folded", "letters", "shape", "marks"]
WINDOW = 2**15


@dataclass(frozen=True)
class Counter:
    """An expert that counts what followed a context: see contexts.py and recency.py."""

    context: Literal["last", "words", "column", "above", "echo"]
    length: Size = 0
    view: View = "exact"
    skip: Annotated[int, Meta(ge=0, le=MOST_SKIP)] = 0
    then: View = "nothing"
    trained: bool = True  # whether it counts in the training text
    window: Size = WINDOW  # how far back it counts in the text being read
    most: Size = 16  # occurrences there
    fade: Percent = 100
    horizon: Size = 0  # 0 for none
    prior: Size = 2  # the evidence that the first expert is worth


@dataclass(frozen=True)
class Panel:
    network_share: Percent  # of the first expert; the n-gram has the rest
    lengths: Annotated[tuple[Size, ...], Meta(min_length=1)]  # of the n-gram's contexts, rising
    counters: Annotated[tuple[Counter, ...], Meta(min_length=1)]
    words: bool = False  # whether networks over words give evidence, as one more counter

    @property
    def fitted(self) -> int:
        return 1 + len(self.lengths)

    @property
    def priors(self) -> list[int]:
        """Of the experts that give counts."""
        return [Counter.prior] * self.words + [counter.prior for counter in self.counters]

    @property
    def experts(self) -> int:
        return self.fitted + len(self.priors)

    @property
    def features(self) -> int:
        return 2 * self.fitted + 3 * len(self.priors) + SHAPES

    def records(self) -> np.ndarray:
        """The counters as kernels read them."""
        codes = {name: n for names in (CONTEXTS, VIEWS) for n, name in enumerate(names)}
        rows = [tuple(codes.get(x, x) for x in asdict(one).values()) for one in self.counters]
        return np.array(rows, [(item.name, np.int64) for item in fields(Counter)])


_recent = partial(Counter, trained=False)

COUNTERS = {
    "last 3": Counter("last", 3),
    "last 8": Counter("last", 8),
    "last 16": Counter("last", 16),
    "last 9 letters": Counter("last", 9, "letters", then="shape"),
    "last shape": Counter("last", 1, "shape", window=0),
    "last 6 shapes": Counter("last", 6, "shape"),
    "last 12 shapes": Counter("last", 12, "shape"),
    "last 2 marks": Counter("last", 2, "marks", then="shape"),
    "last 3 marks": Counter("last", 3, "marks", then="exact"),
    "word": Counter("words"),
    "2 words": Counter("words", 0b1),
    "3 words": Counter("words", 0b11),
    "skipped word": Counter("words", 0b10),
    "column": Counter("column", then="shape", window=0),
    "above": Counter("above", then="exact"),
    "recent symbols": _recent("last", 0, most=48, fade=96),
    "recent 1": _recent("last", 1, horizon=300),
    "recent 2": _recent("last", 2, horizon=1000),
    "recent 3": _recent("last", 3, horizon=600),
    "recent 6": _recent("last", 6, most=12, fade=70),
    "recent word": _recent("words", most=32, horizon=300),
    "recent 2 words": _recent("words", 0b1, horizon=5000),
}

# With `minutes`, which gives the gate the lessons to use them.
MORE_COUNTERS = {
    "last 2": Counter("last", 2, most=32),
    "last 5": Counter("last", 5),
    "last 6 folded": Counter("last", 6, "folded"),
    "last 32": Counter("last", 32),
    "skipped pair": Counter("last", 2, skip=2, then="exact"),
    "far word": _recent("words", most=128, horizon=20_000),
    "near echo": _recent("echo", 10, window=1024, fade=80, horizon=100),
    "long echo": _recent("echo", 16, window=1024, fade=95, horizon=100),
}

# Each expert costs time for every symbol, and where a symbol is a syllable, contexts are short.
LARGE_ALPHABET = 512
FEW_COUNTERS = {
    "last 2": Counter("last", 2),
    "last 3": COUNTERS["last 3"],
    "skipped symbol": Counter("last", 1, skip=1),
    "last 6 shapes": COUNTERS["last 6 shapes"],
    "far symbols": _recent("last", 0, most=512, horizon=100),
    "recent 1": COUNTERS["recent 1"],
    "recent 2": COUNTERS["recent 2"],
}


def panel_for(symbols: int, thorough: bool = False, words: bool = False) -> Panel:
    counters = COUNTERS | MORE_COUNTERS if thorough else COUNTERS
    counters = counters if symbols <= LARGE_ALPHABET else FEW_COUNTERS
    return Panel(50, (0, 2, 32), tuple(counters.values()), words)


# The experts of a file that lists none.
UNLISTED = Panel(
    100,
    (1, 3, 5, 7, 32),
    tuple(_recent("last", n, window=16_385 - n, most=31, fade=80, prior=4) for n in (2, 4, 7, 12)),
)
