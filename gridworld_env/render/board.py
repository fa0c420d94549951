"""Painting the grid. Detail drops as the cells shrink, and only what is in view costs time."""

import math

import numpy as np
import pygame
from numpy.typing import NDArray
from pygame import Surface

from gridworld_env.cells import STEPS, Action, Cell
from gridworld_env.render import palette, sprites
from gridworld_env.render.layers import Layers, telling_format
from gridworld_env.render.palette import Colour, Scale
from gridworld_env.render.sprites import stamp
from gridworld_env.render.view import View
from gridworld_env.world import World

# The least cell, in pixels, that has room for each detail.
ARROWS, LINES, TRIANGLES, NUMBERS, Q_NUMBERS = 9, 16, 22, 38, 64
INKS = (palette.INK, palette.PAPER)
MOST_MARKERS = 12  # of one kind, where cells are too small to hold them


def paint(surface: Surface, world: World, layers: Layers, view: View, scale: Scale | None) -> None:
    """Paint the part of the grid that lies in the surface's clip rectangle."""
    rows, cols = view.visible(*surface.get_clip())
    if rows and cols:
        _Painter(surface, world, layers, view, scale).paint(rows, cols)


def _base_colour(cell: Cell) -> Colour:
    if cell.ending:
        return palette.GOAL if cell.ending == "goal" else palette.PIT
    if cell.teleport is not None:
        return palette.PORTAL
    return palette.WALL if cell.wall else palette.FLOOR


class _Painter:
    def __init__(
        self, surface: Surface, world: World, layers: Layers, view: View, scale: Scale | None
    ) -> None:
        self.surface, self.world, self.layers, self.view = surface, world, layers, view
        self.scale, self.cell = scale, view.cell
        self.kinds = world.layout.ravel()
        self.open = np.array([world.holds(cell) for cell in world.legend])
        self.triangles = layers.q is not None and layers.visits is None and self.cell >= TRIANGLES
        self.numbers = layers.visits if layers.values is None else layers.values
        self.numbered = self.numbers is not None and self.cell >= NUMBERS and not self.triangles

    def paint(self, rows: range, cols: range) -> None:
        self.fill(rows, cols)
        step = 1 if self.cell >= ARROWS else 30  # far out, an arrow every so many pixels
        states = self.sample(rows, cols, step, 1 if step > 1 else 0).ravel()
        states = states[self.open[self.kinds[states]]]
        dark = palette.is_dark(self.colours(states))
        if self.triangles:
            self.draw_q(states)
        if self.cell >= LINES:
            self.draw_lines(rows, cols)
        if self.layers.arrows is not None:
            self.draw_arrows(states, self.layers.arrows[states], dark)
        if self.numbered and self.numbers is not None:
            self.draw_numbers(states, self.numbers, dark)
        self.draw_features(rows, cols)

    def sample(self, rows: range, cols: range, pixels: int, inset: int = 0) -> NDArray[np.intp]:
        """A grid of states about `pixels` apart."""

        def along(span: range, cell: float) -> NDArray[np.intp]:
            stride = max(pixels / cell, 1)
            if inset:  # an even stride, which stays in a maze's corridors
                stride = 2 * math.ceil(stride / 2)
            first = min(stride // 4 * 2 * inset, len(span) // 2)
            return np.arange(span.start + first, span.stop - 1e-6, stride).astype(np.intp)

        down, across = along(rows, self.view.cell_height), along(cols, self.view.cell_width)
        return down[:, None] * self.world.shape[1] + across

    def colours(self, states: NDArray[np.intp]) -> NDArray[np.uint8]:
        kinds, layers = self.kinds[states], self.layers
        base = np.array([_base_colour(cell) for cell in self.world.legend], np.uint8)
        colours = base.take(kinds, axis=0)
        if self.scale is None:
            return colours
        if layers.visits is None and layers.q is not None:
            numbers = layers.q[states].max(axis=-1)
        else:
            table = layers.values if layers.visits is None else layers.visits
            assert table is not None
            numbers = table[states]
        return np.where(self.open[kinds][..., None], self.scale(numbers), colours)

    def fill(self, rows: range, cols: range) -> None:
        colours = self.colours(self.sample(rows, cols, 1))
        left, top = map(round, self.view.point(rows.start, cols.start))
        right, bottom = map(round, self.view.point(rows.stop, cols.stop))
        image = pygame.image.frombuffer(colours.tobytes(), colours.shape[1::-1], "RGB")
        self.surface.blit(pygame.transform.scale(image, (right - left, bottom - top)), (left, top))

    def draw_lines(self, rows: range, cols: range) -> None:
        point, width = self.view.point, 1 + self.cell // 60
        for row in range(rows.start, rows.stop + 1):
            ends = point(row, cols.start), point(row, cols.stop)
            pygame.draw.line(self.surface, palette.PAPER, *ends, width)
        for col in range(cols.start, cols.stop + 1):
            ends = point(rows.start, col), point(rows.stop, col)
            pygame.draw.line(self.surface, palette.PAPER, *ends, width)

    def draw_q(self, states: NDArray[np.intp]) -> None:
        assert self.layers.q is not None and self.scale is not None
        q, cell = self.layers.q[states], self.cell
        colours, style = self.scale(q), telling_format(q, 3)
        dark = palette.is_dark(colours)
        for index, state in enumerate(states.tolist()):
            x, y = self.view.centre(state)
            for action in Action:
                dy, dx = (step * cell / 2 for step in STEPS[action])
                corners = [(x + dx - dy, y + dy - dx), (x, y), (x + dx + dy, y + dy + dx)]
                pygame.draw.polygon(self.surface, colours[index, action].tolist(), corners)
                if cell >= Q_NUMBERS:
                    words, ink = format(q[index, action], style), INKS[int(dark[index, action])]
                    label = sprites.text(words, cell // 8, ink, cell // 3)
                    stamp(self.surface, label, x + dx * 0.48, y + dy * 0.64)
            for slope in (cell / 2, -cell / 2):
                ends = (x - cell / 2, y - slope), (x + cell / 2, y + slope)
                pygame.draw.aaline(self.surface, palette.PAPER, *ends)

    def draw_arrows(
        self, states: NDArray[np.intp], bits: NDArray[np.uint8], dark: NDArray[np.bool_]
    ) -> None:
        cell, view = self.cell, self.view
        at_edge = self.triangles and cell >= Q_NUMBERS
        size = cell if at_edge else int(cell * (0.42 if self.numbered else 0.62))
        if cell < TRIANGLES:
            size = min(cell, 14) if cell >= ARROWS else 14
        looks = [sprites.arrows(b, size, ink, at_edge) for ink in INKS for b in range(16)]
        row, col = np.divmod(states, view.shape[1])
        xs = view.left + (col + 0.5) * view.cell_width - size / 2
        ys = view.top + (row + (0.4 if self.numbered else 0.5)) * view.cell_height - size / 2
        chosen = map(looks.__getitem__, (bits + 16 * dark).tolist())
        places = zip(xs.round().tolist(), ys.round().tolist(), strict=True)
        self.surface.blits(zip(chosen, places, strict=True), False)

    def draw_numbers(
        self, states: NDArray[np.intp], numbers: NDArray[np.float64], dark: NDArray[np.bool_]
    ) -> None:
        cell = self.cell
        style = telling_format(numbers[states], 3)
        drop = 0 if self.layers.arrows is None else cell * 0.3
        for state, is_dark in zip(states.tolist(), dark.tolist(), strict=True):
            words = format(numbers[state], style)
            label = sprites.text(words, max(cell // 5, 11), INKS[is_dark], cell - 6)
            x, y = self.view.centre(state)
            stamp(self.surface, label, x, y + drop)

    def draw_features(self, rows: range, cols: range) -> None:
        world = self.world
        in_view = world.layout[rows.start : rows.stop, cols.start : cols.stop]
        counts = np.bincount(in_view.ravel(), minlength=len(world.legend))
        small = self.cell < LINES
        if small and np.count_nonzero(counts) > 8 * MOST_MARKERS:
            return
        for index, kind in enumerate(world.legend):
            plain = kind.wall or (kind.ordinary and kind.symbol in ".SF")
            if counts[index] > (MOST_MARKERS if small else math.inf) or not counts[index]:
                continue
            if not plain or kind.reward is not None or any(kind.wind) or kind.slip:
                for row, col in np.argwhere(in_view == index).tolist():
                    self.draw_feature(kind, rows[row] * world.shape[1] + cols[col])
        if len(world.starts) <= MOST_MARKERS:
            for state in world.starts.tolist():
                self.draw_start(state)

    def draw_start(self, state: int) -> None:
        if self.cell >= TRIANGLES:
            self.draw_tag(state, "S", -1)
        else:
            stamp(self.surface, sprites.ring(18, palette.INK, 0.5), *self.view.centre(state))
            stamp(self.surface, sprites.ring(16, palette.AGENT, 0.3), *self.view.centre(state))

    def draw_tag(self, state: int, words: str, side: int) -> None:
        """Small print in the top left (-1) or top right (1) corner."""
        cell, (x, y) = self.cell, self.view.centre(state)
        ink = INKS[int(palette.is_dark(self.colours(np.array(state))))]
        label = sprites.text(words, max(cell // 7, 9), ink, cell * 5 // 6)
        inset = cell * 0.42 - label.get_width() / 2
        stamp(self.surface, label, x + side * inset, y - cell * 0.43 + label.get_height() / 2)

    def draw_feature(self, kind: Cell, state: int) -> None:
        cell, surface, (x, y) = self.cell, self.surface, self.view.centre(state)
        reward = f"{self.world.reward_of(kind):+z.4g}"
        if kind.ending:
            labelled = cell >= NUMBERS
            size = int(cell * (0.56 if labelled else 0.85)) if cell >= LINES else 18
            icon = sprites.goal if kind.ending == "goal" else sprites.pit
            stamp(surface, icon(size), x, y - labelled * cell * 0.12)
            if labelled:
                label = sprites.text(reward, max(cell // 5, 11), INKS[kind.ending == "pit"], cell)
                stamp(surface, label, x, y + cell * 0.3)
            return
        target = self.world.teleports.get(kind)
        way = "" if target is None else "to {},{}".format(*divmod(target, self.view.shape[1]))
        if way and not self.world.holds(kind):
            lines = {-0.14: reward, 0.2: way} if cell >= NUMBERS else {0: kind.symbol}
            for drop, words in lines.items() if cell >= LINES else ():
                label = sprites.text(words, max(cell // 5, 11), palette.PAPER, cell - 4)
                stamp(surface, label, x, y + drop * cell)
            return
        if way:
            frame = pygame.Rect(0, 0, max(cell - 2, 10), max(cell - 2, 10))
            frame.center = (round(x), round(y))
            pygame.draw.rect(surface, palette.PORTAL, frame, max(cell // 22, 2), cell // 8)
        if cell < LINES:
            return
        if any(kind.wind):
            ink = INKS[int(palette.is_dark(self.colours(np.array(state))))]
            chevrons = sprites.wind(kind.wind, int(cell * 0.3), ink)
            stamp(surface, chevrons, x - cell * 0.33, y - cell * 0.05)
        if cell >= TRIANGLES:
            notes = [
                "" if any(kind.wind) or kind.start else kind.symbol,
                "" if kind.reward is None else reward,
                way,
                "" if kind.slip is None else f"slip {kind.slip.total:.2g}",
            ]
            shown = notes if cell >= Q_NUMBERS else notes[:2]
            self.draw_tag(state, " ".join(filter(None, shown)), 1)
