"""The .map files of the Moving AI pathfinding benchmarks."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from gridworld_env import checks
from gridworld_env.cells import FLOOR, GOAL, WALL
from gridworld_env.checks import WorldError, shown
from gridworld_env.maps.grids import index_cells, placer

HEADER = re.compile(
    r"\s*type\s+\S+\s+height\s+(\d{1,18})\s+width\s+(\d{1,18})\s+map[ \t]*\n\s*", re.IGNORECASE
)
PASSABLE, BLOCKING = ".GS", "@OTW"  # G is ground and S is swamp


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
    place = placer(header[0].count("\n") + 1)
    symbols, layout = index_cells(rows, place)
    if layout.shape != (height, width) or not layout.size:
        raise WorldError(
            f"the header says {height}x{width} but the rows make {len(rows)}x{len(rows[0])}; "
            "mend the header, or fetch the whole file again"
        )
    for index, symbol in enumerate(symbols):
        if symbol.upper() not in set(PASSABLE + BLOCKING):
            raise WorldError(
                f"{place(*divmod(int((layout == index).argmax()), width))}: unknown symbol "
                f"{shown(symbol)}; use one of {PASSABLE} for ground or {BLOCKING} for obstacles"
            )
    if missing := [key for key in ("start", "goal") if key not in settings]:
        raise WorldError(
            f"a Moving AI map marks no {' or '.join(missing)}; "
            f"set {' and '.join(missing)} to a (row, col)"
        )
    return {
        "layout": np.array([symbol.upper() in BLOCKING for symbol in symbols], np.uint8)[layout],
        "legend": (FLOOR, WALL, replace(GOAL, reward=-1.0)),
        "gamma": 1.0,
        "living_reward": -1.0,
    }
