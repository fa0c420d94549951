"""The ids that `gym.make` and `gym.make_vec` know."""

import gymnasium as gym

from gridworld_env.base import MAX_EPISODE_STEPS
from gridworld_env.probe import TIME_LIMIT

ONE_WORLD = "env:BellmanGridEnv", "vector:BellmanGridVectorEnv"
POOL = "levels:BellmanGridLevelsEnv", "levels:BellmanGridLevelsVectorEnv"
CONTINUOUS = "probe:ContinuousProbeEnv", "probe:continuous_probes"
PROBE = {"world": "probe", "observation": "index"}


def register_envs() -> None:
    """Register every env. Importing the package calls this."""
    for name, (single, vector), limit, keywords in (
        ("BellmanGrid-v0", ONE_WORLD, MAX_EPISODE_STEPS, {}),
        ("BellmanGridOneHot-v0", ONE_WORLD, MAX_EPISODE_STEPS, {"observation": "onehot"}),
        ("BellmanGridLevels-v0", POOL, MAX_EPISODE_STEPS, {}),
        ("BellmanGridProbe-v0", ONE_WORLD, TIME_LIMIT, PROBE),
        ("BellmanGridProbeOneHot-v0", ONE_WORLD, TIME_LIMIT, PROBE | {"observation": "onehot"}),
        ("BellmanGridProbeContinuous-v0", CONTINUOUS, TIME_LIMIT, {}),
    ):
        # The envs check their own order of calls and pass check_env, so they need neither wrapper.
        gym.register(
            name,
            entry_point=f"gridworld_env.{single}",
            vector_entry_point=f"gridworld_env.{vector}",
            max_episode_steps=limit,
            order_enforce=False,
            disable_env_checker=True,
            kwargs=keywords,
        )
