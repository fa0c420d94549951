"""The one reader of agents: arrays, dicts and functions become tables by state."""

from collections.abc import Iterator
from functools import cached_property, partial
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse

from planners import checks
from planners.adapters.asking import ask
from planners.adapters.layers import Layers
from planners.adapters.observations import Observer, in_batches, key_of
from planners.adapters.readings import Q, Reading, as_dict, read_array, read_dict
from planners.adapters.recognition import Recogniser
from planners.adapters.sources import Source, as_mdp, checked_model
from planners.array_types import Floats, Mask
from planners.models.mdp import MDP
from planners.models.policies import (
    Policy,
    Rule,
    invalid_action_error,
    moves_under,
    proper_actions,
    proper_probabilities,
)
from planners.numerics.graphs import leading_to, steps_to


def one_agent(policy: Any, probs: Any, q: Any) -> tuple[str, Any]:
    """The keyword that was used, and the agent."""
    agents = {"policy": policy, "probs": probs, "q": q}
    given = [name for name, agent in agents.items() if agent is not None]
    if len(given) != 1:
        raise ValueError(f"{given or 'no agent'} was given; pass one of policy, probs= and q=")
    return given[0], agents[given[0]]


class Reader:
    """Reads agents for one source.

    Args:
        source: An env, a `P` table or an `MDP`; or an env that has been read already.
        batched: Whether a function takes many observations at once.
        mdp: The model to read by, in place of the source's own.

    Attributes:
        layers: The env, or None if the source is not one.
        envs: The env as it was given, and then the member that stands for a vector env's.
        starts: Where episodes begin, or None for anywhere. It is the model's own unless it is set
            before the first agent is read. A policy needs actions only where it goes from there.
    """

    def __init__(self, source: Any, batched: bool = False, mdp: MDP | None = None) -> None:
        source = Layers(source) if hasattr(source, "unwrapped") else source
        self.layers = layers = source if isinstance(source, Layers) else None
        self.envs = layers.envs if layers else []
        self.time_limit = layers.time_limit if layers else None
        self.mdp = mdp or (checked_model(layers) if layers else as_mdp(source))
        self.starts, self.batched = self.mdp.starts, batched

    @cached_property
    def observer(self) -> Observer | None:
        """What an agent sees in each state; None if the source is not an env."""
        reached = partial(getattr, self, "reached")
        return Observer(self.layers, self.mdp, reached) if self.layers else None

    @cached_property
    def live(self) -> Mask:
        """The states in which some agent may have to act."""
        mdp = self.mdp
        if self.starts is None:
            return ~self._entered(mdp.terminated) | self._entered(~mdp.terminated)
        return leading_to(self._moves.T, self.starts > 0)

    @cached_property
    def reached(self) -> Mask:
        """The live states, and the terminal states that they lead to."""
        return self.live | self._entered(np.repeat(self.live, np.diff(self.mdp.graph[0])))

    @cached_property
    def choices(self) -> Mask:
        """The states in which the action can matter. With entropy, set it to include the exits."""
        return self.mdp.kinds.deciding

    def policy(
        self, policy: Any = None, probs: Any = None, q: Any = None, horizon: int | None = None
    ) -> Policy:
        """Read actions, their probabilities, or their values, which are followed greedily.

        `horizon` is the number of steps for which the policy will be followed, if that is limited.
        """
        name, agent = one_agent(policy, probs, q)
        if isinstance(agent, Policy):
            return agent
        horizon = None if horizon is None else checks.count(horizon, "horizon")
        if callable(agent):
            return self._policy(self._ask(name, agent, self.live & self.choices), horizon)
        reading = self._read(name, agent, -np.inf, horizon)
        if as_dict(agent) is None and not reading.form.per_action:
            self._check_counts_from_zero(reading, horizon)
        rules = self._policy(reading, horizon)
        if name == "q" and as_dict(agent) is not None:
            other = self._policy(self._read(name, agent, 0.0), horizon)
            if (differs := (rules.rule(0) != other.rule(0)) & self.live & self.choices).any():
                raise ValueError(
                    f"q is ambiguous: in {self.mdp.place(differs.argmax())}, an action that is "
                    "left out could be worth 0, or be forbidden; give its value"
                )
        return rules

    def numbers(self, name: str, agent: Any) -> Floats:
        """Read "values" or "q". NaN is a number that the agent lacks; -inf is a lacking action."""
        if callable(agent):
            table = self._ask(name, agent, self.reached).table
        else:
            table = self._read(name, agent, np.nan).table.astype(float)
        return np.where(self.mdp.available, table, -np.inf) if name == "q" else table

    def require_own_observations(self) -> None:
        """Raise a `ModelError` if two states that can occur give the same observation."""
        if self.observer:
            Recogniser(self.observer, self.reached)

    def shares_observations(self) -> bool:
        """Whether two states in which an agent acts are known to give the same observation.

        Wrappers are looked through only if an agent was read through them.
        """
        if not ((observer := self.observer) and observer.checked and observer.may_hide_states):
            return False
        states = np.flatnonzero(self.live & self.choices)
        seen = chain.from_iterable(in_batches(observer.observations, states))
        return len({hash(key_of(each)) for each in seen}) < len(states)

    @property
    def _moves(self) -> Any:
        """(states, states): not 0 where some action can make that move without terminating."""
        mdp = self.mdp
        first, targets = (array.astype(np.int32) for array in mdp.graph)
        moves = sparse.csr_array((~mdp.terminated, targets, first), (mdp.n_states,) * 2, float)
        moves.eliminate_zeros()
        return moves

    def _ask(self, name: str, function: Any, where: Mask) -> Reading:
        """Ask from the starts outward, so that a memory of far states shows in the repeats."""
        states = np.flatnonzero(where)
        if self.mdp.starts is not None:
            distances = steps_to(self._moves.T, self.mdp.starts > 0)
            states = states[distances[states].argsort(kind="stable")]
        return ask(function, name, self.mdp, self.observer, states, self.batched)

    def _entered(self, outcomes: Mask) -> Mask:
        return np.bincount(self.mdp.next_state[outcomes], minlength=self.mdp.n_states) > 0

    def _read(self, name: str, agent: Any, missing: float, horizon: int | None = None) -> Reading:
        if (keyed := as_dict(agent)) is None:
            readings = read_array(agent, name, self.mdp, self.observer, horizon)
        else:
            readings = read_dict(keyed, name, self.mdp, self.observer, missing)
        (words, reading), *others = readings.items()
        for other_words, other in others:
            one, two = (r.table.compress(self.reached, int(r.form.timed)) for r in (reading, other))
            if not np.array_equal(one, two, equal_nan=True):
                raise ValueError(
                    f"{name} is ambiguous: it could be {words}, or {other_words}; "
                    "pass a function of the observation"
                )
        return reading

    def _check_counts_from_zero(self, reading: Reading, horizon: int | None) -> None:
        """Raise an error if an array of actions is also a policy in the env's own numbers."""
        if not (first := self.observer.first_action if self.observer else 0):
            return
        try:
            self._policy(reading._replace(table=reading.table.astype(float) - first), horizon)
        except ValueError:
            return
        raise ValueError(
            f"policy is ambiguous: its actions could count from 0, or from {first} as the env's "
            "do; pass a dict or a function that gives the env's own actions, such as a solution's "
            "named_policy, or pass probs= or q="
        )

    def _policy(self, reading: Reading, horizon: int | None) -> Policy:
        mdp, form = self.mdp, reading.form
        table = reading.table if form.timed else reading.table[None]
        if form is Q:
            # The floor keeps an available action ahead of a lacking one, should both be -inf.
            q = np.where(mdp.available, np.maximum(table, np.finfo(float).min), -np.inf)
            rules, blank = q.argmax(axis=2), np.isnan(q.max(axis=2))
        else:
            rules, blank = (proper_probabilities if form.per_action else proper_actions)(table, mdp)
        if blank.any():
            blank &= self.choices
        policy = Policy(rules, form.timed, blank[0])
        for step, visited in self._visited(policy, horizon) if blank.any() else ():
            for state in np.flatnonzero(blank[step] & visited).tolist():
                if form is Q:
                    raise ValueError(
                        f"q is nan in {mdp.place(state)}; give a number for each action"
                    )
                raise invalid_action_error(mdp, state, table[step, state], reading.first_action)
        return policy

    def _visited(self, policy: Policy, horizon: int | None) -> Iterator[tuple[int, Mask]]:
        """Pairs of one of the policy's rules, by its number, and states in which it is used."""
        if self.starts is None:
            anywhere = self.reached if policy.timed else self.live
            yield from enumerate([anywhere] * len(policy.rules[:horizon]))
        elif policy.timed:
            here = self.starts > 0
            for step, rule in enumerate(policy.rules[:horizon]):
                yield step, here
                here = moves_under(rule, self.mdp).T @ here > 0
        else:
            steps = steps_to(moves_under(policy.rule(0), self.mdp).T, self.starts > 0)
            yield 0, steps < min(horizon or np.inf, self.mdp.n_states)


def read_policy(source: Source, policy: Any) -> Rule:
    """Read a policy that has an action for every state, and is the same at every step."""
    reader = Reader(source)
    reader.starts = None
    rules = reader.policy(policy)
    if rules.timed:
        raise ValueError("the policy has a rule for each step; give one rule for them all")
    return rules.rule(0)
