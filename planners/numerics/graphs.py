"""What the graph of a model says, whatever its probabilities.

A graph is a CSR array, or its two index arrays: `first`, where each state's edges begin, and
`targets`, where each edge leads.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from planners.array_types import Floats, Ints, Mask, Matrix
from planners.numerics import jit
from planners.numerics.jit import Signed, U

NEAR = 16  # steps
MOST_ON_A_MAP = 1200  # more states than a king's moves reach in that many steps
SAMPLES = 999  # states; enough to meet a rare kind of edge
BY_ACCIDENT = 10  # edges against an order, which a sample may show for no reason


def entry_rows(matrix: Matrix) -> Ints:
    """The row of each entry of a CSR array."""
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))


def entries_of(moves: Matrix) -> tuple[Ints, Ints, Floats]:
    """The arrays of a CSR array, in the one set of types that the kernels are compiled for."""
    first, targets = (
        a.astype(np.int32, copy=False).view(np.uint32) for a in (moves.indptr, moves.indices)
    )
    return first, targets, np.require(moves.data, float, "C")


def merged_rows(moves: Matrix, state_rows: Ints) -> Matrix:
    """From (rows, states) to (states, states): where any row of each state may lead."""
    rows = sparse.csr_array(moves)
    entries = rows.data, rows.indices, rows.indptr[state_rows]
    return sparse.csr_array(entries, shape=(rows.shape[1],) * 2)


def for_csgraph(first: Ints, targets: Ints) -> Matrix:
    """SciPy's graph searches take only 32-bit indices before version 1.15."""
    edges = np.ones(len(targets)), targets.astype(np.int32), first.astype(np.int32)
    return sparse.csr_array(edges, shape=(len(first) - 1,) * 2)


def leading_to(moves: Matrix, targets: Mask) -> Mask:
    """The states from which one of `targets` can be reached, the targets included."""
    if not targets.any() or not (moves @ targets > 0)[~targets].any():
        return targets.copy()
    from scipy.sparse import csgraph

    # Search backward from an extra state that leads to all the targets.
    back, root = sparse.csr_array(moves.T), len(targets)
    indices = np.concatenate([back.indices, np.flatnonzero(targets)])
    graph, found = (
        for_csgraph(np.append(back.indptr, len(indices)), indices),
        np.zeros(root + 1, bool),
    )
    found[csgraph.breadth_first_order(graph, root, return_predecessors=False)] = True
    return found[:root]


def steps_to(moves: Matrix, targets: Mask) -> Floats:
    """The fewest steps from each state to one of `targets`; the number of states if it cannot."""
    from scipy.sparse import csgraph

    back = sparse.csr_array(moves.T)
    graph, sources = for_csgraph(back.indptr, back.indices), np.flatnonzero(targets)
    steps = csgraph.dijkstra(graph, indices=sources, unweighted=True, min_only=True)
    return np.asarray(np.minimum(steps, len(targets)))


def components(size: int, owners: Ints, targets: Ints) -> Ints:
    """Label the strongly connected components of these edges, which are sorted by owner."""
    from scipy.sparse import csgraph

    graph = for_csgraph(np.append(0, np.bincount(owners, minlength=size).cumsum()), targets)
    graph.sum_duplicates()
    labels: Ints = csgraph.connected_components(graph, connection="strong")[1]
    # Number them in the order of their states, which keeps neighbours near each other.
    leaders = np.unique(labels, return_index=True)[1]
    return np.argsort(np.argsort(leaders))[labels]


def component_order(first: Ints, targets: Ints) -> tuple[Ints, Ints]:
    """The states, with each component after those that it leads to; and their components."""
    size = len(first) - 1
    order, labels = np.empty(size, np.intp), np.zeros(size, np.int32)
    jit.call(_tarjan, first, targets, order, labels, np.empty(4 * size, np.int32))
    return order, labels


def flow_order(first: Ints, targets: Ints, labels: Ints, order: Ints) -> Ints:
    """The states by component, and within one as in `order`.

    Their own numbers serve instead where those do much better, as when they count the time.
    """
    stride = len(targets) // SAMPLES | 1
    arguments = first, targets, labels, order.astype(np.intp, copy=False), stride
    up, down, against = jit.call(_directions, *arguments, np.empty(len(order), np.int32))
    if 3 * min(up, down) + BY_ACCIDENT < against:
        order = np.arange(len(labels))[:: -1 if down < up else 1]
    return order.take(labels.take(order).argsort(kind="stable"))


def _directions(
    first: Any, targets: Any, labels: Any, order: Any, stride: int, ranks: Any
) -> tuple[int, int, int]:
    """Count the edges, inside components, that go up, that go down, and that go against `order`."""
    for rank in range(len(order)):
        ranks[order[rank]] = rank
    up = down = against = 0
    for state in range(0, len(order), stride):
        for at in range(first[state], first[state + 1]):
            target = Signed(targets[at])
            if labels[target] == labels[state]:
                up, down = up + (target > state), down + (target < state)
                against += ranks[target] > ranks[state]
    return up, down, against


def _tarjan(first: Any, targets: Any, order: Any, low: Any, scratch: Any) -> None:
    """Tarjan's depth-first search. It lists a component's states in the order that it left them.

    `low[s]` is the earliest visit that `s` is known to lead to. Once its component is complete, it
    is the component's label, which is above all visits.
    """
    size, visits, depth, waiting, done = len(order), 0, 0, 0, 0
    own, path = scratch[:size], scratch[size : 2 * size]
    next_at, left = scratch[2 * size : 3 * size], scratch[3 * size :]
    for root in range(size):
        state = -1 if low[root] else root
        while state >= 0 or depth:
            if state >= 0:  # go down to it
                visits += 1
                low[U(state)] = own[U(depth)] = visits
                path[U(depth)], next_at[U(depth)] = state, first[U(state)]
                depth += 1
            top = U(depth - 1)
            here, at, state = U(path[top]), U(next_at[top]), -1
            end, earliest = U(first[here + U(1)]), low[here]
            while at < end and low[targets[at]]:
                earliest, at = min(earliest, low[targets[at]]), at + U(1)
            low[here] = earliest
            if at < end:
                state, next_at[top] = Signed(targets[at]), at
                continue
            left[U(waiting)], depth, waiting = here, depth - 1, waiting + 1
            if earliest == own[top]:
                begin = waiting - 1
                while begin and low[left[begin - 1]] >= earliest:
                    begin -= 1
                for index in range(begin, waiting):
                    order[done + index - begin], low[left[index]] = left[index], size + 1 + done
                done, waiting = done + waiting - begin, begin


class Spread(NamedTuple):
    """How fast a graph spreads, judged by how many states lie near three that are tried."""

    flat: bool  # no faster than a map
    mixing: bool  # so fast that a few steps lead almost anywhere

    @classmethod
    def of(cls, first: Ints, targets: Ints, steps: int = NEAR) -> Self:
        size, counts = len(first) - 1, []
        steps = min(steps, math.isqrt(size // 8))  # on a small map, fewer reach half of it
        beyond_a_map = min(MOST_ON_A_MAP, size // 2)
        many, queue = max(beyond_a_map, size // 8), np.empty(size, np.intp)
        graph = first.astype(np.uint32), targets.view(f"u{targets.itemsize}")
        for root in (size // 9, size * 4 // 9, size * 7 // 9):  # off a map's edges and middle
            level = np.zeros(size, np.int8)
            counts.append(jit.call(_count_near, *graph, root, steps, many, level, queue))
        return cls(sorted(counts)[1] < beyond_a_map, sorted(counts)[1] >= many)


def _count_near(
    first: Any, targets: Any, root: int, steps: int, many: int, level: Any, queue: Any
) -> int:
    level[root], queue[0], read, found = 1, root, 0, 1
    while read < found < many and level[queue[read]] <= steps:
        for at in range(first[queue[read]], first[queue[read] + 1]):
            if not level[targets[at]]:
                level[targets[at]], queue[found] = level[queue[read]] + 1, targets[at]
                found += 1
        read += 1
    return found


def without_dead_ends(
    moves: Matrix, owner: Ints, ends: Mask, rows: Mask, spared: Mask | None = None
) -> Mask:
    """Drop from `rows` those that may lead to a dead end, until none does.

    A dead end is a state in which none of the remaining rows terminates or leads to another state.

    Args:
        moves: (rows, states) probabilities.
        owner: The state of each row.
        ends: The rows that may terminate.
        rows: The rows to begin with.
        spared: States that never count as dead ends.
    """
    moves = sparse.csr_array(moves)
    entries = entry_rows(moves)
    moving = ends | (np.bincount(entries, moves.indices != owner[entries], len(rows)) > 0)
    alive, size = rows & moving, moves.shape[1]
    ways = np.bincount(owner[alive], minlength=size) + (0 if spared is None else spared)
    back, dead = moves.tocsc(), np.flatnonzero(ways == 0)
    queue = np.concatenate([dead, np.empty(size - len(dead), np.intp)])
    into = back.indptr.astype(np.intp), back.indices.astype(np.intp)
    arguments = *into, owner.astype(np.intp), alive, ways, queue, len(dead)
    jit.call(_cascade, *arguments)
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
