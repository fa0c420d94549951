"""The proofs that values are near the soft optimum.

Like the ordinary backup, the soft backup is monotone, and is a contraction by gamma. So the error
is at most the largest change in one backup, over 1 - gamma. Also, any function that the backup
lowers lies above the optimum, and any function that it raises lies below. The second fact gives
each state a bound of its own.

Both read the model's own outcomes, and no derived model.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from planners.array_types import ROUNDING, Floats
from planners.bellman import q_table
from planners.models.mdp import MDP
from planners.models.policies import soft_maximum


def contraction_bound(mdp: MDP, gamma: float, temperatures: Floats, values: Floats) -> float:
    """One bound on the error of every value, from one soft backup."""
    backed_up = soft_maximum(q_table(mdp, values, gamma), temperatures)[0]
    rounding = backup_rounding(mdp) * (np.abs(values).max() + temperatures.max())
    return float(np.abs(backed_up - values).max() + rounding) / (1 - gamma)


def backup_rounding(mdp: MDP) -> float:
    """The rounding of one soft backup, relative to the size of the values plus the temperature."""
    return (2 * mdp.longest_row + 4 * mdp.n_actions + 8) * ROUNDING


def logarithm_rounding(mdp: MDP, temperatures: Floats, probs: Floats) -> Floats:
    """(states,): the rounding of `τ log Σ`. There is none where only one term is above 0."""
    return np.where(np.count_nonzero(probs, axis=1) > 1, backup_rounding(mdp) * temperatures, 0.0)


@dataclass(frozen=True, eq=False)
class Advantages:
    """`Q - V` for some values V. With these as its rewards, a model's optimum is `V* - V`.

    That difference is small, so it can be checked far more finely than the values themselves.
    """

    mdp: MDP
    gamma: float
    temperatures: Floats
    table: Floats  # (states, actions); -inf where a state lacks the action
    rounding: Floats  # a bound on the error of each entry, and of a soft maximum near 0

    @classmethod
    def of(cls, mdp: MDP, gamma: float, temperatures: Floats, values: Floats) -> Self:
        advantages, errors = _advantages(mdp, gamma, values)
        table = mdp.table(advantages, -np.inf)
        of_logarithm = logarithm_rounding(mdp, temperatures, soft_maximum(table, temperatures)[1])
        rounding = mdp.table(errors, 0.0) + of_logarithm[:, None]
        return cls(mdp, gamma, temperatures, table, rounding)

    def is_upper_bound(self, margin: Floats) -> bool:
        """Whether `V + margin` is proven to be at least the optimum in every state."""
        return bool((self._backup(margin, +1)[0] <= 0).all())

    def policy_earning(self, margin: Floats) -> Floats | None:
        """A policy that is proven to earn at least `V + margin` in every state, or None."""
        change, probs = self._backup(margin, -1)
        return probs if (change >= 0).all() else None

    def _backup(self, margin: Floats, side: int) -> tuple[Floats, Floats]:
        """How one backup changes `V + margin`, with all rounding counted up (+1) or down (-1)."""
        mdp, sizes = self.mdp, np.abs(margin)
        rounding = self.rounding + backup_rounding(mdp) * (mdp.expected(sizes) + sizes[:, None])
        rise = self.gamma * mdp.expected(margin) - margin[:, None]
        return soft_maximum(self.table + (rise + side * rounding), self.temperatures)


def _advantages(mdp: MDP, gamma: float, values: Floats) -> tuple[Floats, Floats]:
    """`Q - V` for each row, and a bound on its rounding, from the model's own outcomes.

    No row is simplified. A free self-loop may stand for a stop under a max, but here it earns
    entropy. The sum is of differences of values, so it rounds little where they are nearly equal.
    """
    here = values[mdp.row_states]
    later = np.where(mdp.terminated, 0.0, values[mdp.next_state])
    rises = gamma * mdp.prob * (later - here.repeat(mdp.row_lengths))
    lost = (1 - gamma) * here
    size = np.abs(mdp.row_rewards) + np.abs(lost) + mdp.row_totals(np.abs(rises))
    rounding = (2 * mdp.row_lengths + 8) * ROUNDING * size
    return mdp.row_rewards - lost + mdp.row_totals(rises), rounding
