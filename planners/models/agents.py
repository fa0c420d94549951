"""The one reader of agents: tables, dicts and functions become arrays by state.

An array counts states and actions from 0. A function, like the env, speaks of observations and
actions. A dict may do either, or use names. An agent with two readings is refused.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from planners.checks import shown
from planners.models.asking import Question, plain
from planners.models.mdp import MDP
from planners.models.observations import Observer
from planners.models.policies import Policy, complaint, moves_under, proper_actions, proper_chances
from planners.models.readings import (
    ACTIONS,
    CHANCES,
    TIMED_ACTIONS,
    TIMED_CHANCES,
    VALUES,
    Q,
    Reading,
    agreed,
    array_readings,
    as_dict,
    dict_readings,
    entry_of,
)
from planners.models.sources import Source, as_mdp, envs_in, grid_of
from planners.models.wrappers import time_limit
from planners.numerics.graphs import leading_to
from planners.numerics.types import Floats, Mask

# What each keyword may hold. A function gives the first.
FORMS = {
    "policy": [ACTIONS, CHANCES, TIMED_ACTIONS, TIMED_CHANCES],
    "probs": [CHANCES, TIMED_CHANCES],
    "q": [Q],
    "values": [VALUES],
}


def one_agent(policy: Any, probs: Any, q: Any) -> tuple[str, Any]:
    """The keyword that was used, and the agent."""
    agents = {"policy": policy, "probs": probs, "q": q}
    given = [name for name, agent in agents.items() if agent is not None]
    if len(given) != 1:
        raise ValueError(f"{given or 'no agent'} was given; pass one of policy, probs= and q=")
    return given[0], agents[given[0]]


class Reader:
    """Reads agents for one source. With `batched`, a function takes many observations at once.

    `mdp` is the source's model, unless one is given. An agent need say nothing about a state to
    which `starts` cannot lead: the model's own, unless set before the first agent is read.
    """

    def __init__(self, source: Source, batched: bool = False, mdp: MDP | None = None) -> None:
        self.batched = batched
        self.envs = envs_in(source) if hasattr(source, "unwrapped") else []
        self.mdp = mdp or as_mdp(self.envs[-1] if self.envs else source)
        self.starts = self.mdp.starts
        self.time_limit = time_limit(self.envs[-1]) if self.envs else None

    @cached_property
    def observer(self) -> Observer | None:
        return Observer(self.envs, self.mdp, lambda: self.reached) if self.envs else None

    @cached_property
    def live(self) -> Mask:
        """Where the agent can be asked to act. With no starts, that is all but the endings."""
        mdp = self.mdp
        if self.starts is None:
            return ~self._entered(mdp.terminated) | self._entered(~mdp.terminated)
        return leading_to(moves_under(mdp.available.astype(float), mdp).T, self.starts > 0)

    @cached_property
    def reached(self) -> Mask:
        """The live states, and the endings that they lead to."""
        lengths = self.mdp.lengths.reshape(self.mdp.shape).sum(axis=1)
        return self.live | self._entered(np.repeat(self.live, lengths))

    @cached_property
    def choices(self) -> Mask:
        """The states in which it can matter what the agent does: not walls, nor exits."""
        mdp = self.mdp
        ends = (mdp.ending > 1 - 1e-12) & (mdp.rewards == mdp.rewards[:, :1])
        idle: Mask = ends.all(axis=1) | mdp.absorbing()
        return ~idle

    def _entered(self, outcomes: Mask) -> Mask:
        return np.bincount(self.mdp.next_state[outcomes], minlength=self.mdp.n_states) > 0

    def policy(self, policy: Any = None, probs: Any = None, q: Any = None) -> Policy:
        """From one of actions, their probabilities, and their values, which it follows greedily."""
        name, agent = one_agent(policy, probs, q)
        if isinstance(agent, Policy):
            return agent
        if callable(agent):
            return self._policy(self._asked(agent, name, self.live & self.choices))

        def same(one: Policy, other: Policy) -> bool:
            matters = self.reached & self.choices
            return np.array_equal(one.rules[:, matters], other.rules[:, matters])

        # An action that a dict of Q leaves out may be untried, or be no option.
        return agreed(name, self._readings(agent, name, [0.0, -np.inf]), self._policy, same)

    def q(self, agent: Any) -> Floats:
        """(states, actions); NaN where the agent has no number, -inf where the action is lacked."""
        return np.where(self.mdp.available, self._numbers(agent, "q"), -np.inf)

    def values(self, agent: Any) -> Floats:
        """(states,); NaN where the agent has no number."""
        return self._numbers(agent, "values")

    def _numbers(self, agent: Any, name: str) -> Floats:
        if callable(agent):
            return self._asked(agent, name, self.reached).table()
        return agreed(
            name,
            self._readings(agent, name, [np.nan]),
            lambda reading: reading.table().astype(float),
            lambda one, other: np.array_equal(one[self.reached], other[self.reached], True),
        )

    def _policy(self, reading: Reading) -> Policy:
        mdp, form, table = self.mdp, reading.form, reading.table()
        table = table if form.timed else table[None]
        if form is Q:
            # The floor keeps an available action ahead of a lacked one, should both be -inf.
            q = np.where(mdp.available, np.maximum(table, np.finfo(float).min), -np.inf)
            rules, blank = q.argmax(axis=2), np.isnan(q.max(axis=2))
        else:
            rules, blank = (proper_chances if form.per_action else proper_actions)(table, mdp)
        if blank.any() and not form.timed:
            blank &= self.choices
        if blank.any() and (wanted := blank if form.timed else blank & self.live).any():
            step, state = np.argwhere(wanted)[0]
            if form is Q:
                raise ValueError(f"q is nan in {mdp.place(state)}; give a number for each action")
            raise complaint(mdp, state, table[step, state], reading.first_action)
        return Policy(rules, form.timed, blank[0])

    def _asked(self, function: Callable[..., Any], name: str, where: Mask) -> Reading:
        mdp, form = self.mdp, FORMS[name][0]

        def by_name(state: int) -> Any:
            seen = mdp.state_name(state)
            answer = function([seen])[0] if self.batched else function(seen)
            names = mdp.actions[state] if mdp.actions else range(mdp.n_actions)
            return entry_of(answer, names, form, -np.inf if form is Q else 0.0, mdp, state)

        named = not self.observer and (mdp.states or mdp.actions)
        start = self.observer.first_action if self.observer else 0
        actions, batched = range(start, start + mdp.n_actions), self.batched and not named
        question = Question(by_name if named else function, name, actions, batched)
        observe: Any = self.observer.observations if self.observer else np.ndarray.tolist
        table = question.answers(mdp, np.flatnonzero(where), observe)
        first = start if form is ACTIONS else 0
        return Reading("", form, lambda: table if form.per_action else table[:, 0] - first, first)

    def _readings(self, agent: Any, name: str, untried: Sequence[float]) -> list[Reading]:
        mdp, forms = self.mdp, FORMS[name]
        if (keyed := as_dict(agent)) is not None:
            if readings := list(dict_readings(keyed, forms, mdp, self.observer, untried)):
                return readings
            raise ValueError(_unread_dict(keyed, name, mdp))
        try:
            table = np.asanyarray(plain(agent))
            if isinstance(table, np.ma.MaskedArray):
                table = np.ma.filled(table.astype(float), -np.inf if name == "q" else np.nan)
            table = table.astype(float) if table.dtype == object else table  # None is NaN
        except (TypeError, ValueError):
            table = np.array("")
        if readings := list(array_readings(table, forms, mdp, self.observer)):
            return readings
        found = f"has shape {table.shape}" if table.dtype.kind in "iuf" else f"is {shown(agent)}"
        wanted = [f"{mdp.shape[: 1 + f.per_action]} {f.words}" for f in forms if not f.timed]
        raise ValueError(f"{name} {found}; give {' or '.join(wanted)}, a dict or a function")


def _unread_dict(agent: Mapping[Any, Any], name: str, mdp: MDP) -> str:
    states = set(mdp.states or range(mdp.n_states))
    cells = set(np.ndindex(grid_of(mdp) or (0,)))
    known = states | cells
    for key in agent:
        if key not in known and not (isinstance(key, tuple) and key[:1] and key[0] in known):
            example = shown(mdp.state_name(0))
            return f"{name} has the key {shown(key)}, which is no state; use keys such as {example}"
    return (
        f"{name} is {shown(agent)}; give {FORMS[name][0].words}, and key them all in one way: "
        "by state, by (row, col) or by (state, action)"
    )
