"""Bellman's equation on the model as it was given, so it also checks the packed sweeps."""

from typing import Any

import numpy as np


def backup_outcomes(model: Any, gamma: float, values: Any, q: Any, start: int, stop: int) -> None:
    """Fill `q[action, state]` for the states from `start` to `stop`."""
    actions, first, chances, next_state, reward, terminated = model
    repeated = len(chances) < len(reward)
    for state in range(np.uint64(start), np.uint64(stop)):
        row = state * np.uint64(actions)
        at = np.uint64(first[row])
        offset = at if repeated else np.uint64(0)
        for action in range(np.uint64(actions)):
            end = np.uint64(first[row + action + np.uint64(1)])
            now, later = 0.0 if at < end else -np.inf, 0.0
            while at < end:
                chance, value = chances[at - offset], values[next_state[at]]
                now += chance * reward[at]
                later += chance * (0.0 if terminated[at] else value)
                at += np.uint64(1)
            q[action, state] = now + gamma * later


def backup_rows(
    _: Any, rows: Any, rewards: Any, gamma: float, values: Any, q: Any, start: int, stop: int
) -> None:
    """The same from the CSR matrix and the expected rewards."""
    first, columns, chances = rows
    actions = np.uint64(len(q))
    for state in range(np.uint64(start), np.uint64(stop)):
        for action in range(actions):
            row, later = state * actions + action, 0.0
            for at in range(np.uint64(first[row]), np.uint64(first[row + np.uint64(1)])):
                later += chances[at] * values[columns[at]]
            q[action, state] = rewards[state, action] + gamma * later
