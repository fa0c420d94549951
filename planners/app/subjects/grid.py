"""A grid world as the subject of a command: its tables are grids."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gridworld_env import BellmanGridEnv, Cell, World, describe, load_world
from gridworld_env.checks import printable
from gridworld_env.files import is_number
from gridworld_env.maps.legend import traits_of
from gridworld_env.moves import Move
from planners import Episode, progress
from planners.app.study.answers import ARROWS, Tables
from planners.app.study.columns import as_text
from planners.app.study.parameters import env_of, heading
from planners.app.subjects import sheets
from planners.app.subjects.subject import (
    UNKNOWN,
    Rows,
    Sheet,
    Subject,
    csv_cells,
    json_facts,
    nulled,
)
from planners.array_types import Mask

MOST_KINDS = 20  # of cell in the printed legend; a map of numbers may have thousands
LONGEST_NOTE = 1000  # characters, so that a description leaves the map on the screen


@dataclass(frozen=True, eq=False)
class GridSubject(Subject):
    """A grid world. Its JSON and CSV are made a row at a time, since it can be huge."""

    grid: World

    @property
    def world(self) -> World:
        return self.grid

    @property
    def gamma(self) -> float:
        return self.world.gamma

    @cached_property
    def acting(self) -> Mask:
        return self.world.per_state(self.world.holds)

    @property
    def time_limit(self) -> int:
        return self.world.time_limit

    def settings(self) -> dict[str, Any]:
        return self.world.settings()

    def with_settings(self, **settings: Any) -> Self:
        return type(self)(load_world(self.world, **settings))

    def source(self) -> BellmanGridEnv:
        return BellmanGridEnv(self.world)

    def env(self, limit: int | None = None) -> Any:
        return env_of(self.world, limit)

    def heading(self, objective: str = "") -> str:
        return heading(self.world, objective)

    def description(self) -> str:
        world = self.world
        notes = filter(None, (world.description, world.source and f"Source: {world.source}"))
        lines = [*(printable(note[:LONGEST_NOTE]) for note in notes), "", describe(world), ""]
        for cell in world.legend[:MOST_KINDS]:
            traits = [key if v is True else f"{key} {v}" for key, v in traits_of(cell).items()]
            lines.append(printable(f"{cell.symbol}  {', '.join(traits) or 'floor'}"))
        return "\n".join(lines)

    def tables_as_text(self, tables: Tables, names: Sequence[str], decimals: int | None) -> str:
        texts = {
            name: describe(self.world, **tables.layers([name]), decimals=decimals) for name in names
        }
        if "greedy" in texts:
            texts["greedy"] = texts["greedy"].replace("Policy", "Greedy policy", 1)
        return "\n\n".join(texts.values())

    def side_by_side(self, tables: Mapping[str, NDArray[Any]]) -> str:
        def titled(title: str, table: NDArray[Any]) -> str:
            if table.dtype.kind == "f":
                return describe(self.world, values=table).replace("Values", title, 1)
            return describe(self.world, policy=table).replace("Policy", title, 1)

        return "\n\n".join(titled(title, table) for title, table in tables.items())

    def episode_in_words(self, episode: Episode, moves: Sequence[Move]) -> tuple[list[str], ...]:
        cells = [str(divmod(state, self.world.shape[1])) for state in episode.states[:-1]]
        return [*cells, f"the {self.world.cell(episode.states[-1]).ending}"], list(map(str, moves))

    def as_json(self, facts: dict[str, Any], tables: dict[str, NDArray[Any]]) -> Iterator[str]:
        world, actions = self.world, [action.name for action in self.world.actions]
        head = {"world": world.name, "shape": world.shape, **json_facts(self, facts)}
        yield json.dumps({**head, "actions": actions}, allow_nan=False).removesuffix("}")
        for name, table in tables.items():
            for index, row in enumerate(self._rows(name, nulled(table), np.ndarray.tolist, None)):
                yield (",\n" if index else f',\n"{name}": [\n') + json.dumps(row)
            yield "]"
        yield "}\n"

    def as_csv(self, name: str, table: NDArray[Any], decimals: int | None = None) -> Rows:
        def numbers(row: NDArray[Any]) -> Any:
            return csv_cells(row, decimals).tolist()

        if name in ARROWS:
            yield from self._rows(name, self._arrows(table), np.ndarray.tolist, "#")
        elif name != "q":
            yield from self._rows(name, table, numbers, "#")
        else:
            yield ["row", "col", *(action.name for action in self.world.actions)]
            for row, cells in enumerate(self._rows(name, table, numbers, None)):
                yield from ([row, col, *q] for col, q in enumerate(cells) if q)

    def parse_sheet(self, text: str, name: str) -> Sheet:
        return sheets.read_grid_sheet(self.world, text, name)

    def layouts(self, name: str) -> str:
        return sheets.grid_layouts(self.world, name)

    def _rows(
        self, name: str, table: NDArray[Any], cells_of: Any, wall: str | None
    ) -> Iterator[list[Any]]:
        """The cells that `cells_of` makes of each row of the grid, with `wall` for the walls."""
        world = self.world
        walls = world.per_state(lambda cell: cell.wall).reshape(world.shape)
        for index, row in enumerate(table.reshape(*world.shape, *table.shape[1:])):
            progress.report(f"writing {name}", index, world.shape[0])
            cells = cells_of(row)
            for col in np.flatnonzero(walls[index]).tolist():
                cells[col] = wall
            yield cells

    def _arrows(self, policy: NDArray[Any]) -> NDArray[Any]:
        """Each cell as it is printed: its tied arrows, or its symbol where no agent acts."""
        arrows = [action.arrow for action in self.world.actions]
        bits = 1 << np.arange(len(arrows))
        spellings = ["".join(compress(arrows, bits & code)) for code in range(2 ** len(arrows))]
        texts = np.array([UNKNOWN, *spellings[1:]], object)[
            bits[policy] if policy.ndim == 1 else policy @ bits
        ]
        return np.where(self.acting, texts, self.world.per_state(_symbol, object))


def _symbol(cell: Cell) -> str:
    return cell.symbol if is_number(cell.symbol) else as_text(cell.symbol)
