"""Find the margins that `certify/margins.py` checks."""

from typing import Any

import numpy as np

from planners.array_types import ROUNDING, Floats, Ints, Mask
from planners.certify.choices import STOP, Choices
from planners.certify.margins import both_bounds, lower_bound, upper_bound
from planners.engine.improvement import iterate_policies, sweep_and_evaluate
from planners.numerics import jit
from planners.numerics.graphs import components
from planners.numerics.jit import U
from planners.ties import scales

MANY_STEPS = 1e5  # more than a good policy takes, unless it can nearly stay for ever
BONUS = 8  # residuals for each step: room for the lower side, and for a rough search
# Neighbours are merged if their values differ by at most this fraction. Each is tried in turn, and
# the last merges none.
PLATEAUS = (1e-13, 1e-11, 1e-9, 1e-8, 1e-7, -1)


def bounds_by_steps(model: Choices, values: Floats, tolerances: Floats) -> tuple[Floats, Mask]:
    """Each state's bound, and the rows that tie. It fails if a good policy can be very slow.

    The margin is the most that a bonus of a few residuals for each step can add up to, under any
    policy. That is the optimum of the same model with other rewards.
    """
    gain, rounding = model.advantage(values)
    arguments = model.moves.arrays[0], gain, rounding, tolerances, np.empty(model.size)
    shared = jit.call(_add_bonuses, model.moves.is_large, *arguments)
    found = sweep_and_evaluate(
        model.with_rewards(gain), shared / 2, ceiling=float(tolerances.max())
    )
    if found is None:
        return np.full(model.size, np.inf), np.zeros(len(gain), bool)
    return both_bounds(model, values, found.values, tolerances)


def _add_bonuses(state_rows: Any, gain: Any, rounding: Any, tolerances: Any, own: Any) -> float:
    """Add its state's bonus to each row's gain, and return the least bonus.

    One bonus for all makes the search quick, but a huge value must not set it for the others. So
    the shared bonus follows the residuals as fractions of their tolerances.
    """
    least_tolerance, fraction = np.inf, 0.0
    for state in range(len(own)):
        best = U(state_rows[state])
        for row in range(best, U(state_rows[state + 1])):
            best = row if gain[row] > gain[best] else best
        own[state] = BONUS * (abs(gain[best]) + rounding[best]) + tolerances[state] / MANY_STEPS**2
        least_tolerance = min(least_tolerance, tolerances[state])
        fraction = max(fraction, own[state] / tolerances[state])
    shared = fraction * least_tolerance
    for state in range(len(own)):
        for row in range(U(state_rows[state]), U(state_rows[state + 1])):
            gain[row] += 2 * rounding[row] + max(own[state], shared)
    return shared


def shortfalls(chain: Choices, values: Floats, tolerances: Floats) -> Floats:
    """How much less than `values` a model with one row for each state can earn."""
    margin = _margin(chain.with_rewards(-chain.reward), -values, np.arange(chain.size), tolerances)
    return values - lower_bound(chain, values, margin)


def bounds_by_plateaus(model: Choices, policy: Ints, values: Floats, tolerances: Floats) -> Floats:
    """Each state's bound: from below by `policy`, and from above by a model with fewer states.

    In FrozenLake at gamma 1, a good policy can wander among states of nearly one value for 1e15
    steps, and no bonus for each step is small enough. Merging such a plateau into one state can
    only help the agent, so the merged model's optimum is an upper bound.
    """
    below, above = shortfalls(model.only(policy), values, tolerances), np.full(model.size, np.inf)
    if not (below <= tolerances).all():
        return above
    sizes = scales(values)
    sizes[sizes == 0] = 1
    residual = (np.abs(model.advantage(values)[0][policy]) / sizes).max()
    for fraction in PLATEAUS:
        if fraction < 0 or fraction > residual:  # the values are no more exact than the residual
            upper = _upper_bound_over_plateaus(model, policy, values, fraction * sizes, tolerances)
            if ((above := np.minimum(above, upper - values)) <= tolerances).all():
                break
    return np.asarray(np.maximum(below, above).clip(0))


def _upper_bound_over_plateaus(
    model: Choices, policy: Ints, values: Floats, flatness: Floats, tolerances: Floats
) -> Floats:
    owners, targets = model.moves.edges
    near = np.abs(values[owners] - values[targets]) <= flatness[owners]
    labels = components(model.size, owners[near], targets[near])
    merged = model.merged(labels)
    labels = merged.end_components(merged.reward == 0)[0][labels]
    tops, allowed = np.full(labels.max() + 1, -np.inf), np.zeros(labels.max() + 1)
    np.maximum.at(tops, labels, values)
    allowed[labels] = tolerances
    # The origin of a merged row says whether the policy takes it.
    merged = model.merged(labels, np.bincount(policy, minlength=len(model.reward))).with_heights(
        tops
    )
    if np.count_nonzero(merged.reward > 0) < np.count_nonzero(model.reward > 0):
        return np.full(model.size, np.inf)  # a row that pays now circles for ever
    # Start from the policy. In a merged state it has no one row to take, so it stops there.
    merged = merged.with_stops(plateaus := np.flatnonzero(np.bincount(labels) > 1))
    merged.reward[merged.origin == STOP] = tops[plateaus]
    margin = _margin(merged, tops, merged.best_rows(merged.origin != 0), allowed)
    return upper_bound(merged, tops, margin)[labels]


def _margin(model: Choices, values: Floats, policy: Ints, tolerances: Floats) -> Floats:
    """The most that the gains of all backups can add up to, along any policy."""
    gain = np.add(*model.advantage(values))
    bonus = 64 * ROUNDING * tolerances  # for each step, so that the check has room for its rounding
    shaped = model.with_rewards(gain + np.abs(gain) * 64 * ROUNDING + bonus[model.owner])
    return iterate_policies(shaped, policy, bonus / 4, 2 * tolerances).values
