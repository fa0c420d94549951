"""What a training log would show of a policy's episodes, worked out exactly."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from planners.adapters.agents import Reader
from planners.adapters.sources import start_probabilities
from planners.array_types import Floats
from planners.engine.evaluation import (
    policy_values,
    policy_visits,
    policy_visits_within,
    state_distributions,
)
from planners.models.mdp import MDP
from planners.models.policies import Policy, Rule, row_mean
from planners.solution import mean_over


class EpisodeStatistics(NamedTuple):
    """Means over the starts, for episodes that are truncated after `limit` steps."""

    undiscounted_return: float
    p_goal: float | None  # None, like `p_pit`, if the model marks no goal
    p_pit: float | None
    p_timeout: float  # with no limit, the probability of never terminating
    visits: Floats
    limit: int | None

    @property
    def mean_steps(self) -> float:
        """The expected length of an episode."""
        return float(self.visits.sum())

    @property
    def odds(self) -> str:
        """How episodes end, in words."""
        odds = {"goal": self.p_goal, "pit": self.p_pit, "timeout": self.p_timeout}
        return ", ".join(f"{name} {p:z.1%}" for name, p in odds.items() if p is not None)


def episode_statistics(mdp: MDP, policy: Any, limit: int | None = None) -> EpisodeStatistics:
    """`statistics_of`, for a policy in any of the forms that `evaluate` takes."""
    return statistics_of(mdp, Reader(mdp).policy(policy), start_probabilities(mdp), limit)


def statistics_of(mdp: MDP, rules: Policy, starts: Floats, limit: int | None) -> EpisodeStatistics:
    """How the episodes of a policy go, from these (states,) probabilities of starting."""
    limit = rules.horizon(limit)
    stretches: Iterable[tuple[Rule, Floats]]  # each rule, with the visits that are made under it
    if rules.timed:
        stretches = zip(rules.rules[:limit], state_distributions(mdp, rules, starts), strict=False)
    elif limit is None:
        stretches = [(rules.rule(0), policy_visits(mdp, rules.rule(0), 1.0, starts))]
    else:
        stretches = [(rules.rule(0), policy_visits_within(mdp, rules, 1.0, starts, limit))]
    per_row = mdp.row_rewards, mdp.row_termination, mdp.row_totals(mdp.prob * mdp.wins)
    visits, totals = np.zeros(mdp.n_states), np.zeros(len(per_row))
    for rule, here in stretches:
        visits += here
        finite = np.where(here < np.inf, here, 0.0)
        totals += [mean_over(finite, row_mean(rule, mdp, numbers)) for numbers in per_row]
    paid = float(totals[0])
    if limit is None:
        paid = mean_over(starts, policy_values(mdp, rules.rule(0), 1.0, needed=starts > 0))
    ended, won = totals[1:].clip(0, 1).tolist()
    if mdp.goal is None:
        return EpisodeStatistics(paid, None, None, 1 - ended, visits, limit)
    return EpisodeStatistics(paid, won, max(ended - won, 0.0), 1 - ended, visits, limit)
