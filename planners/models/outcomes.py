"""How a model is stored: one flat list of outcomes, cut into a row for each action of a state."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from planners.array_types import ROUNDING, Floats, Ints, Mask, Matrix
from planners.numerics import jit
from planners.numerics.frozen import Frozen, frozen_property
from planners.numerics.groups import Groups
from planners.numerics.jit import U
from planners.numerics.threads import MANY_ENTRIES, in_halves

LARGE = 2000  # states, from which one job is worth loading numba for
FEW_ENTRIES = 30_000  # up to this many, a dense matrix is quicker to use than a sparse one
CANCELLED = 8 * ROUNDING  # a sum under this fraction of its terms is only their rounding


@dataclass(frozen=True, eq=False, repr=False)
class Outcomes(Frozen):
    """The read-only arrays of a model, and the tables that follow from them.

    A *row* is one action of one state. Row `r` has the outcomes `first[r]:first[r + 1]`. An action
    that a state lacks has no row, so memory is in proportion to the outcomes.

    Properties named `row_...` have one entry for each row. The others, such as `rewards`, are
    (states, actions) tables, which are made when they are first read.
    """

    n_states: int
    n_actions: int
    slots: Ints  # each row's `state * n_actions + action`, in rising order
    first: NDArray[np.uint32]
    prob: Floats
    next_state: NDArray[np.uint32]
    reward: Floats
    terminated: Mask

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of states and actions."""
        return self.n_states, self.n_actions

    @property
    def n_rows(self) -> int:
        return len(self.slots)

    @property
    def has_every_action(self) -> bool:
        """Whether no state lacks an action. A row's number is then its slot."""
        return self.n_rows == self.n_states * self.n_actions

    @property
    def is_large(self) -> bool:
        """Whether one job on this model is worth loading numba for."""
        return self.n_states >= LARGE or len(self.prob) >= MANY_ENTRIES

    @property
    def is_dense(self) -> bool:
        """Whether the model has so many outcomes that a dense matrix is its quickest form."""
        return 2 * len(self.prob) >= self.n_rows * self.n_states

    @frozen_property
    def can_terminate(self) -> bool:
        """Whether any outcome is terminated."""
        return bool(self.terminated.any())

    def run(self, kernel: Callable[..., Any], *arguments: Any) -> Any:
        """Call a kernel whose first argument is the tuple of the model's arrays."""
        jit.expect(self.is_large)
        outcomes = self.prob, self.next_state, self.reward, self.terminated
        return jit.call(kernel, (self.state_rows, self.first, *outcomes), *arguments)

    def run_in_halves(self, kernel: Callable[..., Any], *arguments: Any) -> tuple[Any, Any]:
        """`run` a kernel whose last two arguments are a range of states, half on each core."""
        return in_halves(len(self.prob), partial(self.run, kernel, *arguments), self.n_states)

    # From states and actions to rows, and back.

    @frozen_property
    def state_rows(self) -> NDArray[np.uint32]:
        """Where the rows of each state begin, and then the number of rows."""
        if self.has_every_action:
            return np.arange(0, self.n_rows + 1, self.n_actions, dtype=np.uint32)
        counts = np.bincount(self.slots // self.n_actions, minlength=self.n_states)
        return np.append(0, counts.cumsum()).astype(np.uint32)

    @frozen_property
    def by_state(self) -> Groups:
        """The rows, grouped by their states."""
        return Groups(self.state_rows)

    @property
    def row_states(self) -> Ints:
        return self.by_state.owner

    def action_of(self, rows: Ints) -> Ints:
        """The action of each of these rows."""
        return (self.slots.take(rows) % self.n_actions).astype(np.intp)

    def row_of(self, states: ArrayLike, actions: ArrayLike) -> Ints:
        """The row of each state and action; -1 where the state lacks the action."""
        wanted = np.asarray(states, np.intp) * self.n_actions + np.asarray(actions, np.intp)
        if self.has_every_action:
            return wanted
        rows = self.slots.searchsorted(wanted.astype(self.slots.dtype))
        return np.where(self.slots.take(rows, mode="clip") == wanted, rows, -1)

    def rows_under(self, policy: Ints) -> Ints:
        """The row that each state takes, under a policy of (states,) actions."""
        return self.row_of(np.arange(self.n_states), policy)

    def span(self, state: int, action: int) -> range:
        """The indices of one action's outcomes. It is empty if the state lacks the action."""
        row = int(self.row_of(state, action))
        return range(0) if row < 0 else range(self.first.item(row), self.first.item(row + 1))

    def outcomes(self, state: int, action: int) -> list[tuple[float, int, float, bool]]:
        """List what an action can lead to.

        Args:
            state: The number of a state.
            action: The number of an action.

        Returns:
            `(prob, next_state, reward, terminated)` tuples; none if the state lacks the action.
        """
        at = np.array(self.span(state, action), int)
        columns = self.prob, self.next_state, self.reward, self.terminated
        return list(zip(*(column[at].tolist() for column in columns), strict=True))

    def table(self, per_row: NDArray[Any], lacking: Any) -> NDArray[Any]:
        """A (states, actions) table from an entry for each row, with `lacking` elsewhere."""
        if self.has_every_action:
            return per_row.reshape(self.shape)
        table = np.full(self.shape, lacking, per_row.dtype)
        table.put(self.slots, per_row)
        return table

    def per_row(self, table: NDArray[Any]) -> NDArray[Any]:
        """The entry of each row in a (states, actions) table."""
        return table.take(self.slots)

    # The two steps of Bellman's equation.

    @cached_property
    def _skips_matrix(self) -> bool:
        """Whether a loop on two cores is quicker than the matrix, which also takes much memory."""
        return len(self.prob) >= MANY_ENTRIES and not self.is_dense

    def row_expectations(self, values: Floats) -> Floats:
        """E[values(next state)] for each row, in which a terminated outcome counts as 0."""
        if self._skips_matrix:
            means = np.empty(self.n_rows)
            self.run_in_halves(_expectations, np.ascontiguousarray(values, float), means)
            return means
        transitions = self.row_transitions
        if isinstance(transitions, np.ndarray) and values[values.argmin()] == -np.inf:
            transitions = sparse.csr_array(transitions)  # since 0 * inf would be NaN
        return transitions @ values  # type: ignore[no-any-return]

    def max_by_state(self, per_row: Floats) -> Floats:
        """The largest entry among each state's rows."""
        return self.by_state.reduce(np.maximum, per_row)

    def argmax_by_state(self, per_row: Floats) -> Ints:
        """The action of each state's largest entry; the first, if there are several."""
        return self.action_of(self.by_state.argmax(per_row))

    # An entry for each row.

    @frozen_property
    def by_row(self) -> Groups:
        """The outcomes, grouped by their rows."""
        return Groups(self.first)

    @property
    def row_lengths(self) -> NDArray[np.int32]:
        return self.by_row.counts

    @frozen_property
    def longest_row(self) -> int:
        """The most outcomes of any row."""
        return int(np.diff(self.first).max())

    def row_totals(self, per_outcome: Floats) -> Floats:
        """The sum over each row of a number that is given for each outcome."""
        return self.by_row.reduce(np.add, per_outcome)

    @cached_property
    def _row_means(self) -> tuple[Floats, Floats]:
        """Each row's mean reward, and probability of terminating.

        Rewards that cancel, as in 0.8 x 1 - 0.1 x 8, give exactly 0.
        """
        if self.is_large:  # the products would take as much memory as the probabilities
            rewards, termination = np.empty((2, self.n_rows))
            self.run_in_halves(_means, CANCELLED, rewards, termination)
            return rewards, termination
        terms = self.prob * self.reward
        rewards = self.row_totals(terms)
        rewards[np.abs(rewards) < CANCELLED * self.row_totals(np.abs(terms))] = 0
        return rewards, self.row_totals(self.prob * self.terminated)

    @frozen_property
    def row_rewards(self) -> Floats:
        """The expected reward of each row."""
        return self._row_means[0]

    @frozen_property
    def row_termination(self) -> Floats:
        """The probability that each row ends the episode."""
        return self._row_means[1] if self.can_terminate else np.zeros(self.n_rows)

    @frozen_property
    def row_transitions(self) -> Matrix:
        """(rows, states): the probability of going on to each state, without terminating."""
        entries = self.prob, self.next_state.view(np.int32), self.first.view(np.int32)
        shape = self.n_rows, self.n_states
        matrix = sparse.csr_array(entries, shape=shape, copy=self.can_terminate)
        if self.can_terminate:
            matrix.data[self.terminated] = 0
            matrix.eliminate_zeros()
        is_small = self.n_rows * self.n_states <= FEW_ENTRIES
        return matrix.toarray() if self.is_dense or is_small else matrix

    @property
    def graph(self) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
        """Where each state's outcomes begin, and the next state of each outcome."""
        return self.first.take(self.state_rows), self.next_state

    # The same as (states, actions) tables.

    @frozen_property
    def available(self) -> Mask:
        """A (states, actions) mask of the actions that each state has."""
        return self.table(np.ones(self.n_rows, bool), False)

    @frozen_property
    def rows(self) -> Ints:
        """The `state * n_actions + action` of each outcome."""
        return self.slots.repeat(self.row_lengths)

    def row_sums(self, per_outcome: Floats) -> Floats:
        """(states, actions): the sums of a number that is given for each outcome."""
        return self.table(self.row_totals(per_outcome), 0.0)

    @frozen_property
    def rewards(self) -> Floats:
        """(states, actions): the expected reward; -inf where the state lacks the action."""
        return self.table(self.row_rewards, -np.inf)

    @frozen_property
    def termination(self) -> Floats:
        """(states, actions): the probability that the action ends the episode."""
        return self.table(self.row_termination, 0.0)

    def expected(self, values: Floats) -> Floats:
        """(states, actions): E[values(next state)], in which a terminated outcome counts as 0."""
        return self.table(self.row_expectations(values), 0.0)

    # Parts of the model.

    def keeping(self, outcomes: Mask) -> Self:
        """The model with only these outcomes. A row that is left with none is dropped."""
        first = np.append(0, np.cumsum(outcomes))[self.first]
        rows = np.flatnonzero(np.diff(first))
        bounds = np.append(first[rows], first[-1])
        return self._taking(np.flatnonzero(outcomes), bounds, slots=self.slots[rows])

    def taking_rows(self, rows: Ints, **changes: Any) -> Self:
        """The model with only these rows. `changes` must give their `slots`."""
        lengths = (self.first[rows + 1] - self.first[rows]).astype(np.intp)
        first = np.append(0, lengths.cumsum())
        kept = (self.first[rows] - first[:-1]).repeat(lengths) + np.arange(first[-1])
        return self._taking(kept, first, **changes)

    def _taking(self, kept: Ints, first: Ints, **changes: Any) -> Self:
        names = "prob", "next_state", "reward", "terminated"
        changes |= {name: getattr(self, name).take(kept) for name in names}
        return replace(self, first=first.astype(np.uint32), **changes)


def _expectations(model: Any, values: Any, means: Any, begin: int, end: int) -> None:
    state_rows, first, prob, next_state, _, terminated = model
    for row in range(U(state_rows[begin]), U(state_rows[end])):
        mean = 0.0
        for at in range(U(first[row]), U(first[row + U(1)])):
            value = values[next_state[at]]
            mean += prob[at] * (0.0 if terminated[at] else value)
        means[row] = mean


def _means(model: Any, cancelled: float, rewards: Any, ends: Any, begin: int, end: int) -> None:
    state_rows, first, prob, _, reward, terminated = model
    for row in range(U(state_rows[begin]), U(state_rows[end])):
        mean = size = termination = 0.0
        for at in range(U(first[row]), U(first[row + U(1)])):
            mean += prob[at] * reward[at]
            size += prob[at] * abs(reward[at])
            termination += prob[at] * terminated[at]
        rewards[row] = 0.0 if abs(mean) < cancelled * size else mean
        ends[row] = termination
