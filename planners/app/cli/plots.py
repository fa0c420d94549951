"""Line plots: as text for the terminal, and as a picture with the `plot` extra."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from gridworld_env.files import writing
from planners.app.cli.options import output_as

Curves = dict[str, tuple[Any, Any]]  # the xs, and the ys as (repeats, xs)
BARS = "▁▂▃▄▅▆▇█"


def plot_file(text: str) -> Path:
    if not find_spec("matplotlib"):
        raise ValueError("a plot needs matplotlib; install the extra, bellman-grid[plot]")
    return output_as(".png", ".svg", ".pdf")(text)


def sparkline(numbers: Any, top: float) -> str:
    """Heights go with the square root, so that a small regret still shows beside a large one."""
    shares = np.sqrt(np.clip(np.asarray(numbers) / (top or 1), 0, 1))
    return "".join(BARS[int(share * (len(BARS) - 1) + 0.7)] for share in shares)


def save_plot(path: Path, curves: Curves, title: str, across: str, up: str) -> None:
    """Each curve's median, in a band between its quartiles."""
    from matplotlib import rc_context, style
    from matplotlib.figure import Figure

    with style.context("tableau-colorblind10"), rc_context({"text.parse_math": False}):
        figure = Figure((8, 4.8), dpi=120, layout="constrained")
        axes = figure.subplots()
        lines, tops = [], [0.0]
        for xs, repeats in curves.values():
            columns = np.ma.masked_invalid(np.array(repeats, float)).T
            spreads: Any = [
                np.quantile(c.compressed(), (0.25, 0.5, 0.75)) if c.count() else [np.nan] * 3
                for c in columns
            ]
            low, middle, high = np.transpose(spreads)
            lines += axes.plot(xs, middle, marker="o" if len(xs) < 30 else None)
            axes.fill_between(xs, low, high, alpha=0.2, color=lines[-1].get_color())
            tops += high[high > 0].tolist()
        if up.endswith("regret") and max(tops) > 50 * min(tops[1:], default=np.inf):
            axes.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(max(tops) / 100)))
            axes.set_ylim(bottom=0)
            axes.yaxis.set_major_formatter("{x:g}")
        axes.set(xlabel=across, ylabel=up)
        axes.set_title(title, fontsize=10)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        axes.legend(lines[:12], list(curves)[:12], frameon=False)
        with writing(path) as file:
            figure.savefig(file, format=path.suffix[1:].lower())
