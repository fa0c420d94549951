"""Finding the mistyped names in a model file, each of which would silently be a new state."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable

import numpy as np

from gridworld_env.files import Table
from planners.array_types import Ints
from planners.checks import ModelError, shown
from planners.models.files.cells import loosely

SHORTEST_WORD = 4  # characters; shorter names, such as "a" and "b", often differ in one letter


def check_spelling(
    table: Table, names: list[Hashable], state: Ints, action: Ints, successor: Ints
) -> None:
    """Raise a `ModelError` for a name that is nearly another state's, and that stands alone.

    Args:
        table: The file.
        names: The states, in order of appearance; those with lines of their own come first.
        state: The state of each line, as an index into `names`.
        action: A number for the action of each line.
        successor: The next state of each line, or -1 if the line is marked as terminated.
    """
    acting = names[: state.max() + 1]
    if terminals := np.unique(successor[successor >= len(acting)]).tolist():
        known = {loosely(name): name for name in acting}
        for terminal in terminals:
            if (meant := known.get(loosely(names[terminal]))) is not None:
                raise ModelError(
                    f"line {table.lines[(successor == terminal).argmax()]}: next_state "
                    f"{shown(names[terminal])} has no line of its own, but {shown(meant)} has; "
                    "spell them alike if they are one state, or else mark the line as terminated"
                )
    if "terminated" not in table.columns and (
        pair := _split_state(acting, state, action, successor)
    ):
        stray, other = pair
        raise ModelError(
            f"line {table.lines[(state == stray).argmax()]}: nothing leads to state "
            f"{shown(names[stray])}, which is nearly {shown(names[other])}; spell them alike if "
            "they are one state, or else add a column headed terminated, which may be empty"
        )


def _split_state(
    names: list[Hashable], state: Ints, action: Ints, successor: Ints
) -> tuple[int, int] | None:
    """A state that no other leads to, and a look-alike from which a typo may have split it.

    The first state needs nothing to lead to it, but any other does. Two states that have an
    action in common are really two: as one, that action's probabilities would sum to 2.
    """
    strays = np.setdiff1d(np.arange(1, len(names)), successor[successor != state]).tolist()
    strays_near = defaultdict(list)
    for stray in strays:
        for spelling in _near(names[stray]):
            strays_near[spelling].append(stray)
    if not strays_near:
        return None
    actions = defaultdict(set)
    for each, taken in zip(state.tolist(), action.tolist(), strict=True):
        actions[each].add(taken)
    for other in np.setdiff1d(np.arange(len(names)), strays).tolist():
        for spelling in _near(names[other]):
            for stray in strays_near.get(spelling, ()):
                if actions[stray].isdisjoint(actions[other]):
                    return stray, other
    return None


def _near(name: Hashable) -> set[str]:
    """The loose name, and it without one punctuation mark or letter, or the marks at its ends.

    Two names share one of these if a character was added, dropped, changed or swapped. Digits,
    and the marks just before them, are never dropped: `room1` and `room2` are different names.
    """
    text = loosely(unicodedata.normalize("NFKC", str(name)))  # full-width letters are letters
    droppable = r"[^\w](?!\d)|[^\W\d]" if len(text) >= SHORTEST_WORD else r"[^\w](?!\d)"
    shorter = {text[: at.start()] + text[at.end() :] for at in re.finditer(droppable, text)}
    return {text, re.sub(r"^\W+(?=[^\W\d])|(?<=\w)\W+$", "", text), *shorter}
