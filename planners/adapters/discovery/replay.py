"""Playing an env along chosen branches.

A state is reached by replaying the steps that lead to it. Copies of the env would not do: one that
uses Gymnasium's `EzPickle` loses its position when it is copied.
"""

import pickle
import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from planners.adapters.discovery.draws import Script, ScriptedGenerator
from planners.adapters.restoring import global_generators, replaced
from planners.adapters.wrappers import layers_of

BEFORE_RESET = 0  # the number of the state whose "actions" are the seeds of `reset`
# The `sample` of each of these spaces has a generator of its own.
SPACES = ("action_space", "observation_space")


class Branch(NamedTuple):
    """One way in which a step can go, or a reset if `state` is `BEFORE_RESET`."""

    state: int
    action: Any
    script: Script
    probability: float
    next_state: int
    reward: float
    terminated: bool


def reset_with(env: Any, seed: int | None, generator: Any) -> tuple[Any, dict[str, Any]]:
    """Reset an env, and let `generator` make every draw that the seed does not fix."""
    bare = env.unwrapped
    bare.np_random = generator
    seen, info = env.reset(seed=seed)
    if bare.np_random is not generator:
        bare.np_random = generator
    return seen, info


@contextmanager
def unseen(env: Any) -> Iterator[None]:
    """Keep an env's window still, and give the env its own generator back afterwards."""
    bare = env.unwrapped
    generator, mode = bare.np_random, bare.render_mode
    try:
        with replaced(bare, "render_mode", None if mode == "human" else mode):
            yield
    finally:
        bare.np_random = generator


def play(env: Any, generator: ScriptedGenerator, state: int, action: Any, script: Script) -> Any:
    """Reset or step with scripted draws: the observation, the reward and the two flags."""
    generator.follow(script)
    if state == BEFORE_RESET:
        return reset_with(env, action, generator)[0], 0.0, False, False
    return env.step(action)[:4]


class OtherGenerators:
    """Watches the global random generators, and those in the attributes of an env's layers."""

    def __init__(self, env: Any) -> None:
        self._generators = {}
        for layer in layers_of(env):
            spaces = {name: getattr(getattr(layer, name), "_np_random", None) for name in SPACES}
            for name, value in (vars(type(layer)) | vars(layer) | spaces).items():
                if type(value) in (np.random.Generator, np.random.RandomState, random.Random):
                    self._generators[f"{type(layer).__name__}.{name}"] = value
        self._before = self._states()

    def used(self) -> str | None:
        """The name of a generator that has been drawn from since the watch began."""
        return next((k for k, state in self._states().items() if state != self._before[k]), None)

    def _states(self) -> dict[str, Any]:
        states = {name: pickle.dumps(each) for name, each in self._generators.items()}
        return {"the global generator of random or np.random": global_generators(), **states}
