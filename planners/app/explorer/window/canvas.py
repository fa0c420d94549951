"""Drawing a session: the grid, which zooms and pans, the captions and the equation."""

import textwrap

from pygame import Rect, Surface

from gridworld_env.render import board, page, palette, raster
from gridworld_env.render.layers import Layers
from gridworld_env.render.palette import Colour, Scale
from gridworld_env.render.view import View
from planners.app.explorer.state.session import Session
from planners.app.explorer.state.stages import Stage
from planners.app.study.equation import worked_backup

CAPTIONS, EQUATION, BAR = 62, 172, 30  # heights
LARGEST_CELL = 320
BACKDROP, BEST = (244, 245, 248), (214, 238, 212)


class Canvas:
    def __init__(self, session: Session, area: Rect) -> None:
        self.session = session
        self.resize(area)

    def resize(self, area: Rect) -> None:
        self.area = area
        height = area.height - CAPTIONS - EQUATION - BAR - 20
        self.grid = Rect(area.left + 46, area.top + CAPTIONS + 20, area.width - 62, height)
        self._still = Surface(area.bottomright, depth=32)
        self._painted: tuple[Layers, View] | None = None
        self.fit()

    def fit(self) -> None:
        view = View.fit(self.session.world.shape, *self.grid.size, 150)
        self._least = min(view.cell_width, view.cell_height)
        width, height = view.extent
        self.view = view._replace(
            left=self.grid.centerx - width // 2, top=self.grid.centery - height // 2
        )

    def zoom(self, steps: float, around: tuple[int, int] | None = None) -> None:
        view, (x, y) = self.view, around or self.grid.center
        before = min(view.cell_width, view.cell_height)
        cell = min(before * 1.3**steps, LARGEST_CELL)
        cell = round(cell) if cell > 4 else cell
        if cell <= self._least:
            self.fit()
            return
        left = x - (x - view.left) * cell / view.cell_width
        top = y - (y - view.top) * cell / view.cell_height
        self.view = View(view.shape, left, top, cell, cell)
        self.pan(0, 0)

    def pan(self, right: int, down: int) -> None:
        """Some of the grid always stays in sight."""
        view, grid, (width, height) = self.view, self.grid, self.view.extent
        left = min(max(view.left + right, grid.left + 40 - width), grid.right - 40)
        top = min(max(view.top + down, grid.top + 40 - height), grid.bottom - 40)
        self.view = view._replace(left=round(left), top=round(top))

    def state_at(self, point: tuple[int, int]) -> int | None:
        return self.view.state_at(*point) if self.grid.collidepoint(point) else None

    def draw(self, surface: Surface) -> None:
        session = self.session
        stage, layers, caption = session.shown()
        if self._painted != (layers, self.view):
            self._paint(layers)
        surface.blit(self._still, self.area, self.area)

        surface.set_clip(self.grid)
        raster.paint(surface, board.outline(self.view, session.selected, palette.AGENT))
        if session.agent is not None:
            raster.paint(
                surface, board.agent(self.view, session.agent, session.move, session.glide)
            )
        surface.set_clip(None)

        left, width = self.area.left + 16, self.area.width - 32
        lines = (
            [caption, session.notice] if stage else textwrap.wrap(caption, len(caption) // 2 + 12)
        )
        colours = (palette.INK, palette.FAINT) if stage else (palette.PIT, palette.PIT)
        for index, (line, colour) in enumerate(zip(lines, colours, strict=False)):
            _write(
                surface, line, (left, 22 + 24 * index), width, 17 - 2 * index * bool(stage), colour
            )
        strip = Rect(self.area.left, self.area.bottom - EQUATION, self.area.width, EQUATION)
        surface.fill(BACKDROP, strip)
        if stage:
            _draw_equation(surface, session, stage, strip.inflate(-32, -12))

    def _paint(self, layers: Layers) -> None:
        world, still = self.session.world, self._still
        scale = Scale.of(world, layers)
        still.fill(palette.PAPER, self.area)
        left, top, width, height = self.grid
        still.set_clip(self.grid)
        raster.paint(still, board.grid(world, layers, self.view, scale, (left, top, width, height)))
        still.set_clip(None)
        raster.paint(still, page.axes(self.view, 13, (left, top, width, height)))
        if scale is not None:
            raster.paint(still, page.colour_bar(scale, (left, top + height + 8, width, 13)))
        self._painted = layers, self.view


def _write(
    surface: Surface,
    words: str,
    at: tuple[float, float],
    width: float,
    size: int,
    colour: Colour = palette.INK,
) -> int:
    """From its left middle, and no wider than `width`. Returns the width that it took."""
    label = raster.text(words or " ", size, colour, int(width))
    surface.blit(label, (at[0], at[1] - label.get_height() // 2))
    return label.get_width()


def _draw_equation(surface: Surface, session: Session, stage: Stage, area: Rect) -> None:
    state, swept = session.selected, session.mode == "value"
    taken = stage.policy[state] if session.mode in ("plan", "policy") else None
    title, lines, verdict = worked_backup(
        session.world, session.stages.mdp, state, stage.basis, swept, taken
    )
    if swept and not session.step:
        title, lines, verdict = "Every cell starts at 0. Step forward to see a backup.", [], ""
    pitch = area.height / (session.world.moves + 3)
    _write(surface, title, (area.left, area.top + pitch / 2), area.width, 15)
    for index, line in enumerate(lines):
        y, column = area.top + pitch * (index + 1.9), min((area.width - 150) / len(line.terms), 300)
        if line.best:
            surface.fill(BEST, Rect(area.left - 6, y - pitch / 2, area.width + 12, pitch - 1))
        _write(surface, line.action, (area.left, y), 50, 15)
        for place, (term, arrival) in enumerate(zip(line.terms, line.arrivals, strict=True)):
            x = area.left + 52 + column * place
            x += _write(surface, ("+ " if place else "= ") + term, (x, y), column - 46, 14)
            _write(surface, arrival, (x + 6, y), max(column - 190, 36), 11, palette.FAINT)
        _write(surface, f"= {line.total}", (area.left + 56 + column * len(line.terms), y), 94, 15)
    _write(surface, verdict, (area.left, area.bottom - pitch * 0.7), area.width, 15)
