"""Bounds on the optimum from both sides, for models in which waiting costs next to nothing.

Below it lies the value of any policy. Above it lies any function that no backup raises.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from planners.models.mdp import ROUNDING, Floats, Ints
from planners.numerics.choices import STOP, Choices
from planners.solution import largest

LEAST_GAIN = 1e-12  # chasing less drifts into policies that loiter for too long to evaluate
PLATEAUS = (1e-13, -1, 1e-11, 1e-9, 1e-8, 1e-7)  # how level is level; with -1, nothing is


class Bracket(NamedTuple):
    policy: Ints  # a row for each state
    rounds: int
    values: Floats
    lower: Floats  # the policy earns at least this
    upper: Floats  # no policy earns more

    @property
    def width(self) -> float:
        gap = np.maximum(self.upper - self.values, self.values - self.lower).max()
        return float(np.nan_to_num(gap, nan=np.inf, posinf=np.inf))


def bracket(model: Choices, policy: Ints, tol: float, relative: float) -> Bracket:
    """From a policy that ends, in a model whose every cycle loses."""
    values = model.optimised(policy, np.inf)[1]
    scale = largest(model.reward[model.reward > 0]) or largest(values) or 1.0
    rounds = 0
    for _ in range(2):  # the first policy's values can be far larger than the last one's
        policy, values, done, _ = model.optimised(policy, LEAST_GAIN * max(scale, largest(values)))
        scale, rounds = largest(values) or 1.0, rounds + done
    tol = max(tol, relative * largest(values))
    first = _around(model, policy, rounds, values, tol)
    if first.width <= tol:
        return first
    # Gains too small to chase may add up after all. Measured from these values, they show.
    rest = replace(model, reward=model.advantage(values)[0])
    policy, rise, done, _ = rest.optimised(policy, LEAST_GAIN * tol)
    second = _around(model, policy, rounds + done, values + rise, tol)
    return second if second.width < first.width else first


def _around(model: Choices, policy: Ints, rounds: int, values: Floats, tol: float) -> Bracket:
    lower = values - shortfall(model.only(policy), values, tol)
    upper = np.full(model.size, np.inf)
    for closeness in PLATEAUS if np.isfinite(values).all() else ():
        upper = np.minimum(
            upper, _ceiling(model, policy, values, closeness * (largest(values) or 1), tol)
        )
        if (upper - values).max() <= tol:
            break
    return Bracket(policy, rounds, values, lower, upper)


def shortfall(chain: Choices, values: Floats, tol: float) -> Floats:
    """How far below `values` the policy of these rows, one a state, can at worst fall."""
    return _excess(replace(chain, reward=-chain.reward), -values, np.arange(chain.size), tol)


def _ceiling(model: Choices, policy: Ints, values: Floats, closeness: float, tol: float) -> Floats:
    """Let the agent move freely between neighbours of nearly one value, which can only help it.

    That removes the plateaus on which it could loiter for longer than rounding can follow.
    """
    owners, targets = model.entries[1], model.moves.indices
    level = np.abs(values[owners] - values[targets]) <= closeness
    labels = model.components(owners[level], targets[level])
    merged = model.merged(labels)
    labels = merged.end_components(merged.reward == 0)[0][labels]
    tops = np.full(labels.max() + 1, -np.inf)
    np.maximum.at(tops, labels, values)
    taken = np.bincount(policy, minlength=len(model.owner))
    merged = replace(model, origin=taken).merged(labels)
    paying = model.reward > 0
    if np.count_nonzero(merged.reward > 0) < np.count_nonzero(paying):
        return np.full(model.size, np.inf)  # a paying row now circles for ever
    # Start from the policy, stopping at each merged state, where it has no one row to take.
    merged = merged.with_stops(plateaus := np.flatnonzero(np.bincount(labels) > 1))
    merged.reward[merged.origin == STOP] = tops[plateaus]
    return (tops + _excess(merged, tops, merged.first_rows(merged.origin != 0), tol))[labels]


def _excess(model: Choices, values: Floats, policy: Ints, tol: float) -> Floats:
    """An amount, checked in full, by which to raise `values` so that no backup raises them."""
    gain, rounding = model.advantage(values)
    gain += rounding
    bonus = 256 * ROUNDING * tol  # for each step, so that the check has room for its own rounding
    shaped = replace(model, reward=gain + np.abs(gain) * 64 * ROUNDING + bonus)
    excess = shaped.optimised(policy, bonus / 4, 2 * tol).values
    left, rounding = replace(model, reward=gain).advantage(excess)
    return excess if (left + rounding <= 0).all() else np.full(model.size, np.inf)
