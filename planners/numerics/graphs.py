"""What the graph of some moves says, whatever their chances."""

from typing import Any

import numpy as np
from scipy import sparse

from planners.numerics import jit
from planners.numerics.types import Ints, Mask, Matrix


def entry_rows(matrix: Matrix) -> Ints:
    """The row of each entry of a CSR array."""
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))


def leading_to(moves: Matrix, targets: Mask) -> Mask:
    """The states from which a chain can reach one of `targets`, themselves included."""
    from scipy.sparse import csgraph

    if targets.all() or not targets.any():
        return targets.copy()
    back, size = sparse.csr_array(moves.T), len(targets)
    indices = np.concatenate([back.indices, np.flatnonzero(targets)]).astype(np.int32)
    rows = np.append(back.indptr, len(indices)).astype(np.int32)
    rooted = sparse.csr_array((np.ones(len(indices)), indices, rows), shape=(size + 1, size + 1))
    found = np.zeros(size + 1, bool)
    found[csgraph.breadth_first_order(rooted, size, return_predecessors=False)] = True
    return found[:size]


def peeled(
    moves: Matrix, owner: Ints, ending: Mask, rows: Mask, spared: Mask | None = None
) -> Mask:
    """`rows`, without those that may lead to another state from which none of them gets away.

    `moves` has a row for each of them. A `spared` state is no dead end. Dead ends fall in one
    cascade, so that a long chain takes one search and not one a link.
    """
    moves = sparse.csr_array(moves)
    entries = entry_rows(moves)
    moving = ending | (np.bincount(entries, moves.indices != owner[entries], len(rows)) > 0)
    alive, size = rows & moving, moves.shape[1]
    ways = np.bincount(owner[alive], minlength=size) + (0 if spared is None else spared)
    back, dead = moves.tocsc(), np.flatnonzero(ways == 0)
    queue = np.concatenate([dead, np.empty(size - len(dead), np.intp)])
    into = back.indptr.astype(np.intp), back.indices.astype(np.intp)
    arguments = *into, owner.astype(np.intp), alive, ways, queue, len(dead)
    jit.call(_cascade, size >= jit.LARGE, *arguments)
    return alive | (rows & ~moving)


def _cascade(
    first: Any, rows: Any, owner: Any, alive: Any, ways: Any, queue: Any, dead: int
) -> None:
    read = 0
    while read < dead:
        for at in range(first[queue[read]], first[queue[read] + 1]):
            row = rows[at]
            if alive[row]:
                alive[row] = False
                ways[owner[row]] -= 1
                if ways[owner[row]] == 0:
                    queue[dead] = owner[row]
                    dead += 1
        read += 1
