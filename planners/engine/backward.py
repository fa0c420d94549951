"""Backward induction over the states, for a model with no cycles but self-loops.

Each state comes after those that it leads to, so one backup of each is exact. This is the simplest
case of topological value iteration (Dai and Goldsmith, 2007).
"""

from typing import Any

import numpy as np

from planners.array_types import Floats
from planners.certify.acyclic import acyclic_verdict
from planners.engine.problem import Attempt, Problem
from planners.engine.ties import NEVER
from planners.numerics.jit import U

ON_PATH, DONE = 1, 2  # a state's mark in the depth-first search; 0 until it is reached


def backward_pass(problem: Problem, values: Floats | None) -> Attempt | None:
    """Gives up at the first cycle that it meets, which in most other models is at once."""
    mdp, gamma, size = problem.mdp, problem.gamma, problem.mdp.n_states
    order, path = np.empty(size, np.uint32), np.empty(2 * size, np.uint32)
    if not mdp.run(_topological_order, order, path, np.zeros(size, np.uint8)):
        return None
    values = np.empty(size)
    mdp.run(_back_up_in_order, mdp.row_rewards, gamma, order, values)
    verdict = acyclic_verdict(mdp, gamma, problem.tolerance, values, order)
    if not verdict.holds:
        return None
    if gamma < 1:
        return Attempt(verdict, 1)
    policy = np.empty(size, np.intp)
    mdp.run(_soonest_in_order, verdict.tied, order, NEVER, np.empty(size), policy)
    return Attempt(verdict, 1, policy)


def _topological_order(model: Any, order: Any, path: Any, marks: Any) -> bool:
    """Fill `order` by a depth-first search. `path` holds pairs of a state and an outcome."""
    state_rows, first, _, next_state, _, terminated = model
    done = 0
    for root in range(len(order) - 1, -1, -1):  # states are often numbered in the order of time
        state, depth = U(root), 0
        at = U(first[state_rows[state]])
        while marks[U(root)] != DONE:
            marks[state], end = ON_PATH, U(first[state_rows[state + U(1)]])
            while at < end and (
                marks[next_state[at]] == DONE or terminated[at] or next_state[at] == state
            ):
                at += U(1)
            if at < end:  # go down to that next state
                if marks[next_state[at]] == ON_PATH:
                    return False
                path[U(depth)], path[U(depth + 1)], depth = state, at, depth + 2
                state = U(next_state[at])
                at = U(first[state_rows[state]])
                continue
            marks[state], order[U(done)], done = DONE, state, done + 1
            if depth:  # go back up
                depth -= 2
                state, at = U(path[U(depth)]), U(path[U(depth + 1)])
    return True


def _back_up_in_order(model: Any, rewards: Any, gamma: float, order: Any, values: Any) -> None:
    state_rows, first, probs, next_state, _, terminated = model
    for state in order:
        best = -np.inf
        for row in range(U(state_rows[state]), U(state_rows[state + U(1)])):
            later = leaving = 0.0
            for at in range(U(first[row]), U(first[row + U(1)])):
                if terminated[at]:
                    leaving += probs[at]
                elif next_state[at] != state:
                    leaving += probs[at]
                    later += probs[at] * values[next_state[at]]
            # Repeating the action while it stays here is a geometric series.
            leaving = (1 - gamma) + gamma * leaving
            if leaving > 0:
                q = (rewards[row] + gamma * later) / leaving
            else:  # it stays for ever. The proof fails if that earns without end
                q = 0.0 if rewards[row] == 0 else -np.inf
            best = q if q > best else best
        values[state] = best


def _soonest_in_order(
    model: Any, tied: Any, order: Any, never: float, steps: Any, policy: Any
) -> None:
    """Take the tied row that terminates in the fewest steps on average."""
    state_rows, first, probs, next_state, _, terminated = model
    for state in order:
        fewest, taken = np.inf, U(state_rows[state])
        for row in range(taken, U(state_rows[state + U(1)])):
            if tied[row]:
                total, leaving = 1.0, 0.0
                for at in range(U(first[row]), U(first[row + U(1)])):
                    if terminated[at]:
                        leaving += probs[at]
                    elif next_state[at] != state:
                        leaving += probs[at]
                        total += probs[at] * steps[next_state[at]]
                total = total / leaving if leaving > 0 else never
                if total < fewest or not tied[taken]:
                    fewest, taken = total, row
        steps[state], policy[state] = fewest, taken
