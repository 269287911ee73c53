"""The look of every plot, and labels that show any character without boxes or maths."""

import base64
import html
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from matplotlib import font_manager, style
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.transforms import offset_copy

from moby_rnn.support.files import write_bytes

# Okabe and Ito's palette, which colour-blind readers can tell apart
BLUE, ORANGE, GREEN, RED, PURPLE, SKY = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#D55E00",
    "#CC79A7",
    "#56B4E9",
)
GREY = "#666666"
PALETTE = BLUE, ORANGE, GREEN, RED, PURPLE, SKY, "#000000", "#999933", "#882255", "#999999"
_WIDER_FONTS = (
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",
    "PingFang SC",
    "Microsoft YaHei",
    "WenQuanYi Zen Hei",
    "Arial Unicode MS",
)
_BLANKS = {" ": "␣", "\n": "↵", "\t": "⇥"}


@cache
def _families() -> list[str]:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    return ["DejaVu Sans", *(family for family in _WIDER_FONTS if family in installed)]


@cache
def _drawable() -> set[int]:
    paths = (font_manager.findfont(FontProperties(family=name)) for name in _families())
    return {code for path in paths for code in font_manager.get_font(path).get_charmap()}


def symbol_label(symbol: str) -> str:
    """The symbol itself if a font has it, else its code point."""
    symbol = _BLANKS.get(symbol, symbol)
    return symbol if symbol.isprintable() and ord(symbol) in _drawable() else f"U+{ord(symbol):04X}"


def text_label(text: str) -> str:
    return "".join(c if c in " \n" else symbol_label(c) for c in text)


def label_x(axes: Axes, labels: list[str]) -> None:
    """Write a label under each whole x. Ticks would do it, and take five times as long to draw."""
    axes.set_xticks([])
    place = offset_copy(axes.get_xaxis_transform(), axes.figure, y=-4, units="points")  # type: ignore[arg-type]
    widest = max(labels, key=len, default="")
    for x, label in enumerate(labels):
        text = axes.text(x, 0, label, transform=place, size=8, ha="center", va="top")
        text.set(rotation=90 * (len(label) > 1), in_layout=x == labels.index(widest))
    axes.xaxis.labelpad = 16 if len(widest) < 2 else 10 + 5.5 * len(widest)


@contextmanager
def styled() -> Iterator[None]:
    """Draw in our style, whatever the machine's matplotlibrc says, and leave the caller's alone."""
    ours = {
        "font.family": _families(),
        "text.parse_math": False,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.titlelocation": "left",
        "legend.frameon": False,
        "svg.hashsalt": "moby",  # else the ids in an SVG are random
    }
    with style.context(["default", ours]):
        yield


class Plot(Figure):
    """A figure that keeps its style wherever it is drawn, and shows inline in Jupyter."""

    @styled()
    def draw(self, renderer: Any) -> None:
        super().draw(renderer)

    @styled()
    def png(self) -> bytes:
        buffer = io.BytesIO()
        FigureCanvasAgg(self).print_png(buffer, metadata={"Software": None})  # savefig draws twice
        self.set_layout_engine("none")  # or it would shift a little with each drawing
        return buffer.getvalue()

    @styled()
    def svg(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="svg", metadata={"Creator": None, "Date": None})
        return buffer.getvalue()

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        return self.png(), {"width": round(100 * self.get_figwidth())}


class Plots(dict[str, Plot]):
    """Plots by name."""

    def save(self, folder: str | os.PathLike[str]) -> list[Path]:
        """Write each as a PNG and an SVG."""
        files = {}
        for name, plot in self.items():
            files[Path(folder, f"{name}.png")] = plot.png()
            files[Path(folder, f"{name}.svg")] = plot.svg()
        for path, data in files.items():
            write_bytes(path, data)
        return list(files)

    def _repr_html_(self) -> str:
        return "\n".join(
            f'<img alt="{html.escape(name)}" width="{round(100 * plot.get_figwidth())}" '
            f'src="{data_url(plot.png())}">'
            for name, plot in self.items()
        )


def data_url(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()


def new_plot(width: float, height: float, title: str) -> tuple[Plot, Axes]:
    """Call this, and draw, under `styled`."""
    plot = Plot(figsize=(width, height), dpi=150, layout="constrained")
    FigureCanvasAgg(plot)
    axes = plot.subplots()
    axes.set_title(text_label(title))
    return plot, axes


def note(axes: Axes, text: str) -> None:
    """Say why there is nothing to draw."""
    axes.text(0.5, 0.5, text, transform=axes.transAxes, ha="center", color=GREY)
    axes.set_axis_off()


def baseline(axes: Axes, value: float, name: str) -> None:
    axes.axhline(value, color=GREY, linestyle=":", linewidth=1)
    place = {"xycoords": ("axes fraction", "data"), "textcoords": "offset points"}
    axes.annotate(name, (0, value), (4, 2), ha="left", color=GREY, fontsize=8, **place)  # type: ignore[arg-type]
