"""Figures across runs. Each entry keeps its colour and marker in all of them."""

from collections.abc import Callable
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, NullFormatter, PercentFormatter

from moby_rnn.experiments.results import Board
from moby_rnn.plots.style import GREY, PALETTE, baseline, new_figure, note, text_label

_MARKERS = "os^Dv"
_LEGEND_ENTRIES = 20
_NO_RBM = 1.09  # where models that cannot reconstruct are drawn, to the right of 100%


def _look(place: int) -> dict[str, Any]:
    marker = _MARKERS[(place + place // len(PALETTE)) % len(_MARKERS)]
    return {"color": PALETTE[place % len(PALETTE)], "marker": marker}


def _start(board: Board, title: str) -> tuple[Figure, Axes]:
    figure, axes = new_figure(8.2, 4.8, f"{title}\n{text_label(board.title)}")
    axes.grid(alpha=0.2)
    shown = board.entries[:_LEGEND_ENTRIES]
    handles = [Line2D([], [], linestyle="", **_look(place)) for place in range(len(shown))]
    labels = [f"{n}. {text_label(entry.name[:32])}" for n, entry in enumerate(shown, 1)]
    figure.legend(
        handles, labels, loc="outside right center", fontsize=8, title="by bits per character"
    )
    return figure, axes


def reconstruction_against_prediction(board: Board) -> Figure:
    """A point for each run."""
    figure, axes = _start(board, "Does reconstruction say anything about prediction?")
    lowest = 0.5
    for place, entry in enumerate(board.entries):
        ys = entry.values("next_step_accuracy")
        xs = entry.values("reconstruction_accuracy") or [_NO_RBM + 0.015 * (place % 3 - 1)] * len(
            ys
        )
        axes.plot(
            xs, ys, linestyle="", alpha=0.85, markeredgecolor="white", markersize=8, **_look(place)
        )
        lowest = min(lowest, *xs)
    for name in ("bigram", "majority", "random"):
        baseline(axes, board.first.metrics[f"{name}_accuracy"], name)
    ticks = [tenth / 10 for tenth in range(int(lowest * 10), 11)]
    labels = [f"{tick:.0%}" for tick in ticks]
    right = 1.03
    if not all(entry.values("reconstruction_accuracy") for entry in board.entries):
        ticks, labels, right = [*ticks, _NO_RBM], [*labels, "not an\nRBM"], _NO_RBM + 0.05
        axes.axvspan(_NO_RBM - 0.05, right, color=GREY, alpha=0.08, linewidth=0)
    axes.set_xticks(ticks, labels)
    axes.set(xlabel="reconstruction accuracy", ylabel="next-step accuracy")
    axes.set(xlim=(ticks[0] - 0.02, right), ylim=(0, None))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return figure


def _log_x(axes: Axes, label: str) -> None:
    axes.set(xscale="log", xlabel=label)
    low, high = axes.get_xlim()
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.xaxis.set_minor_formatter(EngFormatter(sep="") if high < 8 * low else NullFormatter())


def _bits_against(metric: str, label: str) -> Callable[[Board], Figure]:
    def draw(board: Board) -> Figure:
        figure, axes = _start(board, f"Bits per character against {label}")
        for place, entry in enumerate(board.entries):
            bits, spread = entry.mean("bits_per_char"), entry.spread("bits_per_char")
            axes.errorbar(entry.mean(metric), bits, spread or None, capsize=3, **_look(place))
        axes.set_ylabel("bits per character")
        _log_x(axes, label)
        return figure

    return draw


def learning_curves(board: Board) -> Figure:
    figure, axes = _start(board, "Learning curves")
    for place, entry in enumerate(board.entries):
        for run in entry.runs:
            if run.curve:
                axes.plot(*zip(*run.curve, strict=True), markersize=3, linewidth=1, **_look(place))
    if axes.lines:
        axes.set_ylabel("validation bits per character")
        _log_x(axes, "characters trained on")
    else:
        note(axes, "no curves: nothing was validated during training")
    return figure


FIGURES: dict[str, Callable[[Board], Figure]] = {
    "reconstruction_against_prediction": reconstruction_against_prediction,
    "learning_curves": learning_curves,
    "bits_against_size": _bits_against("parameters", "weights"),
    "bits_against_training": _bits_against("chars_seen", "characters trained on"),
}
