"""Gaussian elimination on a Markov chain that never subtracts, and so loses no digits.

A linear solver computes `1 - p` for the probability `p` of coming back to a state, and that has no
digits left if the chain almost never leaves. Here the same number is the sum of the probabilities
of all the other ways to go. This is the GTH method, of Grassmann, Taksar and Heyman (1985).
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from planners import progress
from planners.array_types import Floats, Mask, Matrix
from planners.numerics.graphs import entry_rows

# This few states are quicker to finish as a dense matrix, whatever it holds.
FEW_STATES = 48
# A larger matrix is finished as a dense one too, once this fraction of it is filled.
DENSE_FRACTION = 1 / 10
# The dense matrices of this many states take about 1 GB.
MOST_DENSE = 6000
# A round on a sparse matrix of this many entries takes about 1 GB too.
MOST_ENTRIES = 30_000_000


class TooLarge(Exception):
    """The elimination would need more than about 1 GB."""


class _Round(NamedTuple):
    """Some states that were eliminated together. No move joins two of them."""

    gone: Mask
    stay: Floats  # the steps that each visit to one of them lasts, on average
    into: Matrix  # (kept, gone): the steps in them that one step from a kept state leads to
    onward: Matrix  # (gone, kept): where the chain goes next


class Elimination:
    """Solves `x = b + moves @ x`. If `b` has one sign, each entry is right to its last digits.

    It is much slower than `LinearSystem`. Results that overflow are inf or NaN.

    Args:
        moves: (states, states) probabilities. The diagonal is not read.
        leaving: (states,) probabilities of leaving the chain, which make each row sum to 1.

    Raises:
        TooLarge: If the matrix fills in too much.
    """

    def __init__(self, moves: Matrix, leaving: Floats) -> None:
        moves, rng = sparse.csr_array(moves, copy=True), np.random.default_rng(0)
        self._rounds: list[_Round] = []
        total = len(leaving)
        while (size := len(leaving)) > FEW_STATES:
            progress.report("eliminating states", total - size, total)
            if size <= MOST_DENSE and moves.nnz > DENSE_FRACTION * size**2:
                break
            if moves.nnz > MOST_ENTRIES:
                raise TooLarge
            moves.data[entry_rows(moves) == moves.indices] = 0
            moves.eliminate_zeros()
            kept = ~(gone := _independent_states(moves, rng))
            from_gone, from_kept = moves[gone], moves[kept]
            stay = 1 / (from_gone.sum(axis=1) + leaving[gone])
            entering, onward = from_kept[:, gone], sparse.diags_array(stay) @ from_gone[:, kept]
            self._rounds.append(_Round(gone, stay, entering @ sparse.diags_array(stay), onward))
            # Each path through an eliminated state becomes a direct move.
            moves = from_kept[:, kept] + entering @ onward
            leaving = leaving[kept] + entering @ (stay * leaving[gone])
        self._visits = _visits_between(moves.toarray(), leaving)

    def solve(self, b: Floats, transposed: bool = False) -> Floats:
        """With `transposed`, solve `x = b + moves.T @ x`, which counts visits."""
        parts = []
        for gone, stay, into, onward in self._rounds:
            parts.append(stay * b[gone])
            b = b[~gone] + (onward.T if transposed else into) @ b[gone]
        x: Floats = (self._visits.T if transposed else self._visits) @ b
        for (gone, _, into, onward), own in zip(self._rounds[::-1], parts[::-1], strict=True):
            x, kept = np.empty(len(gone)), x
            x[~gone], x[gone] = kept, own + (into.T if transposed else onward) @ kept
        return x


def _independent_states(moves: Matrix, rng: np.random.Generator) -> Mask:
    """The states with fewer neighbours than any of their neighbours has. Ties fall at random."""
    links = sparse.csr_array(moves + moves.T)
    rank, rows = np.diff(links.indptr) + rng.random(moves.shape[0]), entry_rows(links)
    chosen = np.ones(len(rank), bool)
    chosen[rows[rank[rows] >= rank[links.indices]]] = False
    return chosen


def _visits_between(moves: Floats, leaving: Floats) -> Floats:
    """The inverse of `I - moves` for a dense matrix, by eliminating half the states at a time."""
    if len(leaving) <= 1:
        return 1 / leaving[:, None] * np.eye(len(leaving))
    a, b = slice(len(leaving) // 2), slice(len(leaving) // 2, None)
    first = _visits_between(moves[a, a], leaving[a] + moves[a, b].sum(axis=1))
    onward, into = first @ moves[a, b], moves[b, a] @ first
    visits = np.empty(moves.shape)
    visits[b, b] = _visits_between(
        moves[b, b] + moves[b, a] @ onward, leaving[b] + into @ leaving[a]
    )
    visits[a, b], visits[b, a] = onward @ visits[b, b], visits[b, b] @ into
    visits[a, a] = first + onward @ visits[b, a]
    return visits
