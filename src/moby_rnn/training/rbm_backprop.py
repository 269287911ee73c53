"""Backpropagation for a network that predicts with an RBM."""

from typing import Any

from moby_rnn.training.backprop import Backprop

CENTRED_BELOW_STEPS_PER_SYMBOL = 15


class RbmBackprop(Backprop):
    network: Any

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
