"""The colour of each cell, and marks in the ink that shows on it."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from gridworld_env.cells import Cell
from gridworld_env.render import palette
from gridworld_env.render.layers import Layers
from gridworld_env.render.palette import Colour, Scale
from gridworld_env.render.scene import Icon, Mark, Points, Stamps, Text
from gridworld_env.world import World

States = NDArray[np.intp]
Mask = NDArray[np.bool_]

INKS = (palette.INK, palette.PAPER)  # on a light colour, and on a dark one


class Shading:
    def __init__(self, world: World, layers: Layers, scale: Scale | None) -> None:
        self._kinds, self._colouring, self._scale = world.layout.ravel(), layers.colouring, scale
        self._holds: Mask = np.array([world.holds(cell) for cell in world.legend])
        self._bare = np.array([_bare_colour(cell) for cell in world.legend], np.uint8)

    def holds(self, states: States) -> Mask:
        return self._holds.take(self._kinds[states])

    def colours(self, states: States) -> NDArray[np.uint8]:
        bare = self._bare.take(self._kinds[states], axis=0)
        if self._scale is None or self._colouring is None:
            return bare
        numbers = self._colouring[1][states]
        if numbers.ndim > states.ndim:  # a cell has the colour of its best Q
            numbers = numbers.max(axis=-1)
        return np.where(self.holds(states)[..., None], self._scale(numbers), bare)

    def dark(self, states: States) -> Mask:
        return palette.is_dark(self.colours(states))


def stamped(
    icon: Callable[[Colour], Icon], size: int, places: Points, dark: Mask
) -> Iterator[Mark]:
    for ink, here in zip(INKS, (~dark, dark), strict=True):
        if here.any():
            yield Stamps(icon(ink), size, places[here])


def written(
    words: Iterable[str], style: Text, room: float, places: Points, dark: Mask
) -> Iterator[Mark]:
    """Each word at its place, offset by the style's x and y, and no wider than `room`."""
    _, right, down, size, _, anchor = style
    for word, (x, y), is_dark in zip(words, places.tolist(), dark.tolist(), strict=False):
        yield Text(word, x + right, y + down, size, INKS[is_dark], anchor).within(room)


def _bare_colour(cell: Cell) -> Colour:
    if cell.ending:
        return palette.GOAL if cell.ending == "goal" else palette.PIT
    if cell.teleport is not None:
        return palette.PORTAL
    return palette.WALL if cell.wall else palette.FLOOR
