"""The marks of a grid. Smaller cells get less detail, and cells out of view get no marks.

A place within a cell is x + yj, in cells from its centre.
"""

import math
from collections.abc import Iterator
from itertools import zip_longest

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gridworld_env.moves import Move
from gridworld_env.render import icons
from gridworld_env.render.icons import Icon, as_points
from gridworld_env.render.layers import Layers, best_bits
from gridworld_env.render.look import Look, Words, kinds_of
from gridworld_env.render.marks import Area, Lines, Mark, Polygons, Stamps, Texts, Tiles, View
from gridworld_env.render.numerals import Numerals
from gridworld_env.render.palette import ALERT, INK, PAPER, Colour
from gridworld_env.world import World

States = NDArray[np.intp]
Table = NDArray[np.float64]

# The smallest side of a cell, in pixels, that has room for each kind of detail.
ARROWS, LINES, WEDGES, NUMBERS, Q_NUMBERS = 9, 16, 22, 38, 64
ARROW_PITCH = 30  # pixels between the arrows of cells that are too small for one each
MARKER = 16  # pixels across an icon whose cell is too small to hold it
MOST_MARKERS = 12  # of one kind; more would hide the map
MOST_KINDS = 96  # with more kinds of cell than this, as in a map of rewards, none gets markers
# A cell's arrow, icon or agent stands above its number. Its edges are left free for a move.
ABOVE, BELOW = -0.13j, 0.2j
CROSSING = (-1 - 1j) / 6  # lies between the numbers of Q, however many there are
BADGE = 0.2  # cells across the mark of a move
# The places for the words of a note, in the two right corners that the numbers of Q leave free.
CORNERS = [0.46 + y * 1j for y in (-0.4, -0.29, -0.18, 0.18, 0.29, 0.4)]


def agent(
    view: View, layers: Layers, state: int, move: Move | None = None, progress: float = 1.0
) -> list[Stamps]:
    """The marks of the agent. Its last move is an arrow on the edge of the cell that it left.

    After a slip the agent and that arrow are magenta, and a white arrow is the move that it meant.

    Args:
        view: Where the cells lie.
        layers: What is on them. The agent hides none of their numbers, so on Q it is small and has
            no arrows.
        state: The cell on which the move ends.
        move: The last move, if there was one.
        progress: How much of the move has been made, from 0 to 1.
    """
    cell, at, marks = view.cell, view.centres(state), []
    shape = () if layers.written is None else layers.written.shape  # of the numbers in the cells
    crowded = len(shape) == 2 and cell >= Q_NUMBERS
    meant, made = (move.meant.step, move.made.step) if move else ((0, 0), (0, 0))
    if move:
        start = view.centres(move.state)
        # At the border of the grid, an arrow stays inside.
        first = np.add(view.point(0, 0), BADGE * cell / 2)
        last = np.subtract(view.point(*view.shape), BADGE * cell / 2)
        for step, fill in {meant: PAPER, made: INK if made == meant else ALERT}.items():
            if any(step) and cell >= NUMBERS and not crowded:
                edge = np.clip(start + np.flip(step) * cell / 2, first, last)
                marks.append(Stamps(icons.badge(step, fill), int(BADGE * cell), edge))
        at = start + (at - start) * progress * progress * (3 - 2 * progress)
        if move.state == state:  # in a bump, the agent leans into the wall and comes back
            at += np.flip(made) * cell * 0.25 * math.sin(math.pi * progress)
    size, place = max(cell * (0.6 if cell >= NUMBERS else 0.9), MARKER - 2), 0j
    if crowded:  # only four moves leave the middle free
        size, place = cell * 0.175, 0j if shape[1] == 4 else CROSSING
    elif len(shape) == 1 and cell >= NUMBERS:
        size, place = cell * 0.42, ABOVE
    face = icons.face(meant, made != meant)
    return [Stamps(face, int(size), at + as_points(place) * cell), *marks]


def outline(
    view: View, states: ArrayLike, colour: Colour, weight: float = 1, inset: float = 0
) -> Stamps:
    """A frame around each of these cells. `weight` and `inset` are as `icons.frame` takes them."""
    return Stamps(*icons.frame(view.cell, colour, weight, inset), view.centres(states))


def grid(
    world: World, layers: Layers, view: View, look: Look, area: Area | None = None
) -> list[Mark]:
    """The marks of the cells that lie in `area`, or of all the cells."""
    rows, cols = view.visible(area)
    marks = _Board(world, layers, view, look).marks(rows, cols) if rows and cols else ()
    return [mark for mark in marks if not isinstance(mark, Stamps | Texts) or len(mark.places)]


class _Board:
    """Makes the marks of the map and of the layers on it."""

    def __init__(self, world: World, layers: Layers, view: View, look: Look) -> None:
        self.world, self.layers, self.view, self.look = world, layers, view, look
        self.cell, self.layout = view.cell, world.layout.ravel()
        self.kinds = kinds_of(world, look.theme)
        self.floor = self.kinds.role == "floor"
        self.steps = tuple(action.step for action in world.actions)
        self.squares = icons.has_diagonals(self.steps)
        room_for_q = layers.amounts is None and self.cell >= (NUMBERS if self.squares else WEDGES)
        self.q = layers.q if room_for_q else None
        self.shows_q_numbers = self.q is not None and self.cell >= Q_NUMBERS
        self.shows_values = self.q is None and layers.written is not None and self.cell >= NUMBERS
        self.is_bare = layers.coloured is None and layers.arrows is None
        self.font = max(self.cell // 5, 11)  # of a number beside an arrow or an icon

    def marks(self, rows: range, cols: range) -> Iterator[Mark]:
        cell = self.cell
        left, top = map(round, self.view.point(rows.start, cols.start))
        right, bottom = map(round, self.view.point(rows.stop, cols.stop))
        area = left, top, right - left, bottom - top
        yield Tiles(self.colours(self.sample(rows, cols, 1)), area)

        in_view = self.sample(rows, cols, 1 if cell >= ARROWS else ARROW_PITCH).ravel()
        states = self.among(in_view, self.floor)
        if self.q is not None:
            yield from self.wedges(states, self.q[states])
        if cell >= LINES:
            yield from self.lines(rows, cols)
        if self.shows_q_numbers or self.shows_values:
            terminals = self.among(in_view, np.isin(self.kinds.role, ("goal", "pit")))
            yield from self.numbers(states, terminals)
        else:
            size = min(cell, MARKER - 2) if cell >= ARROWS else MARKER - 2
            yield from self.arrows(states, max(cell * 0.46, size))
        yield from self.features(self.marked(rows, cols))

    # Which cells, and where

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

    def marked(self, rows: range, cols: range) -> States:
        """The cells whose features are marked. If cells are tiny, only rare kinds of them are."""
        in_view = self.world.layout[rows.start : rows.stop, cols.start : cols.stop]
        marked = np.ones(len(self.floor), bool)
        if self.cell < LINES:
            counts = np.bincount(in_view.ravel(), minlength=len(marked))
            marked = (counts > 0) & (counts <= MOST_MARKERS)
            marked &= marked.sum() <= MOST_KINDS
        row, col = np.divmod(np.flatnonzero(marked.take(in_view)), len(cols))
        return np.asarray((row + rows.start) * self.world.shape[1] + col + cols.start)

    def among(self, states: States, kinds: NDArray[np.bool_]) -> States:
        """Those of the states whose kind is one of these."""
        return states[kinds.take(self.layout[states])]

    def places(self, states: States, at: complex = 0) -> NDArray[np.float64]:
        """The same place within each of these cells."""
        return self.view.centres(states) + as_points(at) * self.cell

    def stamps(self, icon: Icon, size: float, states: States, at: complex = 0) -> Stamps:
        return Stamps(icon, int(size), self.places(states, at))

    def words(self, by_kind: Words, states: States) -> list[str]:
        return list(by_kind[self.layout[states]].tolist())

    def labels(self, words: list[str], states: States, at: complex, ink: Colour = INK) -> Texts:
        """Words in large type."""
        return Texts(words, self.places(states, at), self.font, ink).within(self.cell * 0.86)

    def tags(self, words: list[str], states: States, at: complex, ink: Colour = INK) -> Texts:
        """Words in small type, which run from `at` toward the middle of the cell."""
        size = max(self.cell // (9 if self.shows_q_numbers else 8), 10)
        tags = Texts(words, self.places(states, at), size, ink, "start" if at.real < 0 else "end")
        return tags.within(self.cell * 0.72)

    # The layers

    def colours(self, states: States) -> NDArray[np.uint8]:
        """The background of each cell. With Q, it is the colour of the best action."""
        kind, coloured = self.layout[states], self.layers.coloured
        own = self.kinds.colour.take(kind, axis=0)
        if self.look.scale is None or coloured is None:
            return own
        numbers = coloured[states] if coloured.ndim == 1 else coloured[states].max(axis=-1)
        return np.where(self.floor.take(kind)[..., None], self.look.scale(numbers), own)

    def lines(self, rows: range, cols: range) -> Iterator[Mark]:
        """White gaps between cells with round corners, or thin rules in print."""
        ys, xs = np.mgrid[rows.start : rows.stop + 1, cols.start : cols.stop + 1] * self.cell
        crossings = np.stack([xs, ys], axis=-1) + self.view.point(0, 0)
        ends = np.vstack([crossings[:, [0, -1]], crossings[[0, -1]].swapaxes(0, 1)])
        rule = self.look.theme.rule
        gaps = rule == PAPER
        width = 1 + 2 * (self.cell // (56 if gaps or self.squares else 200))
        yield Lines(ends, rule, width)
        if gaps and width > 1:
            yield Stamps(icons.CORNERS, self.cell // 11 * 2, crossings.reshape(-1, 2))

    def chosen(self, states: States) -> NDArray[np.uint16]:
        """The actions to mark, as bits: the policy's, or the best by Q if there is no policy."""
        arrows, q = self.layers.arrows, self.layers.q
        if arrows is not None:
            return arrows[states]
        return np.zeros(len(states), np.uint16) if q is None else best_bits(q[states])

    def arrows(self, states: States, size: float, at: complex = 0) -> Iterator[Mark]:
        bits = self.chosen(states)
        for tie in np.unique(bits[bits > 0]).tolist():
            steps = tuple(step for action, step in enumerate(self.steps) if tie >> action & 1)
            yield self.stamps(icons.arrows(steps), size, states[bits == tie], at)

    def numbers(self, states: States, terminals: States) -> Iterator[Mark]:
        """The numbers of the cells that an agent stands on, and of the goals and pits."""
        table = self.layers.written
        assert table is not None
        numerals = self.look.numerals or Numerals.brief(table[np.append(states, terminals)])
        if self.shows_q_numbers:
            yield from self.q_numbers(states, table[states], numerals)
            own = table[terminals].max(axis=1)
        else:
            yield from self.arrows(states, self.cell * 0.33, ABOVE)
            at = BELOW if self.chosen(states).any() else 0j
            yield self.labels(numerals.typeset(table[states]), states, at)
            own = table[terminals]
        if table is not self.layers.losses:  # nothing can be lost in a terminal state
            yield self.labels(numerals.typeset(own), terminals, BELOW, self.look.theme.label)

    def wedges(self, states: States, q: Table) -> Iterator[Mark]:
        """A part of each cell for each action, in the colour of its Q."""
        assert self.look.scale is not None
        half, centres, colours = self.cell / 2, self.view.centres(states), self.look.scale(q)
        for action, step in enumerate(self.steps):
            corners = as_points(icons.wedge(step, self.steps))
            yield Polygons(centres[:, None] + corners * half, colours[:, action])
        seams = centres[:, None, None] + as_points(icons.seams(self.steps)) * half
        yield Lines(seams.reshape(-1, 2, 2), self.look.theme.seam)

    def q_numbers(self, states: States, q: Table, numerals: Numerals) -> Iterator[Mark]:
        """Each action's Q. A chosen action is marked, and a better one is underlined."""
        cell, chosen, best = self.cell, self.chosen(states), best_bits(q)
        passed_over = best * (best & chosen == 0)
        free_middle = self.squares and (0, 0) not in self.steps
        if free_middle:
            yield from self.arrows(states, cell / 4)
        spots, room = icons.number_places(self.steps)
        places = np.vstack([self.places(states, at) for at in spots])
        yield Texts(numerals.typeset(q.T.ravel()), places, cell // 7).within(room * cell)
        for action, (step, at) in enumerate(zip(self.steps, spots, strict=True)):
            yield self.stamps(icons.UNDERLINE, cell / 4, states[passed_over >> action & 1 > 0], at)
            if not free_middle:
                pointer = icons.pointer(step, self.steps)
                yield self.stamps(pointer, cell, states[chosen >> action & 1 > 0])

    # The map itself

    def features(self, states: States) -> Iterator[Mark]:
        """The marks of goals, pits, teleports, wind and starts, and each cell's own settings."""
        kinds, theme = self.kinds, self.look.theme
        for role, icon in ("goal", icons.GOAL), ("pit", icons.PIT):
            yield from self.terminals(icon, self.among(states, kinds.role == role))
        floor = self.among(states, self.floor)
        if self.cell >= LINES:
            cliffs, portals = (self.among(states, kinds.role == r) for r in ("cliff", "portal"))
            yield from self.teleports(cliffs, portals)
            yield from self.winds(self.among(floor, np.asarray(kinds.wind.any(axis=1))))
        yield outline(self.view, self.among(floor, kinds.destination != ""), theme.portal)
        if self.cell >= WEDGES:
            yield from self.notes(floor)
        if len(self.world.starts) <= MOST_MARKERS:
            yield self.starts(self.world.starts)

    def terminals(self, icon: Icon, states: States) -> Iterator[Mark]:
        """An icon and the reward. The reward is small if the cell also shows its own number."""
        cell, ink = self.cell, self.look.theme.label
        rewards = self.words(self.kinds.reward, states)
        if cell < NUMBERS:
            yield self.stamps(icon, max(cell * 0.8, MARKER), states)
            return
        yield self.stamps(icon, cell * 0.36, states, ABOVE)
        if self.shows_values or self.shows_q_numbers:
            yield self.tags(rewards, states, 0.42 - 0.36j, ink)
        else:
            yield self.labels(rewards, states, BELOW, ink)

    def teleports(self, cliffs: States, portals: States) -> Iterator[Mark]:
        """The teleports on which no agent ever stands, with what they pay and where they lead."""
        cell, both = self.cell, np.append(cliffs, portals)
        yield self.stamps(icons.cliff(self.look.theme.cliff), cell + 1, cliffs)  # with no seams
        if cell < NUMBERS:
            yield self.stamps(icons.PORTAL, cell * 0.8, portals)
            return
        yield self.stamps(icons.PORTAL, cell * 0.34, portals, -0.24j)
        yield self.labels(self.words(self.kinds.reward, both), both, 0.11j, PAPER)
        places = self.tags(self.words(self.kinds.destination, both), both, 0.34j, PAPER)
        yield places._replace(anchor="middle")

    def winds(self, states: States) -> Iterator[Mark]:
        size, at = 0.22, -0.33 - 0.14j
        if self.shows_q_numbers:
            size, at = 0.15, (-1 + 1j) * (1 / 6 if self.squares else 0.36)
        winds = self.kinds.wind[self.layout[states]]
        for wind in np.unique(winds, axis=0).tolist():
            here = states[(winds == wind).all(axis=1)]
            yield self.stamps(icons.wind(tuple(wind)), self.cell * size, here, at)

    def notes(self, states: States) -> Iterator[Mark]:
        """A cell's own symbol, reward, destination and slip."""
        by_kind = self.kinds.long_note if self.cell >= Q_NUMBERS else self.kinds.short_note
        states = self.among(states, by_kind != "")
        notes, ink = self.words(by_kind, states), self.look.theme.portal  # unlike a number's
        if self.is_bare:
            yield self.labels(notes, states, 0.28j, ink)
        elif not self.shows_q_numbers:
            yield self.tags(notes, states, 0.43 - 0.38j, ink)
        elif self.squares:  # between two rows of numbers
            yield self.tags(notes, states, 0.45 - 1j / 6, ink).within(self.cell / 2)
        else:
            lines = zip_longest(*map(str.split, notes), fillvalue="")
            for words, at in zip(lines, CORNERS, strict=False):
                yield self.tags(list(words), states, at, ink).within(self.cell * 0.27)

    def starts(self, states: States) -> Mark:
        if self.cell < NUMBERS:
            return self.stamps(icons.START, max(self.cell * 0.7, MARKER), states)
        if self.shows_q_numbers and self.squares:  # a number already fills the corner
            return self.stamps(icons.START, self.cell / 7, states, CROSSING)
        if self.is_bare:
            return Texts(["S"] * len(states), self.places(states), self.cell // 3)
        return self.tags(["S"] * len(states), states, -0.42 - 0.36j)
