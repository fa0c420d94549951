"""The proof of an average reward.

Shaping rewards by any function h, to  r + E[h(next)] - h(s),  changes no policy's gain, since the
added terms cancel along the way. And a gain is an average of rewards. So no policy gains more than
the largest shaped reward, and none gains less than the least that it collects. These are known
as the Odoni bounds.

A policy here is a row of the model for each state.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from planners.array_types import ROUNDING, Floats, Ints, Mask
from planners.models.mdp import MDP
from planners.numerics.graphs import leading_to, merged_rows, without_dead_ends


class Endless(NamedTuple):
    """A model as the average reward sees it: to terminate is to stay in a terminal state for ever.

    The solver borrows it. Its rows are the source's own, self-loops included. It only leaves out
    states that no kept row leads to, so each policy has the same gain in the states that are kept.
    """

    mdp: MDP  # none of its outcomes is terminated
    states: Ints  # their numbers in the source; one past its last is an added terminal state

    @classmethod
    def of(cls, source: MDP) -> Self:
        """All of the model but its walls, in which no episode starts and none arrives."""
        mdp = source
        if source.can_terminate:
            mdp = MDP.from_arrays(*source.to_arrays(layout="sas", dense=False), layout="sas")
        is_wall = np.append(source.kinds.unreachable, False)
        return cls(mdp, np.arange(mdp.n_states)).among(~is_wall[mdp.row_states])

    def avoiding(self, states: Mask) -> Self:
        """The states and rows by which the agent can be sure never to enter one of `states`."""
        mdp, every_row = self.mdp, np.ones(self.mdp.n_rows, bool)
        outside = ~states[mdp.row_states]
        return self.among(
            without_dead_ends(mdp.row_transitions, mdp.row_states, every_row, outside)
        )

    def among(self, rows: Mask) -> Self:
        """Only these rows, and the states that have one. They may lead to no other state."""
        if rows.all():
            return self
        mdp, index = self.mdp, np.flatnonzero(rows)
        kept = mdp.by_state.reduce(np.maximum, rows)
        number = (kept.cumsum() - 1).astype(np.uint32)
        slots = number[mdp.row_states[index]] * np.intp(mdp.n_actions) + mdp.action_of(index)
        renumbered = replace(mdp, next_state=number[mdp.next_state], n_states=int(kept.sum()))
        return type(self)(renumbered.taking_rows(index, slots=slots), self.states[kept])


class Gap(NamedTuple):
    """Two states whose best gains differ, each with an estimate of it."""

    poor: int
    rich: int
    poor_gain: float
    rich_gain: float


@dataclass(frozen=True, eq=False)
class GainBracket:
    """Two rewards for each row. A policy's true gain lies between its gains under the two."""

    mdp: MDP
    low: Floats
    high: Floats

    def shaped(self, low_by: Floats, high_by: Floats) -> Self:
        """Each side shaped by its own function, with the rounding counted against it."""
        low, low_error = self._shaped(self.low, low_by)
        high, high_error = self._shaped(self.high, high_by)
        return replace(self, low=low - low_error, high=high + high_error)

    def _shaped(self, rewards: Floats, by: Floats) -> tuple[Floats, Floats]:
        """The shaped rewards, and a bound on the rounding of each."""
        by = by - by.max()  # none is above 0, so the size of a mean is the mean of the sizes
        later, now = self.mdp.row_expectations(by), by[self.mdp.row_states]
        # A term each for the mean and for the scaling of its row, and a few for the other sums.
        terms = 2 * self.mdp.longest_row + 6
        return rewards + (later - now), terms * ROUNDING * (np.abs(rewards) - later - now)

    def gain(self, policy: Ints) -> tuple[float, float]:
        """A number, and how far from it the best gain and that of `policy` can be in any state."""
        least, most = float(self.low[policy].min()), float(self.high.max())
        return (least + most) / 2, (most - least) / 2 + 4 * ROUNDING * max(abs(least), abs(most))

    def gap(self, policy: Ints) -> Gap | None:
        """A state that can reach only low rewards, and one where `policy` meets only high ones."""
        mdp = self.mdp
        most, least = mdp.max_by_state(self.high), self.low[policy]
        bottom, top = most.min(), least.max()
        if top <= bottom:
            return None
        third = (top - bottom) / 3
        graph = merged_rows(mdp.row_transitions, mdp.state_rows)
        poor = ~leading_to(graph, most > bottom + third)
        rich = ~leading_to(mdp.row_transitions[policy], least < top - third)
        if not (poor.any() and rich.any()):
            return None
        one, other = int(poor.argmax()), int(rich.argmax())
        return Gap(one, other, float(most[one]), float(least[other]))
