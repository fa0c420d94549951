"""Painting a scene as SVG for a browser.

A mark becomes a `Run`: the pattern of one element, and columns that fill in its blanks. Two
pictures of one world differ in only a few columns, so a page of many pictures stores the others
once.
"""

import base64
import io
import zlib
from collections.abc import Iterator, Sequence
from functools import lru_cache
from html import escape
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridworld_env.render.icons import Icon, as_points
from gridworld_env.render.marks import (
    Lines,
    Mark,
    Points,
    Polygons,
    Scene,
    Stamps,
    Text,
    Texts,
    Tiles,
)

MOST_TILES = 1024  # more than this go in as one image, which a browser draws much faster
# Tiles overlap a little and have crisp edges, or a browser would show hairlines between them.
SEAM, CRISP = 0.02, 'shape-rendering="crispEdges"'
BASELINE = 0.35  # how far a text's baseline lies below its middle, as a part of its size


class Run(NamedTuple):
    """Elements of one kind. Each `{}` in the pattern is filled from a column, row by row.

    A column is one string, with a line for each element. With no columns, the pattern stands once.
    """

    pattern: str
    columns: tuple[str, ...] = ()

    def markup(self) -> str:
        """The elements, written out."""
        if not self.columns:
            return self.pattern
        return "".join(map(self.pattern.format, *(column.split("\n") for column in self.columns)))


def markup(scene: Scene) -> str:
    """A scene as one `svg` element."""
    return "".join(run.markup() for run in runs(scene))


def runs(scene: Scene) -> Iterator[Run]:
    """The parts of a scene's `svg` element, in order."""
    yield Run(
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {scene.width} {scene.height}" '
        f'width="{scene.width}" font-weight="bold" font-family="Helvetica,Arial,sans-serif">'
    )
    for mark in scene.marks:
        yield from (run for run in _runs(mark) if all(run.columns))
    yield Run("</svg>")


def png(pixels: NDArray[np.uint8]) -> bytes:
    """An RGB array as the bytes of a PNG file."""
    from PIL import Image

    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def _runs(mark: Mark) -> Iterator[Run]:
    match mark:
        case Text(words, x, y, size, colour, anchor):
            colours = np.array([colour], np.uint8)
            yield from _runs(Texts([words], np.array([[x, y]]), [size], colours, anchor))
        case Texts(words, places, sizes, colours, anchor):
            position = f'x="{{}}" y="{{}}" dy="{BASELINE}em" text-anchor="{anchor}"'
            columns = *map(_numbers, places.T), _numbers(np.array(sizes)), _colours(colours)
            pattern = f'<text {position} font-size="{{}}" fill="#{{}}">{{}}</text>'
            yield Run(pattern, (*columns, escape("\n".join(words))))
        case Stamps(icon, size, centres):
            name, definition = _symbol(icon, size)
            yield Run(definition)
            yield Run(f'<use href="#{name}" x="{{}}" y="{{}}"/>', tuple(map(_numbers, centres.T)))
        case Tiles(colours, (x, y, width, height)):
            rows, cols, _ = colours.shape
            if rows * cols <= MOST_TILES:
                across, down = width / cols, height / rows
                row, col = np.divmod(np.arange(rows * cols), cols)
                sides = f'width="{across + SEAM:g}" height="{down + SEAM:g}"'
                columns = _numbers(x + col * across), _numbers(y + row * down), _colours(colours)
                yield Run(f'<rect x="{{}}" y="{{}}" {sides} {CRISP} fill="#{{}}"/>', columns)
            else:
                yield Run(
                    f'<image x="{x}" y="{y}" width="{width}" height="{height}" '
                    'preserveAspectRatio="none" style="image-rendering:pixelated" '
                    f'href="data:image/png;base64,{base64.b64encode(png(colours)).decode()}"/>'
                )
        case Polygons(corners, colours):
            yield Run('<path d="M{}" fill="#{}"/>', (_numbers(corners), _colours(colours)))
        case Lines(ends, colour, width):
            path = _numbers(ends).replace("\n", "M")
            yield Run(f'<path d="M{path}" stroke="#{_hex(colour)}" stroke-width="{width}"/>')


@lru_cache(512)
def _symbol(icon: Icon, size: int) -> tuple[str, str]:
    """An icon's name and definition. The name follows the shape, so two pictures cannot clash."""
    shapes = "".join(
        f'<path d="M{_numbers(as_points([outline]) * size / 2)}" fill="#{_hex(colour)}"/>'
        for colour, outline in icon
    )
    name = f"i{zlib.crc32(shapes.encode()):x}"
    return name, f'<defs><g id="{name}">{shapes}</g></defs>'


def _numbers(numbers: Points | NDArray[np.integer]) -> str:
    """A column with a line for each row of an array."""
    return _written(numbers.astype(float).tobytes(), len(numbers))


@lru_cache(256)  # the same places come again in every picture of a world
def _written(floats: bytes, rows: int) -> str:
    numbers = np.frombuffer(floats).round(2).tolist()
    line = " ".join(["%g"] * (len(numbers) // max(rows, 1)))
    return "\n".join([line] * rows) % tuple(numbers)


def _colours(colours: NDArray[np.uint8]) -> str:
    return colours.tobytes().hex("\n", 3)


def _hex(colour: Sequence[int]) -> str:
    return bytes(colour).hex()
