"""The model as the proofs take it."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from planners.models.mdp import MDP
from planners.numerics.choices import Choices


def with_absorbing_ended(mdp: MDP) -> MDP:
    """Arrays can mark an ending only by a state that absorbs. Make those endings explicit."""
    if mdp.goal is None and (absorbing := mdp.absorbing()).any():
        terminated = mdp.terminated | absorbing[mdp.next_state]
        if not np.array_equal(terminated, mdp.terminated):
            return replace(mdp, terminated=terminated)
    return mdp


def choices_of(mdp: MDP, gamma: float) -> Choices:
    """A discount is the same as a chance of 1 - gamma of ending at every step."""
    rows = np.flatnonzero(mdp.available)
    every = sparse.csr_array(mdp.transitions)  # the rows of missing actions are empty
    entries = gamma * every.data, every.indices, every.indptr[np.append(rows, -1)]
    moves = sparse.csr_array(entries, shape=(len(rows), mdp.n_states))
    ending = (1 - gamma) + gamma * mdp.ending.ravel()[rows]
    return Choices(rows // mdp.n_actions, moves, ending, mdp.rewards.ravel()[rows], rows)
