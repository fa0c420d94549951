"""The one rule for ties: an action ties with the best unless it is worse beyond their errors."""

import numpy as np

from planners.array_types import ROUNDING, Floats, Ints, Mask
from planners.numerics.groups import Groups

TIE = 128 * ROUNDING  # what rounding can do to a value over many backups, relative to its size


def scales(values: Floats) -> Floats:
    """The size against which to measure the rounding of each value.

    It is the value's own size, so a huge value in one state loosens nothing in another. But a value
    near 0 may be a sum of larger terms that cancel, so it is at least 1, unless all are less.
    """
    sizes = np.abs(values)
    if not (top := sizes.max(initial=0)) < np.inf:
        return scales(np.where(sizes < np.inf, sizes, 0.0))
    return np.maximum(sizes, min(top, 1.0), out=sizes)


def rounding_error(values: Floats) -> Floats:
    """The error to allow each value, if it was worked out exactly but for rounding."""
    return TIE * scales(values)


def is_tied(q: Floats, best: Floats, error: Floats | float | None = None) -> Mask:
    """Whether `q` ties with `best`, if each may be off by `error`. By default that is rounding."""
    return q >= best - 2 * (rounding_error(best) if error is None else error)


def improved(by_state: Groups, rows: Ints, q: Floats, error: Floats | float | None = None) -> Ints:
    """The best row of each state, except that a state keeps its old row if that ties."""
    best = by_state.argmax(q)
    return np.where(is_tied(q.take(rows), q.take(best), error), rows, best)


def best_actions(q: Floats, error: Floats | float = 0.0, available: Mask | None = None) -> Mask:
    """Mark the actions that cannot be told from the best of their state.

    Args:
        q: (states, actions) action values.
        error: How far Q may be off beyond rounding: a number, (states,) or (states, actions).
        available: (states, actions): the actions that exist. It matters only in a state that is
            worth -inf, where an action that is lacking would tie with the rest.

    Returns:
        A (states, actions) mask.
    """
    # With a line for each action, NumPy takes the max over a few actions much faster.
    by_action = np.ascontiguousarray(q.T)
    error = np.maximum(np.transpose(error), rounding_error(by_action.max(axis=0)), order="C")
    tied: Mask = np.ascontiguousarray((by_action + error >= (by_action - error).max(axis=0)).T)
    return tied if available is None else tied & available
