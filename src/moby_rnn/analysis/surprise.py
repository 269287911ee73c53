"""Text coloured by how much each character surprised a model."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

import click
import numpy as np

from moby_rnn.support.console import printable

_BITS = 1, 3, 6  # between the bands
_ANSI = "green", "reset", "yellow", "red"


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
