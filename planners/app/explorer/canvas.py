"""Drawing a session: the captions, the grid, which zooms and pans, and the equation below it."""

import textwrap
from collections.abc import Iterator, Sequence
from itertools import accumulate, zip_longest

import numpy as np
from pygame import Rect, Surface

from gridworld_env.render import board, page, palette, raster
from gridworld_env.render.look import Look
from gridworld_env.render.marks import LEAST_TEXT, Area, Mark, Text, Tiles, View
from gridworld_env.render.palette import FAINT, INK, Colour
from planners.app.explorer.chart import charts
from planners.app.explorer.learning import MOST_LINES
from planners.app.explorer.session import Session, Shown
from planners.app.study.equation import Backup, Line
from planners.learners.registry import LEARNERS

BEST = np.array([[[214, 238, 212]]], np.uint8)
LEGIBLE = 11  # pixels; if a table needs smaller type, it leaves out where each outcome leads
SMALLEST = 5  # pixels; smaller type no longer looks like letters


def measure(words: str, size: int) -> int:
    """The width of some words, in pixels."""
    return raster.text(words, size).get_width()


def line(words: str, x: float, y: float, size: int, width: float, colour: Colour = INK) -> Text:
    """A line of text that starts at (x, y), in smaller type if it would be wider than `width`."""
    size = next((s for s in range(size, SMALLEST, -1) if measure(words, s) <= width), SMALLEST)
    return Text(words, x, y, size, colour, "start")


def table_height(lines: int, font: int) -> int:
    """The height of a table. With many lines they are set closer, to leave room for the grid."""
    return round(font * (3.4 + lines * (1.35 if lines <= 5 else 1.05)))


def table(backup: Backup, area: Area, font: int) -> Iterator[Mark]:
    """A worked equation, in the largest type that fits the area."""
    left, top, width, tall = area
    yield line(backup.title, left, top + font, font, width)
    yield line(backup.verdict, left, top + tall - 0.9 * font, font, width)
    if not backup.lines:
        return
    pitch = (tall - 3.4 * font) / len(backup.lines)
    largest = min(font, int(0.9 * pitch))
    tries = [(size, True) for size in range(largest, LEGIBLE - 1, -1)]
    for size, placed in tries + [(size, False) for size in range(largest, SMALLEST - 1, -1)]:
        rows = _cells(backup.lines, placed)
        widths = [
            max(measure(words, size) for words, _ in column) + size // 2
            for column in zip(*rows, strict=True)
        ]
        if sum(widths) <= width:
            break
    for index, (each, row) in enumerate(zip(backup.lines, rows, strict=True)):
        y = top + 1.7 * font + pitch * index
        if each.best:
            yield Tiles(BEST, (left - font // 3, round(y), width + font // 2, round(pitch)))
        for x, (words, colour) in zip(accumulate(widths, initial=left), row, strict=False):
            yield Text(words, x, y + pitch / 2, size, colour, "start")


def _cells(lines: Sequence[Line], placed: bool) -> list[list[tuple[str, Colour]]]:
    """With `placed`, each term is followed by where its outcome leads."""
    count, rows = max(len(each.terms) for each in lines), []
    for each in lines:
        row = [(each.action, INK)]
        for index, term, place in zip_longest(range(count), each.terms, each.arrivals):
            row.append((f"{'+' if index else '='} {term}" if term else "", INK))
            row += [(place or "", FAINT)] if placed else []
        rows.append([*row, (f"= {each.total}", INK)])
    return rows


# In lines of text, which grow with the window.
CAPTIONS, CHART, FITTED_CELL, LARGEST_CELL = 4.4, 9.4, 12, 24
ZOOM = 1.3  # for one notch of the wheel; three notches about double the size
IN_SIGHT = 40  # panning leaves this many pixels of the grid in sight, so it can be dragged back
BACKDROP = (244, 245, 248)


class Canvas:
    """The part of the window to the right of the controls."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.grid, self.view = Rect(), View(session.world.shape, 0, 0, 1, 1)
        self._painted: object = None
        self._font = self._least = 0.0

    def lay_out(self, area: Rect, font: int) -> None:
        """Share out an area. A grid that was zoomed keeps its zoom."""
        session, self.area = self.session, area
        lines = MOST_LINES if session.learning else session.world.moves
        self._strip = strip = area.copy()
        strip.height = table_height(lines, font) + round(CHART * font) * session.learning
        strip.bottom = area.bottom
        top, left = round((CAPTIONS + 1.4) * font), area.left + 3 * font
        grid = Rect(left, top, area.right - font - left, strip.top - 2 * font - top)
        if (grid, font) != (self.grid, self._font):
            zoomed = self._least and min(self.view[3:]) > self._least
            view, self.grid, self._font = self.view, grid, font
            self.fit()
            if zoomed:
                self.view = view
                self.zoom(0)

    def fit(self) -> None:
        """Show the whole grid."""
        view = View.fit(self.view.shape, *self.grid.size, FITTED_CELL * self._font)
        self._least = min(view.cell_width, view.cell_height)
        width, height = view.extent
        self.view = view._replace(
            left=self.grid.centerx - width // 2, top=self.grid.centery - height // 2
        )

    def zoom(self, steps: float, around: tuple[int, int] | None = None) -> None:
        """Zoom in by some notches, or out if they are negative. The point `around` stays put."""
        view, (x, y) = self.view, around or self.grid.center
        before = min(view.cell_width, view.cell_height)
        cell = min(before * ZOOM**steps, LARGEST_CELL * self._font)
        cell = round(cell) if cell > 4 else cell
        if cell <= self._least:
            self.fit()
            return
        left = x - (x - view.left) * cell / view.cell_width
        top = y - (y - view.top) * cell / view.cell_height
        self.view = View(view.shape, left, top, cell, cell)
        self.pan(0, 0)

    def pan(self, right: int, down: int) -> None:
        """Move the grid by some pixels."""
        view, grid, (width, height) = self.view, self.grid, self.view.extent
        left = min(max(view.left + right, grid.left + IN_SIGHT - width), grid.right - IN_SIGHT)
        top = min(max(view.top + down, grid.top + IN_SIGHT - height), grid.bottom - IN_SIGHT)
        self.view = view._replace(left=round(left), top=round(top))

    def state_at(self, point: tuple[int, int]) -> int | None:
        """The cell under a point of the window, if there is one."""
        return self.view.state_at(*point) if self.grid.collidepoint(point) else None

    def draw(self, surface: Surface) -> None:
        """Draw one frame. All but the agent is painted again only when it has changed."""
        session, shown = self.session, self.session.shown()
        looks = shown.layers, self.view, self.area, session.selected, session.notice
        if looks != self._painted:
            self._painted, self._still = looks, Surface(self.area.bottomright, depth=32)
            self._paint(self._still, shown, int(self._font))
        surface.blit(self._still, self.area, self.area)
        surface.set_clip(self.grid)
        raster.paint(surface, session.agent_marks(self.view, gliding=True))
        surface.set_clip(None)

    def _paint(self, still: Surface, shown: Shown, font: int) -> None:
        session, view, grid, small = (
            self.session,
            self.view,
            _area(self.grid),
            max(font * 6 // 7, LEAST_TEXT),
        )
        still.fill(palette.PAPER, self.area)
        still.set_clip(grid)
        raster.paint(still, board.grid(session.world, shown.layers, view, Look(shown.scale), grid))
        raster.paint(still, [board.outline(view, session.selected, palette.AGENT)])
        raster.paint(still, shown.stage.outlines(view) if shown.stage else [])
        still.set_clip(None)
        still.fill(BACKDROP, self._strip)

        strip = self._strip.inflate(-2 * font, 0)
        marks = [*page.axes(view, small, grid), *self._captions(shown, font)]
        if shown.scale:
            y = min(round(view.top) + view.extent[1], self.grid.bottom) + font // 2
            marks += page.colour_bar(Look(shown.scale), (strip.left, y, strip.width, small))
        if session.learning:
            strip.height -= (height := round(CHART * font))
            for index, chart in enumerate(charts(session.runs, LEARNERS[session.mode].predicts)):
                left, width = strip.left + index * strip.width // 2, strip.width // 2 - small
                marks += chart.marks((left, strip.bottom, width, height), small)
        raster.paint(still, [*marks, *table(session.working(), _area(strip), font)])

    def _captions(self, shown: Shown, font: int) -> Iterator[Mark]:
        width, large = self.area.width - 2 * font, font * 8 // 7
        letters = int(0.95 * len(shown.caption) * width / measure(shown.caption, large))
        colour = palette.INK if shown.stage else palette.PIT
        lines = [(part, large, colour) for part in textwrap.wrap(shown.caption, letters)]
        colour = palette.PIT if self.session.refused else palette.FAINT
        lines += [(self.session.notice, font, colour)] if self.session.notice else []
        pitch = CAPTIONS * font / max(len(lines), 3)
        for index, (words, size, colour) in enumerate(lines):
            at = self.area.left + font, pitch * (index + 0.8)
            yield line(words, *at, size, width, colour)


def _area(rect: Rect) -> Area:
    return rect.left, rect.top, rect.width, rect.height
