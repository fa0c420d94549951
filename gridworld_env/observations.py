"""What an agent sees in a state: its index, its position, a one-hot vector or an image."""

from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray

from gridworld_env import checks
from gridworld_env.cells import Cell
from gridworld_env.checks import WorldError, shown
from gridworld_env.world import World

MIN_IMAGE_SIDE = 36  # the least that the usual convolutional networks accept


class Index:
    """The base of the kinds: `one` is the fast path of `step`, and `many` takes a batch."""

    space: spaces.Space[Any]
    most_cells = checks.MAX_SIDE**2

    def __init__(self, world: World) -> None:
        self.space = spaces.Discrete(world.size)

    def one(self, state: int) -> Any:
        return state

    def many(self, states: NDArray[np.int64]) -> NDArray[Any]:
        return states.copy()


class Position(Index):
    """Row and column, each scaled to run from 0 to 1."""

    def __init__(self, world: World) -> None:
        self.space = spaces.Box(0.0, 1.0, (2,), np.float32)
        cells = np.indices(world.shape, np.float32).reshape(2, -1).T
        last = np.maximum(np.subtract(world.shape, 1), 1).astype(np.float32)
        self.table = np.ascontiguousarray(cells / last)

    def one(self, state: int) -> Any:
        return self.table[state].copy()

    def many(self, states: NDArray[np.int64]) -> NDArray[Any]:
        return self.table.take(states, axis=0)


class OneHot(Index):
    most_cells = 256 * 256  # a quarter of a megabyte for each observation

    def __init__(self, world: World) -> None:
        self.size = world.size
        self.space = spaces.Box(0.0, 1.0, (world.size,), np.float32)

    def one(self, state: int) -> Any:
        vector = np.zeros(self.size, np.float32)
        vector[state] = 1.0
        return vector

    def many(self, states: NDArray[np.int64]) -> NDArray[Any]:
        vectors = np.zeros((len(states), self.size), np.float32)
        vectors[np.arange(len(states)), states] = 1.0
        return vectors


class Image(Index):
    """Flat colours, a square of pixels a cell; the agent alone is white."""

    most_cells = 512 * 512  # three quarters of a megabyte

    def __init__(self, world: World) -> None:
        self.rows, self.cols = world.shape
        self.scale = -(-MIN_IMAGE_SIDE // max(world.shape))
        colours = world.per_state(self._colour, np.uint8).reshape(*world.shape, 3)
        pixels = colours.repeat(self.scale, 0).repeat(self.scale, 1)
        padding = [(0, max(MIN_IMAGE_SIDE - side, 0)) for side in pixels.shape[:2]]
        self.background = np.pad(pixels, [*padding, (0, 0)], constant_values=100)
        self.space = spaces.Box(0, 255, self.background.shape, np.uint8)

    @staticmethod
    def _colour(cell: Cell) -> tuple[int, int, int]:
        if cell.ending:
            return (0, 255, 0) if cell.ending == "goal" else (255, 0, 0)
        if cell.wall:
            return (100, 100, 100)
        plain = cell == Cell(cell.symbol, start=cell.start)
        return (0, 0, 0) if plain else (0, 0, 255 if cell.teleport else 130)

    def one(self, state: int) -> Any:
        row, col = divmod(state, self.cols)
        image, scale = self.background.copy(), self.scale
        image[row * scale : (row + 1) * scale, col * scale : (col + 1) * scale] = 255
        return image

    def many(self, states: NDArray[np.int64]) -> NDArray[Any]:
        images, scale = np.repeat(self.background[None], len(states), axis=0), self.scale
        grids = images[:, : self.rows * scale, : self.cols * scale]
        squares = grids.reshape(len(states), self.rows, scale, self.cols, scale * 3)  # a view
        row, col = np.divmod(states, self.cols)
        squares[np.arange(len(states)), row, :, col] = 255
        return images


KINDS: dict[str, type[Index]] = {
    "index": Index,
    "position": Position,
    "onehot": OneHot,
    "image": Image,
}


def checked_states(states: ArrayLike, world: World) -> NDArray[np.int64]:
    array = np.asarray(states)
    if array.size and (
        array.dtype.kind not in "iu" or array.min() < 0 or array.max() >= world.size
    ):
        raise WorldError(f"state is {shown(states)}; give whole numbers from 0 to {world.size - 1}")
    return array.astype(np.int64)


def observer(kind: str, world: World) -> Index:
    chosen = KINDS[checks.one_of(kind, "observation", KINDS)]
    if world.size > chosen.most_cells:
        raise WorldError(
            f"observation {kind!r} on a map of {world.size:,} cells is too large to learn from "
            f"(the limit is {chosen.most_cells:,}); use observation='position' or 'index'"
        )
    return chosen(world)
