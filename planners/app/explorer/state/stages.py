"""What the explorer can show of one world: its optimum, or one step of an algorithm."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

import planners
from gridworld_env import Action, BellmanGridEnv, World
from planners.app.study.captions import arrows_of
from planners.app.study.sweeps import replay
from planners.evaluation import start_value
from planners.models.mdp import Floats, Ints, Mask
from planners.policy_iteration import policy_rounds
from planners.solution import best_of, largest, mean_over

KEPT_BYTES = 300_000_000  # of past steps; going back further works them out again
SETTLED = 1e-6


class Stage(NamedTuple):
    values: Floats
    basis: Floats  # the values on the right-hand side of the equation
    q: Floats
    policy: Ints
    arrows: Ints | Mask
    caption: str


class Replay:
    """The steps of an iterator, forward and back."""

    def __init__(self, start: Callable[[], Iterator[Stage]], most_kept: int) -> None:
        self._start, self._most_kept = start, most_kept
        self._steps = enumerate(start())
        self._kept: dict[int, Stage] = {}

    def at(self, wanted: int) -> tuple[int, Stage]:
        """That step, or the last one if there are fewer."""
        if wanted < next(iter(self._kept), 0):
            self._steps, self._kept = enumerate(self._start()), {}
        while wanted not in self._kept and (step := next(self._steps, None)):
            self._kept[step[0]] = step[1]
            if len(self._kept) > self._most_kept:
                del self._kept[next(iter(self._kept))]
        number = min(wanted, max(self._kept))
        return number, self._kept[number]


class Stages:
    """Each is worked out when first asked for, and raises `ValueError` if there is no answer."""

    def __init__(self, world: World) -> None:
        self.world, self.env = world, BellmanGridEnv(world)
        self.mdp = planners.as_mdp(self.env)
        most_kept = max(KEPT_BYTES // (64 * world.size), 2)
        self.replays = {
            "value": Replay(self._sweeps, most_kept),
            "policy": Replay(self._rounds, most_kept),
        }

    @cached_property
    def optimal(self) -> Stage:
        found = planners.solve(self.mdp)
        caption = f"Optimal. The start is worth {found.start_value:z.4f}."
        arrows = arrows_of(self.world, found)
        return Stage(found.values, found.values, found.q, found.policy, arrows, caption)

    @cached_property
    def plan(self) -> Stage:
        """The policy that would be best with no slips, in the world that has them."""
        policy = planners.solve(BellmanGridEnv(self.world.without_slip())).policy
        values = planners.evaluate(self.mdp, policy)
        caption = (
            f"No-slip plan: {self._record(policy, values)}.   "
            f"Optimal policy: {self._record(self.optimal.policy, self.optimal.values)}."
        )
        return Stage(values, values, planners.backup(self.mdp, values), policy, policy, caption)

    def _record(self, policy: Ints, values: Floats) -> str:
        pits = (self.mdp.ending - self.mdp.winning)[np.arange(len(policy)), policy]
        chance = mean_over(pits, planners.occupancy(self.mdp, policy))
        return f"worth {start_value(self.mdp, values):z.3f}, pit {chance:z.1%}"

    def _sweeps(self) -> Iterator[Stage]:
        for sweep in replay(self.mdp):
            settled = sweep.number and sweep.change <= SETTLED
            news = f"the largest change was {sweep.change:.2g}" if sweep.number else "all is zero"
            caption = f"Value iteration, sweep {sweep.number}: {news}."
            caption += " It has settled." if settled else ""
            ties = sweep.ties & bool(sweep.number)
            yield Stage(sweep.values, sweep.basis, sweep.q, ties.argmax(axis=1), ties, caption)
            if settled:
                return

    def _rounds(self) -> Iterator[Stage]:
        gamma, first = self.world.gamma, np.full(self.world.size, int(Action.UP))
        if gamma == 1:  # "always up" might never end, and would then have no value to improve on
            random = np.full(self.mdp.shape, 1 / self.world.moves)
            first = planners.backup(self.mdp, planners.evaluate(self.mdp, random)).argmax(axis=1)
        for done, (policy, values, q) in enumerate(policy_rounds(self.mdp, gamma, first)):
            count = np.count_nonzero(best_of(q) > values + 1e-12 * largest(values))
            verdict = f"{count} of its actions can be bettered" if count else "it is optimal"
            caption = f"Policy iteration, round {done}: this policy's own values; {verdict}."
            yield Stage(values, values, q, policy, policy, caption)
