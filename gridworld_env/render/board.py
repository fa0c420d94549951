"""The marks of the grid. Detail drops as the cells shrink, and only what is in view costs time."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gridworld_env.cells import Cell
from gridworld_env.moves import Move
from gridworld_env.render import icons, palette
from gridworld_env.render.layers import Layers, best_bits
from gridworld_env.render.numerals import writer
from gridworld_env.render.palette import Colour, Scale
from gridworld_env.render.scene import (
    Area,
    Icon,
    Lines,
    Mark,
    Polygons,
    Stamps,
    Text,
    Tiles,
    as_points,
)
from gridworld_env.render.view import View
from gridworld_env.world import World

States = NDArray[np.intp]
Floats = NDArray[np.float64]

# The least cell, in pixels, that has room for each detail.
ARROWS, LINES, WEDGES, NUMBERS, Q_NUMBERS = 9, 16, 22, 38, 64
ARROW_PITCH = 30  # pixels between the arrows of cells that are too small for one each
MOST_MARKERS = 12  # of one kind, where cells are too small to hold them
INKS = (palette.INK, palette.PAPER)  # on a light cell, and on a dark one


def grid(
    world: World, layers: Layers, view: View, scale: Scale | None, area: Area | None = None
) -> list[Mark]:
    """The cells that lie in `area`, or all of them."""
    rows, cols = view.visible(area)
    return list(_Board(world, layers, view, scale).marks(rows, cols)) if rows and cols else []


def agent(view: View, state: int, move: Move | None = None, progress: float = 1.0) -> list[Mark]:
    """The agent `progress` of the way through `move`, with the move meant and the move made."""
    cell, at, marks = view.cell, complex(*view.centre(state)), list[Mark]()

    def stamp(icon: Icon, size: int, place: complex) -> None:
        marks.append(Stamps(icon, size, np.array([[place.real, place.imag]])))

    if move:
        start = complex(*view.centre(move.state))
        meant, made = move.meant.step, move.made.step
        for step in (meant, made) if meant != made else (made,):
            if any(step) and cell >= LINES:
                ahead = complex(*step[::-1]) * cell * 0.4
                stamp(icons.move(step, step == made), int(cell * 0.34), start + ahead)
        at = start + (at - start) * progress * progress * (3 - 2 * progress)
        if move.state == state:  # a bump: lean into the wall and come back
            at += complex(*made[::-1]) * cell * 0.25 * math.sin(math.pi * progress)
    lift = cell * 0.07j if cell >= NUMBERS else 0  # clear of the cell's number
    stamp(icons.FACE if cell > NUMBERS else icons.DOT, max(cell // 2, 14), at - lift)
    return marks


def outline(view: View, states: ArrayLike, colour: Colour) -> list[Mark]:
    size = max(view.cell, 8)
    frame = icons.frame(colour, 2 * max(size // 30, 2) / size)
    return [Stamps(frame, size, view.centres(np.ravel(states)))]


def _base_colour(cell: Cell) -> Colour:
    if cell.ending:
        return palette.GOAL if cell.ending == "goal" else palette.PIT
    if cell.teleport is not None:
        return palette.PORTAL
    return palette.WALL if cell.wall else palette.FLOOR


class _Board:
    def __init__(self, world: World, layers: Layers, view: View, scale: Scale | None) -> None:
        self.world, self.layers, self.view, self.scale = world, layers, view, scale
        self.cell, self.kinds = view.cell, world.layout.ravel()
        self.steps = tuple(action.step for action in world.actions)
        self.open = np.array([world.holds(cell) for cell in world.legend])
        self.q = layers.q if layers.visits is None and self.cell >= WEDGES else None
        self.q_numbered = self.q is not None and self.cell >= Q_NUMBERS
        numbers = layers.visits if layers.values is None else layers.values
        self.numbers = numbers if self.cell >= NUMBERS and self.q is None else None
        self.diagonals = any(map(all, self.steps))
        self.font = max(self.cell // 5, 11)

    def marks(self, rows: range, cols: range) -> Iterator[Mark]:
        left, top = map(round, self.view.point(rows.start, cols.start))
        right, bottom = map(round, self.view.point(rows.stop, cols.stop))
        area = left, top, right - left, bottom - top
        yield Tiles(self.colours(self.sample(rows, cols, 1)), area)

        states = self.sample(rows, cols, 1 if self.cell >= ARROWS else ARROW_PITCH).ravel()
        states = states[self.open[self.kinds[states]]]
        if self.q is not None:
            yield from self.wedges(states, self.q[states])
        if self.cell >= LINES:
            # Bold where a cell has squares of its own, which would pass for cells.
            point, pitch = self.view.point, 20 if self.diagonals and self.q is not None else 60
            across = [(point(r, cols.start), point(r, cols.stop)) for r in (*rows, rows.stop)]
            down = [(point(rows.start, c), point(rows.stop, c)) for c in (*cols, cols.stop)]
            yield Lines(np.array(across + down), palette.PAPER, 1 + self.cell // pitch)
        if self.q is not None and self.q_numbered:
            yield from self.q_numbers(states, self.q[states])
        if not self.q_numbered or (self.diagonals and (0, 0) not in self.steps):
            yield from self.arrows(states)
        if self.numbers is not None:
            centres = self.view.centres(states)
            centres[:, 1] += 0 if self.chosen(states) is None else self.cell * 0.3
            numbers, dark = self.numbers[states], self.dark(states)
            yield from _written(
                numbers, writer(numbers, 3), centres, dark, self.font, self.cell - 6
            )
        yield from self.features(rows, cols)

    def sample(self, rows: range, cols: range, pixels: int) -> States:
        """A grid of states about `pixels` apart."""

        def along(span: range, cell: float) -> States:
            stride, first = max(pixels / cell, 1), 0
            if pixels > 1:  # an even stride, which stays in a maze's corridors
                stride = 2 * math.ceil(stride / 2)
                first = min(stride // 4 * 2, len(span) // 2)
            return np.arange(span.start + first, span.stop - 1e-6, stride).astype(np.intp)

        down, across = along(rows, self.view.cell_height), along(cols, self.view.cell_width)
        return down[:, None] * self.world.shape[1] + across

    def colours(self, states: States) -> NDArray[np.uint8]:
        kinds = self.kinds[states]
        base = np.array([_base_colour(cell) for cell in self.world.legend], np.uint8)
        colours = base.take(kinds, axis=0)
        if self.scale is None or self.layers.colouring is None:
            return colours
        numbers = self.layers.colouring[1][states]
        if numbers.ndim > states.ndim:
            numbers = numbers.max(axis=-1)
        return np.where(self.open[kinds][..., None], self.scale(numbers), colours)

    def dark(self, states: States) -> NDArray[np.bool_]:
        return palette.is_dark(self.colours(states))

    def chosen(self, states: States) -> NDArray[np.uint16] | None:
        """The actions to mark: the policy's, or with none the best by Q."""
        if self.layers.arrows is not None:
            return self.layers.arrows[states]
        return None if self.layers.q is None else best_bits(self.layers.q[states])

    def arrows(self, states: States) -> Iterator[Mark]:
        if (bits := self.chosen(states)) is None:
            return
        cell, centres, dark = self.cell, self.view.centres(states), self.dark(states)
        size = int(cell * (0.26 if self.q_numbered else 0.62 if self.numbers is None else 0.44))
        if cell < WEDGES:
            size = min(cell, 14) if cell >= ARROWS else 14
        centres[:, 1] -= 0 if self.numbers is None else cell * 0.1
        for look in np.unique(bits[bits > 0]).tolist():
            steps = tuple(step for action, step in enumerate(self.steps) if look >> action & 1)
            here = bits == look
            yield from _inked(partial(icons.arrows, steps), size, centres[here], dark[here])

    def wedges(self, states: States, q: Floats) -> Iterator[Mark]:
        """A part of each cell for each action."""
        assert self.scale is not None
        half, centres, colours = self.cell / 2, self.view.centres(states), self.scale(q)
        for action, step in enumerate(self.steps):
            corners = as_points(icons.wedge(step, self.steps))
            yield Polygons(centres[:, None] + corners * half, colours[:, action])
        seams = centres[:, None, None] + as_points(icons.seams(self.steps)) * half
        yield Lines(seams.reshape(-1, 2, 2), palette.PAPER)

    def q_numbers(self, states: States, q: Floats) -> Iterator[Mark]:
        """Each with a pointer if its action is chosen, or else underlined if it is the best."""
        assert self.scale is not None
        cell, centres, dark = self.cell, self.view.centres(states), palette.is_dark(self.scale(q))
        write, chosen, best = writer(q, 3), self.chosen(states), best_bits(q)
        assert chosen is not None
        for action, step in enumerate(self.steps):
            offset, room = icons.number_place(step, self.steps)
            places, inks = centres + as_points(offset) * cell / 2, dark[:, action]
            yield from _written(q[:, action], write, places, inks, cell // 8, room * cell / 2)
            here = chosen >> action & 1 > 0
            pointer = partial(icons.pointer, step, self.steps)
            yield from _inked(pointer, cell, centres[here], inks[here])
            here = (best & ~chosen) >> action & 1 > 0
            yield from _inked(icons.underline, cell // 4, places[here], inks[here])

    def features(self, rows: range, cols: range) -> Iterator[Mark]:
        world = self.world
        in_view = world.layout[rows.start : rows.stop, cols.start : cols.stop]
        counts = np.bincount(in_view.ravel(), minlength=len(world.legend))
        small = self.cell < LINES
        if small and np.count_nonzero(counts) > 8 * MOST_MARKERS:
            return
        for index, kind in enumerate(world.legend):
            if counts[index] and not kind.wall and not (small and counts[index] > MOST_MARKERS):
                row, col = np.divmod(np.flatnonzero(in_view == index), len(cols))
                states = (row + rows.start) * world.shape[1] + col + cols.start
                yield from self.ending(kind, states) if kind.ending else self.ground(kind, states)
        if len(world.starts) > MOST_MARKERS:
            return
        if self.cell >= WEDGES:
            yield from self.tags("S", world.starts, -1)
        else:
            yield Stamps(icons.START, 18, self.view.centres(world.starts))

    def ending(self, kind: Cell, states: States) -> Iterator[Mark]:
        cell, centres = self.cell, self.view.centres(states)
        icon = icons.GOAL if kind.ending == "goal" else icons.PIT
        if cell < NUMBERS:
            yield Stamps(icon, int(cell * 0.85) if cell >= LINES else 18, centres)
        else:
            yield Stamps(icon, int(cell * 0.56), centres - np.array([0, cell * 0.12]))
            yield from self.labels(self.reward(kind), states, 0.3)

    def ground(self, kind: Cell, states: States) -> Iterator[Mark]:
        """Teleports, wind, and a cell's own reward and slip."""
        cell, centres = self.cell, self.view.centres(states)
        target = self.world.teleports.get(kind)
        way = "" if target is None else "to {},{}".format(*divmod(target, self.view.shape[1]))
        if way and not self.world.holds(kind):
            if cell >= NUMBERS:
                yield from self.labels(self.reward(kind), states, -0.14)
                yield from self.labels(way, states, 0.2)
            elif cell >= LINES:
                yield from self.labels(kind.symbol, states, 0)
            return
        if way:
            yield from outline(self.view, states, palette.PORTAL)
        if any(kind.wind) and cell >= LINES:
            size, place = 0.3, (-0.33, -0.05)
            if self.q_numbered:  # between the numbers
                size, place = 0.18, (-1 / 6, 1 / 6) if self.diagonals else (-0.35, 0.35)
            chevrons, places = partial(icons.wind, kind.wind), centres + np.multiply(place, cell)
            yield from _inked(chevrons, int(cell * size), places, self.dark(states))
        plain = any(kind.wind) or kind.start or kind.symbol in (".", "S", "F")
        notes = [
            "" if plain else kind.symbol,
            "" if kind.reward is None else self.reward(kind),
            way,
            "" if kind.slip is None else f"slip {kind.slip.total:.2g}",
        ]
        words = " ".join(filter(None, notes if cell >= Q_NUMBERS else notes[:2]))
        if words and cell >= WEDGES:
            yield from self.tags(words, states, 1)

    def reward(self, kind: Cell) -> str:
        reward = self.world.reward_of(kind)
        return f"{reward:+.4g}" if reward else "0"

    def labels(self, words: str, states: States, drop: float) -> Iterator[Mark]:
        """Large print, `drop` cells below the centre."""
        label = Text(words, 0, drop * self.cell, self.font).within(self.cell - 4)
        return self.repeated(label, states)

    def tags(self, words: str, states: States, side: int) -> Iterator[Mark]:
        """Small print in the top left (-1) or top right (1) corner."""
        cell = self.cell
        size, inset = (cell // 11, 0.46) if self.q_numbered else (max(cell // 7, 9), 0.43)
        x, y = side * cell * inset, size / 2 - cell * inset
        tag = Text(words, x, y, size, anchor="start" if side < 0 else "end")
        return self.repeated(tag.within(cell * 5 / 6), states)

    def repeated(self, text: Text, states: States) -> Iterator[Mark]:
        places = self.view.centres(states).tolist()
        for (x, y), dark in zip(places, self.dark(states).tolist(), strict=True):
            yield text._replace(x=x + text.x, y=y + text.y, colour=INKS[dark])


def _inked(
    icon: Callable[[Colour], Icon], size: int, centres: Floats, dark: NDArray[np.bool_]
) -> Iterator[Mark]:
    """An icon in whichever ink shows on each place."""
    for ink, here in zip(INKS, (~dark, dark), strict=True):
        if here.any():
            yield Stamps(icon(ink), size, centres[here])


def _written(
    numbers: Floats,
    write: Callable[[float], str],
    places: Floats,
    dark: NDArray[np.bool_],
    size: int,
    room: float,
) -> Iterator[Mark]:
    for number, (x, y), is_dark in zip(
        numbers.tolist(), places.tolist(), dark.tolist(), strict=True
    ):
        yield Text(write(number), x, y, size, INKS[is_dark]).within(room)
