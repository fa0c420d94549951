"""Seeded worlds of any size. The start is top left, the goal bottom right, and a way joins them."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridworld_env import checks
from gridworld_env.cells import STANDARD
from gridworld_env.checks import WorldError, shown
from gridworld_env.world import World

Size = int | tuple[int, int]
FLOOR, WALL, START, GOAL, PIT = range(5)  # as in STANDARD
LINK_BITS = 23  # enough to number the links of the largest maze
NEARBY = np.mgrid[-2:3, -2:3].reshape(2, -1)  # offsets of rows and columns


def maze(size: Size, seed: int = 0) -> World:
    """A world of corridors, with exactly one way between any two cells.

    The start is at the top left and the goal at the bottom right. Gamma and the living reward are
    scaled to the size, so that the optimal policy goes to the goal.

    Args:
        size: The side, or (rows, columns).
        seed: It fixes the layout only. Episodes have their own seeds.

    Raises:
        WorldError: If an argument is out of range.
    """
    shape, rng = _prepare(size, seed)
    layout = np.full(shape, WALL, np.uint8)
    junctions = layout[::2, ::2]
    junctions[:] = FLOOR
    down, across = _spanning_tree(junctions.shape, rng)
    layout[1::2, ::2][: len(down)] = ~down
    layout[::2, 1::2][:, : across.shape[1]] = ~across
    # An even side leaves a spare line of wall, so open a passage through it to the corner.
    layout[-1, (shape[1] - 1) // 2 * 2 :] = FLOOR
    # A path in a minimum spanning tree is about as long as the distance to the power of 1.2.
    return _finish("maze", layout, seed, steps=2 * sum(shape) ** 1.2)


def rooms(size: Size, seed: int = 0, room: int = 7) -> World:
    """A world of square rooms, with enough doors to join them all and about half of the others.

    The start is at the top left and the goal at the bottom right. Gamma and the living reward are
    scaled to the size, so that the optimal policy goes to the goal.

    Args:
        size: The side, or (rows, columns).
        seed: It fixes the layout only. Episodes have their own seeds.
        room: The side of a room, in cells.

    Raises:
        WorldError: If an argument is out of range.
    """
    shape, rng = _prepare(size, seed)
    pitch = checks.whole(room, "room", 1) + 1
    layout = np.zeros(shape, np.uint8)
    layout[room:-1:pitch], layout[:, room:-1:pitch] = WALL, WALL
    counts = [len(range(room, side - 1, pitch)) + 1 for side in shape]
    down, across = _spanning_tree(counts, rng)
    for grid, joined in ((layout, down), (layout.T, across.T)):
        above, beside = np.nonzero(joined | (rng.random(joined.shape) < 0.5))
        width = np.minimum(room, grid.shape[1] - beside * pitch)
        grid[above * pitch + room, beside * pitch + rng.integers(width)] = FLOOR
    return _finish("rooms", layout, seed, steps=2 * sum(shape))


def scatter(size: Size, seed: int = 0, walls: float = 0.15, pits: float = 0.03) -> World:
    """A world with walls and pits at random, except along one safe way to the goal.

    The start is at the top left and the goal at the bottom right. Gamma and the living reward are
    scaled to the size, so that the optimal policy goes to the goal.

    Args:
        size: The side, or (rows, columns).
        seed: It fixes the layout only. Episodes have their own seeds.
        walls: The probability that a cell is a wall.
        pits: The probability that a cell is a pit.

    Raises:
        WorldError: If an argument is out of range.
    """
    shape, rng = _prepare(size, seed)
    walls = checks.number(walls, "walls", 0, 1)
    pits = checks.number(pits, "pits", 0, 1 - walls + 1e-12)
    draw = rng.random(shape, np.float32)
    layout = np.where(draw < walls, np.uint8(WALL), (draw < walls + pits) * np.uint8(PIT))
    goes_down = rng.permutation(np.arange(sum(shape) - 2) < shape[0] - 1)
    row, col = np.append(0, goes_down.cumsum()), np.append(0, (~goes_down).cumsum())
    # Two cells of margin: after a slip, stepping straight back cannot end in a pit either.
    margin = 1 if min(shape) < 24 else 2  # on a small map, two would leave few pits
    down, right = NEARBY[:, np.abs(NEARBY).sum(axis=0) <= margin, None]
    near = (row + down).clip(0, shape[0] - 1), (col + right).clip(0, shape[1] - 1)
    layout[near] = np.where(layout[near] == PIT, FLOOR, layout[near])
    layout[row, col] = FLOOR
    return _finish("scatter", layout, seed, steps=2 * sum(shape))


KINDS = {"maze": maze, "rooms": rooms, "scatter": scatter}


def parse_spec(spec: str) -> tuple[str, tuple[int, int], int | None]:
    """The kind, the shape and any seed of text such as "maze:64" or "rooms:40x60:7"."""
    kind, _, rest = spec.partition(":")
    checks.one_of(kind, "the generator", KINDS)
    match = re.fullmatch(r"(\d{1,18})(?:[xX](\d{1,18}))?(?::(\d{1,40}))?", rest)
    if not match:
        raise WorldError(f"cannot read {shown(spec)}; write {kind}:64 or {kind}:40x60")
    rows, cols, seed = match.groups()
    return kind, (int(rows), int(cols or rows)), int(seed) if seed else None


def _prepare(size: Size, seed: int) -> tuple[tuple[int, int], np.random.Generator]:
    rows, cols = checks.pair((size, size) if np.isscalar(size) else size, "size", "(rows, cols)")
    checks.within_limit(rows, cols)
    if min(rows, cols) < 1 or rows * cols < 2:
        raise WorldError(f"size is {rows}x{cols}; a start and a goal need at least 1x2")
    return (rows, cols), np.random.default_rng(checks.whole(seed, "seed", 0))


def _finish(kind: str, layout: NDArray[np.uint8], seed: int, steps: float) -> World:
    """Add the start and the goal, and settings under which a way of `steps` is worth taking."""
    layout[0, 0], layout[-1, -1] = START, GOAL
    rate = float(f"{min(0.25 / steps, 0.02):.0e}")  # each costs a quarter of the goal's reward
    return World(
        layout,
        tuple(STANDARD.values()),
        gamma=round(1 - rate, 12),
        living_reward=-rate,
        name=f"{kind}:{layout.shape[0]}x{layout.shape[1]}:{seed}",
    )


def _spanning_tree(
    shape: Any, rng: np.random.Generator
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Which links down and across make a random spanning tree of a grid."""
    from scipy.sparse import csgraph, csr_array

    rows, cols = shape
    node = np.arange(rows * cols, dtype=np.int32).reshape(rows, cols)
    one = np.concatenate([node[:-1].ravel(), node[:, :-1].ravel()])
    other = np.concatenate([node[1:].ravel(), node[:, 1:].ravel()])
    # The low bits of a weight number its link, so no two tie. A float holds all 53 bits exactly.
    weights = (rng.integers(1 << 30, size=len(one)) << LINK_BITS) + np.arange(1, len(one) + 1)
    graph = csr_array((weights.astype(float), (one, other)), shape=(node.size, node.size))
    tree = csgraph.minimum_spanning_tree(graph, overwrite=True)
    chosen = np.zeros(len(one), bool)
    chosen[tree.data.astype(np.int64) % (1 << LINK_BITS) - 1] = True
    down = (rows - 1) * cols
    return chosen[:down].reshape(rows - 1, cols), chosen[down:].reshape(rows, cols - 1)
