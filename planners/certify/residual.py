"""The proof from the Bellman residual, which is the most that one more backup changes any value.

Along any policy these changes add up, one for each step. So::

    error <= residual * (the expected discounted steps of a good policy)

With a discount, the steps are at most 1 / (1 - gamma): at gamma 0.9 the error is at most ten
residuals. That is the classic bound for a contraction. If every step has a cost, a good policy can
afford only so many steps, which gives a bound at gamma 1 too (Hansen, "Suboptimality Bounds for
Stochastic Shortest Path Problems", 2011).

It reads the model's own outcomes, and no derived model.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from planners.array_types import ROUNDING, Floats, Mask
from planners.bellman import max_over_actions, q_values
from planners.certify.routes import sure_routes
from planners.certify.verdict import Tolerance, Verdict
from planners.models.mdp import MDP

FAR_SIGHTED = 0.99  # above this gamma, costs may limit the steps more than the discount does


def largest_change(old: Floats, new: Floats) -> float:
    """The most that any value has changed. One that stays at -inf has not changed."""
    with np.errstate(invalid="ignore"):
        changes = np.abs(new - old)
    return float(changes.max() if np.isfinite(old.min()) else changes[new != old].max(initial=0))


class Backup(NamedTuple):
    """Some values, and what one more backup makes of them."""

    values: Floats
    q: Floats  # for each row
    best: Floats  # the max of `q` in each state
    change: float  # the most that `best` differs from `values`
    lowest: float  # of the values that are not -inf
    highest: float

    @classmethod
    def of(cls, mdp: MDP, values: Floats, gamma: float) -> Self:
        q = q_values(mdp, values, gamma)
        best = max_over_actions(mdp, q)
        live = values if values.min() > -np.inf else values[values != -np.inf]
        lowest, highest = (float(live.min()), float(live.max())) if live.size else (0.0, 0.0)
        return cls(values, q, best, largest_change(values, best), lowest, highest)

    @property
    def size(self) -> float:
        return max(-self.lowest, self.highest)


class ResidualProof:
    """The proof for one model, discount and tolerance.

    Attributes:
        rounding: The most that rounding does to one backup, relative to the largest value.
        cost: Every action that cannot terminate costs at least this. Only a positive cost helps.
        ceiling: The most that an episode can earn, if `cost` is given back for each of its steps.
    """

    def __init__(self, mdp: MDP, gamma: float, tolerance: Tolerance) -> None:
        self.mdp, self.gamma, self.tolerance = mdp, gamma, tolerance
        self.rounding = (mdp.longest_row + 3) * ROUNDING
        self.discounted_steps = 1 / (1 - gamma) if gamma < 1 else np.inf
        self.cost, self.ceiling = _cost_and_ceiling(mdp) if gamma > FAR_SIGHTED else (0.0, 0.0)

    @property
    def applies(self) -> bool:
        """Whether anything limits the steps: a discount, or a cost for each step."""
        return self.gamma < 1 or self.cost > 0

    def verdict(self, backup: Backup) -> Verdict:
        """Bound each error by  residual * steps,  which is at most  residual / (1 - gamma)."""
        values, mdp = backup.values, self.mdp
        residual = backup.change * (1 + 8 * ROUNDING) + self.rounding * backup.size
        if not residual < (np.inf if self.gamma < 1 else self.cost):
            return Verdict.unproven(values)
        lost = values == -np.inf  # only the graph can prove such a value
        if lost.any() and (self.gamma < 1 or not _may_never_terminate(mdp, lost)):
            return Verdict.unproven(values)
        bounds = residual * np.where(lost, 0.0, self.steps(values, residual))
        least = backup.best - np.minimum(self._slack_for_ties(residual, backup), 2 * bounds)
        tied = mdp.by_state.at_least(backup.q, least)
        return Verdict(values, bounds, self.tolerance.covers(bounds, values), tied)

    def steps(self, values: Any, loss: float) -> Any:
        """The most discounted steps of a policy that loses at most `loss` in each step.

        From a state of value v, it earns at least `v - loss * steps`, and at most
        `ceiling - cost * steps`. `values` is a number or an array.
        """
        if self.cost <= loss:
            return self.discounted_steps
        steps = np.maximum((self.ceiling - values) / (self.cost - loss), 1.0)
        return np.minimum(steps, self.discounted_steps)

    def allowance(self, lowest: float, highest: float, loss: float = 0.0) -> float:
        """The largest residual that keeps every value in this range within its tolerance.

        With a discount alone, it is the tolerance times 1 - gamma.
        """
        # Lower values allow more steps. So the least tolerance for each step is that of the lowest
        # value whose tolerance is still the absolute one.
        absolute, relative = self.tolerance
        hardest = min(max(-absolute / relative if relative else -np.inf, lowest), highest)
        return float(self.tolerance.at(abs(hardest)) / self.steps(hardest, loss))

    def least_change(self, size: float) -> float:
        """The change in a backup below which, with values of this size, sweeps gain nothing."""
        return 16 * self.rounding * size

    def _slack_for_ties(self, residual: float, backup: Backup) -> float:
        """How much worse than the best an action may be, if it is taken at every step.

        Such a policy must lose at most twice the tolerance. At gamma 1 its steps must also still
        have a cost, or it might never terminate.
        """
        loss = np.inf
        if self.gamma == 1:
            loss = min(self.cost / 2, residual * (1 + 2 * self.steps(backup.lowest, residual)))
        allowed = 2 * self.allowance(backup.lowest, backup.highest, max(loss, residual))
        return max(min(allowed, loss) - residual, 0.0)


def _may_never_terminate(mdp: MDP, states: Mask) -> bool:
    """Whether no policy is sure to terminate from any of these states."""
    leaving = mdp.row_termination + mdp.row_expectations((~states).astype(float))
    is_closed = not mdp.max_by_state(leaving)[states].any()  # the usual case, and quick to see
    return is_closed or bool(sure_routes(mdp)[0].cut_off[states].all())


def _cost_and_ceiling(mdp: MDP) -> tuple[float, float]:
    rewards, ends = mdp.row_rewards, mdp.row_termination > 0
    cost = -float(rewards.max(where=~ends, initial=-np.inf))
    if cost <= 0:
        return 0.0, 0.0
    if cost == np.inf:  # every action can terminate, so any cost will do
        cost = float(np.abs(rewards).max()) or 1.0
    rows = np.flatnonzero(ends)
    with np.errstate(over="ignore"):
        prizes = (rewards.take(rows) + cost) / mdp.row_termination.take(rows)
    return cost, float(prizes.max(initial=0))
