"""The backups that the tuned solvers use: compiled and on two cores where the model is large."""

import numpy as np

from planners.bellman import action_values
from planners.models import loops
from planners.models.mdp import MDP, Floats
from planners.solution import best_of


def quick_backup(mdp: MDP, values: Floats, gamma: float) -> Floats:
    matrix = vars(mdp).get("transitions")  # leaner than the outcomes, if it is at hand
    if not loops.is_large(mdp) or isinstance(matrix, np.ndarray) or not gamma:
        return action_values(mdp, values, gamma)
    from planners.certify.backup import backup_outcomes, backup_rows

    by_action = np.empty((mdp.n_actions, mdp.n_states))
    if matrix is None:
        loops.in_halves(backup_outcomes, mdp, gamma, values, by_action)
    else:
        rows = matrix.indptr.view(np.uint32), matrix.indices.view(np.uint32), matrix.data
        loops.in_halves(backup_rows, mdp, rows, mdp.rewards, gamma, values, by_action)
    return by_action.T


def plain_sweeps(mdp: MDP, values: Floats, gamma: float, count: int) -> Floats:
    """Sweeps of a small model with finite values, where every call to NumPy counts."""
    moves, rewards = gamma * mdp.transitions, mdp.rewards.ravel()
    for _ in range(count):
        values = best_of((rewards + moves @ values).reshape(mdp.shape))
    return values
