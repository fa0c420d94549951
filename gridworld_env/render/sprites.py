"""Small cached images: text and shapes. Shapes are drawn large and shrunk, for smooth edges."""

from collections.abc import Iterable
from functools import cache, lru_cache

import numpy as np
import pygame
from pygame import Surface

from gridworld_env.cells import STEPS, Action, Position
from gridworld_env.render import palette
from gridworld_env.render.palette import Colour


@cache
def _font(size: int) -> pygame.font.Font:
    pygame.font.init()
    # pygame.quit(), which any other env may call, invalidates every font.
    pygame.register_quit(_font.cache_clear)
    return pygame.font.Font(None, round(size * 1.45))


@lru_cache(4096)
def text(words: str, size: int, colour: Colour = palette.INK, fit: int = 1 << 30) -> Surface:
    """`words` at `size` pixels, or smaller if that is wider than `fit`."""
    if not pygame.font.get_init():
        _font.cache_clear()
    width = _font(size).size(words)[0]
    return _font(size if width <= fit else max(size * fit // width, 4)).render(words, True, colour)


def stamp(surface: Surface, sprite: Surface, x: float, y: float) -> None:
    """Blit by the centre."""
    surface.blit(sprite, (round(x - sprite.get_width() / 2), round(y - sprite.get_height() / 2)))


class _Sketch:
    """A square canvas whose coordinates run from -1 to 1."""

    def __init__(self, size: int, matte: Colour) -> None:
        self.size, self.half = size, size * (2 if size < 200 else 1)
        self.canvas = Surface((2 * self.half, 2 * self.half), pygame.SRCALPHA)
        self.canvas.fill((*matte, 0))

    def polygon(self, colour: Colour, points: Iterable[complex]) -> None:
        pixels = [((p.real + 1) * self.half, (p.imag + 1) * self.half) for p in points]
        pygame.draw.polygon(self.canvas, colour, pixels)

    def disc(self, colour: Colour, radius: float, at: complex = 0, ring: float = 0) -> None:
        centre = ((at.real + 1) * self.half, (at.imag + 1) * self.half)
        width = max(round(ring * self.half), 1) if ring else 0
        pygame.draw.circle(self.canvas, colour, centre, radius * self.half, width)

    def arrow(
        self, colour: Colour, way: complex, tail: float, tip: float, head: float, shaft: float
    ) -> None:
        neck = tip - head * 1.2
        side = [tail + shaft * 1j, neck + shaft * 1j, neck + head * 1j]
        self.polygon(colour, [way * p for p in (*side, tip, *(p.conjugate() for p in side[::-1]))])

    def done(self) -> Surface:
        return pygame.transform.smoothscale(self.canvas, (self.size, self.size))


def _way(step: Position) -> complex:
    return complex(step[1], step[0]) / abs(complex(*step))


@lru_cache(512)
def arrows(bits: int, size: int, colour: Colour, at_edge: bool = False) -> Surface:
    """One arrow through the centre, or one from the centre for each tied action."""
    sketch = _Sketch(size, colour)
    ways = [_way(STEPS[action]) for action in Action if bits >> action & 1]
    for way in ways:
        if at_edge:
            sketch.arrow(colour, way, 0.85, 0.97, 0.1, 0.1)
        elif len(ways) == 1:
            sketch.arrow(colour, way, -0.8, 0.9, 0.56, 0.15)
        else:
            sketch.arrow(colour, way, -0.1, 0.98, 0.38, 0.1)
    return sketch.done()


@lru_cache(64)
def move(heading: int, size: int, solid: bool) -> Surface:
    """The move made is a solid arrow, and a move that was only meant is hollow."""
    sketch = _Sketch(size, palette.INK)
    way = _way(STEPS[heading])
    sketch.arrow(palette.INK, way, -0.9, 1, 0.72, 0.3)
    sketch.arrow(palette.AGENT if solid else palette.PAPER, way, -0.78, 0.82, 0.46, 0.18)
    return sketch.done()


@lru_cache(64)
def wind(push: Position, size: int, colour: Colour) -> Surface:
    """A chevron for each cell of push, up to three."""
    sketch = _Sketch(size, colour)
    count = min(max(map(abs, push)), 3)
    for index in range(count):
        tip = 0.45 + 0.55 * (index - (count - 1) / 2)
        shape = (0, -0.6 + 0.7j, -0.9 + 0.7j, -0.3, -0.9 - 0.7j, -0.6 - 0.7j)
        sketch.polygon(colour, [_way(push) * (tip + p) for p in shape])
    return sketch.done()


@lru_cache(64)
def goal(size: int) -> Surface:
    sketch = _Sketch(size, palette.INK)
    rays = -1j * np.exp(np.arange(10) * np.pi / 5 * 1j) * np.tile([1, 0.5], 5)
    sketch.polygon(palette.INK, rays + 0.08j)
    sketch.polygon(palette.GOLD, rays * 0.82 + 0.08j)
    return sketch.done()


@lru_cache(64)
def pit(size: int) -> Surface:
    sketch = _Sketch(size, (0, 0, 0))
    sketch.disc((110, 30, 28), 0.96)
    sketch.disc((0, 0, 0), 0.82)
    for way in (1 + 1j, 1 - 1j):
        bar = (0.34 + 0.07j, 0.34 - 0.07j, -0.34 - 0.07j, -0.34 + 0.07j)
        sketch.polygon(palette.PAPER, [way * p for p in bar])
    return sketch.done()


@lru_cache(64)
def ring(size: int, colour: Colour, thickness: float) -> Surface:
    sketch = _Sketch(size, colour)
    sketch.disc(colour, 0.98, ring=thickness)
    return sketch.done()


@lru_cache(64)
def agent(size: int) -> Surface:
    sketch = _Sketch(size, palette.INK)
    sketch.disc(palette.INK, 0.98)
    sketch.disc(palette.AGENT, 0.86 if size > 20 else 0.75)
    for eye in (-0.32 - 0.14j, 0.32 - 0.14j) if size > 20 else ():
        sketch.disc(palette.PAPER, 0.25, eye)
        sketch.disc(palette.INK, 0.12, eye + 0.04j)
    return sketch.done()
