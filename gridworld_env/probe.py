"""The probe: a small env on which each common bug of a trainer leads to very different values.

The world is `maps/worlds/probe.toml`. This module adds the form with continuous actions.

An episode has one of two starts. The long episode is always truncated at the time limit, and the
short one always terminates. The action matters in only two states, which are called the choices:
one is early in the long episode, and the other is in the short one.
"""

from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from numpy.typing import ArrayLike, NDArray

from gridworld_env import checks
from gridworld_env.env import BellmanGridEnv
from gridworld_env.table import TransitionTable

TIME_LIMIT = 11  # steps; the long episode crosses the end of a rollout of 5 or 10 steps
LOW, HIGH = np.array([-2.0, 0.0]), np.array([2.0, 1.0])  # the area is 4, like that of [-1, 1]^2
# The state of each choice, with its best move and the continuous action that is sure to make it.
CHOICES = {4: (2, (1.1, 0.25)), 14: (3, (-1.0, 0.775))}
SPREAD = 0.3 * (HIGH - LOW)  # of the bell curve around a best action


class ContinuousProbeEnv(BellmanGridEnv):
    """The probe with a `Box` action of two numbers, for SAC, TD3 and DDPG.

    An action sets the probabilities of the four moves, and `P` is the model of those moves. Each
    of the two choices has one best action, inside the box. The probability of the best move falls
    from 1 along a bell curve around that action. An action outside the box is clipped.

    Args:
        observation: "onehot", "position", "image" or "index".
        render_mode: "human", "rgb_array", "ansi" or None.
        gamma: The discount, if it is not the probe's 0.9.
    """

    P: TransitionTable  # declares to the planners that this class's `step` still follows it

    def __init__(
        self, observation: str = "onehot", render_mode: str | None = None, gamma: float = 0.9
    ) -> None:
        super().__init__("probe", observation=observation, render_mode=render_mode, gamma=gamma)
        self.action_space = spaces.Box(LOW.astype(np.float32), HIGH.astype(np.float32))

    def move_probabilities(self, states: ArrayLike, actions: ArrayLike) -> NDArray[np.float64]:
        """The probability of each move, when each action is taken in its state.

        Args:
            states: An array of shape (n,).
            actions: An array of shape (n, 2).

        Returns:
            An array of shape (n, 4), whose columns are the actions of `P`.
        """
        moves, clipped = self.world.moves, np.clip(np.asarray(actions, float), LOW, HIGH)
        probabilities = np.full((len(clipped), moves), 1 / moves)
        for state, (best_move, best_action) in CHOICES.items():
            here = np.asarray(states) == state
            hit = np.exp(-0.5 * np.sum(((clipped[here] - best_action) / SPREAD) ** 2, axis=1))
            probabilities[here] = (1 - hit[:, None]) / (moves - 1)
            probabilities[here, best_move] = hit
        return probabilities

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Draw a move from `move_probabilities`, and make it."""
        numbers = np.asarray(action)
        if numbers.shape != LOW.shape or numbers.dtype.kind not in "fiu" or np.isnan(numbers).any():
            raise ValueError(
                f"action is {checks.shown(action)}; give two numbers in {self.action_space}"
            )
        if self.s not in CHOICES:
            return super().step(0)  # every move does the same here
        probabilities = self.move_probabilities([self.s], [numbers])[0]
        return super().step(self.np_random.choice(len(probabilities), p=probabilities))


def continuous_probes(
    num_envs: int = 1, autoreset_mode: AutoresetMode | str = "NextStep", **keywords: Any
) -> SyncVectorEnv:
    """What `gym.make_vec` builds for the continuous probe. It has no faster vector form."""
    make = partial(gym.make, "BellmanGridProbeContinuous-v0", **keywords)
    return SyncVectorEnv([make] * num_envs, autoreset_mode=autoreset_mode)
