"""The marks of the map itself: goals, pits, starts, teleports, wind and rewards."""

from collections.abc import Iterator
from functools import partial
from itertools import repeat
from typing import NamedTuple

import numpy as np

from gridworld_env.cells import Cell
from gridworld_env.render import icons, palette
from gridworld_env.render.scene import Mark, Stamps, Text
from gridworld_env.render.shading import Shading, States, stamped, written
from gridworld_env.render.view import LINES, NUMBERS, Q_NUMBERS, WEDGES, View
from gridworld_env.world import World

MARKER = 18  # pixels across an icon whose cell is too small to hold it
MOST_MARKERS = 12  # of one kind; more would hide the map
MOST_KINDS = 96  # that get markers, as where every cell has a reward of its own


class Features(NamedTuple):
    world: World
    view: View
    shading: Shading
    crowded: bool  # by the numbers of Q, so that features must keep to the gaps between them
    bare: bool  # of any layer, so that a start or a reward has its cell to itself

    def marks(self, rows: range, cols: range) -> Iterator[Mark]:
        world, small = self.world, self.view.cell < LINES
        in_view = world.layout[rows.start : rows.stop, cols.start : cols.stop]
        counts = np.bincount(in_view.ravel())
        kinds = np.flatnonzero((counts > 0) & ((counts <= MOST_MARKERS) | (not small)))
        for index in () if small and len(kinds) > MOST_KINDS else kinds.tolist():
            kind = world.legend[index]
            row, col = np.divmod(np.flatnonzero(in_view == index), len(cols))
            states = (row + rows.start) * world.shape[1] + col + cols.start
            if kind.ending:
                yield from self._ending(kind, states)
            elif world.holds(kind):
                yield from self._ground(kind, states)
            elif not kind.wall and not small:
                yield from self._passage(kind, states)
        if len(world.starts) <= MOST_MARKERS:
            yield from self._starts(world.starts)

    def _ending(self, kind: Cell, states: States) -> Iterator[Mark]:
        cell, centres = self.view.cell, self.view.centres(states)
        icon = icons.GOAL if kind.ending == "goal" else icons.PIT
        if cell < NUMBERS:
            yield Stamps(icon, int(cell * 0.85) if cell >= LINES else MARKER, centres)
        else:
            yield Stamps(icon, int(cell * 0.56), centres - np.array([0, cell * 0.12]))
            yield from self._labels(self._reward(kind), states, 0.3)

    def _passage(self, kind: Cell, states: States) -> Iterator[Mark]:
        """A teleport on which no agent stands."""
        if self.view.cell < NUMBERS:
            yield from self._labels(kind.symbol, states, 0)
        else:
            yield from self._labels(self._reward(kind), states, -0.14)
            yield from self._labels(self._way(kind), states, 0.2)

    def _ground(self, kind: Cell, states: States) -> Iterator[Mark]:
        cell = self.view.cell
        if way := self._way(kind):
            yield Stamps(*icons.frame(cell, palette.PORTAL), self.view.centres(states))
        if any(kind.wind) and cell >= LINES:
            size, place = (0.18, self._gap(1)) if self.crowded else (0.3, (-0.33, -0.22))
            places = self.view.centres(states) + np.multiply(place, cell)
            chevrons = partial(icons.wind, kind.wind)
            yield from stamped(chevrons, int(cell * size), places, self.shading.dark(states))
        # A symbol is worth its room only if nothing else says what the cell is.
        paying = kind.reward is not None and not way
        plain = paying or any(kind.wind) or kind.start or kind.symbol in (".", "S", "F")
        notes = [
            "" if plain else kind.symbol,
            "" if kind.reward is None else self._reward(kind),
            way,
            "" if kind.slip is None else f"slip {kind.slip.total:.2g}",
        ]
        words = " ".join(filter(None, notes if cell >= Q_NUMBERS else notes[:2]))
        if paying and self.bare and not kind.start and cell >= WEDGES:
            yield from self._labels(words, states, 0)
        elif words and cell >= WEDGES:
            yield from self._tags(words, states, 1)

    def _starts(self, states: States) -> Iterator[Mark]:
        cell, centres = self.view.cell, self.view.centres(states)
        if self.crowded and self._squares:  # a number fills the corner
            yield Stamps(icons.START, cell // 7, centres + np.multiply(self._gap(-1), cell))
        elif self.bare and cell >= WEDGES:
            yield from self._print(Text("S", 0, 0, int(cell * 0.4)), cell, states)
        elif cell >= WEDGES:
            yield from self._tags("S", states, -1)
        else:
            yield Stamps(icons.START, MARKER, centres)

    @property
    def _squares(self) -> bool:
        return icons.has_diagonals(tuple(action.step for action in self.world.actions))

    def _gap(self, down: int) -> tuple[float, float]:
        """A place on the left between the numbers of Q, above (-1) or below (1), in cells."""
        reach = 1 / 6 if self._squares else 0.36
        return -reach, down * reach

    def _reward(self, kind: Cell) -> str:
        reward = self.world.reward_of(kind)
        return f"{reward:+.4g}" if reward else "0"

    def _way(self, kind: Cell) -> str:
        target = self.world.teleports.get(kind)
        return "" if target is None else "to {},{}".format(*divmod(target, self.world.shape[1]))

    def _labels(self, words: str, states: States, drop: float) -> Iterator[Mark]:
        """Large print, `drop` cells below the centre."""
        cell = self.view.cell
        return self._print(Text(words, 0, drop * cell, self.view.font), cell - 4, states)

    def _tags(self, words: str, states: States, side: int) -> Iterator[Mark]:
        """Small print in the top left (-1) or top right (1) corner."""
        cell = self.view.cell
        size, inset = (cell // 9, 0.45) if self.crowded else (max(cell // 7, 9), 0.43)
        x, y = side * cell * inset, size / 2 - cell * inset
        if self.crowded and self._squares:  # a number fills the corner
            y = self._gap(-1)[1] * cell
        tag = Text(words, x, y, size, anchor="start" if side < 0 else "end")
        return self._print(tag, cell * 5 / 6, states)

    def _print(self, text: Text, room: float, states: States) -> Iterator[Mark]:
        places, dark = self.view.centres(states), self.shading.dark(states)
        return written(repeat(text.words), text, room, places, dark)
