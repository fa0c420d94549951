"""The entropy bonus of a policy, and the soft maximum, which is the most that it can lead to."""

import numpy as np

from planners import checks
from planners.array_types import Floats
from planners.models.mdp import MAX_REWARD, MDP
from planners.models.policies import Rule


def state_temperatures(mdp: MDP, temperature: float) -> Floats:
    """The weight of entropy in each state, (states,). It is 0 where there is nothing to choose.

    Walls and terminal states get no bonus, so they stay worth 0.
    """
    if checks.positive(temperature, "temperature") > MAX_REWARD:
        raise ValueError(f"temperature is {temperature:g}; give one of at most {MAX_REWARD:g}")
    chooses = (mdp.by_state.counts > 1) & ~mdp.kinds.terminal
    return np.where(chooses, float(temperature), 0.0)


def entropy_bonus(rule: Rule, temperatures: Floats) -> Floats:
    """What a rule's entropy adds to the reward of each state: `-τ Σ π log π`, (states,)."""
    if rule.ndim == 1:
        return np.zeros(len(rule))
    logs = np.log(rule, where=rule > 0, out=np.zeros(rule.shape))
    bonus: Floats = -temperatures * np.einsum("sa,sa->s", rule, logs)
    return bonus


def soft_maximum(q: Floats, temperatures: Floats) -> tuple[Floats, Floats]:
    """The values `τ log Σ exp(Q / τ)`, and the policy `exp((Q - V) / τ)` that attains them.

    Args:
        q: (states, actions) action values, with -inf for an action that a state lacks.
        temperatures: From `state_temperatures`. At 0, the best actions are equally likely.

    Returns:
        The (states,) values and the (states, actions) probabilities.
    """
    weights = np.array(q.T, order="C")  # NumPy is much faster over long rows
    best = weights.max(axis=0)
    weights -= best  # now no exponent is above 0, so nothing overflows
    with np.errstate(over="ignore"):
        weights /= np.maximum(temperatures, np.finfo(float).smallest_subnormal)
    total = np.exp(weights, out=weights).sum(axis=0)
    weights /= total
    return best + temperatures * np.log(total), weights.T
