"""Models that are not grids, each as sparse "sas" transitions and rewards."""

from typing import Any

import numpy as np
from scipy import sparse, stats

Arrays = tuple[Any, Any]


def _from_outcomes(prob: Any, target: Any, rewards: Any) -> Arrays:
    """From (states, actions, outcomes) arrays."""
    states, actions, outcomes = target.shape
    first = np.arange(states * actions + 1) * outcomes
    entries = np.broadcast_to(prob, target.shape).flatten(), target.ravel(), first
    matrix = sparse.csr_array(entries, shape=(states * actions, states))
    matrix.sum_duplicates()
    return matrix, rewards


def random_sparse(states: int = 100_000, actions: int = 5, outcomes: int = 8) -> Arrays:
    rng = np.random.default_rng(0)
    prob = rng.dirichlet(np.ones(outcomes), (states, actions))
    return _from_outcomes(prob, rng.integers(states, size=prob.shape), rng.random(prob.shape[:2]))


def queue(places: int = 100_000) -> Arrays:
    """Choose how fast to serve: speed costs, and so does every customer who waits."""
    length, speed = np.arange(places)[:, None], np.array([0.1, 0.3, 0.45, 0.6])
    target = np.clip(length[..., None] + np.array([-1, 0, 1]), 0, places - 1).repeat(4, axis=1)
    prob = np.stack([speed, 0.65 - speed, np.full(4, 0.35)], axis=1)
    return _from_outcomes(prob, target, -np.log1p(length) - 8 * speed**2)


def inventory(shelves: int = 5000, orders: int = 20, most_demand: int = 30) -> Arrays:
    """Order stock at a fixed and a unit cost, then sell it to a Poisson demand."""
    demand = np.arange(most_demand)
    prob = stats.poisson.pmf(demand, 10) / stats.poisson.cdf(most_demand - 1, 10)
    order = 3 * np.arange(orders)
    stock = np.minimum(np.arange(shelves)[:, None] + order, shelves - 1)
    sold = np.minimum(stock[..., None], demand)
    rewards = 4 * sold @ prob - 5 * (order > 0) - 2 * order - 0.02 * stock
    return _from_outcomes(prob, stock[..., None] - sold, rewards)


def dense(states: int = 1000, actions: int = 10) -> Arrays:
    rng = np.random.default_rng(0)
    return rng.dirichlet(np.ones(states), (states, actions)), rng.random((states, actions))
