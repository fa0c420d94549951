"""Give any small env its exact model, which is worked out from the env's own code."""

import copy
import random
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils import RecordConstructorArgs
from numpy.typing import ArrayLike

from planners import checks
from planners.adapters import search
from planners.adapters.draws import MOST_BRANCHES, ScriptedGenerator
from planners.adapters.env import ModelTable
from planners.adapters.layers import Layers, Numbering, actions_of
from planners.adapters.playing import one_env
from planners.adapters.search import BEFORE_RESET, Search, Seeds, StateOf
from planners.checks import ModelError, shown
from planners.models.tables import from_table

# The last check plays this many steps and resets, with real random draws.
REAL_STEPS, REAL_RESETS = 2000, 200


def with_model(
    env: Any,
    state: Callable[[Any], Any] | None = None,
    seeds: Iterable[int] | None = None,
    *,
    max_states: int = 100_000,
    max_seconds: float = 120,
) -> "ModelledEnv":
    """Work out an env's exact model from its own code, wrappers included.

    Every action is taken in every state that can be reached, and every draw from `np_random` is
    followed into all its branches. The model is then checked: each branch is taken again by another
    way, and the env is played with real draws. Truncation is not part of the model. If this takes
    over two seconds, the progress is shown on standard error.

    Args:
        env: A single Gymnasium env with `Discrete` actions. Its present episode is lost.
        state: Takes `env.unwrapped`, and returns everything on which the next rewards, observations
            and states depend: anything hashable, or arrays, lists and dicts of such. By default,
            the state is the observation.
        seeds: Episodes begin as `env.reset(seed=seed)` does for one of these, equally often, and
            then draw fresh noise. By default, they begin in every way that `reset` can go.
        max_states: The number of states past which to give up.
        max_seconds: The time after which to give up.

    Returns:
        A wrapper that plays as `env` does, and that every planner accepts. It has `P`, `mdp`,
        `initial_state_distrib`, `observation_of(states)` and the present state `s`.

    Raises:
        ModelError: If `state` leaves out something that matters, if a draw cannot be followed or
            comes from another generator, or if there are too many states or branches.

    Example:
        >>> import gymnasium as gym, planners
        >>> lake = gym.make("FrozenLake-v1")
        >>> env = planners.with_model(gym.wrappers.TransformReward(lake, lambda r: 17 * r))
        >>> round(planners.solve(env, gamma=1).start_value, 4)
        14.0
    """
    if state is not None and not callable(state):
        raise ValueError(f"state is {shown(state)}; give a function of env.unwrapped")
    limits = checks.count(max_states, "max_states"), checks.positive(max_seconds, "max_seconds")
    return ModelledEnv(one_env(env, "with_model"), state, _checked_seeds(seeds), limits)


def _checked_seeds(seeds: Iterable[int] | None) -> list[int | None]:
    if seeds is None:
        return [None]
    listed = list(islice(seeds, MOST_BRANCHES + 1)) if isinstance(seeds, Iterable) else []
    if not 0 < len(listed) <= MOST_BRANCHES:
        raise ValueError(f"seeds is {shown(seeds)}; give 1 to {MOST_BRANCHES:,}, such as [0]")
    return [checks.count(seed, "a seed", 0) for seed in listed]


class ModelledEnv(gym.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """Plays the real env, and checks each step against the model that was found for it.

    Attributes:
        mdp: The model. Its states are named by what `state` gave for them.
        P: The model in toy_text's form.
        initial_state_distrib: The probability of beginning in each state.
    """

    def __init__(self, env: Any, state: StateOf, seeds: Seeds, limits: tuple[int, float]) -> None:
        # Gymnasium makes the env again from these, for `check_env` and `gym.make(env.spec)`.
        arguments = {"state": state, "seeds": seeds, "limits": limits}
        RecordConstructorArgs.__init__(self, _disable_deepcopy=True, **arguments)
        gym.Wrapper.__init__(self, env)
        self._state, self._seeds = state, seeds
        self._s: int | None = None
        self._episode: list[tuple[Any, Any]] = []  # the generator's state, and the seed or action
        if (actions := actions_of(env)) is None:
            raise ValueError(f"with_model needs Discrete actions, not {shown(env.action_space)}")
        found = Search(env, state, actions, *limits)
        rng = random.Random(0)
        with search.unseen(env):
            found.explore(seeds)
            self._take_model(found, _state_order(found, by_observation=not state))
            self.reset(seed=0)
            for turn in range(REAL_STEPS + REAL_RESETS):
                found.watch_the_time()
                if turn >= REAL_STEPS or any(self.step(rng.choice(actions))[2:4]):
                    self.reset()
        self._s, self._episode = None, []

    def _take_model(self, found: Search, keys: Sequence[Hashable]) -> None:
        """Number the states in the order of `keys`. One that was never found is terminal."""
        self._way_in, self._first_action = found.way_in, found.actions.start
        self._numbers = {key: number for number, key in enumerate(keys)}
        self._found = [found.numbers.get(key, BEFORE_RESET) for key in keys]
        renumbered = {old: new for new, old in enumerate(self._found)}
        self._observations = list(keys)
        table = [{a: [(1.0, s, 0.0, True)] for a in found.actions} for s in range(len(keys))]
        for old in found.numbers.values():
            self._observations[renumbered[old]] = found.observations[old]
            table[renumbered[old]] |= _outcomes(found.branches[old], renumbered)
        starts = np.zeros(len(keys))
        for branch in found.branches[BEFORE_RESET]:
            starts[renumbered[branch.next_state]] += branch.probability / len(self._seeds)
        names = None if list(keys) == list(range(len(keys))) else keys
        mdp = from_table(table, found.actions)
        self.mdp = replace(mdp, starts=starts, states=names, gamma=Layers(self.env).gamma)
        self.P, self.initial_state_distrib = ModelTable(self.mdp, self._first_action), starts.copy()

    @property
    def s(self) -> int | None:
        """The number of the present state, or None before the first reset."""
        return self._s

    def observation_of(self, states: ArrayLike) -> list[Any]:
        """What the agent sees in each of these states."""
        return [copy.deepcopy(self._observations[state]) for state in np.ravel(states)]

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Begin an episode. `seed` seeds the choice of a start, and the noise after it."""
        if options:
            raise ValueError(f"reset got the options {shown(options)}, which the model lacks")
        generator = self.np_random if seed is None else np.random.default_rng(seed)
        start = self._seeds[int(generator.integers(len(self._seeds)))]
        self._episode = [(generator.bit_generator.state, start)]
        seen, info = search.reset_with(self.env, start, generator)
        key = search.state_key(self.env, self._state, seen)
        self._s = self._numbers.get(key)
        if self._s is None or not self.initial_state_distrib[self._s]:
            raise _not_in_the_model(f"reset led to {shown(key)}")
        return seen, info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        """Step the real env.

        Raises:
            ModelError: If the step is one that the model does not have.
        """
        if self._s is None:
            raise gym.error.ResetNeeded("there is no episode yet; call reset first")
        if action not in self.action_space:
            raise ValueError(f"action is {shown(action)}; give one from {self.action_space}")
        self._episode.append((self.np_random.bit_generator.state, int(action)))
        seen, reward, terminated, truncated, info = self.env.step(action)
        key, mdp = search.state_key(self.env, self._state, seen), self.mdp
        result: Any = self._numbers.get(key), reward, terminated
        outcomes = mdp.outcomes(self._s, int(action) - self._first_action)
        if result not in (outcome[1:] for outcome in outcomes):
            what = f"action {action} in {mdp.place(self._s)} led to {shown(key)} and paid {reward}"
            raise _not_in_the_model(what)
        self._s = result[0]
        return seen, reward, terminated, truncated, info

    @contextmanager
    def visiting(self) -> Iterator[Callable[[int], None]]:
        """Give a function that takes the real env to a state, and then replay the episode."""
        kept, generator, scripted = self._s, self.np_random, ScriptedGenerator()
        position, self._s = generator.bit_generator.state, None

        def go_to(state: int) -> None:
            if state != self._s:
                for branch in search.way_to(self._found[state], self._way_in):
                    search.play(self.env, scripted, *branch[:3])
                self._s = state

        with search.unseen(self.env):
            try:
                yield go_to
            finally:
                for step, (before, action) in enumerate(self._episode):
                    generator.bit_generator.state = before
                    if step:
                        self.env.step(action)
                    else:
                        search.reset_with(self.env, action, generator)
                generator.bit_generator.state, self._s = position, kept


def _state_order(found: Search, by_observation: bool) -> Sequence[Hashable]:
    """The keys of the model's states, in the order of their observations if those are discrete."""
    numbering = Numbering.of(found.env.observation_space)
    keys = found.keys[1:]
    if numbering is None:
        return keys
    if by_observation and numbering.scalar and numbering.size <= found.max_states:
        # Every observation gets a row, so that `policy[observation]` is the right action.
        every = range(numbering.starts[0], numbering.starts[0] + numbering.size)
        return [*every, *(key for key in keys if key not in every)]
    places = list(map(numbering.number, found.observations[1:]))
    return [keys[index] for index in np.argsort(places, kind="stable")]


def _outcomes(branches: list[search.Branch], renumbered: dict[int, int]) -> dict[int, Any]:
    """A state's row of `P`. Branches with the same result become one outcome."""
    rows: dict[int, dict[Any, float]] = defaultdict(lambda: defaultdict(float))
    for b in branches:
        rows[b.action][renumbered[b.next_state], b.reward, b.terminated] += b.probability
    return {action: [(p, *result) for result, p in rows[action].items()] for action in rows}


def _not_in_the_model(what: str) -> ModelError:
    return ModelError(f"{what}, which the model does not allow, {search.LEAVES_OUT}", ("state",))
