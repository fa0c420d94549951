"""Checks on input. Each error names the place, the value and the fix."""

import difflib
import math
import numbers
import reprlib
from collections.abc import Collection, Iterable
from typing import TypeVar

import numpy as np

MAX_SIDE = 4096  # the model of such a map takes some gigabytes
MAX_REWARD = 1e100  # so that no sum of rewards can overflow
Choice = TypeVar("Choice", str, int)
BRIEF = reprlib.Repr()  # unlike repr, it stops short in a long or deeply nested value
BRIEF.maxstring = 60  # it keeps both ends of a longer text
BRIEF.maxother = 200


class WorldError(ValueError):
    """A map, a setting or a table that cannot be used. It is a `ValueError`."""


def shown(value: object) -> str:
    """A value as it should stand in a message: short, and free of control characters."""
    text = BRIEF.repr(value.item() if isinstance(value, np.generic) else value)
    return text if len(text) <= 60 else text[:57] + "..."


def printable(text: str) -> str:
    """Text from a file with its control characters spelt out, so no terminal obeys them."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def number(value: object, place: str, low: float = -MAX_REWARD, high: float = MAX_REWARD) -> float:
    """The value as a float, if it is a number in the range. `place` names it in an error."""
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        real: float = value  # type: ignore[assignment]
        if low <= real <= high:
            return float(real) + 0.0  # which turns -0.0 into 0.0
    wanted = "a finite number" if high == MAX_REWARD else "a number"
    raise WorldError(f"{place} is {shown(value)}; give {wanted} from {low:g} to {high:g}")


def whole(value: object, place: str, least: int, most: float = math.inf) -> int:
    """The value as an int, if it is a whole number in the range."""
    if not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        wanted = f"{least} or more" if most == math.inf else f"from {least} to {most}"
        raise WorldError(f"{place} is {shown(value)}; give a whole number, {wanted}")
    return int(value)


def pair(value: object, place: str, meaning: str = "(row, col)") -> tuple[int, int]:
    """The value as a tuple, if it is two whole numbers."""
    items = value.tolist() if isinstance(value, np.ndarray) else value
    if (
        isinstance(items, list | tuple)
        and len(items) == 2
        and all(isinstance(i, numbers.Integral) and not isinstance(i, bool) for i in items)
    ):
        return int(items[0]), int(items[1])
    raise WorldError(f"{place} is {shown(value)}; give two whole numbers, {meaning}")


def suggestion(word: object, known: Collection[str]) -> str:
    """Advice for an unknown word: the nearest known one, or else the list of them."""
    near = difflib.get_close_matches(str(word).lower(), known, n=1)
    return f"did you mean {near[0]!r}?" if near else f"use one of {', '.join(known)}"


def one_of(value: object, place: str, known: Collection[Choice]) -> Choice:
    """The known choice that equals the value."""
    for choice in known:
        if isinstance(value, str | numbers.Integral) and value == choice:
            return choice
    raise WorldError(f"{place} is {shown(value)}; {suggestion(value, list(map(str, known)))}")


def known_keys(keys: Iterable[object], place: str, known: Collection[str]) -> None:
    """Raise a `WorldError` for any key that is not known."""
    for key in keys:
        if key not in known:
            raise WorldError(f"unknown {place} {shown(key)}; {suggestion(key, known)}")


def within_limit(rows: int, cols: int) -> None:
    """Raise a `WorldError` for a map that is too large."""
    if rows > MAX_SIDE or cols > MAX_SIDE:
        raise WorldError(
            f"the map is {rows}x{cols}; the limit is {MAX_SIDE}x{MAX_SIDE}, so use a smaller map"
        )
