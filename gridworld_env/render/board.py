"""The marks of a grid. Smaller cells get less detail, and cells out of view get no marks."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gridworld_env.moves import Move
from gridworld_env.render import icons, palette
from gridworld_env.render.icons import Icon, as_points
from gridworld_env.render.layers import Layers, best_bits
from gridworld_env.render.look import Look, Mask, Words, kinds_of
from gridworld_env.render.marks import (
    ARROWS,
    LEAST_TEXT,
    LINES,
    NUMBERS,
    Q_NUMBERS,
    WEDGES,
    Anchor,
    Area,
    Lines,
    Mark,
    Points,
    Polygons,
    Stamps,
    Texts,
    Tiles,
    View,
    fitting_size,
    text_width,
)
from gridworld_env.render.numerals import Numerals
from gridworld_env.render.palette import INKS, Colour
from gridworld_env.world import World

States = NDArray[np.intp]

MARKER = 18  # pixels across an icon whose cell is too small to hold it
MOST_MARKERS = 12  # of one kind; more would hide the map
MOST_KINDS = 96  # with more kinds of cell than this, as in a map of rewards, none gets markers
BELOW = 0.3j  # where a number stands if the cell also has an arrow or an icon


class Spots(NamedTuple):
    """Places for marks. A mark is white where the background is dark, and otherwise black."""

    places: Points
    dark: Mask

    def stamped(
        self, icon: Callable[[Colour], Icon], size: float, where: Mask | bool = True
    ) -> Iterator[Mark]:
        """An icon at each of the places that `where` picks."""
        for ink, here in zip(INKS, (where & ~self.dark, where & self.dark), strict=True):
            if here.any():
                yield Stamps(icon(ink), int(size), self.places[here])

    def written(
        self, words: list[str] | str, size: float, room: float, anchor: Anchor = "middle"
    ) -> Texts:
        """A word at each place, or the same word at all of them, no wider than `room`."""
        words = [words] * len(self.places) if isinstance(words, str) else words
        sizes = {word: fitting_size(word, int(size), room) for word in set(words)}
        inks = np.array(INKS, np.uint8)[self.dark.astype(np.intp)]
        return Texts(words, self.places, [sizes[word] for word in words], inks, anchor)


class Features:
    """Makes the marks of the map. A place within a cell is x + yj, in cells from its centre."""

    def __init__(self, world: World, layers: Layers, view: View, look: Look) -> None:
        self.world, self.layers, self.view, self.look = world, layers, view, look
        self.cell, self.layout = view.cell, world.layout.ravel()
        self.kinds = kinds_of(world, look.theme)
        self.steps = tuple(action.step for action in world.actions)
        self.squares = icons.has_diagonals(self.steps)
        room_for_q = layers.amounts is None and self.cell >= (NUMBERS if self.squares else WEDGES)
        self.q = layers.q if room_for_q else None
        self.shows_q_numbers = self.q is not None and self.cell >= Q_NUMBERS
        self.shows_numbers = self.shows_q_numbers or (
            self.q is None and layers.written is not None and self.cell >= NUMBERS
        )
        self._bare = layers.coloured is None and layers.arrows is None
        # A place at the top left of a cell that the numbers of Q leave free.
        self._gap = (-1 - 1j) * (1 / 6 if self.squares else 0.36)

    def colours(self, states: States) -> NDArray[np.uint8]:
        """The background of each cell. With Q, it is the colour of the best action."""
        kind, coloured = self.layout[states], self.layers.coloured
        own = self.kinds.colour.take(kind, axis=0)
        if self.look.scale is None or coloured is None:
            return own
        numbers = coloured[states] if coloured.ndim == 1 else coloured[states].max(axis=-1)
        return np.where(self.kinds.holds.take(kind)[..., None], self.look.scale(numbers), own)

    def places(self, states: States, at: complex = 0) -> Points:
        """The same place within each of these cells."""
        return self.view.centres(states) + as_points(at) * self.cell

    def spots(self, states: States, at: complex = 0) -> Spots:
        """Those places, with their backgrounds."""
        return Spots(self.places(states, at), palette.is_dark(self.colours(states)))

    def among(self, states: States, kinds: Mask) -> States:
        """Those of the states whose kind is one of these."""
        return states[kinds.take(self.layout[states])]

    def features(self, rows: range, cols: range) -> Iterator[Mark]:
        """The marks of the cells in these rows and columns. Tiny cells get only a few."""
        world, kinds = self.world, self.kinds
        in_view = world.layout[rows.start : rows.stop, cols.start : cols.stop]
        marked = np.ones(len(world.legend), bool)
        if self.cell < LINES:
            counts = np.bincount(in_view.ravel(), minlength=len(marked))
            marked = (counts > 0) & (counts <= MOST_MARKERS)
            marked &= (marked.sum() <= MOST_KINDS) & ~kinds.wall & ~kinds.passage
        row, col = np.divmod(np.flatnonzero(marked.take(in_view)), len(cols))
        states = (row + rows.start) * world.shape[1] + col + cols.start
        for which, marks in (
            (kinds.goal, partial(self._terminals, icons.GOAL)),
            (kinds.pit, partial(self._terminals, icons.PIT)),
            (kinds.wall, self._walls),
            (kinds.passage, self._passages),
            (kinds.holds & (kinds.destination != ""), self._portals),
            (kinds.holds & kinds.wind.any(axis=1), self._winds),
            (kinds.holds & (kinds.long_note != ""), self._notes),
        ):
            if len(these := self.among(states, which)):
                yield from marks(these)
        if len(world.starts) <= MOST_MARKERS:
            yield from self._starts(world.starts)

    def _terminals(self, icon: Icon, states: States) -> Iterator[Mark]:
        """An icon and the reward. The reward is small if the cell also shows its own number."""
        cell, rewards = self.cell, self._words(self.kinds.reward, states)
        if cell < NUMBERS:
            yield Stamps(icon, int(cell * 0.85) if cell >= LINES else MARKER, self.places(states))
        elif self.shows_numbers:
            yield Stamps(icon, int(cell * 0.4), self.places(states, -0.04j))
            yield self._tags(rewards, states, 1)
        else:
            yield Stamps(icon, int(cell * 0.56), self.places(states, -0.12j))
            yield self._labels(rewards, states, BELOW)

    def _walls(self, states: States) -> Iterator[Mark]:
        if self.look.scale:
            yield Stamps(icons.hatching(palette.FAINT), self.cell - 2, self.places(states))

    def _passages(self, states: States) -> Iterator[Mark]:
        if self.cell < NUMBERS:
            yield self._labels(self._words(self.kinds.symbol, states), states)
        else:
            yield self._labels(self._words(self.kinds.reward, states), states, -0.14j)
            yield self._labels(self._words(self.kinds.destination, states), states, 0.2j)

    def _portals(self, states: States) -> Iterator[Mark]:
        yield Stamps(*icons.frame(self.cell, self.look.theme.portal), self.places(states))

    def _winds(self, states: States) -> Iterator[Mark]:
        size, at = (0.18, self._gap.conjugate()) if self.shows_q_numbers else (0.3, -0.33 - 0.22j)
        winds, spots = self.kinds.wind[self.layout[states]], self.spots(states, at)
        for wind in np.unique(winds, axis=0).tolist() if self.cell >= LINES else ():
            here = (winds == wind).all(axis=1)
            yield from spots.stamped(partial(icons.wind, tuple(wind)), self.cell * size, here)

    def _notes(self, states: States) -> Iterator[Mark]:
        """A cell's own reward, slip and so on. On a bare map, a reward gets large type."""
        if self.cell >= WEDGES:
            notes = self.kinds.long_note if self.cell >= Q_NUMBERS else self.kinds.short_note
            large = self.kinds.paying & self._bare
            central, cornered = (
                self.among(states, large),
                self.among(states, ~large & (notes != "")),
            )
            yield self._labels(self._words(notes, central), central)
            yield self._tags(self._words(notes, cornered), cornered, 1)

    def _starts(self, states: States) -> Iterator[Mark]:
        if self.cell < WEDGES:
            yield Stamps(icons.START, MARKER, self.places(states))
        elif self.shows_q_numbers and self.squares:  # a number already fills the corner
            yield Stamps(icons.START, self.cell // 7, self.places(states, self._gap))
        elif self._bare:
            yield self.spots(states).written("S", self.cell * 0.4, self.cell)
        else:
            yield self._tags("S", states, -1)

    def _words(self, by_kind: Words, states: States) -> list[str]:
        words: list[str] = by_kind[self.layout[states]].tolist()
        return words

    def _labels(self, words: list[str], states: States, at: complex = 0) -> Texts:
        """Words in large type."""
        return self.spots(states, at).written(words, self.view.font, self.cell - 4)

    def _tags(self, words: list[str] | str, states: States, side: int) -> Texts:
        """Words in small type, in the top left corner if `side` is -1, or the top right if 1."""
        cell, crowded = self.cell, self.shows_q_numbers
        size, inset = (cell // 9, 0.45) if crowded else (cell // 7, 0.43)
        size = max(size, LEAST_TEXT)
        y = self._gap.imag if crowded and self.squares else size / 2 / cell - inset
        spots = self.spots(states, complex(side * inset, y))
        return spots.written(words, size, cell * 5 / 6, "start" if side < 0 else "end")


ARROW_PITCH = 30  # pixels between the arrows of cells that are too small for one each
SMALLEST_ICON = 14  # pixels across an agent or a lone arrow that can still be made out


def grid(
    world: World, layers: Layers, view: View, look: Look, area: Area | None = None
) -> list[Mark]:
    """The marks of the cells that lie in `area`, or of all the cells."""
    rows, cols = view.visible(area)
    return list(_Board(world, layers, view, look).marks(rows, cols)) if rows and cols else []


def agent(
    view: View, state: int, move: Move | None = None, progress: float = 1.0, on_q: bool = False
) -> list[Stamps]:
    """The marks of the agent, with arrows for the move that it meant and the move that it made.

    Args:
        view: Where the cells lie.
        state: The cell on which the move ends.
        move: The last move, if there was one.
        progress: How much of the move has been made, from 0 to 1.
        on_q: Whether the grid shows Q. The agent is then small, so that it hides no number.
    """
    cell, at, marks = view.cell, complex(*view.centre(state)), list[Stamps]()
    crowded = on_q and cell >= Q_NUMBERS

    def stamp(icon: Icon, size: float, place: complex) -> None:
        marks.append(Stamps(icon, int(size), np.array([[place.real, place.imag]])))

    if move:
        start, meant, made = complex(*view.centre(move.state)), move.meant.step, move.made.step
        for step in dict.fromkeys((meant, made)):
            if any(step) and cell >= LINES and not crowded:
                ahead = complex(*step[::-1]) * cell * 0.4
                stamp(icons.move(step, step == made), cell * 0.34, start + ahead)
        at = start + (at - start) * progress * progress * (3 - 2 * progress)
        if move.state == state:  # in a bump, the agent leans into the wall and comes back
            at += complex(*made[::-1]) * cell * 0.25 * math.sin(math.pi * progress)
    lift = cell * 0.07j if cell >= NUMBERS and not on_q else 0  # clear of the cell's number
    size = max(cell * (0.18 if crowded else 0.5), SMALLEST_ICON)
    stamp(icons.FACE if cell > NUMBERS else icons.DOT, size, at - lift)
    return marks


def outline(view: View, states: ArrayLike, colour: Colour, weight: float = 1) -> Stamps:
    """A frame around each of these cells. `weight` multiplies its usual thickness."""
    centres = view.centres(np.ravel(states).astype(np.intp))
    return Stamps(*icons.frame(view.cell, colour, weight), centres)


class _Board(Features):
    """Makes the marks of the map and of the layers on it."""

    def marks(self, rows: range, cols: range) -> Iterator[Mark]:
        cell = self.cell
        left, top = map(round, self.view.point(rows.start, cols.start))
        right, bottom = map(round, self.view.point(rows.stop, cols.stop))
        area = left, top, right - left, bottom - top
        yield Tiles(self.colours(self.sample(rows, cols, 1)), area)

        in_view = self.sample(rows, cols, 1 if cell >= ARROWS else ARROW_PITCH).ravel()
        states = self.among(in_view, self.kinds.holds)
        if self.q is not None:
            yield from self.wedges(states, self.q[states])
        if cell >= LINES:  # thicker around the nine squares of Q, or they would look like cells
            bold = self.squares and self.q is not None
            yield self.lines(rows, cols, 1 + cell // (20 if bold else 60))

        if self.shows_numbers:
            yield from self.numbers(states, self.among(in_view, self.kinds.goal | self.kinds.pit))
        else:
            size = min(cell, SMALLEST_ICON) if cell >= ARROWS else SMALLEST_ICON
            yield from self.arrows(states, max(cell * 0.62, size))
        yield from self.features(rows, cols)

    def sample(self, rows: range, cols: range, pixels: int) -> States:
        """A rectangle of states that lie about `pixels` apart."""

        def along(span: range, cell: float) -> States:
            stride, first = max(pixels / cell, 1), 0
            if pixels > 1:  # with an even stride, the samples fall in the corridors of a maze
                stride = 2 * math.ceil(stride / 2)
                first = min(stride // 4 * 2, len(span) // 2)
            return np.arange(span.start + first, span.stop - 1e-6, stride).astype(np.intp)

        down, across = along(rows, self.view.cell_height), along(cols, self.view.cell_width)
        return down[:, None] * self.world.shape[1] + across

    def lines(self, rows: range, cols: range, width: int) -> Lines:
        point = self.view.point
        across = [(point(row, cols.start), point(row, cols.stop)) for row in (*rows, rows.stop)]
        down = [(point(rows.start, col), point(rows.stop, col)) for col in (*cols, cols.stop)]
        return Lines(np.array(across + down), self.look.theme.rule, width)

    def chosen(self, states: States) -> NDArray[np.uint16]:
        """The actions to mark, as bits: the policy's, or the best by Q if there is no policy."""
        arrows, q = self.layers.arrows, self.layers.q
        if arrows is not None:
            return arrows[states]
        return np.zeros(len(states), np.uint16) if q is None else best_bits(q[states])

    def arrows(self, states: States, size: float, at: complex = 0) -> Iterator[Mark]:
        bits, spots = self.chosen(states), self.spots(states, at)
        for tie in np.unique(bits[bits > 0]).tolist():
            steps = tuple(step for action, step in enumerate(self.steps) if tie >> action & 1)
            yield from spots.stamped(partial(icons.arrows, steps), size, bits == tie)

    def numbers(self, states: States, terminals: States) -> Iterator[Mark]:
        """The numbers of the cells that an agent stands on, and of the goals and pits."""
        cell, font, table = self.cell, self.view.font, self.layers.written
        assert table is not None
        numerals = self.look.numerals or Numerals.brief(table[np.append(states, terminals)])
        if self.shows_q_numbers:
            yield from self.q_numbers(states, table[states], numerals)
            own = table[terminals].max(axis=1)
        else:
            yield from self.arrows(states, cell * 0.42, -0.1j)
            size, at = (font, BELOW) if self.chosen(states).any() else (max(cell // 4, font), 0j)
            yield self.spots(states, at).written(numerals.typeset(table[states]), size, cell - 6)
            own = table[terminals]
        if table is not self.layers.losses:  # nothing can be lost in a terminal state
            yield self.spots(terminals, BELOW).written(numerals.typeset(own), font, cell - 6)

    def wedges(self, states: States, q: NDArray[np.float64]) -> Iterator[Mark]:
        """A part of each cell for each action, in the colour of its Q."""
        assert self.look.scale is not None
        half, centres, colours = self.cell / 2, self.view.centres(states), self.look.scale(q)
        for action, step in enumerate(self.steps):
            corners = as_points(icons.wedge(step, self.steps))
            yield Polygons(centres[:, None] + corners * half, colours[:, action])
        seams = centres[:, None, None] + as_points(icons.seams(self.steps)) * half
        yield Lines(seams.reshape(-1, 2, 2), self.look.theme.seam)

    def q_numbers(
        self, states: States, q: NDArray[np.float64], numerals: Numerals
    ) -> Iterator[Mark]:
        """Each action's Q. A chosen action is marked, and a better one is underlined."""
        assert self.look.scale is not None
        cell, centres, dark = self.cell, self.places(states), palette.is_dark(self.look.scale(q))
        chosen, best = self.chosen(states), best_bits(q)
        passed_over = best * (best & chosen == 0)
        if free_middle := self.squares and (0, 0) not in self.steps:
            yield from self.arrows(states, cell // 4)
        for action, step in enumerate(self.steps):
            offset, room = icons.number_place(step, self.steps)
            spots = Spots(centres + as_points(offset) * cell / 2, dark[:, action])
            words, width = numerals.typeset(q[:, action]), room * cell / 2
            yield spots.written(words, width / text_width("−0.00", 1), width)
            yield from spots.stamped(icons.underline, cell // 4, passed_over >> action & 1 > 0)
            if not free_middle:
                here, pointer = chosen >> action & 1 > 0, partial(icons.pointer, step, self.steps)
                yield from Spots(centres, spots.dark).stamped(pointer, cell, here)
