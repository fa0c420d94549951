"""The options of `solve`, as one object that each of its jobs reads."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from planners.app.study.answers import AverageTables, RoundTables, SoftTables, Tables
from planners.app.subjects.subject import Subject


class Request(NamedTuple):
    """Each field is the option of that name, and `spec` is the world."""

    spec: str | None = None
    policy: str | None = None
    sweeps: tuple[int | None, ...] = (None,)  # None stands for inf
    rounds: tuple[int | None, ...] | None = None  # empty for all of them
    temperature: float | None = None
    horizon: int | None = None
    tol: float | None = None
    show: tuple[str, ...] = ()
    json: bool = False
    csv: str | None = None  # "-" is the standard output
    png: Path | None = None
    figure: Path | None = None
    animation: Path | None = None
    size: int | None = None
    style: str = "colour"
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
        """The tables to show. A given policy's sweeps come with the greedy policy of each."""
        arrows = "greedy" if self.policy and self.sweeps != (None,) else "policy"
        return tuple(dict.fromkeys(self.show)) or ("values", arrows)

    def stages(self, subject: Subject) -> list[Tables]:
        """The tables that were asked for: one set of them, or one for each sweep or round."""
        task = subject.task(self.policy)
        if self.rounds is not None:
            return RoundTables.of(task, self.rounds, subject.acting)
        if self.temperature is not None:
            return [SoftTables(task, tol=self.tol, temperature=self.temperature)]
        if self.average:
            return [AverageTables(task, tol=self.tol)]
        return [
            Tables(replace(task, sweeps=self.horizon or count), self.horizon, self.tol)
            for count in self.sweeps
        ]
