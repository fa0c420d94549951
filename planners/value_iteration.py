"""Value iteration (Sutton and Barto, Reinforcement Learning: An Introduction, section 4.4)."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from planners import checks
from planners.adapters.agents import read_policy
from planners.adapters.sources import Source, as_mdp
from planners.array_types import Floats
from planners.bellman import checked_values, max_over_actions, q_values
from planners.engine import loops
from planners.engine.problem import Problem
from planners.models.mdp import MDP
from planners.numerics.graphs import entries_of
from planners.numerics.jit import U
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
        tol: The error that a value may have. By default 1e-6, or a billionth of that value's own
            size if that is more.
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
    problem = Problem(as_mdp(source), gamma, tol)
    mdp, gamma = problem.mdp, problem.gamma
    suits_loops = problem.is_large and not (mdp.is_dense or problem.has_free_cycles)
    compiled_sweep = _sweep_by_loops(mdp, gamma) if suits_loops else None

    values = problem.first_values(initial)
    for sweep in range(1, checks.count(max_iterations, "max_iterations") + 1):
        previous = values
        if compiled_sweep:  # the same two steps, written out at the end of this file
            values = compiled_sweep(previous, np.empty(len(previous)))
        else:
            q = q_values(mdp, previous, gamma)  # Q(s, a) = E[reward + gamma * V(next state)]
            problem.merge_end_components(q)  # only at gamma 1, where an agent can circle for free
            values = max_over_actions(mdp, q)  # V(s) = max over a of Q(s, a)

        if problem.looks_converged(values, previous, sweep):
            proof = problem.verdict(values)
            if proof.holds:
                return problem.solution(proof, sweep, "value iteration")

    raise problem.out_of_iterations(values, f"value iteration reached {max_iterations=}")


def value_sweeps(
    source: Source,
    gamma: float | None = None,
    initial: ArrayLike | None = None,
    in_place: bool = False,
    policy: Any = None,
) -> Iterator[Floats]:
    """Give the values after sweep 1, 2, 3 and so on, without end.

    Args:
        source: An env with `P`, a `P` table or an `MDP`.
        gamma: The discount, from 0 to 1. By default, the source's own.
        initial: (states,) values to start from. By default, zeros.
        in_place: Whether to update the states one by one, so that each sees the new values of
            those before it.
        policy: A policy, in any form that `evaluate` takes. Each backup then takes the mean under
            it in place of the max, which is iterative policy evaluation.

    Returns:
        An iterator of (states,) arrays.

    Raises:
        ValueError: If `initial` or `policy` does not fit the model.

    Example:
        >>> import planners
        >>> sweeps = planners.value_sweeps([[[(1.0, 0, 1.0, False)]]], gamma=0.5)
        >>> [next(sweeps).item() for _ in range(3)]
        [1.0, 1.5, 1.75]
    """
    mdp = as_mdp(source)
    if policy is not None:
        mdp = mdp.following(read_policy(source, policy))
    return _sweeps(mdp, checked_values(mdp, initial), mdp.discount(gamma), in_place)


def _sweeps(mdp: MDP, values: Floats, gamma: float, in_place: bool) -> Iterator[Floats]:
    sweep_in_place = _sweep_by_loops(mdp, gamma) if in_place else None
    while True:
        if sweep_in_place:
            sweep_in_place(values, values)
        else:
            values = max_over_actions(mdp, q_values(mdp, values, gamma))
        yield values.copy()


def _sweep_by_loops(mdp: MDP, gamma: float) -> Callable[[Floats, Floats], Floats]:
    """A function that fills new values from old ones. For a sweep in place they are one array."""
    discounted = gamma * sparse.csr_array(mdp.row_transitions)
    discounted.eliminate_zeros()  # since 0 * -inf would be NaN
    arrays = mdp.row_rewards, *entries_of(discounted)

    def sweep(old: Floats, new: Floats) -> Floats:
        if old is new:
            loops.run(_back_up_states, mdp, arrays, old, new, 0, mdp.n_states)
        else:
            loops.in_halves(_back_up_states, mdp, arrays, old, new)
        return new

    return sweep


def _back_up_states(model: Any, arrays: Any, old: Any, new: Any, begin: int, end: int) -> None:
    """Read `U(x)` as `x`. It only tells the compiler that an index is not negative."""
    state_rows, (rewards, first, next_state, discounted_prob) = model[0], arrays
    for state in range(U(begin), U(end)):
        best = -np.inf
        for action in range(U(state_rows[state]), U(state_rows[state + U(1)])):
            q = rewards[action]
            for outcome in range(U(first[action]), U(first[action + U(1)])):
                q += discounted_prob[outcome] * old[next_state[outcome]]  # the expectation
            best = q if q > best else best  # the max
        new[state] = best
