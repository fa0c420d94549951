"""The charts of learning: what each episode earned, and how far the learner is from exact."""

from collections.abc import Iterator, Mapping
from itertools import cycle
from typing import NamedTuple

import numpy as np

from gridworld_env.render.marks import Area, Lines, Mark, text
from gridworld_env.render.numerals import with_minus
from gridworld_env.render.palette import FAINT, RULE, Colour
from planners.app.explorer.learning import Learning
from planners.array_types import Floats
from planners.learners.registry import LEARNERS

_DISTINCT = "882255 117733 cc5500 0068b2 008a80 aa4499 8a7400 444444"  # all dark enough for text
COLOURS: dict[str, Colour] = {
    name: (red, green, blue)
    for name, (red, green, blue) in zip(LEARNERS, cycle(map(bytes.fromhex, _DISTINCT.split())))
}
POINTS = 200  # the most in a line
RECENT = 20  # a reward is drawn as the mean of this many episodes, since single ones are noisy
OFF_SCALE = 0.1  # this part of the points may lie off the scale, or they would flatten the rest
HEADROOM = 1.25  # above the usual errors, so that an infinite one stands apart from them


class Chart(NamedTuple):
    """One number for each episode of each learner that has been run."""

    title: str
    series: dict[str, Floats]  # by the learner's name
    is_error: bool  # an error is never below zero, and may be infinite

    def marks(self, area: Area, font: int) -> Iterator[Mark]:
        """The title, a legend with each learner's latest number, and the lines."""
        left, top, width, _ = area
        x, y = float(left), top + 2.1 * font
        yield text(self.title, x, top + 0.7 * font, font, anchor="start").within(width)
        for name, numbers in self.series.items():
            words = f"{LEARNERS[name].title} {with_minus(f'{numbers[-1]:z.3g}')}"
            if x + text(words, x, y, font).width > left + width:
                x, y = left, y + 1.2 * font
            yield (label := text(words, x, y, font, COLOURS[name], "start"))
            x += label.width + font
        yield from self._plot(left + 4.6 * font, y + 1.3 * font, area, font)

    def _plot(self, left: float, top: float, area: Area, font: int) -> Iterator[Mark]:
        """The axes, their labels and the lines, from (left, top) to the far corner of the area."""
        right, bottom = area[0] + area[2], area[1] + area[3] - 2 * font
        yield Lines(np.array([[(left, y), (right, y)] for y in (top, bottom)]), RULE)
        if not (episodes := max(map(len, self.series.values()), default=0)):
            yield text("No episode has ended.", (left + right) / 2, (top + bottom) / 2, font, FAINT)
            return
        yield text(f"episode {episodes:,}", right, bottom + font, font, FAINT, "end")
        every = np.concatenate([*self.series.values()])
        finite = every[np.isfinite(every)]
        if self.is_error:
            low, high = 0.0, np.quantile([0, *finite], 1 - OFF_SCALE, method="higher")
            high = HEADROOM * (high or finite.max(initial=0))
        else:
            low, high = np.quantile(finite, OFF_SCALE, method="lower"), finite.max()
        high = high if high > low else low + 1
        labels = {top: f"{high:z.3g}", top + font: "or more" * bool(every.max() > high)}
        labels |= {bottom: f"{low:z.3g}", bottom + font: "or less" * bool(every.min() < low)}
        for y, words in labels.items():
            yield text(with_minus(words), left - font / 2, y, font, FAINT, "end").within(4.1 * font)
        for name, numbers in self.series.items():
            ends = np.unique(np.linspace(0, len(numbers), POINTS).round().astype(int))
            ys = np.interp(numbers[np.maximum(ends - 1, 0)], (low, high), (bottom, top))
            points = np.column_stack([left + (right - left) * ends / episodes, ys])
            yield Lines(np.stack([points[:-1], points[1:]], axis=1), COLOURS[name], 2)


def charts(runs: Mapping[str, Learning], predicts: bool) -> list[Chart]:
    """The charts of the learners of a given policy's values, or else of the learners of Q."""
    runs = {name: run for name, run in runs.items() if run.kind.predicts == predicts}
    errors = {name: np.array(run.errors) for name, run in runs.items() if run.errors}
    if predicts:
        return [Chart("Error of the values (RMS)", errors, True)]
    rewards = {name: _recent_means(runs[name].rewards) for name in errors}
    return [
        Chart(f"Reward (mean of the last {RECENT} episodes)", rewards, False),
        Chart("Exact regret of the greedy policy", errors, True),
    ]


def _recent_means(numbers: list[float]) -> Floats:
    sums = np.convolve(numbers, np.ones(RECENT))[: len(numbers)]
    return np.asarray(sums / np.minimum(np.arange(len(numbers)) + 1, RECENT))
