"""The optimum with a fixed number of steps left, by backward induction::

V_0 = 0,    V_n(s) = max over a of E[reward + gamma * V_(n-1)(next state)]
"""

from collections.abc import Iterator

import numpy as np

from planners import progress
from planners.array_types import Floats, Ints
from planners.bellman import max_over_actions, q_values
from planners.checks import NotConverged
from planners.engine.problem import Problem
from planners.engine.ties import toward_termination
from planners.models.mdp import MDP
from planners.solution import Solution, largest
from planners.ties import improved, scales

MOST_POLICY_BYTES = 2**31  # what a laptop can spare


def backward_steps(mdp: MDP, gamma: float, horizon: int) -> Iterator[tuple[Floats, Floats, Floats]]:
    """With 1, 2, ... steps left: the values of the next step, Q for each row, and the values.

    It stops at `horizon`, or once the values no longer change.
    """
    values = np.zeros(mdp.n_states)
    for left in range(horizon):
        progress.report("planning backward", left, horizon)
        q = q_values(mdp, values, gamma)
        later, values = values, max_over_actions(mdp, q)
        yield later, q, values
        if np.array_equal(values, later):
            return


def solve_horizon(problem: Problem, horizon: int) -> Solution:
    """`solve(horizon=)`. The only error is rounding, which adds up over the steps."""
    mdp, gamma, rounding = problem.source, problem.gamma, problem.residual_proof.rounding
    kind = np.min_scalar_type(-mdp.n_actions)
    if (size := horizon * mdp.n_states * kind.itemsize) > MOST_POLICY_BYTES:
        raise ValueError(
            f"a policy for a horizon of {horizon:,} on {mdp.n_states:,} states takes "
            f"{size / 2**30:.1f} GiB, and the limit is {MOST_POLICY_BYTES / 2**30:g} GiB; shorten "
            "the horizon, or leave it out for a policy that does not depend on the time"
        )
    policy, bound, done = np.empty((horizon, mdp.n_states), kind), 0.0, 0
    rows = toward_termination(problem.mdp, np.ones(mdp.n_rows, bool))
    for later, q, values in backward_steps(mdp, gamma, horizon):
        # A tie keeps the action that got there first, so that the agent does not put things off.
        rows = improved(mdp.by_state, rows, q, rounding / 2 * scales(values))
        done += 1
        policy[horizon - done] = mdp.action_of(rows)
        step_error = 2 * rounding * max(largest(values), largest(later))
        bound = gamma * bound + step_error
    policy[: horizon - done] = policy[horizon - done]
    bound += step_error * min(horizon - done, problem.residual_proof.discounted_steps)

    bounds, tolerances = np.full(mdp.n_states, bound), problem.tolerance.for_each(values)
    if (bounds > tolerances).any():  # a huge value may have set the bound for all
        bounds = _bounds_by_state(mdp, gamma, policy, rounding)
    if (too_large := bounds > tolerances).any():
        raise NotConverged(
            f"over {horizon} steps, rounding may add up to {bounds[too_large].max():.3g}; raise",
            ("tol",),
        )
    return Solution(values, policy, bounds, gamma, done, "backward induction", mdp, horizon, later)


def _bounds_by_state(mdp: MDP, gamma: float, policy: Ints, rounding: float) -> Floats:
    """Carry each state's own error back through the steps, for the optimum and for the policy."""
    bounds = np.zeros(mdp.n_states)
    steps = backward_steps(mdp, gamma, len(policy))
    later, q, values = next(steps)
    for actions in policy[::-1]:
        errors = gamma * mdp.row_expectations(bounds + rounding * np.abs(later))
        errors += rounding * mdp.row_totals(mdp.prob * np.abs(mdp.reward))
        gains, taken = q - values[mdp.row_states], mdp.rows_under(actions)
        bounds = np.maximum(max_over_actions(mdp, gains + errors), (errors - gains)[taken])
        later, q, values = next(steps, (values, q, values))
    return bounds
