"""The tables that can be shown over a map. They are checked here, for pictures and for text."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gridworld_env.checks import WorldError, shown
from gridworld_env.world import World

ROUNDING = 1e-9  # a smaller relative difference between two values of Q is only rounding


@dataclass(frozen=True, eq=False)
class Layers:
    """The tables to show. Each has a row for each state, or is None.

    Attributes:
        values: Shape (states,).
        arrows: Shape (states,). Bit `a` is set where action `a` has an arrow.
        q: Shape (states, actions).
        visits: Shape (states,).
        losses: Shape (states,).
    """

    values: NDArray[np.float64] | None = None
    arrows: NDArray[np.uint16] | None = None
    q: NDArray[np.float64] | None = None
    visits: NDArray[np.float64] | None = None
    losses: NDArray[np.float64] | None = None

    @classmethod
    def of(
        cls,
        world: World,
        values: ArrayLike | None = None,
        policy: ArrayLike | None = None,
        q: ArrayLike | None = None,
        visits: ArrayLike | None = None,
        losses: ArrayLike | None = None,
    ) -> Self:
        """Check the tables, which are as `draw` takes them.

        Raises:
            ValueError: If a table does not fit the world.
        """
        return cls(
            None if values is None else _table(world, values, "values", ()),
            None if policy is None else _arrows(world, policy),
            None if q is None else _table(world, q, "q", (world.moves,)),
            None if visits is None else _table(world, visits, "visits", ()),
            None if losses is None else _table(world, losses, "losses", ()),
        )

    @property
    def amounts(self) -> NDArray[np.float64] | None:
        """The losses, or else the visits. These are coloured from pale at zero to dark."""
        return _first(self.losses, self.visits)

    @property
    def coloured(self) -> NDArray[np.float64] | None:
        """The table that colours the cells."""
        return _first(self.amounts, self.q, self.values)

    @property
    def label(self) -> str:
        """The name of that table."""
        names = {"loss": self.losses, "visits": self.visits, "Q": self.q}
        return next((name for name, table in names.items() if table is not None), "value")

    @property
    def written(self) -> NDArray[np.float64] | None:
        """The table whose numbers are written in the cells, where there is room for them."""
        return _first(self.q if self.amounts is None else None, self.values, self.amounts)


def best_bits(q: NDArray[np.float64]) -> NDArray[np.uint16]:
    """The actions with the highest Q, as bits. A state whose actions all tie gets none."""
    best = np.isclose(q, np.fmax.reduce(q, axis=1, keepdims=True), rtol=ROUNDING, atol=0)
    return _bits(best & ~best.all(axis=1, keepdims=True))


def _first(*tables: NDArray[np.float64] | None) -> NDArray[np.float64] | None:
    return next((table for table in tables if table is not None), None)


def _bits(mask: NDArray[np.bool_]) -> NDArray[np.uint16]:
    return np.asarray(mask.view(np.uint8) @ (1 << np.arange(mask.shape[1], dtype=np.uint16)))


def _table(world: World, given: ArrayLike, name: str, each: tuple[int, ...]) -> NDArray[Any]:
    try:
        table = np.array(given, float)
    except (TypeError, ValueError):
        raise WorldError(f"{name} is {shown(given)}; give an array of numbers") from None
    if table.shape not in ((world.size, *each), (*world.shape, *each)):
        raise WorldError(
            f"{name} has shape {table.shape}; this world needs {(world.size, *each)} "
            f"or {(*world.shape, *each)}"
        )
    return table.reshape(world.size, *each)


def _arrows(world: World, policy: ArrayLike) -> NDArray[np.uint16]:
    table, count = np.asarray(policy), world.moves
    if table.size == count * world.size:
        if table.dtype != bool or table.shape != (world.size, count):
            weights = _table(world, table, "policy", (count,))
            table = (weights == weights.max(axis=1, keepdims=True)) & (weights > 0)
        return _bits(table)
    actions = _table(world, table, "policy", ())
    known = np.isin(actions, range(count))
    # Any number is accepted in a cell where no agent acts, since people write -1 or NaN there.
    if not known.all() and (wrong := ~known & world.per_state(world.holds)).any():
        raise WorldError(
            f"policy is {actions[wrong][0]:g} in state {wrong.argmax()}; "
            f"use actions 0 to {count - 1}"
        )
    actions[~known] = 0
    return np.left_shift(1, actions.astype(np.uint16), dtype=np.uint16)
