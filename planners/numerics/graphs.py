"""Removing dead ends in one cascade, so that a long chain takes one search and not one a link."""

from typing import Any

import numpy as np
from scipy import sparse

from planners.models import loops
from planners.models.mdp import Ints, Mask, Matrix
from planners.numerics.linear import entry_rows


def peeled(
    moves: Matrix, owner: Ints, ending: Mask, rows: Mask, spared: Mask | None = None
) -> Mask:
    """`rows`, without those that may lead to another state from which none of them gets away.

    `moves` has a row for each of them. A `spared` state is no dead end.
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
    loops.call(_cascade, size >= loops.LARGE_STATES, *arguments)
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
