"""Generated models, each as sparse "sas" transitions and rewards."""

from typing import Any

import numpy as np
from scipy import sparse, stats

import gridworld_env
import planners

Arrays = tuple[Any, Any]


def from_outcomes(prob: Any, target: Any, rewards: Any) -> Arrays:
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
    return from_outcomes(prob, rng.integers(states, size=prob.shape), rng.random(prob.shape[:2]))


def queue(places: int = 100_000) -> Arrays:
    """Choose how fast to serve: speed costs, and so does every customer who waits."""
    length, speed = np.arange(places)[:, None], np.array([0.1, 0.3, 0.45, 0.6])
    target = np.clip(length[..., None] + np.array([-1, 0, 1]), 0, places - 1).repeat(4, axis=1)
    prob = np.stack([speed, 0.65 - speed, np.full(4, 0.35)], axis=1)
    return from_outcomes(prob, target, -np.log1p(length) - 8 * speed**2)


def inventory(shelves: int = 5000, orders: int = 20, most_demand: int = 30) -> Arrays:
    """Order stock at a fixed and a unit cost, then sell it to a Poisson demand."""
    demand = np.arange(most_demand)
    prob = stats.poisson.pmf(demand, 10) / stats.poisson.cdf(most_demand - 1, 10)
    order = 3 * np.arange(orders)
    stock = np.minimum(np.arange(shelves)[:, None] + order, shelves - 1)
    sold = np.minimum(stock[..., None], demand)
    rewards = 4 * sold @ prob - 5 * (order > 0) - 2 * order - 0.02 * stock
    return from_outcomes(prob, stock[..., None] - sold, rewards)


def dense(states: int = 1000, actions: int = 10) -> Arrays:
    rng = np.random.default_rng(0)
    return rng.dirichlet(np.ones(states), (states, actions)), rng.random((states, actions))


def ended(prob: Any, target: Any, rewards: Any, ends: Any) -> Arrays:
    """`from_outcomes`, in which the states `ends` absorb."""
    target, rewards = target.copy(), np.broadcast_to(rewards, target.shape[:2]).astype(float)
    target[ends], rewards[ends] = np.arange(len(target))[ends, None, None], 0
    return from_outcomes(prob, target, rewards)


def _of_world(world: gridworld_env.World, **settings: Any) -> Arrays:
    env = gridworld_env.BellmanGridEnv(world, **settings)
    return planners.as_mdp(env).to_arrays(layout="sas")


def ring(states: int = 20_000) -> Arrays:
    """Step either way round, slipping back one time in ten. One state pays."""
    target = (np.arange(states)[:, None, None] + np.array([[1, -1], [-1, 1]])) % states
    return from_outcomes([0.9, 0.1], target, np.eye(states, 1, -states // 3).repeat(2, axis=1))


def shuffled(side: int = 300) -> Arrays:
    """Rooms whose states are numbered at random."""
    transitions, rewards = _of_world(gridworld_env.rooms(side, 3), living_reward=-0.04)
    order = np.random.default_rng(0).permutation(len(rewards))
    rows = (order[:, None] * rewards.shape[1] + np.arange(rewards.shape[1])).ravel()
    return transitions[rows][:, order], rewards[order]


def _endless(side: int, share: float, usual: float, special: float) -> Arrays:
    transitions, _ = _of_world(gridworld_env.load_world(["S" + "." * (side - 1)] * side))
    pays = np.where(np.random.default_rng(0).random(side * side) < share, special, usual)
    return transitions, (transitions @ pays).reshape(side * side, -1)


def coins(side: int = 300) -> Arrays:
    """An open grid with no ending, on which one cell in a thousand pays at every visit."""
    return _endless(side, 0.001, -0.04, 1)


def mud(side: int = 300) -> Arrays:
    """An open grid with no ending, three tenths of which cost ten times as much as the rest."""
    return _endless(side, 0.3, -0.1, -1)


def tandem(places: int = 300) -> Arrays:
    """Two queues in a row. Choose which server works fast, at a cost; waiting costs too."""
    first, second = np.divmod(np.arange(places**2), places)
    passed = (first > 0) & (second < places - 1)
    moves = [first < places - 1, passed, second > 0, 0 * first] * np.c_[[places, 1 - places, -1, 0]]
    speed = np.array([[0.2, 0.2], [0.35, 0.2], [0.2, 0.35], [0.35, 0.35]])
    prob = np.c_[np.full(4, 0.25), speed, 0.75 - speed.sum(axis=1)]
    target = (np.arange(places**2) + moves).T[:, None].repeat(4, axis=1)
    waiting = 0.01 * (first + 2 * second)[:, None]
    return from_outcomes(prob, target, -waiting - 4 * (speed**2).sum(axis=1))


def layered(layers: int = 500, width: int = 200) -> Arrays:
    """A protocol: most steps are free and lead to the next layer; a few cost, and retry this."""
    rng = np.random.default_rng(0)
    shape = (layers * width, 3, 3)
    retries = rng.random(shape) < [0, 0, 0.2]
    layer = np.arange(layers).repeat(width)[:, None, None] + ~retries
    target = layer * width + rng.integers(width, size=shape)
    costs = rng.random(shape[:2]) * (retries.any(axis=2) | (rng.random(shape[:2]) < 0.5))
    return ended(rng.dirichlet(np.ones(3), shape[:2]), target, -costs, slice(-width, None))


def bumps(side: int = 300) -> Arrays:
    """Rooms in which only a bump costs."""
    return _of_world(gridworld_env.rooms(side, 3), living_reward=0, bump_reward=-0.1)
