"""Bellman's equation:  V(s) = max over a of Q(s, a),  Q(s, a) = E[reward + gamma V(next)]."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from planners.checks import shown
from planners.models.mdp import MDP, Floats
from planners.models.sources import Source, as_mdp
from planners.numerics import loops


def backup(source: Source, values: ArrayLike, gamma: float | None = None) -> Floats:
    """One application of the equation: the (states, actions) table of Q, given `values`.

    Nothing follows an ending, and an action that a state lacks has a Q of -inf.
    """
    mdp = as_mdp(source)
    return action_values(mdp, _checked(mdp, values), mdp.discount(gamma))


def action_values(mdp: MDP, values: Floats, gamma: float) -> Floats:
    """`backup`, for arguments that are already checked."""
    return mdp.rewards + gamma * mdp.expected(values) if gamma else mdp.rewards.copy()


def value_sweeps(
    source: Source,
    gamma: float | None = None,
    initial: ArrayLike | None = None,
    in_place: bool = False,
) -> Iterator[Floats]:
    """The values after sweep 1, 2, 3 and so on without end, from zero unless `initial` is given.

    With `in_place`, states are updated in order and each sees the new values before it.
    """
    mdp = as_mdp(source)
    values = np.zeros(mdp.n_states) if initial is None else _checked(mdp, initial)
    return _sweeps(mdp, values, mdp.discount(gamma), in_place)


def _sweeps(mdp: MDP, values: Floats, gamma: float, in_place: bool) -> Iterator[Floats]:
    while True:
        if in_place:
            loops.run(loops.sweep_in_place, mdp, gamma, values)
        else:
            values = action_values(mdp, values, gamma).max(axis=1)
        yield values.copy()


def _checked(mdp: MDP, given: ArrayLike) -> Floats:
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
