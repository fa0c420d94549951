"""What every solver shares: where to start, and how values become a proven `Solution`."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from planners.array_types import Floats, Ints, Mask
from planners.bellman import max_over_actions, q_values
from planners.certify.choices import Choices
from planners.certify.collapsed import OTHER_QUESTIONS
from planners.certify.residual import Backup, ResidualProof
from planners.certify.routes import Routes, sure_routes
from planners.certify.verdict import Tolerance, Verdict
from planners.checks import ModelError, NotConverged
from planners.engine.evaluation import policy_values
from planners.engine.margins import MarginSearch
from planners.engine.ties import has_choice, soonest, toward_termination
from planners.models.mdp import MDP
from planners.models.policies import Rule
from planners.numerics import jit
from planners.solution import Solution, largest
from planners.ties import TIE

FINEST = 1e-13  # the fraction of a value below which rounding rules out any proof
SMALL_MODELS_ERROR = 1e-8  # more digits cost them little, and keep the last printed one right


class Attempt(NamedTuple):
    """How far a method got."""

    verdict: Verdict
    iterations: int
    policy: Ints | None = None  # a row for each state, if the method has broken the ties itself


class Problem:
    """A model, a discount and a tolerance, and what has been worked out about them so far."""

    def __init__(self, source: MDP, gamma: float | None, tol: float | None) -> None:
        jit.expect(source.is_large)
        self.source, self.mdp = source, source.with_terminations()
        self.gamma, self.tolerance = source.discount(gamma), Tolerance.of(tol)
        # The fraction of the tolerance that `solve` aims for.
        self.aim = 1.0 if source.is_large else min(SMALL_MODELS_ERROR / self.tolerance.absolute, 1)

    @cached_property
    def residual_proof(self) -> ResidualProof:
        return ResidualProof(self.mdp, self.gamma, self.tolerance)

    @cached_property
    def choices(self) -> Choices:
        return Choices.of(self.mdp, self.gamma)

    @cached_property
    def margins(self) -> MarginSearch:
        return MarginSearch(self.mdp, self.choices, self.gamma, self.tolerance)

    @property
    def has_discount_or_cost(self) -> bool:
        """Whether there is a discount, or a cost for every step that cannot terminate."""
        return self.gamma < 1 or self.residual_proof.applies

    @cached_property
    def sure_routes(self) -> tuple[Routes, Mask]:
        """At gamma 1: the routes that surely terminate or reach a free cycle, and their rows."""
        if self.has_discount_or_cost:
            return sure_routes(self.mdp)
        return self.margins.collapsed.routes, self.margins.collapsed.safe

    # Where to start.

    def first_values(self, initial: ArrayLike | None) -> Floats:
        """The given values, or zeros. A value of -inf would never change, so it starts at 0 too."""
        values = self.mdp.checked_values(initial, self.gamma)
        return np.where(values == -np.inf, 0.0, values)

    def first_policy(self, initial: Rule | None) -> Ints:
        """The given actions, or each state's first. A stochastic policy is improved once."""
        mdp = self.mdp
        if initial is None:
            return mdp.action_of(mdp.state_rows[:-1])
        if initial.ndim == 1:
            return initial.astype(np.intp)
        q = q_values(mdp, policy_values(mdp, initial, self.gamma), self.gamma)
        is_greedy = mdp.by_state.at_least(q, max_over_actions(mdp, q))
        return mdp.action_of(toward_termination(mdp, is_greedy))

    # The proof, and the result.

    def proven_solution(self, values: Floats, iterations: int, method: str) -> Solution | None:
        """The solution with these values, if each is proven to be within its tolerance."""
        verdict = self.verdict(self._with_infinities(values))
        return self.solution(Attempt(verdict, iterations), method) if verdict.holds else None

    def _with_infinities(self, values: Floats) -> Floats:
        """At gamma 1, a state that cannot be sure to terminate or stay for free is worth -inf."""
        return values if self.gamma < 1 else np.where(self.sure_routes[0].cut_off, -np.inf, values)

    def verdict(self, values: Floats, backup: Backup | None = None) -> Verdict:
        """Prove `values` by their residual if that is enough, and otherwise by margins."""
        if self.has_discount_or_cost:
            proof = self.residual_proof
            backup = backup or Backup.of(self.mdp, values, self.gamma)
            verdict = proof.verdict(backup)
            # The proof by margins is slow, so it waits until more sweeps could not help.
            rounding = proof.least_change(backup.size) + 4 * TIE * backup.size
            if verdict.holds or not backup.change <= rounding < np.inf:
                return verdict
        return self.margins.verdict(values)

    def solution(self, attempt: Attempt, method: str) -> Solution:
        """The solution for a verdict that holds."""
        (verdict, iterations, policy), mdp = attempt, self.mdp
        values = verdict.values
        lost = values == -np.inf
        if lost.any() and not values[~lost].any() and (lost | self.source.kinds.terminal).all():
            raise ModelError(
                f"at gamma 1 every state, such as {mdp.place(int(lost.argmax()))}, may never reach "
                "a terminal state and pays a cost at each step, so no policy is better than "
                "another. Check that a terminal state can be reached. For a different question, "
                "use the average reward, a gamma under 1, or",
                ("horizon",),
            )
        actions = mdp.action_of(self._break_ties(verdict) if policy is None else policy)
        return Solution(
            values, actions, verdict.bounds, self.gamma, iterations, method, self.source
        )

    def _break_ties(self, verdict: Verdict) -> Ints:
        if self.gamma < 1 or not has_choice(self.mdp, verdict.tied):
            return toward_termination(self.mdp, verdict.tied, verdict.staying)
        return soonest(self.mdp, 1, self.choices, verdict, may_circle=verdict.staying is not None)

    # The errors.

    def iteration_limit_error(self, values: Floats, reason: str) -> NotConverged:
        """The error for a solver that reached its limit."""
        self._check_tolerance(values)
        bound = self.verdict(self._with_infinities(values)).bounds.max()
        return NotConverged(
            f"{reason} with an error bound of {bound:.3g}, above the tolerance; use "
            "planners.solve, or raise",
            ("max_iterations",),
        )

    def rounding_limit_error(self, values: Floats, advice: str = "") -> NotConverged:
        """The error for values that more iterations would not change, and that have no proof."""
        self._check_tolerance(values)
        with np.errstate(all="ignore"):
            best = max_over_actions(self.mdp, q_values(self.mdp, values, self.gamma))
            misses = np.where(
                best == values, 0, np.abs(best - values) / self.tolerance.for_each(values)
            )
        return NotConverged(
            "rounding hides whether the values are within the tolerance. Around "
            f"{self.mdp.place(int(misses.argmax()))}, a good policy may stay almost for ever, or "
            f"huge rewards may cancel; {advice or OTHER_QUESTIONS}",
            () if advice else ("horizon",),
        )

    def _check_tolerance(self, values: Floats) -> None:
        """Raise if no method could prove values of this size to within the tolerance."""
        size = largest(values)
        if self.tolerance.at(size) < FINEST * size:
            raise NotConverged(
                f"a tolerance of {self.tolerance.absolute:g} is finer than rounding allows for "
                f"values as large as {size:.3g}; raise",
                ("tol",),
            )
