"""Any model as a Gymnasium env."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from dataclasses import replace
from types import MappingProxyType
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike

from planners import checks
from planners.adapters.sources import Source, as_mdp, start_probabilities
from planners.array_types import Floats, Ints, Mask
from planners.checks import shown
from planners.models.mdp import MDP
from planners.models.policies import actions_taken

Row = tuple[tuple[float, int, float, bool], ...]


def as_env(source: Source, start: Any = None, *, gamma: float | None = None) -> "ModelEnv":
    """Make a Gymnasium env that samples a model.

    Its observations and actions are the rows and columns of Q. An action that a state lacks acts
    as the first that it has, which leaves every optimal value as it is; `env.action_masks()` and
    `info["action_mask"]` mark the state's own. An episode ends on entering a terminal state, and
    there is no time limit. `render()` gives the name of the state.

    Args:
        source: An `MDP`, a `P` table or an env with `P`.
        start: A state's name, a `(row, col)` on a grid, a dict of names and probabilities, or a
            list or array with a probability for each state. By default, episodes begin as the
            source's do, or else in its first state that is not terminal.
        gamma: The env's discount, in place of the source's own.

    Returns:
        The env. Its model is `env.mdp`, and `env.P` in toy_text's form.

    Raises:
        ValueError: If the source is not a valid model, or `start` fits none of these forms.

    Example:
        >>> import planners
        >>> env = planners.as_env(planners.load_model("robot"), start="low")
        >>> state, info = env.reset(seed=0)
        >>> env.render()
        "state 'low'"
    """
    mdp = as_mdp(source).with_terminations()
    if start is None and mdp.starts is None:
        start = mdp.state_name(int(mdp.kinds.terminal.argmin()))
    return ModelEnv(
        replace(
            mdp,
            gamma=mdp.gamma if gamma is None else checks.fraction(gamma, "gamma"),
            starts=start_probabilities(mdp, start),
            acts_as=mdp.action_of(mdp.state_rows[:-1].astype(int)),
        )
    )


class ModelEnv(gym.Env[int, int]):
    """An env that samples a model, with no time limit. Make one with `as_env`."""

    metadata = {"render_modes": ["ansi"], "render_fps": 3}  # noqa: RUF012

    def __init__(self, mdp: MDP) -> None:
        self._table, self.render_mode = ModelTable(mdp), "ansi"
        self.observation_space: Any = gym.spaces.Discrete(mdp.n_states)
        self.action_space: Any = gym.spaces.Discrete(mdp.n_actions)
        self._start_limits = np.cumsum(self.initial_state_distrib)
        self._row_actions = mdp.slots % mdp.n_actions
        self.s: int | None = None

    @property
    def mdp(self) -> MDP:
        """The model. Each state has only its own actions there."""
        return self._table.mdp

    @property
    def P(self) -> "ModelTable":
        """The model in toy_text's form, with what `step` does for every action."""
        return self._table

    @property
    def gamma(self) -> float | None:
        """The model's discount."""
        return self.mdp.gamma

    @property
    def initial_state_distrib(self) -> Floats:
        """The probability of beginning in each state."""
        return np.array(self.mdp.starts)

    def observation_of(self, states: ArrayLike) -> Any:
        """The observation of each state, which is its number."""
        return np.asarray(states)

    def action_masks(self) -> Mask:
        """The actions that the present state has."""
        mask = np.zeros(self.mdp.n_actions, bool)
        mask[self._actions_of(self._state())] = True
        return mask

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        """Draw the first state of an episode."""
        super().reset(seed=seed)
        if options:
            raise ValueError(f"reset got the options {shown(options)}; pass start= to as_env")
        draw = self.np_random.random() * self._start_limits[-1]
        self.s = int(self._start_limits.searchsorted(draw, side="right"))
        return self.s, self._info()

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        """Draw one of the action's outcomes."""
        mdp, state = self.mdp, self._state()
        if not (type(action) is int and 0 <= action < mdp.n_actions):
            if action not in self.action_space:
                raise ValueError(
                    f"action is {shown(action)}; give a whole number from 0 to {mdp.n_actions - 1}"
                )
            action = int(action)
        draw = self.np_random.random()
        own = self._actions_of(state)
        index = bisect_left(own, action, hi=len(own) - 1)
        row = mdp.state_rows.item(state) + (index if own.item(index) == action else 0)
        for outcome in range(mdp.first.item(row), mdp.first.item(row + 1)):
            if (draw := draw - mdp.prob.item(outcome)) < 0:
                break
        self.s = arrival = mdp.next_state.item(outcome)
        return arrival, mdp.reward.item(outcome), mdp.terminated.item(outcome), False, self._info()

    def render(self) -> Any:
        """The present state's name, as text."""
        return "no episode yet" if self.s is None else self.mdp.place(self.s)

    def _actions_of(self, state: int) -> Ints:
        """The state's own actions, in rising order. One that it lacks acts as the first."""
        rows = self.mdp.state_rows
        return self._row_actions[rows.item(state) : rows.item(state + 1)]

    def _state(self) -> int:
        if self.s is None:
            raise gym.error.ResetNeeded("there is no episode yet; call reset first")
        return self.s

    def _info(self) -> dict[str, Any]:
        return {"action_mask": self.action_masks().view(np.int8)}


class ModelTable(Mapping[int, Mapping[int, Row]]):
    """A read-only view of a model as toy_text's `P`, whose actions count from `first_action`."""

    def __init__(self, mdp: MDP, first_action: int = 0) -> None:
        self.mdp, self._first_action = mdp, first_action

    def __getitem__(self, state: int) -> Mapping[int, Row]:
        if not (isinstance(state, int | np.integer) and 0 <= state < len(self)):
            raise KeyError(state)
        taken = actions_taken(self.mdp, state, np.arange(self.mdp.n_actions)).tolist()
        rows = (tuple(self.mdp.outcomes(int(state), action)) for action in taken)
        return MappingProxyType(dict(enumerate(rows, self._first_action)))

    def __iter__(self) -> Iterator[int]:
        return iter(range(self.mdp.n_states))

    def __len__(self) -> int:
        return self.mdp.n_states
