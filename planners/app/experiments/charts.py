"""Line charts of results: as text for the terminal, and as a picture with the `plot` extra."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from gridworld_env.checks import printable
from gridworld_env.files import writing
from planners.app.experiments.runs import Row
from planners.array_types import Floats

BARS = "▁▂▃▄▅▆▇█"
MOST_LABELS = 12  # in a legend; more would cover the curves
MOST_MARKERS = 30  # on a curve; more would run together
WIDE_RANGE = 10  # the largest size over the median one, past which an even scale hides most
INFINITY_GAP = 0.12  # between the finite numbers and the level of ∞, as a fraction of their range
DASHES = "-", "--", ":", "-.", (0, (6, 1.5, 1, 1.5, 1, 1.5))  # that tell curves apart in print
MARKERS = "os^Dv"
PLOTTED = {"regret": "Exact regret", "rms_error": "RMS error", "start_value": "Value of the start"}
GREEK = {"gamma": "\u03b3", "alpha": "\u03b1", "epsilon": "ε"}

Curves = dict[str, dict[Any, list[float]]]  # for each curve, the repeated measurements at each x


class Chart(NamedTuple):
    """One panel of a plot.

    Attributes:
        across: The label of the x axis.
        up: The label of the y axis.
        curves: What is drawn.
        scale: What the y axis shows. With "all" it is every point. With "error" it is zero too,
            on a logarithmic scale if the range is wide. With "converged" it is the range in which
            the curves end, so that a very poor beginning does not flatten them.
    """

    across: str
    up: str
    curves: Curves
    scale: Literal["all", "error", "converged"] = "all"


def chart_of(rows: Sequence[Row], swept: Sequence[str]) -> Chart:
    """The first of `PLOTTED` that any row has, against the swept number with the most values."""
    up = next((name for name in PLOTTED if any(name in row for row in rows)), "")
    rows = sorted((row for row in rows if row.get(up) is not None), key=lambda row: row["run"])
    if not rows:
        raise ValueError("no run has a value, so there is nothing to plot; see the error column")
    values = {key: {row[key] for row in rows if key in row} for key in swept}
    varied = [key for key in swept if len(values[key]) > 1]
    numeric = [key for key in varied if not any(isinstance(v, str) for v in values[key])]
    across = max(numeric or varied or ["world"], key=lambda key: len(values[key]))
    curves: dict[str, Any] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        label = ", ".join(_setting(key, row[key]) for key in varied if key != across and key in row)
        # A learner that does not take the option is level across all its values.
        for x in [row[across]] if across in row else values[across]:
            curves[label][x].append(row[up])
    return Chart(_name(across), PLOTTED[up], curves, "all" if up == "start_value" else "error")


def _name(key: str) -> str:
    return GREEK.get(key, key.replace("_", " "))


def _setting(key: str, value: object) -> str:
    if isinstance(value, str):
        return printable(value)[:50]
    return f"{_name(key)} = {value}".replace("-", "−")


def pooled(rows: Sequence[Row], column: str) -> dict[int, list[float]]:
    """The numbers of all these runs at each point of the curve in that column."""
    curves = [row[column] for row in rows]
    points = sorted({point for curve in curves for point in curve})
    return {point: [curve[point] for curve in curves if point in curve] for point in points}


def quartiles(repeats: Sequence[float]) -> list[float]:
    """The three quartiles. One between a finite number and inf is infinite, and not NaN."""
    sides = [np.quantile(repeats, (0.25, 0.5, 0.75), method=way) for way in ("lower", "higher")]
    return [(float(below) + float(above)) / 2 for below, above in zip(*sides, strict=True)]


def medians(curves: Curves) -> dict[str, Floats]:
    """Each curve's median at every x that any of them has, or NaN where it has no point."""
    xs = sorted({x for points in curves.values() for x in points})
    return {
        name: np.array([quartiles(points.get(x, [np.nan]))[1] for x in xs])
        for name, points in curves.items()
    }


def sparkline(heights: Any) -> str:
    """A bar for each height from 0 to 1."""
    return "".join(map(_bar, heights))


def _bar(height: float) -> str:
    if not np.isfinite(height):
        return "∞" if height == np.inf else " "
    return BARS[int(min(height, 1) * 7 + 0.7)]


def save_charts(path: Path, title: str, charts: Sequence[Chart], style: str = "colour") -> None:
    """Save the charts side by side. In the style "print" they are black and white."""
    import matplotlib.style
    from matplotlib.figure import Figure

    with matplotlib.style.context(["tableau-colorblind10", {"text.parse_math": False}]):
        figure = Figure((2 + 4.5 * len(charts), 4.4), dpi=150, layout="constrained")
        figure.suptitle(title, fontsize=10)
        for index, chart in enumerate(charts, 1):
            _draw(figure.add_subplot(1, len(charts), index), chart, style == "print")
        with writing(path) as file:
            figure.savefig(file, format=path.suffix[1:].lower())


def _draw(axes: Any, chart: Chart, in_print: bool) -> None:
    """Draw each curve's median, in a band between its quartiles."""
    named = any(isinstance(x, str) for points in chart.curves.values() for x in points)
    xs = [list(points) if named else sorted(points) for points in chart.curves.values()]
    bands = [
        np.reshape([quartiles(points[x]) for x in own], (-1, 3)).T
        for points, own in zip(chart.curves.values(), xs, strict=True)
    ]
    levels = _set_scale(axes, chart.scale, bands)
    lines = []
    for rank, (across, band) in enumerate(zip(xs, bands, strict=True)):
        low, middle, high = np.nan_to_num(band, neginf=levels[0], posinf=levels[1])
        # The first lines are thicker, so that they show from under the next.
        look: dict[str, Any] = {"lw": max(2.6 - rank * 0.6, 1.4)}
        if in_print:
            look = {"color": "black", "lw": 1.4, "ls": DASHES[rank % len(DASHES)]}
        if named or len(across) < MOST_MARKERS:
            look |= {"marker": MARKERS[rank % len(MARKERS)], "ms": 5}
        lines += axes.plot(across, middle, **(look | {"ls": ""} if named else look))
        shade = {"color": lines[-1].get_color(), "alpha": 0.1 if in_print else 0.2}
        if named:
            axes.vlines(across, low, high, **shade)
        else:
            axes.fill_between(across, low, high, lw=0, **shade)
    if not named:
        axes.xaxis.set_major_formatter(lambda x, _: _label(x))
    axes.set(xlabel=chart.across, ylabel=chart.up)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    if any(chart.curves):
        labels = list(chart.curves)[:MOST_LABELS]
        axes.legend(lines[:MOST_LABELS], labels, edgecolor="none", handlelength=3)


def _set_scale(axes: Any, scale: str, bands: list[Floats]) -> tuple[float, float]:
    """Set up the y axis, and return the levels at which -inf and inf are drawn."""
    every = np.concatenate(bands, axis=None)
    finite = every[np.isfinite(every)]
    finite = np.append(finite, 0.0) if scale == "error" or not finite.size else finite
    low, high, sizes = finite.min(), finite.max(), np.abs(finite[finite != 0])
    if scale == "error" and sizes.size and high > WIDE_RANGE * np.median(sizes):
        axes.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(high / WIDE_RANGE**2)))
        axes.yaxis.get_major_locator().set_params(subs=(1, 2, 5))
    if scale == "converged" and every.size:
        late = np.array(
            [middle[len(middle) // 2 :].mean() for _, middle, _ in bands if len(middle)]
        )
        reach = max(np.abs(late).max(), np.ptp(late))
        if high - low > 3 * reach > 0:
            low, high = max(low, late.min() - reach), min(high, late.max() + reach)
    forward = axes.yaxis.get_transform()
    ends = forward.transform(np.array([low, high]))
    gap = INFINITY_GAP * (np.ptp(ends) or abs(ends[1]) or 1) * np.array([-1, 1])
    levels, infinite = forward.inverted().transform(ends + gap), np.isin([-np.inf, np.inf], every)
    axes.set_ylim(forward.inverted().transform(ends + gap * (infinite + 0.4)))
    inside = forward.inverted().transform(ends + 0.4 * gap)
    ticks = {y: _label(y) for y in axes.get_yticks() if inside[0] <= y <= inside[1]}
    ticks |= {y: name for y, name, met in zip(levels, ("−∞", "∞"), infinite, strict=True) if met}
    axes.set_yticks(list(ticks), list(ticks.values()))
    return levels[0], levels[1]


def _label(number: float) -> str:
    return f"{round(number, 12):z,.10g}".replace("-", "−")
