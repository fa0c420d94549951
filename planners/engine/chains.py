"""The total reward and the visits of a Markov chain, with the error of each state checked.

Both solve `x = b + M x`. If x misses that equation by a residual r, its error is `N r`, where
`N = I + M + M² + ...` has no negative entry. So the error is at most `N |r|`. Three methods are
tried in turn, until that is within the tolerance in every state:

1. A linear solve. The bound is the largest residual times the number of steps.
2. Iterative refinement, with a residual that is computed without cancellation. Each state gets a
   bound of its own, so a huge value in one state does not spoil the others.
3. Elimination that never subtracts, for a chain that takes more than about 1e13 steps to leave.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np
from scipy import sparse

from planners import progress
from planners.array_types import ROUNDING, Floats, Ints, Mask, Matrix
from planners.engine.elimination import Elimination, TooLarge
from planners.engine.linear import LinearSystem
from planners.numerics.graphs import entry_rows, for_csgraph

REFINEMENTS = 4  # each gains as many digits as the first solve had right
LARGE_ENTRY = 1e3  # the rounding of a smaller one is under 1e-13
MOST_STEPS = 1e300  # beyond this, a probability that has underflowed to 0 could matter
# The states within reach are picked once for this many steps. More steps let in too many.
STRETCH = 64
NEGLIGIBLE = 1e-24  # a probability that is lost in rounding, even summed over a billion states

Allowed = Callable[[Floats], Floats]  # from a solution to the error that each entry may have
Residual = Callable[[Floats], tuple[Floats, Floats]]  # from a solution to r and the rounding of r


@dataclass(frozen=True, eq=False)
class Chain:
    """A Markov chain that may be left. A discount is a probability of 1 - gamma of leaving.

    Attributes:
        moves: (states, states) probabilities, dense or CSR.
        leaving: (states,) probabilities of leaving. They are kept apart, since `1 - sum(moves)`
            has no digits left when it is tiny.
        rounding: The relative error of each probability, plus that of a sum over one row.
    """

    moves: Matrix
    leaving: Floats
    rounding: float

    def among(self, states: Mask, leak: float = 0.0) -> Self:
        """The chain on these states alone. A move to any other state leaves it.

        `leak` is a further probability of leaving, too small to change any of the others.
        """
        if states.all():
            return type(self)(self.moves, self.leaving + leak, self.rounding)
        rows = self.moves[index := np.flatnonzero(states)]
        leaving = self.leaving[index] + rows @ ~states + leak
        return type(self)(rows[:, index], leaving, self.rounding)

    @cached_property
    def classes(self) -> tuple[Ints, Mask]:
        """A label for each state's communicating class, and whether that class is never left."""
        from scipy.sparse import csgraph

        graph = self._sparse.copy()
        graph.sum_duplicates()
        graph.indices, graph.indptr = graph.indices.astype(np.int32), graph.indptr.astype(np.int32)
        count, labels = csgraph.connected_components(graph, connection="strong")
        sources = labels[entry_rows(graph)]
        is_left = np.zeros(count, bool)
        is_left[sources[sources != labels[graph.indices]]] = True
        is_left[labels[self.leaving > 0]] = True
        return labels, ~is_left[labels]

    def totals(self, rewards: Floats, sizes: Floats, allowed: Allowed) -> Floats:
        """The expected total reward from each state, for a chain that is sure to be left.

        Args:
            rewards: (states,) expected rewards.
            sizes: (states,) sums of the sizes of the terms in each reward, for its rounding.
            allowed: The error that each total may have.

        Returns:
            (states,) totals, with NaN for each one that may be off by more than is allowed.
        """
        residual = partial(self._advantages, rewards, sizes)
        return _Equation(self, False, rewards, sizes, residual, allowed).solve()

    def visits(self, starts: Floats, allowed: Allowed) -> Floats:
        """The expected steps from each state, for a chain that is sure to be left; or NaN."""
        residual = partial(self._net_inflow, starts)
        return _Equation(self, True, starts, starts, residual, allowed).solve()

    @cached_property
    def _sparse(self) -> Matrix:
        return sparse.csr_array(self.moves)

    def _advantages(self, rewards: Floats, sizes: Floats, x: Floats) -> tuple[Floats, Floats]:
        """The residual of totals. It is summed from their differences, which round very little."""
        moves, rows = self._sparse, entry_rows(self._sparse)
        rises, lost = moves.data * (x[moves.indices] - x[rows]), self.leaving * x
        size = sizes + np.abs(lost) + np.bincount(rows, np.abs(rises), len(x))
        return rewards - lost + np.bincount(rows, rises, len(x)), self.rounding * size

    def _net_inflow(self, starts: Floats, x: Floats) -> tuple[Floats, Floats]:
        """The residual of visits: what flows into each state, less what flows out of it.

        Each flow is rounded once, and counts alike at both of its ends. That is the same as a
        change in the last digit of its probability, which changes only the last digits of visits.
        """
        moves, rows, states = self._sparse, entry_rows(self._sparse), np.arange(len(x))
        flows = moves.data * x[rows]
        at = np.concatenate([moves.indices, rows, states, states])
        return _exact_sums(at, np.concatenate([flows, -flows, starts, -self.leaving * x]))


def _exact_sums(groups: Ints, terms: Floats) -> tuple[Floats, Floats]:
    """The sum of each group of terms to about twice the usual digits, and a bound on its error."""
    # Round each term to a grid that is so coarse that its group adds up with no error at all.
    shift = np.ldexp(4.0, np.frexp(np.bincount(groups, np.abs(terms)))[1])[groups]
    coarse = (terms + shift) - shift
    rest = terms - coarse
    sums = np.asarray(np.bincount(groups, coarse) + np.bincount(groups, rest), float)
    return sums, ROUNDING * (np.abs(sums) + np.bincount(groups) * np.bincount(groups, np.abs(rest)))


@dataclass(frozen=True, eq=False)
class _Equation:
    """`x = b + M x`, where M is the chain's matrix or its transpose."""

    chain: Chain
    transposed: bool
    b: Floats
    sizes: Floats
    residual: Residual
    allowed: Allowed

    def solve(self) -> Floats:
        if not self.sizes.any():
            return np.zeros(len(self.b))
        with np.errstate(all="ignore"):  # an overflow fails the checks, which is enough
            x = self._system.solve(self.b)
            if self._is_accurate(x):
                return x
            refined = self._refined(x)
            return self._eliminated() if refined is None else refined

    @cached_property
    def _matrix(self) -> Matrix:
        return self.chain.moves.T if self.transposed else self.chain.moves

    @cached_property
    def _system(self) -> LinearSystem:
        return LinearSystem(self._matrix)

    @cached_property
    def _rounding(self) -> float:
        """The relative error of a product with M. A column may be far longer than any row."""
        moves = self.chain.moves
        if not self.transposed:
            return self.chain.rounding
        if isinstance(moves, np.ndarray):
            return self.chain.rounding + len(moves) * ROUNDING
        return self.chain.rounding + int(np.bincount(moves.indices).max(initial=0)) * ROUNDING

    def _miss(self, b: Floats, x: Floats) -> Floats:
        """A bound on the size of the residual `b + M x - x` in each state."""
        size = np.abs(x)
        rounding = self._rounding * (np.abs(b) + size + self._matrix @ size)
        return np.asarray(np.abs(b + self._matrix @ x - x) + rounding)

    def _sum_along(self, amounts: Floats, residual: float = 0.0) -> Floats:
        """An upper bound on `N amounts`, for amounts above 0; inf if none could be proven."""
        total = self._system.solve(amounts, residual=residual)
        is_proven = (self._miss(amounts, total) <= amounts / 2).all()
        return 2 * total if is_proven else np.full(len(total), np.inf)

    @cached_property
    def _steps(self) -> Floats:
        """An upper bound on `N 1`. For totals, that is the steps until the chain is left."""
        return self._sum_along(np.ones(len(self.b)), residual=0.25)

    def _is_accurate(self, x: Floats) -> bool:
        miss, allowed = self._miss(self.b, x) + self.chain.rounding * self.sizes, self.allowed(x)
        # A solver may spread the rounding of a large entry over small ones, and blur their ties.
        if (size := np.abs(x)).max() > LARGE_ENTRY and not self.transposed:
            own = np.maximum(self.sizes + size + self._matrix @ size, 1.0)
            if (miss > 16 * self._rounding * own).any():
                return False
        # The expected steps are at most 1 / (the least probability of leaving). If that bound is
        # good enough, there is no need to solve for them.
        total = (miss.sum() if self.transposed else miss.max()) / self.chain.leaving.min()
        return bool(total <= allowed.min() or (miss.max() * self._steps <= allowed).all())

    def _refined(self, x: Floats) -> Floats | None:
        if not (most_steps := self._steps.max()) < np.inf:
            return None
        for _ in range(REFINEMENTS):
            residual, rounding = self.residual(x)
            step = self._system.solve(residual)
            x = x + step
            allowed = self.allowed(x)
            # The bound is itself a rounded solution. To pass its check, every state needs a floor:
            # an amount that is harmless over all the steps, plus the rounding of its own bound.
            amounts = self._miss(residual, step) + rounding + allowed.min() / most_steps / 8
            amounts += 8 * self._rounding * np.abs(self._system.solve(amounts))
            error = self._sum_along(amounts)
            if (error + ROUNDING * np.abs(x) <= allowed).all():
                return x
        return None

    def _eliminated(self) -> Floats:
        size, unknown = len(self.b), np.full(len(self.b), np.nan)
        try:
            solve = Elimination(self.chain.moves, self.chain.leaving).solve
        except TooLarge:
            return unknown
        if not solve(np.ones(size)).max() <= MOST_STEPS:
            return unknown
        x, gross = solve(self.b, self.transposed), solve(self.sizes, self.transposed)
        # Digits are lost only where positive and negative rewards cancel.
        error = (self.chain.rounding + size * ROUNDING) * gross
        return np.where((error <= self.allowed(x)) & np.isfinite(x), x, np.nan)


def visits_within(moves: Matrix, starts: Floats, steps: int) -> tuple[Floats, Floats]:
    """The visits in so many steps, and the probability of each state after them.

    An episode is in a small part of a large model at any one time, so only that part is updated.
    """
    visits, here = np.zeros(len(starts)), starts
    for done in range(0, steps, STRETCH):
        progress.report("following the policy", done, steps)
        if not (occupied := np.flatnonzero(here > NEGLIGIBLE)).size:
            break
        near = _within_a_stretch(moves, occupied)
        onward = (moves if len(near) == len(starts) else moves[near][:, near]).T
        part, total = here[near], visits[near]
        for _ in range(min(STRETCH, steps - done)):
            total += part
            part = onward @ part
        visits[near], here = total, np.bincount(near, part, len(starts)).astype(float)
    return visits, here


def _within_a_stretch(moves: Matrix, states: Ints) -> Ints:
    """The states that `STRETCH` steps from these may reach; all, if a search would save nothing."""
    size = moves.shape[0]
    if isinstance(moves, np.ndarray) or size <= STRETCH**2 or len(states) > size / 4:
        return np.arange(size)
    from scipy.sparse.csgraph import dijkstra

    graph = for_csgraph(moves.indptr, moves.indices)
    distance = dijkstra(graph, indices=states, unweighted=True, limit=STRETCH, min_only=True)
    return np.flatnonzero(distance < np.inf)
