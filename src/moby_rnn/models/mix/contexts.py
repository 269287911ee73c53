"""The contexts that experts count in. Each gives a hash for every place in a run of text.

A context reads the text through a view, which gives each symbol a code, and 0 to pass it over.
None looks back further than REACH, so reading can begin anywhere, given so much text before.
"""

import unicodedata
from typing import Any

import numpy as np

from moby_rnn.kernels.jit import inline, routine

REACH = 256
MOST_SKIP = 8
CONTEXTS = "last", "words", "column", "above", "echo"  # the last has no hash: see echoes.py
VIEWS = "nothing", "exact", "folded", "letters", "shape", "marks"
SHAPES = 6  # the shapes from 1 up: letter, capital, digit, space, line end, and then each mark
_FOLDED, _LETTERS, SHAPE = map(VIEWS.index, ("folded", "letters", "shape"))
_LINE_END, _LONGEST_WORD, _LONGEST_LINE, _FURTHEST = 5, 32, 120, 240
_ZERO, _ONE, _RADIX = np.uint64(0), np.uint64(1), np.uint64(0x9E3779B97F4A7C15)
_INVERSE = np.uint64(pow(int(_RADIX), -1, 2**64))


def views_of(symbols: str) -> np.ndarray:
    """The codes (VIEWS, V + 1). A model file keeps them, since Unicode's tables change."""
    views, cases = np.zeros((len(VIEWS), len(symbols) + 1), np.uint32), dict[str, int]()
    for k, symbol in enumerate(symbols):
        kind = unicodedata.category(symbol)
        shapes = kind[0] in "LM" and kind != "Lu", kind == "Lu", kind[0] == "N"
        shape = (*shapes, symbol.isspace() and symbol != "\n", symbol == "\n", True).index(True) + 1
        folded = cases.setdefault(" " if symbol.isspace() else symbol.lower(), k + 1)
        mark = (shape == SHAPES) * (k + 1)
        views[1:, k] = k + 1, folded, folded * any(shapes), shape + mark, mark
    return views


@inline
def _last(keys: np.ndarray, run: np.ndarray, view: np.ndarray, length: int) -> None:
    """The last `length` symbols that the view shows."""
    key, power, held, oldest = _ZERO, _ONE, 0, 0
    for i in range(len(run)):
        if view[run[i]]:
            key, power, held = key * _RADIX + view[run[i]], power * _RADIX, held + 1
        while held > length or oldest < i - _FURTHEST:
            if view[run[oldest]]:
                power, held = power * _INVERSE, held - 1
                key -= power * view[run[oldest]]
            oldest += 1
        keys[i] = key


@inline
def _words(keys: np.ndarray, run: np.ndarray, views: np.ndarray, chosen: int) -> None:
    """The word or the gap so far, and the `chosen` words: bit 0 the last, bit 1 the one before."""
    key = first = second = _ZERO
    inside, length = False, 0
    for i in range(len(run)):
        if inside != (views[_LETTERS, run[i]] > 0):
            if inside:
                first, second = key, first
            key, inside, length = _ZERO, not inside, 0
        key, length = key * _RADIX + views[_FOLDED, run[i]], length + 1
        if length > _LONGEST_WORD:
            key = first = second = _ZERO
        both = _join(first if chosen & 1 else _ZERO, second if chosen & 2 else _ZERO)
        keys[i] = _join(both, key)


@inline
def _column(keys: np.ndarray, run: np.ndarray, shapes: np.ndarray) -> None:
    """How many characters the line has so far."""
    column = 0
    for i in range(len(run)):
        column = 0 if _ends_line(shapes[run[i]]) else min(column + 1, _LONGEST_LINE)
        keys[i] = column


@inline
def _above(keys: np.ndarray, run: np.ndarray, shapes: np.ndarray, view: np.ndarray) -> None:
    """The symbol in the line before, above the one to come."""
    before = line = 0  # where the two lines start
    for i in range(len(run)):
        if _ends_line(shapes[run[i]]):
            before, line = line, i + 1
        at = before + i + 1 - line
        keys[i] = view[run[at]] if at < line and line - before < _LONGEST_LINE else 0


@inline
def _ends_line(shape: int) -> bool:
    return shape in (0, _LINE_END)  # 0 is for `start`


@inline
def _join(a: Any, b: Any) -> Any:
    return (a ^ (a >> np.uint64(29))) * _RADIX + b


@routine
def describe(out: np.ndarray, text: np.ndarray, expert: Any, views: np.ndarray) -> None:
    """Hash the expert's context after each input. A run begins at each `start`.

    The context is taken `skip` characters back, and joined to the last one as `then` shows it.
    """
    view, shapes, then, begin = views[expert["view"]], views[SHAPE], views[expert.then], 0
    for end in range(1, len(text) + 1):
        if end < len(text) and text[end] != len(view) - 1:
            continue
        keys, run, begin = out[begin:end], text[begin:end], end
        if expert.context == 0:
            _last(keys, run, view, expert.length)
        elif expert.context == 1:
            _words(keys, run, views, expert.length)
        elif expert.context == 2:
            _column(keys, run, shapes)
        else:
            _above(keys, run, shapes, view)
        for i in range(len(run) - 1, -1, -1):
            key = keys[i - expert.skip] if i >= expert.skip else _ZERO
            keys[i] = _join(_join(_join(key, _ONE), then[run[i]]), _ZERO)
