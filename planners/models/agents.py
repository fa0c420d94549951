"""From an agent, as a table or as a function of what it sees, to a rule over states."""

import copy
from collections.abc import Callable, Iterator, Mapping
from itertools import cycle, islice
from typing import Any

import numpy as np

from planners import progress
from planners.checks import ModelError, shown
from planners.models.mdp import MDP, Ints
from planners.models.policies import Policy, is_timed_actions, moves_under
from planners.models.wrappers import WITH_MEMORY, wrappers_of
from planners.numerics.linear import leading_to

REPEATS = {"policy": 1000, "probs": 20, "q": 20}  # calls made again to see if the answers change


def agent_policy(envs: list[Any], mdp: MDP, form: str, agent: Any) -> Policy:
    """`form` is "policy", "probs" or "q". `envs` is the env, after the vector env that holds it."""
    layers = [wrapper for env in envs for wrapper in wrappers_of(env)][::-1]
    for wrapper in layers:
        if {kind.__name__ for kind in type(wrapper).__mro__} & WITH_MEMORY:
            raise _has_memory(wrapper)
    table = _tabulated(envs[-1].unwrapped, layers, mdp, form, agent) if callable(agent) else agent
    if isinstance(table, Mapping) and form != "policy":
        table = [table.get(state, [0.0] * mdp.n_actions) for state in range(mdp.n_states)]
    if form == "policy":
        if np.shape(table) == mdp.shape and not is_timed_actions(np.asarray(table), mdp.shape):
            raise ValueError(
                f"the policy has shape {np.shape(table)}, a number for each action; pass it as "
                "probs= if those are probabilities, or as q= if they are values"
            )
        return Policy(table, mdp.shape, mdp)
    numbers = np.asarray(table)
    shape = numbers.shape[-2:] if form == "probs" else numbers.shape
    if shape != mdp.shape or numbers.dtype.kind not in "iufb":
        raise ValueError(
            f"{form} has shape {numbers.shape}; give {mdp.shape} numbers, states by actions"
        )
    if form == "probs":
        return Policy(numbers if numbers.dtype == bool else numbers.astype(float), mdp.shape, mdp)
    if (broken := np.isnan(numbers)).any():
        raise ValueError(f"q is nan for {mdp.place(*np.argwhere(broken)[0])}; give a number")
    return Policy(np.where(mdp.available, numbers, -np.inf).argmax(axis=1), mdp.shape, mdp)


def _tabulated(bare: Any, layers: list[Any], mdp: MDP, form: str, agent: Callable[..., Any]) -> Any:
    """Ask the agent about each state that it can come to."""
    assert mdp.starts is not None
    anywhere = moves_under(mdp.available.astype(float), mdp)
    states = np.flatnonzero(leading_to(anywhere.T, np.asarray(mdp.starts) > 0))
    table = np.zeros((mdp.n_states, 1)) if form == "policy" else np.ones(mdp.shape) / mdp.n_actions

    def answer(seen: Any) -> Any:
        given = agent(seen)
        try:
            return np.asarray(given, float).reshape(table.shape[1])
        except (TypeError, ValueError):
            wanted = "one action" if form == "policy" else f"{mdp.n_actions} numbers"
            raise ValueError(
                f"the {form} function returned {shown(given)}; return {wanted}"
            ) from None

    for done, (state, seen) in enumerate(_seen(bare, layers, states)):
        progress.report("asking the agent", done, len(states))
        table[state] = answer(seen)
    sample = list(_seen(bare, layers, states[:: len(states) // 100 + 1]))
    for state, seen in islice(cycle(sample), REPEATS[form]):
        again = answer(copy.copy(seen))
        same = np.array_equal(again, table[state])  # the quick test first
        if not (same or np.allclose(again, table[state], 1e-4, equal_nan=True)):
            raise ValueError(
                f"the {form} function gave two answers for {mdp.place(state)}, so it samples; "
                "pass its action probabilities as probs=, or make it deterministic"
            )
    return table[:, 0] if form == "policy" else table


def _seen(bare: Any, layers: list[Any], states: Ints) -> Iterator[tuple[int, Any]]:
    """Each state with what the agent sees there, through every observation wrapper."""
    from gymnasium.utils.env_checker import data_equivalence

    # Copies, so that a wrapper which turns out to keep statistics has lost none of them.
    lenses = [
        copy.deepcopy(wrapper, {id(wrapper.env): wrapper.env})
        for wrapper in layers
        if hasattr(type(wrapper), "observation") or hasattr(type(wrapper), "observations")
    ]

    def through(state: int) -> list[Any]:
        seen = [bare.observation_of([state])[0] if hasattr(bare, "observation_of") else state]
        before, bare.s = getattr(bare, "s", None), state  # some wrappers read it, or render
        try:
            for lens in lenses:
                seen.append(_apply(lens, copy.copy(seen[-1])))
        finally:
            bare.s = before
        return seen

    first = copy.deepcopy(through(int(states[0])))
    for state in states[-8:].tolist():
        through(state)
    for lens, once, twice in zip(lenses, first[1:], through(int(states[0]))[1:], strict=True):
        if not data_equivalence(once, twice, exact=True):
            raise _has_memory(lens)
    return ((state, through(state)[-1]) for state in states.tolist())


def _apply(wrapper: Any, seen: Any) -> Any:
    if hasattr(type(wrapper), "observation"):
        return wrapper.observation(seen)
    from gymnasium.vector import utils

    space, count = wrapper.env.single_observation_space, wrapper.num_envs
    empty: Any = utils.create_empty_array(space, count)
    batch = utils.concatenate(space, [seen] * count, empty)
    return copy.deepcopy(
        next(utils.iterate(wrapper.observation_space, wrapper.observations(batch)))
    )


def _has_memory(wrapper: Any) -> ModelError:
    return ModelError(
        f"the wrapper {type(wrapper).__name__} has memory or noise, so what the agent sees is no "
        "function of the state; grade an agent that was trained without it"
    )
