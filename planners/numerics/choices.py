"""An undiscounted model whose states can be merged, which is what gamma 1 calls for."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from planners import progress
from planners.numerics.graphs import entry_rows, leading_to, peeled
from planners.numerics.linear import solve_linear
from planners.numerics.types import ROUNDING, Floats, Ints, Mask, Matrix

STOP = -1  # the origin of a row that ends the episode and stands for no action
MOST_ROUNDS = 2000  # of policy iteration; far more than any model has needed
PEEL_EVERY = 8  # passes; most models are done before that is worth its cost


class Progress(NamedTuple):
    """Where policy iteration stopped: the last sound policy and its values."""

    policy: Ints
    values: Floats
    rounds: int
    fault: Ints | None = None  # the next policy, if it never ends or rounding hides its values


@dataclass(frozen=True, eq=False)
class Choices:
    """Any number of rows for each state, sorted by their owner."""

    owner: Ints
    moves: Matrix  # CSR, (rows, states)
    ending: Floats
    reward: Floats
    origin: Ints  # the row of the MDP that each came from

    @property
    def size(self) -> int:
        return int(self.moves.shape[1])

    @cached_property
    def entries(self) -> tuple[Ints, Ints]:
        """The row and the owner of each entry of `moves`."""
        rows = entry_rows(self.moves)
        return rows, self.owner[rows]

    def only(self, rows: Ints | Mask) -> Self:
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        fields: Any = self.owner, self.moves, self.ending, self.reward, self.origin
        return type(self)(*(field[rows] for field in fields))

    def with_stops(self, states: Ints) -> Self:
        """Also let these states end the episode, for nothing. That is then their first row."""
        count = len(states)
        both = type(self)(
            np.r_[states, self.owner],
            sparse.vstack([sparse.csr_array((count, self.size)), self.moves], format="csr"),
            np.r_[np.ones(count), self.ending],
            np.r_[np.zeros(count), self.reward],
            np.r_[np.full(count, STOP), self.origin],
        )
        return both.only(np.argsort(both.owner, kind="stable"))

    def first_rows(self, among: Mask | None = None) -> Ints:
        """Each state's first row of those marked."""
        rows = np.arange(len(self.owner)) if among is None else np.flatnonzero(among)
        return rows[np.diff(self.owner[rows], prepend=-1) > 0]

    def best_rows(self, scores: Floats) -> Ints:
        """Each state's first row of those that score most."""
        return self.first_rows(scores >= np.maximum.reduceat(scores, self.first_rows())[self.owner])

    def rows_of(self, policy: Ints, actions: int) -> Ints:
        """The row of each state's action."""
        return np.searchsorted(self.origin, np.arange(self.size) * actions + policy)

    def negated(self) -> Self:
        return replace(self, reward=-self.reward)

    def advantage(self, values: Floats) -> tuple[Floats, Floats]:
        """Q - V for each row, and a bound on its rounding.

        It is summed from differences of values, so on a plateau the rounding is next to nothing.
        """
        rows, owners = self.entries
        steps = self.moves.data * (values[self.moves.indices] - values[owners])
        lost = self.ending * values[self.owner]
        gain = self.reward - lost + np.bincount(rows, steps, len(self.owner))
        size = np.abs(self.reward) + np.abs(lost) + np.bincount(rows, np.abs(steps), len(lost))
        return gain, (2 * np.diff(self.moves.indptr) + 8) * ROUNDING * size

    def magnitude(self, values: Floats) -> Floats:
        """The size of the numbers that go into each row's advantage."""
        sizes = np.abs(values)
        return np.asarray(np.abs(self.reward) + self.moves @ sizes + sizes[self.owner])

    def end_components(self, among: Mask) -> tuple[Ints, Mask]:
        """Label the largest sets in which the rows `among` can circle for ever; mark those rows."""
        inside, passes = among & (self.ending == 0), 0
        (rows, owners), targets = self.entries, self.moves.indices
        while True:
            kept = inside[rows]
            rows, owners, targets = rows[kept], owners[kept], targets[kept]
            labels = self.components(owners, targets)
            leaving = labels[owners] != labels[targets]
            if not leaving.any():
                return labels, inside
            inside[rows[leaving]] = False
            if (passes := passes + 1) % PEEL_EVERY == 0:
                inside = peeled(self.moves, self.owner, self.ending > 0, inside)
            progress.report("finding loops", len(self.owner) - int(inside.sum()))

    def components(self, owners: Ints, targets: Ints) -> Ints:
        """The strongly connected components of these edges, which are sorted by owner."""
        from scipy.sparse import csgraph

        first = np.r_[0, np.cumsum(np.bincount(owners, minlength=self.size))].astype(np.int32)
        edges = np.ones(len(targets)), targets.astype(np.int32), first
        graph = sparse.csr_array(edges, shape=(self.size, self.size))
        graph.sum_duplicates()
        labels: Ints = csgraph.connected_components(graph, connection="strong")[1]
        # Number them in the order of their states, which keeps neighbours near each other.
        leaders = np.unique(labels, return_index=True)[1]
        return np.argsort(np.argsort(leaders))[labels]

    def merged(self, labels: Ints) -> Self:
        """One state for each label. A row is repeated until it leaves, or dropped if it cannot."""
        rows, owners = self.entries
        targets = labels[self.moves.indices]
        leaves = targets != labels[owners]
        entries = self.moves.data[leaves], (rows[leaves], targets[leaves])
        moves = sparse.csr_array(entries, shape=(len(self.owner), int(labels.max()) + 1))
        chance = moves.sum(axis=1) + self.ending
        kept = np.flatnonzero(chance > 0)
        chance[chance == 0] = 1
        moves.data /= np.repeat(chance, np.diff(moves.indptr))
        owner = labels[self.owner]
        whole = type(self)(owner, moves, self.ending / chance, self.reward / chance, self.origin)
        return whole.only(kept[np.argsort(owner[kept], kind="stable")])

    def endless(self, policy: Ints) -> Mask:
        """The states from which a policy, given as a row for each state, can never end."""
        return ~leading_to(self.moves[policy], self.ending[policy] > 0)

    def optimised(
        self, policy: Ints, least_gain: float, ceiling: float = np.inf, least_share: float = 0.0
    ) -> Progress:
        """Policy iteration from a policy that ends, given as a row for each state.

        A change must gain `least_gain`, and `least_share` of the row's magnitude besides.
        """
        values = solve_linear(self.moves[policy], self.reward[policy])
        if not np.isfinite(values).all():
            return Progress(policy, values, 0, policy)
        for done in range(MOST_ROUNDS):
            progress.report("improving policies", done)
            gain = self.advantage(values)[0]
            plain = gain - least_share * self.magnitude(values) if least_share else gain
            best = self.best_rows(plain)
            changes = plain[best] > gain[policy] + least_gain
            if not changes.any():
                return Progress(policy, values, done + 1)
            trial = np.where(changes, best, policy)
            if self.endless(trial).any():
                return Progress(policy, values, done + 1, trial)
            # Solving for the change keeps its rounding in proportion to the change.
            rise = solve_linear(self.moves[trial], gain[trial])
            noise = 1e-3 * np.abs(rise).max() + 1e-9 * np.abs(values).max()
            if not (rise.min() >= -noise and (values + rise).max() <= ceiling):
                return Progress(policy, values, done + 1, trial)
            policy, values = trial, values + rise
        return Progress(policy, values, MOST_ROUNDS, policy)
