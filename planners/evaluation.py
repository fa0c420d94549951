"""What a given policy earns, and where it spends its time. Both are computed, not sampled."""

from typing import Any

from planners import checks
from planners.adapters.agents import Reader
from planners.adapters.sources import Source, start_probabilities
from planners.array_types import Floats
from planners.engine.evaluation import (
    policy_values,
    policy_visits,
    policy_visits_within,
    values_within,
)
from planners.models.policies import entropy_bonus, state_temperatures


def evaluate(
    source: Source,
    policy: Any = None,
    gamma: float | None = None,
    horizon: int | None = None,
    *,
    probs: Any = None,
    q: Any = None,
    batched: bool = False,
    temperature: float | None = None,
) -> Floats:
    """The expected discounted return of a policy, from each state.

    It solves Bellman's equation for that policy::

        V(s) = Σ π(a | s) E[reward + gamma V(next)]

    Each value is within 1e-6, or within a billionth of its own size.

    Args:
        source: An env, a `P` table or an `MDP`.
        policy: The action in each state, as a table, a dict or a function of the observation.
        gamma: The discount. By default, the source's own.
        horizon: The number of steps to count. By default there is no limit.
        probs: In place of `policy`, the probability of each action.
        q: In place of `policy`, the value of each action. It is followed greedily.
        batched: Whether a function takes an array of observations.
        temperature: If given, each step also earns this times the entropy of the policy's action.

    Returns:
        (states,) values. At gamma 1, a state is worth -inf if from there the policy may never
        terminate and keeps paying costs. It is worth inf if the policy keeps earning instead.

    Raises:
        ValueError: If the policy has no valid action for some state.
        ModelError: If gamma is 1 and the total has no limit, as with rewards of +1, -1, +1, ...
        NotConverged: If rounding could put a value further off than is promised above.

    Example:
        >>> import gymnasium as gym, numpy as np, gridworld_env, planners
        >>> env = gym.make("BellmanGrid-v0", world="corners")
        >>> planners.evaluate(env, probs=np.full((16, 4), 0.25))[:4].round(6).tolist()
        [0.0, -14.0, -20.0, -22.0]
    """
    reader = Reader(source, batched)
    mdp, reader.starts = reader.mdp, None  # every state gets a value
    gamma, horizon, temperatures = mdp.discount(gamma), _checked(horizon), None
    if temperature is not None:
        temperatures = state_temperatures(mdp, temperature)
        reader.choices = ~mdp.kinds.terminal  # the entropy of the step from an exit counts too
    rules = reader.policy(policy, probs, q, horizon or None)
    if (steps := rules.horizon(horizon)) is not None:
        return values_within(mdp, rules, gamma, steps, temperatures)
    bonus = 0.0 if temperatures is None else entropy_bonus(rules.rule(0), temperatures)
    return policy_values(mdp, rules.rule(0), gamma, bonus)


def occupancy(
    source: Source,
    policy: Any = None,
    gamma: float = 1.0,
    horizon: int | None = None,
    start: object = None,
    *,
    probs: Any = None,
    q: Any = None,
    batched: bool = False,
) -> Floats:
    """The expected number of steps that a policy takes from each state, in one episode.

    It solves the equation of flows::

        visits(next) = start(next) + gamma Σ visits(s) P(next | s, policy)

    Each number is within 1e-6, or within a billionth of its own size.

    Args:
        source: An env, a `P` table or an `MDP`.
        policy: The agent, as for `evaluate`.
        gamma: The discount on later visits. By default there is none, whatever the source's is.
        horizon: The number of steps to count. By default there is no limit.
        start: A state, a `(row, col)` or a dict of probabilities. By default, the source's starts.
        probs: In place of `policy`, the probability of each action.
        q: In place of `policy`, the value of each action. It is followed greedily.
        batched: Whether a function takes an array of observations.

    Returns:
        (states,) visits. At gamma 1 they are inf where the policy may stay for ever.

    Raises:
        ValueError: If there is no start, or the policy has no valid action for a state it visits.
        NotConverged: If the visits are too many to compute.

    Example:
        >>> import gymnasium as gym, gridworld_env, planners
        >>> env = gym.make("BellmanGrid-v0", world="S.G", slip={"stay": 0.5})
        >>> planners.occupancy(env, [2, 2, 2]).round(6).tolist()
        [2.0, 2.0, 0.0]
    """
    reader = Reader(source, batched)
    starts = reader.starts = start_probabilities(reader.mdp, start)
    gamma, horizon = checks.fraction(gamma, "gamma"), _checked(horizon)
    rules = reader.policy(policy, probs, q, horizon or None)
    if (steps := rules.horizon(horizon)) is not None:
        return policy_visits_within(reader.mdp, rules, gamma, starts, steps)
    return policy_visits(reader.mdp, rules.rule(0), gamma, starts)


def _checked(horizon: int | None) -> int | None:
    return None if horizon is None else checks.count(horizon, "horizon", 0)
