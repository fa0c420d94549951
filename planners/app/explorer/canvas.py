"""Drawing a session: the captions, the grid, which zooms and pans, and the equation below it."""

import textwrap
from collections.abc import Iterator

import numpy as np
from pygame import Rect, Surface

from gridworld_env.render import board, page, raster
from gridworld_env.render.look import Look
from gridworld_env.render.marks import LEAST_TEXT, Lines, Mark, Tiles, View, text, text_width
from gridworld_env.render.numerals import with_minus
from gridworld_env.render.palette import ALERT, FAINT, INK, PAPER, RULE
from planners.app.explorer.chart import charts
from planners.app.explorer.learning import MOST_CHANGES
from planners.app.explorer.session import Session, Shown
from planners.app.study.equation import Table
from planners.learners.registry import LEARNERS

# In lines of text, which grow with the window.
MARGIN, CAPTIONS, CHART, FITTED_CELL, LARGEST_CELL = 1.5, 4.2, 10, 12, 24
WORDS, HEAD, ROW = 2.1, 1.15, 1.45  # the height of a table's title or verdict, and of its rows
TABLE = 50  # its least width, which keeps it still from one step to the next
ZOOM = 1.3  # for one notch of the wheel; three notches about double the size
IN_SIGHT = 40  # panning leaves this many pixels of the grid in sight, so it can be dragged back
BEST = np.array([[[255, 243, 199]]], np.uint8)


class Canvas:
    """The part of the window to the right of the controls."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.grid, self.view = Rect(), View(session.world.shape, 0, 0, 1, 1)
        self._painted: object = None
        self._font, self._least = 0, 0.0

    def _lay_out(self, area: Rect, font: int) -> None:
        """Share out an area. A grid that was zoomed keeps its zoom."""
        session, self.area = self.session, area
        if session.learning:
            plans = session.options[session.mode].get("planning")
            lines = CHART + ROW * (MOST_CHANGES if plans else 3)
        else:
            lines = 3 * HEAD + ROW * min(session.world.moves, 7)
        self._strip = strip = area.inflate(-2 * MARGIN * font, 0)
        strip.height = round((2 * WORDS + lines + 0.4) * font)
        strip.bottom = area.bottom
        top, left = round((CAPTIONS + 1.4) * font), area.left + 3 * font
        grid = Rect(left, top, strip.right - left, strip.top - 2.4 * font - top)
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

    def draw(self, surface: Surface, area: Rect, font: int) -> None:
        """Draw one frame. All but the agent is painted again only when it has changed."""
        self._lay_out(area, font)
        session, shown = self.session, self.session.shown()
        looks = shown.layers, shown.caption, self.view, area, session.selected, session.notice
        if looks != self._painted:
            self._painted, self._still = looks, Surface(area.bottomright, depth=32)
            self._paint(self._still, shown, font)
        surface.blit(self._still, area, area)
        surface.set_clip(self.grid)
        raster.paint(surface, session.agent_marks(self.view, gliding=True))
        surface.set_clip(None)

    def _paint(self, still: Surface, shown: Shown, font: int) -> None:
        session, view, look = self.session, self.view, Look(shown.scale)
        grid, small = (*self.grid.topleft, *self.grid.size), max(font * 6 // 7, LEAST_TEXT)
        still.fill(PAPER, self.area)
        still.set_clip(grid)
        raster.paint(still, board.grid(session.world, shown.layers, view, look, grid))
        raster.paint(still, shown.stage.outlines(view) if shown.stage else [])
        still.set_clip(self.grid.inflate(font, font))
        raster.paint(still, [board.outline(view, session.selected, INK, 0.7, inset=-0.7)])
        still.set_clip(None)

        strip = self._strip.copy()
        y = min(round(view.top) + view.extent[1], self.grid.bottom) + font * 3 // 4
        bar = page.colour_bar(look, (self.grid.left, y, self.grid.width, small))
        raster.paint(still, [*page.axes(view, small, grid), *bar, *self._captions(shown, font)])
        if session.learning:
            height, width = round(CHART * font), strip.width // 2 - font
            strip.height -= height
            for index, chart in enumerate(charts(session.runs, LEARNERS[session.mode].predicts)):
                left = strip.right - width if index else strip.left
                raster.paint(still, chart.marks((left, strip.bottom, width, height), small))
        raster.paint(still, _table(session.working(), strip, font))

    def _captions(self, shown: Shown, font: int) -> Iterator[Mark]:
        width, large = self._strip.width, font * 1.2
        letters = int(len(shown.caption) * width / text_width(shown.caption, large))
        colour = INK if shown.stage else ALERT
        lines = [(part, large, colour) for part in textwrap.wrap(shown.caption, letters)]
        lines.append((self.session.notice, font, ALERT if self.session.refused else FAINT))
        pitch = min(1.6, CAPTIONS / len(lines)) * font
        for index, (words, size, colour) in enumerate(lines):
            y = 1.3 * font + pitch * index
            yield text(words, self._strip.left, y, size, colour, "start").within(width)


def _table(table: Table, area: Rect, font: int) -> Iterator[Mark]:
    """A worked equation, in the largest type that fits the area."""
    width = area.width
    top, bottom = area.top + WORDS * font, area.bottom - (WORDS + 0.4) * font
    yield Lines(np.array([[area.topleft, area.topright]]), RULE)
    for words, y in (table.title, top - font), (table.verdict, bottom + 1.1 * font):
        yield text(with_minus(words), area.centerx, y, font).within(width)
    if not table.rows:
        return
    rows = [[*map(with_minus, row)] for row in (*table.heads, *table.rows)]
    heights = [HEAD] * len(table.heads) + [ROW] * len(table.rows)
    sizes = [0.88] * len(table.heads) + [1.0] * len(table.rows)
    widths = np.max(
        [[text_width(w, s) for w in row] for row, s in zip(rows, sizes, strict=True)], 0
    )
    widths += 1.4
    # Down, the rows close up before their type shrinks.
    pitch = min(font, (bottom - top) / sum(heights))
    size = min(font, 1.2 * pitch, width / widths.sum())
    width = min(max(round(1.1 * size * widths.sum()), TABLE * font), width)
    left = area.centerx - width // 2
    edges = left + np.cumsum(widths) * width / widths.sum()
    for index, (row, height, scale) in enumerate(zip(rows, heights, sizes, strict=True)):
        y, colour = top + height * pitch / 2, INK if index >= len(table.heads) else FAINT
        if index - len(table.heads) in table.best:
            yield Tiles(BEST, (left, round(top), width, round(height * pitch)))
        if index == len(table.heads):
            yield Lines(np.array([[(left, top), (edges[-1], top)]]).round(), RULE)
        yield text(row[0], left + size / 2, y, size * scale, colour, "start")
        for words, x in zip(row[1:], edges[1:], strict=True):
            yield text(words, x - size / 2, y, size * scale, colour, "end")
        top += height * pitch
    if table.heads:
        yield Lines(
            np.array([[(x, area.top + WORDS * font), (x, top)] for x in edges[:-1].round()]), RULE
        )
