"""A world and its layers as labelled tables."""

import shutil
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from gridworld_env.render.layers import Layers
from gridworld_env.render.numerals import Numerals
from gridworld_env.world import World

MOST_ROWS, MOST_COLUMNS = 24, 32  # about as many cells as fit in a terminal
PIPE_WIDTH = 100  # characters, where there is no terminal to ask
MOST_FOLDED = 400  # a table of up to this many cells is folded if too wide; a larger one is cropped
AGENT = "@"


def describe_layers(
    world: World, layers: Layers, agent: int | None, digits: int = 4, decimals: int | None = None
) -> str:
    """Write a table for each layer.

    Args:
        world: The map.
        layers: The tables to write.
        agent: The agent's state, if it is to be shown.
        digits: About how many significant digits the numbers get, unless `decimals` is given.
        decimals: How many decimals every number gets.
    """
    table = partial(_table, world, int(next(iter(world.starts), 0)) if agent is None else agent)

    def writer(numbers: NDArray[np.float64]) -> Numerals:
        return Numerals.fitting(numbers, digits) if decimals is None else Numerals.fixed(decimals)

    def figures(title: str, numbers: NDArray[np.float64], write: Numerals) -> str:
        def figure(state: int) -> str:
            cell = world.cell(state)
            if cell.ending or world.holds(cell):
                return write(numbers[state])
            return "#" if cell.wall else cell.symbol

        return table(title, figure)

    def symbol(state: int) -> str:
        cell = world.cell(state)
        if state == agent:
            return AGENT
        if layers.arrows is None or not world.holds(cell):
            return cell.symbol
        bits = layers.arrows[state]
        arrows = (way.arrow for action, way in enumerate(world.actions) if bits >> action & 1)
        return "".join(arrows) or cell.symbol

    tables = []
    if layers.values is not None:
        tables.append(figures("Values", layers.values, writer(layers.values)))
    if layers.q is not None:
        write = writer(layers.q)
        for action, heading in enumerate(world.actions):
            tables.append(figures(f"Q of {heading.name}", layers.q[:, action], write))
    if layers.visits is not None:
        tables.append(figures("Visits", layers.visits, writer(layers.visits)))
    if layers.losses is not None:
        tables.append(figures("Losses", layers.losses, writer(layers.losses)))
    if layers.arrows is not None or agent is not None or not tables:
        tables.append(table("" if layers.arrows is None else "Policy", symbol))
    return "\n\n".join(tables)


def _table(world: World, focus: int, title: str, text_of: Callable[[int], str]) -> str:
    """One table, cropped around the state `focus` if the map is large."""
    height, width = world.shape
    row, col = divmod(focus, width)
    rows = _around(row, MOST_ROWS, height)
    cols = _around(col, MOST_COLUMNS, width)
    cells = {(r, c): text_of(r * width + c) for r in rows for c in cols}
    margin = len(str(rows[-1]))
    pitch = max(len(str(cols[-1])), *map(len, cells.values())) + 2
    room = max((shutil.get_terminal_size((PIPE_WIDTH, 0)).columns - margin) // pitch, 1)
    if len(cells) > MOST_FOLDED or width > MOST_COLUMNS:
        cols = _around(col, min(room, len(cols)), width)
    if (len(rows), len(cols)) != world.shape:
        part = f"rows {rows[0]}-{rows[-1]}, columns {cols[0]}-{cols[-1]} of {height}x{width}"
        title = f"{title or 'Map'} ({part})"
    lines = [title] if title else []
    for block in (cols[first : first + room] for first in range(0, len(cols), room)):
        lines.append(" " * margin + "".join(f"{c:>{pitch}}" for c in block))
        lines += [
            f"{r:>{margin}}" + "".join(f"{cells[r, c]:>{pitch}}" for c in block) for r in rows
        ]
    return "\n".join(lines)


def _around(centre: int, most: int, length: int) -> range:
    first = max(min(centre - most // 2, length - most), 0)
    return range(first, min(first + most, length))
