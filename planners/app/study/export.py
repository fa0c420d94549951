"""An answer as JSON or CSV. Both are made a row at a time, since a world can be huge."""

import csv
import io
import json
import sys
from collections.abc import Iterable, Iterator
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridworld_env import Cell, World
from gridworld_env.files import writing
from gridworld_env.maps.text import NUMBER
from gridworld_env.moves import HEADINGS
from planners import progress
from planners.app.study.outputs import as_text

# What `as_csv` writes. Floats that are all whole and unsigned may be a map's codes instead.
OWN_NUMBERS = (
    r"\A(?=[^-]*?(?:-|\.0*[1-9]))(?:(?:-?(?:\d+\.(?:0|\d*[1-9])|inf|[\d.]+e[-+]\d+)|#)[,\n])++"
    r"[-+\d.e]*\Z|\Arow,col,left,|\Astate,(?:value|visits|action,q)\n"
)
OWN_POLICY = rf"\A(?=[^ ]*+\Z)[^ ]*[{''.join(each.arrow for each in HEADINGS)}]|\Astate,action\n"


def as_json(world: World, facts: dict[str, Any], tables: dict[str, NDArray[Any]]) -> Iterator[str]:
    """Strict JSON: null stands for a wall, and for a number that is not finite."""
    facts = {
        k: None if isinstance(v, float) and not np.isfinite(v) else v for k, v in facts.items()
    }
    head = {"world": world.name, "shape": world.shape, "settings": world.settings(), **facts}
    head["actions"] = [action.name for action in world.actions]
    yield json.dumps(head, allow_nan=False)[:-1]
    for name, table in tables.items():
        if not (finite := np.isfinite(table)).all():
            table = np.where(finite, table, np.array(None))
        for index, row in enumerate(_rows(world, name, table, None)):
            yield (",\n" if index else f',\n"{name}": [\n') + json.dumps(row)
        yield "]"
    yield "}\n"


def as_csv(world: World, name: str, table: NDArray[Any]) -> Iterator[list[Any]]:
    """The rows of a grid that `--check` reads back; for Q, a row for each open cell."""
    if name != "q":
        yield from _rows(world, name, table if table.dtype == float else _arrows(world, table), "#")
        return
    yield ["row", "col", *(action.name for action in world.actions)]
    for row, cells in enumerate(_rows(world, name, table, None)):
        yield from ([row, col, *q] for col, q in enumerate(cells) if q)


def write_csv(path: Path | None, rows: Iterable[Iterable[object]]) -> None:
    """To a file, or else to the standard output."""
    if path is None:
        csv.writer(sys.stdout, lineterminator="\n").writerows(rows)
        return
    with writing(path) as file, io.TextIOWrapper(file, "utf-8", newline="") as text:
        csv.writer(text, lineterminator="\n").writerows(rows)


def _arrows(world: World, policy: NDArray[Any]) -> NDArray[Any]:
    """As printed: a cell's tied arrows, or its symbol where no agent acts."""
    arrows = [action.arrow for action in world.actions]
    bits = 1 << np.arange(len(arrows))
    spellings = ["".join(compress(arrows, bits & code)) for code in range(2 ** len(arrows))]
    texts = np.array(spellings, object)[bits[policy] if policy.ndim == 1 else policy @ bits]
    return np.where(world.per_state(world.holds), texts, world.per_state(_symbol, object))


def _symbol(cell: Cell) -> str:
    return cell.symbol if NUMBER.fullmatch(cell.symbol) else as_text(cell.symbol)


def _rows(world: World, name: str, table: NDArray[Any], wall: str | None) -> Iterator[list[Any]]:
    walls = world.per_state(lambda cell: cell.wall).reshape(world.shape)
    for index, row in enumerate(table.reshape(*world.shape, *table.shape[1:])):
        progress.report(f"writing {name}", index, world.shape[0])
        cells = row.tolist()
        for col in np.flatnonzero(walls[index]).tolist():
            cells[col] = wall
        yield cells
