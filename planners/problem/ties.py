"""Choosing among actions that are equally good."""

from dataclasses import replace

import numpy as np

from planners.models.mdp import MDP
from planners.models.routes import Routes
from planners.numerics.choices import STOP, Choices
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
        policy, stuck = known.followed(mdp, tied, counting=True)
        if not stuck:
            return policy
    return Routes.of(mdp, tied, resting).followed(mdp, tied)[0]


def soonest(choices: Choices, tied: Mask, policy: Ints) -> Ints:
    """Improve on a policy of tied actions until none ends in fewer steps on average."""
    actions = tied.shape[1]
    endless = choices.endless(choices.rows_of(policy, actions))
    race = choices.only(tied.ravel()[choices.origin] & ~endless[choices.owner])
    race = race.with_stops(np.flatnonzero(endless))
    race = replace(race, reward=np.where(race.origin == STOP, -NEVER, -1.0))
    taken = race.first_rows((race.origin == STOP) | (race.origin % actions == policy[race.owner]))
    origins = race.origin[race.optimised(taken, LEAST_SAVING).policy]
    return np.where(endless, policy, origins % actions)
