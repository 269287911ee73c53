"""Training a network that predicts with an RBM, by the exact gradient or by contrastive divergence.

A symbol's score is minus its free energy F. The exact gradient is that of F(x) − Σ_k p(k)·F(k).
CD puts the end x̃ of a Gibbs chain in place of the sum, F(x) − F(x̃), with the context held. Its
chain starts at x, and PCD's where the same step of the same stream left it one update before.
"""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta

from moby_rnn.kernels.arrays import categorical, softmax
from moby_rnn.kernels.softmax import cross_entropy
from moby_rnn.models.base import State
from moby_rnn.settings import Flag
from moby_rnn.training.backprop import Backprop

CENTRED_BELOW_STEPS_PER_SYMBOL = 15
CdSteps = Annotated[int, Meta(ge=1, le=10_000, description="a whole number from 1 to 10,000")]


@dataclass(frozen=True)
class Switches:
    gradient: Literal["exact", "cd", "pcd"] = "exact"
    cd_steps: CdSteps = 1
    through_time: Flag = True


class RbmBackprop(Backprop):
    network: Any

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.switches = self.block if isinstance(self.block, Switches) else Switches()
        self.chains = np.full((self.plan.window, self.plan.batch_size), -1)  # PCD's last x̃
        self.arrays["chains"] = self.chains

    def differentiate(self, streams: slice, *window: Any) -> tuple[float, State]:
        (inputs, targets, state, gradient, rng), network = window, self.network
        tape, x = network.rehearse(inputs, state, rng), targets.ravel()
        loss = cross_entropy(tape.scores, x)  # which leaves the scores' exact gradient
        if self.switches.gradient != "exact":
            rbm, kept = network.conditional(tape), self.chains[:, streams].ravel()
            first = rbm.at(rbm.u, np.where(kept < 0, x, kept))
            drawn = categorical(softmax(rbm.chain(first, self.switches.cd_steps, rng)), rng)
            if self.switches.gradient == "pcd":
                self.chains[:, streams] = drawn.reshape(targets.shape)
            tape.scores[:] = drawn[:, None] == np.arange(network.symbols)
            tape.scores[np.arange(len(x)), x] -= 1
        network.backward(tape, gradient, self.switches.through_time)
        return loss, network.carried(tape)

    def descend(self, step: int, scale: float) -> None:
        """Update U as if the hidden units were h − ½, with their bias making up the difference.

        Otherwise U's gradient at first mostly says how common each symbol is, which stalls a short
        run or a large alphabet. A run with time to get past that ends better without it.
        """
        network, gradient = self.network, self.named_gradients[0]
        u, bias = network.weights["U"], network.visible_bias
        if self.steps > CENTRED_BELOW_STEPS_PER_SYMBOL * network.symbols or len(u) > 1:
            return super().descend(step, scale)
        gradient["U"] -= 0.5 * gradient[bias][..., None]
        before = u.sum(axis=2)
        super().descend(step, scale)
        network.weights[bias] -= 0.5 * (u.sum(axis=2) - before)
