"""The proof from the Bellman residual, which is the most that one more backup changes any value.

Along any policy these changes add up, one for each step. So::

    error <= residual * (the expected discounted steps of a good policy)

With a discount, the steps are at most 1 / (1 - gamma): at gamma 0.9 the error is at most ten
residuals. That is the classic bound for a contraction. If every step has a cost, a good policy can
afford only so many steps, which gives a bound at gamma 1 too (Hansen, "Suboptimality Bounds for
Stochastic Shortest Path Problems", 2011).
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from planners.array_types import ROUNDING, Floats, Ints
from planners.bellman import q_values_by_loops
from planners.certify.tolerance import Tolerance
from planners.certify.verdict import Verdict
from planners.engine import loops
from planners.models.mdp import MDP
from planners.numerics.jit import U

FAR_SIGHTED = 0.99  # above this gamma, costs may limit the steps more than the discount does


class BackupResult(NamedTuple):
    """Some values, and what one more backup makes of them."""

    values: Floats
    q: Floats  # for each row
    best: Floats  # the max of `q` in each state
    change: float  # the most that `best` differs from `values`
    lowest: float  # of the finite values
    highest: float

    @classmethod
    def of(
        cls,
        mdp: MDP,
        values: Floats,
        gamma: float,
        q_of: Callable[[MDP, Floats, float], Floats] = q_values_by_loops,
    ) -> Self:
        """`q_of` is either of the forms of the expectation in `bellman.py`."""
        q, best = q_of(mdp, values, gamma), np.empty(len(values))
        changes, lows, highs = zip(*loops.in_halves(_compare, mdp, values, q, best), strict=True)
        return cls(values, q, best, max(changes), min(lows), max(highs))

    @property
    def size(self) -> float:
        return max(-self.lowest, self.highest, 0.0)


class ResidualProof:
    """The proof for one model, discount and tolerance.

    Attributes:
        rounding: The most that rounding does to one backup, relative to the largest value.
        cost: Every action that cannot terminate costs at least this. Only a positive cost helps.
        ceiling: The most that an episode can earn, if `cost` is given back for each of its steps.
    """

    def __init__(
        self, mdp: MDP, gamma: float, tolerance: Tolerance, examples: Ints | None = None
    ) -> None:
        """`examples` are states that stand for all the others, which saves reading them all."""
        self.mdp, self.gamma, self.tolerance = mdp, gamma, tolerance
        self.rounding = (mdp.longest_row + 3) * ROUNDING
        self.discounted_steps = 1 / (1 - gamma) if gamma < 1 else np.inf
        self.cost = self.ceiling = 0.0
        if examples is None and (gamma == 1 or (gamma > FAR_SIGHTED and mdp.can_terminate)):
            examples = np.arange(mdp.n_states, dtype=np.uint32)
        if examples is not None:
            self.cost, self.ceiling = loops.run(_cost_and_ceiling, mdp, examples)

    @property
    def applies(self) -> bool:
        """Whether anything limits the steps: a discount, or a cost for each step."""
        return self.gamma < 1 or self.cost > 0

    def steps(self, value: float, loss: float) -> float:
        """The most discounted steps of a policy that, from a state of this value, loses at most
        `loss` against the values in each step. It earns at least `value - loss * steps`, and at
        most `ceiling - cost * steps`."""
        if self.cost <= loss:
            return self.discounted_steps
        return min(self.discounted_steps, max((self.ceiling - value) / (self.cost - loss), 1))

    def allowance(self, lowest: float, highest: float, loss: float = 0.0) -> float:
        """The largest residual that keeps every value in this range within its tolerance.

        With a discount alone, it is the tolerance times 1 - gamma.
        """
        # Only one value needs checking: the one with the least tolerance for each of its steps.
        hardest = min(max(-self.tolerance.relative_from, lowest), highest)
        return self.tolerance.at(abs(hardest)) / self.steps(hardest, loss)

    def verdict(self, backup: BackupResult) -> Verdict:
        """Bound each error by  residual * steps,  which is at most  residual / (1 - gamma).

        For a value of -inf, this checks only that the backup gives -inf too. The caller must prove
        such a value from the model's graph.
        """
        values, lowest, highest = backup.values, backup.lowest, backup.highest
        residual = backup.change * (1 + 8 * ROUNDING) + self.rounding * backup.size
        if not residual < np.inf or (self.gamma == 1 and residual >= self.cost):
            return Verdict.unproven(values)
        if lowest > highest:  # no value is finite
            lowest = highest = 0.0
        # With a discount alone, this is:  residual / (1 - gamma) <= tolerance.
        holds = residual <= self.allowance(lowest, highest, residual)

        bounds, tied = np.empty(len(values)), np.empty(len(backup.q), bool)
        limits = self.discounted_steps, self.ceiling, self.cost - residual
        slack = self._slack_for_ties(residual, lowest, highest)
        arguments = values, backup.q, backup.best, residual, limits, slack
        loops.run(_bounds_and_ties, self.mdp, *arguments, bounds, tied)
        return Verdict(values, bounds, holds, tied)

    def _slack_for_ties(self, residual: float, lowest: float, highest: float) -> float:
        """How much worse than the best an action may be, if it is taken at every step.

        Such a policy must lose at most twice the tolerance. At gamma 1 its steps must also still
        have a cost, or it might never terminate.
        """
        loss = np.inf
        if self.gamma == 1:
            loss = min(self.cost / 2, residual * (1 + 2 * self.steps(lowest, residual)))
        return max(
            min(2 * self.allowance(lowest, highest, max(loss, residual)), loss) - residual, 0.0
        )

    def least_change(self, size: float) -> float:
        """The change in a backup below which, with values of this size, sweeps gain nothing."""
        return 16 * self.rounding * size


def _compare(
    model: Any, values: Any, q: Any, best: Any, begin: int, end: int
) -> tuple[float, float, float]:
    """Fill `best`. Return the largest change, and the lowest and highest finite values."""
    state_rows, change, lowest, highest = model[0], 0.0, np.inf, -np.inf
    for state in range(U(begin), U(end)):
        value, most = values[state], -np.inf
        for row in range(U(state_rows[state]), U(state_rows[state + U(1)])):
            most = q[row] if q[row] > most else most
        best[state] = most
        if value == most == -np.inf:
            continue
        gap = abs(most - value)
        if not gap <= change:
            change = gap if gap > change else np.inf  # a NaN counts as an infinite change
        lowest = value if value < lowest else lowest
        highest = value if value > highest else highest
    return change, lowest, highest


def _bounds_and_ties(
    model: Any,
    values: Any,
    q: Any,
    best: Any,
    residual: float,
    limits: Any,
    slack: float,
    bounds: Any,
    tied: Any,
) -> None:
    """Bound each state's error by the residual times its `steps`, and mark the rows that tie."""
    state_rows, (discounted_steps, ceiling, net_cost) = model[0], limits
    for state in range(len(values)):
        steps = discounted_steps if values[state] > -np.inf else 0.0
        if net_cost > 0:
            steps = min(steps, max((ceiling - values[state]) / net_cost, 1.0))
        bounds[state] = residual * steps
        least = best[state] - min(slack, 2 * residual * steps)
        for row in range(U(state_rows[state]), U(state_rows[state + 1])):
            tied[row] = q[row] >= least


def _cost_and_ceiling(model: Any, states: Any) -> tuple[float, float]:
    """A first pass finds the cost, and a second pass finds the ceiling, which depends on it."""
    state_rows, first, probs, _, reward, terminated = model
    cost, ceiling, largest = np.inf, 0.0, 0.0
    for is_first_pass in (True, False):
        for state in states:
            skipped = U(first[state_rows[state]] if len(probs) < len(reward) else 0)
            for row in range(U(state_rows[state]), U(state_rows[state + U(1)])):
                expected = size = termination = 0.0
                for at in range(U(first[row]), U(first[row + U(1)])):
                    expected += probs[at - skipped] * reward[at]
                    size += probs[at - skipped] * abs(reward[at])
                    termination += probs[at - skipped] if terminated[at] else 0.0
                if termination == 0:
                    if expected >= -8 * ROUNDING * size:  # terms that cancel are no cost
                        return 0.0, 0.0
                    cost = min(cost, -expected)
                elif is_first_pass:
                    largest = max(largest, abs(expected))
                else:
                    ceiling = max(ceiling, (expected + cost) / termination)
        if cost == np.inf:  # every action can terminate, so any cost will do
            cost = largest if largest > 0 else 1.0
    return cost, ceiling
