"""Entries that are cut into consecutive groups, such as the rows of each state."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from planners.array_types import Floats, Ints, Mask
from planners.numerics import jit
from planners.numerics.frozen import Frozen, frozen_property
from planners.numerics.jit import U

FEW_GROUPS = 20_000  # up to this many, a copy of their entries stays in the processor's cache
SHORT = 16  # entries in a group; `reduceat` is quick on longer ones


@dataclass(frozen=True, eq=False)
class Groups(Frozen):
    """Group `g` has the entries `bounds[g]:bounds[g + 1]`, and none is empty."""

    bounds: NDArray[np.uint32]

    def __len__(self) -> int:
        return len(self.bounds) - 1

    @frozen_property
    def counts(self) -> NDArray[np.int32]:
        """The number of entries of each group."""
        return (self.bounds[1:] - self.bounds[:-1]).view(np.int32)

    @frozen_property
    def owner(self) -> Ints:
        """The group of each entry."""
        return np.arange(len(self)).repeat(self.counts)

    @frozen_property
    def _columns(self) -> int:
        """The size of each group, if they are short and of one size; otherwise 0."""
        width = int(self.counts.max())
        return width if width <= SHORT and width * len(self) == self.bounds[-1] else 0

    def reduce(self, operation: np.ufunc, entries: NDArray[Any]) -> NDArray[Any]:
        """Each group's sum, largest or least entry, by `np.add`, `np.maximum` or `np.minimum`."""
        if not self._columns:
            return operation.reduceat(entries, self.bounds[:-1].view(np.int32))
        columns = entries.reshape(-1, self._columns).T  # NumPy is slow along short rows
        if len(self) > FEW_GROUPS:
            return reduce(operation, columns)
        return operation.reduce(columns.copy())  # type: ignore[no-any-return]

    def at_least(self, entries: Floats, least: Floats) -> Mask:
        """Mark the entries that are at least their group's `least`."""
        if self._columns and len(self) > FEW_GROUPS:
            columns = entries.reshape(-1, self._columns).T
            return np.stack([column >= least for column in columns], axis=1).ravel()
        return entries >= least.repeat(self._columns or self.counts)

    def argmax(self, scores: Floats | Mask) -> Ints:
        """The index of the first of each group's highest scores."""
        best = np.empty(len(self), np.intp)
        jit.call(_first_best, self.bounds, scores, best)
        return best


def _first_best(bounds: Any, scores: Any, best: Any) -> None:
    for group in range(len(best)):
        top = U(bounds[group])
        most = scores[top]
        for at in range(top + U(1), U(bounds[group + 1])):
            top, most = (at, scores[at]) if scores[at] > most else (top, most)
        best[group] = top
