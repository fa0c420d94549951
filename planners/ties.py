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


def best_rows(by_state: Groups, q: Floats, errors: Floats | float = 0.0) -> Mask:
    """Mark the rows that cannot be told from the best of their state, if Q is off by `errors`."""
    errors = np.maximum(errors, rounding_error(by_state.reduce(np.maximum, q))[by_state.owner])
    return by_state.at_least(q + errors, by_state.reduce(np.maximum, q - errors))


def best_actions(q: Floats, error: Floats | float = 0.0, available: Mask | None = None) -> Mask:
    """`best_rows` for a table.

    Args:
        q: (states, actions) action values.
        error: How far Q may be off beyond rounding: a number, (states,) or (states, actions).
        available: (states, actions): the actions that exist. It matters only in a state that is
            worth -inf, where an action that is lacking would tie with the rest.

    Returns:
        A (states, actions) mask.
    """
    by_state = Groups(np.arange(0, q.size + 1, q.shape[1], dtype=np.uint32))
    errors = np.broadcast_to(np.transpose(error), q.shape[::-1]).T
    tied = best_rows(by_state, q.ravel(), errors.ravel()).reshape(q.shape)
    return tied if available is None else tied & available
