"""Numbering states and actions that come by name, from a table, a function or a file."""

import numbers
import struct
from collections.abc import Collection, Container, Hashable, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from planners import checks
from planners.checks import ModelError, shown
from planners.numerics.types import Floats, Ints

MOST_SHARED_ACTIONS = 64  # up to which a column for every name wastes little
SUM_TOLERANCE = 1e-6  # wide enough for probabilities that were float32 once
OUTCOME = "(prob, next_state, reward, terminated)"

Menu = Collection[Hashable]


class Named(NamedTuple):
    """Each state's actions, each action's number of outcomes, and those outcomes, all in order."""

    states: list[Any]
    menus: Sequence[Menu]  # a state with no actions is an ending
    lengths: Sequence[int] | Ints
    outcomes: Floats  # a row each, as in OUTCOME; a successor is an index of `states`


def joined(parts: Iterable[Iterable[Any]]) -> list[Any]:
    """Many short sequences as one list, faster than `chain` makes it."""
    whole: list[Any] = []
    for part in parts:
        whole.extend(part)
    return whole


def packed(fields: list[Any]) -> bytes:
    """Numbers as float64, faster than NumPy converts them. Anything else is a `struct.error`."""
    return struct.Struct(f"{len(fields)}d").pack(*fields)


def numbered(model: Named, space: range | None = None) -> tuple[dict[str, Any], Ints]:
    """The fields of an `MDP`, and the row of `model.outcomes` that each of its outcomes was."""
    states, size = _in_order(model.states), len(model.states)
    number: Ints = np.arange(size)
    if shuffled := list(states) != model.states:
        number = np.fromiter(map(states.index, map(int, model.states)), int, size)
    column, names, width = _columns(model.menus, space or ())
    offered = np.fromiter(map(len, model.menus), int, size)
    rows = ((number * width).repeat(offered) + column).repeat(model.lengths)
    outcomes = model.outcomes
    if has_endings := not all(model.menus):
        endings = np.flatnonzero(offered == 0)
        # An ending absorbs, whatever is done there, and its actions have no name.
        rests = np.tile([1.0, 0.0, 0.0, 1.0], (len(endings) * width, 1))
        rests[:, 1] = np.repeat(endings, width)
        outcomes = np.concatenate([outcomes, rests])
        rows = np.append(rows, number[endings, None] * width + np.arange(width))
        unnamed, named = (None,) * width, names or [range(width)] * size
        names = [own if menu else unnamed for own, menu in zip(named, model.menus, strict=True)]
    origin = np.arange(len(rows))
    if (rows[1:] < rows[:-1]).any():
        origin = rows.argsort(kind="stable")
        outcomes = outcomes.take(origin, axis=0)
    prob, target, reward, ended = outcomes.T
    arrival = target.astype(np.uint32)
    return {
        "n_states": size,
        "n_actions": width,
        "first": np.bincount(rows + 1, minlength=size * width + 1).cumsum(dtype=np.uint32),
        "chances": prob.copy(),
        "next_state": number.astype(np.uint32)[arrival] if shuffled else arrival,
        "reward": reward.copy(),
        "terminated": (ended > 0) | (has_endings and (offered == 0)[arrival]),
        "states": None if states == range(size) else states,
        "actions": names and [names[index] for index in number.argsort().tolist()],
    }, origin


def _are_whole(names: Collection[Hashable]) -> bool:
    kinds = set(map(type, names))
    return bool(kinds) and bool not in kinds and all(issubclass(k, numbers.Integral) for k in kinds)


def _in_order(names: Sequence[Any]) -> Sequence[Hashable]:
    """Whole numbers without a gap count upward, as in a `Discrete` space. Other names stay put."""
    if _are_whole(names) and int(max(names)) - int(min(names)) == len(names) - 1:
        return range(min(names), int(max(names)) + 1)
    return names


def _columns(
    menus: Sequence[Menu], space: Sequence[int]
) -> tuple[Ints, list[Sequence[Hashable]] | None, int]:
    """Each action's column of Q; each state's names for the columns, unless they are their
    numbers; and how many there are."""
    listed = joined(menus)
    names: Sequence[Any] = _in_order(tuple(dict.fromkeys(chain(space, listed))))
    most = max(len(space), *map(len, menus))
    roomy = max(MOST_SHARED_ACTIONS, 4 * most)
    if _are_whole(names) and min(names) >= 0 and max(names) < roomy and not any(space[:1]):
        return np.fromiter(listed, int, len(listed)), None, int(max(names)) + 1
    if len(names) <= roomy:
        column = {name: index for index, name in enumerate(names)}
        found = np.fromiter(map(column.__getitem__, listed), int, len(listed))
        return found, [names] * len(menus), max(len(names), 1)
    # A column for every edge of a large graph would take memory by the square of its size.
    found = np.fromiter(joined(map(range, map(len, menus))), int, len(listed))
    return found, [(*menu, *[...] * (most - len(menu))) for menu in menus], most


def start_shares(start: Any) -> dict[Hashable, float]:
    """Each state's chance of being the first, from one state or from a dict of chances."""
    if not isinstance(start, Mapping):
        try:
            return {start: 1.0}
        except TypeError:
            raise ValueError(
                f"start is {shown(start)}; give a state, such as a tuple, "
                "or a dict of states and their chances"
            ) from None
    total = sum(checks.share(start[name], f"the chance of start {shown(name)}") for name in start)
    if abs(total - 1) > SUM_TOLERANCE:
        raise ValueError(f"the chances of the starts sum to {total:.9g}; make it 1")
    return {name: float(chance) / total for name, chance in start.items() if chance}


def check_outcomes(
    state: Hashable, action: Hashable, given: object, states: Container[Hashable] | None = None
) -> None:
    """The slow look at one action's outcomes, to name what a fast reading tripped on."""
    for outcome in given if isinstance(given, list | tuple) else [given]:
        if fault := _fault(outcome, states):
            raise ModelError(f"state {shown(state)}, action {shown(action)}: {fault}") from None


def _fault(outcome: object, states: Container[Hashable] | None) -> str | None:
    match outcome:
        case (numbers.Real(), target, numbers.Real(), 0 | 1):
            try:
                hash(target)
            except TypeError:
                return f"the successor {shown(target)} cannot be hashed; build it from tuples"
            if states is None or target in states:
                return None
            return f"a successor is {shown(target)}, which is not a state; mend it, or add it"
    return f"{shown(outcome)} is not an outcome; give a list of {OUTCOME}"
