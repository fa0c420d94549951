"""The tables of the best average reward, in which the bias stands for the values."""

from functools import cached_property
from typing import Any

from numpy.typing import NDArray

import planners
from planners.agents.task import Answer
from planners.app.study.answers import Tables
from planners.average import AverageSolution
from planners.numerics.types import Ints


class AverageTables(Tables):
    @cached_property
    def found(self) -> AverageSolution:
        return planners.solve_average(self.task.mdp, self.tol)

    @cached_property
    def answer(self) -> Answer:
        return Answer(self.found.bias, self.found.q)

    @property
    def policy(self) -> Ints:
        return self.found.policy

    def untied(self, name: str) -> NDArray[Any]:
        return self[name]

    @cached_property
    def visits(self) -> NDArray[Any]:
        raise ValueError("visits are counted in an episode, and --average has none; drop one")

    @property
    def facts(self) -> dict[str, Any]:
        return {"gain": self.found.gain, "error_bound": self.found.error_bound}

    @property
    def summary(self) -> str:
        return (
            f"The best average reward is {self.found.gain:z.6f} a step, proven to within "
            f"{self.found.error_bound:.1e}.\nThe values are the bias: how much more is earned in "
            "all from one state than from another."
        )
