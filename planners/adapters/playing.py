"""Envs that are played: one made from a model, and any env as a tabular learner sees it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from planners import checks
from planners.adapters.actors import Actor, actor_for
from planners.adapters.agents import Reader, one_agent
from planners.adapters.sources import Source, as_mdp, start_probabilities
from planners.adapters.spaces import discrete_spaces, is_vector
from planners.adapters.wrappers import Layers, layers_of
from planners.checks import ModelError, shown
from planners.models.mdp import MDP

if TYPE_CHECKING:
    from planners.adapters.env import ModelEnv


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
    from planners.adapters.env import ModelEnv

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


def an_env(env: Any, caller: str) -> Any:
    """`env`, after a check that it is an env or a vector env. `caller` is named in the error."""
    if not hasattr(env, "unwrapped"):
        raise ValueError(f"{caller} needs an env, not {shown(env)}; as_env makes one of a model")
    return env


def one_env(env: Any, caller: str) -> Any:
    """`env`, after a check that it is a single Gymnasium env."""
    layers_of(an_env(env, caller))  # raises an error for another library's envs
    if is_vector(env):
        raise ValueError(f"{caller} takes one env at a time; pass an env from gym.make")
    return env


class NumberedEnv:
    """An env whose observations and actions are the rows and columns of a table.

    Attributes:
        available: (observations, actions): the actions that a learner should try.
    """

    def __init__(self, env: Any) -> None:
        numbering, actions = discrete_spaces(one_env(env, "a learner").observation_space, env)
        self._env, self.layers, self.first_action = env, Layers(env), actions.start
        is_its_own_number = numbering.scalar and numbering.starts == (0,)
        self._number: Callable[[Any], int] = int if is_its_own_number else numbering.number
        self._seen: Any = None
        self.available = np.ones((numbering.size, len(actions)), bool)
        mdp = getattr(self.layers.owner, "mdp", None)  # only a model from `as_env` lacks actions
        if isinstance(mdp, MDP) and actions == range(mdp.n_actions):
            reader = Reader(self.layers, mdp=mdp)
            assert reader.observer
            if not reader.observer.renumbers:
                self.available = mdp.available
                return
            with suppress(ModelError):  # under a frame stack, every action is left open
                seen = reader.observer.numbers[reader.reached]
                self.available[seen] = False
                np.logical_or.at(self.available, seen, mdp.available[reader.reached])

    def reset(self, seed: int | None = None) -> int:
        """Begin an episode, and return the number of its first observation."""
        self._seen, _ = self._env.reset(seed=seed)
        return self._number(self._seen)

    def step(self, action: int) -> tuple[int, Any, bool, bool, dict[str, Any]]:
        """Gymnasium's `step`, with the action and the observation counted from 0."""
        self._seen, reward, terminated, truncated, info = self._env.step(action + self.first_action)
        return self._number(self._seen), reward, terminated, truncated, info

    def actor(
        self, policy: Any = None, probs: Any = None, seed: int | None = None
    ) -> Callable[[int], int]:
        """An agent in any form, as a function from the latest observation's number to an action."""
        actor = actor_for(self.layers, *one_agent(policy, probs, None), seed)
        if actor.steps:
            raise ValueError("the policy has a rule for each step; give one rule for all steps")
        return partial(self._act, actor)

    def _act(self, actor: Actor, number: int) -> int:
        return int(actor.act(0, actor.state(self._seen), self._seen)) - self.first_action
