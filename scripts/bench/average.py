"""`solve_average` against the solvers that have an average reward, at the same tolerance."""

from collections.abc import Callable
from functools import partial

import numpy as np

import planners
from bench import models, peers
from bench.timing import duration, fastest_of, header, ratio, row

LIMIT = 6  # seconds for one method of one peer
PEERS = ("Storm", "mdpsolver")


def _linear_queue(places: int) -> models.Arrays:
    """Every customer who waits costs the same, so the bias grows by the square of the length."""
    transitions, rewards = models.queue(places)
    return transitions, rewards[0] - np.arange(places)[:, None]


MODELS: dict[str, Callable[[], models.Arrays]] = {
    "queue of 1,000": partial(models.queue, 1000),
    "queue of 100,000": models.queue,
    "queue of 5,000, linear cost": partial(_linear_queue, 5000),
    "inventory of 300, 60 orders": partial(models.inventory, 300, 60, 40),
    "inventory of 1,000": partial(models.inventory, 1000),
    "inventory of 5,000": models.inventory,
}


def _prepare(arrays: models.Arrays) -> Callable[[], planners.AverageSolution]:
    mdp = planners.MDP.from_arrays(*arrays, layout="sas")
    return partial(planners.solve_average, mdp, peers.TOL)


def average() -> None:
    header("Average reward", "Model", "Ours", *PEERS, "Ratio to the fastest")
    for name, build in MODELS.items():
        arrays = build()
        seconds, solution = fastest_of(partial(_prepare, arrays), 7)
        right = np.full(len(solution.bias), solution.gain)
        results = [peers.best_result(peer, (*arrays, None), right, LIMIT) for peer in PEERS]
        best = min((result.seconds for result in results if result), default=LIMIT)
        cells = (
            f"{duration(r.seconds)} ({r.method}, off by {r.error:.0e})" if r else f"over {LIMIT} s"
            for r in results
        )
        row(name, duration(seconds), *cells, ("" if any(results) else ">") + ratio(best / seconds))
