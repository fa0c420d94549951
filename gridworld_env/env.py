"""The Gymnasium env. `step` does nothing but sample the model that the env exposes."""

from operator import index
from typing import Any

import gymnasium as gym
from gymnasium import spaces

from gridworld_env import checks
from gridworld_env.base import METADATA, GridBase, ResetNeeded
from gridworld_env.maps.loading import WorldSpec
from gridworld_env.moves import Move

DRAWN_AHEAD = 64  # one call to the generator costs as much as a third of a step


class BellmanGridEnv(GridBase, gym.Env[Any, Any]):
    """A grid world with slips, walls, goals and pits, whose transition model is public.

    `gym.make("BellmanGrid-v0", ...)` builds it. The model, and the rules of a slip, are in
    `gridworld_env.dynamics`; `step` only samples that model.

    Args:
        world: Anything that `load_world` takes.
        observation: "index", "position", "onehot" or "image".
        render_mode: "human", "rgb_array", "ansi" or None.
        **settings: The settings of `load_world`, which replace the world's own.

    Raises:
        WorldError: If the map, a setting or a keyword is wrong.

    Example:
        >>> from gridworld_env import Action, BellmanGridEnv
        >>> env = BellmanGridEnv("S.G", slip=0)
        >>> state, info = env.reset()
        >>> env.step(Action.RIGHT)[:3]
        (1, -0.1, False)
        >>> env.P[1][Action.RIGHT]
        [(1.0, 2, 1.0, True)]
    """

    metadata = METADATA
    _UNCOPIED = GridBase._UNCOPIED | {"_views"}

    def __init__(
        self,
        world: WorldSpec = "intro",
        *,
        observation: str = "index",
        render_mode: str | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(world, observation, render_mode, settings)
        self._state: int | None = None
        self._last: tuple[int, int, int] | None = None  # the latest state, action and outcome
        self.observation_space = self._observer.space
        self.action_space = spaces.Discrete(self.world.moves)

    def _attach(self) -> None:
        super()._attach()
        # A memoryview yields plain Python numbers, several times faster than indexing an array.
        self._views: tuple[Any, ...] = tuple(array.data for array in self._model)
        _, self._actions, self._outcomes = self._model.prob.shape

    @property
    def s(self) -> int | None:
        """The current state, which may be assigned, as in toy_text."""
        return self._state

    @s.setter
    def s(self, state: int | None) -> None:
        self._state = None if state is None else checks.whole(state, "s", 0, self._n_states - 1)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Begin an episode.

        Args:
            seed: Seeds the draw of the start, and every slip after it.
            options: `{"start": (row, col)}` begins in that cell. A pool also takes `"level"`.

        Returns:
            The first observation, and an `info` with the keys that `step` gives.

        Raises:
            WorldError: If an option is unknown, or no episode can begin in that cell.
        """
        starts = self._starts_for(options) if options else self._starts
        if seed is not None:
            super().reset(seed=seed)
            self._drawn = []
        state = int(starts.draw(self.np_random))
        self._state, self._last = state, None
        if self.render_mode == "human":
            self._tally = self._tally.next_episode()
            self.render()
        info = {"state": state, "prob": 1.0, "is_success": False}
        if self._is_pool:
            info["level"] = state // self._cells
        return self._observer.one(state), info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Sample one outcome of the action. `info` has its `state`, `prob` and `is_success`."""
        state = self._state
        if state is None:
            raise ResetNeeded("step() was called before reset(); call env.reset() first")
        try:
            move = index(action)
        except TypeError:
            raise self._bad_action(action) from None
        if not 0 <= move < self._actions:
            raise self._bad_action(action)

        prob, next_state, reward, terminated, goal = self._views
        if not self._drawn:
            self._drawn = self.np_random.random(DRAWN_AHEAD).tolist()
        # The outcomes are the move as meant and then each slip. Take the one whose part of
        # [0, 1) holds the draw.
        draw, outcome, k = self._drawn.pop(), (state, move, 0), 0
        while draw >= (probability := prob[outcome]):
            draw -= probability
            k = (k + 1) % self._outcomes  # only rounding can carry it past the last
            outcome = (state, move, k)
        self._last = outcome
        self._state = state = next_state[outcome]
        ended = terminated[outcome]
        if self.render_mode == "human":
            self._tally = self._tally.after(reward[outcome], self.gamma)
            self.render()
        info = {"state": state, "prob": probability, "is_success": ended and goal[state]}
        if self._is_pool:
            info["level"] = state // self._cells
        return self._observer.one(state), reward[outcome], ended, False, info

    @property
    def last_move(self) -> Move | None:
        """The move meant and the move made in the latest step."""
        return self._move(*self._last) if self._last else None

    def render(self) -> Any:
        """Draw the agent and its last move, as `render_mode` says."""
        return self._render(self.s, self.last_move)

    def close(self) -> None:
        """Close the window, if there is one."""
        self._close_window()

    def get_keys_to_action(self) -> dict[tuple[str | int, ...], int]:
        """The keys for `gymnasium.utils.play`: the arrows, and each heading's letter."""
        from gridworld_env.render.window import ARROW_KEYS

        letters = {ord(heading.key): action for action, heading in enumerate(self.world.actions)}
        return {(key,): action for key, action in (letters | ARROW_KEYS).items()}
