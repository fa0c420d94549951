"""One run of a solver or a learner on a world, and many of them over an executor."""

import warnings
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from itertools import islice
from typing import Any, NamedTuple

import gymnasium as gym

import planners
from gridworld_env import World, load_world
from planners.agents.learners import STEPS

LEARNERS = {
    "q_learning": planners.q_learning,
    "sarsa": planners.sarsa,
    "learn_model": planners.learn_model,
}
GRADED = ("regret", "expected_return", "p_goal", "p_pit", "p_timeout", "mean_steps")
RESULTS = ("start_value", "error_bound", *GRADED, "error")
IN_FLIGHT = 1000  # runs handed to the executor at once


class Run(NamedTuple):
    """It carries its world, since workers do not share files."""

    world: World
    settings: dict[str, Any]
    learner: str  # or "solve"
    seed: int | None
    steps: int | None


def env_of(world: World, limit: int | None = None) -> Any:
    return gym.make("BellmanGrid-v0", world=world, max_episode_steps=limit or world.time_limit)


def perform(run: Run) -> dict[str, Any]:
    world = load_world(run.world, **run.settings)
    solution = planners.solve(env_of(world, -1))
    results = {"start_value": solution.start_value, "error_bound": solution.error_bound}
    if run.learner in LEARNERS:
        env = env_of(world)
        learned = LEARNERS[run.learner](env, run.steps or STEPS, seed=run.seed)
        with warnings.catch_warnings(action="ignore"):
            grade = planners.grade(env, learned.policy)
        results |= {name: getattr(grade, name) for name in GRADED}
    return results


def sweep(executor: Executor, runs: Iterable[Run]) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each run's number and results, as it finishes. A failure is a result too."""
    waiting = enumerate(runs)
    pending: dict[Future[Any], int] = {}
    while True:
        for number, run in islice(waiting, IN_FLIGHT - len(pending)):
            pending[executor.submit(perform, run)] = number
        if not pending:
            return
        for future in sorted(
            wait(pending, return_when=FIRST_COMPLETED).done, key=pending.__getitem__
        ):
            error = future.exception()
            yield (
                pending.pop(future),
                {"error": str(error) or repr(error)} if error else future.result(),
            )
