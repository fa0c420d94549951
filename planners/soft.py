"""The soft optimum:  V(s) = τ log Σ exp(Q(s, a) / τ),  Q(s, a) = E[reward + gamma V(next)].

It is the most that a policy can earn if each step also earns τ times the entropy of its action.
The method is soft policy iteration. That is Newton's method on this equation, so it converges from
any start, and quadratically near the end (Li et al., "Bridging the Gap between Newton-Raphson
Method and Regularized Policy Iteration", 2023).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from planners import progress
from planners.array_types import ROUNDING, Floats
from planners.bellman import q_table
from planners.certify.soft import Advantages, backup_rounding, contraction_bound, logarithm_rounding
from planners.certify.verdict import Tolerance
from planners.checks import ModelError, NotConverged
from planners.engine.linear import relaxed, solve_linear
from planners.models.mdp import MDP
from planners.models.policies import moves_under, soft_maximum, state_temperatures

MOST_ROUNDS = 200  # most models take fewer than 20
REFINEMENTS = 4  # each one gains several digits, unless gamma is within 1e-14 of 1
INEXACT = 0.01  # the fraction of the residual that a round's linear solve may leave


class SoftOptimum(NamedTuple):
    """Each value is within its bound of the soft optimum, and so is what `probs` earns."""

    values: Floats  # (states,)
    q: Floats  # (states, actions)
    probs: Floats  # (states, actions)
    bounds: Floats  # (states,)
    iterations: int


def soft_optimum(
    mdp: MDP,
    gamma: float,
    temperature: float,
    tolerance: Tolerance = Tolerance(),  # noqa: B008
    initial: Floats | None = None,
) -> SoftOptimum:
    """The entropy-regularised optimum, with a proven bound on the error of each value.

    Args:
        mdp: The model.
        gamma: The discount, which must be under 1.
        temperature: τ, the weight of entropy.
        tolerance: The error that each value may have.
        initial: (states,) values to start from. The ordinary optimum saves many rounds on a
            large model at a low temperature.

    Raises:
        ModelError: If gamma is 1.
        NotConverged: If rounding keeps a bound above the tolerance.
    """
    temperatures = state_temperatures(mdp, temperature)
    if gamma == 1:
        raise ModelError(
            "a soft optimum needs a discount, since an agent that stays for ever would earn "
            "entropy without end; pass a number under 1 as",
            ("gamma",),
        )
    newton = _Newton(mdp, gamma, temperatures)
    # A residual of this size in every state adds up to a small part of the tolerance.
    negligible = tolerance.absolute * (1 - gamma) / 8
    values = np.zeros(mdp.n_states) if initial is None else initial
    values = newton.solve(mdp.rewards, values, negligible if mdp.is_large else 0.0)

    q = q_table(mdp, values, gamma)
    probs = soft_maximum(q, temperatures)[1]
    bounds = np.full(mdp.n_states, contraction_bound(mdp, gamma, temperatures, values))
    for refinement in range(REFINEMENTS + 1):
        if refinement:
            values, probs, bounds = _refined(newton, values, negligible)
            q = q_table(mdp, values, gamma)
        if tolerance.covers(bounds, values):
            return SoftOptimum(values, q, probs, bounds, newton.rounds)
    worst = int(np.argmax(bounds / tolerance.for_each(values)))
    raise NotConverged(
        f"rounding leaves the soft value of {mdp.place(worst)} known only to within "
        f"{bounds[worst]:.3g}; to accept a larger error, pass",
        ("tol",),
    )


@dataclass
class _Newton:
    """Soft policy iteration on one model's transitions, for any rewards."""

    mdp: MDP
    gamma: float
    temperatures: Floats
    rounds: int = 0

    def solve(self, rewards: Floats, values: Floats, enough: float) -> Floats:
        """Improve `values` until no state's residual is above `enough` or its own rounding."""
        mdp, gamma, rounding = self.mdp, self.gamma, backup_rounding(self.mdp)
        terminal, sweeps_help = mdp.kinds.terminal, mdp.is_large
        for _ in range(MOST_ROUNDS):
            values = np.where(terminal, 0.0, values)
            q = rewards + gamma * mdp.expected(values)
            backed_up, probs = soft_maximum(q, self.temperatures)
            residual = np.where(terminal, 0.0, backed_up - values)
            noise = rounding * np.abs(values) + logarithm_rounding(mdp, self.temperatures, probs)
            if (np.abs(residual) <= np.maximum(noise, enough)).all():
                break
            self.rounds += 1
            progress.report("improving soft policies", self.rounds)
            # Evaluate `probs`, by solving for the change in the values. The rounding of a huge
            # value is left out, since it would hide the residuals of the small ones.
            residual[np.abs(residual) <= noise / 4] = 0.0
            moves, allowed = gamma * moves_under(probs, mdp), INEXACT * np.abs(residual).max()
            if sweeps_help:
                step, sweeps_help = relaxed(moves, residual, residual, allowed)
            if not sweeps_help:
                step = solve_linear(moves, residual, None, allowed)
            values = values + step
        return values


def _refined(newton: _Newton, values: Floats, negligible: float) -> tuple[Floats, Floats, Floats]:
    """Better values, a policy that earns them, and a bound for each state."""
    mdp = newton.mdp
    advantages = Advantages.of(mdp, newton.gamma, newton.temperatures, values)
    # With a little added to every reward, the optimum is a function that the true backup lowers.
    slack = 3 * advantages.rounding + negligible
    lower = newton.solve(advantages.table - slack, np.zeros(mdp.n_states), negligible / 2)
    upper = newton.solve(advantages.table + slack, lower, negligible / 2)
    values = values + (lower + upper) / 2
    probs = advantages.policy_earning(lower)
    if probs is None or not advantages.is_upper_bound(upper):
        return values, np.zeros(mdp.shape), np.full(mdp.n_states, np.inf)
    return values, probs, (upper - lower) / 2 + 2 * ROUNDING * (np.abs(values) + np.abs(upper))
