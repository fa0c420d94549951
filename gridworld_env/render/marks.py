"""What a picture shows, as plain data that any painter can take. Units are pixels; y runs down."""

import math
from functools import lru_cache
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from gridworld_env.render.icons import Icon
from gridworld_env.render.palette import INK, Colour, grey

Area = tuple[int, int, int, int]  # left, top, width, height
Points = NDArray[np.floating[Any]]  # the last axis is (x, y)
Anchor = Literal["start", "middle", "end"]

LEAST_TEXT = 10  # pixels; text is made smaller than this only if it would not fit otherwise


class Polygons(NamedTuple):
    """Filled shapes that all have the same count of corners."""

    corners: Points  # (polygons, corners, 2)
    colours: NDArray[np.uint8]  # (polygons, 3)


class Tiles(NamedTuple):
    """An area divided evenly into flat colours."""

    colours: NDArray[np.uint8]  # (rows, cols, 3)
    area: Area


class Lines(NamedTuple):
    """Straight lines of one colour."""

    ends: Points  # (lines, 2, 2)
    colour: Colour
    width: int = 1


class Stamps(NamedTuple):
    """One icon, `size` across, in many places."""

    icon: Icon
    size: int
    centres: Points  # (places, 2)


class Text(NamedTuple):
    """One line of text. `anchor` says which part of it lies at `x`."""

    words: str
    x: float
    y: float  # of the middle
    size: int
    colour: Colour = INK
    anchor: Anchor = "middle"

    @property
    def width(self) -> float:
        return text_width(self.words, self.size)

    def within(self, width: float) -> Self:
        """The same text, made smaller if it is wider than `width`."""
        return self._replace(size=fitting_size(self.words, self.size, width))


class Texts(NamedTuple):
    """Many short texts, such as the numbers of a grid. Each has a row in every field."""

    words: list[str]
    places: Points  # (texts, 2)
    sizes: list[int]
    colours: NDArray[np.uint8]  # (texts, 3)
    anchor: Anchor = "middle"

    def each(self) -> list[Text]:
        """The texts one by one."""
        rows = zip(self.words, self.places.tolist(), self.sizes, self.colours.tolist(), strict=True)
        return [
            Text(words, x, y, size, (red, green, blue), self.anchor)
            for words, (x, y), size, (red, green, blue) in rows
        ]


Mark = Tiles | Polygons | Lines | Stamps | Text | Texts


class Scene(NamedTuple):
    """A whole picture. Its marks are painted in order, on white."""

    width: int
    height: int
    marks: list[Mark]


def in_grey(mark: Mark) -> Mark:
    """A mark without colour. Icons and text need this, since a theme does not set their colours."""
    match mark:
        case Stamps(icon):
            return mark._replace(icon=tuple((grey(colour), outline) for colour, outline in icon))
        case Text(colour=colour):
            return mark._replace(colour=grey(colour))
        case Texts(colours=colours):
            return mark._replace(colours=np.array([*map(grey, colours)], np.uint8).reshape(-1, 3))
    return mark


def text_width(words: str, size: int) -> float:
    """About the width of the words in bold Helvetica. A scene has no font to measure them with."""
    return size * (0.57 * len(words) - 0.27 * sum(map(words.count, " .,-:()il")))


@lru_cache(4096)
def fitting_size(words: str, size: int, width: float) -> int:
    """The largest size, up to `size`, at which the words are no wider than `width`."""
    needed = text_width(words, size)
    return size if needed <= width else max(int(size * width / needed), 4)


# The smallest side of a cell, in pixels, that has room for each kind of detail.
ARROWS, LINES, WEDGES, NUMBERS, Q_NUMBERS = 9, 16, 22, 38, 64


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
        least = min(48, width, height) if cell < ARROWS else 0
        return cls(shape, 0, 0, max(cell, least / cols), max(cell, least / rows))

    @property
    def cell(self) -> int:
        """The shorter side of a cell."""
        return int(min(self.cell_width, self.cell_height))

    @property
    def font(self) -> int:
        """The size of a number that shares its cell with an arrow or an icon."""
        return max(self.cell // 5, 11)

    @property
    def extent(self) -> tuple[int, int]:
        """The width and the height of the whole grid."""
        return round(self.shape[1] * self.cell_width), round(self.shape[0] * self.cell_height)

    def point(self, row: float, col: float) -> tuple[float, float]:
        """The (x, y) of a place on the grid. Whole numbers give a cell's top left corner."""
        return self.left + col * self.cell_width, self.top + row * self.cell_height

    def centre(self, state: int) -> tuple[float, float]:
        """The (x, y) of the middle of a cell."""
        row, col = divmod(state, self.shape[1])
        return self.point(row + 0.5, col + 0.5)

    def centres(self, states: NDArray[np.intp]) -> NDArray[np.float64]:
        """The middles of many cells, with shape (states, 2)."""
        row, col = np.divmod(states, self.shape[1])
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
