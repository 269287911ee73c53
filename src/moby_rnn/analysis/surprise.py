"""Text coloured by how much each character surprised a model."""

import html
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import click
import numpy as np

from moby_rnn.support.console import printable

_BITS = 1, 3, 6  # between the bands
_ANSI = "green", "reset", "yellow", "red"
_SHADES = (
    "#2e9e4f33",
    "transparent",
    "#f0b40066",
    "#e5342b88",
)  # clear, to suit light and dark pages


@dataclass(frozen=True, eq=False)
class Coloured:
    text: str
    log_probs: np.ndarray  # of each character

    @classmethod
    def legend(cls) -> "Coloured":
        """Each band's name, in its colour."""
        names = [*(f"under {bits}  " for bits in _BITS), "more"]
        bits = np.repeat(np.add([0, *_BITS], 0.5), list(map(len, names)))
        return cls("".join(names), -bits * math.log(2))

    def __str__(self) -> str:
        return self.text

    def html(self) -> str:
        """For a page, with the legend."""
        box = '<pre class="tex2jax_ignore mathjax_ignore" style="white-space:pre-wrap">{}</pre>'
        return box.format(self._spans()) + box.format("bits:  " + self.legend()._spans())

    _repr_html_ = html

    def _spans(self) -> str:
        span = '<span style="background:{}">{}</span>'
        return "".join(span.format(_SHADES[band], html.escape(x)) for band, x in self._runs())

    def ansi(self) -> str:
        """For a terminal."""
        return "".join(
            click.style(text, _ANSI[band], underline=band == len(_BITS))
            for band, text in self._runs()
        )

    def _runs(self) -> Iterator[tuple[int, str]]:
        bands = np.searchsorted(_BITS, -self.log_probs / math.log(2), "right").tolist()
        for band, run in itertools.groupby(zip(bands, self.text, strict=True), lambda x: x[0]):
            yield band, printable("".join(character for _, character in run))
