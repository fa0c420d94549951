"""A model with its end components merged, on which the proof by margins works at any gamma.

An *end component* is a set of states in which the agent can stay for ever and get from each state
to every other. If that costs nothing, Bellman's equation has many solutions there. With each such
set merged into one state it has only one (Haddad and Monmege, "Interval Iteration Algorithm for
MDPs and IMDPs", 2018).

Like `Choices`, this is valid only for the max over actions.
"""

from collections.abc import Callable

import numpy as np

from planners.array_types import Floats, Ints, Mask
from planners.certify.choices import STOP, Choices
from planners.certify.routes import sure_routes
from planners.certify.verdict import Tolerance, Verdict
from planners.checks import ModelError
from planners.models.mdp import MDP

CANCELS = 1e-13  # a step's gain counts as none below this fraction of the sums that it is part of
OTHER_QUESTIONS = "for a different question that has an answer, use a gamma under 1, or"


class Collapsed:
    """Any model, reduced to one in which every cycle loses and every state can terminate.

    Args:
        mdp: The model.
        whole: The same, from `Choices.of`.
        gamma: The discount.
        find_potential: Given the rows that can circle, it finds the most that each state can gather
            on them. That is only a hint, which tells which cycles have rewards that cancel.

    Attributes:
        model: The reduced model. It has a state for each end component.
        labels: The state of `model` for each state of the MDP.
        inner: The rows that keep the agent inside its end component, at no loss.
        free: Those of them that can circle with no reward at all.
        staying: The states that have a free row, in which staying for ever is worth 0.
        potential: How values differ inside a component, which is 0 unless rewards cancel.
        stranded: The states that are worth -inf: they cannot be sure to terminate, or to stay.
        safe: The rows that never lead from another state to those.

    Raises:
        ModelError: If a cycle's rewards cancel, and the agent cannot be sure to leave it.
    """

    def __init__(
        self, mdp: MDP, whole: Choices, gamma: float, find_potential: Callable[[Choices], Floats]
    ) -> None:
        self.mdp, self.whole = mdp, whole
        self.labels, self.free = whole.end_components(whole.reward == 0)
        self.free |= whole.stays
        self.inner, self.staying = self.free.copy(), whole.has_any(self.free)
        self.potential, self._may_earn = np.zeros(mdp.n_states), np.zeros(mdp.n_states, bool)
        self._add_cancelling_cycles(find_potential)
        # With a discount, every state is as good as terminal.
        self.routes, self.safe = sure_routes(mdp, self.staying | (gamma < 1))
        self.stranded = self.routes.cut_off
        self._check_cancelling(self.stranded)
        self.model = self._merged()

    def _add_cancelling_cycles(self, find_potential: Callable[[Choices], Floats]) -> None:
        whole = self.whole
        if not ((whole.reward > 0) & (whole.moves.termination == 0)).any():
            return
        cycles = whole.only(whole.end_components(np.ones(len(whole.reward), bool))[1])
        if not (cycles.reward > 0).any():
            return
        # Shaping by any potential keeps each cycle's total. So rows that it makes free do cancel.
        potential = find_potential(cycles)
        gain, noise = cycles.advantage(potential)[0], 4 * CANCELS * cycles.magnitude(potential)
        self._may_earn[cycles.owner[~(gain <= noise)]] = True  # a right potential leaves no gain
        is_free = np.abs(gain) <= noise
        labels, inside = cycles.end_components(is_free | self.free[cycles.origin])
        if cycles.reward[inside].any():
            self.inner[cycles.origin[inside]] = True
            self.labels, self.potential = labels, potential

    def _merged(self) -> Choices:
        """Staying in a component becomes a way to stop. A stranded state can only stop."""
        whole = self.whole
        if not ((self.inner & ~whole.stays).any() or self.stranded.any()):
            return whole
        rows = whole.only(self.safe & ~self.inner & ~self.stranded.take(whole.owner))
        rows = rows.with_stops(np.flatnonzero(self.staying | self.stranded))
        if self.potential.any():
            rows = rows.with_rewards(rows.advantage(self.potential)[0])
        return rows.merged(self.labels)

    def _check_cancelling(self, not_above_zero: Mask) -> None:
        """Raise if rewards cancel round a cycle, unless leaving that cycle is always better."""
        paying = self.whole.owner[self.inner & (self.whole.reward != 0)]
        if (suspects := np.isin(self.labels, self.labels[paying]) & not_above_zero).any():
            raise ModelError(
                f"at gamma 1, {self.mdp.place(int(suspects.argmax()))} is on a best cycle whose "
                f"rewards cancel, so their total has no limit; {OTHER_QUESTIONS}",
                ("horizon",),
            )

    def highest(self, numbers: Floats) -> Floats:
        """From a number for each state of the MDP to the highest in each component."""
        tops = np.full(self.model.size, -np.inf)
        np.maximum.at(tops, self.labels, numbers)
        return tops

    def gathered(self, values: Floats) -> Floats:
        """From the values of the MDP to those of `model`."""
        return self.highest(np.where(self.stranded, 0.0, values) - self.potential)

    def spread(self, values: Floats) -> Floats:
        """From the values of `model` to those of the MDP."""
        return np.where(self.stranded, -np.inf, values[self.labels] + self.potential)

    def chain_under(self, policy: Ints) -> Choices:
        """The model with only one row of the MDP for each state. Circling for free is a stop."""
        chain = self.whole.only(policy)
        idle = chain.end_components(chain.reward == 0)[1] | self.stranded
        return chain.only(~idle).with_stops(np.flatnonzero(idle))

    def fits(self, values: Floats) -> bool:
        """Whether the values are -inf in the stranded states, and finite in the others.

        No margin checks the cycles of stranded states, so the potential must show that they lose.
        """
        is_lost = (values == -np.inf) & ~self._may_earn
        return bool(np.where(self.stranded, is_lost, np.isfinite(values)).all())

    def verdict(self, values: Floats, tolerance: Tolerance, bounds: Floats, tied: Mask) -> Verdict:
        """The MDP's verdict, from the bounds and tied rows of `gathered(values)` in `model`."""
        live = ~self.stranded
        bounds, spread = bounds[self.labels], self.spread(self.gathered(values))[live]
        bounds[live] += np.abs(spread - values[live]) + 4 * np.spacing(np.abs(spread))
        if not (self.fits(values) and tolerance.covers(bounds, values)):
            return Verdict(values, bounds, False)
        self._check_cancelling(values <= bounds)
        if self.model is self.whole:  # nothing was merged, so every policy of these terminates
            return Verdict(values, bounds, True, tied)
        origins, owner = self.model.origin, self.whole.owner
        staying = self.staying & self.model.has_any(tied & (origins == STOP))[self.labels]
        # A row that never leaves its state is no way to reach the exit of its component.
        rows = self.inner & (~self.whole.stays | staying.take(owner)) | self.stranded.take(owner)
        rows[origins[tied & (origins != STOP)]] = True
        return Verdict(values, bounds, True, rows, staying)
