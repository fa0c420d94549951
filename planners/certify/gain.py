"""The proof of an average reward.

Shaping rewards by any function h, to  r + E[h(next)] - h(s),  changes no policy's gain, since the
added terms cancel along the way. And a gain is an average of rewards. So no policy gains more than
the largest shaped reward, and none gains less than the least that it collects. These are known
as the Odoni bounds.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from planners.array_types import ROUNDING, Floats, Ints
from planners.models.endless import Endless, best_of
from planners.numerics.graphs import leading_to


class Gap(NamedTuple):
    """Two states whose best gains differ, each with an estimate of it."""

    poor: int
    rich: int
    poor_gain: float
    rich_gain: float


@dataclass(frozen=True, eq=False)
class GainBracket:
    """Two tables of rewards. A policy's true gain lies between its gains under the two."""

    model: Endless
    low: Floats  # (states, actions) rewards; -inf where a state lacks the action
    high: Floats

    def shaped(self, low_by: Floats, high_by: Floats) -> Self:
        """Each side shaped by its own function, with the rounding counted against it."""
        low, low_error = self._shaped(self.low, low_by)
        same = self.high is self.low and high_by is low_by
        high, high_error = (low, low_error) if same else self._shaped(self.high, high_by)
        return replace(self, low=low - low_error, high=high + high_error)

    def _shaped(self, rewards: Floats, by: Floats) -> tuple[Floats, Floats]:
        """The shaped rewards, and a bound on the rounding of each."""
        by = by - by.max()  # none is above 0, so the size of a mean is the mean of the sizes
        later, now = self.model.expected(by), by[:, None]
        size = np.abs(rewards, where=rewards > -np.inf, out=np.zeros(rewards.shape)) - later - now
        # A term each for the mean and for the scaling of its row, and a few for the other sums.
        terms = 2 * int(self.model.source.row_lengths.max()) + 6
        return rewards + (later - now), terms * ROUNDING * size

    def gain(self, policy: Ints) -> tuple[float, float]:
        """A number, and how far from it the best gain and that of `policy` can be in any state."""
        least, most = float(self._collected(policy).min()), float(self.high.max())
        return (least + most) / 2, (most - least) / 2 + 4 * ROUNDING * max(abs(least), abs(most))

    def gap(self, policy: Ints) -> Gap | None:
        """A state that can reach only low rewards, and one where `policy` meets only high ones."""
        most, least = best_of(self.high), self._collected(policy)
        bottom, top = most.min(), least.max()
        if top <= bottom:
            return None
        third = (top - bottom) / 3
        poor = ~leading_to(self.model.graph, most > bottom + third)
        rich = ~leading_to(self.model.under(policy), least < top - third)
        if not (poor.any() and rich.any()):
            return None
        one, other = int(poor.argmax()), int(rich.argmax())
        return Gap(one, other, float(most[one]), float(least[other]))

    def _collected(self, policy: Ints) -> Floats:
        return self.low[np.arange(len(policy)), policy]
