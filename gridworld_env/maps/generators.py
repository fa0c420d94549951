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


def maze(size: Size, seed: int = 0) -> World:
    """Corridors one cell wide, with exactly one way between any two places."""
    shape, rng = _prepare(size, seed)
    layout = np.full(shape, WALL, np.uint8)
    junctions = layout[::2, ::2]
    junctions[:] = FLOOR
    down, across = _spanning_tree(junctions.shape, rng)
    layout[1::2, ::2][: len(down)] = ~down
    layout[::2, 1::2][:, : across.shape[1]] = ~across
    # An even side leaves a spare line of wall, through which a stub leads to the corner.
    layout[-1, (shape[1] - 1) // 2 * 2 :] = FLOOR
    # The way through a minimum spanning tree grows as about the 1.2th power of the distance.
    return _finish("maze", layout, seed, steps=2 * sum(shape) ** 1.2)


def rooms(size: Size, seed: int = 0, room: int = 7) -> World:
    """Square rooms `room` cells wide, joined by doors: enough to reach all, and half the rest."""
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
    """Walls and pits at random, in those shares, except along one safe way to the goal."""
    shape, rng = _prepare(size, seed)
    walls = checks.number(walls, "walls", 0, 1)
    pits = checks.number(pits, "pits", 0, 1 - walls + 1e-12)
    draw = rng.random(shape, np.float32)
    layout = np.where(draw < walls, np.uint8(WALL), (draw < walls + pits) * np.uint8(PIT))
    goes_down = rng.permutation(np.arange(sum(shape) - 2) < shape[0] - 1)
    row, col = np.cumsum(np.r_[0, goes_down]), np.cumsum(np.r_[0, ~goes_down])
    # Two cells of margin: after a slip, stepping straight back cannot end in a pit either.
    for dr, dc in np.ndindex(5, 5):
        near = np.clip(row + dr - 2, 0, shape[0] - 1), np.clip(col + dc - 2, 0, shape[1] - 1)
        if abs(dr - 2) + abs(dc - 2) <= (1 if min(shape) < 24 else 2):  # or few pits are left
            layout[near] = np.where(layout[near] == PIT, FLOOR, layout[near])
    layout[row, col] = FLOOR
    return _finish("scatter", layout, seed, steps=2 * sum(shape))


KINDS = {"maze": maze, "rooms": rooms, "scatter": scatter}


def from_spec(spec: str) -> World:
    """From text such as "maze:64" or "rooms:40x60:7": kind, size and seed."""
    kind, _, rest = spec.partition(":")
    checks.one_of(kind, "the generator", KINDS)
    match = re.fullmatch(r"(\d{1,18})(?:[xX](\d{1,18}))?(?::(\d{1,40}))?", rest)
    if not match:
        raise WorldError(f"cannot read {shown(spec)}; write {kind}:64, {kind}:40x60 or {kind}:64:7")
    rows, cols, seed = match.groups()
    return KINDS[kind]((int(rows), int(cols or rows)), int(seed or 0))


def _prepare(size: Size, seed: int) -> tuple[tuple[int, int], np.random.Generator]:
    rows, cols = checks.pair((size, size) if np.isscalar(size) else size, "size", "(rows, cols)")
    checks.within_limit(rows, cols)
    if min(rows, cols) < 1 or rows * cols < 2:
        raise WorldError(f"size is {rows}x{cols}; a start and a goal need at least 1x2")
    return (rows, cols), np.random.default_rng(checks.whole(seed, "seed", 0))


def _finish(kind: str, layout: NDArray[np.uint8], seed: int, steps: float) -> World:
    """Discount and penalty scale with the way's length, so the goal matters from the start."""
    layout[0, 0], layout[-1, -1] = START, GOAL
    rate = float(f"{min(0.25 / steps, 0.02):.0e}")  # each takes about a quarter of the goal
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
    """Which links down and across make a random spanning tree of a grid.

    Borůvka's method: in each round every group takes its cheapest link, all at once. SciPy's
    `minimum_spanning_tree` finds the same tree, but takes three times as long.
    """
    from scipy.sparse import csgraph, csr_array

    rows, cols = shape
    node = np.arange(rows * cols, dtype=np.int32).reshape(rows, cols)
    one = np.concatenate([node[:-1].ravel(), node[:, :-1].ravel()])
    other = np.concatenate([node[1:].ravel(), node[:, 1:].ravel()])
    link, cost = np.arange(len(one), dtype=np.int32), rng.integers(1 << 30, size=len(one)) << 32
    chosen, groups = np.zeros(len(one), bool), node.size
    while groups > 1:
        # The low bits of a key are the link's place: no two tie, and a key names its link.
        key, cheapest = cost | np.arange(len(link)), np.full(groups, np.iinfo(np.int64).max)
        np.minimum.at(cheapest, one, key)
        np.minimum.at(cheapest, other, key)
        taken, each = cheapest & 0xFFFFFFFF, np.arange(groups + 1, dtype=np.int32)
        chosen[link[taken]] = True
        far_end = one[taken] + other[taken] - each[:-1]
        joins = csr_array((np.ones(groups), far_end, each), shape=(groups, groups))
        groups, group = csgraph.connected_components(joins, directed=False)
        one, other = group.take(one), group.take(other)
        apart = np.flatnonzero(one != other)
        one, other, link, cost = one[apart], other[apart], link[apart], cost[apart]
    down = (rows - 1) * cols
    return chosen[:down].reshape(rows - 1, cols), chosen[down:].reshape(rows, cols - 1)
