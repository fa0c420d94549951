"""The planners' errors, and checks on their plain arguments."""

import numbers
from collections.abc import Callable


class InputError(ValueError):
    """An error whose message ends by naming the arguments that would fix it.

    Args:
        reason: The message, up to those names.
        keywords: The names, which the command spells as options.
    """

    def __init__(self, reason: str, keywords: tuple[str, ...] = ()) -> None:
        super().__init__(reason, keywords)
        self.reason, self.keywords = reason, keywords

    def spelled(self, spell: Callable[[str], str]) -> str:
        """The message, with each keyword as a front end spells it: "horizon=" or "--horizon"."""
        return f"{self.reason} {' or '.join(map(spell, self.keywords))}".rstrip()

    def __str__(self) -> str:
        return self.spelled("{}=".format)


class ModelError(InputError):
    """The model is malformed, or has no finite answer. It is a `ValueError`."""


class NotConverged(InputError, RuntimeError):
    """A solver could not prove its answer to be within the tolerance. It is a `ValueError`."""


def shown(value: object) -> str:
    """A value as it should stand in a message."""
    text = repr(
        value.item() if isinstance(value, numbers.Number) and hasattr(value, "item") else value
    )
    return text if len(text) <= 60 else text[:57] + "..."


def fraction(value: object, name: str) -> float:
    if isinstance(value, (float, numbers.Real)) and 0 <= float(value) <= 1:  # float is quicker
        return float(value)
    raise ValueError(f"{name} is {shown(value)}; give a number from 0 to 1")


def positive(value: object, name: str) -> float:
    if isinstance(value, numbers.Real) and 0 < float(value) < float("inf"):
        return float(value)
    raise ValueError(f"{name} is {shown(value)}; give a finite number above 0")


def count(value: object, name: str, least: int = 1) -> int:
    if isinstance(value, numbers.Integral) and int(value) >= least:
        return int(value)
    raise ValueError(f"{name} is {shown(value)}; give a whole number, {least} or more")
