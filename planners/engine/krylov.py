"""Evaluate the greedy policy roughly, in kernels, so that a small model pays little to set up.

The policy's equation is  (I - L - U) x = b,  where L leads to earlier states and U to later ones.
It is solved by BiCGSTAB, preconditioned by  (D - L) D^-1 (D - U).  That is Gaussian elimination in
which a detour through an earlier state counts as staying put, so only the diagonal D changes. It
is exact on a line of states, and it keeps each state's probability of terminating.
"""

from typing import Any

import numpy as np

from planners.array_types import Floats
from planners.numerics import jit
from planners.numerics.jit import U

ROUGH = 0.003  # the fraction of the residual that an evaluation may leave
FEW_STEPS, MOST_STEPS = 8, 30
RELAXED = 0.95  # the part of a detour that counts, once counting all of it has taken too many steps
LEAST_PIVOT = 1e-12  # with less, the policy may never terminate


class GreedyEvaluator:
    """For a model in which no row leads to its own state. It keeps its work space."""

    def __init__(self, moves: tuple[Any, ...], is_large: bool) -> None:
        size, entries = len(moves[0]) - 1, len(moves[2])
        self.moves, self.is_large, self.counted = moves, is_large, 1.0
        self.chain = (
            np.empty(2 * size + 1, np.uint32),
            np.empty(entries, np.uint32),
            np.empty(entries),
        )
        self.vectors = (*np.empty((8, size)),)

    def improve(self, rewards: Floats, values: Floats, threshold: float) -> int:
        """Move `values` toward those of their greedy policy, and return the steps taken."""
        arguments = self.moves, rewards, values, self.counted, self.chain, self.vectors[:3]
        jit.call(_factorise, self.is_large, *arguments)
        most = FEW_STEPS if self.counted == 1 else MOST_STEPS
        steps: int = jit.call(
            _bicgstab, self.is_large, self.chain, self.vectors, values, float(threshold), most
        )
        if steps == most:  # as on a grid on which the policy wanders
            self.counted = RELAXED
        return steps


def _factorise(
    moves: Any, rewards: Any, values: Any, counted: float, chain: Any, vectors: Any
) -> None:
    """Copy each state's greedy row, divided by its pivot, with the entries of L before those of U.

    `pivots` gets 1 / D. `error` gets the residual, with the forward half of the preconditioner
    applied. `onward` is the `counted` part of the sum of each row of U.
    """
    (state_rows, first, targets, probs), (splits, new_targets, new_probs) = moves, chain
    pivots, error, onward = vectors
    end = splits[0] = U(0)
    for state in range(len(values)):
        error[state] = onward[state] = 0.0
    for state in range(U(len(values))):
        best, top = -np.inf, U(state_rows[state])
        for row in range(top, U(state_rows[state + U(1)])):
            total = rewards[row]
            for at in range(U(first[row]), U(first[row + U(1)])):
                total += probs[at] * values[targets[at]]
            top, best = (row, total) if total > best else (top, best)
        begin = low = end
        high = end = begin + U(first[top + U(1)]) - U(first[top])
        pivot, residual, later = 1.0, best - values[state], 0.0
        for at in range(U(first[top]), U(first[top + U(1)])):  # with no branch to mispredict
            target, prob = targets[at], probs[at]
            earlier = U(target < state)
            high -= U(1) - earlier
            slot, back = low if earlier else high, prob * earlier
            new_targets[slot], new_probs[slot], low = target, prob, low + earlier
            pivot, residual = pivot - back * onward[target], residual + back * error[target]
            later += prob - back
        if not (pivot > LEAST_PIVOT and abs(residual) < np.inf):  # keep this state's value
            low, end, pivot, residual, later = begin, begin, 1.0, 0.0, 0.0
        pivots[state] = inverse = 1 / pivot
        error[state], onward[state] = residual * inverse, counted * later * inverse
        for at in range(begin, end):
            new_probs[at] *= inverse
        splits[U(2) * state + U(1)], splits[U(2) * state + U(2)] = low, end


def _bicgstab(chain: Any, vectors: Any, values: Any, threshold: float, most: int) -> int:
    """Add the correction to `values` if it reduces the residual well. Return the steps taken."""
    (splits, targets, probs), size = chain, len(values)
    pivots, error, backward, shadow, direction, along, across, change = vectors

    def substitute_backward(x: Any) -> None:
        for step in range(size):
            state = U(size - 1 - step)
            total = x[state]
            for at in range(U(splits[U(2) * state + U(1)]), U(splits[U(2) * state + U(2)])):
                total += probs[at] * backward[targets[at]]
            backward[state] = total

    def multiply(x: Any, out: Any) -> None:
        """By the preconditioned matrix, which needs only the two substitutions."""
        substitute_backward(x)
        for state in range(U(size)):
            total = x[state] + (pivots[state] - 2) * backward[state]
            for at in range(U(splits[U(2) * state]), U(splits[U(2) * state + U(1)])):
                total += probs[at] * out[targets[at]]
            out[state] = total

    rho = 0.0
    for state in range(size):
        shadow[state] = direction[state] = error[state]
        change[state], rho = 0.0, rho + error[state] * error[state]
    start = left = rho
    goal = max(ROUGH * ROUGH * start, threshold * threshold / 4)
    steps = 0
    while steps < most:
        steps += 1
        multiply(direction, along)
        slope = 0.0
        for state in range(size):
            along[state] += backward[state]
            slope += shadow[state] * along[state]
        if slope == 0 or rho == 0:
            break
        alpha, left = rho / slope, 0.0
        for state in range(size):
            change[state] += alpha * direction[state]
            error[state] -= alpha * along[state]
            left += error[state] * error[state]
        if not left > goal:
            break
        multiply(error, across)
        inner = square = 0.0
        for state in range(size):
            across[state] += backward[state]
            inner += across[state] * error[state]
            square += across[state] * across[state]
        if inner == 0 or square == 0:
            break
        omega, old_rho, rho, left = inner / square, rho, 0.0, 0.0
        for state in range(size):
            change[state] += omega * error[state]
            error[state] -= omega * across[state]
            rho += shadow[state] * error[state]
            left += error[state] * error[state]
        if not left > goal or omega == 0:
            break
        beta = rho / old_rho * (alpha / omega)
        for state in range(size):
            direction[state] = error[state] + beta * (direction[state] - omega * along[state])
    if left <= max(goal, start / 16):
        substitute_backward(change)
        for state in range(size):
            values[state] += backward[state]
    return steps
