"""The loop of every learner (choose an action, take it, learn), and a whole run of that loop."""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise
from random import Random
from typing import Any, overload

import numpy as np

from planners import checks, progress
from planners.adapters.playing import NumberedEnv
from planners.learners.algorithm import Control, Prediction
from planners.learners.records import (
    Checkpoint,
    Learned,
    Predicted,
    Transition,
    Update,
    ValuesCheckpoint,
)

LONGEST_EPISODE = 1_000_000  # under `episodes=`, so that a task which never ends gives an error

Kind = type[Prediction] | type[Control]
Rate = float | Callable[[int], float]  # a number, or a function of the episode, counted from 0
STEPS = 100_000  # enough for each built-in world, in under a second
CHECKPOINTS = 50  # enough points for a curve


class Loop:
    """An algorithm playing an env. `Learner` documents the arguments."""

    def __init__(
        self,
        env: Any,
        kind: Kind,
        gamma: float | None = None,
        seed: int | None = None,
        epsilon: Rate = 0.1,
        alpha: Rate | None = None,
        *,
        q: Any = None,
        values: Any = None,
        policy: Any = None,
        probs: Any = None,
        **options: Any,
    ) -> None:
        for_prediction = {"values": values, "policy": policy, "probs": probs}
        foreign = {"q": q} if kind.predicts else for_prediction
        if unusable := [name for name, given in foreign.items() if given is not None]:
            learns = "the values of a given policy" if kind.predicts else "Q and its own policy"
            raise ValueError(f"{kind.name} learns {learns}, so it takes no {unusable[0]}=")
        self.env = NumberedEnv(env)
        seed = None if seed is None else checks.count(seed, "seed", 0)
        if gamma is None and (gamma := self.env.layers.gamma) is None:
            raise checks.InputError("this env has no discount; give one with", ("gamma",))
        gamma = checks.fraction(gamma, "gamma")
        self.algorithm = kind(self.env.available, gamma, Random(seed), options)
        self.algorithm.start_from(values if kind.predicts else q)
        self.state = self.env.reset(seed)
        self._choose = (
            self.algorithm.choose
            if isinstance(self.algorithm, Control)
            else self.env.actor(policy, probs, seed)
        )
        self.epsilon, self.alpha = epsilon, alpha
        self.steps = 0
        self.returns: list[float] = []
        self.ends: list[int] = []
        self._earned, self._length = 0.0, 0  # of the episode in progress
        self._next_action: int | None = None
        self._read_rates()

    def run(self, steps: int | None = None, *, episodes: int | None = None) -> None:
        """Go on learning, for a number of steps or until a number of episodes have ended.

        Args:
            steps: How many more steps to take.
            episodes: How many more episodes to finish, in place of `steps`.

        Raises:
            ValueError: If both or neither are given, or if an episode passes a million steps
                while `episodes` is given.
        """
        if (steps is None) == (episodes is None):
            raise ValueError("give either steps= or episodes=")
        if steps is not None:
            last = self.steps + checks.count(steps, "steps", 0)
            while self.steps < last:
                self._play_episode(last - self.steps)
            return
        for _ in range(checks.count(episodes, "episodes", 0)):
            self._play_episode(LONGEST_EPISODE)
            if self._length:
                raise ValueError(
                    f"an episode has not ended after {LONGEST_EPISODE:,} steps; give steps=, "
                    "or wrap the env in gymnasium.wrappers.TimeLimit"
                )

    def _play_episode(self, most_steps: int) -> None:
        self._read_rates()
        for _ in range(most_steps):
            self._take(self._next_action)
            if not self._length:
                return

    def _take(self, action: int | None) -> tuple[Transition, list[Update]]:
        """Take this action, or else choose one, and learn from what follows."""
        state = self.state
        action = self._choose(state) if action is None else action
        next_state, reward, terminated, truncated, _ = self.env.step(action)
        needs_next_action = self.algorithm.needs_next_action and not terminated
        next_action = self._choose(next_state) if needs_next_action else None
        step = Transition(
            state, action, float(reward), next_state, bool(terminated), bool(truncated), next_action
        )
        updates = self._learn(step)
        if terminated or truncated:
            self.state, self._next_action = self.env.reset(), None
        else:
            self.state, self._next_action = next_state, next_action
        return step, updates

    def _learn(self, step: Transition) -> list[Update]:
        if not math.isfinite(step.reward):
            raise ValueError(f"a reward in state {step.state} is {step.reward}; it must be finite")
        if not self._length:
            self.algorithm.begin_episode()
        updates = self.algorithm.learn(step)
        self.steps += 1
        self._length += 1
        self._earned += step.reward
        if step.terminated or step.truncated:
            self.returns.append(self._earned)
            self.ends.append(self.steps)
            self._earned, self._length = 0.0, 0
        return updates

    def _read_rates(self) -> None:
        """Give the algorithm this episode's epsilon and alpha."""
        self.algorithm.epsilon = self._now(self.epsilon, "epsilon")
        self.algorithm.alpha = None if self.alpha is None else self._now(self.alpha, "alpha")

    def _now(self, rate: Rate, name: str) -> float:
        if not callable(rate):
            return checks.fraction(rate, name)
        episode = len(self.returns)
        return checks.fraction(rate(episode), f"{name}({episode})")


@overload
def train(
    env: Any, kind: type[Control], steps: int | None, episodes: int | None, *args: Any, **kw: Any
) -> Learned: ...
@overload
def train(
    env: Any, kind: type[Prediction], steps: int | None, episodes: int | None, *args: Any, **kw: Any
) -> Predicted: ...
def train(
    env: Any, kind: Kind, steps: int | None, episodes: int | None, *args: Any, **kw: Any
) -> Learned | Predicted:
    """Train for `steps` or for `episodes`, or for STEPS if both are None.

    The other arguments are those of `Learner`. Where epsilon is a number, exploration falls from 1
    to that number over the first half of the run.
    """
    loop = Loop(env, kind, *args, **kw)
    algorithm, stops = loop.algorithm, _run_in_stages(loop, steps, episodes)
    if isinstance(algorithm, Prediction):
        estimates = [ValuesCheckpoint(stop, algorithm.table()) for stop in stops]
        if not algorithm.visits:
            raise ValueError(
                f"{kind.name} made no update in {loop.steps:,} steps, since no episode ended; "
                "give more steps=, or wrap the env in gymnasium.wrappers.TimeLimit"
            )
        return Predicted(algorithm.table(), estimates, loop.returns, loop.ends)
    smallest_type = np.min_scalar_type(-algorithm.available.shape[1])  # 50 policies are kept
    policies = [Checkpoint(stop, algorithm.policy(smallest_type)) for stop in stops]
    return Learned(algorithm.table(), algorithm.policy(), policies, loop.returns, loop.ends)


def _run_in_stages(loop: Loop, steps: int | None, episodes: int | None) -> Iterator[int]:
    """Run the loop, and at each checkpoint yield the number of steps so far."""
    if steps is not None and episodes is not None:
        raise ValueError("give either steps= or episodes=, not both")
    unit, given = ("steps", steps) if episodes is None else ("episodes", episodes)
    total, final_epsilon = checks.count(STEPS if given is None else given, unit), loop.epsilon
    marks = np.unique(np.linspace(0, total, CHECKPOINTS + 1).astype(int)).tolist()
    for start, end in pairwise(marks):
        progress.report("learning", start, total)
        if not callable(final_epsilon):
            loop.epsilon = float(np.interp((start + end) / 2, [0, total / 2], [1, final_epsilon]))
        loop.run(**{unit: end - start})
        loop.algorithm.catch_up()
        yield loop.steps
