"""Painting a scene as SVG for a browser."""

import base64
import io
import zlib
from collections.abc import Sequence
from functools import lru_cache
from html import escape

import numpy as np
from numpy.typing import NDArray

from gridworld_env.render.icons import Icon, as_points
from gridworld_env.render.marks import Lines, Mark, Points, Polygons, Scene, Stamps, Texts, Tiles

MOST_TILES = 1024  # more than this go in as one image, which a browser draws much faster


def markup(scene: Scene) -> str:
    """A scene as an `svg` element, with one child for each mark. Each child begins a line."""
    width, height, marks = scene
    size = f'viewBox="0 0 {width} {height}" width="{width}"'
    start = f'<svg xmlns="http://www.w3.org/2000/svg" {size}>'
    return "\n".join([start, *map(_element, marks), "</svg>"])


def png(pixels: NDArray[np.uint8]) -> bytes:
    """An RGB array as the bytes of a PNG file."""
    from PIL import Image

    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def _element(mark: Mark) -> str:
    match mark:
        case Texts(words, places, size, colour, anchor):
            lines = map('<text {} dy=".35em">{}</text>'.format, _xy(places), map(escape, words))
            style = f'font-size="{size}" fill="{_hex(colour)}" text-anchor="{anchor}"'
            return f"<g {style}>{''.join(lines)}</g>"
        case Stamps(icon, size, centres):
            name, definition = _symbol(icon, size)
            copies = "".join(f'<use href="#{name}" {place}/>' for place in _xy(centres))
            return f"<g>{definition}{copies}</g>"
        case Tiles(colours, (x, y, width, height)):
            rows, cols, _ = colours.shape
            if rows * cols > MOST_TILES:
                return (
                    f'<image x="{x}" y="{y}" width="{width}" height="{height}" '
                    'preserveAspectRatio="none" style="image-rendering:pixelated" '
                    f'href="data:image/png;base64,{base64.b64encode(png(colours)).decode()}"/>'
                )
            return _element(mark.boxes())
        case Polygons(corners, colours):
            fills = map(_hex, colours.tolist())
            paths = "".join(map('<path d="M{}" fill="{}"/>'.format, _rows(corners), fills))
            return f'<g shape-rendering="crispEdges">{paths}</g>'  # or hairlines show between them
        case Lines(ends, colour, width):
            style = f'stroke="{_hex(colour)}" stroke-width="{width}" stroke-linecap="round"'
            return f'<path d="M{"M".join(_rows(ends))}" {style}/>' if len(ends) else "<g/>"


@lru_cache(512)
def _symbol(icon: Icon, size: int) -> tuple[str, str]:
    """An icon's name and definition. The name follows the shape, so two pictures cannot clash."""
    shapes = "".join(
        f'<path d="M{_rows(as_points([outline]) * size / 2)[0]}" fill="{_hex(colour)}"/>'
        for colour, outline in icon
    )
    name = f"i{zlib.crc32(shapes.encode()):x}"
    return name, f'<defs><g id="{name}">{shapes}</g></defs>'


def _xy(points: Points) -> list[str]:
    return ['x="{}" y="{}"'.format(*row.split()) for row in _rows(points)]


def _rows(numbers: Points) -> list[str]:
    """Each row of an array, written with spaces."""
    return _written(numbers.astype(float).tobytes(), len(numbers)) if len(numbers) else []


@lru_cache(256)  # the same places come again in every picture of a world
def _written(floats: bytes, rows: int) -> list[str]:
    numbers = np.frombuffer(floats).round(1).reshape(rows, -1).tolist()
    return [" ".join(f"{number:g}" for number in row) for row in numbers]


def _hex(colour: Sequence[int]) -> str:
    return f"#{bytes(colour).hex()}"
