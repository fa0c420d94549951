"""What the book's two algorithms need at gamma 1, where an episode may never end."""

from contextlib import suppress

import numpy as np

from planners.array_types import Floats, Ints
from planners.checks import NotConverged
from planners.engine.evaluation import policy_values
from planners.engine.problem import Problem


def without_endless_episodes(problem: Problem, q: Floats) -> Floats:
    """Correct Q where plain sweeps would not find the optimum. Most models need no change.

    - Some states may never reach a terminal state, and pay a cost at each step. Their values would
      fall for ever. So they are held at 0, and no other state may lead to them. The solution
      reports them as -inf.
    - Some states can move among each other for free. They would keep each other at the highest
      value that one of them ever had. So each such move gets the value of the best way to leave
      them, or 0 if staying for ever is better.
    """
    mdp, (routes, safe) = problem.mdp, problem.sure_routes
    if len(routes.order) < mdp.n_states:
        q = np.where(routes.cut_off[mdp.row_states], 0.0, np.where(safe, q, -np.inf))
    if problem.has_discount_or_cost:
        return q
    collapsed = problem.margins.collapsed
    leaving = mdp.max_by_state(np.where(collapsed.inner, -np.inf, q))
    leaving[collapsed.staying] = np.maximum(leaving[collapsed.staying], 0)
    values = collapsed.spread(collapsed.gathered(leaving))
    return np.where(collapsed.inner, values[mdp.row_states], q)


def terminating_policy(problem: Problem, policy: Ints) -> Ints:
    """Change a policy of (states,) actions so that it terminates, or stays where that is free.

    Policy improvement can get stuck on a policy that never terminates, or that pays costs where it
    could stay for free. A state in which the policy does neither keeps its action.
    """
    mdp, (routes, safe) = problem.mdp, problem.sure_routes
    sure = mdp.action_of(routes.followed(mdp, safe)[0])
    least = np.full(mdp.n_states, -np.finfo(float).max)
    if not problem.has_discount_or_cost:
        collapsed = problem.margins.collapsed
        sure = np.where(collapsed.staying, mdp.action_of(mdp.by_state.argmax(collapsed.free)), sure)
        least[collapsed.staying] = 0
    policy = np.where(problem.choices.endless(mdp.rows_under(policy)), sure, policy)
    with suppress(NotConverged):  # it terminates, but too slowly to be evaluated
        return np.where(policy_values(mdp, policy, 1) >= least, policy, sure)
    return sure
