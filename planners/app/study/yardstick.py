"""How `learn`, `sweep` and the explorer measure a learner, and how long its episodes may be."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

import planners
from planners.array_types import Floats

LEAST_TIME_LIMIT = 1000  # a learner that knows nothing needs many steps to stumble on a goal


class Yardstick:
    """The error of what a learner has learned.

    For a learner of Q, that is the exact regret of its greedy policy. For a learner of a given
    policy's values, it is the root mean square error over the states that the policy can visit.

    Args:
        env: The env in which it learns.
        limit: The number of steps after which an episode is cut off.
        probs: The given policy, of shape (states, actions), or None for a learner of Q.

    Attributes:
        given: The keywords that give the learner that policy.
        values: The policy's exact values, of shape (states,), if there is one.
    """

    def __init__(self, env: Any, limit: int, probs: Floats | None = None) -> None:
        self.given = {} if probs is None else {"probs": probs}
        # A greedy policy is often the same as the one before it.
        self._regret = lru_cache(1)(lambda policy: planners.grade(env, np.array(policy)).regret)
        if probs is not None:
            self.values = planners.evaluate(env, probs=probs)
            self._visited = planners.occupancy(env, probs=probs, horizon=limit) > 0

    def error(self, table: NDArray[Any]) -> float:
        """`table` is the greedy policy or the estimated values, of shape (states,)."""
        if not self.given:
            return self._regret(tuple(table.tolist()))
        return float(np.sqrt(np.mean((table - self.values)[self._visited] ** 2)))
