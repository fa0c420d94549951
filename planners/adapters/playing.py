"""Playing a real env: an agent in any form as an actor, and the env as a learner sees it."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import product
from types import SimpleNamespace
from typing import Any

import numpy as np

from planners.adapters.agents import Reader, one_agent
from planners.adapters.asking import Question
from planners.adapters.layers import Layers, Numbering, actions_of, is_vector, layers_of
from planners.adapters.recognition import Recogniser
from planners.adapters.sources import model_of
from planners.array_types import Floats
from planners.checks import ModelError, shown
from planners.models.mdp import MDP
from planners.models.named import SUM_TOLERANCE
from planners.models.policies import Policy
from planners.models.tables import from_table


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
        numbering, actions = _discrete_spaces(one_env(env, "a learner").observation_space, env)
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

    def _act(self, actor: "Actor", number: int) -> int:
        return int(actor.act(0, actor.state(self._seen), self._seen)) - self.first_action


def actor_for(
    env: Layers, name: str, agent: Any, seed: int | None, batched: bool = False, horizon: Any = None
) -> "Actor":
    """The actor for the agent that was given as the keyword `name`."""
    # The env gets `seed` too, and its slips must not repeat the agent's draws.
    rng = np.random.default_rng(None if seed is None else [seed, 1])
    reader = None
    if env.actions == actions_of(env.owner):
        with suppress(ModelError):  # playing needs only the states, so any wrapper will do
            reader = Reader(env, mdp=model_of(env))
    if callable(agent):
        return FunctionActor(env, reader, rng, name, agent, batched)
    reader = reader or _reader_by_spaces(env)
    return TableActor(env, reader, rng, reader.policy(horizon=horizon, **{name: agent}))


class Actor:
    """Tells the state of an env that is being played, and picks an action there.

    Attributes:
        reader: Knows the env's states. It is None if a function plays an env with no model.
        steps: The number of steps for which the agent has actions, if it has a rule for each.
    """

    steps: int | None = None

    def __init__(self, env: Layers, reader: Reader | None, rng: np.random.Generator) -> None:
        self.reader, self._rng = reader, rng
        self._numbering = Numbering.of(env.all[0].observation_space)
        self._holder: Any = None  # the layer whose `s` is the number of the state, as in toy_text
        if reader and (observer := reader.observer):
            base, by_number = observer.base, Numbering((reader.mdp.n_states,), (0,), scalar=True)
            if hasattr(base, "observation_of") or Numbering.of(base.observation_space) == by_number:
                self._holder = base
            if observer.renumbers:
                self._numbering = None

    def state(self, seen: Any) -> Any:
        """The number of the state whose observation the env has just given, if that is known."""
        if (state := getattr(self._holder, "s", None)) is not None:
            return int(state)
        return self._numbering.number(seen) if self._numbering else None

    def act(self, step: int, state: Any, seen: Any) -> Any:
        """The env's action after `step` steps, in this state, which has this observation."""
        raise NotImplementedError

    def _draw(self, probabilities: Floats) -> int:
        limits = probabilities.cumsum()
        return int(limits.searchsorted(self._rng.random() * limits[-1], side="right"))


class TableActor(Actor):
    """Follows an array or a dict."""

    reader: Reader

    def __init__(self, env: Layers, reader: Reader, rng: Any, policy: Policy) -> None:
        super().__init__(env, reader, rng)
        self._policy, self._first = policy, env.actions.start if env.actions else 0
        self.steps = len(self._policy.rules) if self._policy.timed else None
        self._actions: dict[int, int] = {}  # those met so far that depend only on the state
        self._recogniser: Recogniser | None = None

    def state(self, seen: Any) -> int:
        """The number of the state whose observation the env has just given."""
        state, numbering = getattr(self._holder, "s", None), self._numbering
        if state is None:
            return numbering.number(seen) if numbering else self._recognised(seen)
        # A wrapper with its own `step` could renumber the observations unnoticed.
        if numbering and seen is not state and numbering.number(seen) != state:
            raise ValueError(
                f"a wrapper shows {self.reader.mdp.place(state)} as {shown(seen)}, so a table is "
                "ambiguous; pass a function of the observation"
            )
        return int(state)

    def act(self, step: int, state: int, seen: Any) -> int:
        """The table's action, or one drawn from its probabilities."""
        if (action := self._actions.get(state)) is not None:
            return action
        if self._policy.blank[state] and not self.steps:
            place = self.reader.mdp.place(state)
            raise ValueError(f"the agent has no proper action for {place}; give it one")
        rule = self._policy.rule(step)
        if rule.ndim == 2:
            return self._first + self._draw(rule[state])
        action = self._first + int(rule[state])
        if not self.steps:
            self._actions[state] = action
        return action

    def _recognised(self, seen: Any) -> int:
        assert self.reader.observer
        self._recogniser = self._recogniser or Recogniser(self.reader.observer, self.reader.reached)
        if (state := int(self._recogniser.states([seen], 1)[0])) < 0:
            raise ValueError(
                f"no state of P has the observation {shown(seen)}; pass a function, not a table"
            )
        return state


class FunctionActor(Actor):
    """Asks a function of the observation."""

    def __init__(
        self, env: Layers, reader: Any, rng: Any, name: str, function: Any, batched: bool
    ) -> None:
        super().__init__(env, reader, rng)
        self._function, actions = function, env.actions
        if actions is None and (name != "policy" or batched):
            space = env.all[0].action_space
            raise ValueError(f"the actions are {space}; pass a function that gives one")
        self._question = Question(function, name, actions, batched) if actions else None

    def act(self, step: int, state: Any, seen: Any) -> Any:
        """The function's action, its best one, or one drawn from its probabilities."""
        if (question := self._question) is None:  # the actions are not discrete
            return self._function(seen)
        name, actions, answer = question.name, question.actions, question.answer(seen)
        if name == "policy" and float(answer[0]).is_integer() and int(answer[0]) in actions:
            return int(answer[0])
        answer = np.asarray(answer)
        if name == "q" and not np.isnan(answer).any():
            has = self.reader.mdp.available[state] if self.reader and state is not None else True
            return actions[np.where(has, answer, -np.inf).argmax()]
        if name == "probs" and answer.min() >= 0 and abs(answer.sum() - 1) <= 10 * SUM_TOLERANCE:
            return actions[self._draw(answer)]
        wanted = {"policy": f"an action in {actions}", "probs": "probabilities with a sum of 1"}
        raise ValueError(
            f"the {name} function returned {shown(answer.squeeze().tolist())} for "
            f"{shown(seen)}; return {wanted.get(name, 'numbers')}"
        )


def _reader_by_spaces(layers: Layers) -> Reader:
    """With no model, the discrete observations stand for the states."""
    env = layers.all[0]
    if Numbering.of(space := env.observation_space):  # then the wrappers need not be known
        env = SimpleNamespace(observation_space=space, action_space=env.action_space)
        env.unwrapped = env
    numbering, actions = _discrete_spaces(env.unwrapped.observation_space, env)
    # Any model will do that has these states and actions, and no terminal state.
    parts = [range(start, start + size) for size, start in zip(*numbering[:2], strict=True)]
    states = parts[0] if numbering.scalar else list(product(*parts))
    menu = {action: [(1, states[0], 1, False)] for action in actions}
    reader = Reader(env, mdp=from_table(dict.fromkeys(states, menu), actions))
    # Any state may occur, but an action is missed only when the agent comes to need it.
    reader.live, reader.reached = np.zeros(numbering.size, bool), np.ones(numbering.size, bool)
    return reader


def _discrete_spaces(observations: Any, env: Any) -> tuple[Numbering, range]:
    """The rows and columns of a table for this observation space and the env's actions."""
    numbering, actions = Numbering.of(observations), actions_of(env)
    if not (numbering and actions):
        raise ValueError(
            f"a table needs discrete observations and actions, not {shown(observations)} and "
            f"{shown(env.action_space)}; make a grid with observation='index'"
        )
    return numbering, actions
