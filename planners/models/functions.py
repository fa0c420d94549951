"""Walking a model that is written as code, outward from its starts."""

import struct
from collections.abc import Callable, Hashable, Iterable
from typing import Any

import numpy as np

from planners import progress
from planners.checks import ModelError, shown
from planners.models.named import Menu, Named, check_outcomes, packed, start_shares

MOST_STATES = 1_000_000  # a few seconds' walk, after which an endless model is the likelier cause
OUTCOMES_A_STATE = 30  # on average, at that limit: about a gigabyte
BATCH = 8000  # numbers that are packed at a time, while they are still in the cache

Actions = Iterable[Any] | Callable[[Any], Iterable[Any]]
Outcomes = Callable[[Any, Any], Iterable[tuple[Any, Any, Any, Any]]]


def walk(start: Any, actions: Actions, outcomes: Outcomes, most: int) -> Named:
    """Breadth first. A state that only terminated moves lead to is an ending, and comes last."""
    states = list(start_shares(start))
    index_of = {state: index for index, state in enumerate(states)}
    endings: dict[Hashable, int] = {}  # indexed from the back until the other states are counted
    menus: list[Menu] = []
    done, lengths = bytearray(), bytearray()
    fields: list[Any] = []  # of the outcomes that are not packed yet
    ends: list[int] = []  # of each action's share of those
    limit = OUTCOMES_A_STATE * max(most, MOST_STATES)

    def pack() -> None:
        done.extend(packed(fields).data)
        lengths.extend((np.diff(np.fromiter(ends, np.int64), prepend=0) // 4).data)
        if len(done) > limit * struct.calcsize("4d"):
            raise _too_many(f"{limit:,} outcomes", states[-1])
        fields.clear()
        ends.clear()
        progress.report("finding states", len(menus))

    # An Enum is callable too, but stands for its members.
    shared = _menu(actions) if isinstance(actions, Iterable) or not callable(actions) else None
    ask: Any = actions
    try:
        for state in states:  # which grows
            menus.append(menu := _menu(ask(state)) if shared is None else shared)
            for action in menu:
                for prob, arrival, reward, ended in outcomes(state, action):
                    if (index := index_of.get(arrival)) is None:
                        if prob == 0:
                            index = 0  # any will do, since the outcome is dropped
                        elif ended:
                            index = endings.setdefault(arrival, ~len(endings))
                        else:
                            index = index_of[arrival] = len(states)
                            states.append(arrival)
                        if len(states) > most or len(endings) > most:
                            raise _too_many(f"{most:,} states", arrival)
                    fields += prob, index, reward, ended
                ends.append(len(fields))
            if len(fields) > BATCH:
                pack()
        pack()
    except ModelError:
        raise
    except (TypeError, ValueError, struct.error):
        _name_the_fault(states, menus, outcomes)
        raise  # it arose in the caller's own code
    last = np.array([index_of.setdefault(state, len(index_of)) for state in endings], int)
    if len(index_of) > most:
        raise _too_many(f"{most:,} states", next(reversed(index_of)))
    found = np.frombuffer(done).reshape(-1, 4)
    target = found[:, 1]
    target[target < 0] = last[~target[target < 0].astype(int)]
    menus += [()] * (len(index_of) - len(menus))
    return Named(list(index_of), menus, np.frombuffer(lengths, np.int64), found)


def _menu(given: Any) -> Menu:
    if isinstance(given, str) or not hasattr(given, "__iter__"):
        raise ModelError(f"the actions are {shown(given)}; give a list, which may be empty")
    return given if isinstance(given, range) else tuple(given)


def _too_many(things: str, state: Hashable) -> ModelError:
    return ModelError(
        f"more than {things} can be reached, as far as state {shown(state)}; "
        "bound whatever grows in the states, or raise",
        ("max_states",),
    )


def _name_the_fault(states: list[Hashable], menus: list[Menu], outcomes: Outcomes) -> None:
    """Ask again, and look at each answer."""
    for state, menu in zip(states, menus, strict=False):
        for action in menu:
            try:
                given: object = outcomes(state, action)
                listed = isinstance(given, Iterable) and not isinstance(given, tuple)
                given = list(given) if listed else given  # type: ignore[call-overload]
            except (TypeError, ValueError):
                return
            check_outcomes(state, action, given)
