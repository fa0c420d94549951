"""Choosing among actions that are equally good."""

from dataclasses import replace

import numpy as np

from planners.models.mdp import MDP
from planners.models.routes import Routes
from planners.numerics.choices import STOP, Choices
from planners.numerics.improvement import settled
from planners.numerics.types import Ints, Mask

LEAST_SAVING = 1e-3  # steps; a smaller one is not worth another round
NEVER = 1e6  # steps that a state counts for if it cannot end, so that any ending is preferred
LEAK = 1e-9  # a discount, without which rounding hides the steps of a policy that loiters


def heading(mdp: MDP, tied: Mask, resting: Mask | None = None) -> Ints:
    """A policy of tied actions that heads for the best ending within their reach."""
    if np.count_nonzero(tied) == mdp.n_states or (resting is None and not mdp.terminated.any()):
        return np.asarray(tied.argmax(axis=1))
    return Routes.of(mdp, tied, resting).followed(mdp, tied)[0]


def soonest(choices: Choices, tied: Mask) -> Ints:
    """The policy of tied actions that ends in the fewest steps on average, if each of them ends."""
    if np.count_nonzero(tied) > len(tied):
        race = choices.paying(np.where(tied.ravel()[choices.origin], -1, -np.inf))
        if found := settled(race, LEAST_SAVING):
            return np.asarray(choices.origin[found.policy] % tied.shape[1])
    return np.asarray(tied.argmax(axis=1))


def hurried(choices: Choices, tied: Mask, policy: Ints) -> Ints:
    """`soonest` where tied actions may loiter, given a policy that ends wherever one can."""
    rows = np.flatnonzero(tied.ravel()[choices.origin])
    rivals = rows[np.bincount(owners := choices.owner[rows])[owners] > 1]
    if not np.diff(choices.moves.indptr)[rivals].any():  # all of them end at once
        return policy
    actions = tied.shape[1]
    stuck = choices.endless(choices.rows_of(policy, actions))
    race = choices.only(rows[~stuck[owners]]).with_stops(np.flatnonzero(stuck))
    steps = np.where(race.origin == STOP, NEVER, 1)
    leaking = replace(race, moves=race.moves * (1 - LEAK), ending=race.ending + LEAK, reward=-steps)
    if (found := settled(leaking, LEAST_SAVING)) is None:
        return policy
    return np.where(stuck | race.endless(found.policy), policy, race.origin[found.policy] % actions)
