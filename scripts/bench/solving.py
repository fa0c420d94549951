"""`solve` against the other solvers, on the same models and at the same tolerance."""

import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import product
from statistics import geometric_mean, median
from typing import Any

import gymnasium as gym
import numpy as np

import gridworld_env
import planners
from bench import families, games, models, peers
from bench.timing import VERSUS, duration, fastest, fastest_of, header, ratio, row, versus

LIMIT = 6  # seconds for one method of one peer
GAMMAS = (0.9, 0.99, 0.999, 1.0)


def _compare(name: str, make: Callable[[], Any], gamma: float) -> float:
    planners.solve(make(), gamma)  # compile, as QuantEcon does
    seconds, solution = fastest_of(lambda: partial(planners.solve, make(), gamma, peers.TOL), 7)
    model: Any = (*solution.mdp.to_arrays(layout="sas"), gamma)
    cells, best = [], float(LIMIT)
    for peer in peers.PEERS:
        limit = min(LIMIT, 2 * best + 1)  # one that has lost is not waited for
        result = peers.best_result(peer, model, solution.values, limit)
        if result:
            cells.append(f"{duration(result.seconds)} ({result.method}, off by {result.error:.0e})")
            best = min(best, result.seconds)
        else:
            cells.append("refuses" if gamma == 1 and peer != "Storm" else f"over {duration(limit)}")
    row(
        name,
        gamma,
        duration(seconds),
        *cells,
        (">" if best == LIMIT else "") + ratio(best / seconds),
    )
    return best / seconds


def _heading(title: str) -> None:
    header(title, "Model", "gamma", "Ours", *peers.PEERS, "Ratio to the fastest")


def grids(side: int = 300, seed: int = 11) -> None:
    _heading(f"Solving {side}x{side} grids")
    worlds = {
        "open field": gridworld_env.scatter(side, seed, walls=0, pits=0),
        "rooms": gridworld_env.rooms(side, seed),
        "maze": gridworld_env.maze(side, seed),
        "scattered pits": gridworld_env.scatter(side, seed, walls=0.2, pits=0.02),
        "dense rubble": gridworld_env.scatter(side, seed, walls=0.35, pits=0.005),
    }
    ratios = []
    for name, world in worlds.items():
        make = partial(gym.make, "BellmanGrid-v0", world=world, living_reward=-0.04)
        ratios += [_compare(name, make, gamma) for gamma in GAMMAS]
    _summary(ratios)


def _summary(ratios: list[float]) -> None:
    print(f"\nLeast {ratio(min(ratios))}; geometric mean {ratio(geometric_mean(ratios))}.")


def _generated(title: str, cases: Mapping[Any, Sequence[float]]) -> None:
    _heading(title)
    ratios = []
    for build, gammas in cases.items():
        make = partial(planners.MDP.from_arrays, *build(), layout="sas")
        ratios += [_compare(build.__name__.replace("_", " "), make, gamma) for gamma in gammas]
    _summary(ratios)


def others() -> None:
    builds = models.random_sparse, models.queue, models.inventory, models.dense
    _generated("Models that mix fast, or lie in a band", dict.fromkeys(builds, (0.9, 0.99)))


def slow() -> None:
    endless = models.ring, models.coins, models.mud, models.tandem
    ending = models.shuffled, models.layered, models.bumps
    cases = dict.fromkeys(endless, (0.99, 0.999)) | dict.fromkeys(ending, (0.99, 1.0))
    _generated("Models in which news travels slowly", cases)


def fields() -> None:
    ending = families.cube, families.roads, families.seasons, families.racetrack
    endless = families.replacement, families.three_queues, families.line, families.garnet
    more = (
        families.islands,
        families.savings,
        families.epidemic,
        families.switches,
        families.battery,
    )
    cases = dict.fromkeys((*ending, families.tree, families.hill), (1.0,))
    _generated("Models from other fields", dict(cases | dict.fromkeys(endless + more, (0.99,))))


def puzzles() -> None:
    cases = dict.fromkeys((games.pancakes, games.pursuit, games.pig), 1.0)
    cases |= dict.fromkeys((games.forest, games.dams, games.bandit, games.pendulum), 0.99)
    cases |= {games.web: 0.95, games.option: 0.999, games.admission: 0.999}
    _generated("Games and decisions", {build: [gamma] for build, gamma in cases.items()})


def calls(side: int = 316) -> None:
    header(f"Other calls, on {side}x{side} rooms", *VERSUS)
    make = partial(gym.make, "BellmanGrid-v0", world=gridworld_env.rooms(side, 11))
    solving, solution = fastest_of(lambda: partial(planners.solve, make()), 7)
    uniform = np.full(solution.q.shape, 0.25)
    jobs: dict[str, Callable[[Any], Any]] = {
        "`evaluate`": lambda env: planners.evaluate(env, solution.policy),
        "`evaluate`, uniform policy": lambda env: planners.evaluate(env, uniform),
        "`occupancy`": lambda env: planners.occupancy(env, solution.policy),
        "a first regret": lambda env: planners.grade(env, solution.policy).regret,
    }
    for name, job in jobs.items():
        seconds = fastest_of(lambda job=job: partial(job, make()))[0]  # type: ignore[misc]
        row(
            name, duration(seconds), "`solve`", duration(solving), f"{seconds / solving:.1f} solves"
        )

    pits = gridworld_env.scatter(side, 11, walls=0, pits=0.1)
    seconds = fastest(partial(planners.solve, make(world=pits, living_reward=0), 1), 2, 9)[0]
    name = "`solve`, 10% pits and free waiting"
    row(name, duration(seconds), "`solve`", duration(solving), f"{seconds / solving:.0f} solves")


def textbook() -> None:
    header("`value_iteration` on rooms, gamma 0.99", *VERSUS)
    planners.solve(gridworld_env.BellmanGridEnv("rooms:50"))  # loads numba, as QuantEcon does
    for side in (4, 10, 32, 64, 100, 316):
        env = gridworld_env.BellmanGridEnv(gridworld_env.rooms(side, 11))
        seconds, solution = fastest(partial(planners.value_iteration, env, 0.99), 7)
        transitions, rewards = solution.mdp.to_arrays(layout="sas")
        theirs = dict(peers.quantecon(transitions, rewards, 0.99))["vi"]
        versus(f"{side * side:,} states", seconds, "QuantEcon's", fastest_of(theirs, 7)[0])


def busy() -> None:
    header("With the other core busy, gamma 0.99", "Model", "Idle", "Busy", "Multiple")
    for build in (models.shuffled, models.coins, models.tandem, models.random_sparse, models.dense):
        make = partial(planners.MDP.from_arrays, *build(), layout="sas")

        def seconds(make: Callable[[], Any] = make) -> float:
            return median(fastest(partial(planners.solve, make(), 0.99), 1)[0] for _ in range(5))

        idle = seconds()
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as rival:
            try:
                shared = seconds()
            finally:
                rival.kill()
        row(
            build.__name__.replace("_", " "), duration(idle), duration(shared), ratio(shared / idle)
        )


def small() -> None:
    header("Small models, from P to a policy, gamma 0.99", *VERSUS)
    taxi = "Taxi-v4" if "Taxi-v4" in gym.registry else "Taxi-v3"
    for name in ("FrozenLake-v1", "FrozenLake8x8-v1", taxi):
        table = gym.make(name).unwrapped.P  # type: ignore[attr-defined]
        ours, solution = fastest(partial(planners.solve, table, 0.99), 50)
        for peer, job in _small_peers(table, 0.99).items():
            with warnings.catch_warnings(action="ignore"):
                theirs, values = fastest(job, 20, 1)
            error = np.abs(values[: len(table)] - solution.values).max()
            versus(name, ours, f"{peer} (off by {error:.0e})", theirs)


def _small_peers(table: Any, gamma: float) -> dict[str, Callable[[], Any]]:
    from bettermdptools.algorithms.planner import Planner
    from mdptoolbox import mdp

    def better(method: str) -> Any:
        solve = getattr(Planner(table), method)
        return solve(gamma, 5000, theta=peers.TOL * (1 - gamma), dtype=np.float64)[0]

    def toolbox(method: str, **options: float) -> Any:
        size, actions = len(table), len(table[0])
        moves, rewards = np.zeros((actions, size + 1, size + 1)), np.zeros((size + 1, actions))
        moves[:, size, size] = 1
        for state, menu in table.items():
            for action, outcomes in menu.items():
                for prob, arrival, reward, ended in outcomes:
                    moves[action, state, size if ended else arrival] += prob
                    rewards[state, action] += prob * reward
        solver = getattr(mdp, method)(moves, rewards, gamma, **options)
        solver.run()
        return np.array(solver.V)

    return {
        "bettermdptools VI": partial(better, "value_iteration"),
        "bettermdptools vectorised VI": partial(better, "value_iteration_vectorized"),
        "pymdptoolbox VI": partial(toolbox, "ValueIteration", epsilon=peers.TOL),
        "pymdptoolbox PI": partial(toolbox, "PolicyIteration"),
    }


def first_call() -> None:
    header("The first solve in a process", "World", "Compile cache", "Time")
    program = (
        "import sys, time, gridworld_env, planners; "
        "env = gridworld_env.BellmanGridEnv(sys.argv[1]); "
        "began = time.perf_counter(); planners.solve(env); print(time.perf_counter() - began)"
    )
    runs = (
        ("rooms:13", "unused"),
        ("rooms:44", "unused"),
        ("rooms:320", "empty"),
        ("rooms:320", "filled"),
    )
    with tempfile.TemporaryDirectory() as cache:
        for world, state in runs:
            settings = os.environ | {"NUMBA_CACHE_DIR": cache}
            seconds = subprocess.check_output([sys.executable, "-c", program, world], env=settings)
            row(world, state, duration(float(seconds)))


def hard() -> None:
    from gymnasium.envs.toy_text.frozen_lake import generate_random_map

    header("Models in which waiting is free", "Maps", "gamma", "Certified", "Slowest")

    def lake(size: int, share: float, seed: int) -> Any:
        return gym.make("FrozenLake-v1", desc=generate_random_map(size, 1 - share, seed))

    def pitted(size: int, share: float, seed: int) -> Any:
        rows = np.where(np.random.default_rng(seed).random((size, size)) < share, "P", ".")
        rows[0, 0], rows[-1, -1] = "S", "G"
        return gym.make("BellmanGrid-v0", world=rows, living_reward=0)

    for title, make, shares, gamma in (
        ("FrozenLake, 5% to 20% holes", lake, (0.05, 0.07, 0.1, 0.15, 0.2), 1.0),
        ("FrozenLake, 5% to 20% holes", lake, (0.05, 0.07, 0.1, 0.15, 0.2), 0.999999),
        ("ours, 5% to 30% pits, no living reward", pitted, (0.05, 0.1, 0.15, 0.2, 0.3), 1.0),
    ):
        times, cases = [], list(product((24, 40, 64), shares, range(100, 108)))
        for case in cases:
            with suppress(planners.NotConverged):
                times.append(fastest(partial(planners.solve, make(*case), gamma), 1)[0])
        row(title, gamma, f"{len(times)} of {len(cases)}", duration(max(times)))
