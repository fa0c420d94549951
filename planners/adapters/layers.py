"""An env, read once: its layers, which of them owns the model `P`, and its discrete spaces."""

import inspect
import math
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from planners.array_types import Ints
from planners.checks import ModelError

# The classes whose `step` and `reset` change no reward, action or start, by package.
HARMLESS = {
    "gymnasium": {
        *("Wrapper", "VectorWrapper", "TimeLimit", "OrderEnforcing", "PassiveEnvChecker"),
        *("RecordEpisodeStatistics", "RecordVideo", "RenderCollection", "HumanRendering"),
        *("ObservationWrapper", "VectorObservationWrapper", "DictInfoToList"),
        *("TransformObservation", "VectorizeTransformObservation", "DelayObservation"),
        *("FrameStackObservation", "TimeAwareObservation", "NormalizeObservation"),
    },
    "stable_baselines3": {"Monitor"},
}
WITH_MEMORY = {"FrameStackObservation", "TimeAwareObservation", "DelayObservation"}
FROM_MAKE = {"TimeLimit", "OrderEnforcing"}  # one of these is what `gym.make` returns
USE_WITH_MODEL = "planners.with_model(env) works out the model from the env's own code"


class Layers:
    """An env, read once: its wrappers, the bare env inside them, and the layer that owns `P`.

    In a sync or async vector env, the first member stands for all of them.

    Attributes:
        envs: The env as it was given, and then that member if there is one.
        members: Each member, read in the same way.
        all: Every layer, outermost first. The last is the bare env.
        bare: The bare env.
        owner: The outermost wrapper that has a `P` of its own, or else the bare env.
    """

    def __init__(self, env: Any) -> None:
        self.envs, self.all = [env], layers_of(env)
        self.members: list[Layers] = []
        if hasattr(vector := self.all[-1], "env_fns"):
            members = getattr(vector, "envs", None) or [make() for make in vector.env_fns]
            self.members = list(map(Layers, members))
            self.envs.append(members[0])
            self.all[-1:] = self.members[0].all
        self.bare = self.owner = self.all[-1]
        for wrapper in self.all[-2::-1]:
            table = None if type(wrapper).__name__ in FROM_MAKE else getattr(wrapper, "P", None)
            # A wrapper that only passes on the inner table supplies nothing.
            if table is not None and table is not getattr(self.owner, "P", None):
                self.owner = wrapper

    @cached_property
    def actions(self) -> range | None:
        """The actions that the env takes, if they are discrete."""
        return actions_of(self.envs[-1])

    @cached_property
    def time_limit(self) -> int | None:
        """The number of steps after which the env truncates an episode."""
        limits = [getattr(wrapper, "_max_episode_steps", None) for wrapper in self.all[:-1]]
        limits.append(getattr(self.bare, "max_episode_steps", None))
        return min((int(limit) for limit in limits if limit), default=None)

    @property
    def gamma(self) -> float | None:
        """The discount of the owner of `P`, or else that of the bare env."""
        return getattr(self.owner, "gamma", getattr(self.bare, "gamma", None))

    def around(self, layer: Any) -> list[Any]:
        """The wrappers outside this layer, outermost first."""
        return self.all[: self.all.index(layer)]

    def inside(self, layer: Any) -> list[Any]:
        """This layer and those inside it, outermost first."""
        return self.all[self.all.index(layer) :]

    def check(self, trust_subclass: bool) -> None:
        """Raise a `ModelError` if a wrapper or a subclass may change what `P` describes."""
        for wrapper in self.around(self.owner):
            if type(wrapper).__name__ in FROM_MAKE:
                _check_no_edit(wrapper, self.owner)
            if may_change(wrapper, "step") or may_change(wrapper, "reset"):
                raise ModelError(
                    f"the wrapper {type(wrapper).__name__} may change rewards, actions or episodes"
                    f", and P would not show it; {USE_WITH_MODEL}, wrappers included"
                )
        bare = self.bare
        if trust_subclass or self.owner is not bare:
            return
        patched = min(vars(bare).keys() & {"step", "reset"}, default=None)
        if method := _overridden(bare.__class__) or patched:
            raise ModelError(
                f"{type(bare).__name__} replaces the {method} of the env that it is built on, and "
                f"P would not show what that changes; {USE_WITH_MODEL}"
            )
        if getattr(bare, "fickle_passenger", False):
            raise ModelError(f"Taxi's fickle_passenger is missing from its P; {USE_WITH_MODEL}")


def layers_of(env: Any) -> list[Any]:
    """An env's wrappers, outermost first, and then the bare env."""
    if "VecEnv" in _class_names(env.__class__):
        raise ModelError(
            f"{type(env).__name__} is not a Gymnasium env; pass one from gym.make, and do to the "
            "observation inside your function whatever this does to it: under VecNormalize, "
            "normalise it there with normalize_obs"
        )
    layers, bare = [env], env.unwrapped
    while env is not bare:
        if not hasattr(env, "env"):
            raise ModelError(
                f"{type(env).__name__} is not a Gymnasium wrapper, so the env inside it cannot be "
                "found; derive it from gymnasium.Wrapper"
            )
        layers.append(env := env.env)
    return layers


def may_change(wrapper: Any, method: str) -> bool:
    """Whether a wrapper's "step" or "reset" is not one that is known to be harmless."""
    return method in vars(wrapper) or not _is_harmless(wrapper.__class__, method)


def has_memory(wrapper: Any) -> bool:
    """Whether this is one of Gymnasium's wrappers whose observations depend on earlier ones."""
    running = vars(wrapper).get("_update_running_mean")
    return bool(running or _class_names(wrapper.__class__) & WITH_MEMORY)


def _check_no_edit(wrapper: Any, owner: Any) -> None:
    """`env.gamma = 0.5`, on what `gym.make` returns, changes nothing in the env."""
    for name, given in vars(wrapper).items():
        if name[0] == "_" or name in ("env", "s") or hasattr(type(wrapper), name):
            continue
        # Many courses begin with env.P = env.unwrapped.P, which is not an edit.
        if getattr(owner, name, given) is not given:
            raise ModelError(
                f"{name} was set on the wrapper, where step and the planners do not see it; "
                "make the env with a keyword instead, such as gamma=, slip=, start= or world="
            )


@cache
def _is_harmless(kind: type, method: str) -> bool:
    definer = next(each for each in kind.__mro__ if method in vars(each))
    return definer.__name__ in HARMLESS.get(definer.__module__.partition(".")[0], ())


@cache
def _overridden(kind: type) -> str | None:
    """The method that a class replaces in a working env, unless that class declares `P` too."""
    for place, child in enumerate(kind.__mro__):
        if "P" in vars(child) or "P" in inspect.get_annotations(child):
            return None
        if any(map(_is_working_env, kind.__mro__[place + 1 :])):
            for method in ("step", "reset"):
                if method in vars(child):
                    return method
    return None


def _is_working_env(kind: type) -> bool:
    step = vars(kind).get("step")
    abstract = kind.__name__ in ("Env", "VectorEnv") or hasattr(step, "__isabstractmethod__")
    return step is not None and not abstract


@cache
def _class_names(kind: type) -> frozenset[str]:
    return frozenset(each.__name__ for each in kind.__mro__)


class Numbering(NamedTuple):
    """Numbers a discrete space's elements from 0, like digits: the last part runs fastest."""

    sizes: tuple[int, ...]
    starts: tuple[int, ...]
    scalar: bool

    @classmethod
    def of(cls, space: Any) -> "Numbering | None":
        """None unless the space is `Discrete`, or a flat `MultiDiscrete` or `Tuple` of those."""
        from gymnasium import spaces

        flat = isinstance(space, spaces.MultiDiscrete) and len(space.shape) == 1
        parts = [space[i] for i in range(len(space))] if flat else [space]
        parts = list(space) if isinstance(space, spaces.Tuple) else parts
        if not all(isinstance(part, spaces.Discrete) for part in parts):
            return None
        sizes, starts = zip(*((int(part.n), int(part.start)) for part in parts), strict=True)
        return cls(sizes, starts, isinstance(space, spaces.Discrete))

    @property
    def size(self) -> int:
        """How many elements the space has."""
        return math.prod(self.sizes)

    def number(self, observation: Any) -> int:
        """The number of one observation."""
        if self.scalar:
            return int(observation) - self.starts[0]
        return int(self.numbers(observation)[0])

    def numbers(self, observations: Any) -> Ints:
        """The number of each observation in a batch."""
        digits = np.reshape(observations, (-1, len(self.sizes))) - self.starts
        return np.asarray(np.ravel_multi_index(tuple(digits.T), self.sizes))


def is_vector(env: Any) -> bool:
    """Whether `env` steps many envs at once."""
    return hasattr(env.unwrapped, "num_envs")


def space_of(env: Any, kind: str) -> Any:
    """The "observation" or "action" space of one env, even if `env` is a vector env."""
    return getattr(env, f"single_{kind}_space" if is_vector(env) else f"{kind}_space", None)


def actions_of(env: Any) -> range | None:
    """The actions that an env takes, in the order of a table's columns, if they are discrete."""
    space = space_of(env, "action")
    discrete = hasattr(space, "start") and space.shape == ()
    return range(space.start, space.start + space.n) if discrete else None
