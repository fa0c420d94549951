"""Painting a scene with pygame. Icons and text are painted once, and then only copied."""

from collections.abc import Iterable
from functools import cache, lru_cache
from importlib.metadata import distribution

import numpy as np
import pygame
from numpy.typing import NDArray
from pygame import Surface

from gridworld_env.render.icons import Icon, as_points
from gridworld_env.render.marks import Lines, Mark, Polygons, Scene, Stamps, Texts, Tiles
from gridworld_env.render.palette import INK, PAPER, Colour

ANCHORS = {"start": 0, "middle": 0.5, "end": 1}  # how much of a text lies left of its x
MIDDLE = 0.522  # how far down its line the middle of a digit lies
# Shapes and text are drawn this much larger and then shrunk. That smooths their edges, and keeps
# letters from being spaced by whole pixels.
OVERSIZE = 4


def pixels(scene: Scene) -> NDArray[np.uint8]:
    """Paint a scene as a read-only RGB array of shape (height, width, 3)."""
    surface = Surface((scene.width, scene.height), depth=32)
    surface.fill(PAPER)
    paint(surface, scene.marks)
    flat = np.frombuffer(pygame.image.tobytes(surface, "RGB"), np.uint8)
    return flat.reshape(scene.height, scene.width, 3)


def paint(surface: Surface, marks: Iterable[Mark]) -> None:
    """Paint marks on a surface, in order."""
    for mark in marks:
        match mark:
            case Texts(words, places, size, colour, anchor):
                for line, (x, y) in zip(words, places.tolist(), strict=True):
                    label = lettering(line, size, colour)
                    left = x - ANCHORS[anchor] * label.get_width()
                    surface.blit(label, (round(left), round(y - MIDDLE * label.get_height())))
            case Stamps(icon, size, centres):
                sprite, corners = _sprite(icon, size), (centres - size / 2).round().tolist()
                surface.blits([(sprite, corner) for corner in corners], False)
            case Tiles(colours, area):
                image = pygame.image.frombuffer(colours.tobytes(), colours.shape[1::-1], "RGB")
                surface.blit(pygame.transform.scale(image, area[2:]), area[:2])
            case Polygons(polygons, colours):
                for corners, fill in zip(polygons.tolist(), colours.tolist(), strict=True):
                    pygame.draw.polygon(surface, fill, corners)
            case Lines(ends, colour, width):
                for start, end in ends.tolist():
                    if width == 1 and start[0] != end[0] and start[1] != end[1]:
                        pygame.draw.aaline(surface, colour, start, end)
                    else:
                        pygame.draw.line(surface, colour, start, end, width)


@lru_cache(512)
def _sprite(icon: Icon, size: int) -> Surface:
    """An icon as an image. It is drawn large and then shrunk, which smooths its edges."""
    half = size * OVERSIZE // 2 if size < 300 else size
    canvas = Surface((2 * half, 2 * half), pygame.SRCALPHA)
    canvas.fill((*icon[0][0], 0))
    for colour, outline in icon:
        pygame.draw.polygon(canvas, colour, ((as_points(outline) + 1) * half).tolist())
    return pygame.transform.smoothscale(canvas, (size, size))


@lru_cache(256)
def box(width: int, height: int, fill: Colour, border: Colour | None = None) -> Surface:
    """A rectangle with round corners, as an image."""
    canvas = Surface((width * OVERSIZE, height * OVERSIZE), pygame.SRCALPHA)
    canvas.fill((*(border or fill), 0))
    area, radius = canvas.get_rect(), min(height // 2, 7) * OVERSIZE
    pygame.draw.rect(canvas, fill, area, 0, radius)
    pygame.draw.rect(canvas, border or fill, area, OVERSIZE, radius)
    return pygame.transform.smoothscale(canvas, (width, height))


@cache
def _font(size: int) -> pygame.font.Font:
    """Noto Sans, which comes with pygame_gui."""
    pygame.font.init()
    # pygame.quit(), which any other env may call, invalidates every font.
    pygame.register_quit(_font.cache_clear)
    path = distribution("pygame_gui").locate_file("pygame_gui/data/NotoSans-Regular.ttf")
    return pygame.font.Font(str(path), size)


@lru_cache(4096)
def lettering(words: str, size: int, colour: Colour = INK) -> Surface:
    """A line of text as an image."""
    if not pygame.font.get_init():
        _font.cache_clear()
    factor = OVERSIZE if size < 64 else 1
    # This font's minus sign is as short as a hyphen.
    large = _font(size * factor).render(words.replace("−", "–") or " ", True, colour)
    return pygame.transform.smoothscale_by(large, 1 / factor)
