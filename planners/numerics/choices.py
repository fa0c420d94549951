"""An undiscounted model whose states can be merged, which is what gamma 1 calls for."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from planners import progress
from planners.numerics import jit
from planners.numerics.graphs import entry_rows, leading_to, peeled, steps_to
from planners.numerics.linear import LinearSystem
from planners.numerics.sweeps import Sweeper
from planners.numerics.types import ROUNDING, Floats, Ints, Mask, Matrix

STOP = -1  # the origin of a row that ends the episode and stands for no action
MOST_ROUNDS = 2000  # of policy iteration; far more than any model has needed
ROUGH = 0.02  # the share of the change in a backup that an evaluation may leave
PEEL_EVERY = 8  # passes; most models are done before that is worth its cost


class Progress(NamedTuple):
    """Where policy iteration stopped: the last sound policy and its values."""

    policy: Ints
    values: Floats
    rounds: int
    fault: Ints | None = None  # the next policy, if it never ends or rounding hides its values


class _Graph:
    """What can be worked out from the moves alone, and so serves for any rewards."""

    def __init__(self, owner: Ints, moves: Matrix) -> None:
        self.owner, self.moves = owner, moves

    @cached_property
    def starts(self) -> Ints:
        return np.append(0, np.cumsum(np.bincount(self.owner, minlength=self.moves.shape[1])))

    @cached_property
    def edges(self) -> tuple[Ints, Ints]:
        """The owner and the target of each entry of `moves`."""
        return np.repeat(self.owner, np.diff(self.moves.indptr)), self.moves.indices.astype(np.intp)

    @cached_property
    def means(self) -> Matrix:
        """From a number for each entry to each row's mean."""
        moves = self.moves
        entries = moves.data, np.arange(moves.nnz, dtype=moves.indptr.dtype), moves.indptr
        return sparse.csr_array(entries, shape=(moves.shape[0], moves.nnz))

    @cached_property
    def sweeper(self) -> Sweeper:
        return Sweeper(self.starts, self.moves)


@dataclass(frozen=True, eq=False)
class Choices:
    """Any number of rows for each state, sorted by their owner."""

    owner: Ints
    moves: Matrix  # CSR, (rows, states)
    ending: Floats
    reward: Floats
    origin: Ints  # the row of the MDP that each came from
    heights: Floats | None = None  # values, if known, which speed up elimination
    shared: _Graph | None = field(default=None, repr=False)

    @property
    def size(self) -> int:
        return int(self.moves.shape[1])

    @cached_property
    def graph(self) -> _Graph:
        return self.shared or _Graph(self.owner, self.moves)

    def paying(self, reward: Floats) -> Self:
        """The same moves with other rewards."""
        return replace(self, reward=reward, shared=self.graph)

    def only(self, rows: Ints | Mask) -> Self:
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        kept = self.owner[rows], self.moves[rows], self.ending[rows], self.reward[rows]
        return type(self)(*kept, self.origin[rows], self.heights)

    def with_stops(self, states: Ints) -> Self:
        """Also let these states end the episode, for nothing. That is then their first row."""
        if not (count := len(states)):
            return self
        both = type(self)(
            np.r_[states, self.owner],
            sparse.vstack([sparse.csr_array((count, self.size)), self.moves], format="csr"),
            np.r_[np.ones(count), self.ending],
            np.r_[np.zeros(count), self.reward],
            np.r_[np.full(count, STOP), self.origin],
            self.heights,
        )
        return both.only(np.argsort(both.owner, kind="stable"))

    def first_rows(self, among: Mask | None = None) -> Ints:
        """Each state's first row of those marked."""
        rows = np.arange(len(self.owner)) if among is None else np.flatnonzero(among)
        return rows[np.diff(self.owner[rows], prepend=-1) > 0]

    def best_rows(self, scores: Floats) -> Ints:
        """Each state's first row of those that score most."""
        best = np.empty(self.size, np.intp)
        jit.call(
            _first_best, self.size >= jit.LARGE, self.graph.starts, np.asarray(scores, float), best
        )
        return best

    def rows_of(self, policy: Ints, actions: int) -> Ints:
        """The row of each state's action."""
        return np.searchsorted(self.origin, np.arange(self.size) * actions + policy)

    def advantage(self, values: Floats) -> tuple[Floats, Floats]:
        """Q - V for each row, and a bound on its rounding.

        It is summed from differences of values, so on a plateau the rounding is next to nothing.
        """
        (owners, targets), means = self.graph.edges, self.graph.means
        steps, lost = values[targets] - values[owners], self.ending * values[self.owner]
        gain = self.reward - lost + means @ steps
        size = np.abs(self.reward) + np.abs(lost) + means @ np.abs(steps, out=steps)
        return gain, (2 * np.diff(self.moves.indptr) + 8) * ROUNDING * size

    def magnitude(self, values: Floats) -> Floats:
        """The size of the numbers that go into each row's advantage."""
        sizes = np.abs(values)
        return np.asarray(np.abs(self.reward) + self.moves @ sizes + sizes[self.owner])

    def end_components(self, among: Mask) -> tuple[Ints, Mask]:
        """Label the largest sets in which the rows `among` can circle for ever; mark those rows."""
        inside, passes = among & (self.ending == 0), 0
        if self.size >= jit.LARGE:
            inside = peeled(self.moves, self.owner, self.ending > 0, inside)
        rows, (owners, targets) = entry_rows(self.moves), self.graph.edges
        while inside.any():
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
        return np.arange(self.size), inside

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
        rows, owners = entry_rows(self.moves), self.graph.edges[0]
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
        if self.ending.all():
            return np.zeros(self.size, bool)
        return ~leading_to(self.moves[policy], self.ending[policy] > 0)

    def settled(
        self,
        enough: float,
        guess: Floats | None = None,
        policy: Ints | None = None,
        ceiling: float = np.inf,
    ) -> Progress | None:
        """Values that no backup moves by much more than `enough`.

        Sweeps find them, with a policy's evaluation in between if they crawl. That policy must
        end, so where the greedy one does not, the last that did is kept, or `policy` at first.
        None if there is no such policy, or no finite answer.
        """
        values, stable = np.zeros(self.size) if guess is None else guess, 0
        for done in range(1, MOST_ROUNDS):
            progress.report("improving policies", done)
            if self.size >= jit.LARGE and not stable:
                values = self.graph.sweeper.swept(self.reward, enough, values)
            if not (np.isfinite(values).all() and values.max() <= ceiling):
                return None
            q, before = self.reward + self.moves @ values, policy
            policy = self.best_rows(q)
            change = float(np.abs(q[policy] - values).max())
            settled = change <= max(enough, 32 * ROUNDING * np.abs(values).max())
            if before is not None:
                policy = np.where(q[policy] > q[before] + enough, policy, before)
            elif settled:
                break
            else:
                policy = self._toward_news(q, values, policy, enough)
            if (endless := self.endless(policy)).any():
                if before is None:
                    return None
                policy = np.where(endless, before, policy)
            stable = stable + 1 if before is not None and np.array_equal(policy, before) else 0
            if settled or stable > 2:  # then rounding is in the way
                break
            # With a discount, a policy is worth evaluating only as finely as it is good.
            residual = max(enough / 2, change * ROUGH if self.ending.all() and not stable else 0)
            values = self._system(policy, values).solve(self.reward[policy], values, residual)
        assert policy is not None
        return Progress(policy, values, done)

    def _system(self, policy: Ints, values: Floats | None) -> LinearSystem:
        return LinearSystem(self.moves[policy], values if self.heights is None else self.heights)

    def _toward_news(self, q: Floats, values: Floats, policy: Ints, enough: float) -> Ints:
        """Where rows tie because the sweeps have not arrived yet, head for where they have."""
        level = values <= values.min() + enough
        if not max(self.size // 16, jit.LARGE // 4) < np.count_nonzero(level) < self.size:
            return policy
        first = self.moves.indptr[self.graph.starts]
        graph = sparse.csr_array((self.moves.data, self.moves.indices, first), (self.size,) * 2)
        far = (self.moves @ steps_to(graph, ~level)) / np.maximum(1 - self.ending, ROUNDING)
        return self.best_rows(np.where(q >= q[policy][self.owner] - enough, -far, -np.inf))

    def optimised(
        self, policy: Ints, least_gain: float, ceiling: float = np.inf, least_share: float = 0.0
    ) -> Progress:
        """Exact policy iteration from a policy that ends, given as a row for each state.

        A change must gain `least_gain`, and `least_share` of the row's magnitude besides.
        """
        values = self._system(policy, None).solve(self.reward[policy])
        for done in range(1, MOST_ROUNDS):
            progress.report("improving policies", done)
            gain = self.advantage(values)[0]
            plain = gain - least_share * self.magnitude(values) if least_share else gain
            best = self.best_rows(plain)
            trial = np.where(plain[best] > gain[policy] + least_gain, best, policy)
            if np.array_equal(trial, policy):
                return Progress(policy, values, done)
            if self.endless(trial).any():
                return Progress(policy, values, done, trial)
            # Solving for the change keeps its rounding in proportion to the change.
            rise = self._system(trial, values).solve(gain[trial])
            noise = 1e-3 * np.abs(rise).max() + 1e-9 * np.abs(values).max()
            if not (rise.min() >= -noise and (values + rise).max() <= ceiling):
                return Progress(policy, values, done, trial)
            policy, values = trial, values + rise
        return Progress(policy, values, MOST_ROUNDS, policy)


def _first_best(starts: Any, scores: Any, best: Any) -> None:
    for state in range(len(best)):
        top = starts[state]
        for row in range(top + 1, starts[state + 1]):
            top = row if scores[row] > scores[top] else top
        best[state] = top
