"""What must hold for any recipe, as a check that the author of a plug-in can run."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from moby_rnn.api.model import load
from moby_rnn.api.training import train
from moby_rnn.models.base import Predictor, select
from moby_rnn.models.network import Network
from moby_rnn.support.errors import MobyError

_STEPS, _STREAMS, _CUT = 12, 3, 5


def check(name: str, **settings: Any) -> None:
    """Train a tiny model of this recipe, and raise a MobyError that names the first fault."""
    rng = np.random.default_rng(0)
    text = " ".join(rng.choice(["sea", "ship", "whale", "white", "the"], 200))
    tiny: dict[str, Any] = {"context_size": 16, "temporal_depth": 8, "progress": False}
    model = train(text, model=name, **tiny | settings)
    with tempfile.TemporaryDirectory() as folder:
        model.save(Path(folder, "model.npz"))
        copy = load(Path(folder, "model.npz"))._trained.predictor
    predictor = model._trained.predictor
    inputs, targets = rng.integers(predictor.symbols, size=(2, _STEPS, _STREAMS))
    inputs[0] = inputs[_CUT + 2, 0] = predictor.start
    _check_predictions(predictor, copy, inputs)
    if isinstance(copy, Network):  # the copy has no dropout
        _check_carrying(copy, inputs, targets, rng)
        _check_gradient(copy, inputs, targets, rng)
        inputs[::2] = predictor.start  # so often that a gradient which crosses it shows
        _check_gradient(copy, inputs, targets, rng, " when `start` comes mid-window")


def _expect(got: Any, wanted: Any, fault: str, tolerance: float = 1e-4) -> None:
    if np.shape(got) != np.shape(wanted) or not np.allclose(got, wanted, 1e-4, tolerance):
        raise MobyError(fault)


def _check_predictions(model: Predictor, saved: Predictor, inputs: np.ndarray) -> None:
    def read(inputs: np.ndarray, model: Predictor = model) -> np.ndarray:
        return model.predict(inputs, model.new_state(inputs.shape[1]))[0].copy()

    whole, other = read(inputs), np.roll(inputs, 1, axis=1)
    _expect(np.exp(whole).sum(axis=-1), np.ones(inputs.shape), "the probabilities do not sum to 1")
    changed = read(np.vstack([inputs[:_CUT], other[_CUT:]]))
    _expect(changed[:_CUT], whole[:_CUT], "a prediction depends on a later input")
    _expect(read(inputs[:, :1]), whole[:, :1], "a stream's predictions depend on other streams")
    state = model.predict(inputs[:_CUT], model.new_state(_STREAMS))[1]
    for fault in ("reading in pieces differs from reading whole", "predict changes the old state"):
        _expect(model.predict(inputs[_CUT:], state)[0], whole[_CUT:], fault)
    last = model.predict(inputs[_CUT:, -1:], select(state, np.array([-1])))[0]
    _expect(last, whole[_CUT:, -1:], "the first axis of the state's arrays is not the stream")
    _expect(read(np.vstack([other[:8], inputs]))[8:], whole, "`start` does not reset the state")
    _expect(read(inputs, saved), whole, "the model predicts otherwise once saved and loaded")


def _check_carrying(
    model: Network, inputs: np.ndarray, targets: np.ndarray, rng: np.random.Generator
) -> None:
    """Training hands the state from one window to the next."""
    model.refresh(learning=True)
    gradient, fresh = model.views(np.zeros_like(model.flat)), model.new_state(_STREAMS)
    whole = model.backpropagate(inputs, targets, fresh, gradient, rng)[0]
    first, state = model.backpropagate(inputs[:_CUT], targets[:_CUT], fresh, gradient, rng)
    second = model.backpropagate(inputs[_CUT:], targets[_CUT:], state, gradient, rng)[0]
    _expect(first + second, whole, "backpropagate does not carry the state between windows")


def _check_gradient(
    model: Network,
    inputs: np.ndarray,
    targets: np.ndarray,
    rng: np.random.Generator,
    where: str = "",
) -> None:
    """By central differences along a direction with large slopes, since float32 is coarse."""

    def loss_at(weights: np.ndarray, values: np.ndarray) -> float:
        weights[:] = values
        model.refresh(learning=True)
        log_probs = model.predict(inputs, model.new_state(_STREAMS))[0]
        return -np.take_along_axis(log_probs, targets[..., None], 2).sum(dtype=float)

    gradient, expected = model.views(np.zeros_like(model.flat)), loss_at(model.flat, model.flat)
    loss, _ = model.backpropagate(inputs, targets, model.new_state(_STREAMS), gradient, rng)
    _expect(loss, expected, "the loss is not the sum of −ln p that predict gives")
    for name, weights in model.weights.items():
        kept = weights.copy()
        for direction in (gradient[name], *rng.normal(size=(2, *kept.shape))):
            nudge = 0.005 * direction / (np.linalg.norm(direction) + 1e-30)
            far, near = (
                (loss_at(weights, kept + n * nudge) - loss_at(weights, kept - n * nudge)) / (2 * n)
                for n in (2, 1)
            )
            tolerance = 0.03 * abs(near) + abs(far - near) + 1e-4  # the second is for curvature
            fault = f"the gradient of {name} differs from finite differences{where}"
            _expect(np.sum(gradient[name] * nudge), near, fault, tolerance)
        weights[:] = kept
