"""What is asked of a proof, and what it answers."""

from typing import NamedTuple, Self

from planners import checks
from planners.numerics.types import Floats, Ints


class Tolerance(NamedTuple):
    absolute: float = 1e-6
    relative: float = 1e-9  # of the largest value, where rounding would rule out the absolute one

    @classmethod
    def of(cls, tol: float | None) -> Self:
        return cls() if tol is None else cls(checks.positive(tol, "tol"), 0.0)

    def at(self, size: float) -> float:
        return max(self.absolute, self.relative * size)


class Verdict(NamedTuple):
    """No value is further than `bound` from the optimum. The bound is inf if none was proven."""

    values: Floats
    q: Floats  # their backup
    best: Floats  # its best in each state
    bound: float
    tolerance: float
    slack: float = 0.0  # any policy of actions this near the best earns the values,
    policy: Ints | None = None  # or else this one does

    @property
    def holds(self) -> bool:
        return self.bound <= self.tolerance
