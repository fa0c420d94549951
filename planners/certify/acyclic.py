"""The proof for a model with no cycles, apart from actions that may stay where they are.

It is induction over a topological order. A state's error is at most the error that it takes over
from its next states, plus what is wrong with its own backup, plus the rounding of that backup.

The backward pass and this proof share one simplification: an action is repeated for as long as it
stays where it is, which is a geometric series. That is valid for the max over actions only, since
there the best action is still the best after a self-loop.
"""

from typing import Any

import numpy as np

from planners.array_types import ROUNDING, Floats, Ints
from planners.certify.verdict import Tolerance, Verdict
from planners.models.mdp import MDP
from planners.numerics.jit import U
from planners.ties import TIE


def acyclic_verdict(
    mdp: MDP, gamma: float, tolerance: Tolerance, values: Floats, order: Ints
) -> Verdict:
    """Bound the error of `values`, given the states with each after those that it leads to.

    The order is checked too: a state that has not been reached yet has an infinite bound.
    """
    bounds, tied = np.full(len(values), np.inf), np.empty(mdp.n_rows, bool)
    arguments = mdp.row_rewards, gamma, (ROUNDING, TIE), values, order, bounds, tied
    if not mdp.run(_induction, *arguments):
        return Verdict.unproven(values)
    return Verdict(values, bounds, tolerance.covers(bounds, values), tied)


def _induction(
    model: Any,
    rewards: Any,
    gamma: float,
    precision: Any,
    values: Any,
    order: Any,
    bounds: Any,
    tied: Any,
) -> bool:
    """Fill `bounds` and `tied`, or return False.

    A bound covers the optimum from above, and every policy of tied rows from below.
    """
    state_rows, first, probs, next_state, _, terminated = model
    unit, tie = precision
    for state in order:
        value, bound, has_tie = values[state], 0.0, False
        for row in range(U(state_rows[state]), U(state_rows[state + U(1)])):
            later = size = inherited = leaving = 0.0
            begin, end = U(first[row]), U(first[row + U(1)])
            for at in range(begin, end):
                prob, target = probs[at], next_state[at]
                if terminated[at] or target != state:
                    leaving += prob
                    if gamma > 0 and not terminated[at]:
                        later += prob * values[target]
                        size += prob * abs(values[target])
                        inherited += prob * bounds[target]
            # Repeating the action while it stays here is a geometric series.
            leaving = (1 - gamma) + gamma * leaving
            if not inherited < np.inf or (leaving == 0 and rewards[row] > 0):
                return False
            if later == -np.inf or (leaving == 0 and rewards[row] < 0):
                tied[row] = value == -np.inf
                has_tie |= tied[row]
                continue
            repeats = 1 / leaving if leaving > 0 else 0.0
            noise = (2 * (end - begin) + 8) * unit
            gain = (rewards[row] + gamma * later) * repeats - value
            rounding = noise * (abs(rewards[row]) + gamma * size) * repeats
            error = (gamma * inherited * repeats + rounding) * (1 + noise)
            if not error < np.inf:
                return False
            tied[row] = is_tied = -gain <= rounding + tie * abs(value)
            has_tie |= is_tied
            bound = max(bound, (abs(gain) if is_tied else gain) + error)
        if not (has_tie and value < np.inf and bound < np.inf and bounds[state] == np.inf):
            return False
        bounds[state] = bound
    return True
