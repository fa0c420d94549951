"""The model as the proofs take it."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from planners.models.mdp import MDP
from planners.numerics.choices import Choices


def with_absorbing_ended(mdp: MDP) -> MDP:
    """Arrays can mark an ending only by a state that absorbs. Make those endings explicit."""
    if mdp.goal is not None or not (absorbing := mdp.absorbing()).any():
        return mdp
    if np.array_equal(terminated := mdp.terminated | absorbing[mdp.next_state], mdp.terminated):
        return mdp
    if not mdp.matrices or isinstance(mdp.transitions, np.ndarray):
        return replace(mdp, terminated=terminated)
    moves = mdp.transitions.copy()  # quicker than to make the matrices anew
    moves.data[absorbing[moves.indices]] = 0
    moves.eliminate_zeros()
    return replace(mdp, terminated=terminated, given=mdp.matrices._replace(transitions=moves))


def choices_of(mdp: MDP, gamma: float) -> Choices:
    """A discount is the same as a chance of 1 - gamma of ending at every step."""
    rows = np.flatnonzero(mdp.available)
    every = sparse.csr_array(mdp.transitions)  # the rows of missing actions are empty
    entries = gamma * every.data, every.indices, every.indptr[np.append(rows, -1)]
    moves = sparse.csr_array(entries, shape=(len(rows), mdp.n_states))
    ending = (1 - gamma) + gamma * mdp.ending.ravel()[rows]
    return Choices(rows // mdp.n_actions, moves, ending, mdp.rewards.ravel()[rows], rows)
