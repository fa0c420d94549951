"""Choosing among actions that are equally good."""

import numpy as np

from planners.models.mdp import MDP
from planners.models.routes import Routes
from planners.numerics.choices import STOP, Choices
from planners.numerics.improvement import settled
from planners.numerics.types import Ints, Mask

LEAST_SAVING = 1e-3  # steps; a smaller one is not worth another round
NEVER = 1e6  # steps that a state counts for if it cannot end, so that any ending is preferred


def heading(mdp: MDP, tied: Mask, resting: Mask | None = None, known: Routes | None = None) -> Ints:
    """A policy of tied actions that heads for the best ending within their reach.

    `known` routes, by any actions, save a search if the tied ones can follow them.
    """
    if np.count_nonzero(tied) == mdp.n_states or (resting is None and not mdp.terminated.any()):
        return np.asarray(tied.argmax(axis=1))
    if known is not None and known.ranked:
        policy, can_follow = known.followed(mdp, tied, checking=True)
        if can_follow:
            return policy
    return Routes.of(mdp, tied, resting).followed(mdp, tied)[0]


def soonest(choices: Choices, tied: Mask, policy: Ints | None = None) -> Ints:
    """The policy of tied actions that ends in the fewest steps on average.

    Unless every such policy ends, give one that does so wherever it can.
    """
    actions, race, taken = tied.shape[1], choices, None
    rows = np.flatnonzero(tied.ravel()[choices.origin])
    rivals = rows[np.bincount(owners := choices.owner[rows])[owners] > 1]
    if not np.diff(choices.moves.indptr)[rivals].any():  # all of them end at once
        return np.asarray(tied.argmax(axis=1))
    endless = np.zeros(len(tied), bool)
    if policy is not None:
        endless = choices.endless(choices.rows_of(policy, actions))
        race = choices.only(~endless[choices.owner]) if endless.any() else choices
        race = race.with_stops(np.flatnonzero(endless))
        taken = race.first_rows(endless[race.owner] | (race.origin % actions == policy[race.owner]))
    steps = np.where(race.origin == STOP, NEVER, np.where(tied.ravel()[race.origin], 1, np.inf))
    found = settled(race.paying(-steps), LEAST_SAVING, policy=taken)
    policy = tied.argmax(axis=1) if policy is None else policy
    return (
        policy if found is None else np.where(endless, policy, race.origin[found.policy] % actions)
    )
