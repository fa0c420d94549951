"""From whatever holds a model (an env, a `P` table, an `MDP`) to an `MDP`."""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Protocol
from weakref import WeakKeyDictionary

import numpy as np

from planners.adapters.layers import USE_WITH_MODEL, Layers, actions_of, may_change
from planners.array_types import Floats
from planners.checks import InputError, ModelError, shown
from planners.models.mdp import MDP
from planners.models.named import SUM_TOLERANCE
from planners.models.tables import from_table


class Env(Protocol):
    """A Gymnasium env or vector env, wrapped or not, that has a model `P`."""

    @property
    def unwrapped(self) -> Any: ...


Source = Env | MDP | Mapping[Any, Any] | Sequence[Any]

# Reading a small grid takes as long as solving it, so its model is kept for as long as it lives.
# A large one is not, since a model holds on to every table that has been worked out from it.
MOST_KEPT_STATES = 100_000
_known: WeakKeyDictionary[Any, tuple[tuple[Any, ...], MDP]] = WeakKeyDictionary()


def as_mdp(source: Source, *, trust_subclass: bool = False) -> MDP:
    """Read and check the model of an env or of a `P` table, as every planner does first.

    An env's `gamma` and `initial_state_distrib` become the model's `gamma` and `starts`. If a
    wrapper has a `P` of its own, that is the model.

    Args:
        source: An env or vector env with `P`; a table in which `P[state][action]` is a list of
            `(probability, next_state, reward, terminated)`; or an `MDP`, which is returned as is.
        trust_subclass: Read `P` even if the env's class replaces the `step` or `reset` that `P`
            was written for. The model is then only as right as `P` is.

    Returns:
        The checked model.

    Raises:
        ModelError: If there is no `P`, if it is malformed, or if a wrapper or a subclass may change
            the task in a way that `P` does not show.

    Example:
        >>> import gymnasium as gym, planners
        >>> mdp = planners.as_mdp(gym.make("FrozenLake-v1", is_slippery=False))
        >>> mdp.shape, mdp.outcomes(14, 2)
        ((16, 4), [(1.0, 15, 1.0, True)])
    """
    if isinstance(source, MDP):
        return source
    if not hasattr(source, "unwrapped"):
        return from_table(source)
    return checked_model(Layers(source), trust_subclass)


def checked_model(env: Layers, trust_subclass: bool = False) -> MDP:
    """The model of an env, after a check that no wrapper, subclass or other member differs."""
    mdp = model_of(env)
    env.check(trust_subclass)
    tables = env.envs[0].unwrapped.get_attr("P") if env.members else ()
    for index, (member, table) in enumerate(zip(env.members, tables, strict=True)):
        own = checked_model(member)
        running = replace(from_table(table, member.actions), starts=own.starts, goal=own.goal)
        alike = (mdp.gamma, env.time_limit) == (own.gamma, member.time_limit)
        if not (alike and same_task(mdp, running)):
            raise ModelError(f"env {index} of the vector env differs from the rest; pass one env")
    return mdp


def model_of(env: Layers) -> MDP:
    """The model that an env's `P` describes, whatever its wrappers do."""
    owner = env.owner
    if (table := getattr(owner, "P", None)) is None:
        raise ModelError(f"{type(owner).__name__} has no transition model P; {USE_WITH_MODEL}")
    if isinstance(viewed := getattr(table, "mdp", None), MDP) and hasattr(owner, "mdp"):
        return viewed  # from `as_env` or `with_model`, with its starts and discount
    arrays: Any = getattr(table, "model", None)  # which the P of our own grids only views
    starts = getattr(owner, "initial_state_distrib", None)
    parts, is_grid = (arrays, starts, env.gamma), isinstance(arrays, tuple)
    if is_grid and (known := _known.get(owner)) and all(map(operator.is_, parts, known[0])):
        return known[1]
    mdp = from_table(table, actions_of(owner))
    is_pool = hasattr(env.bare, "level_picture") and len(env.bare.P) == mdp.n_states
    mdp = replace(
        mdp,
        gamma=env.gamma,
        starts=_starts(mdp, env.inside(owner)),
        columns=_columns(mdp, env.bare),
        level_shape=env.bare.world.shape if is_pool else None,
        picture=getattr(owner, "picture", None),
    )
    if is_grid and mdp.n_states <= MOST_KEPT_STATES and all(map(_is_fixed, (*arrays, starts))):
        _known[owner] = parts, mdp
    return mdp


def _is_fixed(array: Any) -> bool:
    return array is None or (isinstance(array, np.ndarray) and not array.flags.writeable)


def same_task(one: MDP, other: MDP) -> bool:
    """Whether two models have the same outcomes, starts and goals."""
    arrays = ("first", "slots", "prob", "next_state", "reward", "terminated", "starts", "goal")
    return all(np.array_equal(getattr(one, name), getattr(other, name)) for name in arrays)


def start_probabilities(mdp: MDP, start: Any = None) -> Floats:
    """The probability of beginning in each state.

    `start` is a state's name, a dict of names and probabilities, or a list or array with a
    probability for each state. On a grid, a pair of integers is a `(row, col)`. None stands for
    the model's own starts.
    """
    if start is None:
        if mdp.starts is None:
            raise InputError("this model has no start of its own; name a state with", ("start",))
        return mdp.starts
    if isinstance(start, Mapping):
        return mdp.distribution(start)
    start = start.tolist() if isinstance(start, np.ndarray) else start
    match start, grid_of(mdp):
        case [int() | np.integer() as row, int() | np.integer() as column], (rows, columns):
            if not (0 <= row < rows and 0 <= column < columns):
                raise ValueError(
                    f"start is {shown(start)}; give a (row, col) inside {(rows, columns)}"
                )
            state = int(row * columns + column)
        case list(), _:
            return _distribution(start, mdp, "start")
        case _:
            state = mdp.state_number(start)
    return np.eye(1, mdp.n_states, state)[0, :]


def grid_of(mdp: MDP) -> tuple[int, int] | None:
    """The rows and columns of the grid that the states form, if they form one."""
    return (mdp.n_states // mdp.columns, mdp.columns) if mdp.columns else None


def _starts(mdp: MDP, layers: list[Any]) -> Floats | None:
    """The outermost `initial_state_distrib`, unless a wrapper around it has its own `reset`."""
    for layer in layers:
        given = getattr(layer, "initial_state_distrib", None)
        if isinstance(given, Mapping):
            return mdp.distribution(given)
        if given is not None:
            if isinstance(mdp.states, range) and np.size(given) == mdp.states.stop:
                given = np.ravel(given)[mdp.states.start :]  # it is indexed by the keys of P
            return _distribution(given, mdp, "initial_state_distrib")
        if layer is not layers[-1] and may_change(layer, "reset"):
            break
    return None


def _distribution(given: Any, mdp: MDP, name: str) -> Floats:
    try:
        starts = np.array(given, float).reshape(mdp.n_states)
        if starts.min() >= 0 and abs(starts.sum() - 1) < SUM_TOLERANCE:
            starts.flags.writeable = False
            return starts
    except (TypeError, ValueError):
        pass
    raise ModelError(
        f"{name} is {shown(given)}; give a probability for each of the {mdp.n_states} states, "
        "with a sum of 1"
    )


def _columns(mdp: MDP, bare: Any) -> int | None:
    """The width of the grid that the states form: ours, FrozenLake's or CliffWalking's."""
    for owner in (getattr(bare, "world", None), getattr(bare, "desc", None), bare):
        match getattr(owner, "shape", None):
            case (int(rows), int(columns)) if rows * columns == mdp.n_states:
                return columns
    return mdp.columns
