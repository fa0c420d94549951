"""The proof that an answer is right, shared by every solver and argued in docs/guarantees.md."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from planners import checks, progress
from planners.bellman import action_values
from planners.checks import NotConverged
from planners.evaluation import evaluate
from planners.models.mdp import MDP, ROUNDING, Floats, Ints, Mask
from planners.models.routes import Routes, heading, sure_routes
from planners.solution import Solution, best_of, largest, near_best

if TYPE_CHECKING:
    from planners.problem.collapsed import Undiscounted

TOL, RELATIVE_TOL = 1e-6, 1e-9
FAR_SIGHTED = 0.99  # the gamma above which costs may limit an episode more than the discount does


def improved(policy: Ints, q: Floats, best: Floats, rounding: float = 256 * ROUNDING) -> Ints:
    """The greedy policy, keeping the old action unless another is better beyond rounding."""
    beaten = np.flatnonzero(q[np.arange(len(q)), policy] < best - rounding * largest(best))
    policy = policy.copy()
    policy[beaten] = q[beaten].argmax(axis=1)
    return policy


class Certificate:
    """Says how far some values can be from the optimum, and turns good ones into a `Solution`."""

    def __init__(
        self, mdp: MDP, gamma: float, tol: float | None, prepared: tuple[MDP, MDP] | None = None
    ) -> None:
        """`prepared` is the model with its endings marked, and one of each kind of its states."""
        self.source, self.gamma = mdp, gamma
        self.mdp, rows = prepared or (with_absorbing_ended(mdp),) * 2
        self.tol = (TOL, RELATIVE_TOL) if tol is None else (checks.positive(tol, "tol"), 0.0)
        self.row_rounding = (int(rows.lengths.max()) + 3) * ROUNDING
        # Every action that cannot end pays at least `cost`; with that refunded, no episode earns
        # more than `purse`. A good policy then has only so many steps to spend.
        self.cost = self.purse = 0.0
        if gamma > FAR_SIGHTED:
            ends, rewards = rows.ending > 0, rows.rewards
            self.cost = min(-float(rewards[~ends].max(initial=-np.inf)), largest(rewards) or 1)
            self.purse = float(((rewards[ends] + self.cost) / rows.ending[ends]).max(initial=0))
        self.waiting_costs = gamma < 1 or self.cost > 0
        self.bound, self._tries = np.inf, 0

    def tolerance(self, values: Floats) -> float:
        return max(self.tol[0], self.tol[1] * largest(values))

    def steps(self, lowest: float, residual: float) -> float:
        """The most (discounted) steps that a policy can take which loses `residual` on each."""
        steps = 1 / (1 - self.gamma) if self.gamma < 1 else np.inf
        if self.cost > residual:
            steps = min(steps, max((self.purse - lowest) / (self.cost - residual), 1))
        return steps

    def accepts(self, values: Floats, q: Floats) -> bool:
        """Whether `values`, whose backup is `q`, are provably within the tolerance."""
        self._tries += 1
        progress.report("iterating", self._tries)
        self.best = best = best_of(q)
        finite, self._lowest = values, float(values.min())
        if self._lowest == -np.inf:
            finite, best = values[values > -np.inf], best[values > -np.inf]
            self._lowest = float(finite.min(initial=0))
        size = max(-self._lowest, float(finite.max(initial=0)))
        self._residual = float(np.abs(best - finite).max(initial=0)) + self.row_rounding * size
        self._allowed = max(self.tol[0], self.tol[1] * size)
        if self.waiting_costs:
            self.bound = self._residual * self.steps(self._lowest, self._residual)
        else:
            self.bound = self.undiscounted.error_bound(values)
        return self.bound <= self._allowed

    def solution(
        self, values: Floats, q: Floats, iterations: int, method: str, routes: Routes | None = None
    ) -> Solution:
        """For the values that were last accepted. `routes` may save a search."""
        if self.waiting_costs:
            # An action counts as tied only if taking such actions for ever loses too little.
            loss = (
                min(self.cost / 2, self._residual + 2 * self.bound) if self.gamma == 1 else np.inf
            )
            steps = self.steps(self._lowest, max(loss, self._residual))
            slack = min(2 * self._allowed / steps, loss) - self._residual
            tied = near_best(self.mdp, q, self.best, min(max(slack, 0), 2 * self.bound))
            policy = heading(self.mdp, tied, known=routes)
        else:
            policy = self.undiscounted.policy
        return Solution(values, q, policy, self.bound, self.gamma, iterations, method, self.source)

    def bracketed(self) -> Solution:
        """The answer that the certificate finds for itself, where no residual is small enough."""
        found = self.undiscounted
        q = action_values(self.mdp, found.values, self.gamma)
        bound, method = found.error_bound(found.values), "bracketed policy iteration"
        return Solution(
            found.values, q, found.policy, bound, self.gamma, found.rounds, method, self.source
        )

    def enough(self, lowest: float) -> float:
        """A residual that is small enough for values that go down to `lowest`."""
        return max(self.tol[0], self.tol[1] * abs(lowest)) / self.steps(lowest, 0) / 2

    def next_residual(self, final: bool) -> float:
        """How finely the next policy is worth evaluating, given the values last tried."""
        enough = self.enough(self._lowest)
        return enough if final else max(enough, self._residual / 100)

    def refusal(self, reason: str) -> NotConverged:
        return NotConverged(
            f"{reason} with an error bound of {self.bound:.3g}, above the tolerance; "
            "use planners.solve, or raise max_iterations or tol"
        )

    @cached_property
    def undiscounted(self) -> "Undiscounted":
        from planners.problem.collapsed import Undiscounted

        return Undiscounted(self.mdp, self.gamma, *self.tol)

    @cached_property
    def sure(self) -> tuple[Routes, Mask]:
        return sure_routes(self.mdp) if self.waiting_costs else self.undiscounted.sure

    @property
    def heading_policy(self) -> Ints:
        return heading(self.mdp, self.mdp.available)

    @cached_property
    def first_policy(self) -> Ints:
        """Where policy iteration can start: at gamma 1, it ends or rests wherever one can."""
        if self.gamma < 1:
            return self.heading_policy
        if not self.waiting_costs:
            return self.undiscounted.first_policy
        routes, safe = self.sure
        return routes.followed(self.mdp, safe)[0]

    def first_values(self) -> Floats:
        """Where value iteration can start.

        Zeros will do unless gamma is 1. Then a state that cannot stop paying starts at -inf. And
        if waiting is free, sweeps from zero can settle on a reward whose cost is always put off,
        so they start from below, at the values of the first policy.
        """
        if self.gamma < 1:
            return np.zeros(self.mdp.n_states)
        if self.waiting_costs:
            return np.where(self.sure[0].cut_off, -np.inf, 0.0)
        return evaluate(self.mdp, self.first_policy, 1.0)


def with_absorbing_ended(mdp: MDP) -> MDP:
    """Arrays can mark an ending only by a state that absorbs. Make those endings explicit."""
    if mdp.goal is None and (absorbing := mdp.absorbing()).any():
        terminated = mdp.terminated | absorbing[mdp.next_state]
        if not np.array_equal(terminated, mdp.terminated):
            return replace(mdp, terminated=terminated)
    return mdp
