"""Our models in JAX: `jit` over `scan`, on weights with our names and shapes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

Weights = dict[str, Any]


def _cell(cell: str, u: Any, z: Any, state: tuple[Any, Any]) -> tuple[Any, Any]:
    h, c = state
    if cell == "tanh":
        return jnp.tanh(u + z), c
    if cell == "gru":
        (u_n, u_r, u_k), (z_r, z_k, z_n) = jnp.split(u, 3, -1), jnp.split(z, 3, -1)
        n = jnp.tanh(u_n + jax.nn.sigmoid(u_r + z_r) * z_n)
        return n + jax.nn.sigmoid(u_k + z_k) * (h - n), c
    i, f, g, o = jnp.split(u + z, 4, -1)
    c = jax.nn.sigmoid(f) * c + jax.nn.sigmoid(i) * jnp.tanh(g)
    return jax.nn.sigmoid(o) * jnp.tanh(c), c


def _scores(cell: str, w: Weights, inputs: Any, state: Any) -> tuple[Any, Any]:
    if cell == "rbm":

        def link(a: Any, u: Any) -> tuple[Any, Any]:
            a = jax.nn.sigmoid(a + u) @ w["W"][0] + w["b_h"][0]
            return a, a

        state, a = jax.lax.scan(link, state, w["U"][0][inputs])
        return w["b_v"][0] + jax.nn.softplus(a[..., None, :] + w["U"][0]).sum(-1), state

    def step(layer: int, old: Any, u: Any) -> tuple[Any, Any]:
        new = _cell(cell, u, old[0] @ w["W"][layer] + w["b"][layer], old)
        return new, new[0]

    drive, states = w["table"][inputs], []
    for layer, old in enumerate(state):
        new, outputs = jax.lax.scan(partial(step, layer), old, drive)
        states.append(new)
        if layer + 1 < len(state):
            drive = outputs @ w["W_in"][layer]
    return outputs @ w["W_y"][0] + w["b_y"][0], states


def _loss(cell: str, w: Weights, ids: Any, state: Any) -> tuple[Any, Any]:
    scores, state = _scores(cell, w, ids[:-1], state)
    return optax.softmax_cross_entropy_with_integer_labels(scores, ids[1:]).mean(), state


class JaxRival:
    def __init__(self, cell: str, weights: Weights) -> None:
        self.cell, self.w = cell, {name: jnp.array(array) for name, array in weights.items()}
        self.gradient = jax.value_and_grad(partial(_loss, cell), has_aux=True)

    def zero_state(self, streams: int) -> Any:
        layers, width, _ = self.w["W"].shape
        zeros = jnp.zeros((streams, width))
        return zeros if self.cell == "rbm" else [(zeros, zeros)] * layers

    def check(self, ids: np.ndarray, loss: float, gradient: Weights) -> None:
        (own, _), grads = jax.jit(self.gradient)(self.w, ids, self.zero_state(ids.shape[1]))
        np.testing.assert_allclose(own, loss, rtol=1e-3)
        for name, expected in gradient.items():
            np.testing.assert_allclose(
                grads[name], expected, 0, 0.03 * abs(expected).max(initial=0), err_msg=name
            )

    def trainer(self, ids: np.ndarray) -> Callable[[int], None]:
        adam = optax.adam(0.003)

        @jax.jit
        def update(w: Weights, moments: Any, state: Any, ids: Any) -> Any:
            (_, state), grads = self.gradient(w, ids, state)
            change, moments = adam.update(grads, moments)
            return optax.apply_updates(w, change), moments, state

        def train(steps: int) -> None:
            carried = self.w, adam.init(self.w), self.zero_state(ids.shape[1])
            for _ in range(steps):
                carried = update(*carried, ids)
            jax.block_until_ready(carried)

        return train

    def sampler(self, streams: int, length: int) -> Callable[[int], None]:
        @jax.jit
        def sample(w: Weights, key: Any) -> Any:
            def step(carried: Any, uniform: Any) -> tuple[Any, Any]:
                scores, state = _scores(self.cell, w, carried[0][None], carried[1])
                below = jnp.cumsum(jax.nn.softmax(scores[0]), -1)[:, :-1] < uniform[:, None]
                return (below.sum(-1), state), below.sum(-1)

            first = jnp.zeros(streams, int), self.zero_state(streams)
            return jax.lax.scan(step, first, jax.random.uniform(key, (length, streams)))[1]

        def run(times: int) -> None:
            for seed in range(times):
                sample(self.w, jax.random.key(seed)).block_until_ready()

        return run

    def scorer(self, ids: np.ndarray) -> Callable[[int], None]:
        score = jax.jit(partial(_loss, self.cell))

        def run(pieces: int) -> None:
            state = self.zero_state(1)
            for _ in range(pieces):
                loss, state = score(self.w, ids, state)
            loss.block_until_ready()

        return run
