"""The charts of learning: what each episode earned, and how far the learner is from exact."""

from collections.abc import Iterator, Mapping
from itertools import cycle
from typing import NamedTuple

import numpy as np

from gridworld_env.render.marks import LEAST_TEXT, Area, Lines, Mark, Text
from gridworld_env.render.numerals import with_minus
from gridworld_env.render.palette import FAINT, Colour
from planners.app.explorer.learning import Learning
from planners.array_types import Floats
from planners.learners.registry import LEARNERS

_DISTINCT = "882255 117733 cc5500 0068b2 008a80 aa4499 8a7400 444444"  # all dark enough for text
COLOURS: dict[str, Colour] = {
    name: (red, green, blue)
    for name, (red, green, blue) in zip(LEARNERS, cycle(map(bytes.fromhex, _DISTINCT.split())))
}
RULE = (196, 201, 211)
POINTS = 100  # in a line; with more episodes than this, each point stands for several
RECENT = 50  # the printed reward is the mean of this many episodes, since single ones are noisy
OFF_SCALE = 0.1  # this part of the points may lie off the scale, or they would flatten the rest


class Chart(NamedTuple):
    """One number for each episode of each learner that has been run."""

    title: str
    series: dict[str, Floats]  # by the learner's name
    is_error: bool  # errors are exact, and never below zero; rewards are noisy

    def marks(self, area: Area, font: int) -> list[Mark]:
        """The title, a legend with each learner's latest number, and the lines."""
        left, top, width, height = area
        x, y = float(left), top + 1.9 * font
        marks: list[Mark] = [Text(self.title, x, top + 0.6 * font, font, anchor="start")]
        for name, numbers in self.series.items():
            latest = numbers[-1] if self.is_error else numbers[-RECENT:].mean()
            words = f"{LEARNERS[name].title} {with_minus(f'{latest:z.3g}')}"
            label = Text(words, x, y, font, COLOURS[name], "start")
            if x + label.width > left + width:
                x, y = left, y + 1.2 * font
            marks.append(label._replace(x=x, y=y))
            x += label.width + font
        upper, small = round(y + 1.1 * font), max(font * 6 // 7, LEAST_TEXT)
        box = left + 5 * small, upper, width - 5 * small, top + height - upper - font - 4
        lines = {COLOURS[name]: numbers for name, numbers in self.series.items()}
        return [*marks, *_plot(lines, box, small, self.is_error)]


def charts(runs: Mapping[str, Learning], predicts: bool) -> list[Chart]:
    """The charts of the learners of a given policy's values, or else of the learners of Q."""
    runs = {name: run for name, run in runs.items() if run.kind.predicts == predicts}
    errors = {name: np.array(run.errors) for name, run in runs.items() if run.errors}
    if predicts:
        return [Chart("Error of the values (RMS, weighted by visits)", errors, True)]
    rewards = {name: np.array(runs[name].rewards) for name in errors}
    return [
        Chart(f"Reward in each episode (mean of last {RECENT})", rewards, False),
        Chart("Exact regret of the greedy policy", errors, True),
    ]


def _plot(series: dict[Colour, Floats], box: Area, font: int, is_error: bool) -> Iterator[Mark]:
    """The axes, their labels and the lines, in the area `box`."""
    left, top, width, height = box
    bottom, episodes = top + height, max(map(len, series.values()), default=0)
    corner = left, bottom
    yield Lines(np.array([[(left, top), corner], [corner, (left + width, bottom)]]), RULE)
    yield Text(f"episode {episodes:,}", left + width, bottom + 0.8 * font, font, FAINT, "end")
    if not episodes:
        return
    lines = {colour: _thinned(numbers, episodes, is_error) for colour, numbers in series.items()}
    every = np.concatenate([means for _, means in lines.values()])
    finite = every[np.isfinite(every)]
    if is_error:
        low, high = 0.0, float(np.quantile([0, *finite], 1 - OFF_SCALE, method="higher"))
        high = high or float(finite.max(initial=0))
    else:
        low, high = float(np.quantile(finite, OFF_SCALE, method="lower")), float(finite.max())
    labels = {bottom: f"{'≤ ' if every.min() < low else ''}{low:z.3g}"}
    ceiling = top
    if every.max() == np.inf:  # infinity gets a row of its own, above the numbers
        labels[top], ceiling = "inf", top + font * 5 // 4
    if high > low:
        labels[ceiling] = f"{'≥ ' if finite.max() > high else ''}{high:z.3g}"
    for y, words in labels.items():
        yield Text(with_minus(words), left - font / 3, y, font, FAINT, "end")
    for colour, (ends, means) in lines.items():
        ys = np.where(means == np.inf, top, np.interp(means, (low, high), (bottom, ceiling)))
        ys[means <= low] = bottom
        # Each point is held over the episodes that it stands for.
        xs = left + width * np.append(0, ends) / episodes
        points = np.column_stack([np.repeat(xs, 2)[1:-1], np.repeat(ys, 2)])
        yield Lines(np.stack([points[:-1], points[1:]], axis=1), colour, max(font // 7, 2))


def _thinned(numbers: Floats, episodes: int, is_error: bool) -> tuple[Floats, Floats]:
    """The last episode of each group, and its number if `is_error`, or else the group's mean."""
    firsts = np.arange(0, len(numbers), -(-episodes // POINTS))
    ends = np.append(firsts[1:], len(numbers))
    means = np.add.reduceat(numbers, firsts) / (ends - firsts)
    return ends.astype(float), numbers[ends - 1] if is_error else means
