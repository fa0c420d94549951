"""Which mistake, if any, explains a learned table.

A mistake is named only if its target reproduces the table far better than the correct target does,
and better than correct code does at any stage of training.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from planners.array_types import Floats
from planners.bellman import q_table
from planners.diagnosis.diagnosis import LEFT, NEXT, RESTART, Cause, next_value_used
from planners.diagnosis.td_target import (
    CLOSE,
    EXACT,
    EXPLORED,
    Estimate,
    Forms,
    TDTarget,
    at_the_time_limit,
    elsewhere,
    multiple,
)
from planners.models.policies import mean_under, moves_under

# Each of these four is a ratio between two misfits.
# A mistake is named only if it fits this many times better than correct code.
FAR_BETTER = 4.0
# A mistake is suspected, and undertraining is ruled in or out, at this ratio.
CLEARLY_BETTER = 2.5
# Two explanations are told apart if one fits this many times better than the other.
BETTER = 2.0
# A second mistake is added, and exploration is ruled out, at this ratio.
NOTABLY_BETTER = 1.5

# Targets with a larger epsilon than this are not accepted as those of a control algorithm.
MOSTLY_GREEDY = 0.5
# A slow target network at first looks like a gamma below this fraction of the right one.
SHORT_SIGHTED = 0.48
# These are the required odds against a fit by luck. Over a few values, they raise the ratios.
ODDS = 1000
# Sound code can lag by this relative change in the targets, so no smaller change is suspected.
FAINT = 0.015
# An error at terminated or truncated steps stands out if it is this many times any other.
STANDS_OUT = 10

# Correct code begins with the values of these: one constant, or one backup of a constant.
LIKE_A_START = {"loss-broadcast", "target-frozen", "max-over-batch"}
# These can make every value smaller, as unfinished training does.
MAY_SHRINK = {"wrong-gamma", "reward-scaled", "advantages-as-returns"}
# These come as close to correct code as their free number allows.
BY_DEGREE = {"wrong-gamma", "reward-scaled", "wrong-temperature"}


class Suspect(NamedTuple):
    """One mistake, or two with the one at the time limit last, and the target that results."""

    causes: tuple[Cause, ...]
    target: TDTarget
    without_first: TDTarget  # the target if the first cause were fixed

    @property
    def misfit(self) -> float:
        return self.target.misfit


class Explanation:
    """The search for a mistake.

    Attributes:
        first_policy: The policy with which training began.
        correct: The target of correct code.
        singles: Each form of each mistake, with the best fit first.
    """

    def __init__(self, estimate: Estimate, first_policy: Floats) -> None:
        self.estimate, self.first_policy = estimate, first_policy
        self.correct = TDTarget.correct(estimate)
        forms = chain(at_the_time_limit(self.correct), elsewhere(self.correct))
        self.singles = _suspects(forms, self.correct)

    @cached_property
    def pairs(self) -> list[Suspect]:
        """Each mistake at the time limit with each other mistake, with the best fit first."""
        pairs = [
            pair
            for cause, target in at_the_time_limit(self.correct)
            for pair in _suspects(elsewhere(target), target, cause)
        ]
        return sorted(pairs, key=lambda pair: pair.misfit)

    @cached_property
    def suspect(self) -> Suspect | None:
        """The mistake, or pair of them, that fits clearly better than correct code."""
        if not self.estimate.can_be_fitted:
            return None
        best = self.pairs[0] if self.pairs and self._needs_both(self.pairs[0]) else self.singles[0]
        fits = self._beats(best, self.correct.misfit)
        return best if fits and not self._is_faint(best) else None

    @cached_property
    def confirmed(self) -> Suspect | None:
        """The suspect, if it fits far better than correct code, and undertraining is ruled out."""
        suspect = self.suspect
        if suspect is None or self._looks_like_early_training(suspect):
            return None
        correct_misfit = min(self.correct.misfit, nearest_action_misfit(self.estimate))
        if suspect.misfit * FAR_BETTER > correct_misfit or self._only_resembles(suspect.target):
            return None
        return suspect if self._beats(suspect, self.undertrained_misfit) else None

    def _only_resembles(self, mistaken: TDTarget) -> bool:
        """Whether the errors that a mistake leaves are more than noise.

        They are if they stand out, if other factors on the reward and the next value remove most
        of them, or if some kind of step is wrong with the mistake and right without it.
        """
        terms = self.estimate.weighted(np.column_stack([mistaken.reward, mistaken.bootstrapped]))
        left = mistaken.gaps - terms @ np.linalg.lstsq(terms, mistaken.gaps, rcond=None)[0]
        least = max(float(np.linalg.norm(left)), FAINT)
        if standing_out(mistaken) or mistaken.misfit > CLEARLY_BETTER * least:
            return True
        return any(
            mistaken.errors[states].max() > BETTER * (self.correct.errors[states].max() + FAINT)
            for states in self.estimate.kinds.values()
            if states.any()
        )

    def _beats(self, suspect: Suspect, misfit: float) -> bool:
        """Whether the suspect's misfit is clearly smaller than this one, and not by luck."""
        # With n degrees of freedom, luck gives a fit this much better once in ratio^n tries.
        ratio = max(CLEARLY_BETTER, ODDS ** (1 / self.estimate.degrees_of_freedom))
        return bool(suspect.misfit * ratio < misfit)

    def _looks_like_early_training(self, suspect: Suspect) -> bool:
        """Whether correct code has this suspect's values when it has only just begun."""
        name, target, correct = suspect.causes[0].name, suspect.target, self.correct
        if name in LIKE_A_START or target.gamma < SHORT_SIGHTED * correct.gamma:
            return True
        # The first λ-returns stop at the time limit, look less far ahead, and are fitted in part.
        has_less_reward = np.abs(target.reward).sum() < np.abs(correct.reward).sum()
        is_shrunk = name in MAY_SHRINK and (has_less_reward or target.gamma < correct.gamma)
        return bool(is_shrunk and target.value_at_truncation == 0)

    def _needs_both(self, pair: Suspect) -> bool:
        """Whether neither one mistake nor its unfinished training explains the table as well."""
        if max(pair.misfit * NOTABLY_BETTER, FAINT) > self.singles[0].misfit:
            return False
        return pair.misfit * BETTER < closest_stage(pair.without_first, self.first_policy)

    @cached_property
    def undertrained_misfit(self) -> float:
        """The least misfit of correct code at any stage of its training."""
        return closest_stage(self.correct, self.first_policy)

    def epsilons(self) -> list[float]:
        """How much the targets may explore, as SARSA's do; none if anything else fits better."""
        epsilon = self.correct.epsilon
        others = min(self.singles[0].misfit, self.undertrained_misfit) if epsilon else 0.0
        if self.correct.misfit > NOTABLY_BETTER * others:
            return []
        # The fit is noisy, since it rests on the few states that lead into a choice.
        return [each for each in (epsilon, 2 * epsilon) if each <= MOSTLY_GREEDY]

    def candidates(self) -> tuple[str, ...]:
        """The mistakes, other than any that is named, which fit about as well as anything does."""
        if confirmed := self.confirmed:
            rivals = self.singles if len(confirmed.causes) == 1 else self.pairs
            bar = max(BETTER * confirmed.misfit, FAINT / FAR_BETTER)
        else:
            best = self.singles[0].misfit
            rivals = [pair for pair in self.pairs if pair.misfit * NOTABLY_BETTER < best]
            rivals += self.singles
            best = min(rivals[0].misfit, self.undertrained_misfit)
            bar = min(BETTER * best, self.correct.misfit / BETTER)
        names = [cause.name for rival in rivals if rival.misfit < bar for cause in rival.causes]
        own = [cause.name for cause in confirmed.causes] if confirmed else []
        return tuple(name for name in dict.fromkeys(names) if name not in own)

    def invisible(self) -> tuple[str, ...]:
        """The mistakes that, in some form, would change these targets too little to be seen."""
        faint = {suspect.causes[0].name for suspect in self.singles if self._is_faint(suspect)}
        return tuple(sorted(faint - BY_DEGREE))

    def _is_faint(self, suspect: Suspect) -> bool:
        changes = self.estimate.weighted(suspect.target.targets - self.correct.targets)
        return bool(np.linalg.norm(changes) < FAINT)


def _suspects(forms: Forms, target: TDTarget, *others: Cause) -> list[Suspect]:
    """The forms of a target that already has the `others`, with the best fit first."""
    found = [Suspect((cause, *others), changed, target) for cause, changed in forms]
    return sorted(found, key=lambda suspect: suspect.misfit)


def standing_out(target: TDTarget) -> list[str]:
    """The ends of episodes at which the errors are many times those of all other steps."""
    estimate, errors = target.estimate, target.errors
    ends = {kind: estimate.kinds[kind] for kind in ("terminated", "truncated")}
    others = errors[~np.any(list(ends.values()), axis=0)]
    bar = STANDS_OUT * max(others.max(initial=0), FAINT**2)
    # A value that is seldom updated may lag far behind all the others.
    learned = (estimate.visits > EXPLORED * estimate.visits.max()) & estimate.can_be_fitted
    return [kind for kind, states in ends.items() if (errors[states & learned] > bar).any()]


def places_of_errors(correct: TDTarget) -> dict[str, str]:
    """The kinds of step at which the values are far from their targets, with words on each.

    A learner that has converged meets the equation of correct code wherever its own target is
    right, however wrong the values are that it bootstraps from. An error counts if it is near the
    largest, or too large for noise, or stands out.
    """
    estimate, errors, values = correct.estimate, correct.errors, correct.estimate.values
    gaps, mdp = values - correct.targets, estimate.mdp
    known = {"0": 0 * values, LEFT: values, RESTART: 0 * values + estimate.start_value}
    known[NEXT] = estimate.mean_outcome(values[mdp.next_state])
    noise = min(max(errors.max(), FAINT) / FAR_BETTER, 2 * CLOSE)
    places, standing = {}, standing_out(correct)
    for kind, states in estimate.kinds.items():
        largest = errors[states].max(initial=0)
        if kind not in standing and largest <= noise:
            continue
        wrong = states & (FAR_BETTER * errors > largest)
        gap = np.abs(gaps[wrong]).max()
        places[kind] = f"At {kind} steps a value is up to {gap:.3g} from its correct target."
        if correct.gamma:
            right, change = correct.next_value[wrong], gaps[wrong] / correct.gamma
            there = {name: each[wrong] for name, each in known.items()}
            slack = np.abs(change) / STANDS_OUT
            places[kind] += f" There {next_value_used(right + change, right, there, slack)}."
    return places


# Unfinished values can look like a mistake: too small, as with scaled rewards, or short-sighted, as
# with a low gamma. So training is replayed without noise, for several kinds of learner, and each
# stage of it is compared with the table. This only keeps a name from being given.

LAMBDAS = (0.0, 0.8, 0.95)  # at 1, a first round is exactly truncation-as-termination
MOST_ROUNDS = 100  # by then a backup changes the values too little for any mistake to be named
LEAST_REACHED = 0.7  # a network may have reached only this fraction of a late stage's values
FINISHED = 0.02  # of the table's misfit: a stage this close to convergence explains nothing


def closest_stage(target: TDTarget, first_policy: Floats) -> float:
    """The least misfit between the table and any stage of training with this target.

    Args:
        target: The correct target, or one that differs from it only at the time limit.
        first_policy: The policy that played the first rollout, as (states, actions) probabilities.
    """
    estimate = target.estimate
    bootstrap = _scaled_rows(estimate.moves, target.gamma * target.kept)
    # Like every misfit, this one compares each value less what it bootstraps from.
    learned = estimate.weighted(estimate.values - bootstrap @ estimate.values)[:, None]
    rewards = target.targets - bootstrap @ estimate.values
    largest_start = 2 * np.maximum(np.abs(estimate.values), estimate.sizes)[estimate.often].max()
    misfits = []
    for lam in LAMBDAS:
        for done, stage in enumerate(_stages(target, bootstrap, rewards, lam, first_policy)):
            from_zero, from_one = np.hsplit(estimate.weighted(stage), 2)
            least = min(1 - 1 / max(done, 1), LEAST_REACHED)
            misfits.append(_best_blend(learned, from_zero, from_one, least, largest_start))
            td_errors = estimate.weighted(rewards - stage[:, 1])  # at the slow step size
            if done == MOST_ROUNDS or np.linalg.norm(td_errors) < FINISHED * target.misfit:
                break
    return min(misfits)


def nearest_action_misfit(estimate: Estimate) -> float:
    """The misfit of correct code, if each state is judged by its action that fits best.

    A mistake moves the target of every action. But after an optimistic start, the greedy action is
    the one that has been updated least, and the others show that the target is correct.
    """
    if not estimate.is_q:
        return np.inf
    targets = q_table(estimate.mdp, estimate.values, estimate.task.gamma)
    gaps = np.full(targets.shape, np.inf)
    np.subtract(estimate.table, targets, out=gaps, where=np.isfinite(targets))
    return float(np.linalg.norm(estimate.weighted(np.abs(gaps).min(axis=1))))


def _stages(
    target: TDTarget, bootstrap: sparse.csr_array, rewards: Floats, lam: float, first_policy: Floats
) -> Iterator[Floats]:
    """`values - bootstrap @ values` after each round of moving toward the λ-returns.

    A stage has a column for each of three step sizes from a start of 0, and then the same from a
    start of 1 with no rewards. Backups are linear, so a sum of two gives any constant start.
    """
    from scipy.sparse.linalg import splu

    estimate, mdp = target.estimate, target.estimate.mdp
    by_visits = 0.5 * estimate.visits / estimate.visits.max()
    # All the way at once, as under a target network; slowly; or as often as a state is visited.
    step_sizes = np.tile(np.column_stack(np.broadcast_arrays(1.0, 0.25, by_visits)), 2)
    from_zero = np.repeat([1.0, 0.0], 3)
    paid, values = np.outer(rewards, from_zero), np.tile(1 - from_zero, (mdp.n_states, 1))

    def summing(moves: sparse.csr_array) -> Any:
        """The function that adds up TD errors along the trace, as GAE does."""
        trace = _scaled_rows(moves, target.gamma * lam * (1 - estimate.truncated))
        return splu(sparse.csc_array(sparse.eye_array(mdp.n_states) - trace)).solve

    summed = summing(estimate.moves)
    if lam:  # a λ-return follows the actions that were taken, and at first those were other ones
        yield values - bootstrap @ values
        first_moves = sparse.csr_array(moves_under(first_policy, mdp))
        first_rewards = rewards + mean_under(first_policy, mdp.rewards) - target.reward
        first_bootstrap = _scaled_rows(first_moves, target.gamma * target.kept)
        td_errors = np.outer(first_rewards, from_zero) + first_bootstrap @ values - values
        values = values + step_sizes * summing(first_moves)(td_errors)
    while True:
        yield (stage := values - bootstrap @ values)
        values = values + step_sizes * summed(paid - stage)


def _scaled_rows(matrix: sparse.csr_array, factors: Floats | float) -> sparse.csr_array:
    return sparse.csr_array(matrix * np.reshape(factors, (-1, 1)))


def _best_blend(
    learned: Floats, from_zero: Floats, from_one: Floats, least_reached: float, largest_start: float
) -> float:
    """The least norm of a column of `learned - reached * from_zero - start * from_one`.

    This is least squares in two unknowns, each of which is then kept within its bounds.
    """
    apart = from_zero - multiple(from_zero, from_one) * from_one
    rest = learned - multiple(learned, apart).clip(least_reached, 1) * from_zero
    rest -= multiple(rest, from_one).clip(-largest_start, largest_start) * from_one
    return float(np.hypot(np.linalg.norm(rest, axis=0).min(), EXACT))
