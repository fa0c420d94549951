"""What every solver shares: where to start, when to stop, and how values become a `Solution`."""

from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from planners import progress
from planners.array_types import Floats, Ints, Mask
from planners.bellman import checked_values, max_over_actions, q_values
from planners.certify.choices import Choices
from planners.certify.residual import BackupResult, ResidualProof
from planners.certify.routes import Routes, sure_routes
from planners.certify.tolerance import Tolerance
from planners.certify.verdict import Verdict
from planners.checks import ModelError, NotConverged
from planners.engine.collapsed import Collapsed
from planners.engine.end_components import OTHER_QUESTIONS
from planners.engine.evaluation import policy_values
from planners.engine.ties import first_tied, has_choice, soonest, toward_termination
from planners.models.mdp import MDP
from planners.models.policies import Rule
from planners.numerics import jit
from planners.solution import Solution, largest

TINY = 100  # states, under which a dense solve is quicker than interpreted sweeps
QUICK_STEPS = 150  # of the quick evaluations on a small model; few models need more
FINEST = 1e-13  # the fraction of a value below which rounding rules out any proof


class Attempt(NamedTuple):
    """How far a method got."""

    verdict: Verdict
    iterations: int
    policy: Ints | None = None  # a row for each state, if the method has broken the ties itself


class Problem:
    """A model, a discount and a tolerance, and what has been worked out about them so far."""

    def __init__(self, source: MDP, gamma: float | None, tol: float | None) -> None:
        jit.begin_job()
        self.source, self.mdp = source, source.with_terminations()
        self.gamma, self.tolerance = source.discount(gamma), Tolerance.of(tol)
        self.is_large = source.n_states >= jit.LARGE
        # A state that rules out convergence while it changes by this much, which saves most checks.
        self._still_changing = 0, np.inf
        # The fraction of the tolerance to aim for. More digits cost a small model little, and keep
        # the last one that is printed right.
        wanted = np.inf if self.is_large else 1e-10 if source.n_states < TINY else 1e-8
        self.aim = min(wanted / self.tolerance.absolute, 1.0)

    @cached_property
    def residual_proof(self) -> ResidualProof:
        return ResidualProof(self.mdp, self.gamma, self.tolerance)

    @cached_property
    def choices(self) -> Choices:
        choices = Choices.of(self.mdp, self.gamma)
        # Where waiting is free, quick evaluations either succeed soon or not at all.
        choices.moves.quick_steps = QUICK_STEPS if self.has_discount_or_cost else QUICK_STEPS // 4
        return choices

    @cached_property
    def collapsed(self) -> Collapsed:
        return Collapsed(self.mdp, self.choices, self.gamma, self.tolerance)

    @property
    def has_discount_or_cost(self) -> bool:
        """Whether there is a discount, or a cost for every step that cannot terminate."""
        return self.gamma < 1 or self.residual_proof.applies

    @cached_property
    def has_free_cycles(self) -> bool:
        """Whether, at gamma 1, the agent can circle somewhere for ever and lose nothing."""
        return not self.has_discount_or_cost and bool(self.collapsed.components.inner.any())

    # Where to start.

    @cached_property
    def _sure_routes(self) -> tuple[Routes, Mask]:
        """At gamma 1: the routes that surely terminate or reach a free cycle, and their rows."""
        if self.has_discount_or_cost:
            return sure_routes(self.mdp)
        return self.collapsed.routes, self.collapsed.safe

    def first_values(self, initial: ArrayLike | None = None) -> Floats:
        """Zeros unless given. At gamma 1, a state that may lose reward for ever is worth -inf."""
        values = checked_values(self.mdp, initial)
        values[values == -np.inf] = 0
        return values if self.gamma < 1 else np.where(self._sure_routes[0].cut_off, -np.inf, values)

    def first_policy(self, initial: Rule | None = None) -> Ints:
        """A row for each state: its first, unless given. A stochastic policy is made greedy first.

        At gamma 1, policy improvement can get stuck on a policy that never terminates, or that has
        costs where it could stay for free. So such a policy is changed to terminate, or to stay.
        """
        mdp = self.mdp
        if initial is None:
            policy: Ints = mdp.state_rows[:-1].astype(np.intp)
        elif initial.ndim == 2:
            q = q_values(mdp, policy_values(mdp, initial, self.gamma), self.gamma)
            policy = toward_termination(mdp, q == max_over_actions(mdp, q)[mdp.row_states])
        else:
            policy = mdp.row_of(np.arange(mdp.n_states), initial)
        if self.gamma < 1:
            return policy
        routes, safe = self._sure_routes
        sure, least = routes.followed(mdp, safe)[0], np.full(len(policy), -np.finfo(float).max)
        if not self.has_discount_or_cost:
            components = self.collapsed.components
            sure = np.where(components.staying, first_tied(mdp, components.free), sure)
            least[components.staying] = 0
        policy = np.where(self.choices.endless(policy), sure, policy)
        with suppress(NotConverged):  # it terminates, but too slowly to be evaluated
            return np.where(policy_values(mdp, mdp.action_of(policy), 1) >= least, policy, sure)
        return sure

    def merge_end_components(self, q: Floats) -> None:
        """Give the rows inside a zero-reward end component the Q of the best way to leave it.

        Staying for ever is worth 0. Without this, the states of a component would keep each other
        at the highest value that one of them ever had.
        """
        if not self.has_free_cycles:
            return
        components = self.collapsed.components
        leaving = max_over_actions(self.mdp, np.where(components.inner, -np.inf, q))
        leaving[components.staying] = np.maximum(leaving[components.staying], 0)
        values = components.spread(components.gathered(leaving))
        q[components.inner] = values[self.mdp.row_states[components.inner]]

    # When to stop.

    def looks_converged(self, values: Floats, previous: Floats, sweep: int = 0) -> bool:
        """Whether the last sweep changed so little that it is worth asking for a proof."""
        progress.report("sweeping", sweep)
        state, too_much = self._still_changing
        if abs(values.item(state) - previous.item(state)) > too_much:
            return False
        live = np.flatnonzero(values > -np.inf) if values.min() == -np.inf else range(len(values))
        if not len(live):
            return True
        if len(live) < len(values):
            values, previous = values[live], previous[live]
        changes, lowest, highest = np.abs(values - previous), values.min(), values.max()
        change, size, proof = changes.max(), max(-lowest, highest), self.residual_proof
        too_much = self.tolerance.at(size)
        if self.has_discount_or_cost:
            if change + proof.rounding * size <= proof.allowance(lowest, highest, change):
                return True
            too_much = max(proof.allowance(lowest, highest), proof.least_change(size))
        if change > too_much:
            self._still_changing = live[changes.argmax()], 2 * too_much
            return False
        # The proof by margins is slow, so it is tried 16 times between sweep n and sweep 2n.
        is_due = sweep % max(2 ** sweep.bit_length() // 32, 1) == 0
        return is_due and bool((changes <= self.tolerance.for_each(values)).all())

    def verdict(self, values: Floats, backup: BackupResult | None = None) -> Verdict:
        """Prove `values` by their residual if that is enough, and otherwise by margins."""
        if self.has_discount_or_cost:
            proof, backup = (
                self.residual_proof,
                backup or BackupResult.of(self.mdp, values, self.gamma),
            )
            verdict = proof.verdict(backup)
            if verdict.holds or not backup.change <= proof.least_change(backup.size) < np.inf:
                return verdict
        return self.collapsed.verdict(values)

    # The result.

    def solution(
        self, verdict: Verdict, iterations: int, method: str, policy: Ints | None = None
    ) -> Solution:
        """The solution for a verdict that holds."""
        values, mdp = verdict.values, self.mdp
        if (
            self.gamma == 1
            and (lost := values == -np.inf).any()
            and (lost | self.source.kinds.terminal).all()
        ):
            raise ModelError(
                f"at gamma 1 every state, such as {mdp.place(int(lost.argmax()))}, may lose reward "
                "for ever, so no policy is better than another. Check that a terminal state can be "
                "reached. For a different question, use the average reward, a gamma under 1, or",
                ("horizon",),
            )
        actions = mdp.policy_of(self._break_ties(verdict) if policy is None else policy)
        return Solution(
            values, actions, verdict.bounds, self.gamma, iterations, method, self.source
        )

    def _break_ties(self, verdict: Verdict) -> Ints:
        tied, staying = verdict.tied, verdict.staying
        assert tied is not None
        if self.gamma < 1:
            return toward_termination(self.mdp, tied, staying)
        if not has_choice(self.mdp, tied):
            return first_tied(self.mdp, tied)
        return soonest(self.mdp, 1, self.choices, verdict, may_circle=staying is not None)

    def out_of_iterations(self, values: Floats, reason: str) -> NotConverged:
        """The error for a solver that reached its limit."""
        self.check_tolerance(values)
        return NotConverged(
            f"{reason} with an error bound of {self.verdict(values).bounds.max():.3g}, above the "
            "tolerance; use planners.solve, or raise",
            ("max_iterations",),
        )

    def check_tolerance(self, values: Floats) -> None:
        """Raise if no method could prove values of this size to within the tolerance."""
        if self.tolerance.at(size := largest(values)) < FINEST * size:
            raise NotConverged(
                f"a tolerance of {self.tolerance.absolute:g} is finer than rounding allows for "
                f"values as large as {size:.3g}; raise",
                ("tol",),
            )

    def hidden_by_rounding(self, values: Floats) -> NotConverged:
        """The error for values that no method can prove."""
        self.check_tolerance(values)
        tolerances = self.tolerance.for_each(values)
        live = np.flatnonzero(values > -np.inf)
        best = max_over_actions(self.mdp, q_values(self.mdp, values, self.gamma))
        state = live[(np.abs(best[live] - values[live]) / tolerances[live]).argmax()]
        return NotConverged(
            f"rounding keeps the values from being proven to within the tolerance. Around "
            f"{self.mdp.place(state)}, a good policy may stay almost for ever, or huge rewards may "
            f"cancel; {OTHER_QUESTIONS}",
            ("horizon",),
        )
