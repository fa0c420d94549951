"""How accurate an answer must be, and what a proof says of it."""

from typing import NamedTuple, Self

import numpy as np

from planners import checks
from planners.array_types import Floats, Mask


class Tolerance(NamedTuple):
    """Each value may be off by `absolute`, or by `relative` times its own size if that is more."""

    absolute: float = 1e-6
    relative: float = 1e-9  # since rounding rules out the absolute tolerance for a huge value

    @classmethod
    def of(cls, tol: float | None) -> Self:
        """The default, or a user's `tol=`, which is absolute in every state."""
        return cls() if tol is None else cls(checks.positive(tol, "tol"), 0.0)

    def at(self, size: float) -> float:
        """The tolerance of a value of this size."""
        return max(self.absolute, self.relative * size)

    def for_each(self, values: Floats) -> Floats:
        """The tolerance of each value. An infinite value gets the absolute one."""
        sizes = np.abs(values, where=np.isfinite(values), out=np.zeros(len(values)))
        return np.maximum(self.absolute, self.relative * sizes)

    def covers(self, bounds: Floats, values: Floats) -> bool:
        """Whether each bound is within the tolerance of its value."""
        return bool(bounds.max() <= self.absolute or (bounds <= self.for_each(values)).all())


class Verdict(NamedTuple):
    """No value is further from the optimum than its bound."""

    values: Floats
    bounds: Floats  # (states,); inf if nothing was proven
    holds: bool  # whether each bound is within the tolerance of its value
    # A policy that takes only these rows (state-action pairs) earns the values, if it terminates.
    tied: Mask = np.zeros(0, bool)
    # In these states, staying for ever at no reward is optimal too, and counts as terminating.
    staying: Mask | None = None

    @classmethod
    def unproven(cls, values: Floats) -> Self:
        return cls(values, np.full(len(values), np.inf), False)
