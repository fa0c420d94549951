"""Bellman's equation, in its two steps::

    Q(s, a) = E[reward] + gamma * E[V(next state)]
    V(s)    = max over the actions a of  Q(s, a)

The model lists the outcomes of each action, as `P[s][a] = [(p, next state, reward, terminated)]`.
E[x] is the sum of p * x over that list. Nothing follows a terminated outcome, so its V(next state)
counts as 0.

`values` is V, with one number for each state. `q` is Q as a flat array, with one number for each
*row* of the model. A row is one action of one state (not a row of a grid). So with two
actions, `q` is `[Q(0, 0), Q(0, 1), Q(1, 0), Q(1, 1), ...]`. States may have different actions.
"""

import numpy as np
from numpy.typing import ArrayLike

from planners.adapters.sources import Source, as_mdp
from planners.array_types import Floats, Ints
from planners.models.mdp import MDP


def q_values(mdp: MDP, values: Floats, gamma: float) -> Floats:
    """The expectation:  Q(s, a) = E[reward] + gamma * E[V(next state)]."""
    return mdp.row_rewards + gamma * mdp.row_expectations(values)


def max_over_actions(mdp: MDP, q: Floats) -> Floats:
    """The max:  V(s) = max over a of Q(s, a)."""
    return mdp.max_by_state(q)


def greedy_policy(mdp: MDP, q: Floats) -> Ints:
    """The argmax:  policy(s) = argmax over a of Q(s, a). Of equal actions, it takes the first."""
    return mdp.argmax_by_state(q)


def q_table(mdp: MDP, values: Floats, gamma: float) -> Floats:
    """`q_values` as a (states, actions) table, with -inf for an action that a state lacks."""
    return mdp.table(q_values(mdp, values, gamma), -np.inf)


def backup(source: Source, values: ArrayLike, gamma: float | None = None) -> Floats:
    """Work out Q from given values, by the first step of Bellman's equation::

        Q(s, a) = E[reward + gamma * values(next state)]

    The new values are the max of each state's Q: `backup(source, values).max(axis=1)`.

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
    gamma = mdp.discount(gamma)
    return q_table(mdp, mdp.checked_values(values, gamma), gamma)
