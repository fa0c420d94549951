"""The options of `solve`, as one object that each of its jobs reads."""

from pathlib import Path
from typing import NamedTuple

from gridworld_env import World
from planners.app.study.answers import Question
from planners.app.study.sheets import read_policy


class Request(NamedTuple):
    """What was not given is None."""

    policy: Path | None = None
    sweeps: int | None = None
    horizon: int | None = None
    tol: float | None = None
    show: tuple[str, ...] | None = None
    json: bool | None = None
    csv: str | None = None  # "-" is the standard output
    png: Path | None = None
    size: int | None = None
    force: bool | None = None
    check: Path | None = None
    breakpoints: str | None = None
    between: tuple[float, float] | None = None

    @property
    def csv_file(self) -> Path | None:
        return Path(self.csv) if self.csv and self.csv != "-" else None

    def question(self, world: World) -> Question:
        policy = read_policy(self.policy, world) if self.policy else None
        return Question(policy, self.sweeps, self.horizon, self.tol)
