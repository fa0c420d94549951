"""What an agent sees in each state, through an env's wrappers."""

import copy
import pickle
from collections.abc import Callable, Generator, Hashable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from typing import Any

import numpy as np

from planners.adapters.layers import USE_WITH_MODEL, Layers, Numbering, has_memory, space_of
from planners.adapters.restoring import attributes_restored, generators_restored, replaced
from planners.array_types import Ints, Mask
from planners.checks import ModelError, shown
from planners.models.mdp import MDP

# An agent or a wrapper that is random 1% of the time passes this many repeats twice in a billion.
REPEATS = 2000
PLAYED_STEPS = 200  # that show whether a wrapper reads an attribute which changes in play
# The most bytes of observations in a batch. One-hot vectors grow as the square of the states.
BATCH_BYTES = 2**30
CHUNK = 256  # observations that are made at once for an agent that takes them one at a time
# The key of an array is a tuple up to this many numbers, and bytes beyond that.
MOST_READABLE = 64


class Observer:
    """Gives the observation of each state.

    Args:
        env: The env.
        mdp: The env's model.
        reached: Gives the states that can occur. Wrappers, which may fail on a wall, see no others.

    Attributes:
        base: The layer whose observations follow from the state: the bare env, as a rule.
        wrappers: Those around `base` that change observations, innermost first.
        renumbers: Whether an observation can differ from the number of its state.
        may_hide_states: Whether two states could give the same observation.
        checked: Whether the wrappers have shown that their observations depend on the state alone.
    """

    def __init__(self, env: Layers, mdp: MDP, reached: Callable[[], Mask]) -> None:
        self._env, self.mdp, self._reached = env, mdp, reached
        self.space = space_of(env.envs[0], "observation")
        self.numbering = Numbering.of(self.space)
        self.first_action = env.actions.start if env.actions else 0
        self.base = _base_of(env)
        self.wrappers = list(filter(_changes_observations, reversed(env.around(self.base))))
        self._shared = [*env.all, env.envs[0].unwrapped]  # what is never copied
        one_for_each_state = self.numbering and self.numbering.sizes == (mdp.n_states,)
        self.renumbers = bool(self.wrappers) or not one_for_each_state
        self.checked = not self.wrappers
        # One of our grids shows its whole state, and the grade of a pool has its own note.
        own_observations = hasattr(self.base, "observation_of") and not hasattr(self.base, "world")
        self.may_hide_states = bool(self.wrappers) or own_observations

    @cached_property
    def numbers(self) -> Ints:
        """The number of each state's discrete observation; 0 for a state that is never seen."""
        assert self.numbering
        numbers, states = np.zeros(self.mdp.n_states, int), np.flatnonzero(self._reached())
        numbers[states] = self.numbering.numbers(self.observations(states))
        return numbers

    def keys(self, used: set[Any]) -> list[Hashable] | None:
        """Each state's observation as a dict's key, if all the keys `used` are observations."""
        shape = getattr(self.space, "shape", None)
        if self.numbering and shape is None:  # a Tuple space
            shape = (len(self.numbering.sizes),)
        if {(len(key),) if isinstance(key, tuple) else () for key in used} != {shape}:
            return None
        keys: list[Hashable] = [None] * self.mdp.n_states
        states = np.flatnonzero(self._reached()) if self.wrappers else np.arange(len(keys))
        for state, seen in zip(states, np.asarray(self.observations(states)).tolist(), strict=True):
            keys[state] = tuple(seen) if shape else seen
        unseen = used - set(keys)
        return keys if all(self.numbering and key in self.space for key in unseen) else None

    def observations(self, states: Ints) -> Any:
        """What the agent sees in each of these states."""
        if not self.wrappers or not len(states):
            return self._base_observations(states)
        with self.visiting(states) as observations:
            return list(observations)

    @contextmanager
    def visiting(self, states: Ints) -> Iterator[Iterator[Any]]:
        """Put the env in each state in turn, give its observation, and then restore the env."""
        with generators_restored(), attributes_restored(self.wrappers, self._shared):
            if not self.checked:
                self._check_wrappers()
            with self._placing() as place:
                yield (self._through(seen)[-1] for seen in self._placed(states, place))

    @contextmanager
    def in_no_state(self) -> Iterator[None]:
        """While a batch is answered, the env's `action_masks()` would be those of another state."""
        with ExitStack() as stack:
            for layer in self._env.all:
                if hasattr(layer, "action_masks"):
                    stack.enter_context(replaced(layer, "action_masks", _no_masks_for_a_batch))
            yield

    def _check_wrappers(self) -> None:
        """Observe the states in two orders, and then in play. A wrapper must never differ."""
        for wrapper in filter(has_memory, self.wrappers):
            raise _depends_on_more(wrapper)
        again = repeats_of(np.flatnonzero(self._reached()))
        states = np.unique(again)

        def hashed(seen: Any) -> list[int]:
            return [hash(key_of(stage)) for stage in self._through(seen)[1:]]

        with replaced(self._env.bare, "render", _no_frames):
            with closing(self._playing()) as steps:
                played = [(state, seen, hashed(seen)) for state, seen in steps]
            with self._placing() as place:
                first = np.array(list(map(hashed, self._placed(states, place))))
                second = np.array(list(map(hashed, self._placed(again, place))))
                differs = (second != first[states.searchsorted(again)]).any(axis=0)
                for state, seen, in_play in played:
                    place(state, seen)
                    differs |= np.not_equal(hashed(seen), in_play)
        if differs.any():
            raise _depends_on_more(self.wrappers[differs.argmax()])
        self.checked = True

    def _playing(self) -> Generator[tuple[Any, Any], None, None]:
        """The `s` and the observation at each step of random play, which is then undone."""
        if hasattr(self._env.bare, "num_envs"):
            return
        env, inner = self.base, self._env.inside(self.base)
        clocks = [each for each in self._env.around(env) if "_elapsed_steps" in vars(each)]
        masks = {}  # by observation, since an env may raise an error for an action that it lacks
        if not self.mdp.available.all():
            states = np.flatnonzero(self._reached())
            keys = map(key_of, self._base_observations(states))
            masks = dict(zip(keys, self.mdp.available[states].astype(np.int8), strict=True))
        tables = [getattr(layer, "P", None) for layer in inner]
        with attributes_restored(inner + clocks, self._shared + tables):
            vars(self._env.bare)["render_mode"] = None
            env.action_space.seed(0)
            age = 0  # of the episode, in steps
            for seed in range(PLAYED_STEPS):
                if not age:
                    seen, _ = env.reset(seed=seed)
                for clock in clocks:  # a `TimeLimit` around the layer that is played
                    clock._elapsed_steps = age
                yield getattr(env, "s", None), copy.deepcopy(seen)
                action = env.action_space.sample(masks.get(key_of(seen)) if masks else None)
                seen, _, terminated, truncated, _ = env.step(action)
                age = 0 if terminated or truncated else age + 1

    def _through(self, seen: Any) -> list[Any]:
        """The observation as it comes, and as it leaves each wrapper."""
        stages = [seen]
        for wrapper in self.wrappers:  # it may edit its input, or return the same array each time
            stages.append(copy.deepcopy(_apply(wrapper, copy.copy(stages[-1]))))
        return stages

    @contextmanager
    def _placing(self) -> Iterator[Callable[[int, Any], None]]:
        """Give a function that puts the env in a state, which it takes with its observation."""
        base = self.base
        if hasattr(base, "visiting"):  # from `with_model`
            with base.visiting() as go_to:
                yield lambda state, seen: go_to(state)
            return
        read_only = getattr(getattr(type(base), "s", None), "fset", True) is None
        numbered = hasattr(base, "observation_of")  # if not, `s` is the observation
        with ExitStack() as stack:
            if hasattr(base, "action_masks") and (read_only or not hasattr(base, "s")):
                stack.enter_context(replaced(base, "action_masks", _no_masks))
            if read_only:
                yield lambda state, seen: None
            else:
                stack.enter_context(replaced(base, "s", getattr(base, "s", None)))
                yield lambda state, seen: setattr(base, "s", state if numbered else seen)

    def _placed(self, states: Ints, place: Callable[[int, Any], None]) -> Iterator[Any]:
        for first in range(0, len(states), CHUNK):
            chunk = states[first : first + CHUNK]
            for state, seen in zip(chunk.tolist(), self._base_observations(chunk), strict=True):
                place(state, seen)
                yield seen

    def _base_observations(self, states: Ints) -> Any:
        if hasattr(self.base, "observation_of"):
            return self.base.observation_of(states)
        space = space_of(self.base, "observation")
        if space is None or (space.shape == () and getattr(space, "n", 0) == self.mdp.n_states):
            return (states + getattr(space, "start", 0)).tolist()
        names = [self.mdp.state_name(state) for state in states.tolist()]
        if Numbering.of(space) is None or not all(map(space.contains, names)):
            raise ModelError(
                f"the observations are {shown(space)}, not the states of P; give the env a method "
                f"observation_of(states), or pass a table by state; or {USE_WITH_MODEL}"
            )
        return [np.asarray(name) for name in names] if space.shape else names


def repeats_of(states: Ints) -> Ints:
    """The `REPEATS` states to ask about again, spread evenly over `states` and in reverse order."""
    return states[np.arange(REPEATS)[::-1] * len(states) // REPEATS]


def in_batches(observe: Callable[[Ints], Sequence[Any]], states: Ints) -> Iterator[Sequence[Any]]:
    """The observations of `states`, in as few batches as fit in memory."""
    each = len(pickle.dumps(observe(states[:1])))
    return map(observe, np.array_split(states, each * len(states) // BATCH_BYTES + 1))


def plain(numbers: Any) -> Any:
    """A PyTorch tensor as an array, and anything else as it is."""
    return numbers.detach().cpu().numpy() if hasattr(numbers, "detach") else numbers


def stacked(batch: Sequence[Any]) -> Any:
    """Observations as a vector env would give them."""
    if isinstance(batch[0], dict):
        return {key: stacked([seen[key] for seen in batch]) for key in batch[0]}
    if isinstance(batch[0], tuple):
        return tuple(map(stacked, zip(*batch, strict=True)))
    return np.asarray(batch)


def key_of(value: Any) -> Any:
    """A hashable copy of an observation or a state, with tuples for its arrays, lists and dicts."""
    if isinstance(value := plain(value), np.ndarray | np.generic):
        large = value.size > MOST_READABLE and value.dtype != object
        return value.tobytes() if large else key_of(value.tolist())
    if isinstance(value, list | tuple):
        return tuple(map(key_of, value))
    if isinstance(value, Mapping):
        return frozenset((key, key_of(part)) for key, part in value.items())
    return frozenset(value) if isinstance(value, set) else value


def _base_of(env: Layers) -> Any:
    """The owner of `P`, or the bare env if that has the same observations."""
    owner = env.owner
    changed = any(map(_changes_observations, env.inside(owner)[:-1]))
    own = hasattr(owner, "observation_of") or hasattr(owner, "s")
    same_space = space_of(owner, "observation") is space_of(env.bare, "observation")
    return owner if changed or own or not same_space else env.bare


def _changes_observations(wrapper: Any) -> bool:
    kind = type(wrapper)
    return hasattr(kind, "observation") or hasattr(kind, "observations") or has_memory(wrapper)


def _apply(wrapper: Any, seen: Any) -> Any:
    if hasattr(type(wrapper), "observation"):
        return wrapper.observation(seen)
    from gymnasium.vector import utils

    space, count = wrapper.env.single_observation_space, wrapper.num_envs
    empty: Any = utils.create_empty_array(space, count)
    batch = utils.concatenate(space, [seen] * count, empty)
    return next(utils.iterate(wrapper.observation_space, wrapper.observations(batch)))


def _no_frames() -> None:
    raise ModelError(
        "a wrapper shows the agent rendered frames, which depend on the last move too; "
        "train on a picture of the state alone, such as observation='image'"
    )


def _no_masks() -> None:
    raise ModelError(
        "the agent reads action_masks(), but the env has no attribute s by which to put it in each "
        f"state; {USE_WITH_MODEL}, and can do that"
    )


def _no_masks_for_a_batch() -> None:
    raise ValueError(
        "the agent reads action_masks(), but the env cannot be in every state of a batch at once; "
        "leave out batched=True"
    )


def _depends_on_more(wrapper: Any) -> ModelError:
    fix = "if what it reads is part of the state, put the wrapper inside planners.with_model"
    if getattr(wrapper, "_update_running_mean", False):
        fix = "set its update_running_mean to False first"
    return ModelError(
        f"the wrapper {type(wrapper).__name__} has memory or noise, or reads a field that changes "
        f"in play, so what the agent sees is not a function of the state; {fix}"
    )
