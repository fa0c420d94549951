"""What a command works on."""

from typing import Any

import gymnasium as gym

from gridworld_env import World


def env_of(world: World, limit: int | None = None) -> Any:
    return gym.make("BellmanGrid-v0", world=world, max_episode_steps=limit or world.time_limit)
