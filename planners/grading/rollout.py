"""Playing an agent in a real env."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from planners import checks, progress
from planners.adapters.agents import one_agent
from planners.adapters.layers import Layers
from planners.adapters.playing import actor_for, one_env

# Where the env has no time limit, this one makes sure that a rollout returns.
MOST_STEPS = 100_000


@dataclass
class Episode:
    """What happened in one episode.

    Attributes:
        states: The number of each state, beginning with the start, so there is one more than there
            are actions. Each is None if a function plays an env that does not tell its state.
        observations: What the agent saw in each of those states.
        actions: The action of each step, as the env took it.
        rewards: The reward of each step.
        terminated: Whether the episode reached a terminal state.
        truncated: Whether a time limit cut it off.
    """

    states: list[Any]
    observations: list[Any]
    actions: list[int] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)
    terminated: bool = False
    truncated: bool = False


def discounted_return(rewards: ArrayLike, gamma: float) -> float:
    """Add up the rewards of an episode with a discount::

        r[0] + gamma r[1] + gamma^2 r[2] + ...

    Args:
        rewards: The reward of each step, in order.
        gamma: The discount, from 0 to 1.

    Returns:
        The discounted sum.

    Raises:
        ValueError: If `gamma` is outside that range.

    Example:
        >>> import planners
        >>> planners.discounted_return([0, 0, 8], gamma=0.5)
        2.0
    """
    paid = np.asarray(rewards, float)
    return float(paid @ checks.fraction(gamma, "gamma") ** np.arange(len(paid)))


def rollout(
    env: Any,
    policy: Any = None,
    episodes: int = 1,
    seed: int | None = None,
    *,
    probs: Any = None,
    q: Any = None,
    batched: bool = False,
    horizon: int | None = None,
) -> list[Episode]:
    """Play an agent in an env, through `reset` and `step`.

    The env needs no model, and a function may sample. If the env has no time limit, an episode is
    truncated after 100,000 steps, or ten for each state if that is more.

    Args:
        env: A single Gymnasium env.
        policy: An action for each state, as an array, a dict or a function of the observation.
        episodes: How many to play.
        seed: Seeds the env's first reset, and the draws from `probs`.
        probs: In place of `policy`, the probability of each action.
        q: In place of `policy`, the value of each action. The first of the best is taken.
        batched: Whether the function takes a batch of observations. It is given batches of one.
        horizon: The number of steps after which to truncate an episode. A policy with a rule for
            each step brings its own.

    Returns:
        The episodes, in order.

    Raises:
        ValueError: If the agent fits no accepted form, or has no valid action where it needs one.

    Example:
        >>> import gymnasium as gym, gridworld_env, planners
        >>> env = gym.make("BellmanGrid-v0", world="S.G", slip=0)
        >>> episode = planners.rollout(env, planners.solve(env).policy)[0]
        >>> episode.states, episode.rewards, episode.terminated
        ([0, 1, 2], [-0.1, 1.0], True)
    """
    name, agent = one_agent(policy, probs, q)
    steps = play(env, agent, episodes, seed, name, batched, horizon)
    return [episode for episode in steps if episode.terminated or episode.truncated]


def play(
    env: Any,
    agent: Any,
    episodes: int,
    seed: Any,
    name: str = "policy",
    batched: bool = False,
    horizon: int | None = None,
) -> Iterator[Episode]:
    """`rollout`, a step at a time: the episode so far, after its reset and after each step."""
    checks.count(episodes, "episodes")
    seed = None if seed is None else checks.count(seed, "seed", 0)
    horizon = None if horizon is None else checks.count(horizon, "horizon")
    layers = Layers(one_env(env, "rollout"))
    actor = actor_for(layers, name, agent, seed, batched, horizon)
    longest = max(MOST_STEPS, 10 * actor.reader.mdp.n_states if actor.reader else 0)
    limit = min(filter(None, [layers.time_limit, actor.steps, horizon]), default=longest)
    act, state_of, step = actor.act, actor.state, env.step
    for index in range(episodes):
        progress.report("playing episodes", index, episodes)
        seen, _ = env.reset(seed=None if index else seed)
        states, observations = [state := state_of(seen)], [seen]
        actions: list[int] = []
        rewards: list[float] = []
        episode = Episode(states, observations, actions, rewards)
        for steps in range(limit):
            yield episode
            seen, reward, terminated, truncated, _ = step(action := act(steps, state, seen))
            states.append(state := state_of(seen))
            observations.append(seen)
            actions.append(action)
            rewards.append(float(reward))
            if terminated or truncated:
                break
        episode.terminated = bool(terminated)
        episode.truncated = bool(truncated) or len(actions) == limit
        yield episode
