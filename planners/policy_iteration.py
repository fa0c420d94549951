"""Policy iteration (Sutton and Barto, Reinforcement Learning: An Introduction, section 4.3)."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from planners import checks
from planners.adapters.agents import read_policy
from planners.adapters.sources import Source, as_mdp
from planners.array_types import Floats, Ints
from planners.bellman import max_over_actions, q_values
from planners.checks import NotConverged
from planners.engine.evaluation import policy_values
from planners.engine.problem import Problem
from planners.engine.ties import improved
from planners.models.mdp import MDP
from planners.solution import Solution

SPARE_ROUNDS = 1000  # of the default limit, besides one round for each state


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
        tol: The error that a value may have. By default 1e-6, or a billionth of that value's own
            size if that is more.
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
    problem = Problem(as_mdp(source), gamma, tol)
    most = SPARE_ROUNDS + problem.mdp.n_states if max_iterations is None else max_iterations
    rounds = _rounds(problem.mdp, problem.gamma, _first_policy(problem, source, initial))

    for done, (_, values, q) in enumerate(islice(rounds, checks.count(most, "max_iterations")), 1):
        if problem.looks_converged(max_over_actions(problem.mdp, q), values):
            proof = problem.verdict(values)
            if proof.holds:
                return problem.solution(proof, done, "policy iteration")

    if (proof := problem.collapsed.verdict(values)).holds:  # a finer proof, for a gamma near 1
        return problem.solution(proof, done, "policy iteration")
    problem.check_tolerance(values)
    if next(rounds, None) is None:
        raise NotConverged(
            f"after round {done}, rounding hides whether any action can be improved, and the "
            "values cannot be proven; use planners.solve, which refines them"
        )
    raise problem.out_of_iterations(values, f"policy iteration reached max_iterations={most}")


def _rounds(mdp: MDP, gamma: float, rows: Ints) -> Iterator[tuple[Ints, Floats, Floats]]:
    """The algorithm. A policy is held as the row of the model that each state takes."""
    seen = set()  # with rounding, equally good policies could follow each other for ever
    while (key := hash(rows.tobytes())) not in seen:
        seen.add(key)
        values = policy_values(mdp, mdp.action_of(rows), gamma)  # evaluate
        q = q_values(mdp, values, gamma)
        yield rows, values, q
        rows = improved(mdp, rows, q)  # improve; a tie keeps the old action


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
    first = problem.mdp.action_of(_first_policy(problem, source, initial))
    return rounds_from(problem.mdp, problem.gamma, first)


def rounds_from(mdp: MDP, gamma: float, policy: Ints) -> Iterator[Round]:
    """`policy_rounds` from a (states,) array of actions, which is taken as it is."""
    for rows, values, q in _rounds(mdp, gamma, mdp.row_of(range(mdp.n_states), policy)):
        yield Round(mdp.action_of(rows), values, mdp.table(q, -float("inf")))


def _first_policy(problem: Problem, source: Source, initial: Any) -> Ints:
    return problem.first_policy(None if initial is None else read_policy(source, initial))
