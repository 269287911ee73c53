"""Name points where they stand, with no label over another or over a point."""

from collections.abc import Sequence
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

from moby_rnn.plots.style import GREY, text_label

# Where a label may stand from its point, best first: beside it, then further off on a thread.
_SIDES = (1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1)
_DISTANCES = 8, *range(16, 130, 8)  # points


class Label(NamedTuple):
    text: str
    x: float
    y: float
    colour: str


def place(axes: Axes, labels: Sequence[Label], lines: Sequence[float] = ()) -> None:
    """Call this last, as it goes by the finished layout. `lines` are heights to keep off."""
    figure = axes.get_figure(root=True)
    assert figure
    figure.draw_without_rendering()
    pixels, frame = figure.dpi / 72, axes.bbox
    spots = [axes.transData.transform((label.x, label.y)) for label in labels]
    taken = [Bbox([spot, spot]).padded(6 * pixels) for spot in spots]
    taken += [text.get_window_extent() for text in axes.texts]
    heights = [axes.transData.transform((1, line))[1] for line in lines]
    rules = [Bbox([(frame.x0, y), (frame.x1, y)]) for y in heights]
    for label, (x, y) in zip(labels, spots, strict=True):
        text = axes.annotate(
            text_label(label.text),
            (label.x, label.y),
            (0, 0),
            textcoords="offset points",
            color=label.colour,
            size=11,
            ha="center",
            va="center",
            in_layout=False,
        )
        width, height = text.get_window_extent().size
        choices = []
        for distance in _DISTANCES:
            for right, up in _SIDES:
                gap = distance * pixels * (0.7 if right and up else 1)
                dx, dy = right * (gap + width / 2), up * (gap + height / 2)
                box = Bbox.from_bounds(x + dx - width / 2, y + dy - height / 2, width, height)
                outside = not (frame.contains(*box.min) and frame.contains(*box.max))
                cost = 100 * (box.count_overlaps(taken) + 2 * outside)
                cost += distance + 15 * box.count_overlaps(rules)
                choices.append((cost, distance, (dx, dy), (right * gap, up * gap), box))
        _, distance, centre, edge, box = min(choices, key=lambda choice: choice[0])
        text.set_position((centre[0] / pixels, centre[1] / pixels))
        taken.append(box.padded(pixels))
        if distance > _DISTANCES[0]:
            thread = {"arrowstyle": "-", "color": GREY, "linewidth": 0.6, "shrinkB": 5}
            end = edge[0] / pixels, edge[1] / pixels
            axes.annotate(
                "", text.xy, end, textcoords="offset points", arrowprops=thread, in_layout=False
            )
