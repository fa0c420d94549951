"""Policy iteration (Sutton and Barto, Reinforcement Learning: An Introduction, section 4.3).

The book evaluates each policy by sweeps. Here its linear equations are solved, which gives the
values that those sweeps converge to. At the end, the values are proven to be optimal.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from planners import checks
from planners.adapters.agents import read_policy
from planners.adapters.sources import Source, as_mdp
from planners.array_types import Floats, Ints
from planners.bellman import greedy_policy, max_over_actions, q_values
from planners.certify.residual import largest_change
from planners.engine.evaluation import policy_values
from planners.engine.problem import Problem
from planners.engine.undiscounted import terminating_policy
from planners.models.mdp import MDP
from planners.solution import Solution
from planners.ties import is_tied

SPARE_ROUNDS = 1000  # the default `max_iterations` is this plus the number of states


def policy_iteration(
    source: Source,
    gamma: float | None = None,
    tol: float | None = None,
    max_iterations: int | None = None,
    initial: Any = None,
) -> Solution:
    """Evaluate the policy exactly, take a better action wherever that shows one, and repeat::

        evaluate:  V(s) = E[reward + gamma * V(next state)]  under the policy
        improve:   policy(s) <- argmax over a of E[reward + gamma * V(next state)]

    It stops when every value is proven to be within the tolerance of the optimum.

    Args:
        source: An env with `P`, a `P` table or an `MDP`.
        gamma: The discount, from 0 to 1. By default, the source's own.
        tol: The error that a value V may have. By default, `max(1e-6, 1e-9 * abs(V))`.
        max_iterations: The most rounds to make. By default, 1,000 and one more for each state.
        initial: The first policy, in any form that `evaluate` takes. By default, the first action
            in every state. At gamma 1 it is first changed so that it terminates.

    Returns:
        The optimal values and policy. Its `iterations` is the number of policies evaluated.

    Raises:
        NotConverged: If `max_iterations` rounds do not reach the tolerance, or if rounding hides
            the improvements that are left.
        ModelError: If the model is malformed, or has no finite optimum.

    Example:
        >>> import gymnasium as gym, gridworld_env, planners
        >>> solution = planners.policy_iteration(gym.make("BellmanGrid-v0"))
        >>> round(solution.start_value, 4)
        0.1228
    """
    problem = Problem(as_mdp(source), gamma, tol)  # checks the arguments, and fills in defaults
    mdp, gamma, tol = problem.mdp, problem.gamma, problem.tolerance.absolute  # 1e-6 by default
    if max_iterations is None:
        max_iterations = SPARE_ROUNDS + mdp.n_states
    max_iterations = checks.count(max_iterations, "max_iterations")
    policy = first_policy(problem, source, initial)

    # The book stops when the policy is stable. But rounding can make two equally good policies
    # follow each other for ever (see its exercise 4.4). So also stop when delta, the most by which
    # a Q exceeds its V, is under theta. No policy can then be better by more than
    # delta + gamma * delta + ... = delta / (1 - gamma). At gamma 1, theta is only a guess.
    theta = tol * (1 - gamma) if gamma < 1 else tol

    for rounds in range(1, max_iterations + 1):
        # Evaluate.
        values = policy_values(mdp, policy, gamma)

        # Improve.
        q = q_values(mdp, values, gamma)
        new_policy = improved_policy(mdp, policy, q)
        is_stable = np.array_equal(new_policy, policy)
        delta = largest_change(values, max_over_actions(mdp, q))  # it allows values of -inf
        policy = new_policy

        # Stop.
        if is_stable or delta < theta or rounds == max_iterations:
            solution = problem.proven_solution(values, rounds, "policy iteration")
            if solution is not None:  # the values are proven to be within tol
                return solution
            if is_stable:  # more rounds would change nothing
                raise problem.rounding_limit_error(values, "use planners.solve, which rounds less")

    raise problem.iteration_limit_error(values, f"policy iteration reached {max_iterations=}")


def improved_policy(mdp: MDP, policy: Ints, q: Floats) -> Ints:
    """The greedy policy, except that a state keeps an old action that is best but for rounding."""
    old_q = q[mdp.rows_under(policy)]  # Q(s, policy(s)), for each state s
    best_q = max_over_actions(mdp, q)
    return np.where(is_tied(old_q, best_q), policy, greedy_policy(mdp, q))


class Round(NamedTuple):
    """One round of policy iteration.

    Attributes:
        policy: (states,) actions.
        values: (states,) values of that policy.
        q: (states, actions): the value of taking an action once, and then following the policy.
    """

    policy: Ints
    values: Floats
    q: Floats


def policy_rounds(
    source: Source, gamma: float | None = None, initial: Any = None
) -> Iterator[Round]:
    """Give each round of policy iteration, until no action can be improved.

    Args:
        source: An env with `P`, a `P` table or an `MDP`.
        gamma: The discount, from 0 to 1. By default, the source's own.
        initial: The first policy, as for `policy_iteration`.

    Returns:
        An iterator of `Round`. The last policy is optimal, up to rounding.

    Raises:
        ModelError: If the model is malformed, or has no finite optimum.

    Example:
        >>> import planners
        >>> P = {0: {0: [(1.0, 0, 0.0, False)], 1: [(1.0, 0, 1.0, False)]}}
        >>> [(r.policy.item(), r.values.item()) for r in planners.policy_rounds(P, gamma=0.5)]
        [(0, 0.0), (1, 2.0)]
    """
    problem = Problem(as_mdp(source), gamma, None)
    mdp = problem.mdp
    rounds = rounds_from(mdp, problem.gamma, first_policy(problem, source, initial))
    return (Round(policy, values, mdp.table(q, -np.inf)) for policy, values, q in rounds)


def rounds_from(mdp: MDP, gamma: float, policy: Ints) -> Iterator[tuple[Ints, Floats, Floats]]:
    """Each round's policy, values and flat `q`, beginning with this (states,) array of actions."""
    seen = set()  # with rounding, equally good policies could follow each other for ever
    while hash(policy.tobytes()) not in seen:
        seen.add(hash(policy.tobytes()))
        values = policy_values(mdp, policy, gamma)
        q = q_values(mdp, values, gamma)
        new_policy = improved_policy(mdp, policy, q)
        yield policy, values, q
        policy = new_policy


def first_policy(problem: Problem, source: Source, initial: Any) -> Ints:
    """The (states,) actions of the first round."""
    policy = problem.first_policy(None if initial is None else read_policy(source, initial))
    if problem.gamma == 1:  # a policy whose episodes never end may be worth -inf everywhere
        policy = terminating_policy(problem, policy)
    return policy
