"""Checks advantages, returns and TD targets, and says where wrong ones go wrong.

Each number must satisfy one equation, in which only the next step's number appears::

    A[t] = reward[t] + gamma * next_value[t] - value[t] + decay * carries[t] * A[t + 1]

A TD target has no value to subtract, and no decay. So a step at which the equation fails is a step
at which an error arises, and not one that only inherits it. The failing steps are grouped by their
kind, and the equation is solved there for the next value that the code must have used. A mistake is
named only if its own form of the equation holds at every step.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, combinations, product
from typing import NamedTuple, Self

import numpy as np

from planners.array_types import Floats, Ints, Mask
from planners.diagnosis.diagnosis import (
    LEFT,
    NEXT,
    RESTART,
    SHOWN,
    Cause,
    Diagnosis,
    failure,
    next_value_used,
)
from planners.diagnosis.storage import Case
from planners.diagnosis.transitions import Transitions

CRITIC_NOISE = 2e-5  # relative; a float32 network's output varies with the size of its batch
STANDARD = 1e-3  # standardised advantages have a mean this near to 0

LAST = "last in the rollout"  # the ordinary steps whose advantages take in no later one
# The name of each finding that the next value, at one kind of step, is another known value.
LABELS = {
    ("truncated", "0"): "truncation-as-termination",
    ("truncated", RESTART): "bootstrap-from-reset",
    ("terminated", NEXT): "terminated-ignored",
    ("terminated", RESTART): "terminated-ignored",
    (LAST, "0"): "rollout-end-not-bootstrapped",
    (LAST, LEFT): "rollout-end-wrong-state",
    (LAST, "the value of the row before"): "rollout-end-wrong-state",
}


def next_step(numbers: Floats, beyond: float = 0.0) -> Floats:
    """Each step's number from the step after it in the same env."""
    return np.vstack([numbers[1:], np.full_like(numbers[:1], beyond)])


def is_standardised(advantages: Floats) -> bool:
    """Whether they have a mean of 0 and a standard deviation of 1, by either usual formula."""
    if advantages.size < 3 or abs(advantages.mean()) > STANDARD:
        return False
    return any(abs(advantages.std(ddof=ddof) - 1) < STANDARD for ddof in (0, 1))


@dataclass(frozen=True, eq=False)
class Equation:
    """The terms of the equation at every step, each of shape (steps, envs).

    A step with a term of NaN neither holds nor fails. A mistake uses that where it cannot say what
    the code would read, such as a step from before the rollout.
    """

    given: Floats
    rewards: Floats
    values: Floats
    next_values: Floats  # 0 at a terminated step
    carries: Mask
    gamma: Floats | float  # of each step, for n-step returns
    tolerance: float  # relative to the largest term
    decay: float = 0.0
    following: Callable[[Floats], Floats] = next_step
    is_standardised: bool = False

    @cached_property
    def deltas(self) -> Floats:
        """The temporal-difference errors."""
        return self.rewards + self.gamma * self.next_values - self.values

    def carried(self, numbers: Floats) -> Floats:
        return np.where(self.carries & bool(self.decay), self.decay * self.following(numbers), 0.0)

    @cached_property
    def numbers(self) -> Floats:
        """Those given. Any standardising is undone, as best fits the steps inside an episode."""
        if not self.is_standardised:
            return self.given
        parts = self.given, np.ones_like(self.given)
        sides = np.stack([part - self.carried(part) for part in parts], axis=-1)
        used = np.isfinite(self.deltas)
        inside = used & self.carries & (self.following(parts[1]) > 0)
        if len(np.unique(sides[inside], axis=0)) > 2 and self.decay < 1:
            used = inside
        scale, mean = np.linalg.lstsq(sides[used], self.deltas[used], rcond=None)[0]
        return np.asarray(abs(scale) * self.given + mean)

    @cached_property
    def errors(self) -> Floats:
        return self.numbers - self.deltas - self.carried(self.numbers)

    @cached_property
    def slack(self) -> float:
        """The error that rounding may cause."""
        terms = self.numbers, self.rewards, self.values, self.next_values
        return self.tolerance * float(np.nan_to_num(np.abs(terms)).max())

    @cached_property
    def holds(self) -> Mask:
        return np.abs(self.errors) <= self.slack

    @cached_property
    def fails(self) -> Mask:
        first_nan = np.isnan(self.given) & ~np.isnan(self.carried(self.given))
        return np.asarray((np.abs(self.errors) > self.slack) | first_nan)

    def improves_on(self, other: Self) -> bool:
        """Whether a step holds that fails there, and no new one fails.

        So no mistake is named only to undo another.
        """
        return bool((self.holds & other.fails).any() and not (self.fails & ~other.fails).any())

    def solution(self) -> Floats:
        """The numbers that satisfy the equation, if each step is followed by the next row."""
        numbers, weights = self.deltas.copy(), self.decay * self.carries
        for step in reversed(range(len(numbers) - 1) if self.decay else ()):
            numbers[step] += weights[step] * numbers[step + 1]
        return numbers

    def using(self, next_values: Floats | float, where: Mask) -> Self:
        """The same equation, with other next values at some steps."""
        return replace(self, next_values=np.where(where, next_values, self.next_values))


Variants = Iterator[tuple[Cause, Equation]]  # each mistake, with the equation that such code solves


class Critic(NamedTuple):
    """What the critic gave for each step's two observations. It is NaN where that is not known."""

    values: Floats
    next_values: Floats
    table: Floats | None = None  # the value of each state

    @classmethod
    def of(cls, table: Floats, steps: Transitions) -> Self:
        padded = np.append(table, np.nan)  # for an observation that the env never gives
        return cls(padded[steps.states], padded[steps.next_states], table)


class Rollout:
    """Transitions and their critic, in one form whichever way the code handles a time limit.

    Some code adds gamma * V(final state) to the reward at a time limit, and then treats the step
    as terminated. Such a step is called folded here. In `case`, it has its true reward and final
    state again, and is truncated. A rollout often lacks the final observation of a truncated step.
    With `advantages` and a critic that is a table, that state is taken from the model too.
    """

    def __init__(self, case: Case, critic: Critic, advantages: Floats | None) -> None:
        self.stored, self.critic, self.advantages = case, critic, advantages
        self.noise = max(CRITIC_NOISE, case.support.tolerance)
        finals = np.full(case.impossible.shape, -1)
        self.folded = finals >= 0
        if case.n_steps == 1:
            lost, folds = self._lost_finals(), self._folds()
            self.folded = (folds >= 0) & ((lost < 0) | case.impossible)
            finals = np.where(self.folded, folds, lost)
        restored, steps = finals >= 0, Transitions._make(map(np.copy, case.steps))
        true = case.support.listed.at(finals[restored])
        steps.rewards[restored], steps.next_states[restored] = true.rewards, true.next_states
        steps.terminated[restored], steps.truncated[restored] = False, True
        self.case = case.changed(**steps._asdict())
        if critic.table is not None:
            self.critic = Critic.of(critic.table, steps)

    def _outcomes(self, targets: Floats) -> Ints:
        """The outcome of each step for which reward + gamma * V(next) is this, or else -1."""
        case, critic = self.stored, self.critic
        support, rewards = case.support, case.support.listed.rewards
        if critic.table is None:
            later = case.gamma * np.nan_to_num(critic.next_values)
            targets = targets - later
        else:
            later = case.gamma * np.nan_to_num(critic.table[support.listed.next_states])
            rewards = rewards + later
        support = support.with_rewards(rewards, self.noise * np.abs(later).max(initial=0))
        return support.find(case.steps.flagged(False)._replace(rewards=targets), anywhere=True)

    def _folds(self) -> Ints:
        """The outcome of each step at a time limit whose reward has something added; else -1."""
        case, steps, find = self.stored, self.stored.steps, self.stored.support.find
        suspects, going_on = steps.done & case.impossible, steps.flagged(False)
        folds = np.where(suspects, self._outcomes(steps.rewards), -1)
        if (case.impossible & ~steps.done).any():  # then a reward may be wrong for any reason
            return folds
        suspects &= (folds < 0) & (find(going_on, anywhere=True) < 0) & np.isfinite(steps.rewards)
        suspects &= steps.truncated | (find(steps.flagged(True), True, any_reward=True) < 0)
        has_final = find(going_on, any_reward=True) >= 0
        return np.where(suspects, find(going_on, ~has_final, any_reward=True), folds)

    def _lost_finals(self) -> Ints:
        """The outcome of each truncated step that is stored with the reset observation; else -1.

        In a stochastic env, the step's own return tells which final state was reached. If it fits
        none, the advantage is wrong whichever is taken.
        """
        case, steps, given = self.stored, self.stored.steps, self.advantages
        if given is None or is_standardised(given) or self.critic.table is None:
            return np.full(steps.states.shape, -1)
        some = case.support.find(steps, anywhere=True)
        to_start = np.isin(steps.next_states, case.starts)
        to_start[:-1] &= steps.next_states[:-1] == steps.states[1:]
        lost = steps.truncated & ~steps.terminated & to_start & (some >= 0)
        implied = self._outcomes(given + self.critic.values)
        rewards = np.append(case.support.listed.rewards, np.nan)  # so that -1 equals nothing
        fits = rewards[implied] == rewards[some]
        return np.select([lost & fits, lost & case.impossible], [implied, some], -1)

    def verdict(self, gae_lambda: float | None, returns: Floats | None) -> Diagnosis:
        """The verdict on the numbers that were given. Every transition must be possible."""
        case, steps, critic = self.case, self.case.steps, self.critic
        next_values = np.where(steps.terminated, 0.0, critic.next_values)
        terms = steps.rewards, np.zeros_like(next_values), next_values, ~steps.done
        one_step = Equation(self.stored.steps.rewards, *terms, case.gamma, self.noise)
        folds = one_step.using(np.nan, ~self.folded)
        if folds.fails.any():
            return Check(self, folds, "rewards with a final value added").verdict()
        if self.advantages is None or gae_lambda is None:
            if returns is None:
                return case.passed()
            gamma = case.discounts(returns, next_values)
            return Check(self, replace(one_step, given=returns, gamma=gamma), "targets").verdict()
        breaks = ~steps.done[:-1] & (steps.next_states[:-1] != steps.states[1:])
        if breaks.any():
            raise ValueError(
                f"transition {case.index(int(breaks.argmax()))} is neither terminated nor "
                "truncated, but the next one begins elsewhere; give truncated=, and arrays of "
                "shape (steps,) or (steps, envs) in the order of play"
            )
        gae = replace(one_step, values=critic.values, decay=case.gamma * gae_lambda)
        right = replace(
            gae, given=self.advantages, is_standardised=is_standardised(self.advantages)
        )
        if right.fails.any() or returns is None:
            return Check(self, right, "advantages").verdict()
        added = replace(gae, given=returns - critic.values)
        if added.fails.any():
            found = Check(self, added, "returns", critic.values).verdict()
            return replace(found, notes=("The advantages are right.", *found.notes))
        return Check(self, right, "advantages").verdict("advantages and returns")


@dataclass(frozen=True, eq=False)
class Check:
    """One array of a rollout, with the equation that it must satisfy once `offset` is taken off."""

    rollout: Rollout
    right: Equation
    noun: str
    offset: Floats | float = 0.0

    @cached_property
    def kinds(self) -> dict[str, Mask]:
        """The steps of each kind. For advantages, those of the last row stand apart."""
        kinds = self.rollout.case.kinds(self.right.fails)
        if self.rollout.advantages is not None:
            kinds[LAST] = last = kinds["ordinary"].copy()
            last[:-1] = kinds["ordinary"][-1] = False
        return kinds

    @cached_property
    def used(self) -> Floats:
        """The next value with which the equation would hold at each step."""
        gamma = np.where(self.right.gamma, self.right.gamma, np.nan)
        return self.right.next_values + self.right.errors / gamma

    @cached_property
    def known(self) -> dict[str, Floats]:
        """The values that code may take for the next one."""
        case, (values, next_values, table) = self.rollout.case, self.rollout.critic
        restart = np.where(case.steps.done, next_step(values, np.nan), np.nan)
        if self.noun == "targets" and table is not None and 2 * len(case.starts) < len(table):
            # A batch may be shuffled, so take the start that fits best.
            levels = np.sort(table[case.starts])
            restart = levels[np.searchsorted((levels[1:] + levels[:-1]) / 2, self.used)]
        known = {"0": np.zeros_like(values), LEFT: values, NEXT: next_values, RESTART: restart}
        return known | {"the value of the row before": next_step(values[::-1], np.nan)[::-1]}

    def verdict(self, checked: str = "") -> Diagnosis:
        if self.right.fails.any():
            return self._failure()
        counts = ", ".join(f"{mask.sum():,} {kind}" for kind, mask in self.kinds.items())
        notes = [f"The steps were: {counts}."]
        variants, holds = self._variants(self.right), self.right.holds
        shows = [(cause.name, (changed.holds != holds).any()) for cause, changed in variants]
        # A fitted gamma or lambda is the right one here, so it says nothing about coverage.
        seen = {name for name, differs in shows if differs or name.startswith("wrong-")}
        if unseen := dict.fromkeys(name for name, _ in shows if name not in seen):
            notes.append(f"These would have given the same {self.noun}: {', '.join(unseen)}.")
        form = " The advantages are standardised." if self.right.is_standardised else ""
        passed = f"{self.rollout.case.passed().verdict} Their {checked or self.noun} are right."
        return Diagnosis(True, None, passed + form, tuple(notes), alike=tuple(unseen))

    def _failure(self) -> Diagnosis:
        right, case = self.right, self.rollout.case
        causes, alike = self._causes()
        failing = {kind: mask & right.fails for kind, mask in self.kinds.items()}
        failing = {kind: mask for kind, mask in failing.items() if mask.any()}
        if right.is_standardised and "ordinary" in failing:
            failing = {"ordinary": failing["ordinary"]}
            notes = ["To see more, pass the advantages from before they are standardised."]
        else:
            notes = [self._describe(kind, mask) for kind, mask in failing.items()]
        if "ordinary" in failing and not causes and self.noun != "returns":
            notes.append("The critic's values must be those that the code used, before any update.")
        notes += case.unplaced(right.fails)

        given, solution = right.given + self.offset, right.solution() + self.offset
        if right.is_standardised:
            solution = (solution - solution.mean()) / (solution.std() or 1.0) * given.std()
        errors = np.nan_to_num(np.abs(given - solution))
        wrong = right.fails | (errors > right.slack)
        count = np.count_nonzero(np.isfinite(solution))
        summary = f"{wrong.sum():,} of {count:,} {self.noun} are wrong"
        summary += f", by up to {errors.max():.3g}."
        if np.isnan(given).any():
            summary = f"{np.isnan(given).sum():,} of {count:,} {self.noun} are not finite."
        table: list[tuple[str, ...]] = [("transition", "from", "step", "given", "right")]
        for kind, mask in (failing or {"not known": right.fails}).items():
            for at in np.flatnonzero(mask)[-SHOWN // max(len(failing), 1) :].tolist():
                place = case.support.mdp.place(case.steps.states.flat[at])
                numbers = (f"{column.flat[at]:.6g}" for column in (given, solution))
                table.append((case.index(at), place, kind, *numbers))
        kinds = [kind.replace(LAST, "ordinary") for kind in failing]
        return failure(self.noun, summary, causes, kinds, notes, tuple(table), alike)

    def _describe(self, kind: str, failing: Mask) -> str:
        right, known = self.right, self.known
        count = f"{failing.sum():,} of the {self.kinds[kind].sum():,}"
        words = f"Errors arise at {count} steps that are {kind}."
        if np.isfinite(used := self.used[failing]).all():
            slack = right.slack / np.min(right.gamma)
            there = {name: values[failing] for name, values in known.items()}
            words += f" There {next_value_used(used, right.next_values[failing], there, slack)}."
        terms = {"reward": right.rewards, "V(next_obs)": known[NEXT], "V(obs)": known[LEFT]}
        if self.noun == "advantages":
            terms |= {"V(next row)": known[RESTART], "A(next row)": right.following(right.numbers)}
        elif self.noun == "returns":
            terms["advantage"] = right.solution()
        if formula := _formula(right.numbers + self.offset, terms, failing, right.slack):
            words += f" The {self.noun} there equal {formula}."
        return words

    def _causes(self) -> tuple[list[Cause], tuple[str, ...]]:
        """Mistakes that together give every number, if any do, and others that fit as the first.

        Each is chosen to leave the fewest failing steps.
        """
        causes: list[Cause] = []
        alike: list[str] = []
        equation = self.right
        while equation.fails.any():
            tried = [each for each in self._variants(equation) if each[1].improves_on(equation)]
            if not tried:
                return [], ()
            cause, equation = min(tried, key=lambda trial: trial[1].fails.sum())
            if not causes:
                alike = [rival.name for rival, new in tried if (new.fails == equation.fails).all()]
            causes.append(cause)
        return causes, tuple(name for name in dict.fromkeys(alike) if name != causes[0].name)

    def _variants(self, equation: Equation) -> Variants:
        """Each mistake that these numbers could show. In a tie, the first is named."""
        kinds, known, steps = self.kinds, self.known, self.rollout.case.steps
        for (kind, value), name in LABELS.items():
            if kind in kinds:
                yield Cause(name), equation.using(known[value], kinds[kind])
            if kind == LAST and np.any(kinds.get(LAST)):  # such code may treat a time limit alike
                whole_row = kinds[LAST].any(axis=1, keepdims=True) & ~steps.terminated
                yield Cause(name), equation.using(known[value], whole_row)
        yield Cause("target-from-same-state"), equation.using(known[LEFT], ~steps.terminated)
        for value, ends in product((NEXT, RESTART), (steps.terminated, steps.done)):
            inverted = replace(equation, next_values=np.where(ends, known[value], 0.0))
            if np.isfinite(known[value][ends]).any():  # or else only half of it could be seen
                yield Cause("done-mask-inverted"), replace(inverted, carries=steps.done)
        if self.noun == "advantages":
            yield from _in_the_trace(equation, steps, known[NEXT])
            yield from _shifted_masks(equation, steps)
        elif self.noun == "returns":
            yield from _in_the_returns(equation, self.offset)
        if self.rollout.case.n_steps == 1 and self.rollout.case.gamma:
            yield from _fitted(equation, self.rollout.case.gamma, self.noun == "advantages")


def _formula(numbers: Floats, terms: dict[str, Floats], where: Mask, slack: float) -> str | None:
    """The shortest sum of multiples of the terms that gives the numbers at these steps, if any.

    It must have fewer terms than there are different numbers, since any sum of so many would fit.
    """
    numbers, columns = numbers[where], {name: term[where] for name, term in terms.items()}
    columns = {name: term for name, term in columns.items() if np.isfinite(term).all()}
    columns["1"] = np.ones_like(numbers)
    if not np.isfinite(numbers).all():
        return None
    if (np.abs(numbers) <= slack).all():
        return "0"
    for names in chain(*(combinations(columns, size + 1) for size in range(len(columns)))):
        chosen = np.column_stack([columns[name] for name in names])
        weights = np.linalg.lstsq(chosen, numbers, rcond=None)[0]
        fits = (np.abs(chosen @ weights - numbers) <= slack).all()
        # A multiple of a term that never changes could stand for any constant.
        is_constant = (np.ptp(chosen, axis=0) <= slack) & (np.array(names) != "1")
        fits &= np.allclose(np.abs(weights[is_constant]), 1, 1e-3)
        if fits and len(np.unique(numbers.round(3))) > len(names):
            factors = (f"{weight:.4g} * ".removeprefix("1 * ") for weight in weights)
            text = " + ".join(factor + name for factor, name in zip(factors, names, strict=True))
            return text.replace("+ -", "- ").removesuffix(" * 1")
    return None


def _in_the_trace(equation: Equation, steps: Transitions, next_values: Floats) -> Variants:
    given, carries, shape = equation.given, equation.carries, equation.given.shape
    for detail, ends in (("", steps.done), ("at a time limit", ~steps.terminated)):
        yield Cause("trace-crosses-episodes", detail), replace(equation, carries=carries | ends)
    extra = equation.gamma * np.where(steps.terminated, np.nan_to_num(next_values), 0.0)
    last_only = replace(equation, given=given - extra)
    yield Cause("terminated-ignored", "in the advantage but not in the trace"), last_only
    yield Cause("done-mask-inverted", "in the trace"), replace(equation, carries=~carries)
    yield Cause("advantage-sign-flipped"), replace(equation, given=-given)
    yield Cause("baseline-not-subtracted"), replace(equation, given=given - equation.values)
    for mask in (carries, np.roll(carries, 1, axis=0)):
        forward = replace(equation, carries=mask, following=lambda a: next_step(a[::-1])[::-1])
        yield Cause("trace-runs-forward"), forward

    # The rollout is flattened first, or a loop over envs does not reset the advantage.
    flattenings: list[Callable[[Floats], Floats]] = [
        lambda a: next_step(a.reshape(-1, 1)).reshape(shape),
        lambda a: next_step(a.T.reshape(-1, 1)).reshape(shape[::-1]).T,
        lambda a: np.vstack([a[1:], np.append(0.0, a[0, :-1])]),
    ]
    for following in flattenings if shape[1] > 1 else ():
        changed = replace(equation, following=following)
        crossed = carries & (following(np.ones(shape)) > 0)
        yield Cause("trace-crosses-envs"), changed
        yield Cause("trace-crosses-envs"), changed.using(following(equation.values), crossed)


def _in_the_returns(equation: Equation, values: Floats | float) -> Variants:
    """The equation is that of the returns less the values."""
    for name, given in (
        ("advantages-as-returns", equation.given + values),
        ("returns-from-standardised-advantages", equation.given),
    ):
        yield Cause(name), replace(equation, given=given, is_standardised=is_standardised(given))


def _shifted_masks(equation: Equation, steps: Transitions) -> Variants:
    """The mask of the next value, of the trace, or of both, is that of a neighbouring step."""
    bootstraps, carries = ~steps.terminated, equation.carries
    for offset, side in ((1, "before"), (-1, "after")):
        moved, moved_trace = (np.roll(mask, offset, axis=0) for mask in (bootstraps, carries))
        masks = (moved, moved_trace), (moved_trace, moved_trace), (moved, carries)
        for bootstrap, trace in (*masks, (bootstraps, moved_trace)):
            # The flags beyond the rollout are unknown, and so is a value that should be masked.
            unknown = steps.done & bootstrap & (bootstrap is not bootstraps)
            unknown[[0, -1]] = True
            if (~unknown & ~steps.done & ~(bootstrap & trace)).any():  # a step where it would show
                changed = replace(equation.using(0.0, ~bootstrap), carries=trace)
                cause = Cause("done-mask-shifted", f"so it is that of the step {side}")
                yield cause, changed.using(np.nan, unknown)


def _fitted(equation: Equation, gamma: float, has_trace: bool) -> Variants:
    """Inside an episode the equation is linear in gamma and in the decay, so both can be fitted."""
    decay, inside = equation.decay, equation.carries & np.isfinite(equation.errors)
    inside[-1] = False
    if has_trace:
        yield Cause("trace-without-gamma"), replace(equation, decay=decay / gamma)
    terms = np.column_stack([equation.next_values[inside], next_step(equation.given)[inside]])
    targets = (equation.given - equation.rewards + equation.values)[inside]
    if len(np.unique(terms, axis=0)) <= 4 or not np.isfinite(terms).all():
        return
    (fitted, fitted_decay), _, rank, _ = np.linalg.lstsq(terms, targets, rcond=None)
    if has_trace and 0 <= (fitted_lambda := round(fitted_decay / gamma, 4)) <= 1:
        cause = Cause("wrong-lambda", f"as if gae_lambda were {fitted_lambda:zg}")
        yield cause, replace(equation, decay=fitted_decay)
    if rank == 2 and 0 < round(fitted, 4) <= 1:
        for rate in (decay, decay * fitted / gamma):
            cause = Cause("wrong-gamma", f"as if gamma were {round(fitted, 4):g}")
            yield cause, replace(equation, gamma=fitted, decay=rate)
