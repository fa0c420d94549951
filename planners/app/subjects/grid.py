"""A grid world as the subject of a command: its tables are grids."""

import json
from collections.abc import Iterator, Mapping, Sequence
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
from planners.app.study.columns import UNKNOWN, Rows, as_text, csv_cells, nulled, strict
from planners.app.study.parameters import env_of, heading
from planners.array_types import Mask

MOST_KINDS = 20  # of cell in the printed legend; a map of numbers may have thousands
LONGEST_NOTE = 1000  # characters, so that a description leaves the map on the screen


class GridSubject:
    """A grid world with its settings, and the formats of its tables.

    A table is named as `solve --show` names it. JSON and CSV are made a row at a time, since a
    world can be huge.
    """

    costs = False  # whether the numbers that the user gave, and so those that are shown, are costs

    def __init__(self, world: World) -> None:
        self.world, self.gamma, self.size = world, world.gamma, world.size

    def grid_for(self, option: str) -> World:
        """The grid world, which `option` needs. A model raises a `ValueError`."""
        return self.world

    @cached_property
    def acting(self) -> Mask:
        """(states,): the states in which an agent acts."""
        return self.world.per_state(self.world.holds)

    @property
    def time_limit(self) -> int:
        return self.world.time_limit

    def settings(self) -> dict[str, Any]:
        """The settings, in their JSON form."""
        return self.world.settings()

    def with_settings(self, **settings: Any) -> Self:
        """The same subject, with each setting that is not None in place of its own."""
        return type(self)(load_world(self.world, **settings))

    def source(self) -> BellmanGridEnv:
        """What the planners read. Unlike `env`, it needs no start."""
        return BellmanGridEnv(self.world)

    def env(self, limit: int | None = None) -> Any:
        """An env to play, which cuts an episode off after `limit` steps, or after `time_limit`."""
        return env_of(self.world, limit)

    def heading(self, objective: str = "") -> str:
        return heading(self.world, objective)

    def description(self) -> str:
        """The map and its legend."""
        world = self.world
        notes = filter(None, (world.description, world.source and f"Source: {world.source}"))
        lines = [*(printable(note[:LONGEST_NOTE]) for note in notes), "", describe(world), ""]
        for cell in world.legend[:MOST_KINDS]:
            traits = [key if v is True else f"{key} {v}" for key, v in traits_of(cell).items()]
            lines.append(printable(f"{cell.symbol}  {', '.join(traits) or 'floor'}"))
        return "\n".join(lines)

    def as_text(self, tables: Tables, names: Sequence[str], decimals: int | None) -> str:
        """These tables, for a terminal."""
        layers = {name: tables.layers([name], in_picture=False) for name in names}
        texts = {name: describe(self.world, **layers[name], decimals=decimals) for name in names}
        if "greedy" in texts:
            texts["greedy"] = texts["greedy"].replace("Policy", "Greedy policy", 1)
        return "\n\n".join(texts.values())

    def side_by_side(self, tables: Mapping[str, NDArray[Any]]) -> str:
        """Several tables under their titles. Each has a value, or an action, for each state."""

        def titled(title: str, table: NDArray[Any]) -> str:
            if table.dtype.kind == "f":
                return describe(self.world, values=table).replace("Values", title, 1)
            return describe(self.world, policy=table).replace("Policy", title, 1)

        return "\n\n".join(titled(title, table) for title, table in tables.items())

    def episode_in_words(self, episode: Episode, moves: Sequence[Move]) -> tuple[list[str], ...]:
        """The name of each state that was visited, and a description of each step."""
        cells = [str(divmod(state, self.world.shape[1])) for state in episode.states[:-1]]
        return [*cells, f"the {self.world.cell(episode.states[-1]).ending}"], list(map(str, moves))

    def as_json(self, facts: dict[str, Any], tables: dict[str, NDArray[Any]]) -> Iterator[str]:
        """One JSON object, in pieces. A policy must have one action for each state."""
        world, actions = self.world, [action.name for action in self.world.actions]
        head = {"world": world.name, "shape": world.shape, "settings": self.settings()}
        yield json.dumps({**head, **strict(facts), "actions": actions}).removesuffix("}")
        for name, table in tables.items():
            for index, row in enumerate(self._rows(name, nulled(table), np.ndarray.tolist, None)):
                yield (",\n" if index else f',\n"{name}": [\n') + json.dumps(row)
            yield "]"
        yield "}\n"

    def as_csv(self, name: str, table: NDArray[Any], decimals: int | None = None) -> Rows:
        """The rows of one table, with `UNKNOWN` for NaN and for a state that has no action."""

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

    def _rows(
        self, name: str, table: NDArray[Any], cells_of: Any, wall: str | None
    ) -> Iterator[list[Any]]:
        """The cells that `cells_of` makes of each row of the grid, with `wall` for the walls."""
        world = self.world
        walls = world.per_state(lambda cell: cell.wall).reshape(world.shape)
        shape = world.shape if len(table) == world.size else (*world.shape, -1)
        for index, row in enumerate(table.reshape(shape)):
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
        texts = np.array([UNKNOWN, *spellings[1:]], object)[policy.reshape(self.size, -1) @ bits]
        return np.where(self.acting, texts, self.world.per_state(_symbol, object))


def _symbol(cell: Cell) -> str:
    return cell.symbol if is_number(cell.symbol) else as_text(cell.symbol)
