"""The plots of one run."""

import csv
import io
from itertools import chain, groupby, pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.ticker import EngFormatter, PercentFormatter

from moby_rnn.plots.style import (
    BLUE,
    GREY,
    ORANGE,
    Plot,
    baseline,
    label_x,
    new_plot,
    note,
    styled,
    symbol_label,
)

History = list[dict[str, Any]]
CURVES = (
    "chars",
    "val_bits_per_char",
    "next_step_accuracy",
    "reconstruction_accuracy",
    "train_bits_per_char",
    "smoothed_loss",
    "reconstruction_error",
)
_OTHER_LOSSES = {
    "smoothed_loss": "smoothed training loss (nats a window)",
    "reconstruction_error": "training reconstruction error (squared)",
}
_SHOWN_SYMBOLS = 40


def curves_csv(history: History) -> str:
    """The curves as data. Every model has every column, so that `dvc plots diff` can join them."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(CURVES)
    for row in history:
        writer.writerow(round(row[key], 5) if key in row else "" for key in CURVES)
    return text.getvalue()


def _networks(history: History) -> list[History]:
    """The rows of each network. A stack has two phases, and a mix can have several networks."""
    return [list(rows) for _, rows in groupby(history, lambda row: row["phase"].removeprefix("un"))]


def _curve(axes: Axes, history: History, key: str, label: str, colour: str) -> None:
    lines = [[(row["chars"], row[key]) for row in own if key in row] for own in _networks(history)]
    if points := [*chain(*lines)]:
        axes.plot(*zip(*points, strict=True), "o", markersize=3, label=label, color=colour)
        # Separate segments: how Agg joins two that are in line depends on the processor's rounding.
        axes.add_collection(LineCollection([*chain(*map(pairwise, lines))], colors=colour))


def _finish_curves(axes: Axes, history: History) -> None:
    axes.set_xlabel("characters trained on")
    axes.set_xlim(left=0)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid(alpha=0.25)
    tied = [row["chars"] for row in history if row["phase"] == "tied"]
    if tied:
        axes.axvline(tied[-1], color=GREY, linestyle="--", linewidth=1, label="positions untied")
    for rows in _networks(history):
        if rows[0]["phase"].startswith("words"):
            span = 2 * rows[0]["chars"] - rows[min(1, len(rows) - 1)]["chars"], rows[-1]["chars"]
            label = "a network over words" * (rows[0]["phase"] == "words")
            axes.axvspan(*span, color=GREY, alpha=0.15, linewidth=0, label=label)


@styled()
def learning_curves(name: str, history: History) -> Plot:
    plot, axes = new_plot(6.4, 4, f"Learning curves of {name}")
    if not history:
        note(axes, "no curve: the model is fitted in one pass")
        return plot
    _curve(axes, history, "train_bits_per_char", "training", ORANGE)
    _curve(axes, history, "val_bits_per_char", "validation", BLUE)
    axes.set_ylabel("bits per character")
    _finish_curves(axes, history)
    for key in sorted(_OTHER_LOSSES.keys() & history[0].keys()):
        right = axes.twinx()
        _curve(right, history, key, "training (right axis)", ORANGE)
        right.set_ylabel(_OTHER_LOSSES[key])
        right.spines.right.set_visible(True)
    plot.legend(loc="outside lower center", ncols=3)
    return plot


@styled()
def accuracy_curves(name: str, history: History, metrics: dict[str, Any]) -> Plot:
    plot, axes = new_plot(6.4, 4, f"Reconstruction and prediction by {name}")
    if not any("next_step_accuracy" in row for row in history):
        note(axes, "no curve: nothing was validated during training")
        return plot
    _curve(axes, history, "reconstruction_accuracy", "reconstruction", ORANGE)
    _curve(axes, history, "next_step_accuracy", "next step", BLUE)
    for key in ("bigram", "majority", "random"):
        if f"{key}_accuracy" in metrics:
            baseline(axes, metrics[f"{key}_accuracy"], f"{key} ({metrics['split']})")
    axes.set(ylabel="validation accuracy", ylim=(0, 1.03))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    _finish_curves(axes, history)
    plot.legend(loc="outside lower center", ncols=3)
    return plot


@styled()
def frequencies(symbols: str, counts: np.ndarray, drawn: dict[str, int]) -> Plot:
    plot, axes = new_plot(8, 3.8, "Character frequencies")
    shown = np.argsort(-counts, kind="stable")[:_SHOWN_SYMBOLS]
    sampled = np.array([drawn.get(symbols[k], 0) for k in shown]) / max(1, sum(drawn.values()))
    places = np.arange(len(shown))
    axes.bar(places - 0.2, counts[shown] / counts.sum(), 0.4, label="training text", color=BLUE)
    axes.bar(places + 0.2, sampled, 0.4, label="model, at temperature 1", color=ORANGE)
    label_x(axes, [symbol_label(symbols[k]) for k in shown])
    axes.set(ylabel="share of characters", xlim=(-0.7, len(shown) - 0.3))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend()
    return plot


@styled()
def confusion_matrix(symbols: str, counts: np.ndarray, text: str) -> Plot:
    """counts has a row and a column for each symbol, and a last one for all others."""
    plot, axes = new_plot(7.2, 6.4, f"Next-step guesses on {text}")
    labels = [*map(symbol_label, symbols), "other"]
    if not counts.any():
        note(axes, "no text is held out")
        return plot
    if not counts[-1].any() and not counts[:, -1].any():
        counts, labels = counts[:-1, :-1], labels[:-1]
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    label_x(axes, labels)
    axes.set_yticks(range(len(labels)), labels, fontsize=8)
    axes.set(xlabel="guessed", ylabel="actual, commonest first")
    plot.colorbar(image, label="share of the row", shrink=0.8)
    return plot
