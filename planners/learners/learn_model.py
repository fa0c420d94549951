"""Model-based learning: estimate the model by counting, and solve it."""

from typing import Any

import numpy as np

from planners.array_types import Floats, Ints, Mask
from planners.learners.algorithm import Control
from planners.learners.loop import Rate, train
from planners.learners.records import Learned, Transition, Update
from planners.models.mdp import MDP
from planners.solve import solve

GROWTH = 1.5  # solving after every step would take far too long


class LearnModel(Control):
    name, title = "learn_model", "Learned model"
    rule, source = "the optimal Q of the model counted so far", ""
    rates = ("epsilon",)

    def set_up(self) -> None:
        self.counts = np.zeros((6, 0))
        self.recent: list[tuple[float, ...]] = []  # the steps that are not in the counts yet
        self.counted = 0
        self.planned_policy: dict[int, int] = {}

    def learn(self, step: Transition) -> list[Update]:
        state, action, reward, next_state, terminated = step[:5]
        self.recent.append((state, action, next_state, terminated, 1, reward))
        if self.counted + len(self.recent) >= GROWTH * self.counted:
            self.catch_up()
        return []

    def catch_up(self) -> None:
        if not self.recent:
            return
        self.counts = _merged(np.hstack([self.counts, np.array(self.recent, float).T]))
        self.counted, self.recent = self.counted + len(self.recent), []
        states, mdp = _estimated_model(self.counts, self.available)
        # Noisy counts can make a cycle seem to earn for ever, which has no answer at gamma 1.
        solution = solve(mdp, min(self.gamma, 1 - 1e-6))
        self.q.update(zip(states.tolist(), solution.q.tolist(), strict=True))
        self.planned_policy = dict(zip(states.tolist(), solution.policy.tolist(), strict=True))

    def best_actions(self, state: int) -> list[int]:
        """The planned action, since among actions with the same Q some may never reach the goal."""
        planned = self.planned_policy.get(state)
        return super().best_actions(state) if planned is None else [planned]


def learn_model(
    env: Any,
    steps: int | None = None,
    gamma: float | None = None,
    seed: int | None = None,
    epsilon: Rate = 0.1,
    *,
    episodes: int | None = None,
) -> Learned:
    """Count what each action leads to, solve the model that the counts make, and act on it.

    It solves at each checkpoint, and whenever its experience has grown by half. An action that
    has not been tried is valued optimistically, so that the agent will try it.

    Args:
        env: A Gymnasium env with discrete observations and actions. It needs no model.
        steps: How many steps to learn for. The default is 100,000.
        gamma: The discount. By default it is the env's own.
        seed: Seeds the env and the learner.
        epsilon: The probability of a random action. It falls from 1 to this number over the first
            half of the run. Or give a function of the episode, counted from 0.
        episodes: How many episodes to learn for, in place of `steps`.

    Returns:
        Q, of shape (states, actions), with its greedy policy and a record of the run.

    Raises:
        ValueError: If the env is not discrete, or an argument is out of range.
    """
    return train(env, LearnModel, steps, episodes, gamma=gamma, seed=seed, epsilon=epsilon)


def _merged(counts: Floats) -> Floats:
    """Add up columns (state, action, next state, terminated, count, reward) whose first 4 agree."""
    counts = counts[:, np.lexsort(counts[3::-1])]
    firsts = np.flatnonzero(np.diff(counts[:4], prepend=-1).any(axis=0))
    return np.vstack([counts[:4, firsts], np.add.reduceat(counts[4:], firsts, axis=1)])


def _estimated_model(counts: Floats, available: Mask) -> tuple[Ints, MDP]:
    """The states seen, and their model.

    An untried action terminates, with the best mean reward of any outcome, or 0 if that is more.
    """
    _, action, _, terminated, count, total = counts
    known, numbers = np.unique(counts[[0, 2]].astype(int), return_inverse=True)
    (state, next_state), n_actions = numbers.reshape(2, -1), available.shape[1]
    rows = state * n_actions + action.astype(int)
    tries = np.bincount(rows, count, len(known) * n_actions)
    untried = np.flatnonzero(available[known].ravel() & (tries == 0))
    at = rows.searchsorted(untried)
    slots, lengths = np.unique(np.r_[rows, untried], return_counts=True)
    return known, MDP(
        len(known),
        n_actions,
        first=np.r_[0, lengths.cumsum()].astype(np.uint32),
        prob=np.insert(count / tries[rows], at, 1),
        next_state=np.insert(next_state, at, 0).astype(np.uint32),
        reward=np.insert(total / count, at, max(0, (total / count).max())),
        terminated=np.insert(terminated > 0, at, True),
        slots=slots,
    ).checked()
