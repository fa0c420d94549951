"""The .map files of the Moving AI pathfinding benchmarks."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from gridworld_env import checks
from gridworld_env.cells import FLOOR, GOAL, WALL
from gridworld_env.checks import WorldError, shown
from gridworld_env.maps.grids import index_cells, refusal
from gridworld_env.maps.text import Grid

HEADER = re.compile(
    r"\s*type\s+\S+\s+height\s+(\d{1,18})\s+width\s+(\d{1,18})\s+map[ \t]*\n\s*", re.IGNORECASE
)
PASSABLE = ".GS"  # G is ground and S is swamp
BLOCKING = {"@": "out of bounds", "O": "out of bounds", "T": "a tree", "W": "water"}


def read(text: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of a shortest-path world: gamma 1, and -1 for every step."""
    header = HEADER.match(text)
    if not header:
        raise WorldError(
            f"line 1: it starts with {shown(text[:40])}, but a Moving AI map starts with the lines "
            "'type octile', 'height N', 'width N' and 'map'; name a plain map .txt"
        )
    height, width = int(header[1]), int(header[2])
    checks.within_limit(height, width)
    rows = [line.strip() for line in text[header.end() :].rstrip().split("\n")]
    top = header[0].count("\n")
    grid = Grid(rows, lines=range(top, top + len(rows)))
    symbols, layout = index_cells(grid)
    if layout.shape != (height, width):
        raise WorldError(
            f"the header says {height}x{width} but the rows make {len(rows)}x{len(rows[0])}; "
            "mend the header, or fetch the whole file again"
        )
    for symbol in symbols:
        if symbol.upper() not in {*PASSABLE, *BLOCKING}:
            advice = f"use one of {PASSABLE} for ground or {''.join(BLOCKING)} for obstacles"
            raise refusal(grid, symbol, f"unknown symbol {shown(symbol)}; {advice}")
    if missing := [key for key in ("start", "goal") if key not in settings]:
        raise WorldError(
            f"a Moving AI map marks no {' or '.join(missing)}; "
            f"set {' and '.join(missing)} to a (row, col)"
        )
    for key in ("start", "goal"):
        row, col = (-1, -1) if isinstance(settings[key], str) else checks.pair(settings[key], key)
        if 0 <= row < height and 0 <= col < width and rows[row][col].upper() in BLOCKING:
            raise WorldError(
                f"{key} {(row, col)} is {BLOCKING[rows[row][col].upper()]}, which blocks a walker "
                "as a wall does; pick ground, and give the row first (scenarios give it second)"
            )
    return {
        "layout": np.array([symbol.upper() in BLOCKING for symbol in symbols], np.uint8)[layout],
        "legend": (FLOOR, WALL, replace(GOAL, reward=-1.0)),
        "gamma": 1.0,
        "living_reward": -1.0,
    }
