"""From whatever holds a model (an env, a `P` table, an `MDP`) to an `MDP`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from planners.checks import ModelError
from planners.models.mdp import MDP
from planners.models.tables import from_table
from planners.models.wrappers import refuse_harmful, time_limit


class Env(Protocol):
    """A Gymnasium env or vector env, wrapped or not, whose bare env has `P`."""

    @property
    def unwrapped(self) -> Any: ...


Source = Env | MDP | Mapping[Any, Any] | Sequence[Any]


def as_mdp(source: Source) -> MDP:
    """The checked model of an env or a `P` table. It takes an env's `gamma` and starts along."""
    if isinstance(source, MDP):
        return source
    if not hasattr(source, "unwrapped"):
        return from_table(source)
    refuse_harmful(source)
    bare = source.unwrapped
    if hasattr(bare, "env_fns"):
        return as_mdp(member_of(bare))
    if not hasattr(bare, "P"):
        raise ModelError(
            f"{type(bare).__name__} has no transition model P; use an env that has one, "
            "or estimate one with learn_model"
        )
    return replace(
        from_table(bare.P),
        gamma=getattr(bare, "gamma", None),
        starts=getattr(bare, "initial_state_distrib", None),
        columns=bare.world.shape[1] if hasattr(getattr(bare, "world", None), "shape") else None,
    )


def member_of(envs: Any) -> Any:
    """One of a sync or async vector env's members, if they are all the same task."""
    members = getattr(envs, "envs", None) or [make() for make in envs.env_fns]
    first = as_mdp(members[0])
    for index, (member, table) in enumerate(zip(members, envs.get_attr("P"), strict=True)):
        own, running = as_mdp(member), from_table(table)
        arrays = ("first", "prob", "next_state", "reward", "terminated")
        if not (
            all(np.array_equal(getattr(first, name), getattr(running, name)) for name in arrays)
            and np.array_equal(first.starts, own.starts)  # type: ignore[arg-type]
            and (first.gamma, time_limit(members[0])) == (own.gamma, time_limit(member))
        ):
            raise ModelError(f"env {index} of the vector env differs from the rest; pass one env")
    return members[0]
