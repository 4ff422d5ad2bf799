"""The plots, as SVG to put in a page. They hold only numbers: users' words go in the tables beside them."""

import io
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import wraps
from typing import Concatenate, ParamSpec

import matplotlib.style
import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, MaxNLocator, NullLocator, PercentFormatter

Values = ParamSpec("Values")
Points = Sequence[Mapping[str, float]]

# These show on a light page and on a dark one.
_BLUE, _ORANGE, _GREY = "#3f7fdc", "#e07b18", "#8a93a3"
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "labelpair",
    "font.size": 10,
    "axes.edgecolor": _GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "grid.color": _GREY,
    "grid.alpha": 0.2,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
}
_MOST_SEPARATE_BARS = 80
_LARGEST_STRAIGHT_RATIO = 30
# Straight below 1, since a label may have no rows at all.
_LOGARITHMIC = {"linthresh": 1, "linscale": 0.3}


def _plot(
    x_label: str, y_label: str
) -> Callable[[Callable[Concatenate[Axes, Values], None]], Callable[Values, Markup]]:
    """Turn a function that draws on axes into one that returns the picture."""

    def decorate(draw: Callable[Concatenate[Axes, Values], None]) -> Callable[Values, Markup]:
        @wraps(draw)
        def as_svg(*values: Values.args, **named: Values.kwargs) -> Markup:
            with matplotlib.style.context(["default", _STYLE]):
                figure = Figure(figsize=(4.4, 3))
                axes = figure.add_axes((0.15, 0.15, 0.8, 0.82), xlabel=x_label, ylabel=y_label)
                draw(axes, *values, **named)
                figure.savefig(file := io.StringIO(), format="svg", transparent=True)
            # Without the file's head, and the groups' ids, which would repeat from plot to plot.
            body = re.sub(r'<g id="[^"]*"', "<g", file.getvalue().partition("</metadata>")[2])
            box = " ".join(f"{inches * 72:g}" for inches in figure.get_size_inches())
            return Markup(f'<svg role="img" aria-label="{y_label} by {x_label}" viewBox="0 0 {box}">{body}')

        return as_svg

    return decorate


@_plot("labels, the commonest first", "rows")
def long_tail(axes: Axes, counts: Collection[int]) -> None:
    heights = sorted(counts, reverse=True)
    if len(heights) <= _MOST_SEPARATE_BARS:
        axes.bar(range(1, len(heights) + 1), heights, color=_BLUE)
    else:
        axes.stairs(heights, np.arange(len(heights) + 1) + 0.5, fill=True, color=_BLUE)
    axes.set_xlim(0.4 - len(heights) / 100, len(heights) + 0.6)
    _count(axes.xaxis)
    # On a straight scale, a long tail would be too thin to see.
    if heights[0] > _LARGEST_STRAIGHT_RATIO * max(heights[len(heights) // 2], 1):
        axes.set_yscale("symlog", **_LOGARITHMIC)
        axes.set_ylabel("rows, on a log scale")
    _count(axes.yaxis)
    axes.set_ylim(0, 1.05 * max(heights[0], 1))


@_plot("the label's training rows", "F1")
def f1_by_size(axes: Axes, labels: Points) -> None:
    sizes = [label["training_rows"] for label in labels]
    axes.plot(sizes, [label["f1"] for label in labels], "o", color=_BLUE, alpha=0.55, markeredgewidth=0)
    if (most := max(sizes, default=0)) > _LARGEST_STRAIGHT_RATIO:
        axes.set_xscale("symlog", **_LOGARITHMIC)
    _count(axes.xaxis)
    axes.set(xlim=(0.8 * min(sizes, default=0) - 0.2, 1.2 * most + 1), ylim=(-0.04, 1.04))


@_plot("the best label's score", "how often it is right")
def calibration(axes: Axes, bins: Points) -> None:
    scores, right, rows = (np.array([each[key] for each in bins]) for key in ("score", "right", "rows"))
    axes.plot([0, 1], [0, 1], "--", color=_GREY, linewidth=1)
    axes.plot(scores, right, color=_BLUE, linewidth=1)
    axes.scatter(scores, right, s=12 + 160 * rows / rows.max(initial=1), color=_BLUE, clip_on=False)
    axes.set(xlim=(0, 1.02), ylim=(0, 1.04))
    axes.yaxis.set_major_formatter(PercentFormatter(1))


@_plot("coverage: the share of rows answered", "precision")
def precision_by_coverage(axes: Axes, curve: Points, reached: Mapping[str, float] | None = None) -> None:
    coverage, precision = ([point[key] for point in curve] for key in ("coverage", "precision"))
    axes.plot([0, *coverage] if curve else [], precision[:1] + precision, color=_BLUE)
    if reached:
        axes.axhline(reached["target_precision"], linestyle="--", color=_ORANGE, linewidth=1)
        if reached["precision"] is not None:
            axes.plot(reached["coverage"], reached["precision"], "o", color=_ORANGE, clip_on=False)
    axes.set(xlim=(0, 1), ylim=(0, 1.04))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))


@_plot("the best label's score", "rows")
def scores(axes: Axes, rows_by_tenth: Sequence[int]) -> None:
    axes.bar(np.arange(10) / 10 + 0.05, rows_by_tenth, width=0.09, color=_BLUE)
    axes.set_xlim(0, 1)
    _count(axes.yaxis)


@_plot("characters", "rows")
def lengths(axes: Axes, text_lengths: Sequence[int]) -> None:
    """The longest texts join the last bar, so that one giant does not squeeze the rest."""
    longest = int(np.quantile(text_lengths, 0.99, method="lower"))
    width = longest // 30 + 1
    edges = range(0, longest + width + 1, width)
    axes.hist(np.minimum(text_lengths, longest), list(edges), rwidth=0.9, color=_BLUE)
    _count(axes.xaxis)
    _count(axes.yaxis)


def _count(axis: Axis) -> None:
    """Mark the axis with whole numbers."""
    straight = MaxNLocator(6, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1)
    logarithmic = FixedLocator([0, *(step * 10**power for power in range(8) for step in (1, 3))])
    axis.set_major_locator(straight if axis.get_scale() == "linear" else logarithmic)
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(lambda count, _: f"{count / 1000:,g}k" if count >= 1000 else f"{count:g}")
