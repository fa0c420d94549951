"""The proof for a model with no cycles, apart from actions that may stay where they are.

It is induction over a topological order. A state's error is at most the error that it takes over
from its next states, plus what is wrong with its own backup, plus the rounding of that backup.
"""

from typing import Any

import numpy as np

from planners.array_types import ROUNDING, Floats, Ints
from planners.certify.tolerance import Tolerance
from planners.certify.verdict import Verdict
from planners.engine import loops
from planners.models.mdp import MDP
from planners.numerics.jit import U
from planners.ties import TIE


def acyclic_verdict(
    mdp: MDP, gamma: float, tolerance: Tolerance, values: Floats, order: Ints
) -> Verdict:
    """Bound the error of `values`, given the states with each after those that it leads to.

    The order is checked too: a state that has not been reached yet has an infinite bound.
    """
    bounds, tied = np.empty(len(values)), np.empty(mdp.n_rows, bool)
    bounds.fill(np.inf)
    arguments = mdp.row_rewards, gamma, (*tolerance,), values, order, bounds, tied
    return Verdict(values, bounds, loops.run(_induction, mdp, *arguments) == len(values), tied)


def _induction(
    model: Any,
    rewards: Any,
    gamma: float,
    tolerance: Any,
    values: Any,
    order: Any,
    bounds: Any,
    tied: Any,
) -> int:
    """Fill `bounds` and `tied`, and return how many states are within the tolerance.

    A bound covers the optimum from above, and every policy of tied rows from below.
    """
    state_rows, first, probs, next_state, reward, terminated = model
    absolute, relative = tolerance
    proven = 0
    for state in order:
        skipped = U(first[state_rows[state]] if len(probs) < len(reward) else 0)
        value, bound, has_tie = values[state], 0.0, False
        for row in range(U(state_rows[state]), U(state_rows[state + U(1)])):
            later = size = inherited = leaving = 0.0
            begin, end = U(first[row]), U(first[row + U(1)])
            for at in range(begin, end):
                prob, target = probs[at - skipped], next_state[at]
                if terminated[at] or target != state:
                    leaving += prob
                    if gamma > 0 and not terminated[at]:
                        later += prob * values[target]
                        size += prob * abs(values[target])
                        inherited += prob * bounds[target]
            # Repeating the action while it stays here is a geometric series.
            leaving = (1 - gamma) + gamma * leaving
            if not inherited < np.inf or (leaving == 0 and rewards[row] > 0):
                return 0
            if later == -np.inf or (leaving == 0 and rewards[row] < 0):
                tied[row] = value == -np.inf
                has_tie |= tied[row]
                continue
            repeats, noise = 1 / leaving if leaving > 0 else 0.0, (2 * (end - begin) + 8) * ROUNDING
            gain = (rewards[row] + gamma * later) * repeats - value
            rounding = noise * (abs(rewards[row]) + gamma * size) * repeats
            error = (gamma * inherited * repeats + rounding) * (1 + noise)
            tied[row] = is_tied = -gain <= rounding + TIE * abs(value)
            has_tie |= is_tied
            bound = max(bound, (abs(gain) if is_tied else gain) + error)
        if not (has_tie and value < np.inf and bound < np.inf and bounds[state] == np.inf):
            return 0
        bounds[state] = bound
        proven += bound <= absolute or bound <= relative * abs(value)
    return proven
