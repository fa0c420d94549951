"""What every tabular learner needs: an env with its states numbered, a table, and exploration."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import islice
from random import Random
from typing import Any

import numpy as np

from planners import checks
from planners.models.playing import NumberedEnv, one_env
from planners.models.policies import certain
from planners.numerics.types import Floats, Ints, Mask

# For each step: state, action, reward, next state, terminated, and perhaps more.
Steps = Iterator[tuple[Any, ...]]


class Experience:
    """Runs the endless `loop(self, state, action)`, as many steps at a time as are asked.

    `state` is where the next step begins: after an episode's last step, the next one's start.
    """

    def __init__(
        self,
        env: Any,
        loop: Callable[[Any, int, int], Steps],
        gamma: float | None,
        seed: int | None,
        epsilon: float,
        q: Any = None,
    ) -> None:
        self.env = NumberedEnv(one_env(env, "a learner"))
        gamma = getattr(env.unwrapped, "gamma", None) if gamma is None else gamma
        if gamma is None:
            raise checks.InputError(
                "this env has no discount of its own; give one with", ("gamma",)
            )
        self.gamma, self.epsilon = checks.share(gamma, "gamma"), checks.share(epsilon, "epsilon")
        # Q as lists, which Python reads fastest; a row of zeros is only made when it is met.
        self.shape = _, width = self.env.available.shape
        self.rows: dict[int, list[float]] = defaultdict(lambda: [0.0] * width)
        initial = _initial_q(self.env.available, q)
        self.rows.update((int(s), initial[s].tolist()) for s in np.flatnonzero(initial.any(axis=1)))
        seed = None if seed is None else checks.count(seed, "seed", 0)
        self.random = Random(seed).random
        self.state = self.env.reset(seed)
        self.rewards: list[float] = []  # of the episode so far
        self.returns: list[float] = []  # of each episode, undiscounted
        self.ends: list[int] = []  # the step at which each episode ended
        self._loop = loop
        self._steps: Any = None

    def choose(self, state: int) -> int:
        """With a chance of epsilon any action that the state has, and otherwise the first best."""
        row = self.rows[state]
        return self.explore(row) if self.random() < self.epsilon else row.index(max(row))

    def explore(self, row: list[float]) -> int:
        while row[action := int(self.random() * len(row))] == -math.inf:
            pass
        return action

    def restart(self) -> int:
        """Record the episode that has ended, and give the first state of the next."""
        self.returns.append(float(sum(self.rewards)))
        self.ends.append(len(self.rewards) + (self.ends[-1] if self.ends else 0))
        self.rewards.clear()
        return self.env.reset()

    def take(self, steps: int, action: int | None = None) -> Steps:
        """The next steps, of which the first is `action` if that is given."""
        # A loop that an error or Ctrl-C has stopped cannot go on, so it is begun again.
        if action is not None or self._steps is None or not self._steps.gi_frame:
            first = self.choose(self.state) if action is None else action
            self._steps = self._loop(self, self.state, first)
        return islice(self._steps, steps)

    @property
    def q(self) -> Floats:
        q = np.zeros(self.shape)
        for state, row in self.rows.items():
            q[state] = row
        return q

    @property
    def policy(self) -> Ints:
        return self.greedy(np.int64)

    def greedy(self, kind: Any) -> Ints:
        """The first of each state's best actions, as numbers of this type."""
        policy = np.zeros(self.shape[0], kind)
        policy[list(self.rows)] = [row.index(max(row)) for row in self.rows.values()]
        return certain(policy) if self.env.first_action else policy


def _initial_q(available: Mask, given: Any) -> Floats:
    """Zeros unless given, and -inf for each action that a state lacks."""
    q = np.zeros(available.shape) if given is None else np.array(given, float)
    if q.shape != available.shape or not np.isfinite(q[available]).all():
        raise ValueError(f"q is {checks.shown(given)}; give {available.shape} finite numbers")
    q[~available] = -np.inf
    return q
