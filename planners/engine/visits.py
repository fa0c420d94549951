"""How often a Markov chain visits each state within a number of steps."""

import numpy as np
from scipy import sparse

from planners import progress
from planners.array_types import Floats, Ints, Matrix

# The states within reach are picked once for this many steps. More steps let in too many.
STRETCH = 64
NEGLIGIBLE = 1e-24  # a probability that is lost in rounding, even summed over a billion states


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

    entries = moves.data, moves.indices.astype(np.int32), moves.indptr.astype(np.int32)
    graph = sparse.csr_array(entries, shape=moves.shape)  # SciPy 1.13 takes only 32-bit indices
    distance = dijkstra(graph, indices=states, unweighted=True, limit=STRETCH, min_only=True)
    return np.flatnonzero(distance < np.inf)
