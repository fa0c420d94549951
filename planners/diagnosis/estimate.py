"""A learned table, with the weights by which its distance from anything else is measured."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from planners.array_types import Floats
from planners.bellman import action_values
from planners.diagnosis.agent import Agent
from planners.diagnosis.diagnosis import KINDS
from planners.diagnosis.task import Task
from planners.engine.evaluation import policy_values, policy_visits, start_value
from planners.engine.visits import visits_within
from planners.models.entropy import soft_maximum
from planners.models.policies import evenly, mean_under, moves_under
from planners.ties import best_actions

CLOSE = 0.15  # of the size of a state's returns: the error allowed in the entry that is tried most
USUAL_EPSILON = 0.1  # how an agent that gives only its values is assumed to explore
RARE = 0.03  # of the most visited state's visits: too few for a value to have converged
EXPLORED = 0.1  # of the most tries of any entry: an entry with fewer may still be on its way
LONGEST_LIMIT = 10_000  # steps; a longer time limit truncates too few steps to change a value
FADING = 0.99  # the discount on visits and variances that might otherwise be infinite


class Estimate:
    """An agent's table. A NaN in it is an entry that is still at zero.

    Attributes:
        acting: The task of evaluating the policy that the table is for. For values with no
            policy, that is the optimal one.
        table: The table, with zeros for NaN.
        values: Each state's value according to the table, with any entropy bonus.
        behaviour: The (states, actions) probabilities with which the agent collects its data.
        visits: The visits to each state in one episode.
        truncated: The fraction of each state's visits on which the time limit falls.
        often: The states that are visited often enough to have been learned.
        sizes: The size of each state's returns, by which its errors are divided.
        q: The table's Q, or else one backup of its values.
        moves: The (states, states) probabilities of each next state, on steps that go on.
        continuing: The probability that a step from each state does not terminate.
        start_value: The mean of `values` over the starts.
        kinds: The states whose steps are nearly all of one kind. On the probe, every state is one.
        degrees_of_freedom: The number of distinct values, less the one that a fit uses up. Equal
            values, such as zeros, count once, and a rarely visited one counts for less.
        can_be_fitted: Whether a close fit means anything. Some mistake fits any two values.
    """

    def __init__(self, agent: Agent, table: Floats, time_limit: int | None) -> None:
        self.agent, self.task, self.mdp = agent, agent.task, agent.task.mdp
        self.acting = agent.actor or replace(self.task, policy=_best_policy(self.task))
        assert self.acting.policy is not None
        self.policy = self.acting.policy
        self.is_q = table.ndim == 2
        self.table = self.values = np.where(np.isnan(table), 0.0, table)
        if self.is_q:
            self.values = mean_under(self.policy, self.table) + self.acting.bonus
        self.q = self.table if self.is_q else action_values(self.mdp, self.values, self.task.gamma)
        self.start_value = start_value(self.mdp, self.values)

        self.behaviour = self.exploring(USUAL_EPSILON) if self.task.policy is None else self.policy
        self.visits, self.truncated = self._count_visits(time_limit)
        self.moves = sparse.csr_array(moves_under(self.policy, self.mdp))
        self.continuing: Floats = self.moves.sum(axis=1)
        cut_off = self.continuing * self.truncated
        fractions = self.continuing - cut_off, 1 - self.continuing, cut_off
        self.kinds = {kind: each > 0.99 for kind, each in zip(KINDS, fractions, strict=True)}

        self.often = np.flatnonzero(self.visits > RARE * self.visits.max())
        self.sizes = self._return_sizes()
        shares = self.visits[self.often] / self.visits[self.often].sum()
        self._weights = np.sqrt(shares) / self.sizes[self.often]
        relative = self.values[self.often] / np.median(self.sizes[self.often])
        _, groups = np.unique(relative.round(2), return_inverse=True)
        self.degrees_of_freedom = float(1 / np.sum(np.bincount(groups, shares) ** 2)) - 1
        self.can_be_fitted = self.degrees_of_freedom >= 1.5

    def exploring(self, epsilon: float) -> Floats:
        """The policy that acts at random with probability `epsilon`."""
        return (1 - epsilon) * self.policy + epsilon * evenly(self.mdp.available)

    def mean_outcome(self, per_outcome: Floats) -> Floats:
        """Each state's expectation of a number that is given for each outcome of the model."""
        return mean_under(self.policy, self.mdp.row_sums(self.mdp.prob * per_outcome))

    def weighted(self, gaps: Floats) -> Floats:
        """(states, ...) gaps, scaled so that their norm is a relative root mean square."""
        return np.asarray((gaps[self.often].T * self._weights).T)

    def right_table(self, epsilon: float) -> Floats:
        """What the table should be, if its targets follow a policy that explores this much.

        A critic of continuous actions blurs nearby actions, so its own step explores too.
        """
        task = replace(self.acting, policy=self.exploring(epsilon)) if epsilon else self.task
        return task.answer.like(self.table)

    def errors(self, right: Floats, allowed: Floats | float) -> Floats:
        """The error of each entry, as a multiple of what is `allowed` in the entry tried most.

        As with a sample mean, an entry that is tried a quarter as often may be twice as far off.
        """
        tries = self.visits[:, None] * self.behaviour if self.is_q else self.visits
        tries = tries / tries.max()
        judged = (tries > 0) & np.isfinite(right)
        gaps = np.subtract(self.table, right, out=np.zeros(right.shape), where=judged)
        on_its_way = (tries < EXPLORED) & (np.sign(gaps) * np.sign(self.table) <= 0)
        on_its_way &= np.abs(self.table) <= np.abs(right)
        errors: Floats = np.where(on_its_way, 0.0, np.abs(gaps) * np.sqrt(tries) / allowed)
        return errors

    def _count_visits(self, time_limit: int | None) -> tuple[Floats, Floats]:
        mdp, starts = self.mdp, self.mdp.starts
        assert starts is not None
        truncated = np.zeros(mdp.n_states)
        if time_limit is None or time_limit > LONGEST_LIMIT:
            visits = policy_visits(mdp, self.behaviour, FADING, starts)
        else:
            in_time, last = visits_within(moves_under(self.behaviour, mdp), starts, time_limit - 1)
            visits = in_time + last
            np.divide(last, visits, out=truncated, where=visits > 0)
        visits = visits * (np.isfinite(self.task.answer.values) & ~mdp.kinds.terminal)
        if not visits.any():
            raise ValueError(
                "wherever the agent goes, its episode may never end, so there is no finite value "
                "to learn; train and diagnose with a gamma under 1"
            )
        return visits, truncated

    def _return_sizes(self) -> Floats:
        """The root mean square of each state's return, or the median of these if that is more.

        A learner averages returns, so its noise follows their size. The median gives a scale to
        states that are worth nearly 0, and a huge value in one state does not change it.
        """
        task, mdp = self.task, self.mdp
        values = np.nan_to_num(task.answer.values, posinf=0.0, neginf=0.0)
        states = mdp.rows // mdp.n_actions
        targets = mdp.reward + task.gamma * values[mdp.next_state] * ~mdp.terminated
        # The variance of the return solves Bellman's equation, with squared TD errors as rewards.
        squared_errors = (targets + task.bonus[states] - values[states]) ** 2
        policy = _best_policy(task) if task.policy is None else task.policy
        discount = min(task.gamma, FADING) ** 2
        variances = policy_values(replace(mdp, reward=squared_errors), policy, discount)
        sizes = np.sqrt(values**2 + variances.clip(0))
        positive = sizes[self.often][sizes[self.often] > 0]
        return np.asarray(np.maximum(sizes, np.median(positive) if positive.size else 1.0))


def _best_policy(optimum: Task) -> Floats:
    answer = optimum.answer
    if optimum.temperature is not None:
        return soft_maximum(answer.q, optimum.temperatures)[1]
    return evenly(best_actions(answer.q, answer.errors_like(answer.values), optimum.mdp.available))
