"""The planners' errors, and checks on their plain arguments."""

import numbers


class ModelError(ValueError):
    """A model that is no MDP, or that has no finite answer."""


class NotConverged(ValueError, RuntimeError):
    """A solver could not prove its answer to be within the tolerance."""


def shown(value: object) -> str:
    """A value as it should stand in a message."""
    text = repr(
        value.item() if isinstance(value, numbers.Number) and hasattr(value, "item") else value
    )
    return text if len(text) <= 60 else text[:57] + "..."


def share(value: object, name: str) -> float:
    if isinstance(value, numbers.Real) and 0 <= float(value) <= 1:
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
