"""The tables that `solve` can print: the optimum, some sweeps, or a given policy's values."""

from contextlib import suppress
from typing import Any, NamedTuple

import planners
from gridworld_env import World, describe
from planners.app.study.captions import arrows_of, heading
from planners.app.study.sweeps import sweep_at
from planners.bellman import action_values
from planners.evaluation import start_value
from planners.models.mdp import MDP, Floats


class Answer(NamedTuple):
    values: Floats
    q: Floats
    policy: Any  # what `occupancy` follows
    arrows: Any
    error_bound: float | None
    summary: str


def optimum(world: World, solution: planners.Solution) -> Answer:
    left = f" with {solution.horizon} steps left" if solution.horizon else ""
    summary = (
        f"The start is worth {solution.start_value:z.6f}{left}. "
        f"Every value is proven to within {solution.error_bound:.1e}."
    )
    arrows = arrows_of(world, solution)
    return Answer(
        solution.values, solution.q, solution.policy, arrows, solution.error_bound, summary
    )


def print_answer(world: World, summary: str, layers: dict[str, Any]) -> None:
    print(heading(world), describe(world, **layers), summary, sep="\n\n")


def after_sweeps(mdp: MDP, sweeps: int) -> Answer:
    sweep = sweep_at(mdp, sweeps)
    summary = (
        f"After sweep {sweeps} from zero the start has {start_value(mdp, sweep.values):z.6f}. "
        f"The largest change in that sweep was {sweep.change:.2g}."
    )
    return Answer(sweep.values, sweep.q, sweep.ties.argmax(axis=1), sweep.ties, None, summary)


def of_policy(mdp: MDP, policy: Floats) -> Answer:
    values = planners.evaluate(mdp, policy)
    summary = f"Under this policy the start is worth {start_value(mdp, values):z.6f}"
    with suppress(ValueError):  # a policy can have a value where the optimum has none
        summary += f"; at best it is worth {planners.solve(mdp).start_value:z.6f}"
    q = action_values(mdp, values, mdp.discount(None))
    return Answer(values, q, policy, policy, None, summary + ".")
