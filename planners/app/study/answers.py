"""The one record of an answer, and a function that makes it for each question of `solve`.

Q and policies have an entry for each of the model's rows, as in `planners.bellman`. So memory is in
proportion to the outcomes, even if one state has very many actions.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

import planners
from planners import MDP, progress
from planners.array_types import Floats, Ints, Mask
from planners.bellman import greedy_policy, max_over_actions, q_values
from planners.diagnosis.task import Task
from planners.engine.evaluation import policy_values, start_value
from planners.engine.problem import Problem
from planners.policy_iteration import first_policy, rounds_from
from planners.ties import best_rows

NUMBERS, ARROWS = ("values", "q", "visits"), ("policy", "greedy")  # the names of the tables
SIGNED = "values", "q"  # the tables that are shown as costs if the model has costs
TIES_UP_TO = 64  # cells a side; a larger picture has room only for the action taken
MOST_ROUNDS = 200  # that are all shown; they are in memory together


@dataclass(frozen=True, eq=False)
class Tables:
    """An answer. Index it by the name of a table, to get that table as it is shown.

    Attributes:
        task: The model and the sweeps. It has no policy.
        values: (states,) values.
        q: (rows,) values of the actions.
        stage: Which sweep or round this is. It is empty for a final answer.
        summary: The sentences that stand under the tables.
        facts: What JSON gives beside the tables.
        given: (rows,) probabilities of the policy that earns the values, if there is just one.
        solution: What the solver returned, if the values are optimal.
    """

    task: Task
    values: Floats
    q: Floats
    stage: str
    summary: str
    facts: dict[str, Any]
    given: Floats | None = None
    solution: Any = None

    def __getitem__(self, name: str) -> NDArray[Any]:
        table: NDArray[Any] = as_shown(self.task.mdp.costs and name in SIGNED, getattr(self, name))
        return table

    @cached_property
    def policy(self) -> Mask:
        """(rows,): the actions that give the values, with their ties."""
        if self.given is not None:
            return self.given > 0
        if self.solution is None:
            return best_rows(self.task.mdp.by_state, self.q)
        return np.asarray(self.solution._optimal_rows)

    @property
    def greedy(self) -> Mask:
        """(rows,): the actions that are best by one more backup of the values."""
        if self.solution and not self.task.sweeps:
            return self.policy
        mdp = self.task.mdp
        return best_rows(mdp.by_state, q_values(mdp, self.values, self.task.gamma))

    @property
    def probs(self) -> Floats:
        """(rows,): the probability of each action. Tied actions are equally probable."""
        if "temperature" in self.facts:
            return self.task.mdp.per_row(self.solution.probs)
        return spread_over(self.task.mdp, self.policy) if self.given is None else self.given

    @cached_property
    def visits(self) -> Floats:
        """(states,): the expected number of steps from each state in an episode."""
        mdp, horizon = self.task.mdp, self.facts.get("horizon")
        if self.solution and "temperature" not in self.facts:
            return planners.occupancy(mdp, self.solution.policy, horizon=horizon)
        chain = followed(self.task, self.probs).mdp
        return planners.occupancy(chain, np.zeros(mdp.n_states, int), horizon=horizon)

    @property
    def question(self) -> Task:
        """The task with its policy, as marking takes it."""
        if self.given is None:
            return self.task
        return replace(self.task, policy=self.task.mdp.table(self.given, 0.0))

    def untied(self, name: str) -> Ints:
        """(states,): the policy of that name, with only one of each state's tied actions."""
        if self.solution and not (self.task.sweeps and name == "greedy"):
            return np.atleast_2d(self.solution.policy)[0]  # type: ignore[no-any-return]
        return greedy_policy(self.task.mdp, self[name].astype(float))

    def layers(self, shown: Iterable[str], in_picture: bool = True) -> dict[str, Any]:
        """The keywords with which `draw` or `describe` shows these tables of a grid."""
        mdp, layers = self.task.mdp, {}
        for name in shown:
            if name in ARROWS and in_picture and self.solution and _is_crowded(mdp):
                layers["policy"] = self.untied(name)
            elif name in ARROWS:
                layers["policy"] = self[name].reshape(mdp.shape)
            else:
                layers[name] = self[name].reshape(mdp.shape if name == "q" else -1)
        return layers


def answer(
    task: Task, given: Floats | None = None, horizon: int | None = None, tol: float | None = None
) -> Tables:
    """The optimum or a `given` policy's values: converged, or after the task's sweeps.

    Args:
        task: The model, with any sweeps or temperature.
        given: (rows,) probabilities of a policy.
        horizon: The number of steps that are left, in place of the task's sweeps.
        tol: The error that the optimum may have.
    """
    task = replace(task, sweeps=horizon or task.sweeps)
    if given is None and task.sweeps == horizon:
        return _optimum(task, tol)
    mdp, chain = task.mdp, followed(task, given)
    if task.sweeps is None:
        before = values = policy_values(chain.mdp, np.zeros(mdp.n_states, int), task.gamma)
    else:
        before = chain.before_last_backup
        values = next(chain.sweeps_from(before)) if task.sweeps else before
    tables = after_sweep(task, given, before, values)
    if task.sweeps != horizon:
        return tables
    stage, left = _steps_left(horizon)
    summary = f"These are this policy's own values{left}."
    if mdp.starts is not None:
        at_best = ""
        with suppress(ValueError):  # a policy can have a value where the optimum has none
            at_best = f"; at best it {_worth(mdp, _optimum(task, tol).values)}"
        summary = f"Under this policy the start {_worth(mdp, values)}{left}{at_best}."
    facts = tables.facts | {"horizon": horizon, "sweeps": None}
    return replace(tables, stage=stage, summary=summary, facts=facts)


def after_sweep(task: Task, given: Floats | None, before: Floats, values: Floats) -> Tables:
    """The tables of the task's last sweep, which led from `before` to `values`."""
    q = np.zeros(task.mdp.n_rows) if task.sweeps == 0 else task.sweep_q(before, values)
    stage = f"{'in-place sweep' if task.in_place else 'sweep'} {task.sweeps}"
    start = _start(task.mdp, values)
    has = "" if start is None else f" the start has {start:z.6f}, and"
    change = np.abs(values - before).max() if task.sweeps else 0.0
    summary = f"After {stage} from zero{has} the largest change is {change:g}."
    facts = {"error_bound": None, "start_value": start, "horizon": None, "sweeps": task.sweeps}
    return Tables(task, values, q, stage, summary, facts, given)


def _optimum(task: Task, tol: float | None) -> Tables:
    mdp, horizon = task.mdp, task.sweeps
    found = planners.solve(mdp, tol=tol, horizon=horizon, temperature=task.temperature)
    stage, left = _steps_left(horizon)
    worth = "" if mdp.starts is None else f"The start {_worth(mdp, found.values)}{left}. "
    summary = f"{worth}Every value is proven to within {found.error_bound:.1e}."
    facts = {"error_bound": found.error_bound, "start_value": _start(mdp, found.values)}
    facts |= {"horizon": horizon, "sweeps": None}
    if task.temperature is not None:
        facts["temperature"] = task.temperature
        summary += f"\nThe values include entropy, at temperature {task.temperature:g}. "
        summary += "The policy shows the most probable actions."
    return Tables(task, found.values, found._row_q, stage, summary, facts, solution=found)


def average(task: Task, tol: float | None) -> Tables:
    """The best average reward. The bias takes the place of the values."""
    mdp, found = task.mdp, planners.solve_average(task.mdp, tol)
    best, paid = ("least average cost", "paid") if mdp.costs else ("best average reward", "earned")
    facts = {"gain": as_shown(mdp.costs, found.gain), "error_bound": found.error_bound}
    summary = (
        f"The {best} is {facts['gain']:z.6f} a step, proven to within {found.error_bound:.1e}.\n"
        f"The values are the bias: how much more is {paid} in all from one state than from another."
    )
    given = taking(mdp, found.policy)
    return Tables(task, found.bias, found._row_q, "", summary, facts, given, found)


def rounds(
    task: Task, given: Floats | None, numbers: Sequence[int | None], acting: Mask
) -> list[Tables]:
    """The rounds of policy iteration with these numbers, or all if there are none.

    The first round has the `given` policy, if there is one. None stands for the last round, and so
    does any number past it. Changes are counted only in the states that `acting` marks.
    """
    mdp, every = task.mdp, _evaluated_policies(task, given)
    found: dict[int | None, Tables] = {}
    following, number = next(every, None), 0
    while following and not (numbers and found.keys() >= set(numbers)):
        probs, values, q = following
        following = next(every, None)
        number += 1
        progress.report("policy iteration", number)
        if not numbers and number > MOST_ROUNDS:
            raise ValueError(f"there are over {MOST_ROUNDS} rounds; list some, as in 1,10,inf")
        changed = mdp.row_states[probs != (following[0] if following else probs)]
        changes = int(acting[np.unique(changed)].sum())
        actions = {0: "no action, so it is the last", 1: "1 action"}.get(changes)
        start = "" if mdp.starts is None else f"the start {_worth(mdp, values)}, and "
        summary = f"In round {number} {start}improvement changes "
        summary += f"{actions}." if actions else f"{changes:,} actions."
        facts = {"start_value": _start(mdp, values), "round": number, "changes": changes}
        last = Tables(task, values, q, f"round {number}", summary, facts, probs)
        if not numbers or number in numbers:
            found[number] = last
    return [found.get(wanted, last) for wanted in numbers or found]


def _evaluated_policies(task: Task, given: Floats | None) -> Iterator[tuple[Floats, ...]]:
    """Each round's (rows,) probabilities, its values, and its (rows,) Q."""
    mdp, initial = task.mdp, None if given is None else greedy_policy(task.mdp, given)
    if given is not None and (max_over_actions(mdp, given) < 1)[mdp.kinds.deciding].any():
        first = answer(task, given)  # the library's rounds begin with its improvement
        yield given, first.values, first.q
        initial = first.untied("greedy")
    initial = first_policy(Problem(mdp, task.gamma, None), mdp, initial)
    for policy, values, q in rounds_from(mdp, task.gamma, initial):
        yield taking(mdp, policy), values, q


def as_shown(costs: bool, rewards: Any) -> Any:
    """Rewards as the user sees them, which is as `costs` if that is what the user gave."""
    return 0.0 - rewards if costs else rewards


def taking(mdp: MDP, policy: Ints) -> Floats:
    """(rows,): the probabilities of a policy that has one action for each state."""
    return np.bincount(mdp.rows_under(policy), minlength=mdp.n_rows).astype(float)


def spread_over(mdp: MDP, chosen: Mask) -> Floats:
    """(rows,): the probabilities of a policy that takes its chosen actions equally often."""
    return np.asarray(chosen / np.bincount(mdp.row_states, chosen)[mdp.row_states])


def shown_arrows(solution: planners.Solution) -> Ints | Mask:
    """What a picture shows of the optimal policy: every tied action, if there is room."""
    return solution.policy if _is_crowded(solution.mdp) else solution.optimal_actions


def _is_crowded(mdp: MDP) -> bool:
    return mdp.columns is not None and max(mdp.columns, mdp.n_states // mdp.columns) > TIES_UP_TO


def followed(task: Task, probs: Floats | None) -> Task:
    """The task in which each state's one action is to follow these (rows,) probabilities."""
    if probs is None:
        return task
    return replace(task, mdp=task.mdp.following_rows(probs))


def _start(mdp: MDP, values: Floats) -> float | None:
    return None if mdp.starts is None else as_shown(mdp.costs, start_value(mdp, values))


def _worth(mdp: MDP, values: Floats) -> str:
    return f"{'has a cost of' if mdp.costs else 'is worth'} {_start(mdp, values):z.6f}"


def _steps_left(horizon: int | None) -> tuple[str, str]:
    """The horizon in words: alone, and as the end of a sentence."""
    stage = f"{horizon} {'step' if horizon == 1 else 'steps'} left"
    return (stage, f" with {stage}") if horizon else ("", "")
