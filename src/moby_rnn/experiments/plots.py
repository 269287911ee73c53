"""Plots across runs. Each entry keeps its colour in all of them."""

import re
from typing import Any

from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator, NullFormatter, PercentFormatter

from moby_rnn.experiments.boards import VALIDATION, Board, Entry
from moby_rnn.plots.labels import Label, place
from moby_rnn.plots.style import GREY, PALETTE, Plot, Plots, baseline, new_plot, styled, text_label

FEW = len(PALETTE)  # entries that can be labelled where they stand
_LEGEND_ENTRIES = 20
_MARKERS = "os^Dv"
_BASELINES = {"bigram": "a bigram, which sees one character", "majority": "always the commonest"}


@styled()
def board_plots(board: Board) -> Plots:
    plots = Plots()
    if any(entry.values("reconstruction_accuracy") for entry in board.entries):
        plots["reconstruction_against_prediction"] = _reconstruction_against_prediction(board)
    if any(run.curve for entry in board.entries for run in entry.runs):
        plots["learning_curves"] = _learning_curves(board)
    plots["bits_against_size"] = _bits_against(board, "parameters", "weights")
    plots["bits_against_training"] = _bits_against(board, "chars_seen", "characters trained on")
    for key, series in board.swept().items():
        plots["against_" + re.sub(r"\W", "_", key)] = _against_setting(board, key, series)
    return plots


def _look(place: int, count: int) -> dict[str, Any]:
    marker = "o" if count <= FEW else _MARKERS[(place + place // len(PALETTE)) % len(_MARKERS)]
    return {"color": PALETTE[place % len(PALETTE)], "marker": marker}


def _start(board: Board, title: str, split: str) -> tuple[Plot, Axes]:
    plot, axes = new_plot(7.6, 4.8, f"{title}\n{board.text_name}, {split} split")
    axes.grid(alpha=0.15)
    return plot, axes


def _short(text: str) -> str:
    return text if len(text) <= 36 else text[:20] + "…" + text[-15:]


def _words(entry: Entry) -> str:
    """A ref cannot hold the spaces of a run's name, so they were written as underscores."""
    model = entry.params["model"]
    words = model.join(part.replace("_", " ") for part in entry.name.split(model))
    return _short(words) + " (adapts)" * entry.adapts


def _legend(plot: Plot, names: list[str]) -> None:
    shown = [text_label(name) for name in names[:_LEGEND_ENTRIES]]
    handles = [Line2D([], [], linestyle="", **_look(n, len(names))) for n in range(len(shown))]
    title = f"the best {len(shown)} of {len(names)}" if len(shown) < len(names) else None
    plot.legend(handles, shown, loc="outside right center", fontsize=8, title=title)


def _scatter(
    plot: Plot, board: Board, points: list[tuple[float, float]], lines: list[float]
) -> None:
    """A point for each entry, named beside it if there is room."""
    axes, labels = plot.axes[0], []
    for n, (entry, (x, y)) in enumerate(zip(board.entries, points, strict=True)):
        look = _look(n, len(points))
        axes.plot(x, y, markeredgecolor="white", markersize=9, zorder=3, **look)
        labels.append(Label(_words(entry), x, y, look["color"]))
    if len(points) <= FEW:
        place(axes, labels, lines)
    else:
        _legend(plot, [label.text for label in labels])


def _reconstruction_against_prediction(board: Board) -> Plot:
    plot, axes = _start(board, "Does reconstruction say anything about prediction?", board.split)
    across, up = "reconstruction_accuracy", "next_step_accuracy"
    lowest = min(x for entry in board.entries for x in entry.values(across))
    ticks = [tenth / 10 for tenth in range(min(8, int(lowest * 10)), 11)]
    labels, span = [f"{tick:.0%}" for tick in ticks], 1 - ticks[0]
    right, no_rbm = 1 + 0.05 * span, 1 + 0.15 * span
    if not all(entry.values(across) for entry in board.entries):
        axes.axvspan(right, right := right + 0.2 * span, color=GREY, alpha=0.08, linewidth=0)
        ticks, labels = [*ticks, no_rbm], [*labels, "not an\nRBM"]
    points = [(e.mean(across) if e.values(across) else no_rbm, e.mean(up)) for e in board.entries]
    lines = [board.first.metrics[f"{name}_accuracy"] for name in _BASELINES]
    for line, meaning in zip(lines, _BASELINES.values(), strict=True):
        baseline(axes, line, meaning)
    heights = [*lines, *(y for entry in board.entries for y in entry.values(up))]
    axes.set_xticks(ticks, labels)
    axes.set(
        xlabel="Reconstruction: repeats the character that it has just been shown",
        ylabel="Prediction: guesses the next character",
        xlim=(ticks[0] - 0.05 * span, right),
        ylim=(max(0, min(heights) - 0.04), max(heights) + 0.04),
    )
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    _scatter(plot, board, points, lines)
    return plot


def _log_x(axes: Axes, label: str) -> None:
    axes.set(xscale="log", xlabel=label)
    low, high = axes.get_xlim()
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.xaxis.set_minor_formatter(EngFormatter(sep="") if high < 8 * low else NullFormatter())


def _bits_against(board: Board, metric: str, label: str) -> Plot:
    plot, axes = _start(board, f"Bits per character against {label}", board.split)
    points = [(max(1, e.mean(metric)), e.mean("bits_per_char")) for e in board.entries]
    errors = [entry.error("bits_per_char") for entry in board.entries]
    axes.errorbar(*zip(*points, strict=True), errors, fmt="none", color=GREY, linewidth=0.8)  # type: ignore[arg-type,misc]
    axes.set_ylabel("bits per character, with its standard error")
    axes.margins(0.12)
    _log_x(axes, label)
    _scatter(plot, board, points, [])
    return plot


def _learning_curves(board: Board) -> Plot:
    plot, axes = _start(board, "Learning curves", "validation")
    for n, entry in enumerate(board.entries):
        for run in (run for run in entry.runs if run.curve):
            look = _look(n, len(board.entries))
            axes.plot(*zip(*run.curve, strict=True), markersize=3, linewidth=1, **look)
    axes.set_ylabel("bits per character")
    _log_x(axes, "characters trained on")
    _legend(plot, [_words(entry) for entry in board.entries])
    return plot


def _against_setting(board: Board, key: str, series: list[list[Entry]]) -> Plot:
    """A line through each set of entries that differ only in this key."""
    metric, quantity, split = VALIDATION, "Bits per character", "validation"
    if key == "n_gibbs" and all(e.values("gibbs_accuracy") for line in series for e in line):
        metric, quantity, split = "gibbs_accuracy", "Gibbs accuracy", board.split
    elif not board.is_ranked:
        metric, split = "bits_per_char", board.split
    plot, axes = _start(board, f"{quantity} against {key}", split)
    settings = [entry.params[key] for line in series for entry in line]
    numbers = sorted({value for value in settings if type(value) in (int, float)})
    words = list(dict.fromkeys(str(value) for value in settings if type(value) not in (int, float)))
    names = [*map(str, numbers), *words]
    ticks = list(range(len(names))) if words else numbers

    def x_of(entry: Entry) -> float:
        value = entry.params[key]
        return ticks[
            numbers.index(value) if type(value) in (int, float) else names.index(str(value))
        ]

    for n, line in enumerate(sorted(line, key=x_of) for line in series):
        ys, spreads = [e.mean(metric) for e in line], [e.spread(metric) for e in line]
        look: dict[str, Any] = _look(n, len(series)) | {"linestyle": ":" if words else "-"}
        axes.errorbar(list(map(x_of, line)), ys, spreads if any(spreads) else None, **look)
    if not words and 0 < 8 * numbers[0] <= numbers[-1]:
        axes.set_xscale("log")
        axes.minorticks_off()
    slant: dict[str, Any] = {"rotation": 30, "ha": "right"} if len("".join(names)) > 50 else {}
    axes.set_xticks(ticks, [text_label(_short(name)) for name in names], **slant)
    seeds = any(len(entry.runs) > 1 for line in series for entry in line)
    axes.set(xlabel=text_label(key), ylabel=quantity + " ± deviation over seeds" * seeds)
    if len(series) > 1:
        firsts = [line[0] for line in series]
        apart = [Board(firsts).differences(entry) for entry in firsts]
        told = [", ".join(f"{k}={v}" for k, v in one.items() if k != key) for one in apart]
        _legend(plot, [_short(text or e.name) for text, e in zip(told, firsts, strict=True)])
    return plot
