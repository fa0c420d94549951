"""What `solve` is asked of a world, and the tables that answer it."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import planners
from gridworld_env import World, describe
from planners.app.study.captions import arrows_of, heading
from planners.app.study.sweeps import sweep_at
from planners.bellman import action_values
from planners.evaluation import start_value
from planners.models.mdp import MDP
from planners.numerics.types import Floats, Ints, Mask


class Answer(NamedTuple):
    values: Floats
    q: Floats
    actions: Ints  # one for each state
    arrows: Ints | Mask  # with their ties
    policy: Any  # what `occupancy` follows
    summary: str
    error_bound: float | None = None


@dataclass(frozen=True, eq=False)
class Question:
    """The optimum, unless a `policy` is given or only some `sweeps` are made."""

    policy: Floats | None = None
    sweeps: int | None = None
    horizon: int | None = None
    tol: float | None = None

    def answer(self, world: World, mdp: MDP) -> Answer:
        if self.sweeps is not None:
            return after_sweeps(mdp, self.sweeps)
        if self.policy is not None:
            return of_policy(mdp, self.policy)
        return optimum(world, planners.solve(mdp, tol=self.tol, horizon=self.horizon))


def optimum(world: World, found: planners.Solution) -> Answer:
    left = f" with {found.horizon} steps left" if found.horizon else ""
    summary = (
        f"The start is worth {found.start_value:z.6f}{left}. "
        f"Every value is proven to within {found.error_bound:.1e}."
    )
    actions, arrows = found.policy[0] if found.horizon else found.policy, arrows_of(world, found)
    return Answer(found.values, found.q, actions, arrows, found.policy, summary, found.error_bound)


def after_sweeps(mdp: MDP, sweeps: int) -> Answer:
    sweep = sweep_at(mdp, sweeps)
    summary = (
        f"After sweep {sweeps} from zero the start has {start_value(mdp, sweep.values):z.6f}. "
        f"The largest change in that sweep was {sweep.change:.2g}."
    )
    actions = sweep.ties.argmax(axis=1)
    return Answer(sweep.values, sweep.q, actions, sweep.ties, actions, summary)


def of_policy(mdp: MDP, policy: Floats) -> Answer:
    values = planners.evaluate(mdp, policy)
    summary = f"Under this policy the start is worth {start_value(mdp, values):z.6f}"
    with suppress(ValueError):  # a policy can have a value where the optimum has none
        summary += f"; at best it is worth {planners.solve(mdp).start_value:z.6f}"
    q = action_values(mdp, values, mdp.discount(None))
    return Answer(values, q, policy.argmax(axis=1), policy > 0, policy, summary + ".")


def print_answer(world: World, summary: str, layers: dict[str, Any]) -> None:
    print(heading(world), describe(world, **layers), summary, sep="\n\n")
