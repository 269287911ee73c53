"""Characters a second, for us and for the rivals in turn: `make bench`, or `make bench ARGS=lstm`.

Our side goes through the public API, set-up included. The rivals are timed once warm, with their
data in place, after a check that they give our loss and gradients from the same weights, to
within the rounding of bfloat16.
"""

import logging
import math
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

THREADS = 2
if hasattr(os, "sched_setaffinity"):  # JAX has no setting for its threads; it uses what it may
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:THREADS])
os.environ["MOBY_RNN_THREADS"] = str(THREADS)

import numpy as np  # noqa: E402
import torch  # noqa: E402

import moby_rnn  # noqa: E402

from .jax_rival import JaxRival  # noqa: E402
from .plain_rivals import cd_trainer, min_char_rnn_trainer  # noqa: E402
from .torch_rival import TorchRival  # noqa: E402

ROUNDS, WINDOW = 3, 64
SECONDS = 1.6  # for every turn: the median of shorter ones would dodge more of a machine's noise
RECIPES = {"rbm": "shared_rbm", "tanh": "rnn", "gru": "gru", "lstm": "lstm"}
WHOLE_NOVEL = (Path(__file__).parents[1] / "data/moby.txt").read_text(encoding="utf-8")
NOVEL = WHOLE_NOVEL[:100_000]
Runner = Callable[[int], Any]  # does so many units of work


class Race(NamedTuple):
    runners: dict[str, Runner]  # ours first
    chars_per_unit: int


def fit(text: str, chars: int, **settings: Any) -> moby_rnn.Model:
    """Train on about so many characters, with nothing held out."""
    nothing_held_out = {"val_fraction": 0, "test_fraction": 0, "progress": False}
    return moby_rnn.train(text, epochs=chars / len(text), **nothing_held_out, **settings)


def text_with(symbols: int) -> tuple[str, str]:
    if symbols == 40:
        return moby_rnn.train(NOVEL, model="ngram", alphabet="folded", order=1).normalise(
            NOVEL
        ).strip(), "folded"
    ranks = np.random.default_rng(0).zipf(1.2, 30_000) % symbols
    return "".join(chr(0x4E00 + rank) for rank in [*ranks, *range(symbols)]), "verbatim"


def trainer(
    cell: str, width: int = 128, batch: int = 64, layers: int = 1, symbols: int = 40
) -> tuple[Runner, str]:
    """Our way to take so many updates, and its text."""
    text, alphabet = text_with(symbols)
    settings = {"model": RECIPES[cell], "context_size": width, "batch_size": batch}
    settings |= {"alphabet": alphabet, "optimizer": "adam", "learning_rate": 0.003}
    settings |= {"weight_decay": 0, "weight_dropout": 0}
    settings |= {} if cell == "rbm" else {"layers": layers, "dropout": 0}
    return lambda steps: fit(text, steps * batch * WINDOW, **settings), text


def rivals_of(cell: str, model: moby_rnn.Model, text: str, batch: int) -> Any:
    """A window of ids, and the rivals with the model's weights, checked on the start of it."""
    network: Any = model._trained.predictor
    ids = model._trained.alphabet.encode(text).astype(int)
    window = ids[: (WINDOW + 1) * batch].reshape(batch, -1).T.copy()
    few, gradient = window[:9, :4], np.zeros_like(network.flat)
    network.refresh(learning=True)
    state, rng = network.new_state(few.shape[1]), np.random.default_rng(0)
    loss, _ = network.backpropagate(few[:-1], few[1:], state, network.views(gradient), rng)
    network.refresh()
    rivals = {"PyTorch": TorchRival(cell, network.weights), "JAX": JaxRival(cell, network.weights)}
    for rival in rivals.values():
        rival.check(few, loss / few[1:].size, network.views(gradient / few[1:].size))
    return window, rivals


@cache
def trained(cell: str) -> Any:
    """A model that has learnt, since one that has not forgets too easily; and its rivals."""
    model = fit(WHOLE_NOVEL, 1_000_000, model=RECIPES[cell], alphabet="folded")
    return model, *rivals_of(cell, model, NOVEL, 64)


def training(cell: str, **shape: int) -> Race:
    ours, text = trainer(cell, **shape)
    model = ours(2)
    window, rivals = rivals_of(cell, model, text, shape.get("batch", 64))
    runners = {name: rival.trainer(window) for name, rival in rivals.items()}
    if torch.ops.mkldnn._is_mkldnn_bf16_supported():  # elsewhere, autocast is far slower
        runners["PyTorch bfloat16"] = rivals["PyTorch"].trainer(window, bfloat16=True)
    return Race({"ours": ours, **runners}, window[1:].size)


def sampling(cell: str, streams: int) -> Race:
    """A unit is one call that draws 500 characters for each stream."""
    model, _, rivals = trained(cell)
    length = 500

    def ours(units: int) -> Any:
        return [model.generate_many(streams, length=length, seed=seed) for seed in range(units)]

    runners = {name: rival.sampler(streams, length) for name, rival in rivals.items()}
    return Race({"ours": ours, **runners}, streams * length)


def scoring(cell: str) -> Race:
    model, window, rivals = trained(cell)
    ids = window.T.reshape(-1, 1)[:2049]
    piece = model._trained.alphabet.decode(ids[1:])
    runners = {name: rival.scorer(ids) for name, rival in rivals.items()}
    return Race({"ours": lambda units: model.score(piece * units), **runners}, len(piece))


def contrastive_divergence() -> Race:
    text, rows, ids = text_with(40)[0], 64, np.random.default_rng(0).integers(40, size=(WINDOW, 64))
    return Race(
        {
            "ours": lambda steps: fit(
                text, steps * rows, model="stack_rbm_cd", alphabet="folded", batch_size=rows
            ),
            "NumPy": cd_trainer(np, ids, 40, 128),
            "PyTorch": cd_trainer(torch, ids, 40, 128),
        },
        ids.size,  # layer-steps
    )


def min_char_rnn() -> Race:
    text, ids = text_with(40)[0], np.random.default_rng(0).integers(40, size=10_000)
    settings = {
        "model": "min_char_rnn",
        "alphabet": "folded",
        "context_size": 100,
        "temporal_depth": 25,
    }
    ours = lambda steps: fit(text, steps * 25, **settings)  # noqa: E731
    return Race({"ours": ours, "NumPy": min_char_rnn_trainer(ids, 40, 100, 25)}, 25)


def two_threads_against_one(cell: str, width: int) -> Race:
    ours = trainer(cell, width)[0]

    def alone(steps: int) -> moby_rnn.Model:
        os.environ["MOBY_RNN_THREADS"] = "1"
        model = ours(steps)
        os.environ["MOBY_RNN_THREADS"] = str(THREADS)
        return model

    assert ours(5)._trained.predictor.flat.tobytes() == alone(5)._trained.predictor.flat.tobytes()
    return Race({"ours": ours, "1 thread": alone}, 64 * WINDOW)


def races() -> Iterator[tuple[str, Callable[[], Race]]]:
    """Each one's name, and how to set it up."""
    for cell in RECIPES:
        for width in (128, 256, 512)[: 3 if cell in ("gru", "lstm") else 2]:
            yield f"train {cell} {width}", partial(training, cell, width=width)
    yield "train stack by CD", contrastive_divergence
    yield "train min_char_rnn", min_char_rnn
    for cell in RECIPES:
        yield f"sample {cell}, 1 stream", partial(sampling, cell, 1)
        yield f"sample {cell}, 64 streams", partial(sampling, cell, 64)
        yield f"score {cell}", partial(scoring, cell)
    for cell, width in (("rbm", 128), ("lstm", 256)):
        yield f"threads, {cell} {width}", partial(two_threads_against_one, cell, width)
    for cell in RECIPES:
        # The rivals' RBM holds N·V·H floats several times over, so it gets fewer streams.
        large = {"symbols": 4700} | ({"batch": 4} if cell == "rbm" else {})
        deep = [] if cell == "rbm" else [{"layers": 2}]
        for shape in [{"width": 100}, *deep, {"batch": 1}, {"batch": 200}, large]:
            name = ", ".join(f"{key} {value}" for key, value in shape.items())
            yield f"other shape, {cell}, {name}", partial(training, cell, **shape)


def seconds(runner: Runner, units: int) -> float:
    start = time.perf_counter()
    runner(units)
    return time.perf_counter() - start


def units_for(runner: Runner, wanted: float) -> int:
    """Warm the runner, and find how much work takes about `wanted` seconds."""
    runner(1)
    units = 1
    while (taken := seconds(runner, units)) < wanted / 4:
        units *= 4
    return math.ceil(units * wanted / taken)


def main(words: list[str]) -> None:
    torch.set_num_threads(THREADS)
    logging.disable(logging.WARNING)  # a model is poor after a few updates, and would say so
    print("| Work | Ours | Rivals | Ratio |\n|---|--:|---|--:|")
    for name, make in races():
        if words and not any(word in name for word in words):
            continue
        runners, chars = make()
        units = {who: units_for(runner, SECONDS) for who, runner in runners.items()}
        rates: dict[str, list[float]] = {who: [] for who in runners}
        for _ in range(ROUNDS):
            for who, runner in runners.items():
                time.sleep(0.1)  # until the last one's threads stop spinning
                rates[who].append(units[who] * chars / seconds(runner, units[who]))
        medians = {who: statistics.median(values) for who, values in rates.items()}
        ours = medians.pop("ours")
        rivals = ", ".join(f"{who} {rate / 1e3:,.1f}k" for who, rate in medians.items())
        ratio = ours / max(medians.values())
        print(f"| {name} | {ours / 1e3:,.1f}k | {rivals} | {ratio:.2f} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
