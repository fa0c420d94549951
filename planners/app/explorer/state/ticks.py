"""The marks on the sliders, found a little at a time so that a front end never waits."""

import time
from collections.abc import Iterator
from contextlib import suppress

from gridworld_env import World
from planners.app.study import parameters
from planners.breakpoints import stretches

MOST_CELLS = 400  # a larger world changes its policy almost everywhere
PAUSE = 0.4  # seconds after a change, in which another is likely and should not wait for us


class Ticks:
    def __init__(self, world: World) -> None:
        self.found: dict[str, list[float]] = {name: [] for name in parameters.NAMES}
        self._searches: dict[str, Iterator[None]] = {}
        self.restart(world)

    @property
    def rest(self) -> float | None:
        """The seconds until the search should go on, or None if it is over."""
        return max(self._due - time.perf_counter(), 0.0) if self._searches else None

    def restart(self, world: World, keep: str | None = None) -> None:
        """A slider's own marks do not move when it does."""
        self._due = time.perf_counter() + PAUSE
        self.applies = world.size <= MOST_CELLS
        for name in parameters.NAMES:
            if name != keep and self.applies:
                self.found[name] = []
                self._searches[name] = self._search(world, name, self.found[name])

    def work(self, seconds: float) -> None:
        deadline = time.perf_counter() + seconds
        while self._searches and time.perf_counter() < deadline:
            name = next(iter(self._searches))
            if next(self._searches[name], "done"):
                del self._searches[name]

    @staticmethod
    def _search(world: World, name: str, found: list[float]) -> Iterator[None]:
        source_at, low, high = parameters.searchable(world, name)
        with suppress(ValueError):  # from here on the setting has no answer
            for stretch in stretches(source_at, low, high, None, parameters.SAMPLES):
                if stretch and stretch[0] < high:
                    found.append(stretch[0])
                yield None
