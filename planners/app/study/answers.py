"""The tables that answer a task, and the words that go with them."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, pairwise
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

import planners
from planners import progress, ties
from planners.array_types import Floats, Ints, Mask
from planners.bellman import action_values, max_over_actions, q_values
from planners.diagnosis.task import Answer, Task
from planners.engine.evaluation import start_value
from planners.models.policies import one_hot

NUMBERS, ARROWS = ("values", "q", "visits"), ("policy", "greedy")  # the names of the tables
SIGNED = "values", "q"  # the tables that are shown as costs if the model has costs
TIES_UP_TO = 64  # cells a side; a larger picture has room only for the action taken


def as_shown(costs: bool, rewards: Any) -> Any:
    """Rewards as the user sees them, which is as `costs` if that is what the user gave."""
    return 0.0 - rewards if costs else rewards


def best_actions(mdp: planners.MDP, q: Floats) -> Mask:
    """(states, actions): each state's best actions, which may differ only by rounding."""
    return ties.best_actions(q, available=mdp.available)


def shown_arrows(solution: planners.Solution) -> Ints | Mask:
    """Every tied action, unless the model is a grid too large to show them on."""
    columns = solution.mdp.columns
    if not columns or max(columns, solution.mdp.n_states // columns) <= TIES_UP_TO:
        return solution.optimal_actions
    return solution.policy if solution.horizon is None else solution.policy[0]


@dataclass(frozen=True, eq=False)
class Tables:
    """The tables that answer a task. Each is worked out when it is first asked for.

    Attributes:
        task: The model, and any policy and number of sweeps.
        horizon: The same number as the task's sweeps, if they stand for the steps that are left.
        tol: The error that the optimum may have.
    """

    task: Task
    horizon: int | None = None
    tol: float | None = None

    exported: ClassVar[tuple[str, ...]] = "values", "policy", "q"  # the tables that JSON always has

    def __getitem__(self, name: str) -> NDArray[Any]:
        """The table of that name, as it is shown."""
        table: NDArray[Any] = as_shown(self.task.mdp.costs and name in SIGNED, getattr(self, name))
        return table

    @property
    def is_optimum(self) -> bool:
        """Whether the tables are optimal, and not a given policy's or those after a few sweeps."""
        return self.task.policy is None and self.task.sweeps == self.horizon

    @cached_property
    def optimum(self) -> planners.Solution:
        return planners.solve(self.task.mdp, tol=self.tol, horizon=self.horizon)

    @cached_property
    def answer(self) -> Answer:
        if not self.is_optimum:
            return self.task.answer
        return Answer(self.optimum.values, self.optimum.q, self.optimum.error_bound)

    @property
    def values(self) -> Floats:
        return self.optimum.values if self.is_optimum else self.answer.values

    @property
    def q(self) -> Floats:
        return self.answer.q

    @property
    def policy(self) -> Ints | Mask:
        """The actions that give the values, with their ties."""
        if self.is_optimum:
            return shown_arrows(self.optimum)
        given = self.task.policy
        return best_actions(self.task.mdp, self.q) if given is None else given > 0

    @property
    def greedy(self) -> Ints | Mask:
        """The actions that are best by one more backup of the values."""
        if self.is_optimum and not self.horizon:
            return self.policy
        mdp = self.task.mdp
        return best_actions(mdp, action_values(mdp, self.values, self.task.gamma))

    def compact(self, name: str) -> NDArray[Any]:
        """The table of that name, with an entry for each of the model's rows if that is possible.

        This saves memory where a few states have very many actions.
        """
        if name not in ("q", *ARROWS) or self.horizon or not self.is_optimum:
            return self[name]
        mdp = self.task.mdp
        q = q_values(mdp, self.values, self.task.gamma)
        if name == "q":
            return np.asarray(as_shown(mdp.costs, q))
        best = max_over_actions(mdp, q)[mdp.row_states]
        errors = self.optimum.error_bounds[mdp.row_states]
        return ties.best_actions(np.column_stack([q, best]), errors)[:, 0]

    def untied(self, name: str) -> NDArray[Any]:
        """The policy of that name, with only one of the tied actions of each state."""
        if self.is_optimum and not (self.horizon and name == "greedy"):
            return self.optimum.policy[0] if self.horizon else self.optimum.policy
        actions: Ints = self[name].argmax(axis=1)
        return actions

    @cached_property
    def visits(self) -> Floats:
        """The expected number of steps from each state in an episode."""
        mdp, probs = self.task.mdp, self.task.policy
        if self.is_optimum:
            return planners.occupancy(mdp, self.optimum.policy, horizon=self.horizon)
        if probs is None:  # after a few sweeps, each of the tied arrows is followed equally often
            probs = self.policy / self.policy.sum(axis=1, keepdims=True)
        return planners.occupancy(mdp, probs=probs, horizon=self.horizon)

    @property
    def start_value(self) -> float | None:
        """The value of the start as it is shown, or None if there is no start."""
        mdp = self.task.mdp
        return None if mdp.starts is None else as_shown(mdp.costs, start_value(mdp, self.values))

    @property
    def stage(self) -> str:
        """Which sweep or round these tables belong to. It is empty for the final answer."""
        if self.horizon:
            return f"{self.horizon} {'step' if self.horizon == 1 else 'steps'} left"
        return "" if self.task.sweeps is None else f"sweep {self.task.sweeps}"

    def layers(self, shown: Iterable[str]) -> dict[str, Any]:
        """The keywords with which a picture shows these tables."""
        return {"policy" if name in ARROWS else name: self[name] for name in shown}

    @property
    def facts(self) -> dict[str, Any]:
        """What JSON gives beside the tables."""
        return {
            "error_bound": self.optimum.error_bound if self.is_optimum else None,
            "start_value": self.start_value,
            "horizon": self.horizon,
            "sweeps": None if self.horizon else self.task.sweeps,
        }

    @property
    def summary(self) -> str:
        """The sentences that stand under the tables."""
        start, left = self.start_value, f" with {self.stage}" if self.horizon else ""
        if self.is_optimum:
            worth = "" if start is None else f"The start {self.worth(start)}{left}. "
            return f"{worth}Every value is proven to within {self.optimum.error_bound:.1e}."
        if self.task.sweeps != self.horizon:
            has = "" if start is None else f" the start has {start:z.6f}, and"
            change = np.abs(self.values - self.task.before_last_backup).max()
            return f"After {self.stage} from zero{has} the largest change is {change:.2g}."
        if start is None:
            return f"These are this policy's own values{left}."
        at_best = ""
        with suppress(ValueError):  # a policy can have a value where the optimum has none
            best = as_shown(self.task.mdp.costs, self.optimum.start_value)
            at_best = f"; at best it {self.worth(best)}"
        return f"Under this policy the start {self.worth(start)}{left}{at_best}."

    def worth(self, value: float) -> str:
        """What is said of a state that is shown with this value."""
        return f"{'has a cost of' if self.task.mdp.costs else 'is worth'} {value:z.6f}"


MOST_ROUNDS = 200  # that are all shown; they are in memory together


@dataclass(frozen=True, eq=False)
class RoundTables(Tables):
    """One round of policy iteration: a policy and its exact values.

    Attributes:
        number: The round, counted from 1.
        changes: In how many states the next round's policy differs.
    """

    number: int = 1
    changes: int = 0

    @classmethod
    def of(cls, task: Task, numbers: Sequence[int | None], acting: Mask) -> list[Tables]:
        """The rounds with these numbers, or all if there are none.

        The first round has the task's policy, if it has one. None stands for the last round, and
        so does any number past it. Changes are counted only in the states that `acting` marks.
        """
        found: dict[int | None, Tables] = {}
        for tables in cls._every(task, acting):
            if not numbers and tables.number > MOST_ROUNDS:
                raise ValueError(f"there are over {MOST_ROUNDS} rounds; list some, as in 1,10,inf")
            if not numbers or tables.number in numbers:
                found[tables.number] = tables
            if numbers and found.keys() >= set(numbers):
                break
        return [found.get(number, tables) for number in numbers or found]

    @classmethod
    def _every(cls, task: Task, acting: Mask) -> Iterator["RoundTables"]:
        tasks = pairwise(chain(_evaluated_policies(task), [None]))
        for number, (this, following) in enumerate(tasks, 1):
            progress.report("policy iteration", number)
            assert this is not None
            changed = np.any(this.policy != (following or this).policy, axis=1)
            yield cls(this, number=number, changes=int(np.sum(changed & acting)))

    @property
    def stage(self) -> str:
        return f"round {self.number}"

    @property
    def facts(self) -> dict[str, Any]:
        return {"start_value": self.start_value, "round": self.number, "changes": self.changes}

    @property
    def summary(self) -> str:
        start = (
            "" if self.start_value is None else f"the start {self.worth(self.start_value)}, and "
        )
        if not self.changes:
            return f"In {self.stage} {start}improvement changes no action, so it is the last."
        actions = "1 action" if self.changes == 1 else f"{self.changes:,} actions"
        return f"In {self.stage} {start}improvement changes {actions}."


def _evaluated_policies(task: Task) -> Iterator[Task]:
    """The task of each round, with its answer."""
    mdp, initial = task.mdp, None if task.policy is None else task.policy.argmax(axis=1)
    if task.policy is not None and (task.policy.max(axis=1) < 1)[mdp.kinds.deciding].any():
        yield task  # it is stochastic, so the library's rounds begin with its improvement
        initial = best_actions(mdp, task.answer.q).argmax(axis=1)
    for policy, values, q in planners.policy_rounds(mdp, initial=initial):
        yield replace(task, policy=one_hot(mdp, policy)).answered(Answer(values, q))


@dataclass(frozen=True, eq=False)
class SoftTables(Tables):
    """The optimum when each step also pays `temperature` times the entropy of its action."""

    temperature: float = field(kw_only=True)

    exported = "values", "policy", "q", "probs"

    @cached_property
    def optimum(self) -> planners.Solution:
        return planners.solve(self.task.mdp, tol=self.tol, temperature=self.temperature)

    @property
    def probs(self) -> Floats:
        return self.optimum.probs

    @cached_property
    def visits(self) -> Floats:
        return planners.occupancy(self.task.mdp, probs=self.probs)

    @property
    def facts(self) -> dict[str, Any]:
        return super().facts | {"temperature": self.temperature}

    @property
    def summary(self) -> str:
        return (
            f"{super().summary}\nThe values include entropy, at temperature {self.temperature:g}. "
            "The policy shows the most probable actions."
        )


class AverageTables(Tables):
    """The best average reward. The bias takes the place of the values."""

    @cached_property
    def found(self) -> planners.AverageSolution:
        return planners.solve_average(self.task.mdp, self.tol)

    @property
    def values(self) -> Floats:
        return self.found.bias

    @property
    def q(self) -> Floats:
        return self.found.q

    @property
    def policy(self) -> Ints:
        return self.found.policy

    def untied(self, name: str) -> NDArray[Any]:
        return self[name]

    compact = untied

    @cached_property
    def visits(self) -> NDArray[Any]:
        raise ValueError("visits are counted in an episode, and --average has none; drop one")

    @property
    def facts(self) -> dict[str, Any]:
        gain = as_shown(self.task.mdp.costs, self.found.gain)
        return {"gain": gain, "error_bound": self.found.error_bound}

    @property
    def summary(self) -> str:
        best, earned = ("least", "paid") if self.task.mdp.costs else ("best", "earned")
        return (
            f"The {best} average {'cost' if self.task.mdp.costs else 'reward'} is "
            f"{self.facts['gain']:z.6f} a step, proven to within {self.found.error_bound:.1e}.\n"
            f"The values are the bias: how much more is {earned} in all from one state than from "
            "another."
        )
