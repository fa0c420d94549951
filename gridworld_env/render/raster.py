"""Painting a scene with pygame. Icons and text are painted once, and then only copied."""

from collections.abc import Iterable
from functools import cache, lru_cache

import numpy as np
import pygame
from numpy.typing import NDArray
from pygame import Surface

from gridworld_env.render.icons import Icon, as_points
from gridworld_env.render.marks import (
    Lines,
    Mark,
    Polygons,
    Scene,
    Stamps,
    Text,
    Texts,
    Tiles,
)
from gridworld_env.render.palette import INK, PAPER, Colour

ANCHORS = {"start": 0, "middle": 0.5, "end": 1}  # how much of a text lies left of its x
DESCENT = 0.11  # the middle of a digit lies this part of its size above the middle of its line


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
            case Text(words, x, y, size, colour, anchor):
                label = text(words, size, colour)
                ink = label.get_bounding_rect()  # the margins differ between versions of pygame
                left = x - ink.left - ANCHORS[anchor] * ink.width
                top = y + DESCENT * size - label.get_height() / 2
                surface.blit(label, (round(left), round(top)))
            case Texts():
                paint(surface, mark.each())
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
    half = size * (2 if size < 200 else 1)
    canvas = Surface((2 * half, 2 * half), pygame.SRCALPHA)
    canvas.fill((*icon[0][0], 0))
    for colour, outline in icon:
        pygame.draw.polygon(canvas, colour, ((as_points(outline) + 1) * half).tolist())
    return pygame.transform.smoothscale(canvas, (size, size))


@cache
def _font(size: int) -> pygame.font.Font:
    pygame.font.init()
    # pygame.quit(), which any other env may call, invalidates every font.
    pygame.register_quit(_font.cache_clear)
    return pygame.font.Font(None, round(size * 1.45))  # pygame draws its font this much smaller


@lru_cache(4096)
def text(words: str, size: int, colour: Colour = INK) -> Surface:
    """A line of text as an image."""
    if not pygame.font.get_init():
        _font.cache_clear()
    return _font(size).render(words, True, colour)
