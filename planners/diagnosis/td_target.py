"""The target that a learner moves each value toward, in a form that a mistake can change."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from planners.array_types import Floats
from planners.diagnosis.agent import evenly
from planners.diagnosis.catalogue import TERMINATED_IGNORED, WRONG_GAMMA, Catalogue
from planners.diagnosis.estimate import Estimate
from planners.engine.evaluation import start_value
from planners.models.policies import mean_under

MOST_EPSILON = 0.8  # targets that act at random more often than this are those of mean-for-max
EXACT = 1e-6  # misfits below this differ only by rounding


class Misfit(NamedTuple):
    """The relative root mean square gap between a learner's values and its targets."""

    size: float
    epsilon: float  # the exploration in the targets that makes the gap least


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
    def misfit(self) -> Misfit:
        """How far the learner's values are from these targets."""
        epsilon = _fitted_epsilon(self._gaps, self._exploring)
        gaps = self._gaps - epsilon * self._exploring
        return Misfit(float(np.sqrt(gaps @ gaps + EXACT**2)), epsilon)

    def best_change(self, term: Floats) -> float:
        """The multiple of `term` that, added to the targets, brings them closest to the values."""
        term = self.estimate.weighted(term)
        # Epsilon is fitted first, to the parts that no multiple of the term can account for.
        rest = (part - _multiple(part, term) * term for part in (self._gaps, self._exploring))
        return _multiple(self._gaps - _fitted_epsilon(*rest) * self._exploring, term)

    @cached_property
    def _gaps(self) -> Floats:
        return self.estimate.weighted(self.estimate.values - self.targets)

    @cached_property
    def _exploring(self) -> Floats:
        return self.estimate.weighted(self.gamma * self.kept * self.exploration)


def _multiple(gaps: Floats, term: Floats) -> float:
    """The multiple of `term` that is closest to `gaps`, by least squares."""
    return float(gaps @ term / (term @ term + EXACT**4))


def _fitted_epsilon(gaps: Floats, exploring: Floats) -> float:
    return min(max(_multiple(gaps, exploring), 0.0), MOST_EPSILON)


Forms = Iterator[tuple[str, TDTarget]]  # words that say which form it is, and its target
MISTAKES: Catalogue[[TDTarget], TDTarget] = Catalogue()
# One of these may be found together with any other mistake.
AT_THE_TIME_LIMIT = ("truncation-as-termination", "bootstrap-from-reset")
# Correct code begins with the values of these: one constant, or one backup of a constant.
LIKE_A_START = ("loss-broadcast", "target-frozen", "max-over-batch")
# These can make every value smaller, as unfinished training does.
MAY_SHRINK = ("wrong-gamma", "reward-scaled", "advantages-as-returns")
# These come as close to correct code as their free number allows.
BY_DEGREE = ("wrong-gamma", "reward-scaled", "wrong-temperature")


# Where an episode ends.


@MISTAKES.add(
    "truncation-as-termination",
    "bootstrapping stops at the time limit, as if the episode had ended",
    "mask the next value with terminated alone, not with terminated or truncated",
)
def _truncation_as_termination(target: TDTarget) -> Forms:
    if target.estimate.truncated.any():
        # A truncated step bootstraps from 0, as a terminated step does.
        yield "", replace(target, value_at_truncation=0.0)


@MISTAKES.add(
    "bootstrap-from-reset",
    "the next episode's first observation is taken as a truncated step's successor",
    "store the observation from before the reset, which a vector env keeps in info['final_obs']",
)
def _bootstrap_from_reset(target: TDTarget) -> Forms:
    if target.estimate.truncated.any():
        yield "", replace(target, value_at_truncation=_start_value(target))


@MISTAKES.add(*TERMINATED_IGNORED)
def _terminated_ignored(target: TDTarget) -> Forms:
    restart = (1 - target.estimate.continuing) * _start_value(target)
    yield "so the last step bootstraps from the terminal state", _past_termination(target)
    yield "so the last step bootstraps from the next start", replace(target, other_value=restart)


@MISTAKES.add(
    "done-mask-inverted",
    "the next value is kept where the episode ends, and dropped where it goes on",
    "multiply the next value by (1 - terminated), not by terminated",
)
def _done_mask_inverted(target: TDTarget) -> Forms:
    for also_kept in (0.0, target.estimate.truncated):  # `done` may include truncation
        yield "", _past_termination(target.bootstrapping(also_kept * target.next_value))


@MISTAKES.add(
    "reset-step-stored",
    "the step on which a vector env resets is stored, so an episode's last observation leads to "
    "the next start",
    "skip the step after an episode ends, or make the vector env with autoreset_mode='SameStep' "
    "and bootstrap from info['final_obs']",
)
def _reset_step_stored(target: TDTarget) -> Forms:
    estimate, mdp, start = target.estimate, target.estimate.mdp, _start_value(target)
    states = mdp.rows // mdp.n_actions
    flows = estimate.visits[states] * estimate.behaviour.ravel()[mdp.rows] * mdp.prob
    last_flows = flows * np.where(mdp.terminated, 1.0, estimate.truncated[states])
    resets = np.bincount(mdp.next_state, last_flows, mdp.n_states)
    # The fraction of each state's samples that are real steps. The others have no reward.
    real = np.divide(
        estimate.visits, estimate.visits + resets, np.ones(len(resets)), where=estimate.visits > 0
    )
    mixed = replace(
        target,
        reward=real * target.reward,
        next_value=real * target.next_value,
        other_value=(1 - real) * start,
    )
    # A λ-return follows the real steps, so it sees each next value without the reset steps.
    real_values = (estimate.values - (1 - real) * target.gamma * start) / real
    yield "", _with_a_trace(mixed, real * (estimate.moves @ (real_values - estimate.values)))


def _with_a_trace(target: TDTarget, change: Floats) -> TDTarget:
    """Add λ times `change` to the next value within an episode, with the λ that fits best."""
    change = (1 - target.estimate.truncated) * change
    lam = np.clip(target.best_change(target.gamma * change), 0, 1)
    return replace(target, other_value=target.other_value + lam * change)


def _start_value(target: TDTarget) -> float:
    return start_value(target.estimate.mdp, target.estimate.values)


def _past_termination(target: TDTarget) -> TDTarget:
    """The target in which a terminated step bootstraps from the state that it leads to.

    A value that bootstraps from itself grows for a long time, so its latest target used a smaller
    value than today's. That is assumed to be at least half of today's.
    """
    estimate, mdp = target.estimate, target.estimate.mdp
    terminal = estimate.mean_outcome(estimate.values[mdp.next_state] * mdp.terminated)
    fraction = np.clip(target.best_change(target.gamma * terminal), 0.5, 1)
    return replace(target, other_value=fraction * terminal)


# The value that is bootstrapped from.


@MISTAKES.add(
    "target-from-same-state",
    "the target uses the value of the same state",
    "compute the target from the next observation, and store a copy of each observation",
)
def _target_from_same_state(target: TDTarget) -> Forms:
    # Each value grows from its own reward to 1 / (1 - gamma) times that. Bootstrapping from the
    # learned value would not do here: with a gamma near 1, every table is close to such targets.
    most = 1 / (1 - target.gamma) if target.gamma < 1 else np.inf
    yield "", _bootstrapping_a_multiple(target, target.reward + target.bonus, min(2, most), most)


@MISTAKES.add(
    "target-frozen",
    "the targets bootstrap from values that never change",
    "copy the weights into the target network, at an interval much shorter than the run",
)
def _target_frozen(target: TDTarget) -> Forms:
    # A new network gives nearly the same small number everywhere.
    small = 0.25 * np.median(target.estimate.sizes)
    yield "", _bootstrapping_a_multiple(target, 1.0, -small, small)


@MISTAKES.add(
    "max-over-batch",
    "the max is taken over the whole batch",
    "take the max along the axis of the actions alone",
)
def _max_over_batch(target: TDTarget) -> Forms:
    estimate = target.estimate
    if estimate.agent.is_greedy:
        largest = estimate.values[estimate.often].max()
        yield "", _bootstrapping_a_multiple(target, 1.0, *sorted([largest / 2, largest]))


def _bootstrapping_a_multiple(
    target: TDTarget, of: Floats | float, least: float, most: float
) -> TDTarget:
    """The target in which the next value is the multiple `of` something that fits best."""
    unit = of * target.estimate.continuing
    bare = target.bootstrapping(0 * unit)
    multiple = np.clip(bare.best_change(bare.gamma * bare.kept * unit), least, most)
    return target.bootstrapping(multiple * unit)


@MISTAKES.add(
    "min-for-max",
    "the target uses the worst next action",
    "take the max over the next state's actions",
)
def _min_for_max(target: TDTarget) -> Forms:
    estimate = target.estimate
    if estimate.agent.is_greedy:
        yield (
            "",
            _valuing_states(
                target, estimate.q.min(axis=1, where=estimate.mdp.available, initial=np.inf)
            ),
        )


@MISTAKES.add(
    "mean-for-max",
    "the target uses the mean over the next actions",
    "take the max over the next state's actions. If the code is meant to evaluate a random "
    "policy, pass that as probs=, with fixed_policy=True",
)
def _mean_for_max(target: TDTarget) -> Forms:
    estimate = target.estimate
    if estimate.agent.is_greedy:
        yield "", _valuing_states(target, mean_under(evenly(estimate.mdp.available), estimate.q))


def _valuing_states(target: TDTarget, values: Floats) -> TDTarget:
    return target.bootstrapping(target.estimate.moves @ values)


# The reward and the discount.


@MISTAKES.add(
    "reward-scaled",
    "the rewards are scaled",
    "if that is on purpose, pass the factor as reward_scale=. Otherwise look for a wrapper or a "
    "division that scales or normalises rewards or returns",
)
def _reward_scaled(target: TDTarget) -> Forms:
    factor = 1 + target.best_change(target.reward)
    in_all = factor * target.estimate.task.reward_scale
    yield (
        f"by a factor of {float(f'{in_all:.2g}'):g}",
        replace(target, reward=factor * target.reward),
    )


@MISTAKES.add(
    "reward-clipped",
    "the rewards are clipped to [-1, 1]",
    "train on the env's own rewards",
)
def _reward_clipped(target: TDTarget) -> Forms:
    estimate = target.estimate
    if np.abs(estimate.mdp.reward).max() > 1:
        yield "", replace(target, reward=estimate.mean_outcome(estimate.mdp.reward.clip(-1, 1)))


@MISTAKES.add(*WRONG_GAMMA)
def _wrong_gamma(target: TDTarget) -> Forms:
    gamma = float(np.clip(target.gamma + target.best_change(target.bootstrapped), 0, 1))
    yield f"as if gamma were {round(gamma, 2):g}", replace(target, gamma=gamma)


@MISTAKES.add(
    "wrong-temperature",
    "the entropy in the targets has the wrong weight",
    "subtract temperature times the log-probability of the next action, summed over the action's "
    "dimensions and corrected once for any squashing",
)
def _wrong_temperature(target: TDTarget) -> Forms:
    estimate = target.estimate
    if temperature := estimate.task.temperature:
        # A critic of actions leaves out its own step's bonus, so only the next one can be wrong.
        later = target.gamma * target.kept * (estimate.moves @ target.bonus)
        term = later if estimate.agent.has_q else target.bonus
        change = target.best_change(term)
        words = f"as if the temperature were {temperature * round(1 + change, 1):z.2g}"
        yield words, replace(target, bonus=target.bonus + change * term)


# The loss.


@MISTAKES.add(
    "loss-broadcast",
    "every prediction is fitted to every target of the batch",
    "give the predictions and the targets one shape; (B, 1) against (B,) broadcasts to (B, B)",
)
def _loss_broadcast(target: TDTarget) -> Forms:
    # Every target becomes the mean of the batch, which depends on how the data were collected.
    ones = np.ones(len(target.reward))
    nothing = replace(target, reward=0 * ones, gamma=0.0)
    yield "", replace(nothing, reward=nothing.best_change(ones) * ones)


@MISTAKES.add(
    "advantages-as-returns",
    "the critic is fitted to the advantages",
    "fit it to advantages + values",
)
def _advantages_as_returns(target: TDTarget) -> Forms:
    if not target.estimate.agent.has_q:
        # V = return - V, so each value is half of its λ-return.
        halved = replace(target, reward=target.reward / 2, next_value=target.next_value / 2)
        yield "", _with_a_trace(halved, halved.next_value)
