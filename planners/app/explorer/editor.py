"""The world as it is being changed: by sliders, by brushes, and back again."""

import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from gridworld_env import Cell, World, save_world
from planners.app.study import parameters
from planners.breakpoints import stretches

TOOLS = {"": "None: only inspect", ".": "Floor", "#": "Wall", "G": "Goal", "P": "Pit", "S": "Start"}
MOST_UNDONE_BYTES = 500_000_000  # of past layouts, so that a huge map cannot fill the memory


class Editor:
    """An edit that would not give a valid world raises `ValueError`, and changes nothing."""

    def __init__(self, world: World) -> None:
        self.world = self.original = self._saved = world
        self.tool = ""
        self.brushes = {symbol: world.meaning(symbol) for symbol in TOOLS if symbol}
        self._history: list[World] = []
        self._undone: list[World] = []
        self._new_stroke = True  # until the stroke first changes a cell
        self.brush_picked_last = False  # whether Goal or Pit was picked after the selected cell

    def pick(self, tool: str) -> None:
        """Choose what a click on a cell does. `tool` is a key of `TOOLS`."""
        self.tool, self.brush_picked_last = tool, tool in ("G", "P")

    def slide(self, name: str, value: float) -> None:
        """Change gamma, the slip or the living reward."""
        self.world = parameters.with_value(self.world, name, value, self.original)

    def paint(self, state: int, same_stroke: bool = False) -> None:
        """Apply the tool to a cell. One undo takes back a whole stroke."""
        self._new_stroke |= not same_stroke
        if self.tool == "S":
            self._record(self._started_at(state))
        elif self.tool:
            self._put(state, self.brushes[self.tool])

    def _started_at(self, state: int) -> World:
        """Move the start in one step, since a teleport to the start always needs one."""
        world, start, floor = self.world, self.brushes["S"], self.brushes["."]
        legend = tuple(dict.fromkeys((*world.legend, start, floor)))
        kinds = np.array([legend.index(floor if cell.start else cell) for cell in world.legend])
        layout = kinds[world.layout]
        layout.flat[state] = legend.index(start)
        return replace(world, layout=layout, legend=legend, start=None)

    def edits_cell(self, selected: int) -> bool:
        """Whether a typed reward is the selected cell's. If not, it is only the brush's."""
        return self.world.cell(selected).ending is not None and not self.brush_picked_last

    def terminal(self, selected: int) -> Cell:
        """The goal or pit whose reward can be typed: the selected cell, or else the brush."""
        if self.edits_cell(selected):
            return self.world.cell(selected)
        return self.brushes["P" if self.tool == "P" else "G"]

    def set_reward(self, selected: int, reward: float) -> None:
        """Set the reward of `terminal(selected)`, and of those that are painted after it."""
        kind, cell = self.terminal(selected).ending, Cell.terminal(reward)
        symbol = "P" if kind == "pit" else "G"
        if cell.ending != kind:  # a bare number in a map is a pit only if it is negative
            cell = replace(cell, symbol=symbol + cell.symbol, ending=kind)
        self.brushes[symbol] = cell
        if self.edits_cell(selected):
            self._new_stroke = True
            self._put(selected, cell)
        else:
            self.pick(symbol)

    def _put(self, state: int, cell: Cell) -> None:
        if self.world.starts.tolist() == [state]:
            raise ValueError("that is the start; move it first")
        self._record(self.world.with_cell(state, cell))

    def _record(self, world: World) -> None:
        if world == self.world:
            return
        if self._new_stroke:
            self._history = [*self._history[-MOST_UNDONE_BYTES // world.size :], self.world]
        self.world, self._undone, self._new_stroke = world, [], False

    def undo(self) -> None:
        """Take back the last stroke. The sliders stay as they are."""
        self._travel(self._history, self._undone)

    def redo(self) -> None:
        """Make the stroke that was last taken back."""
        self._travel(self._undone, self._history)

    def _travel(self, source: list[World], trail: list[World]) -> None:
        if source:
            trail.append(self.world)
            self.world = self._with_sliders(source.pop())

    def _with_sliders(self, world: World) -> World:
        return replace(world, **{name: getattr(self.world, name) for name in parameters.NAMES})

    @property
    def unsaved(self) -> bool:
        """Whether cells were painted since the last save. Moving a slider does not count."""
        return self._with_sliders(self._saved) != self.world

    def result(self, name: str = "") -> World:
        """The world to keep. If it was changed, it loses the description and source it had."""
        if self.world == self.original:
            return self.world
        return replace(self.world, name=name, description="", source="")

    def save(self, path: Path) -> None:
        """Write the world file, in place of any file of that name."""
        save_world(self.result(path.stem), path)
        self._saved = self.world


MOST_CELLS = 400  # in a larger world, the policy changes almost everywhere along a slider
PAUSE = 0.4  # seconds before a search begins, since one change is often followed by another


class Ticks:
    """Searches for the ticks a little at a time, so that the explorer keeps responding."""

    def __init__(self, world: World) -> None:
        self.found: dict[str, list[float]] = {name: [] for name in parameters.NAMES}
        self._searches: dict[str, Iterator[None]] = {}
        self.restart(world)

    @property
    def rest(self) -> float | None:
        """The seconds until the search should go on, or None if it is over."""
        return max(self._due - time.perf_counter(), 0.0) if self._searches else None

    def restart(self, world: World, keep: str | None = None) -> None:
        """Begin again for a changed world. The slider `keep` made the change, so its ticks stay."""
        self._due = time.perf_counter() + PAUSE
        self.applies = world.size <= MOST_CELLS
        for name in parameters.NAMES:
            if name != keep and self.applies:
                self.found[name] = []
                self._searches[name] = self._search(world, name, self.found[name])

    def work(self, seconds: float) -> None:
        """Search for about this long."""
        deadline = time.perf_counter() + seconds
        while self._searches and time.perf_counter() < deadline:
            name = next(iter(self._searches))
            if next(self._searches[name], "done"):
                del self._searches[name]

    @staticmethod
    def _search(world: World, name: str, found: list[float]) -> Iterator[None]:
        source_at, low, high = parameters.searchable(world, name)
        with suppress(ValueError):  # the rest of the slider has no answer
            for stretch in stretches(source_at, low, high, None, parameters.SAMPLES):
                if stretch and stretch[0] < high:
                    found.append(stretch[0])
                yield None
