"""What can be shown over a map, checked once for the picture and the text alike."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gridworld_env.cells import STAY, Action
from gridworld_env.checks import WorldError, shown
from gridworld_env.world import World

ACTION_BITS = (1 << np.arange(4)).astype(np.uint8)


class Move(NamedTuple):
    """One step: the action meant, and the heading that the slip made of it."""

    state: int
    action: int
    heading: int
    arrival: int

    def __str__(self) -> str:
        meant = Action(self.action).name.lower()
        if self.heading == STAY:
            return f"meant {meant}, stalled"
        made = Action(self.heading).name.lower()
        text = f"went {made}" if made == meant else f"meant {meant}, slipped {made}"
        return text + (", stayed put" if self.arrival == self.state else "")


@dataclass(frozen=True, eq=False)
class Layers:
    values: NDArray[np.float64] | None = None
    arrows: NDArray[np.uint8] | None = None  # bit `a` is set where action `a` is shown
    q: NDArray[np.float64] | None = None
    visits: NDArray[np.float64] | None = None

    @classmethod
    def of(
        cls,
        world: World,
        values: ArrayLike | None = None,
        policy: ArrayLike | None = None,
        q: ArrayLike | None = None,
        visits: ArrayLike | None = None,
    ) -> Self:
        return cls(
            None if values is None else _table(world, values, "values", ()),
            None if policy is None else _arrows(world, policy),
            None if q is None else _table(world, q, "q", (4,)),
            None if visits is None else _table(world, visits, "visits", ()),
        )


def agent_state(world: World, agent: object) -> int | None:
    if isinstance(agent, int | np.integer):
        agent = divmod(int(agent), world.shape[1])
    return None if agent is None else world.state(agent, "agent")


def number_format(numbers: NDArray[np.float64], digits: int) -> str:
    """A format that shows the largest finite number to about `digits` figures."""
    largest = float(np.abs(numbers).max(where=np.isfinite(numbers), initial=0)) or 1.0
    if not 1e-3 <= largest < 1e6:
        return f"z.{max(digits - 3, 0)}e"
    return f"z.{max(digits - 1 - max(math.floor(math.log10(largest)), 0), 0)}f"


def telling_format(numbers: NDArray[np.float64], digits: int) -> str:
    """`number_format`, with up to two more figures where the numbers would all look the same."""
    finite = numbers[np.isfinite(numbers)]
    spread = float(np.ptp(finite) / (np.abs(finite).max() or 1)) if finite.size else 0.0
    extra = (spread < 30 / 10**digits) + (spread < 3 / 10**digits) if spread > 1e-7 else 0
    return number_format(numbers, digits + extra)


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


def _arrows(world: World, policy: ArrayLike) -> NDArray[np.uint8]:
    table = np.asarray(policy)
    if table.size == 4 * world.size:
        if table.dtype != bool or table.shape != (world.size, 4):
            weights = _table(world, table, "policy", (4,))
            table = (weights == weights.max(axis=1, keepdims=True)) & (weights > 0)
        bits: NDArray[np.uint8] = table.view(np.uint8) @ ACTION_BITS
        return bits
    actions = _table(world, table, "policy", ())
    if (wrong := ~np.isin(actions, list(Action))).any():
        raise WorldError(
            f"policy is {actions[wrong][0]:g} in state {wrong.argmax()}; use actions 0 to 3"
        )
    return np.asarray(ACTION_BITS[actions.astype(int)])
