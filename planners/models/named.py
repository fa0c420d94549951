"""Numbering states and actions that come by name, from a table, a function or a file."""

import struct
from collections.abc import Collection, Container, Hashable, Iterable, Mapping, Sequence
from functools import reduce
from itertools import chain
from numbers import Integral, Real
from operator import iconcat
from typing import Any, NamedTuple

import numpy as np

from planners import checks
from planners.array_types import Floats, Ints
from planners.checks import ModelError, shown

MOST_SHARED_ACTIONS = 64  # up to this many, a column of Q for every action's name wastes little
FEW_ROWS = 100_000  # up to this many, it costs little to give terminal states every action
SUM_TOLERANCE = 1e-6  # wide enough for probabilities that were once float32
OUTCOME = "(prob, next_state, reward, terminated)"

Menu = Collection[Hashable]  # the actions of one state


class Named(NamedTuple):
    """A model as a reader collects it, before its states and actions are numbered.

    Attributes:
        states: The name of each state.
        menus: Each state's actions. A state with none is terminal.
        lengths: The number of outcomes of each of those actions, in that order.
        outcomes: A row for each outcome, as in `OUTCOME`. A next state is an index into `states`.
    """

    states: list[Any]
    menus: Sequence[Menu]
    lengths: Ints
    outcomes: Floats


def joined(parts: Iterable[Iterable[Any]]) -> list[Any]:
    """Many short sequences as one list, faster than `chain` makes it."""
    return reduce(iconcat, parts, [])


def packed(fields: list[Any]) -> Floats:
    """A row for every four fields, faster than NumPy converts them."""
    outcomes = np.frombuffer(struct.Struct(f"{len(fields)}d").pack(*fields)).reshape(-1, 4)
    if np.count_nonzero(outcomes[:, 3] != (outcomes[:, 3] > 0)):
        raise TypeError("terminated must be True or False")
    return outcomes


def numbered(model: Named, space: range | None = None) -> tuple[dict[str, Any], Ints]:
    """Number the states and actions, and sort the outcomes by them.

    Args:
        model: The model by name.
        space: An env's actions, which are then the columns of Q.

    Returns:
        The fields of an `MDP`, and the row in `model.outcomes` of each of its outcomes.
    """
    states, size = _in_order(model.states), len(model.states)
    columns, names, width = _columns(model.menus, space or ())
    slots: Ints = np.arange(len(model.lengths))
    lengths, outcomes = model.lengths, model.outcomes
    origin: Ints = np.arange(len(outcomes))
    is_full = set(map(len, model.menus)) == {width} and columns == [*range(width)] * size
    if not is_full or list(states) != model.states:
        places = map(states.index, map(int, model.states)) if type(states) is range else range(size)
        numbers = np.fromiter(places, int)
        slots, lengths, outcomes, origin = _sorted(model, numbers, np.array(columns, int), width)
        if names or not all(model.menus):  # the actions of a terminal state have no name
            own = names or [range(width)] * size
            names = [own[s] if model.menus[s] else (None,) for s in numbers.argsort().tolist()]
    first = np.zeros(len(lengths) + 1, np.uint32)
    first[1:] = lengths.cumsum()
    return {
        "n_states": size,
        "n_actions": width,
        "slots": slots,
        "first": first,
        "prob": outcomes[:, 0].copy(),
        "next_state": outcomes[:, 1].astype(np.uint32),
        "reward": outcomes[:, 2].copy(),
        "terminated": outcomes[:, 3].astype(bool),
        "states": None if states == range(size) else states,
        "actions": names,
    }, origin


def _sorted(
    model: Named, numbers: Ints, columns: Ints, width: int
) -> tuple[Ints, Ints, Floats, Ints]:
    """Sort the outcomes by slot, which is `state * width + column`, and add the terminal states'.

    Returns:
        The slots that have outcomes, how many each has, the outcomes, and where each one stood.
    """
    offered = np.fromiter(map(len, model.menus), int)
    slots = ((numbers * width).repeat(offered) + columns).repeat(model.lengths)
    # A terminal state absorbs under every action, or only under the first if that saves memory.
    terminals = np.flatnonzero(offered == 0)
    each = width if len(terminals) * width <= max(len(slots), FEW_ROWS) else 1
    absorbing = np.tile([1.0, 0.0, 0.0, 1.0], (len(terminals) * each, 1))
    absorbing[:, 1] = terminals.repeat(each)
    slots = np.append(slots, numbers[terminals, None] * width + np.arange(each))
    origin = slots.argsort(kind="stable")
    outcomes = np.concatenate([model.outcomes, absorbing]).take(origin, axis=0)
    arrival = outcomes[:, 1].astype(int)
    outcomes[:, 1] = numbers[arrival]
    outcomes[offered[arrival] == 0, 3] = True
    used, lengths = np.unique(slots.take(origin), return_counts=True)
    return used, lengths, outcomes, origin


def _are_whole(names: Collection[Hashable]) -> bool:
    kinds = set(map(type, names))
    return bool(kinds) and bool not in kinds and all(issubclass(k, Integral) for k in kinds)


def _in_order(names: Sequence[Any]) -> Sequence[Hashable]:
    """Whole numbers without a gap are sorted, as in a `Discrete` space. Others keep their order."""
    if _are_whole(names) and int(max(names)) - int(min(names)) == len(names) - 1:
        return range(min(names), int(max(names)) + 1)
    return names


def _columns(
    menus: Sequence[Menu], space: Sequence[int]
) -> tuple[list[int], list[Sequence[Hashable]] | None, int]:
    """Choose the columns of Q.

    Returns:
        The column of each action in `menus`; each state's names for the columns, or None if the
        names are the columns' numbers; and the number of columns.
    """
    listed = joined(menus)
    names: Sequence[Any] = tuple(dict.fromkeys(chain(space, listed)))
    most = max(len(space), *map(len, menus))
    roomy = max(MOST_SHARED_ACTIONS, 4 * most)  # columns; the fullest row then fills a quarter
    if _are_whole(names) and min(names) >= 0 and max(names) < roomy and not any(space[:1]):
        return listed, None, int(max(names)) + 1
    if len(names) <= roomy:
        names = _in_order(names)
        column = {name: index for index, name in enumerate(names)}
        return list(map(column.__getitem__, listed)), [names] * len(menus), max(len(names), 1)
    # With a column for every edge of a large graph, Q would grow as the square of its size. So
    # column n is each state's own nth action.
    return joined(map(range, map(len, menus))), list(map(tuple, menus)), most


def start_probabilities_by_name(start: Any) -> dict[Hashable, float]:
    """The probability of each first state, from one state or from a dict of probabilities."""
    if not isinstance(start, Mapping):
        try:
            return {start: 1.0}
        except TypeError:
            raise ValueError(
                f"start is {shown(start)}; give a state, such as a tuple, "
                "or a dict of states and their probabilities"
            ) from None
    total = sum(checks.fraction(start[s], f"the probability of start {shown(s)}") for s in start)
    if abs(total - 1) > SUM_TOLERANCE:
        raise ValueError(
            f"the probabilities of the starts sum to {total:.9g}, not 1; "
            "look for a wrong or missing one"
        )
    return {name: float(prob) / total for name, prob in start.items() if prob}


def check_outcomes(
    state: Hashable, action: Hashable, given: object, states: Container[Hashable] | None = None
) -> None:
    """Raise a `ModelError` that names a malformed outcome, once a quick reading has failed."""
    for outcome in given if isinstance(given, list | tuple) else [given]:
        if fault := _fault(outcome, states):
            raise ModelError(f"state {shown(state)}, action {shown(action)}: {fault}") from None


def _fault(outcome: object, states: Container[Hashable] | None) -> str | None:
    match outcome:
        case (Real(), target, Real(), 0 | 1):
            try:
                hash(target)
            except TypeError:
                return f"the next state {shown(target)} cannot be hashed; build it from tuples"
            if states is None or target in states:
                return None
            return f"a next state is {shown(target)}, which is not a state; fix it, or add it"
    return f"{shown(outcome)} is not an outcome; give a list of {OUTCOME}"
