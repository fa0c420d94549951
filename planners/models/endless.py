"""A model as the average reward sees it: to terminate is to stay in a terminal state for ever."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from planners.array_types import Floats, Ints, Mask, Matrix
from planners.models.mdp import MDP
from planners.numerics.graphs import steps_to, without_dead_ends


@dataclass(frozen=True, eq=False)
class Endless:
    """Some of a model's states, with transitions that always lead to one of them."""

    source: MDP
    states: Ints  # their numbers in the source; one past its last is an added terminal state
    moves: Matrix  # a row for each state and action, which sums to 1
    rewards: Floats  # (states, actions); -inf where a state lacks the action

    def expected(self, values: Floats) -> Floats:
        """(states, actions): E[values(next state)]."""
        return np.reshape(self.moves @ values, self.rewards.shape)

    def under(self, policy: Ints) -> Matrix:
        """(states, states): the transitions of a policy."""
        return self.moves[np.arange(len(policy)) * self.source.n_actions + policy]

    @cached_property
    def graph(self) -> Matrix:
        """(states, states): where any action may lead."""
        rows = sparse.csr_array(self.moves)
        entries = rows.data, rows.indices, rows.indptr[:: self.source.n_actions]
        return sparse.csr_array(entries, shape=(len(self.states), len(self.states)))

    def heading_for(self, target: int) -> Ints:
        """The policy whose every step ends, on average, the fewest moves from `target`."""
        after = self.expected(steps_to(self.graph, np.arange(len(self.states)) == target))
        return np.asarray(np.where(self.rewards > -np.inf, after, np.inf).argmin(axis=1))

    def avoiding_termination(self) -> Self:
        """The states from which the agent can be sure never to terminate, and the safe actions."""
        is_terminal = np.append(self.source.kinds.terminal, True)[self.states]
        owners = np.arange(len(self.states)).repeat(self.source.n_actions)
        safe = (self.rewards.ravel() > -np.inf) & ~is_terminal[owners]
        safe = without_dead_ends(self.moves, owners, np.ones(len(owners), bool), safe)
        moves = sparse.diags_array(1.0 * safe, format="csr") @ self.moves
        rewards = np.where(safe.reshape(self.rewards.shape), self.rewards, -np.inf)
        narrowed = type(self)(self.source, self.states, moves, rewards)
        return narrowed.among(rewards.max(axis=1) > -np.inf)

    def among(self, kept: Mask) -> Self:
        """Only these states. No action of theirs may lead to any other."""
        if kept.all():
            return self
        moves = self.moves[kept.repeat(self.source.n_actions)][:, kept]
        return type(self)(self.source, self.states[kept], moves, self.rewards[kept])

    def place(self, state: int) -> str:
        """A state, as a message names it."""
        number = int(self.states[state])
        return self.source.place(number) if number < self.source.n_states else "a terminal state"

    def for_source(self, table: Any, elsewhere: Any) -> Any:
        """A table with a row for each of the source's states. The others come from `elsewhere`."""
        whole, own = elsewhere.copy(), self.states < self.source.n_states
        whole[self.states[own]] = table[own]
        return whole


def best_of(q: Floats) -> Floats:
    """`q.max(axis=1)`, which NumPy does several times as fast along long rows."""
    return np.asarray(np.ascontiguousarray(q.T).max(axis=0))


def endless(mdp: MDP) -> Endless:
    """All of the model but its walls, in which no episode starts and none arrives."""
    ends = mdp.terminated.any()
    moves, rewards = (
        mdp.to_arrays(layout="sas", dense=False) if ends else (mdp.transitions, mdp.rewards)
    )
    kept = np.append(~mdp.kinds.unreachable, True)[: len(rewards)]
    return Endless(mdp, np.arange(len(rewards)), moves, rewards).among(kept)
