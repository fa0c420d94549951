"""The names and truth values in a model file, and the typos that would silently be new states.

Each reader takes one cell's text, and raises a `ValueError` that says what to write instead.
"""

import ast
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from itertools import product

import numpy as np

from gridworld_env.files import Table
from planners.array_types import Ints
from planners.checks import ModelError, shown

YES = {"1", "1.0", "t", "y", "yes", "x", "true", "wahr", "vrai", "verdadero", "vero", "waar"}
YES |= {"verdadeiro", "sant", "sann", "sand", "tosi", "prawda", "pravda", "igaz", "doğru", "истина"}
NO = {"", "0", "0.0", "f", "n", "no", "false", "falsch", "faux", "falso", "onwaar", "falskt"}
NO |= {"usann", "falsk", "epätosi", "fałsz", "nepravda", "hamis", "yanliş", "ложь"}

_WHOLE = r"(?:0|-?[1-9]\d{0,99})"
_INTEGER = re.compile(_WHOLE, re.ASCII)
_INTEGERS = re.compile(rf"\({_WHOLE}(?:, {_WHOLE})+\)", re.ASCII)
# What a spreadsheet leaves alone: it starts with a letter, and is not a date such as "Mar 1".
_WORD = re.compile(r"(?!(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W*\d)[^\W\d]", re.I)
SHORTEST_WORD = 4  # characters; shorter names, such as "a" and "b", often differ in one letter


def read_name(text: str) -> Hashable:
    """Text, unless it is a number or a tuple as Python prints one. A leading ' makes it text."""
    if not text:
        raise ValueError("give a name")
    if text[0] == "'":
        return text[1:-1] if text.endswith("'") and len(text) > 1 else text[1:]
    if _INTEGER.fullmatch(text):
        return int(text)
    if _INTEGERS.fullmatch(text):  # the usual tuple, ten times as fast as the general way
        return tuple(map(int, text[1:-1].split(",")))
    if text[0] in "(-0123456789":
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            name: Hashable = ast.literal_eval(text) if text[0] == "(" else float(text)
            if repr(name) == text and hash(name) is not None:
                return name
    return unicodedata.normalize("NFC", text)  # an accent may be typed in two ways


def write_name(name: Hashable) -> str:
    """The text that `read_name` reads back, and that a spreadsheet neither runs nor converts."""
    name = without_numpy(name)
    if not isinstance(name, str) and read_name(repr(name)) == name:
        return repr(name)
    text = str(name)
    is_flag = len(text) > 3 and (text.lower() in YES or text.lower() in NO)
    if _WORD.match(text) and text == read_name(text.strip()) and not is_flag:
        return text
    return f"'{text}'" if text.endswith("'") or text != text.rstrip() else f"'{text}"


def loosely(name: Hashable) -> str:
    """A name without its case, spaces, underscores and leading zeros."""
    text = unicodedata.normalize("NFKC", str(name))  # full-width letters are letters
    return re.sub(r"[\0-\x20\s\u200b\ufeff_]|^0+(?=\d)", "", text.casefold())


def without_numpy(name: object) -> object:
    """A name with plain numbers in place of NumPy's, which print as `np.int64(1)`."""
    if isinstance(name, tuple):
        return tuple(map(without_numpy, name))
    return name.item() if isinstance(name, np.generic) else name


def read_flag(text: str) -> bool:
    """Yes or no, in any of the languages in which a spreadsheet writes its truth values."""
    if (word := text.lower()) not in YES and word not in NO:
        raise ValueError("write 1 or 0")
    return word in YES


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
    if "terminated" in table.columns:
        return
    actions = defaultdict(set)
    for each, taken in zip(state.tolist(), action.tolist(), strict=True):
        actions[each].add(taken)
    for stray, other in _look_alikes(acting, state, successor):
        # As one state, two with an action in common would have probabilities that sum to 2.
        if actions[stray].isdisjoint(actions[other]):
            raise ModelError(
                f"line {table.lines[(state == stray).argmax()]}: nothing leads to state "
                f"{shown(names[stray])}, which is nearly {shown(names[other])}; spell them alike "
                "if they are one state, or else add a column headed terminated, which may be empty"
            )


def _look_alikes(names: list[Hashable], state: Ints, successor: Ints) -> Iterator[tuple[int, int]]:
    """Pairs of a stray, which is a state that no other leads to, and a state with a similar name.

    A difference in case or spacing is always suspect. The first state may differ in other ways,
    since nothing needs to lead to it. Other near spellings, such as east and west, are suspect
    only if a line leads to the look-alike, or if one is the other with marks around it.
    """
    everyone = np.arange(len(names))
    strays = np.setdiff1d(everyone, successor[successor != state])
    later = strays[strays > 0]
    led_to = set(successor.tolist())
    for stray, other in _pairs(names, _near, later, np.setdiff1d(everyone, later)):
        one, two = loosely(names[stray]), loosely(names[other])
        if other in led_to or one == _unmarked(two) or two == _unmarked(one):
            yield stray, other
    yield from _pairs(names, lambda name: {loosely(name)}, strays, everyone)


def _pairs(
    names: list[Hashable], spellings: Callable[[Hashable], set[str]], strays: Ints, others: Ints
) -> Iterator[tuple[int, int]]:
    """Each pair of one of `strays` and one of `others` whose names share a spelling."""
    strays_by_spelling = defaultdict(list)
    for stray in strays.tolist():
        for spelling in spellings(names[stray]):
            strays_by_spelling[spelling].append(stray)
    for other in others.tolist() if len(strays) else ():
        for spelling in spellings(names[other]):
            yield from product(strays_by_spelling.get(spelling, ()), [other])


def _unmarked(text: str) -> str:
    return re.sub(r"^\W+(?=[^\W\d])|(?<=\w)\W+$", "", text)


def _near(name: Hashable) -> set[str]:
    """The loose name, and it without one punctuation mark or letter, or the marks at its ends.

    Two names share one of these if a character was added, dropped, changed or swapped. Digits,
    and the marks just before them, are never dropped: `room1` and `room2` are different names.
    """
    text = loosely(name)
    droppable = r"[^\w](?!\d)|[^\W\d]" if len(text) >= SHORTEST_WORD else r"[^\w](?!\d)"
    shorter = {text[: at.start()] + text[at.end() :] for at in re.finditer(droppable, text)}
    return {text, _unmarked(text), *shorter}
