"""What an RL engineer waits for: steps, frames, grades and learning."""

import io
import time
from collections.abc import Callable
from contextlib import redirect_stderr
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np

import gridworld_env
import planners
from bench.timing import VERSUS, duration, fastest, header, row, versus
from gridworld_env.observations import KINDS

OURS, LAKE = "BellmanGrid-v0", "FrozenLake-v1"


def step_time(env: Any, steps: int = 20_000) -> float:
    """Of random actions, with the resets that they lead to."""
    actions = np.random.default_rng(0).integers(4, size=steps).tolist()
    env.reset(seed=0)

    def walk() -> None:
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()

    return fastest(walk, 9)[0] / steps


def batch_time(envs: Any, steps: int) -> float:
    """For each env's step."""
    batches = list(np.random.default_rng(0).integers(4, size=(steps, envs.num_envs)))
    envs.reset(seed=0)

    def walk() -> None:
        for actions in batches:
            envs.step(actions)

    return float(fastest(walk, 9)[0] / steps / envs.num_envs)


def gymnax_time(count: int, steps: int = 1000) -> float:
    import gymnax
    import jax

    env, settings = gymnax.make("FourRooms-misc")
    step = jax.vmap(env.step, (0, 0, 0, None))
    key = jax.random.key(0)
    states = jax.vmap(env.reset, (0, None))(jax.random.split(key, count), settings)[1]
    inputs = jax.random.split(key, steps), jax.random.randint(key, (steps, count), 0, 4)

    def advance(states: Any, given: Any) -> Any:
        seen, states, reward, *flags = step(
            jax.random.split(given[0], count), states, given[1], settings
        )
        return states, (seen, reward, flags[0])

    scan = jax.jit(lambda: jax.lax.scan(advance, states, inputs))
    return fastest(lambda: jax.block_until_ready(scan()), 9, 10)[0] / steps / count


def frame_time(name: str) -> float:
    """For each pixel."""
    env = gym.make(name, render_mode="rgb_array")
    env.reset(seed=0)
    pixels, spent = np.size(env.render()) / 3, 0.0  # type: ignore[arg-type]
    for action in range(300):
        if any(env.step(action % 4)[2:4]):
            env.reset()
        began = time.perf_counter()
        env.render()
        spent += time.perf_counter() - began
    return spent / 300 / pixels


def stepping() -> None:
    header("Stepping, for each env's step", *VERSUS)
    lake = partial(gym.make, OURS, world="frozenlake")
    versus("One env through `gym.make`", step_time(lake()), "FrozenLake", step_time(gym.make(LAKE)))
    versus("A frame, per pixel", frame_time(OURS), "FrozenLake", frame_time(LAKE))
    many = batch_time(gym.make_vec(OURS, 4096, world="frozenlake"), 300)
    versus("4,096 envs", many, "sync FrozenLake", batch_time(gym.make_vec(LAKE, 4096, "sync"), 5))
    # FourRooms has 13x13 cells and a limit of 500 steps.
    rooms = partial(
        gym.make_vec, OURS, world=gridworld_env.rooms(13, room=6), max_episode_steps=500
    )
    for count in (4096, 64):
        ours = batch_time(rooms(count), 1000)
        versus(f"{count:,} envs", ours, "gymnax FourRooms, compiled scan", gymnax_time(count))


def observations() -> None:
    header("A step with each observation", "Observation", "Map", "One env", "Each of 64 envs")
    for kind in KINDS:
        for world in ("classic", "rooms:2048" if kind in ("index", "position") else "rooms:128"):
            single = step_time(gym.make(OURS, world=world, observation=kind), 3000)
            batch = batch_time(gym.make_vec(OURS, 64, world=world, observation=kind), 100)
            row(kind, world, duration(single), duration(batch))


def learning() -> None:
    header("Grading and learning", *VERSUS)
    env = gym.make(OURS, world="classic")
    policy = planners.solve(env).policy
    seconds, episodes = fastest(lambda: planners.rollout(env, policy, 20_000, seed=0), 3)
    needed = (np.std([sum(episode.rewards) for episode in episodes]) / 0.001) ** 2
    exact = fastest(lambda: planners.grade(env, policy).undiscounted_return, 20)[0]
    versus(
        "`grade` on classic",
        exact,
        f"{needed:,.0f} rollouts, for ±0.001",
        seconds * needed / 20_000,
    )

    ours = fastest(lambda: planners.q_learning(gym.make(OURS, world="frozenlake"), gamma=0.99))[0]
    makers: dict[str, Callable[[], Any]] = {
        "FrozenLake": partial(gym.make, LAKE),
        "our env": partial(gym.make, OURS, world="frozenlake"),
    }
    for name, make in makers.items():
        theirs = _bettermdptools_step(make)
        versus(
            "A step of `q_learning`",
            ours / planners.learners.loop.STEPS,
            f"bettermdptools on {name}",
            theirs,
        )


def _bettermdptools_step(make: Callable[[], Any]) -> float:
    from bettermdptools.algorithms.rl import RL

    def train(env: Any) -> None:
        with redirect_stderr(io.StringIO()):  # its progress bar
            RL(env).q_learning(n_episodes=5000, seed=0)

    counted = gym.wrappers.RecordEpisodeStatistics(make(), buffer_length=5000)
    train(counted)
    return fastest(lambda: train(make()), 3)[0] / sum(counted.length_queue)
