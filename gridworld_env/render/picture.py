"""A whole picture: the grid with its labels and colour bar, and the agent on top."""

import math

import numpy as np
import pygame
from numpy.typing import NDArray
from pygame import Rect, Surface

from gridworld_env import checks
from gridworld_env.cells import STAY, STEPS
from gridworld_env.render import board, palette, sprites
from gridworld_env.render.layers import Layers, Move
from gridworld_env.render.palette import Scale
from gridworld_env.render.sprites import stamp
from gridworld_env.render.view import View
from gridworld_env.world import World

MIN_SIZE, MAX_SIZE = 64, 8192
LEAST_WIDTH = 280  # room for a caption


class Picture:
    """The still part is painted once; a frame is a copy of it with the agent added."""

    def __init__(
        self,
        world: World,
        layers: Layers,
        *,
        size: int | None = None,
        captioned: bool = False,
        title: str = "",
    ) -> None:
        if size is None:
            side = 1024 if max(world.shape) > 80 else 800
            view = View.fit(world.shape, side if side > 800 else 1100, side, 128)
        else:
            side = int(checks.number(size, "size", MIN_SIZE, MAX_SIZE))
            view = View.fit(world.shape, side, side, side)
        width, height = view.extent
        self.font = font = max(13, min(view.cell // 9, max(width, height) // 40), side // 90)
        scale = Scale.of(world, layers)
        left = sprites.text(str(world.shape[0] - 1), font).get_width() + font + font // 2
        self.view = view._replace(left=left, top=2 * font)
        below = font + 2 * font * (scale is not None) + 2 * font * (captioned or bool(title))
        # Video encoders want even sides.
        across, down = max(left + width + font + 4, LEAST_WIDTH), 2 * font + height + below
        self.size = (across + across % 2, down + down % 2)

        surface = Surface(self.size, depth=32)
        surface.fill(palette.PAPER)
        board.paint(surface, world, layers, self.view, scale)
        draw_axes(surface, self.view, Rect(left, 2 * font, width, height), font)
        if scale is not None:
            bar = Rect(left, 3 * font + height, self.size[0] - left - font - 4, font)
            draw_scale(surface, scale, bar)
        if title:
            label = sprites.text(checks.printable(title), font, palette.FAINT, self.size[0] - 8)
            stamp(surface, label, self.size[0] / 2, self.size[1] - 1.4 * font)
        pixels = np.frombuffer(pygame.image.tobytes(surface, "RGB"), np.uint8)
        self._still = pixels.reshape(self.size[1], self.size[0], 3)
        self._captioned = captioned

    def frame(
        self, state: int | None, move: Move | None = None, progress: float = 1.0
    ) -> NDArray[np.uint8]:
        pixels = self._still.copy()
        if state is not None:
            surface = pygame.image.frombuffer(pixels.data, self.size, "RGB")
            draw_agent(surface, self.view, state, move, progress)
            if move and self._captioned:
                caption = sprites.text(str(move), self.font + 2)
                stamp(surface, caption, self.size[0] / 2, self.size[1] - 1.4 * self.font)
        return pixels


def draw_agent(
    surface: Surface, view: View, state: int, move: Move | None = None, progress: float = 1.0
) -> None:
    """The agent `progress` of the way through `move`, with the move meant and the move made."""
    cell, (x, y) = view.cell, view.centre(state)
    if move:
        x0, y0 = view.centre(move.state)
        if cell >= board.LINES:
            for heading in {move.action, move.heading} - {STAY}:
                down, right = STEPS[heading]
                arrow = sprites.move(heading, int(cell * 0.34), heading == move.heading)
                stamp(surface, arrow, x0 + right * cell * 0.4, y0 + down * cell * 0.4)
        eased = progress * progress * (3 - 2 * progress)
        x, y = x0 + (x - x0) * eased, y0 + (y - y0) * eased
        if move.state == state:  # a bump: lean into the wall and come back
            lean = cell * 0.25 * math.sin(math.pi * progress)
            x, y = x + STEPS[move.heading][1] * lean, y + STEPS[move.heading][0] * lean
    lift = cell * 0.07 if cell >= board.NUMBERS else 0  # clear of the cell's number
    stamp(surface, sprites.agent(max(int(cell * 0.5), 14)), x, y - lift)


def draw_axes(surface: Surface, view: View, area: Rect, font: int) -> None:
    """Row and column numbers, left of and above the grid, or the part of it in `area`."""
    rows, cols = view.visible(*area)
    left, top = max(view.left, area.left), max(view.top, area.top)
    for row in _ticks(rows, 1.5 * font / view.cell_height):
        label, y = sprites.text(str(row), font, palette.FAINT), view.point(row + 0.5, 0)[1]
        if area.top <= y <= area.bottom:
            stamp(surface, label, left - (label.get_width() + font) / 2, y)
    for col in _ticks(cols, font * (0.7 * len(str(cols.stop)) + 0.8) / view.cell_width):
        label, x = sprites.text(str(col), font, palette.FAINT), view.point(0, col + 0.5)[0]
        if area.left <= x <= area.right:
            stamp(surface, label, x, top - font * 0.9)


def _ticks(span: range, least: float) -> range:
    step = next(m * 10**power for power in range(9) for m in (1, 2, 5) if m * 10**power >= least)
    return range(-(-span.start // step) * step, span.stop, step)


def draw_scale(surface: Surface, scale: Scale, area: Rect) -> None:
    """The colour bar, between the numbers at its two ends."""
    low = sprites.text(f"{scale.title}   {scale.label(scale.low)}", area.height, palette.FAINT)
    high = sprites.text(scale.label(scale.high), area.height, palette.FAINT)
    gap = area.height // 2
    length = max(min(area.width - low.get_width() - high.get_width() - 2 * gap, 24 * gap * 2), 1)
    left = area.centerx - (length + high.get_width() - low.get_width()) // 2
    colours = scale(np.linspace(scale.low, scale.high, 256))
    ramp = pygame.image.frombuffer(colours.tobytes(), (256, 1), "RGB")
    surface.blit(pygame.transform.scale(ramp, (length, area.height)), (left, area.top))
    stamp(surface, low, left - gap - low.get_width() / 2, area.centery + 1)
    stamp(surface, high, left + length + gap + high.get_width() / 2, area.centery + 1)
