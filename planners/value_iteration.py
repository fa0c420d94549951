"""Value iteration (Sutton and Barto, Reinforcement Learning: An Introduction, section 4.4).

The loop is the book's, with two arrays: each sweep reads only the values of the sweep before it.

`value_iteration` returns only values that it has proven to be accurate. To try a stopping rule of
your own, which needs no proof, loop over `value_sweeps`.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from planners import checks, progress
from planners.adapters.agents import read_policy
from planners.adapters.sources import Source, as_mdp
from planners.array_types import Floats
from planners.bellman import max_over_actions, q_values
from planners.engine.problem import Problem
from planners.engine.sweeps import sweep_in_place
from planners.engine.undiscounted import without_endless_episodes
from planners.models.mdp import MDP
from planners.solution import Solution


def value_iteration(
    source: Source,
    gamma: float | None = None,
    tol: float | None = None,
    max_iterations: int = 100_000,
    initial: ArrayLike | None = None,
) -> Solution:
    """Replace each state's value with that of its best action, and repeat::

        V(s) <- max over a of E[reward + gamma * V(next state)]

    It stops when every value is proven to be within the tolerance of the optimum.

    Args:
        source: An env with `P`, a `P` table or an `MDP`.
        gamma: The discount, from 0 to 1. By default, the source's own.
        tol: The error that a value V may have. By default, `max(1e-6, 1e-9 * abs(V))`.
        max_iterations: The most sweeps to make.
        initial: (states,) values to start from. By default, zeros.

    Returns:
        The optimal values and policy. Its `iterations` is the number of sweeps.

    Raises:
        NotConverged: If `max_iterations` sweeps do not reach the tolerance.
        ModelError: If the model is malformed, or has no finite optimum.

    Example:
        >>> import gymnasium as gym, gridworld_env, planners
        >>> solution = planners.value_iteration(gym.make("BellmanGrid-v0"))
        >>> round(solution.start_value, 4)
        0.1228
    """
    max_iterations = checks.count(max_iterations, "max_iterations")
    problem = Problem(as_mdp(source), gamma, tol)  # checks the arguments, and fills in defaults
    mdp, gamma, tol = problem.mdp, problem.gamma, problem.tolerance.absolute  # 1e-6 by default
    values = problem.first_values(initial)

    # Each sweep changes the values by at most gamma times as much as the sweep before it. So after
    # a change of delta, all later changes add up to less than delta / (1 - gamma). That sum is the
    # error, and we want it under tol. At gamma 1 there is no such rule, so theta is a first guess.
    theta = tol * (1 - gamma) if gamma < 1 else tol

    for sweep in range(1, max_iterations + 1):
        progress.report("sweeping", sweep)
        q = q_values(mdp, values, gamma)
        if gamma == 1:
            # A free move into a wall has Q = V(s), so a value that is too high would never fall.
            # This gives such a move the Q of the best way to leave, or 0 for staying for ever.
            q = without_endless_episodes(problem, q)
        new_values = max_over_actions(mdp, q)
        delta = np.abs(new_values - values).max()
        values = new_values

        if delta < theta or sweep == max_iterations:
            # The proof bounds the error by (the change in one more backup) * (the steps to come).
            # Those are 1 / (1 - gamma), as above, or at gamma 1 the steps until the episode ends.
            solution = problem.proven_solution(values, sweep, "value iteration")
            if solution is not None:  # the bound is within the tolerance
                return solution
            if delta == 0:  # more sweeps would change nothing
                raise problem.rounding_limit_error(values)
            theta = delta / 10  # not accurate enough yet, so ask for a smaller change

    raise problem.iteration_limit_error(values, f"value iteration reached {max_iterations=}")


def value_sweeps(
    source: Source,
    gamma: float | None = None,
    initial: ArrayLike | None = None,
    in_place: bool = False,
    policy: Any = None,
) -> Iterator[Floats]:
    """Give the values after sweep 1, 2, 3 and so on, without end. You decide when to stop.

    These are the book's plain sweeps at every gamma, so at gamma 1 they may not converge.

    Args:
        source: An env with `P`, a `P` table or an `MDP`.
        gamma: The discount, from 0 to 1. By default, the source's own.
        initial: (states,) values to start from. By default, zeros.
        in_place: Whether to update the states one by one, so that each sees the new values of
            those before it, as in the book's pseudocode.
        policy: A policy, in any form that `evaluate` takes. Each backup then takes the mean under
            it in place of the max, which is iterative policy evaluation.

    Returns:
        An iterator of (states,) arrays.

    Raises:
        ValueError: If `initial` or `policy` does not fit the model.

    Example:
        >>> import planners
        >>> P = {0: {0: [(1.0, 0, 1.0, False)]}}  # one state, whose one action pays 1 and stays
        >>> sweeps = planners.value_sweeps(P, gamma=0.5)
        >>> [next(sweeps).item() for _ in range(3)]
        [1.0, 1.5, 1.75]
    """
    mdp = as_mdp(source)
    gamma = mdp.discount(gamma)
    if policy is not None:
        mdp = mdp.following(read_policy(source, policy))  # one action in each state: the policy's
    return _sweeps(mdp, mdp.checked_values(initial, gamma), gamma, in_place)


def _sweeps(mdp: MDP, values: Floats, gamma: float, in_place: bool) -> Iterator[Floats]:
    while True:
        if in_place:
            sweep_in_place(mdp, values, gamma)
        else:
            values = max_over_actions(mdp, q_values(mdp, values, gamma))
        yield values.copy()
