"""The proof from both sides, for when the residual proves too little.

If the backup of every action lowers a value function, it lies above the optimum. If the backup of
one policy raises it, and that policy terminates, it lies below the optimum. So a bound can be
guessed and then checked with one backup, as in optimistic value iteration (Hartmanns and Kaminski,
2020). A row's *gain* here is its advantage, Q - V.

A *margin* is what is added to the values, or taken from them, to make such a function. The caller
has to find it. A wrong margin proves nothing, and gives an infinite bound.
"""

from typing import Any

import numpy as np

from planners.array_types import ROUNDING, Floats, Mask
from planners.certify.choices import Choices
from planners.numerics import jit
from planners.numerics.jit import U


def upper_bound(model: Choices, values: Floats, margin: Floats) -> Floats:
    """`values + margin` if no policy earns more than that, and otherwise inf."""
    gain, rounding = model.advantage(values)
    left, more_rounding = model.with_rewards(gain + rounding).advantage(margin)
    return values + (margin if (left + more_rounding < 0).all() else np.inf)


def lower_bound(chain: Choices, values: Floats, margin: Floats) -> Floats:
    """`values - margin` if a model with one row for each state earns at least that, else -inf."""
    if chain.endless(np.arange(chain.size)).any():
        return np.full(chain.size, -np.inf)
    return -upper_bound(chain.with_rewards(-chain.reward), -values, margin)


def both_bounds(
    model: Choices, values: Floats, margin: Floats, tolerances: Floats
) -> tuple[Floats, Mask]:
    """Check one margin for both sides.

    Along every row, the margin must fall by more than the row gains on the values. Along one row
    of each state, it must also fall by more than the row loses. A margin that always falls cannot
    come back to where it was, so this proves too that every cycle loses reward.

    Returns:
        Each state's bound, and the rows that tie. A policy that takes only those rows terminates,
        and earns the values to within `tolerances`.
    """
    if not margin.min() > 0:
        return np.full(model.size, np.inf), np.zeros(len(model.reward), bool)
    # A multiple of the margin that still fits the tolerances lets a few more rows tie.
    room, tied, moves = (tolerances / margin).min(), np.zeros(len(model.reward), bool), model.moves
    arguments = moves.arrays, moves.termination, model.reward, values, margin, float(room), tied
    holds = jit.call(_check_both, moves.is_large, *arguments)
    return margin if holds else np.full(model.size, np.inf), tied


def _check_both(
    moves: Any, termination: Any, reward: Any, values: Any, margin: Any, room: float, tied: Any
) -> bool:
    """Both sums are of differences, as in `Choices.advantage`, and rounding counts against them."""
    state_rows, first, targets, probs = moves
    for state in range(len(values)):
        value, own, has_exact_row = values[state], margin[state], False
        for row in range(U(state_rows[state]), U(state_rows[state + 1])):
            gain, fall = reward[row] - termination[row] * value, termination[row] * own
            size = abs(reward[row]) + termination[row] * abs(value) + fall
            begin, end = U(first[row]), U(first[row + U(1)])
            for at in range(begin, end):
                rise = probs[at] * (values[targets[at]] - value)
                drop = probs[at] * (own - margin[targets[at]])
                gain, fall, size = gain + rise, fall + drop, size + (abs(rise) + abs(drop))
            fall -= (2 * (end - begin) + 8) * ROUNDING * size
            if not gain < fall:
                return False
            has_exact_row |= -gain < fall
            tied[row] = -gain < fall or -gain < min(fall * room, own)
        if not has_exact_row:
            return False
    return True
