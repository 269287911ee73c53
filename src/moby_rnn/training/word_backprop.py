"""Backpropagation for a network whose steps are the pieces of a text, and not its characters."""

import numpy as np

from moby_rnn.models.words.network import WordNetwork
from moby_rnn.settings import Settings
from moby_rnn.text.alphabet import Alphabet
from moby_rnn.training.backprop import Backprop
from moby_rnn.training.plan import Plan
from moby_rnn.training.windows import FRESH_SHARE, streams_hop


class WordBackprop(Backprop):
    """The plan counts pieces. The loss leaves out the spelling of new words."""

    validated = False  # the weights that do best alone are not those that do best in a mix

    def __init__(
        self,
        network: WordNetwork,
        alphabet: Alphabet,
        pieces: np.ndarray,
        plan: Plan,
        settings: Settings,
        chars: int,
    ) -> None:
        super().__init__(network, alphabet, np.arange(len(pieces), dtype=np.int32), plan, settings)
        self.pieces, self.restart = pieces, alphabet.restart
        self.windows.hops = streams_hop(alphabet, chars)  # by characters, and not by pieces
        self.density = len(pieces) / chars
        self.chars_per_step = round(self.chars_per_step / self.density)

    def update(self, step: int) -> float:
        return self.density * super().update(step)

    def take(self, number: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        steps = number * self.plan.window + np.arange(self.plan.window)[:, None]
        at = (self.windows.origins(number) + steps) % len(self.pieces)
        inputs = self.pieces[at - 1]
        fresh = (at == 0) | (steps == 0) | (inputs["end"] == self.restart)
        fresh[0] |= rng.random(at.shape[1]) < FRESH_SHARE
        inputs["end"][fresh] = self.network.start
        return inputs, self.pieces[at]
