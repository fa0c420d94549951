"""Give any small env its exact model."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import TYPE_CHECKING, Any

from planners import checks
from planners.adapters.discovery.draws import MOST_BRANCHES
from planners.adapters.playing import one_env
from planners.checks import shown

if TYPE_CHECKING:
    from planners.adapters.discovery.modelled import ModelledEnv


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
    from planners.adapters.discovery.modelled import ModelledEnv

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
