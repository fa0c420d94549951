"""What a picture shows, as plain data for any painter. Units are pixels, and y runs down."""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gridworld_env.render.icons import Icon
from gridworld_env.render.palette import INK, Colour, grey

Area = tuple[int, int, int, int]  # left, top, width, height
Points = NDArray[np.floating[Any]]  # the last axis is (x, y)
Anchor = Literal["start", "middle", "end"]

LEAST_TEXT = 10  # pixels; text is smaller than this only if it would not fit otherwise


class Polygons(NamedTuple):
    """Filled shapes that all have the same count of corners."""

    corners: Points  # (polygons, corners, 2)
    colours: NDArray[np.uint8]  # (polygons, 3)


class Tiles(NamedTuple):
    """An area divided evenly into flat colours."""

    colours: NDArray[np.uint8]  # (rows, cols, 3)
    area: Area

    def boxes(self) -> Polygons:
        """A rectangle for each tile."""
        rows, cols, _ = self.colours.shape
        row, col = np.divmod(np.arange(rows * cols), cols)
        corners = np.column_stack([col, row])[:, None] + [(0, 0), (1, 0), (1, 1), (0, 1)]
        pitch = np.divide(self.area[2:], (cols, rows))
        return Polygons(corners * pitch + self.area[:2], self.colours.reshape(-1, 3))


class Lines(NamedTuple):
    """Straight lines of one colour."""

    ends: Points  # (lines, 2, 2)
    colour: Colour
    width: int = 1


class Stamps(NamedTuple):
    """One icon, `size` across, in many places."""

    icon: Icon
    size: int
    places: Points  # (places, 2), of its centre


class Texts(NamedTuple):
    """Lines of text in one style. `anchor` says which part of a line lies at its place."""

    words: Sequence[str]
    places: Points  # (lines, 2); y is the middle of a digit
    size: int
    colour: Colour = INK
    anchor: Anchor = "middle"

    @property
    def width(self) -> float:
        """That of the longest line."""
        return max((text_width(words, self.size) for words in set(self.words)), default=0)

    def within(self, width: float) -> Self:
        """The same text, in smaller type if a line is wider than `width`."""
        scale = width / max(self.width, width)
        return self._replace(size=max(int(self.size * scale), 4))


Mark = Tiles | Polygons | Lines | Stamps | Texts


class Scene(NamedTuple):
    """A whole picture. Its marks are painted in order, on white."""

    width: int
    height: int
    marks: list[Mark]


def text(
    words: str, x: float, y: float, size: float, colour: Colour = INK, anchor: Anchor = "middle"
) -> Texts:
    """One line of text."""
    return Texts([words], np.array([[x, y]]), int(size), colour, anchor)


def text_width(words: str, size: float) -> float:
    """About the width of the words in Noto Sans. A scene has no font to measure them with."""
    return size * (0.58 * len(words) - 0.28 * sum(map(words.count, " .,-:()il")))


def in_grey(mark: Mark) -> Mark:
    """A mark without colour. Icons and text need this, since a theme does not set their colours."""
    match mark:
        case Stamps(icon):
            return mark._replace(icon=tuple((grey(colour), outline) for colour, outline in icon))
        case Texts(colour=colour):
            return mark._replace(colour=grey(colour))
    return mark


class View(NamedTuple):
    """A grid's shape, the place of its top left corner, and the size of a cell, in pixels."""

    shape: tuple[int, int]
    left: float
    top: float
    cell_width: float
    cell_height: float

    @classmethod
    def fit(cls, shape: tuple[int, int], width: int, height: int, most: float) -> Self:
        """The whole grid within `width` by `height`, at the origin, with cells up to `most`."""
        rows, cols = shape
        cell = min(width / cols, height / rows, most)
        cell = math.floor(cell) if cell >= 1 else cell  # whole pixels keep thin walls even
        # A long, thin map is stretched across, or it would be too narrow to see.
        least = min(48, width, height) if cell < 9 else 0
        return cls(shape, 0, 0, max(cell, least / cols), max(cell, least / rows))

    @property
    def cell(self) -> int:
        """The shorter side of a cell."""
        return int(min(self.cell_width, self.cell_height))

    @property
    def extent(self) -> tuple[int, int]:
        """The width and the height of the whole grid."""
        return round(self.shape[1] * self.cell_width), round(self.shape[0] * self.cell_height)

    def point(self, row: float, col: float) -> tuple[float, float]:
        """The (x, y) of a place on the grid. Whole numbers give a cell's top left corner."""
        return self.left + col * self.cell_width, self.top + row * self.cell_height

    def centres(self, states: ArrayLike) -> NDArray[np.float64]:
        """The middles of cells, with shape (states, 2)."""
        row, col = np.divmod(np.ravel(states).astype(np.intp), self.shape[1])
        pitch = self.cell_width, self.cell_height
        return np.column_stack([col + 0.5, row + 0.5]) * pitch + (self.left, self.top)

    def state_at(self, x: float, y: float) -> int | None:
        """The cell that holds a point, or None if the point is off the grid."""
        row, col = (y - self.top) // self.cell_height, (x - self.left) // self.cell_width
        inside = 0 <= row < self.shape[0] and 0 <= col < self.shape[1]
        return int(row * self.shape[1] + col) if inside else None

    def visible(self, area: Area | None) -> tuple[range, range]:
        """The rows and the columns that show in an area, or all of them."""
        if area is None:
            return range(self.shape[0]), range(self.shape[1])
        left, top, width, height = area

        def span(start: float, length: int, cell: float, count: int) -> range:
            return range(max(int(start // cell), 0), min(math.ceil((start + length) / cell), count))

        return (
            span(top - self.top, height, self.cell_height, self.shape[0]),
            span(left - self.left, width, self.cell_width, self.shape[1]),
        )
