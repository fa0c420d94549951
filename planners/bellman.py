"""Bellman's equation, in its two steps::

    Q(s, a) = sum over the outcomes of  prob * (reward + gamma * V(next state))
    V(s)    = max over the actions a of  Q(s, a)

Nothing follows a terminated outcome, so its V(next state) counts as 0.

`q_values` is the first step, and `max_over_actions` is the second. Below them are the same steps
written out as loops, which numba compiles. Q has one entry for each *row* of the model, which is
one action of one state.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from planners.adapters.sources import Source, as_mdp
from planners.array_types import Floats
from planners.checks import shown
from planners.engine import loops
from planners.models.mdp import MDP
from planners.numerics.jit import U


def backup(source: Source, values: ArrayLike, gamma: float | None = None) -> Floats:
    """Work out Q from given values, with one application of Bellman's equation::

        Q(s, a) = E[reward + gamma * values(next state)]

    Args:
        source: An env with `P`, a `P` table or an `MDP`.
        values: (states,) values of the next states.
        gamma: The discount, from 0 to 1. By default, the source's own.

    Returns:
        The (states, actions) table of Q. An action that a state lacks has -inf.

    Raises:
        ValueError: If there is not one number for each state, or no discount is known.

    Example:
        >>> import planners
        >>> P = {0: {0: [(0.8, 1, 0.0, False), (0.2, 0, 0.0, False)]}, 1: {0: [(1, 1, 1.0, True)]}}
        >>> planners.backup(P, [0, 1], gamma=0.9).round(6).tolist()
        [[0.72], [1.0]]
    """
    mdp = as_mdp(source)
    return action_values(mdp, checked_values(mdp, values), mdp.discount(gamma))


def q_values(mdp: MDP, values: Floats, gamma: float) -> Floats:
    """The expectation, for each row. The last line is the equation; the rest are its shortcuts."""
    if gamma == 0 or not values.any():  # then the next states do not matter
        return mdp.row_rewards.copy()
    if loops.is_large(mdp) and sparse.issparse(mdp.row_transitions):  # on two cores
        return loops.product_plus(mdp, mdp.row_transitions, gamma * values, mdp.row_rewards)
    if values.min() == -np.inf:  # without multiplying -inf by a probability of 0
        return mdp.row_rewards + gamma * mdp.row_expectations(values)
    return np.asarray(mdp.row_rewards + gamma * (mdp.row_transitions @ values))


def max_over_actions(mdp: MDP, q: Floats) -> Floats:
    """The max, for each state:  V = the largest Q among the state's rows."""
    if loops.is_large(mdp):
        values = np.empty(mdp.n_states)
        loops.run(_maxima, mdp, q, values)
        return values
    if mdp.slots is None:  # every state has every action
        return np.asfortranarray(q.reshape(mdp.shape)).max(axis=1)  # type: ignore[no-any-return]
    return np.maximum.reduceat(q, mdp.state_rows[:-1].view(np.int32))


def q_values_by_loops(mdp: MDP, values: Floats, gamma: float) -> Floats:
    """`q_values`, straight from the outcomes. For a single backup, it saves making the matrix."""
    q = np.empty(mdp.n_rows)
    loops.in_halves(_expectations, mdp, values if gamma else np.zeros(len(values)), gamma, q)
    return q


def _expectations(model: Any, values: Any, gamma: float, q: Any, begin: int, end: int) -> None:
    """Read `U(x)` as `x`. It only tells the compiler that an index is not negative."""
    state_rows, first, probs, next_state, reward, terminated = model
    for state in range(U(begin), U(end)):
        # If all states have the same probabilities, only those of the first state are stored.
        skipped = U(first[state_rows[state]] if len(probs) < len(reward) else 0)
        for row in range(U(state_rows[state]), U(state_rows[state + U(1)])):
            expected_reward = expected_value = 0.0
            for outcome in range(U(first[row]), U(first[row + U(1)])):
                prob, next_value = probs[outcome - skipped], values[next_state[outcome]]
                expected_reward += prob * reward[outcome]
                expected_value += prob * (0.0 if terminated[outcome] else next_value)
            q[row] = expected_reward + gamma * expected_value


def _maxima(model: Any, q: Any, values: Any) -> None:
    state_rows = model[0]
    for state in range(len(values)):
        best = -np.inf
        for row in range(U(state_rows[state]), U(state_rows[state + 1])):
            best = q[row] if q[row] > best else best
        values[state] = best


def action_values(mdp: MDP, values: Floats, gamma: float) -> Floats:
    """Q as a (states, actions) table, for arguments that are already checked."""
    return mdp.table(q_values(mdp, values, gamma), -np.inf)


def checked_values(mdp: MDP, given: ArrayLike | None) -> Floats:
    """A user's values as a new (states,) array; zeros if there are none."""
    if given is None:
        return np.zeros(mdp.n_states)
    try:
        values = np.array(given, float).ravel()
    except (TypeError, ValueError):
        raise ValueError(f"values are {shown(given)}; give a number for each state") from None
    if len(values) != mdp.n_states:
        raise ValueError(f"there are {len(values)} values for {mdp.n_states} states; give one each")
    if not (proper := values < np.inf).all():
        state = int(proper.argmin())
        raise ValueError(f"the value of {mdp.place(state)} is {values[state]}; give a number")
    return values
