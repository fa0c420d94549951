"""Finding the margins that bracket the optimum, in a model whose every cycle loses."""

from dataclasses import replace

import numpy as np

from planners.certify.margins import ceiling, floor
from planners.numerics.choices import STOP, Choices
from planners.numerics.types import ROUNDING, Floats, Ints
from planners.solution import largest

PLATEAUS = (1e-13, -1, 1e-11, 1e-9, 1e-8, 1e-7)  # how level is level; with -1, nothing is


def lower_bound(chain: Choices, values: Floats, tol: float) -> Floats:
    """What the policy of these rows, one a state, earns at least."""
    return floor(chain, values, _margin(chain.negated(), -values, np.arange(chain.size), tol))


def upper_bound(model: Choices, policy: Ints, values: Floats, tol: float) -> Floats:
    """What no policy earns more than. The search starts from `policy`, a row for each state."""
    upper = np.full(model.size, np.inf)
    for closeness in PLATEAUS:
        level = closeness * (largest(values) or 1)
        upper = np.minimum(upper, _over_plateaus(model, policy, values, level, tol))
        if (upper - values).max() <= tol:
            break
    return upper


def _over_plateaus(
    model: Choices, policy: Ints, values: Floats, level: float, tol: float
) -> Floats:
    """Let the agent move freely between neighbours of nearly one value, which can only help it.

    That removes the plateaus on which it could loiter for longer than rounding can follow.
    """
    owners, targets = model.entries[1], model.moves.indices
    near = np.abs(values[owners] - values[targets]) <= level
    labels = model.components(owners[near], targets[near])
    merged = model.merged(labels)
    labels = merged.end_components(merged.reward == 0)[0][labels]
    tops = np.full(labels.max() + 1, -np.inf)
    np.maximum.at(tops, labels, values)
    taken = np.bincount(policy, minlength=len(model.owner))
    merged = replace(model, origin=taken).merged(labels)
    if np.count_nonzero(merged.reward > 0) < np.count_nonzero(model.reward > 0):
        return np.full(model.size, np.inf)  # a paying row now circles for ever
    # Start from the policy, stopping at each merged state, where it has no one row to take.
    merged = merged.with_stops(plateaus := np.flatnonzero(np.bincount(labels) > 1))
    merged.reward[merged.origin == STOP] = tops[plateaus]
    margin = _margin(merged, tops, merged.first_rows(merged.origin != 0), tol)
    return ceiling(merged, tops, margin)[labels]


def _margin(model: Choices, values: Floats, policy: Ints, tol: float) -> Floats:
    """The most that the gains of all backups can add up to, along any policy."""
    gain = np.add(*model.advantage(values))
    bonus = 256 * ROUNDING * tol  # for each step, so that the check has room for its own rounding
    shaped = replace(model, reward=gain + np.abs(gain) * 64 * ROUNDING + bonus)
    return shaped.optimised(policy, bonus / 4, 2 * tol).values
