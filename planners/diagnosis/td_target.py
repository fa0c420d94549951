"""The target that a learner moves each value toward, and how each known mistake changes it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from planners.array_types import Floats
from planners.diagnosis.diagnosis import Cause
from planners.diagnosis.estimate import Estimate
from planners.models.policies import evenly, mean_under

MOST_EPSILON = 0.8  # targets that act at random more often than this are those of mean-for-max
EXACT = 1e-6  # misfits below this differ only by rounding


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
