"""Plots of a model's hidden state. They quote the text, so they are never published."""

import numpy as np

from moby_rnn.analysis.trace import Followers, Trace
from moby_rnn.plots.style import BLUE, GREY, Plot, label_x, new_plot, note, styled, symbol_label


@styled()
def heatmap(trace: Trace) -> Plot:
    plot, axes = new_plot(max(6.4, 1.5 + 0.13 * len(trace.text)), 4.5, trace.title)
    signed, top = trace.values.min() < 0, max(1, np.abs(trace.values).max())
    image = axes.imshow(
        trace.values.T,
        aspect="auto",
        interpolation="nearest",
        cmap="RdBu_r" if signed else "viridis",
        vmin=-top if signed else 0,
        vmax=top,
    )
    label_x(axes, [symbol_label(symbol) for symbol in trace.text])
    axes.set(xlabel="character read", ylabel="symbol id")
    if trace.quantity == "activation":
        axes.set(ylabel=f"{trace.values.shape[1]} units, ordered by similarity", yticks=[])
    plot.colorbar(image, label=trace.quantity, pad=0.01)
    return plot


@styled()
def telling_units(found: Followers | None) -> Plot:
    """A row for each unit: its activation as a line, over the property in grey."""
    if not found or not found.units:
        plot, axes = new_plot(6.4, 2, "Units that follow something nameable")
        note(axes, "the text is too short to tell" if found else "the model has no hidden units")
        return plot
    plot, axes = new_plot(10, 0.7 + 1.2 * len(found.units), "")
    axes.remove()
    plot.suptitle(
        "The units (blue) that best follow something nameable (grey)\n"
        f"r is their correlation over {found.measured_on:,} characters that did not choose them",
        x=0.01,
        ha="left",
    )
    rows = plot.subplots(len(found.units), squeeze=False)[:, 0]
    for axes, unit in zip(rows, found.units, strict=True):
        axes.set_title(f"Unit {unit.unit} and {unit.name}: r = {unit.correlation:+.2f}", size=10)
        heights = unit.truth / max(1, unit.truth.max())
        edges = np.arange(len(heights) + 1) - 0.5
        behind = axes.get_xaxis_transform()
        axes.stairs(heights, edges, fill=True, color=GREY, alpha=0.22, transform=behind)
        axes.plot(unit.activation, ".-", color=BLUE, linewidth=1, markersize=4)
        label_x(axes, [symbol_label(symbol) for symbol in found.excerpt])
        axes.set_xlim(edges[0], edges[-1])
        axes.tick_params(labelsize=8)
    return plot
