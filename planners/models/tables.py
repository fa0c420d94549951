"""Reading toy_text's `P[state][action] = [(prob, next_state, reward, terminated), ...]`."""

import struct
from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np

from planners.checks import ModelError, shown
from planners.models.mdp import MDP
from planners.models.named import OUTCOME, Named, check_outcomes, joined, numbered, packed


class Arrays(Protocol):
    """The `model` of our own envs, whose `P` is only a view of these arrays.

    Each is (states, actions, outcomes), except `goal`, which is (states,). The env checked them.
    """

    prob: Any
    next_state: Any
    reward: Any
    terminated: Any
    goal: Any


def from_table(table: Any, space: range | None = None) -> MDP:
    """Read and check a `P` table.

    Args:
        table: Dicts or lists, by state and then by action; or a view of arrays, as our envs have.
        space: An env's actions, which are then the columns of Q.

    Raises:
        ModelError: If the table is malformed or is not an MDP.
    """
    if isinstance(viewed := getattr(table, "mdp", None), MDP):  # the P of `as_env`
        return viewed
    if not isinstance(table, dict) and hasattr(table, "model"):
        return _from_model(table.model)
    by_state = _keyed(table, "the model", "an env with P, a P[state][action] table or an MDP")
    if not by_state:
        raise ModelError("the model has no states; give P[state][action] for at least one")
    menus = list(by_state.values())
    if set(map(type, menus)) != {dict}:
        menus = [
            _keyed(by_state[s], f"state {shown(s)}", "its actions' outcomes") for s in by_state
        ]
    rows = [row for menu in menus for row in menu.values()]
    index_of = {name: index for index, name in enumerate(by_state)}
    try:
        listed = joined(rows)
        fields = joined(listed)
        fields[1::4] = map(index_of.__getitem__, fields[1::4])
        if set(map(len, listed)) - {4}:
            raise TypeError
        model = Named(list(by_state), menus, np.fromiter(map(len, rows), int), packed(fields))
    except (TypeError, ValueError, KeyError, struct.error):
        for state, menu in zip(by_state, menus, strict=True):
            for action, row in menu.items():
                check_outcomes(state, action, row, index_of)
        raise ModelError(f"the model is not P[state][action] = [{OUTCOME}]") from None
    if not all(menus):
        prob, target, _, ended = model.outcomes.T
        terminals = set(target[prob * ended > 0]) - set(target[prob * (1 - ended) > 0])
        for state, index in index_of.items():
            if not menus[index] and index not in terminals:
                raise ModelError(
                    f"state {shown(state)} has no action; list its actions or, if it is "
                    "terminal, mark every outcome that leads to it as terminated"
                )
    return MDP(**numbered(model, space)[0]).checked()


def _from_model(model: Arrays) -> MDP:
    states, actions, outcomes = model.prob.shape
    # Usually all states have the same probabilities, and the array only repeats those of one.
    distinct = model.prob if model.prob.strides[0] else model.prob[:1]
    scaled = distinct / distinct.sum(axis=2, keepdims=True)
    mdp = MDP(
        states,
        actions,
        slots=np.arange(states * actions, dtype=np.int32),
        first=np.arange(0, states * actions * outcomes + 1, outcomes, dtype=np.uint32),
        prob=np.broadcast_to(scaled, model.prob.shape).ravel(),
        next_state=model.next_state.ravel().view(np.uint32),
        reward=model.reward.ravel(),
        terminated=model.terminated.ravel(),
        goal=model.goal,
    )
    return mdp if distinct.all() else mdp.keeping(mdp.prob > 0)


def _keyed(given: Any, place: str, wanted: str) -> Mapping[Any, Any]:
    if isinstance(given, list | tuple):
        return dict(enumerate(given))
    if not isinstance(given, Mapping):
        raise ModelError(f"{place} is {shown(given)}; give {wanted}")
    return given
