"""The options of `solve`, as one object that each of its jobs reads."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gridworld_env import BellmanGridEnv, World, WorldError
from gridworld_env.files import read_text
from planners.agents.task import Task
from planners.app.study.answers import Tables
from planners.app.study.sheets import read_policy
from planners.numerics.types import Floats


class Request(NamedTuple):
    spec: str | None = None
    policy: str | None = None
    sweeps: tuple[int | None, ...] = (None,)  # None is no end to them
    horizon: int | None = None
    tol: float | None = None
    show: tuple[str, ...] = ()
    json: bool = False
    csv: str | None = None  # "-" is the standard output
    png: Path | None = None
    figure: Path | None = None
    animation: Path | None = None
    size: int | None = None
    force: bool = False
    check: tuple[Path, ...] = ()
    decimals: int | None = None
    gradebook: Path | None = None
    average: bool = False
    dot: Path | None = None
    backup: tuple[int, int] | None = None
    latex: bool = False
    breakpoints: str | None = None
    between: tuple[float, float] | None = None

    @property
    def csv_file(self) -> Path | None:
        return Path(self.csv) if self.csv and self.csv != "-" else None

    @property
    def shown(self) -> tuple[str, ...]:
        """By default, a policy's sweeps stand beside the policy that each would lead to."""
        arrows = "greedy" if self.policy and self.sweeps != (None,) else "policy"
        return tuple(dict.fromkeys(self.show)) or ("values", arrows)

    def task(self, world: World) -> Task:
        return Task.of(BellmanGridEnv(world), policy=self._chances(world))

    def stages(self, task: Task) -> list[Tables]:
        """The tables after each number of sweeps that was asked for."""
        return [
            Tables(replace(task, sweeps=self.horizon or count), self.horizon, self.tol)
            for count in self.sweeps
        ]

    def _chances(self, world: World) -> Floats | None:
        """Several actions in a cell share it equally."""
        if self.policy is None:
            return None
        chosen = np.ones((world.size, len(world.actions)), bool)
        if self.policy != "uniform":
            holds = world.per_state(world.holds)
            try:
                chosen[holds] = read_policy(read_text(Path(self.policy)), world)[holds]
            except WorldError as error:
                raise WorldError(f"{self.policy}: {error}") from None
        if (blank := ~chosen.any(axis=1)).any():
            row, col = divmod(int(blank.argmax()), world.shape[1])
            raise WorldError(f"{self.policy}: row {row}, column {col} has no action; give it one")
        chances: Floats = chosen / chosen.sum(axis=1, keepdims=True)
        return chances
