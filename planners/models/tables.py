"""Reading toy_text's `P[state][action] = [(prob, next_state, reward, terminated), ...]`."""

import numbers
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, Protocol, runtime_checkable

import numpy as np

from planners.checks import ModelError, shown
from planners.models.mdp import MDP

MOST_SHARED_ACTIONS = 64  # up to which a column for every name wastes little
OUTCOME = "(prob, next_state, reward, terminated)"


class Arrays(Protocol):
    """Each is (states, actions, outcomes), except `goal`, which is (states,)."""

    prob: Any
    next_state: Any
    reward: Any
    terminated: Any
    goal: Any


@runtime_checkable
class BackedByArrays(Protocol):
    """A `P` that only views arrays, which can be read without a copy. Its rewards are finite."""

    model: Arrays


def from_table(table: Any, space: range | None = None) -> MDP:
    """`space` is an env's actions, which are then the columns."""
    if not isinstance(table, dict) and isinstance(table, BackedByArrays):
        return _from_model(table.model)
    by_state = _keyed(table, "the model", "an env with P, a P[state][action] table or an MDP")
    if not by_state:
        raise ModelError("the model has no states; give P[state][action] for at least one")
    states = _in_order(list(by_state))
    numbered = states == range(len(states))
    menus = [by_state[state] for state in states]
    if set(map(type, menus)) != {dict}:
        menus = [_keyed(by_state[s], f"state {shown(s)}", "its actions' outcomes") for s in states]
    actions, width = _columns(menus, space or ())
    names = actions or [range(width)] * len(menus)
    rows = [menu.get(name, ()) for menu, own in zip(menus, names, strict=True) for name in own]
    # A state with no actions absorbs, so long as every way into it ends the episode.
    resting = [index for index, menu in enumerate(menus) if not menu]
    for index in resting:
        rows[index * width : (index + 1) * width] = [[(1.0, states[index], 0.0, True)]] * width

    try:
        outcomes = list(chain.from_iterable(rows))
        if set(map(len, outcomes)) - {4}:
            raise TypeError
        fields = list(chain.from_iterable(outcomes))
        if not numbered:
            index_of = {name: index for index, name in enumerate(states)}
            fields[1::4] = map(index_of.__getitem__, fields[1::4])
        prob, target, reward, ended = np.fromiter(fields, float, len(fields)).reshape(-1, 4).T
        whole = (target == np.floor(target)) & (np.abs(target) < 2**31)
        if not (whole & (ended == (ended > 0))).all():
            raise TypeError
    except (TypeError, ValueError, KeyError, OverflowError):
        raise _malformed(dict(zip(states, menus, strict=True))) from None
    mdp = MDP(
        len(states),
        width,
        first=np.cumsum([0, *map(len, rows)], dtype=np.uint32),
        chances=prob.copy(),
        next_state=target.astype(np.int32).view(np.uint32),
        reward=reward.copy(),
        terminated=ended > 0,
        states=None if numbered else states,
        actions=actions,
    ).checked()
    return _with_resting(mdp, resting) if resting else mdp


def _from_model(model: Arrays) -> MDP:
    states, actions, outcomes = model.prob.shape
    prob = model.prob if model.prob.strides[0] else model.prob[0]
    return MDP(
        states,
        actions,
        first=np.arange(0, states * actions * outcomes + 1, outcomes, dtype=np.uint32),
        chances=np.ascontiguousarray(prob, float).ravel(),
        next_state=np.ascontiguousarray(model.next_state, np.int32).ravel().view(np.uint32),
        reward=np.ascontiguousarray(model.reward, float).ravel(),
        terminated=np.ascontiguousarray(model.terminated, bool).ravel(),
        goal=model.goal,
    ).checked(rewards_too=False)


def _keyed(given: Any, place: str, wanted: str) -> Mapping[Any, Any]:
    if isinstance(given, list | tuple):
        return dict(enumerate(given))
    if not isinstance(given, Mapping):
        raise ModelError(f"{place} is {shown(given)}; give {wanted}")
    return given


def _in_order(names: Sequence[Any]) -> Sequence[Hashable]:
    """Whole numbers without a gap count upward, as in a `Discrete` space. Other names stay put."""
    whole = names and all(issubclass(kind, numbers.Integral) for kind in set(map(type, names)))
    if whole and int(max(names)) - int(min(names)) == len(names) - 1:
        return range(min(names), int(max(names)) + 1)
    return names


def _columns(
    menus: list[Mapping[Any, Any]], space: Sequence[int]
) -> tuple[list[Sequence[Hashable]] | None, int]:
    """Each state's names for the columns of Q (None if they are their numbers), and how many."""
    names: Sequence[Any] = _in_order(tuple(dict.fromkeys(chain(space, *menus))))
    most = max(len(space), *map(len, menus))
    roomy = max(MOST_SHARED_ACTIONS, 4 * most)
    small = all(isinstance(name, numbers.Integral) and 0 <= int(name) < roomy for name in names)
    if small and not (space and space[0]):
        return None, int(max(names, default=0)) + 1
    if len(names) <= roomy:
        return [names] * len(menus), len(names)
    # A column for every edge of a large graph would take memory by the square of its size.
    unused = object()
    return [(*menu, *[unused] * (most - len(menu))) for menu in menus], most


def _with_resting(mdp: MDP, resting: list[int]) -> MDP:
    entered = np.bincount(mdp.next_state, minlength=mdp.n_states)
    going_on = np.bincount(mdp.next_state[~mdp.terminated], minlength=mdp.n_states)
    for state in resting:
        if going_on[state] or entered[state] == mdp.n_actions:
            raise ModelError(
                f"{mdp.place(state)} has no action; give it one, "
                "or make it the successor of terminated moves only"
            )
    actions = list(mdp.actions or [range(mdp.n_actions)] * mdp.n_states)
    for state in resting:
        actions[state] = [None] * mdp.n_actions
    return replace(mdp, actions=actions)


def _malformed(table: dict[Hashable, Mapping[Any, Any]]) -> ModelError:
    """The slow search for the entry that the fast reading tripped on."""
    for state, menu in table.items():
        for action, row in menu.items():
            place = f"state {shown(state)}, action {shown(action)}"
            for outcome in row if isinstance(row, list | tuple) else [row]:
                match outcome:
                    case (numbers.Real(), Hashable() as target, numbers.Real(), 0 | 1):
                        if target in table:
                            continue
                        what = f"a successor is {shown(target)}, which is not a state; add it"
                    case _:
                        what = f"{shown(outcome)} is not an outcome; give a list of {OUTCOME}"
                return ModelError(f"{place}: {what}")
    return ModelError(f"the model is not P[state][action] = [{OUTCOME}]")
