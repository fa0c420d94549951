"""Shorthands, and answers worked out apart from the planners."""

from itertools import product

import gymnasium as gym
import numpy as np
from scipy import optimize, sparse

import gridworld_env  # noqa: F401  registers the env

TAXI, CLIFF = (
    max(name for name in gym.registry if name.startswith(f"{kind}-v"))
    for kind in ("Taxi", "CliffWalking")
)


def make(world="intro", **keywords):
    return gym.make("BellmanGrid-v0", world=world, **keywords)


def table(text):
    """Values written as rows with / between them; a wall is worth 0."""
    return np.array([float(word.replace("#", "0")) for word in text.replace("/", " ").split()])


def chain_of(P, policy):
    size = len(P)
    moves, rewards = np.zeros((size, size)), np.zeros(size)
    for state, action in enumerate(policy):
        for prob, arrival, reward, ended in P[state][action]:
            rewards[state] += prob * reward
            moves[state, arrival] += 0 if ended else prob
    return moves, rewards


def total_reward(P, policy, gamma):
    """A policy's values by dense algebra: inf where it earns for ever, NaN where they cancel."""
    moves, rewards = chain_of(P, policy)
    size = len(P)
    if gamma < 1:
        return np.linalg.solve(np.eye(size) - gamma * moves, rewards)
    reach = np.linalg.matrix_power(np.eye(size) + (moves > 0), size) > 0
    leaks = moves.sum(axis=1) < 1 - 1e-9
    recurrent = (reach <= reach.T).all(axis=1) & ~(reach & leaks).any(axis=1)
    values = np.zeros(size)
    if (passing := ~recurrent).any():
        inner = moves[np.ix_(passing, passing)]
        values[passing] = np.linalg.solve(np.eye(len(inner)) - inner, rewards[passing])
    limit = np.linalg.matrix_power((np.eye(size) + moves) / 2, 1 << 14)
    gain = limit @ rewards
    paying = recurrent & (reach @ (np.abs(rewards) > 1e-12))
    for marked, value in (
        (gain < -1e-7, -np.inf),
        (abs(gain) <= 1e-7, np.nan),
        (gain > 1e-7, np.inf),
    ):
        values[reach @ (paying & marked)] = value
    return values


def every_policy(P, gamma):
    """(policies, states): the values of each deterministic policy."""
    return np.array([total_reward(P, policy, gamma) for policy in product(*P.values())])


def by_linear_programming(transitions, rewards, gamma):
    """The least values that no backup raises, from "sas" arrays."""
    states, actions = rewards.shape
    own = sparse.kron(sparse.eye(states), np.ones((actions, 1)))
    rows = gamma * sparse.csr_array(transitions.reshape(states * actions, states)) - own
    return optimize.linprog(np.ones(states), rows, -rewards.ravel(), bounds=(None, None)).x


def by_sweeping(env, sweeps):
    model, values = env.unwrapped.model, np.zeros(env.unwrapped.world.size)
    for _ in range(sweeps):
        later = env.unwrapped.gamma * values[model.next_state] * ~model.terminated
        values = (model.prob * (model.reward + later)).sum(axis=2).max(axis=1)
    return values
