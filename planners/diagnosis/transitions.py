"""Stored arrays, read as transitions between states, and the transitions that a model allows."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from planners.adapters.agents import Reader
from planners.adapters.observations import plain
from planners.adapters.recognition import Recogniser, positions
from planners.array_types import Floats, Ints, Mask
from planners.checks import shown
from planners.models.mdp import MDP
from planners.models.policies import actions_taken

MOST_STEPS = 100  # in an n-step return
MOST_PATHS = 3_000_000  # n-step transitions that are tried; they take about a second


class Transitions(NamedTuple):
    """Arrays of one shape, which is (steps, envs) for stored data.

    An observation that the env never gives is state -1. Actions count from 0, and are kept as they
    were stored even if the env has no such action.
    """

    states: Ints
    actions: NDArray[Any]
    rewards: Floats
    next_states: Ints
    terminated: Mask
    truncated: Mask

    def at(self, index: Any) -> "Transitions":
        return Transitions(*(field[index] for field in self))

    def flagged(self, terminated: bool) -> "Transitions":
        """The same transitions, with every `terminated` flag set to this value."""
        return self._replace(terminated=np.full_like(self.terminated, terminated))

    @property
    def done(self) -> Mask:
        return self.terminated | self.truncated


class TransitionReader:
    """Reads the arrays that were stored from one env.

    Numbers count as equal if they are equal but for rounding to the float type `precision`.
    """

    def __init__(self, reader: Reader, precision: Any = np.float32) -> None:
        reader.starts = None  # an episode may have been started in any state
        assert reader.observer
        self.mdp, self.first_action = reader.mdp, reader.observer.first_action
        self.recogniser = Recogniser(reader.observer, reader.reached, precision)
        self.tolerance = 8 * float(np.finfo(precision).eps)  # relative; it allows a few roundings
        self.bare = reader.envs[-1].unwrapped
        # The continuous probe turns an action into probabilities of the actions of its model.
        self.is_continuous = hasattr(self.bare, "move_probabilities")

    def read(
        self,
        observations: Any,
        actions: Any,
        rewards: Any,
        next_observations: Any,
        terminated: Any,
        truncated: Any = None,
    ) -> Transitions:
        """On the continuous probe every action reads as 0, unless it is not finite."""
        shape = np.shape(plain(rewards))
        paid = per_transition("rewards", rewards, shape)
        if self.is_continuous:
            finite = np.isfinite(self.continuous_actions(actions, paid.size)).all(axis=1)
            taken = np.where(finite, 0.0, np.nan)
        else:
            taken = per_transition("actions", actions, shape) - self.first_action
        fields = (
            self.recogniser.states(observations, paid.size),
            taken,
            paid,
            self.recogniser.states(next_observations, paid.size),
            _flags("terminated", terminated, shape),
            _flags("truncated", np.zeros(shape) if truncated is None else truncated, shape),
        )
        return Transitions._make(field.reshape(paid.shape) for field in fields)

    def continuous_actions(self, actions: Any, count: int) -> Floats:
        """The stored actions of the continuous probe, in a row each."""
        array, (size,) = np.asarray(plain(actions)), self.bare.action_space.shape
        if array.shape[-1:] != (size,) or array.size != count * size or array.dtype.kind != "f":
            raise ValueError(
                f"actions are {array.dtype} of shape {array.shape}; give {size} floats for each of "
                f"the {count:,} transitions, along the last axis"
            )
        return array.reshape(count, size).astype(float)


def per_transition(name: str, given: Any, shape: tuple[int, ...]) -> Floats:
    """One number for each transition, as (steps, envs). `shape` is that of the rewards."""
    array = np.asarray(plain(given))
    aligned = array.size and array.squeeze().shape == tuple(size for size in shape if size != 1)
    if not aligned or array.dtype.kind not in "biuf":
        raise ValueError(
            f"{name} are {array.dtype} of shape {array.shape}; give one number for each "
            f"transition, as in the rewards' shape {shape}, and at least one"
        )
    return array.astype(float).reshape(shape[0] if shape else 1, -1)


def _flags(name: str, given: Any, shape: tuple[int, ...]) -> Mask:
    flags = per_transition(name, given, shape)
    if (odd := (flags != 0) & (flags != 1)).any():
        raise ValueError(f"{name} holds {shown(flags[odd][0])}; give booleans, or 0 and 1")
    return flags.astype(bool)


class TooManyPaths(ValueError):
    """There are too many n-step transitions to list."""


@dataclass(frozen=True, eq=False)
class Support:
    """A list of transitions of positive probability.

    A stored reward matches a listed one if they differ by at most `tolerance` times its size, plus
    `slack`. A mistake in storing rewards is written as a change to the listed rewards.
    """

    mdp: MDP
    listed: Transitions
    probabilities: Floats | None  # None where they depend on the policy
    tolerance: float
    slack: float = 1e-12
    lengths: Ints | int = 1  # the steps that each spans

    @classmethod
    def of(cls, mdp: MDP, states: Ints, tolerance: float) -> Self:
        """Every transition of one step from these states. A state of -1 is left out."""
        origins = np.flatnonzero(np.bincount(states[states >= 0], minlength=1))
        outcomes, _ = _outcomes_from(mdp, origins)
        rows = mdp.first.searchsorted(outcomes.astype(mdp.first.dtype), side="right") - 1
        listed = Transitions(
            mdp.row_states[rows],
            mdp.action_of(rows),
            mdp.reward[outcomes],
            mdp.next_state[outcomes].astype(int),
            mdp.terminated[outcomes],
            np.zeros(len(outcomes), bool),
        )
        return cls(mdp, listed, mdp.prob[outcomes], tolerance)

    def changed(self, **fields: Any) -> Self:
        """The same support, with other arrays for some fields of the listed transitions."""
        return replace(self, listed=self.listed._replace(**fields))

    def with_rewards(self, rewards: Floats, slack: float = 0.0) -> Self:
        """The same support with other rewards, and more slack. It need not be sorted again."""
        changed = replace(self.changed(rewards=rewards), slack=self.slack + slack)
        vars(changed)["_sorted"] = self._sorted
        return changed

    def over_steps(self, n_steps: int, gamma: float, restarts: Ints | None = None) -> Self:
        """The transitions of n-step returns, whose reward is the discounted sum of the rewards.

        A path may have fewer steps, since an episode or a buffer may end. With `restarts`, a path
        may also go on from any of those states, as it does if it runs past the end of an episode.
        """
        mdp, paths = self.mdp, self.listed
        if n_steps > MOST_STEPS:
            raise ValueError(
                f"n_steps is {n_steps:,}; audit checks returns of at most {MOST_STEPS} steps"
            )
        every, tried = [paths], 0
        for delay in range(1, n_steps):
            extended = np.flatnonzero(~paths.terminated)
            origins = paths.next_states[extended]
            if restarts is not None:
                _limit(len(paths.states) * len(restarts))
                extended = np.r_[extended, np.arange(len(paths.states)).repeat(len(restarts))]
                origins = np.r_[origins, np.tile(restarts, len(paths.states))]
            tried += int(np.diff(mdp.graph[0])[origins].sum())
            _limit(tried)
            outcomes, owners = _outcomes_from(mdp, origins)
            paths = paths.at(extended[owners])
            paths = paths._replace(
                rewards=paths.rewards + gamma**delay * mdp.reward[outcomes],
                next_states=mdp.next_state[outcomes].astype(int),
                terminated=mdp.terminated[outcomes],
            )
            keys = self._keys(paths) + 1j * paths.rewards  # a pair, which np.unique can sort
            every.append(paths := paths.at(np.unique(keys, return_index=True)[1]))
        listed = Transitions._make(map(np.concatenate, zip(*every, strict=True)))
        # Rewards that cancel in a sum leave the rounding errors of the terms.
        slack = self.slack + self.tolerance * n_steps * np.abs(mdp.reward).max()
        lengths = np.arange(1, n_steps + 1).repeat([len(paths.states) for paths in every])
        return replace(self, listed=listed, probabilities=None, slack=slack, lengths=lengths)

    def find(
        self, steps: Transitions, anywhere: Mask | bool = False, any_reward: bool = False
    ) -> Ints:
        """The index of a listed transition that matches each of `steps`; -1 if there is none.

        Where `anywhere` is true, the next state need not match.
        """
        order, keys = self._sorted
        actions = self._actions(steps)
        anywhere = np.broadcast_to(anywhere, actions.shape)
        todo = np.flatnonzero((actions >= 0) & (anywhere | (steps.next_states >= 0)))
        # The next state is the last digit of a key, so "any next state" is a range of keys.
        wanted = steps._replace(actions=actions, next_states=steps.next_states * ~anywhere)
        least = self._keys(wanted).take(todo)
        most = least + anywhere.take(todo) * (self.mdp.n_states - 1)
        found, at = np.full(actions.shape, -1), keys.searchsorted(least)
        while (in_range := keys[at] <= most).any():
            todo, at, most = todo[in_range], at[in_range], most[in_range]
            reward = self.listed.rewards[order[at]]
            error = np.abs(steps.rewards.take(todo) - reward)
            same = any_reward | (error <= self.tolerance * np.abs(reward) + self.slack)
            found.put(todo[same], order[at[same]])
            todo, at, most = todo[~same], at[~same] + 1, most[~same]
        return found

    def allows(self, steps: Transitions, any_reward: bool = False) -> Mask:
        """Which are possible. A terminated step may have any next state, since nothing uses it."""
        return self.find(steps, steps.terminated, any_reward) >= 0

    def evidence(self, step: Transitions, heading: str) -> tuple[str, tuple[tuple[str, ...], ...]]:
        """Where one transition began, and a table of it above the possible ones."""
        listed, state, action = self.listed, int(step.states), int(self._actions(step))
        totals: dict[tuple[Any, ...], float] = defaultdict(float)
        for at in np.flatnonzero((listed.states == state) & (listed.actions == action)):
            outcome = listed.next_states[at], listed.rewards[at], listed.terminated[at]
            totals[outcome] += 0 if self.probabilities is None else self.probabilities[at]
        lines: list[tuple[Any, ...]] = [(heading, step.next_states, step.rewards, step.terminated)]
        for outcome, total in totals.items():
            lines.append((f"possible ({100 * total:.3g}%)" if total else "possible", *outcome))
        table = [(who, self._place(to), f"{paid:.7g}", str(end)) for who, to, paid, end in lines]
        place = self._place(state)
        if state >= 0 and action >= 0 and self.mdp.span(state, int(step.actions)):
            place += f", action {shown(self.mdp.action_name(state, action))}"
        elif state >= 0:
            place += ", an action that the env lacks"
        return place, (("", "next", "reward", "terminated"), *table)

    @cached_property
    def _sorted(self) -> tuple[Ints, Ints]:
        """The order of the listed transitions by key, and the keys with a last one above all."""
        keys = self._keys(self.listed)
        order = keys.argsort(kind="stable")
        return order, np.append(keys[order], np.iinfo(np.int64).max)

    def _keys(self, steps: Transitions) -> Ints:
        """One number for each state, action, flag and next state."""
        pairs = steps.states.astype(np.int64) * self.mdp.n_actions + steps.actions
        return np.asarray((2 * pairs + steps.terminated) * self.mdp.n_states + steps.next_states)

    def _actions(self, steps: Transitions) -> Ints:
        """The model's action for each stored one; -1 if the state or the action is unknown."""
        actions = positions(steps.actions, 0, self.mdp.n_actions)
        taken = actions_taken(self.mdp, steps.states, actions)
        return np.where((steps.states >= 0) & (actions >= 0), taken, -1)

    def _place(self, state: Any) -> str:
        return self.mdp.place(state) if state >= 0 else "an observation that the env never gives"


def _outcomes_from(mdp: MDP, states: Ints) -> tuple[Ints, Ints]:
    """The outcomes of all actions of these states, and the position in `states` of each."""
    bounds = mdp.graph[0]
    begins, ends = bounds[states].astype(int), bounds[states + 1].astype(int)
    counts = ends - begins
    owners = np.arange(len(states)).repeat(counts)
    return np.arange(len(owners)) + (ends - counts.cumsum())[owners], owners


def _limit(paths: int) -> None:
    if paths > MOST_PATHS:
        raise TooManyPaths(
            f"there are over {MOST_PATHS:,} n-step transitions to compare with; use fewer "
            "steps, or a smaller env"
        )
