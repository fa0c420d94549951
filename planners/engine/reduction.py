"""Gaussian elimination on a Markov chain that drops unlikely paths, and so stays sparse.

Eliminating a state replaces each path through it by a direct move. A path that is dropped counts
as staying in place, so the probability of terminating is kept. That keeps the part of the solution
right that iteration is slowest to find. This is a modified incomplete LU factorisation with a
threshold. Where few paths arise, as in a chain without cycles, it is exact.
"""

from typing import Any

import numpy as np

from planners.array_types import Floats, Matrix
from planners.numerics import jit
from planners.numerics.graphs import component_order, entries_of, flow_order
from planners.numerics.jit import U
from planners.numerics.threads import interruptibly

FILL = 4  # about how many entries each state may have in the factors, beyond its own moves
# A path is dropped if it is less likely than a cutoff times the probability of moving on. The
# cutoff starts at FIRST and adapts to the memory that is left, between LEAST and MOST.
LEAST, FIRST, MOST = 1e-14, 1e-4, 0.1
# The factors by which the cutoff changes. They are small, so one unusual state changes little.
TIGHTEN, RELAX = 1.02, 0.99
# A row of more entries than this has a lower cutoff, or it would drop most of its paths.
SHORT_ROW = 8
HEAD_ROOM = 999  # the first states may use the memory of this many later ones
NO_TERMINATION = 1e-15  # a row whose sum is closer to 1 than this differs from it by rounding
PRESENT = 1e-300  # added to each probability, since a mass of 0 means that a state is not listed


class Reduction:
    """Approximately solves `x = b + moves @ x`.

    States are eliminated in the order in which the chain passes them: by component, and within one
    along the likeliest moves. The order of `heights` is used if it has about as few dead ends.

    Args:
        moves: A CSR matrix.
        heights: (states,) numbers, such as values, that tend to rise along the moves; or None.
    """

    def __init__(self, moves: Matrix, heights: Floats | None) -> None:
        size, entries = moves.shape[0], entries_of(moves)
        depth, path, place = np.zeros((3, size + 2), np.uint32)
        heights = np.zeros(size) if heights is None else np.array(heights)
        by_height = jit.call(_depths, *entries, heights, depth[:size], path)
        order = np.argsort(-heights) if by_height else depth[:size].argsort(kind="stable")
        labels = component_order(*entries[:2])[1]
        order = flow_order(*entries[:2], labels, order)[::-1]
        # A state with very many moves comes last, or every path through it would copy them all.
        is_hub = np.diff(moves.indptr).take(order) > moves.nnz**0.5
        self.order = np.append(order[~is_hub], order[is_hub]).astype(np.uint32)
        place[self.order] = np.arange(size, dtype=np.uint32)
        room = 2 * (moves.nnz + FILL * size)  # entries, for each of the two factors
        first = np.zeros((2, size + 1), np.uint64)
        first[1, 0] = room
        self.factors = first, np.empty(2 * room, np.uint32), np.empty(2 * room)
        # Copy the rows in the new order, so that the kernel reads its memory from start to end.
        entries = entries_of(moves[self.order])
        entries = entries[0], place.take(entries[1]), entries[2]
        self.repeats, work = np.empty(size), (*np.zeros((2, size)), depth, path)
        arguments = entries, self.factors, self.repeats, work
        interruptibly(size, jit.call, _eliminate, *arguments)

    def solve(self, rewards: Floats, transposed: bool) -> Floats:
        """With `transposed`, solve `x = b + moves.T @ x` instead."""
        ordered, x = rewards.take(self.order), np.empty(len(rewards))
        loop = _substitute_transposed if transposed else _substitute
        jit.call(loop, self.factors, self.repeats, ordered)
        x[self.order] = ordered
        return x


def _depths(first: Any, targets: Any, probs: Any, heights: Any, depth: Any, path: Any) -> bool:
    """Fill `depth` with the length of each state's likeliest path, until it ends or repeats.

    Returns whether `heights` is about as good an order: whether the states with no move to a higher
    one are at most twice as many as the places where those paths end.
    """
    rounds = peaks = 0
    for root in range(len(depth)):
        state, length = root, 0
        while not depth[state]:
            depth[state], path[length], most, onward, peak = 1, state, 0.0, state, True
            length += 1
            for at in range(first[state], first[state + 1]):
                peak &= heights[targets[at]] <= heights[state]
                if probs[at] > most and targets[at] != state:
                    most, onward = probs[at], int(np.intp(targets[at]))
            state, peaks = onward, peaks + peak
        last = depth[state] + length
        rounds += depth[state] == 1
        for index in range(length):
            depth[path[index]] = last - index
    return peaks <= 2 * rounds


def _eliminate(entries: Any, factors: Any, repeats: Any, work: Any) -> None:
    """Fill `factors`, one state at a time.

    From a state, follow the chain through the earlier states, which are already eliminated, until
    it comes to a later state or terminates. The lower factor lists the earlier states that it
    passes, and the upper factor the later states that it comes to. `repeats` is the mean number of
    visits to the state itself on the way, and `ends` is the probability of terminating.
    """
    old_first, old_targets, old_probs = entries
    first, targets, probs = factors
    mass, ends, earlier, later = work  # `mass` is the probability of reaching each state
    size, cutoff, room = U(len(repeats)), FIRST, first[1, 0]
    one, two, low, high = U(1), U(2), U(0), room
    for state in range(size):
        begin, end, given = U(old_first[state]), U(old_first[state + one]), True
        waiting, reached, weight, termination = U(0), U(0), 1.0, 1.0
        for at in range(begin, end):
            termination -= old_probs[at]
        termination = away = termination if termination > NO_TERMINATION else 0.0
        allowed = min(
            low + high + U(FILL) + end - begin, room + room // size * (state + U(HEAD_ROOM))
        )
        while True:
            # Spread `weight` over one row: first the state's own, then that of each state passed.
            for at in range(begin, end):
                target = old_targets[at] if given else targets[at]
                prob = weight * (old_probs[at] if given else probs[at]) + PRESENT
                if target > state:
                    later[reached] = target
                    reached += U(mass[target] == 0)
                    away += prob
                elif target < state and mass[target] == 0:
                    slot = waiting = waiting + one  # push it on the heap `earlier`
                    while slot > one and earlier[slot >> one] > target:
                        earlier[slot], slot = earlier[slot >> one], slot >> one
                    earlier[slot] = target
                mass[target] += prob
            if not waiting:
                break
            # Pop the earliest state from the heap.
            passed, last, waiting, slot = U(earlier[1]), earlier[waiting], waiting - one, two
            while slot <= waiting:
                slot += U(earlier[slot + one] < earlier[slot])
                if earlier[slot] >= last:
                    break
                earlier[slot >> one], slot = earlier[slot], two * slot
            earlier[slot >> one] = last
            weight, mass[passed], end, given = mass[passed], 0.0, begin, False
            if weight > cutoff * away and low < room:
                targets[low], probs[low], low = passed, weight, low + one
                termination, away = (
                    termination + weight * ends[passed],
                    away + weight * ends[passed],
                )
                begin, end = first[1, passed], first[1, passed + one]
        # Keep the likely moves to later states, and scale them as if the state never came back.
        mass[state], leaving = 0.0, termination
        least = cutoff * away * min(1, SHORT_ROW / (reached + one))
        for index in range(reached):
            target = later[index]
            if mass[target] > least and high + size - state <= two * room:
                targets[high], probs[high], high = target, mass[target], high + one
                leaving += mass[target]
            mass[target] = 0.0
        for at in range(first[1, state], high):
            probs[at] /= leaving
        first[0, state + one], first[1, state + one] = low, high
        repeats[state], ends[state] = 1 / leaving, termination / leaving
        # Drop more while the rows take more than their memory, and less while they do not.
        cutoff = min(max(cutoff * (TIGHTEN if low + high > allowed else RELAX), LEAST), MOST)


def _substitute(factors: Any, repeats: Any, x: Any) -> None:
    """Forward through the lower factor, then backward through the upper one, in place."""
    first, targets, probs = factors
    for step in range(len(x)):
        state = U(step)
        total = x[state]
        for at in range(first[0, state], first[0, state + U(1)]):
            total += probs[at] * x[targets[at]]
        x[state] = total * repeats[state]
    for step in range(len(x)):
        state = U(len(x) - 1 - step)
        total = x[state]
        for at in range(first[1, state], first[1, state + U(1)]):
            total += probs[at] * x[targets[at]]
        x[state] = total


def _substitute_transposed(factors: Any, repeats: Any, x: Any) -> None:
    first, targets, probs = factors
    for step in range(len(x)):
        state = U(step)
        for at in range(first[1, state], first[1, state + U(1)]):
            x[targets[at]] += probs[at] * x[state]
    for step in range(len(x)):
        state = U(len(x) - 1 - step)
        x[state] *= repeats[state]
        for at in range(first[0, state], first[0, state + U(1)]):
            x[targets[at]] += probs[at] * x[state]
