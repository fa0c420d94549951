"""Checks a rollout's generalised advantage estimates, and names the mistake in wrong ones.

Each advantage must satisfy one equation, in which only the next step's advantage appears::

    A[t] = r[t] + gamma * bootstraps[t] * V(next[t]) - V(state[t]) + decay * carries[t] * A[t + 1]

So a step at which the equation fails is a step at which an error arises, and not one that only
inherits it. A mistake is a change to the terms of the equation.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from planners.array_types import Floats, Ints, Mask
from planners.diagnosis.diagnosis import Cause, Diagnosis
from planners.diagnosis.findings import Finding, cause, failure
from planners.diagnosis.storage import Case
from planners.diagnosis.transitions import Support, Transitions

MOST_MISTAKES = 3  # that are named at once; with more, nearly anything could be explained
STANDARD = 1e-3  # standardised advantages have a mean this near to 0


@dataclass(frozen=True, eq=False)
class Equation:
    """The terms of the equation at every step, each of shape (steps, envs).

    A step with a term of NaN is not checked. A mistake uses that where it cannot say what the code
    would read, such as a step from before the rollout.
    """

    advantages: Floats
    rewards: Floats
    values: Floats
    next_values: Floats
    bootstraps: Mask
    carries: Mask
    gamma: float
    decay: float
    tolerance: float  # relative to the largest term
    following: Callable[[Floats], Floats]  # from each step's number to that of the step after it

    @cached_property
    def deltas(self) -> Floats:
        """The temporal-difference errors."""
        bootstrap = np.where(self.bootstraps, self.next_values, 0.0)
        return self.rewards + self.gamma * bootstrap - self.values

    def carried(self, advantages: Floats) -> Floats:
        return np.where(self.carries, self.following(advantages), 0.0)

    @cached_property
    def unstandardised(self) -> Floats:
        """The advantages. If they are standardised, that is undone as best fits the equation."""
        given = self.advantages
        if not is_standardised(given):
            return given
        basis = np.stack([given, np.ones_like(given)])
        sides = np.stack([part - self.decay * self.carried(part) for part in basis])
        known = np.isfinite(sides.sum(axis=0) + self.deltas)
        scale, mean = np.linalg.lstsq(sides[:, known].T, self.deltas[known], rcond=None)[0]
        return np.asarray(abs(scale) * given + mean)

    @cached_property
    def fails(self) -> Mask:
        given = self.unstandardised
        errors = given - self.deltas - self.decay * self.carried(given)
        size = max(np.abs(term).max() for term in (given, self.rewards, self.values))
        return np.asarray(np.abs(errors) > self.tolerance * size)

    def solution(self) -> Floats:
        """The advantages that satisfy the equation, if each step is followed by the next row."""
        advantages, weights = self.deltas.copy(), self.decay * self.carries
        for step in reversed(range(len(advantages) - 1)):
            advantages[step] += weights[step] * advantages[step + 1]
        return advantages


def is_standardised(advantages: Floats) -> bool:
    """Whether they have a mean of 0 and a standard deviation of 1, by either usual formula."""
    if advantages.size < 3 or abs(advantages.mean()) > STANDARD:
        return False
    return any(abs(advantages.std(ddof=ddof) - 1) < STANDARD for ddof in (0, 1))


def next_step(numbers: Floats, beyond: float = 0.0) -> Floats:
    """Each step's number from the step after it in the same env."""
    return np.vstack([numbers[1:], np.full_like(numbers[:1], beyond)])


def mistakes_in(right: Equation, steps: Transitions) -> list[Finding]:
    """Mistakes that together reproduce every advantage, each with its look-alikes, or none.

    They are chosen one at a time, each as the one that leaves the fewest failing steps.
    """
    found, equation = [], right
    for _ in range(MOST_MISTAKES):
        tried = [(new.fails.sum(), rival, new) for rival, new in variants(equation, steps)]
        left, suspect, best = min(tried, key=lambda trial: trial[0])
        if left >= equation.fails.sum():
            break
        alike = {
            rival.name: None
            for count, rival, changed in tried
            if count == left and rival.name != suspect.name and _same(changed, best)
        }
        found.append(Finding(suspect, alike=tuple(alike)))
        if not left:
            return found
        equation = best
    return []


def variants(equation: Equation, steps: Transitions) -> Iterator[tuple[Cause, Equation]]:
    """Each mistake, with the equation that such code solves. In a tie, the first is named."""
    yield from _at_episode_ends(equation, steps)
    yield from _shifted_masks(equation, steps.done)
    yield from _at_every_step(equation)
    yield from _across_envs(equation)

    yield cause("rollout-end-not-bootstrapped"), _last_value(equation, 0.0)
    for lag in (1, 2):  # the state of the last step, or of the step before
        value = equation.values[-min(lag, len(equation.values))]
        yield cause("rollout-end-wrong-state"), _last_value(equation, value)


def _same(one: Equation, other: Equation) -> bool:
    return bool((one.fails == other.fails).all())


def _last_value(equation: Equation, value: Floats | float) -> Equation:
    next_values = equation.next_values.copy()
    next_values[-1] = value
    return replace(equation, next_values=next_values)


def _at_episode_ends(equation: Equation, steps: Transitions) -> Iterator[tuple[Cause, Equation]]:
    bootstraps, carries, done = equation.bootstraps, equation.carries, steps.done
    everywhere = np.ones_like(done)
    # In a rollout, the row after an episode's last step holds the value of the reset observation.
    after_reset = np.where(done, next_step(equation.values, np.nan), equation.next_values)

    yield cause("truncation-as-termination"), replace(equation, bootstraps=bootstraps & ~done)
    yield cause("bootstrap-from-reset"), replace(equation, next_values=after_reset)
    for detail, ends in (("", done), ("at a time limit", ~steps.terminated)):
        yield cause("trace-crosses-episodes", detail), replace(equation, carries=carries | ends)
    for next_values in (equation.next_values, after_reset):
        unmasked = replace(equation, next_values=next_values)
        yield cause("terminated-ignored"), replace(unmasked, bootstraps=everywhere)
        inverted = replace(unmasked, bootstraps=~bootstraps, carries=~carries)
        yield cause("done-mask-inverted"), inverted
        yield cause("done-mask-inverted"), replace(inverted, bootstraps=~carries)
    extra = equation.gamma * np.where(steps.terminated, np.nan_to_num(equation.next_values), 0.0)
    last_only = replace(equation, advantages=equation.advantages - extra)
    yield cause("terminated-ignored", "in the advantage but not in the trace"), last_only
    yield cause("done-mask-inverted", "in the trace"), replace(equation, carries=~carries)


def _shifted_masks(equation: Equation, done: Mask) -> Iterator[tuple[Cause, Equation]]:
    """The mask of the bootstrap, of the trace, or of both, is that of a neighbouring step."""
    bootstraps, carries = equation.bootstraps, equation.carries
    for offset, side in ((1, "before"), (-1, "after")):
        moved, moved_trace = (np.roll(mask, offset, axis=0) for mask in (bootstraps, carries))
        masks = (moved, moved_trace), (moved_trace, moved_trace), (moved, carries)
        for bootstrap, trace in (*masks, (bootstraps, moved_trace)):
            # The flags beyond the rollout are unknown, and so is a value that should be masked.
            unknown = done & bootstrap & (bootstrap is not bootstraps)
            unknown[[0, -1]] = True
            if (~unknown & ~done & ~(bootstrap & trace)).any():  # a step where it would show
                next_values = np.where(unknown, np.nan, equation.next_values)
                changed = replace(
                    equation, next_values=next_values, bootstraps=bootstrap | unknown, carries=trace
                )
                yield cause("done-mask-shifted", f"so it is that of the step {side}"), changed


def _at_every_step(equation: Equation) -> Iterator[tuple[Cause, Equation]]:
    given, gamma, decay = equation.advantages, equation.gamma, equation.decay
    yield cause("advantage-sign-flipped"), replace(equation, advantages=-given)
    yield cause("baseline-not-subtracted"), replace(equation, advantages=given - equation.values)
    yield cause("target-from-same-state"), replace(equation, next_values=equation.values)
    if gamma:
        yield cause("trace-without-gamma"), replace(equation, decay=decay / gamma)
    for carries in (equation.carries, np.roll(equation.carries, 1, axis=0)):
        forward = replace(equation, carries=carries, following=lambda a: next_step(a[::-1])[::-1])
        yield cause("trace-runs-forward"), forward

    # Inside an episode the equation is linear in gamma and in the decay, so both can be fitted.
    inside = equation.bootstraps & equation.carries & np.isfinite(equation.deltas)
    inside[-1] = False
    terms = np.stack([equation.next_values[inside], equation.following(given)[inside]], axis=1)
    targets = (given - equation.rewards + equation.values)[inside]
    if gamma and len(targets) > 2 * terms.shape[1] and np.isfinite(terms).all():
        (fitted, fitted_decay), _, rank, _ = np.linalg.lstsq(terms, targets, rcond=None)
        if 0 <= (fitted_lambda := round(fitted_decay / gamma, 4)) <= 1:
            changed = replace(equation, decay=fitted_decay)
            yield cause("wrong-lambda", f"as if gae_lambda were {fitted_lambda:g}"), changed
        if rank == 2 and 0 <= round(fitted, 4) <= 1:
            for rate in (decay, decay * fitted / gamma):
                changed = replace(equation, gamma=fitted, decay=rate)
                yield cause("wrong-gamma", f"as if gamma were {round(fitted, 4):g}"), changed


def _across_envs(equation: Equation) -> Iterator[tuple[Cause, Equation]]:
    """The rollout is flattened first, or a loop over envs does not reset the advantage."""
    shape = equation.rewards.shape
    if shape[1] == 1:
        return
    flattenings: list[Callable[[Floats], Floats]] = [
        lambda a: next_step(a.reshape(-1, 1)).reshape(shape),
        lambda a: next_step(a.T.reshape(-1, 1)).reshape(shape[::-1]).T,
        lambda a: np.vstack([a[1:], np.append(0.0, a[0, :-1])]),
    ]
    for following, values_too in product(flattenings, (False, True)):
        next_values = equation.next_values
        if values_too:
            crossed = equation.carries & (following(np.ones(shape)) > 0)
            next_values = np.where(crossed, following(equation.values), next_values)
        changed = replace(equation, following=following, next_values=next_values)
        yield cause("trace-crosses-envs"), changed


CRITIC_NOISE = 2e-5  # relative; a float32 network's output varies with the size of its batch
EXAMPLES = 5  # rows of the table


class Rollout:
    """Transitions and their critic, in one form whichever way the code handles a time limit.

    Some code adds gamma * V(final state) to the reward at a time limit, and then treats the step
    as terminated. Such a step is called folded here. In `case`, it has its true reward and final
    state again, and is truncated. A rollout often lacks the final observation of a truncated step.
    With `advantages`, that state is taken from the model too.
    """

    def __init__(self, case: Case, values: Floats, advantages: Floats | None) -> None:
        self.stored, self.values, self.advantages = case.steps, values, advantages
        self.noise = max(CRITIC_NOISE, case.support.tolerance)
        steps, support = case.steps, case.support
        used = np.union1d(steps.states, support.listed.next_states[~support.listed.terminated])
        if len(lacking := used[(used >= 0) & ~np.isfinite(values[used])]):
            raise ValueError(
                f"values has {values[lacking[0]]:g} for {support.mdp.place(lacking[0])}; give the "
                "critic's value of every state"
            )
        # The support in which each reward has gamma * V(next state) added.
        later = case.gamma * np.nan_to_num(values[support.listed.next_states])
        slack = self.noise * np.abs(later).max(initial=0)
        targets = support.with_rewards(support.listed.rewards + later, slack)

        finals = targets.find(steps.flagged(False), anywhere=True)
        finals[~(steps.done & case.impossible)] = -1
        self.folded = finals >= 0
        if advantages is not None and not is_standardised(advantages):
            one_step_returns = advantages + values[steps.states]
            finals = np.where(self.folded, finals, _lost_finals(case, targets, one_step_returns))
        restored, copies = finals >= 0, Transitions._make(map(np.copy, steps))
        true = support.listed.at(finals[restored])
        copies.rewards[restored], copies.next_states[restored] = true.rewards, true.next_states
        copies.terminated[restored], copies.truncated[restored] = False, True
        self.case = case.with_steps(copies)

    def verdict(
        self, gae_lambda: float, returns: Floats | None, index: Callable[[int], str]
    ) -> Diagnosis:
        """The verdict on the advantages, and on any returns. Every transition must be possible."""
        steps, given, gamma = self.case.steps, self.advantages, self.case.gamma
        assert given is not None
        if (breaks := ~steps.done[:-1] & (steps.next_states[:-1] != steps.states[1:])).any():
            raise ValueError(
                f"transition {index(int(breaks.argmax()))} is neither terminated nor truncated, "
                "but the next one begins elsewhere; give truncated=, and arrays of shape (steps,) "
                "or (steps, envs) in the order of play"
            )
        if not (finite := np.isfinite(given)).all():
            at = int(finite.argmin())
            return Diagnosis(False, None, f"Advantage {index(at)} is {given.flat[at]:g}.")
        right = Equation(
            advantages=given,
            rewards=self.stored.rewards,
            values=self.values[steps.states],
            next_values=np.where(steps.next_states >= 0, self.values[steps.next_states], np.nan),
            bootstraps=~(steps.terminated | self.folded),
            carries=~steps.done,
            gamma=gamma,
            decay=gamma * gae_lambda,
            tolerance=self.noise,
            following=next_step,
        )
        if right.fails.any():
            return self._wrong(right, index)
        if returns is None:
            return self._right(right, "advantages")
        faulty = _wrong_returns(right, returns, index)
        return self._right(right, "advantages and returns") if faulty is None else faulty

    def _kinds(self) -> dict[str, Mask]:
        """The kinds of step, which the equation treats differently."""
        steps = self.case.steps
        last = np.zeros_like(steps.done)
        last[-1] = True
        return {
            "terminated": steps.terminated,
            "truncated": steps.truncated & ~steps.terminated,
            "cut by the rollout's end": last & ~steps.done,
            "inside an episode": ~last & ~steps.done,
        }

    def _right(self, right: Equation, checked: str) -> Diagnosis:
        form = " The advantages are standardised." if is_standardised(right.advantages) else ""
        counts = ", ".join(f"{mask.sum():,} {kind}" for kind, mask in self._kinds().items())
        notes = [f"The steps were: {counts}."]
        visible: dict[str, bool] = defaultdict(bool)
        for suspect, changed in variants(right, self.case.steps):
            visible[suspect.name] = visible[suspect.name] or bool(changed.fails.any())
        # A fitted gamma or lambda is the right one here, so it says nothing about coverage.
        unseen = [name for name in visible if not visible[name] and not name.startswith("wrong-")]
        if unseen:
            notes.append(f"These would have given the same advantages: {', '.join(unseen)}.")
        count = right.advantages.size
        verdict = f"All {count:,} transitions are possible, and their {checked} are right.{form}"
        return Diagnosis(True, None, verdict, tuple(notes))

    def _wrong(self, right: Equation, index: Callable[[int], str]) -> Diagnosis:
        given, solution, kinds = right.advantages, right.solution(), self._kinds()
        if is_standardised(given):
            solution = (solution - solution.mean()) / (solution.std() or 1.0) * given.std()
        errors = np.abs(given - solution)
        wrong = errors >= min(self.noise * np.abs(solution).max(), errors.max())
        summary = (
            f"{wrong.sum():,} of {given.size:,} advantages are wrong, by up to {errors.max():.3g}"
        )
        origins = right.fails & wrong if (right.fails & wrong).any() else right.fails
        table = [("transition", "from", "step", "given", "right")]
        for at in np.flatnonzero(origins)[-EXAMPLES:].tolist():
            place = self.case.support.mdp.place(self.case.steps.states.flat[at])
            kind = next(kind for kind, mask in kinds.items() if mask.flat[at])
            table.append((index(at), place, kind, _shown(given, at), _shown(solution, at)))
        where = ", ".join(
            f"{np.count_nonzero(origins & mask):,} of the {mask.sum():,} steps that are {kind}"
            for kind, mask in kinds.items()
            if (origins & mask).any()
        )
        notes = [f"The errors arise at {where}. Any others are carried back from there."]
        if not (found := mistakes_in(right, self.case.steps)):
            notes.append("Check that values= is the critic as it was before the update.")
        return failure(summary, found, notes, tuple(table))


def _shown(numbers: Floats, at: int) -> str:
    return f"{numbers.flat[at]:.6g}"


def _wrong_returns(
    right: Equation, returns: Floats, index: Callable[[int], str]
) -> Diagnosis | None:
    """A verdict unless the returns are the right advantages plus the values."""
    advantages = right.solution()
    expected = advantages + right.values
    slack = right.tolerance * max(np.abs(expected).max(), np.abs(right.values).max())
    if not (wrong := ~(np.abs(returns - expected) <= slack)).any():
        return None
    added, found = returns - right.values, []
    if (np.abs(returns - right.advantages) <= slack).all():
        found = [Finding(cause("advantages-as-returns"))]
    elif is_standardised(added) and not replace(right, advantages=added).fails.any():
        found = [Finding(cause("returns-from-standardised-advantages"))]
    examples = np.flatnonzero(wrong)[:EXAMPLES].tolist()
    rows = [(index(at), _shown(returns, at), _shown(expected, at)) for at in examples]
    summary = f"The advantages are right, but {wrong.sum():,} of {wrong.size:,} returns are wrong"
    return failure(summary, found, [], (("transition", "given", "right"), *rows))


def _lost_finals(case: Case, targets: Support, one_step_returns: Floats) -> Ints:
    """The outcome of each truncated step that is stored with the reset observation; -1 elsewhere.

    In a stochastic env, the step's own return tells which final state was reached. If it fits
    none, the advantage is wrong whichever is taken.
    """
    steps, listed = case.steps, case.support.listed
    some = case.support.find(steps, anywhere=True)
    to_start = np.isin(steps.next_states, case.starts)
    lost = steps.truncated & ~steps.terminated & to_start & (some >= 0)
    implied = targets.find(steps._replace(rewards=one_step_returns), anywhere=True)
    rewards = np.append(listed.rewards, np.nan)  # so that an index of -1 equals nothing
    fits = rewards[implied] == rewards[some]
    return np.select([lost & fits, lost & case.impossible], [implied, some], -1)
