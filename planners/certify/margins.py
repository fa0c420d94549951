"""The proof from both sides, for when the residual proves too little.

If the backup of every action lowers a value function, it lies above the optimum. If the backup of
one policy raises it, and that policy terminates, it lies below the optimum. So a bound can be
guessed and then checked with one backup, as in optimistic value iteration (Hartmanns and Kaminski,
2020). A row's *gain* here is its advantage, Q - V.

A *margin* is what is added to the values, or taken from them, to make such a function. It is a hint
that the caller has to find. A wrong margin proves nothing, and gives an infinite bound.
"""

from collections.abc import Callable

import numpy as np

from planners.array_types import Floats, Ints, Mask
from planners.certify.choices import STOP, Choices
from planners.numerics.graphs import components
from planners.ties import scales

# Neighbours are merged if their values differ by at most this fraction. Each is tried in turn, and
# the last merges none.
PLATEAUS = (1e-13, 1e-11, 1e-9, 1e-8, 1e-7, -1)

# From a model, values, a policy that terminates and the tolerances, to a margin for `upper_bound`.
Search = Callable[[Choices, Floats, Ints, Floats], Floats]


def upper_bound(model: Choices, values: Floats, margin: Floats) -> Floats:
    """`values + margin` if no policy earns more than that, and otherwise inf."""
    gain, rounding = model.advantage(values)
    left, more_rounding = model.with_rewards(gain + rounding).advantage(margin)
    return values + (margin if (left + more_rounding < 0).all() else np.inf)


def shortfalls(chain: Choices, values: Floats, tolerances: Floats, search: Search) -> Floats:
    """The most by which a model with one row for each state can earn less than `values`."""
    negated, policy = chain.with_rewards(-chain.reward), np.arange(chain.size)
    if chain.endless(policy).any():
        return np.full(chain.size, np.inf)
    return values + upper_bound(negated, -values, search(negated, -values, policy, tolerances))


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
    gain, rounding = model.advantage(values)
    rise, more_rounding = model.with_rewards(np.zeros(len(gain))).advantage(margin)
    fall = -(rise + rounding + more_rounding)
    is_exact = -gain < fall
    if not (margin.min() > 0 and (gain < fall).all() and model.has_any(is_exact).all()):
        return np.full(model.size, np.inf), np.zeros(len(gain), bool)
    # A multiple of the margin that still fits the tolerances lets a few more rows tie.
    room = (tolerances / margin).min()
    return margin, is_exact | (-gain < np.minimum(fall * room, margin.take(model.owner)))


def bounds_by_plateaus(
    model: Choices, policy: Ints, values: Floats, tolerances: Floats, search: Search
) -> Floats:
    """Each state's bound: from below by `policy`, and from above by a model with fewer states.

    In FrozenLake at gamma 1, a good policy can wander among states of nearly one value for 1e15
    steps, and no margin that falls at each step is small enough. Merging such a plateau into one
    state can only help the agent, so the merged model's optimum is an upper bound.
    """
    below = shortfalls(model.only(policy), values, tolerances, search)
    above = np.full(model.size, np.inf)
    if not (below <= tolerances).all():
        return above
    sizes = scales(values) if values.any() else np.ones(len(values))
    residual = (np.abs(model.advantage(values)[0][policy]) / sizes).max()
    for fraction in PLATEAUS:
        if fraction < 0 or fraction > residual:  # the values are no more exact than the residual
            upper = _over_plateaus(model, policy, values, fraction * sizes, tolerances, search)
            above = np.minimum(above, upper - values)
            if (above <= tolerances).all():
                break
    return np.asarray(np.maximum(below, above).clip(0))


def _over_plateaus(
    model: Choices,
    policy: Ints,
    values: Floats,
    flatness: Floats,
    tolerances: Floats,
    search: Search,
) -> Floats:
    """An upper bound on the optimum, with neighbours merged whose values are within `flatness`."""
    owners, targets = model.moves.edges
    near = np.abs(values[owners] - values[targets]) <= flatness[owners]
    labels = components(model.size, owners[near], targets[near])
    merged = model.merged(labels)
    labels = merged.end_components(merged.reward == 0)[0][labels]
    tops, allowed = np.full(labels.max() + 1, -np.inf), np.zeros(labels.max() + 1)
    np.maximum.at(tops, labels, values)
    allowed[labels] = tolerances
    # The origin of a merged row says whether the policy takes it.
    taken = np.bincount(policy, minlength=len(model.reward))
    merged = model.merged(labels, taken).with_heights(tops)
    # The search starts from the policy. In a merged state it has no one row to take, so it stops
    # there. One more row can only help the agent too.
    plateaus = np.flatnonzero(np.bincount(labels) > 1)
    merged = merged.with_stops(plateaus)
    merged.reward[merged.origin == STOP] = tops[plateaus]
    margin = search(merged, tops, merged.best_rows(merged.origin != 0), allowed)
    return upper_bound(merged, tops, margin)[labels]
