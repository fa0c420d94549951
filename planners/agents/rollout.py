"""Playing a policy in a real env."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from planners import checks, progress
from planners.models.policies import Policy
from planners.models.wrappers import time_limit

MOST_STEPS = 100_000  # where the env has no time limit, so that a rollout always returns


@dataclass
class Episode:
    """`states` and `observations` are one longer than the rest, as they begin with the start."""

    states: list[int]
    observations: list[Any]
    actions: list[int] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)
    terminated: bool = False
    truncated: bool = False


def discounted_return(rewards: ArrayLike, gamma: float) -> float:
    """r0 + gamma r1 + gamma^2 r2 + ..."""
    paid = np.asarray(rewards, float)
    return float(paid @ checks.share(gamma, "gamma") ** np.arange(len(paid)))


def rollout(env: Any, policy: Any, episodes: int = 1, seed: int | None = None) -> list[Episode]:
    """Play `policy`: any table that `evaluate` takes, or a function of an observation."""
    steps = play(env, policy, episodes, seed)
    return [episode for episode in steps if episode.terminated or episode.truncated]


def play(env: Any, policy: Any, episodes: int, seed: int | None) -> Iterator[Episode]:
    """`rollout`, a step at a time: the episode so far, after its reset and after each step."""
    checks.count(episodes, "episodes")
    if hasattr(env.unwrapped, "num_envs"):
        raise ValueError("rollout plays one env at a time; pass an env from gym.make")
    act, limit = _actor(env, policy, seed)
    bare = env.unwrapped
    for index in range(episodes):
        progress.report("playing episodes", index, episodes)
        seen, _ = env.reset(seed=None if index else seed)
        episode = Episode([int(getattr(bare, "s", seen))], [seen])
        yield episode
        while not (episode.terminated or episode.truncated):
            action = act(len(episode.actions), episode.states[-1], seen)
            seen, reward, terminated, truncated, _ = env.step(action)
            episode.states.append(int(getattr(bare, "s", seen)))
            episode.observations.append(seen)
            episode.actions.append(action)
            episode.rewards.append(float(reward))
            episode.terminated = bool(terminated)
            episode.truncated = bool(truncated) or len(episode.actions) == limit
            yield episode


def _actor(env: Any, policy: Any, seed: int | None) -> tuple[Callable[[int, int, Any], Any], int]:
    """A function of the step, the state and the observation; and the most steps to take."""
    limit = time_limit(env)
    if callable(policy):
        return lambda step, state, seen: policy(seen), limit or MOST_STEPS
    bare = env.unwrapped
    states = len(bare.P) if hasattr(bare, "P") else int(bare.observation_space.n)
    rules = Policy(policy, (states, int(env.action_space.n)))
    if rules.timed:
        limit = min(limit or MOST_STEPS, len(rules.rules))
    # The env gets `seed` too, and its slips must not echo the policy's draws.
    rng = np.random.default_rng(None if seed is None else [checks.count(seed, "seed", 0), 1])

    def act(step: int, state: int, seen: Any) -> int:
        step *= rules.timed
        if rules.rules.ndim == 2:
            return int(rules.rules.item(step, state))
        limits = rules.rules[step, state].cumsum()
        return int(limits.searchsorted(rng.random() * limits[-1], side="right"))

    return act, limit or max(MOST_STEPS, 10 * states)
