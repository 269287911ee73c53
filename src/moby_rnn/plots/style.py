"""The look of every figure, and labels that show any character without boxes or maths."""

import io
from functools import cache

import matplotlib as mpl
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties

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
    return "".join(c if c == " " else symbol_label(c) for c in text)


def label_x(axes: Axes, labels: list[str]) -> None:
    axes.set_xticks(range(len(labels)), labels, fontsize=8)
    for label in axes.get_xticklabels():
        label.set_rotation(90 if len(label.get_text()) > 1 else 0)


def new_figure(width: float, height: float, title: str) -> tuple[Figure, Axes]:
    mpl.rcParams.update(
        {
            "font.family": _families(),
            "font.size": 10,
            "text.parse_math": False,
            "text.usetex": False,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.titlelocation": "left",
            "legend.frameon": False,
        }
    )
    figure = Figure(figsize=(width, height), dpi=150, layout="constrained")
    axes = figure.subplots()
    axes.set_title(title)
    return figure, axes


def note(axes: Axes, text: str) -> None:
    """Say why there is nothing to draw."""
    axes.text(0.5, 0.5, text, transform=axes.transAxes, ha="center", color=GREY)
    axes.set_axis_off()


def baseline(axes: Axes, value: float, name: str) -> None:
    axes.axhline(value, color=GREY, linestyle=":", linewidth=1)
    place = {"xycoords": ("axes fraction", "data"), "textcoords": "offset points"}
    axes.annotate(name, (0, value), (4, 2), ha="left", color=GREY, fontsize=8, **place)  # type: ignore[arg-type]


def png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    FigureCanvasAgg(figure).print_png(buffer, metadata={"Software": None})  # savefig draws twice
    return buffer.getvalue()
