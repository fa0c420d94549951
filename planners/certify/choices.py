"""A model in the form that the proof by margins works on, whose rows and states can be changed.

The solvers borrow it. Two of its derivations are valid only for the max over actions, and for the
backup of a deterministic policy:

- `Choices.of` turns a free self-loop into a stop that pays 0.
- `Choices.merged` repeats a row until it leaves its state.

Both assume that an action which is taken once is taken again after a self-loop. That is false for a
stochastic policy, for a soft maximum, with a horizon and for the average reward. So those never use
`Choices`.
"""

import itertools
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from planners import progress
from planners.array_types import ROUNDING, Floats, Ints, Mask, Matrix
from planners.models.mdp import MDP
from planners.numerics import jit
from planners.numerics.graphs import (
    components,
    entries_of,
    entry_rows,
    leading_to,
    without_dead_ends,
)
from planners.numerics.groups import Groups
from planners.numerics.jit import U

STOP = -1  # the origin of a row that ends the episode and stands for no action
NO_STATES = np.zeros(0, bool)
PRUNE_EVERY = 8  # passes of the search for end components; most models are done before that
UNDERFLOW = 1e-300  # a smaller probability may have lost its digits


class Moves:
    """Where each row leads. What is worked out from it is kept, and serves for any rewards.

    `matrix` is a (rows, states) CSR array. A row's entries and its `termination` sum to 1.
    """

    def __init__(self, by_state: Groups, matrix: Matrix, termination: Floats) -> None:
        self.by_state, self.matrix, self.termination = by_state, matrix, termination
        self.arrays = by_state.bounds, *entries_of(matrix)

    @classmethod
    def of(cls, owner: Ints, matrix: Matrix, termination: Floats) -> Self:
        """From a CSR array, and the state of each of its rows, in rising order."""
        counts = np.bincount(owner, minlength=matrix.shape[1])
        return cls(Groups(np.append(0, counts.cumsum()).astype(np.uint32)), matrix, termination)

    @cached_property
    def edges(self) -> tuple[Ints, Ints]:
        """The state and the target of each entry."""
        owners = self.by_state.owner.repeat(np.diff(self.matrix.indptr))
        return owners, self.matrix.indices.astype(np.intp)

    @cached_property
    def may_circle(self) -> Mask:
        """Rows that include all those of any end component."""
        ends = self.termination > 0
        return without_dead_ends(self.matrix, self.by_state.owner, ends, ~ends)


class Choices:
    """An undiscounted model, with any number of rows for each state.

    A discount is the same as a probability of 1 - gamma of terminating at every step, so this
    form serves for every gamma.
    """

    stays: Mask  # only in a model that `of` made

    def __init__(
        self,
        moves: Moves,
        reward: Floats,
        origin: Ints | None = None,
        heights: Floats | None = None,
    ) -> None:
        self.moves, self.reward, self.size = moves, reward, len(moves.by_state)
        self._origin = origin
        self.heights = heights  # the values, if they are known, which speed up linear solves

    @classmethod
    def of(cls, mdp: MDP, gamma: float, stopped: Mask = NO_STATES) -> Self:
        """The model's own rows, without their terminated outcomes.

        A row that stays where it is for ever, at no reward, is worth 0 like one that terminates. So
        it is made to terminate, and is marked in `stays`. So are all rows of `stopped` states.
        """
        first, termination = np.empty(mdp.n_rows + 1, np.uint32), np.empty(mdp.n_rows)
        targets, probs = np.empty(len(mdp.reward), np.uint32), np.empty(len(mdp.reward))
        stays, copy = np.empty(mdp.n_rows, bool), (first, targets, probs, termination)
        count = mdp.run(_discounted, mdp.row_rewards, gamma, stopped, copy, stays)
        entries = probs[:count], targets[:count].view(np.int32), first.view(np.int32)
        matrix = sparse.csr_array(entries, shape=(mdp.n_rows, mdp.n_states))
        model = cls(Moves(mdp.by_state, matrix, termination), mdp.row_rewards.copy())
        model.stays = stays
        return model

    @property
    def owner(self) -> Ints:
        """The state of each row."""
        return self.moves.by_state.owner

    @cached_property
    def origin(self) -> Ints:
        """The row of the MDP that each row came from, or `STOP`."""
        return np.arange(len(self.reward)) if self._origin is None else self._origin

    # Changed models.

    def with_rewards(self, reward: Floats) -> Self:
        """The same moves with other rewards."""
        return type(self)(self.moves, reward, self._origin, self.heights)

    def with_heights(self, heights: Floats) -> Self:
        return type(self)(self.moves, self.reward, self._origin, heights)

    def only(self, rows: Ints | Mask) -> Self:
        """The model with only these rows."""
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        moves = Moves.of(self.owner[rows], self.moves.matrix[rows], self.moves.termination[rows])
        return type(self)(moves, self.reward[rows], self.origin[rows], self.heights)

    def with_stops(self, states: Ints) -> Self:
        """Also let these states end the episode, with no reward. That is then their first row."""
        at, old = np.searchsorted(self.owner, states), self.moves.matrix
        entries = old.data, old.indices, np.insert(old.indptr, at, old.indptr[at])
        matrix = sparse.csr_array(entries, shape=(len(self.owner) + len(states), self.size))
        owner = np.insert(self.owner, at, states)
        termination = np.insert(self.moves.termination, at, 1)
        reward, origin = np.insert(self.reward, at, 0), np.insert(self.origin, at, STOP)
        return type(self)(Moves.of(owner, matrix, termination), reward, origin, self.heights)

    def merged(self, labels: Ints, origin: Ints | None = None) -> Self:
        """One state for each label, in which the agent may take any row of the old states.

        A row is repeated until it leaves. One that never leaves is dropped, unless it pays. Then it
        stays as a self-loop, which fails every check.
        """
        old, origin = self.moves.matrix, self.origin if origin is None else origin
        owner, targets = labels.take(self.owner), labels.astype(np.int32).take(old.indices)
        leaving = old.data * (targets != owner.repeat(np.diff(old.indptr)))
        shape = len(owner), int(labels.max()) + 1
        matrix = sparse.csr_array((leaving, targets, old.indptr), shape)
        leaves = matrix @ np.ones(shape[1]) + self.moves.termination
        kept = np.flatnonzero((leaves > 0) | (self.reward > 0))
        kept = kept[owner[kept].argsort(kind="stable")]
        matrix, leaves = matrix[kept], np.where(leaves[kept] > UNDERFLOW, leaves[kept], 1.0)
        matrix.eliminate_zeros()
        matrix.data /= leaves.repeat(np.diff(matrix.indptr))
        moves = Moves.of(owner[kept], matrix, self.moves.termination[kept] / leaves)
        return type(self)(moves, self.reward[kept] / leaves, origin[kept])

    # Backups.

    def q_values(self, values: Floats) -> Floats:
        return np.asarray(self.reward + self.moves.matrix @ values)

    def advantage(self, values: Floats) -> tuple[Floats, Floats]:
        """Q - V for each row, and a bound on the rounding of that.

        It is summed from differences of values, so it rounds little where they are nearly equal.
        """
        moves, (gain, rounding) = self.moves, np.empty((2, len(self.reward)))
        arguments = moves.arrays, moves.termination, self.reward, values, gain, rounding
        jit.call(_advantages, *arguments, ROUNDING)
        return gain, rounding

    def magnitude(self, values: Floats) -> Floats:
        """The size of the numbers that go into each row's advantage."""
        sizes = np.abs(values)
        return np.asarray(np.abs(self.reward) + self.moves.matrix @ sizes + sizes[self.owner])

    # From an entry for each row to one for each state.

    def best_rows(self, scores: Floats) -> Ints:
        """Each state's first row of those that score most."""
        return self.moves.by_state.argmax(scores.astype(float, copy=False))

    def has_any(self, rows: Mask) -> Mask:
        """The states that have one of these rows."""
        return self.moves.by_state.reduce(np.maximum, rows)

    # The graph.

    def endless(self, policy: Ints) -> Mask:
        """The states from which a policy, given as a row for each state, can never terminate."""
        ends = self.moves.termination[policy] > 0
        return ~ends if ends.all() else ~leading_to(self.moves.matrix[policy], ends)

    def end_components(self, among: Mask) -> tuple[Ints, Mask]:
        """Find the largest sets of states in which the rows `among` can circle for ever.

        It splits the graph into strongly connected components, drops the rows that may leave their
        component, and repeats.

        Returns:
            A label for each state, shared only within a set, and the rows inside the sets.
        """
        moves, ends = self.moves, self.moves.termination > 0
        inside = among & ~ends
        if not inside.any() or not (inside := inside & moves.may_circle).any():
            return np.arange(self.size), inside
        rows, (owners, targets) = entry_rows(moves.matrix), moves.edges
        for passes in itertools.count():
            if passes % PRUNE_EVERY == 0 and not np.array_equal(inside, moves.may_circle):
                inside = without_dead_ends(moves.matrix, self.owner, ends, inside)
            kept = inside[rows]
            rows, owners, targets = rows[kept], owners[kept], targets[kept]
            labels = components(self.size, owners, targets)
            leaving = labels[owners] != labels[targets]
            if not leaving.any():
                break
            inside[rows[leaving]] = False
            progress.report("finding end components", len(self.owner) - int(inside.sum()))
        return labels, inside


def _discounted(model: Any, rewards: Any, gamma: float, stopped: Any, copy: Any, stays: Any) -> int:
    """Copy the outcomes that go on, times gamma, and return how many there are."""
    state_rows, first, probs, next_state, _, terminated = model
    new_first, targets, new_probs, termination = copy
    count = new_first[0] = U(0)
    for state in range(U(len(state_rows) - 1)):
        for row in range(U(state_rows[state]), U(state_rows[state + U(1)])):
            ends, leaves, begun = 0.0, False, count
            for at in range(U(first[row]), U(first[row + U(1)])):
                if terminated[at]:
                    ends += probs[at]
                else:
                    targets[count], new_probs[count] = next_state[at], gamma * probs[at]
                    count, leaves = count + U(1), leaves | (next_state[at] != state)
            stays[row] = not leaves and ends == 0 and rewards[row] == 0
            if stays[row] or (len(stopped) and stopped[state]):
                stays[row], count, ends = True, begun, 1.0
            new_first[row + U(1)], termination[row] = count, (1 - gamma) + gamma * ends
    return count


def _advantages(
    moves: Any, termination: Any, reward: Any, values: Any, gain: Any, rounding: Any, unit: float
) -> None:
    state_rows, first, targets, probs = moves
    for state in range(len(values)):
        here = values[state]
        for row in range(U(state_rows[state]), U(state_rows[state + 1])):
            begin, end, lost = U(first[row]), U(first[row + U(1)]), termination[row] * here
            total, size = reward[row] - lost, abs(reward[row]) + abs(lost)
            for at in range(begin, end):
                step = probs[at] * (values[targets[at]] - here)
                total, size = total + step, size + abs(step)
            gain[row], rounding[row] = total, (2 * (end - begin) + 8) * unit * size
