"""`solve` tries the methods that suit a model in turn, until the values of one are proven."""

from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Any

import numpy as np

from planners import checks
from planners.adapters.sources import Source, as_mdp, start_probabilities
from planners.array_types import Floats
from planners.checks import InputError, ModelError, NotConverged
from planners.engine.backward import backward_pass
from planners.engine.linear import MOST_DENSE
from planners.engine.methods import (
    bracketed_policy_iteration,
    has_cheap_rounds,
    modified_policy_iteration,
    penalised_sweeps,
    sweeps_by_component,
    undiscounted_sweeps,
)
from planners.engine.problem import Attempt, Problem
from planners.engine.wavefront import wavefront
from planners.horizon import solve_horizon
from planners.soft import soft_optimum
from planners.solution import Solution

# A method takes the problem and the values that the method before it reached. It may give up.
Method = Callable[[Problem, Floats | None], Attempt | None]
METHODS: tuple[tuple[Method, Callable[[Problem], bool]], ...] = (
    (backward_pass, lambda problem: True),
    (wavefront, lambda problem: problem.mdp.n_states > MOST_DENSE),
    (modified_policy_iteration, has_cheap_rounds),
    (sweeps_by_component, lambda problem: problem.gamma < 1),
    (undiscounted_sweeps, lambda problem: problem.gamma == 1),
    (penalised_sweeps, lambda problem: problem.gamma == 1 and problem.mdp.is_large),
    (bracketed_policy_iteration, lambda problem: True),
)


def solve(
    source: Source,
    gamma: float | None = None,
    tol: float | None = None,
    horizon: int | None = None,
    *,
    temperature: float | None = None,
) -> Solution:
    """Find the optimal values and policy, by the fastest method for the model::

        V(s) = max over a of E[reward + gamma * V(next state)]

    Args:
        source: An env with `P`, a `P` table or an `MDP`.
        gamma: The discount, from 0 to 1. By default, the source's own.
        tol: The error that a value V may have. By default, `max(1e-6, 1e-9 * abs(V))`.
        horizon: Solve for this many steps. The policy then has a rule for each step, and may take
            2 GiB at most. Without it, an env's time limit is ignored.
        temperature: τ, for entropy-regularised values. The max becomes τ log Σ exp(Q / τ), and
            `Solution.probs` is the policy. It needs a gamma under 1, and no `horizon`.

    Returns:
        The solution, in which every value is proven to be within the tolerance.

    Raises:
        ModelError: If the model is malformed, or has no finite optimum.
        NotConverged: If rounding keeps the values from being proven.

    Example:
        >>> import gymnasium as gym, gridworld_env, planners
        >>> solution = planners.solve(gym.make("BellmanGrid-v0"))
        >>> round(solution.start_value, 6), solution.error_bound < 1e-6
        (0.122816, True)
    """
    problem = Problem(as_mdp(source), gamma, tol)
    if temperature is not None:
        if horizon is not None:
            raise ValueError(
                "temperature= is for a task with no horizon, so it cannot go with horizon="
            )
        return _solve_soft(problem, temperature)
    if horizon is not None:
        return solve_horizon(problem, checks.count(horizon, "horizon"))
    return _solve(problem)


def _solve(problem: Problem) -> Solution:
    values = None
    for method, applies in METHODS:
        if applies(problem) and (attempt := method(problem, values)):
            if attempt.verdict.holds:
                return problem.solution(attempt, method.__name__.replace("_", " "))
            values = attempt.verdict.values
    raise problem.rounding_limit_error(np.asarray(values))


def _solve_soft(problem: Problem, temperature: float) -> Solution:
    mdp, gamma, initial = problem.source, problem.gamma, None
    if problem.mdp.is_large and gamma < 1:  # at a low temperature, this start saves most rounds
        with suppress(NotConverged):
            initial = _solve(problem).values
    soft = soft_optimum(mdp, gamma, temperature, problem.tolerance, initial)
    return Solution(
        soft.values,
        soft.probs.argmax(axis=1),
        soft.bounds,
        gamma,
        soft.iterations,
        "soft policy iteration",
        mdp,
        temperature=temperature,
        _soft_probs=soft.probs,
    )


def plan(source: Source, gamma: float | None = None, start: object = None) -> list[Any]:
    """Give the optimal actions from the start to the end, for a deterministic model.

    Args:
        source: An env with `P`, a `P` table or an `MDP`.
        gamma: The discount, from 0 to 1. By default, the source's own.
        start: A state or, on a grid, a `(row, col)`. By default, the source's own start.

    Returns:
        The names of the actions, in order.

    Raises:
        ModelError: If an action has several outcomes, or the best way never ends.
        ValueError: If there is no start, or there are several.

    Example:
        >>> import gymnasium as gym, gridworld_env, planners
        >>> planners.plan(gym.make("BellmanGrid-v0", world="S./.G", slip=0))
        [1, 2]
    """
    mdp = as_mdp(source).with_terminations()
    arrival = np.where(mdp.terminated, -1, mdp.next_state.astype(np.int64))
    if (forks := arrival != arrival[np.repeat(mdp.first[:-1], mdp.row_lengths)]).any():
        raise mdp.fault(
            int(forks.argmax()),
            "the outcome is random, so no fixed plan is optimal; use solve for a policy",
        )
    starts = np.flatnonzero(start_probabilities(mdp, start))
    if len(starts) > 1:
        raise InputError(
            f"there are {len(starts)} starts, each with its own plan; pass", ("start",)
        )
    policy, state = solve(mdp, gamma).policy, int(starts[0])
    actions: dict[int, Hashable] = {}
    while state >= 0:
        if state in actions:
            raise ModelError(
                f"the best way circles through {mdp.place(state)} for ever, so no list holds it; "
                "use solve for a policy"
            )
        actions[state] = mdp.action_name(state, policy[state])
        state = int(arrival[mdp.span(state, policy[state])[0]])
    return list(actions.values())
