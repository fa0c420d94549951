"""An answer as JSON or CSV. Both are made a row at a time, since a world can be huge."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridworld_env import Action, World
from gridworld_env.cells import ARROWS
from planners import progress


def as_json(world: World, facts: dict[str, Any], tables: dict[str, NDArray[Any]]) -> Iterator[str]:
    """Strict JSON: null stands for a wall, and for a number that is not finite."""
    facts = {
        k: None if isinstance(v, float) and not np.isfinite(v) else v for k, v in facts.items()
    }
    head = {"world": world.name, "shape": world.shape, "settings": world.settings(), **facts}
    yield json.dumps(head, allow_nan=False)[:-1]
    for name, table in tables.items():
        yield f',\n"{name}": ['
        for index, row in enumerate(_rows(world, name, table, None)):
            yield "," * bool(index) + "\n" + json.dumps(row, allow_nan=False)
        yield "]"
    yield "}\n"


def as_csv(world: World, name: str, table: NDArray[Any]) -> Iterator[str]:
    """A grid that `--check` and `--policy` read back; for Q, a line for each open cell."""
    if name == "policy":
        table = np.array(list(ARROWS))[table]
    if name != "q":
        yield from (",".join(map(str, row)) + "\n" for row in _rows(world, name, table, "#"))
        return
    yield ",".join(["row", "col", *(action.name.lower() for action in Action)]) + "\n"
    for row, cells in enumerate(_rows(world, name, table, "#")):
        lines = (",".join(map(str, [row, col, *q])) for col, q in enumerate(cells) if q != "#")
        yield "".join(line + "\n" for line in lines)


def _rows(world: World, name: str, table: NDArray[Any], wall: str | None) -> Iterator[list[Any]]:
    walls = world.per_state(lambda cell: cell.wall).reshape(world.shape)
    for index, row in enumerate(table.reshape(*world.shape, *table.shape[1:])):
        progress.report(f"writing {name}", index, world.shape[0])
        if wall is None and row.dtype.kind == "f" and not np.isfinite(row).all():
            row = np.where(np.isfinite(row), row, None)
        cells = row.tolist()
        for col in np.flatnonzero(walls[index]).tolist():
            cells[col] = wall
        yield cells
