"""A learned table, the target that it moved toward, and how each known mistake changes that."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from planners.array_types import Floats
from planners.bellman import q_table
from planners.diagnosis.agent import Agent
from planners.diagnosis.diagnosis import KINDS, Cause
from planners.diagnosis.task import Task
from planners.engine.chains import visits_within
from planners.engine.evaluation import policy_values, policy_visits, start_value
from planners.models.policies import evenly, mean_under, moves_under, soft_maximum
from planners.ties import best_actions

CLOSE = 0.15  # of the size of a state's returns: the error allowed in the entry that is tried most
USUAL_EPSILON = 0.1  # how an agent that gives only its values is assumed to explore
RARE = 0.03  # of the most visited state's visits: too few for a value to have converged
EXPLORED = 0.1  # of the most tries of any entry: an entry with fewer may still be on its way
LONGEST_LIMIT = 10_000  # steps; a longer time limit truncates too few steps to change a value
FADING = 0.99  # the discount on visits and variances that might otherwise be infinite
MOST_EPSILON = 0.8  # targets that act at random more often than this are those of mean-for-max
EXACT = 1e-6  # misfits below this differ only by rounding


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
        self.q = self.table if self.is_q else q_table(self.mdp, self.values, self.task.gamma)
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


@dataclass(frozen=True, eq=False)
class TDTarget:
    """The expected target of the learner's own values. Every array has one entry for each state::

        target = reward + bonus + gamma * (kept * next_value + at_truncation + other_value)

    In correct code `kept` is 1 and `at_truncation` is 0. With a mistake at the time limit, `kept`
    is the fraction of steps that are not truncated, and the others bootstrap from
    `value_at_truncation`.

    A learner that has converged has values that equal its targets, whether or not it has a bug.

    Attributes:
        estimate: The learner's table.
        reward: The expected reward.
        bonus: The entropy bonus.
        gamma: The discount.
        next_value: The expected value of the next state, where a terminated step counts as 0.
        exploration: What a random next action would add to `next_value`, if correct code may
            take one now and then, as SARSA does.
        value_at_truncation: If given, it replaces the next state's value on a truncated step.
        other_value: Anything else that is bootstrapped from. In correct code it is 0.
    """

    estimate: Estimate
    reward: Floats
    bonus: Floats
    gamma: float
    next_value: Floats
    exploration: Floats
    value_at_truncation: float | None = None
    other_value: Floats | float = 0.0

    @classmethod
    def correct(cls, estimate: Estimate) -> Self:
        """The target of correct code."""
        policy, exploration = estimate.policy, np.zeros(len(estimate.values))
        if estimate.agent.may_explore and estimate.can_be_fitted:
            at_random = mean_under(evenly(estimate.mdp.available), estimate.q)
            exploration = estimate.moves @ (at_random - mean_under(policy, estimate.q))
        return cls(
            estimate,
            reward=mean_under(policy, estimate.mdp.rewards),
            bonus=estimate.acting.bonus,
            gamma=estimate.task.gamma,
            next_value=estimate.moves @ estimate.values,
            exploration=exploration,
        )

    def bootstrapping(self, next_value: Floats) -> Self:
        """The same target with another next value, which does not depend on exploration."""
        return replace(self, next_value=next_value, exploration=0 * self.exploration)

    @cached_property
    def kept(self) -> Floats | float:
        """The fraction of each state's steps that bootstrap from `next_value`."""
        return 1.0 if self.value_at_truncation is None else 1 - self.estimate.truncated

    @cached_property
    def bootstrapped(self) -> Floats:
        """All that gamma multiplies."""
        replaced = (1 - self.kept) * self.estimate.continuing
        at_truncation = replaced * (self.value_at_truncation or 0.0)
        return self.kept * self.next_value + at_truncation + self.other_value

    @cached_property
    def targets(self) -> Floats:
        """The target of each state."""
        return self.reward + self.bonus + self.gamma * self.bootstrapped

    @cached_property
    def epsilon(self) -> float:
        """The exploration in the targets that brings them closest to the learner's values."""
        return _fitted_epsilon(self.gaps, self._exploring)

    @cached_property
    def misfit(self) -> float:
        """The relative root mean square gap between the learner's values and these targets."""
        return float(np.hypot(np.linalg.norm(self.gaps - self.epsilon * self._exploring), EXACT))

    @cached_property
    def errors(self) -> Floats:
        """Each state's gap between value and target, relative to its size; 0 if seldom visited."""
        estimate = self.estimate
        sizes = np.maximum(estimate.sizes, np.abs(estimate.values))
        errors = np.zeros(len(sizes))
        errors[estimate.often] = (np.abs(estimate.values - self.targets) / sizes)[estimate.often]
        return errors

    def best_change(self, term: Floats) -> float:
        """The multiple of `term` that, added to the targets, brings them closest to the values."""
        term = self.estimate.weighted(term)
        # Epsilon is fitted first, to the parts that no multiple of the term can account for.
        rest = (part - multiple(part, term) * term for part in (self.gaps, self._exploring))
        return float(multiple(self.gaps - _fitted_epsilon(*rest) * self._exploring, term))

    @cached_property
    def gaps(self) -> Floats:
        """The weighted gap between value and target, in each state that is often visited."""
        return self.estimate.weighted(self.estimate.values - self.targets)

    @cached_property
    def _exploring(self) -> Floats:
        return self.estimate.weighted(self.gamma * self.kept * self.exploration)


def multiple(gaps: Floats, term: Floats) -> Any:
    """The multiple of `term` that is closest to `gaps` by least squares, for each column."""
    return (gaps * term).sum(axis=0) / ((term * term).sum(axis=0) + EXACT**4)


def _fitted_epsilon(gaps: Floats, exploring: Floats) -> float:
    return min(max(float(multiple(gaps, exploring)), 0.0), MOST_EPSILON)


Forms = Iterator[tuple[Cause, TDTarget]]  # each mistake, with the target of such code


def at_the_time_limit(target: TDTarget) -> Forms:
    """The mistakes that may be found together with any of `elsewhere`."""
    if target.estimate.truncated.any():
        yield Cause("truncation-as-termination"), replace(target, value_at_truncation=0.0)
        restart = target.estimate.start_value
        yield Cause("bootstrap-from-reset"), replace(target, value_at_truncation=restart)


def elsewhere(target: TDTarget) -> Forms:
    """Each other mistake. A free number, such as a factor on the rewards, is fitted."""
    yield from _at_termination(target)
    yield from _in_the_next_value(target)
    yield from _in_the_reward(target)


def _at_termination(target: TDTarget) -> Forms:
    estimate, name = target.estimate, "terminated-ignored"
    yield Cause(name, "so the last step bootstraps from the terminal state"), _past_the_end(target)
    restarting = replace(target, other_value=(1 - estimate.continuing) * estimate.start_value)
    yield Cause(name, "so the last step bootstraps from the next start"), restarting
    for also_kept in (0.0, estimate.truncated):  # `done` may include truncation
        inverted = target.bootstrapping(also_kept * target.next_value)
        yield Cause("done-mask-inverted"), _past_the_end(inverted)
    yield Cause("reset-step-stored"), _with_reset_steps(target)


def _in_the_next_value(target: TDTarget) -> Forms:
    estimate, available = target.estimate, target.estimate.mdp.available
    # Each value grows from its own reward to 1 / (1 - gamma) times that. Bootstrapping from the
    # learned value would not do here: with a gamma near 1, every table is close to such targets.
    most = 1 / (1 - target.gamma) if target.gamma < 1 else np.inf
    own_reward = target.reward + target.bonus
    yield Cause("target-from-same-state"), _from_a_multiple(target, own_reward, min(2, most), most)
    small = 0.25 * np.median(estimate.sizes)  # a new network gives about this everywhere, or less
    yield Cause("target-frozen"), _from_a_multiple(target, 1.0, -small, small)
    if estimate.agent.is_greedy:
        top = estimate.values[estimate.often].max()
        yield Cause("max-over-batch"), _from_a_multiple(target, 1.0, *sorted([top / 2, top]))
        worst = estimate.q.min(axis=1, where=available, initial=np.inf)
        yield Cause("min-for-max"), target.bootstrapping(estimate.moves @ worst)
        mean = mean_under(evenly(available), estimate.q)
        yield Cause("mean-for-max"), target.bootstrapping(estimate.moves @ mean)


def _in_the_reward(target: TDTarget) -> Forms:
    """Mistakes in the reward, the discount, the entropy and the loss."""
    estimate, rewards = target.estimate, target.estimate.mdp.reward
    factor = 1 + target.best_change(target.reward)
    in_all = float(f"{factor * estimate.task.reward_scale:.2g}")
    scaled = replace(target, reward=factor * target.reward)
    yield Cause("reward-scaled", f"by a factor of {in_all:g}"), scaled
    if np.abs(rewards).max() > 1:
        clipped = replace(target, reward=estimate.mean_outcome(rewards.clip(-1, 1)))
        yield Cause("reward-clipped", "to [-1, 1]"), clipped
    gamma = float(np.clip(target.gamma + target.best_change(target.bootstrapped), 0, 1))
    words = f"as if gamma were {round(gamma, 2):g}"
    yield Cause("wrong-gamma", words), replace(target, gamma=gamma)
    if temperature := estimate.task.temperature:
        # A critic of actions leaves out its own step's bonus, so only the next one can be wrong.
        later = target.gamma * target.kept * (estimate.moves @ target.bonus)
        term = later if estimate.agent.has_q else target.bonus
        change = target.best_change(term)
        words = f"as if the temperature were {temperature * round(1 + change, 1):z.2g}"
        yield Cause("wrong-temperature", words), replace(target, bonus=target.bonus + change * term)
    # Every target becomes the mean of the batch, which depends on how the data were collected.
    ones = np.ones(len(target.reward))
    nothing = replace(target, reward=0 * ones, gamma=0.0)
    yield Cause("loss-broadcast"), replace(nothing, reward=nothing.best_change(ones) * ones)
    if not estimate.agent.has_q:  # V = return - V, so each value is half of its λ-return
        halved = replace(target, reward=target.reward / 2, next_value=target.next_value / 2)
        yield Cause("advantages-as-returns"), _with_a_trace(halved, halved.next_value)


def _with_reset_steps(target: TDTarget) -> TDTarget:
    """The target in which an episode's last observation also leads to the next start."""
    estimate, mdp, start = target.estimate, target.estimate.mdp, target.estimate.start_value
    states = mdp.rows // mdp.n_actions
    flows = estimate.visits[states] * estimate.behaviour.ravel()[mdp.rows] * mdp.prob
    last_flows = flows * np.where(mdp.terminated, 1.0, estimate.truncated[states])
    resets = np.bincount(mdp.next_state, last_flows, mdp.n_states)
    # The fraction of each state's samples that are real steps. The others have no reward.
    real = np.ones(len(resets))
    np.divide(estimate.visits, estimate.visits + resets, out=real, where=estimate.visits > 0)
    mixed = replace(target, reward=real * target.reward, next_value=real * target.next_value)
    mixed = replace(mixed, other_value=(1 - real) * start)
    # A λ-return follows the real steps, so it sees each next value without the reset steps.
    real_values = (estimate.values - (1 - real) * target.gamma * start) / real
    return _with_a_trace(mixed, real * (estimate.moves @ (real_values - estimate.values)))


def _with_a_trace(target: TDTarget, change: Floats) -> TDTarget:
    """Add λ times `change` to the next value within an episode, with the λ that fits best."""
    change = (1 - target.estimate.truncated) * change
    lam = np.clip(target.best_change(target.gamma * change), 0, 1)
    return replace(target, other_value=target.other_value + lam * change)


def _past_the_end(target: TDTarget) -> TDTarget:
    """The target in which a terminated step bootstraps from the state that it leads to.

    A value that bootstraps from itself grows for a long time, so its latest target used a smaller
    value than today's. That is assumed to be at least nine tenths of today's.
    """
    estimate, mdp = target.estimate, target.estimate.mdp
    terminal = estimate.mean_outcome(estimate.values[mdp.next_state] * mdp.terminated)
    fraction = np.clip(target.best_change(target.gamma * terminal), 0.9, 1)
    return replace(target, other_value=fraction * terminal)


def _from_a_multiple(target: TDTarget, of: Floats | float, least: float, most: float) -> TDTarget:
    """The target in which the next value is the multiple `of` something that fits best."""
    unit = of * target.estimate.continuing
    bare = target.bootstrapping(0 * unit)
    factor = np.clip(bare.best_change(bare.gamma * bare.kept * unit), least, most)
    return target.bootstrapping(factor * unit)
