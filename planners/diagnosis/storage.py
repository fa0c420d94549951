"""Which mistake in storing transitions explains the impossible ones.

A mistake is tested by undoing it in the data, or by making it in the model. It is named only if
few transitions are still impossible after that.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, product
from typing import Any, NamedTuple, Self

import numpy as np

from planners.array_types import Floats, Ints, Mask
from planners.diagnosis.diagnosis import Cause, Diagnosis, failure
from planners.diagnosis.td_target import LONGEST_LIMIT
from planners.diagnosis.transitions import Support, TooManyPaths, Transitions
from planners.engine.chains import visits_within
from planners.models.policies import evenly, moves_under

NEARLY_ALL = 0.9  # of the impossible transitions must be explained; a look-alike can explain most
MOST = 0.6  # is enough for a shift in time or for a time limit, which coincidences can hide
FEW = 0.25  # at most this fraction of the steps are truncated, or are impossible moves by chance
FAR = 7  # steps; a shift that nobody makes, to measure how much any reshuffle would explain
FEWEST_STEPS = 10  # among which a column that never changes is suspected


@dataclass(frozen=True, eq=False)
class Case:
    """Stored transitions, with what their env allows.

    Attributes:
        steps: The transitions, as (steps, envs).
        shape: The shape in which the caller gave their rewards.
        one_step: What the model allows in one step.
        time_limit: That of the env.
        marks_limits: Whether `steps.truncated` marks every step on which a time limit fell.
        n_steps: The most steps that a transition spans.
        gamma: The discount.
    """

    steps: Transitions
    shape: tuple[int, ...]
    one_step: Support
    time_limit: int | None
    marks_limits: bool
    n_steps: int = 1
    gamma: float = 1.0

    @cached_property
    def support(self) -> Support:
        if self.n_steps == 1:
            return self.one_step
        return self.one_step.over_steps(self.n_steps, self.gamma)

    @cached_property
    def impossible(self) -> Mask:
        return ~self.support.allows(self.steps)

    @cached_property
    def starts(self) -> Ints:
        """The states in which an episode can begin."""
        mdp = self.one_step.mdp
        return np.arange(mdp.n_states) if mdp.starts is None else np.flatnonzero(mdp.starts)

    def index(self, flat: int) -> str:
        """A transition's index, as the caller would write it."""
        return f"[{', '.join(map(str, np.unravel_index(flat, self.shape or 1)))}]"

    def passed(self) -> Diagnosis:
        """The verdict if no transition is impossible."""
        count, ends = self.impossible.size, np.count_nonzero(self.steps.terminated)
        verdict = f"All {count:,} transitions are possible, with {ends:,} terminated among them."
        return Diagnosis(True, None, verdict)

    def kinds(self, wrong: Mask) -> dict[str, Mask]:
        """The steps of each kind. Where the model rules a flag out, the model decides.

        If time limits are not marked, a step may have no kind. Such steps count as ordinary if most
        of them are `wrong`, since few can be truncated.
        """
        steps, mdp = self.steps, self.one_step.mdp
        can_end, can_go_on = (
            self.support.find(steps.flagged(flag), True, any_reward=True) >= 0
            for flag in (True, False)
        )
        terminated = np.where(can_end != can_go_on, can_end, steps.terminated)
        truncated, unsure = steps.truncated & ~terminated, np.zeros_like(terminated)
        if self.time_limit and not self.marks_limits:
            starts = np.bincount(self.starts, minlength=mdp.n_states).astype(float)
            moves = moves_under(evenly(mdp.available), mdp)
            before, last = visits_within(moves, starts, min(self.time_limit, LONGEST_LIMIT) - 1)
            truncated |= ~terminated & ((last > 0) & (before == 0))[steps.states]
            unsure = ~terminated & ~truncated & ((last > 0)[steps.states] | (self.n_steps > 1))
            unsure &= 2 * np.count_nonzero(wrong & unsure) <= np.count_nonzero(unsure)
        ordinary = ~(terminated | truncated | unsure)
        return {"ordinary": ordinary, "terminated": terminated, "truncated": truncated}

    def unplaced(self, wrong: Mask) -> list[str]:
        """A note, if the kind of some wrong steps is not known."""
        has_kind = np.any(list(self.kinds(wrong).values()), axis=0)
        note = "To tell truncated steps from ordinary ones, pass truncated=."
        return [note] if (wrong & ~has_kind).any() else []

    def discounts(self, targets: Floats, next_values: Floats) -> Floats:
        """gamma to the power of each transition's length. If several fit, the targets choose."""
        support, gaps = self.support, []
        for length in range(1, self.n_steps + 1):
            rewards = np.where(support.lengths == length, support.listed.rewards, np.nan)
            gap = np.abs(self.steps.rewards + self.gamma**length * next_values - targets)
            fits = support.with_rewards(rewards).allows(self.steps)
            gaps.append(np.where(fits, np.nan_to_num(gap), np.inf))
        return np.asarray(self.gamma ** (np.argmin(gaps, axis=0) + 1.0))

    def changed(self, support: Support | None = None, **columns: Any) -> Self:
        """The case with another support, or with other transitions from the same states."""
        case = replace(self, steps=self.steps._replace(**columns))
        vars(case)["support"] = support or self.support
        return case


class Finding(NamedTuple):
    causes: tuple[Cause, ...] = ()  # the chief one first
    share: float = 1.0  # of the impossible transitions that they explain
    alike: tuple[str, ...] = ()  # mistakes that explain them just as well


def verdict(case: Case) -> Diagnosis:
    """The verdict on transitions of which some are impossible."""
    wrong, found = case.impossible, _finding(case)
    summary = f"{np.count_nonzero(wrong):,} of {wrong.size:,} transitions are impossible."
    example = int(wrong.argmax())
    step = case.steps.at(np.unravel_index(example, wrong.shape))
    place, table = case.support.evidence(step, "stored")
    notes = [f"That is transition {case.index(example)}, from {place}."]
    if not found.causes:
        notes += filter(None, [_hint(case), *case.unplaced(wrong)])
    kinds = [kind for kind, steps in case.kinds(wrong).items() if (steps & wrong).any()]
    return failure("transitions", summary, found.causes, kinds, notes, table, found.alike)


def _finding(case: Case) -> Finding:
    """The mistakes that explain the impossible transitions, if any do."""
    if _is_blank(case):
        return Finding()
    if stuck := _stuck_observations(case):
        return stuck
    at_ends = _at_episode_ends(case)
    if at_ends.share == 1 and len(at_ends.causes) == 1:
        return at_ends
    if in_a_column := _in_a_whole_column(case):
        return in_a_column
    shift = max(_shifts_in_time(case), key=lambda finding: finding.share)
    # One mistake is preferred to several that explain as much.
    if shift.share >= MOST and (shift.share > at_ends.share or len(at_ends.causes) > 1):
        return shift
    return at_ends if at_ends.share >= NEARLY_ALL else Finding()


def _hint(case: Case) -> str | None:
    """What all the impossible transitions have in common, where no known mistake explains them."""
    wrong = case.steps.at(case.impossible)
    if _is_blank(case):
        return "They are all blank, like the part of a buffer that is not yet filled; leave it out."
    if ((wrong.states < 0) | (wrong.next_states < 0)).all():
        return (
            "They all hold an observation that the env never gives; pass the env with the wrappers "
            "that made the observations, and store them unscaled."
        )
    if wrong.done.all() and case.support.find(wrong.flagged(False), True, True).min() >= 0:
        return (
            "They are all last steps of episodes. If your code adds gamma * V(final observation) "
            "to the reward at a time limit, pass the critic as values= or next_values=."
        )
    if case.support.allows(wrong, any_reward=True).all():
        return "In all of them only the reward is wrong; is it shaped or normalised?"
    in_order = np.count_nonzero(case.steps.next_states[:-1] == case.steps.states[1:])
    if case.n_steps == 1 and 2 * in_order < case.steps.states[1:].size:
        return "If these are n-step returns, pass n_steps=."
    return None


def _is_blank(case: Case) -> bool:
    """Whether the impossible transitions are the rows at the end of a buffer that is not full."""
    wrong = case.steps.at(case.impossible)
    equal = (wrong.states == wrong.next_states) & (wrong.actions == wrong.actions[0])
    return bool(case.impossible[-1].all() and (equal & (wrong.rewards == 0)).all())


def _stuck_observations(case: Case) -> Finding | None:
    """Observations that equal their next observations, or that never change."""
    steps, wrong = case.steps, case.impossible
    states, next_states = steps.states, steps.next_states
    if len(wrong) < FEWEST_STEPS or min(states.min(), next_states.min()) < 0:
        return None
    aliased = Finding((Cause("observations-aliased"),))
    unmoved = states == next_states
    if unmoved.all() and np.mean(states[1:] != states[:-1]) > FEW:
        return aliased  # the state changes between steps, more often than resets could explain
    never_change = (states == states[0]).all() and (next_states == next_states[0]).all()
    if never_change and not (unmoved | steps.done).all():
        return aliased  # the episode moved on, so the next step cannot have begun in the same state

    # An agent may really be stuck, so look for moves that no reward or flag would make possible.
    moves = [case.support.find(steps.flagged(flag), any_reward=True) for flag in (False, True)]
    misplaced = wrong & ~steps.terminated & (np.maximum(*moves) < 0)
    if misplaced.sum() < FEW * wrong.sum():
        return None
    mostly_unmoved = unmoved[misplaced].mean() >= NEARLY_ALL
    if mostly_unmoved or (next_states == next_states[0]).all():
        return aliased
    if not (states == states[0]).all():
        return None
    if not np.isin(states[0], case.starts).all():
        return aliased
    return Finding((Cause("observation-not-advanced"),), alike=("observations-aliased",))


def _in_a_whole_column(case: Case) -> Finding | None:
    """A mistake in every reward, action or flag, and those at episode ends that come with it."""
    fits = []
    for suspect, undone in _column_mistakes(case):
        left = undone.impossible.sum()
        if left < case.impossible.sum() and (others := _at_episode_ends(undone)).share == 1:
            fits.append((left, suspect, others.causes))
    if not fits:
        return None
    fewest, chief, at_ends = min(fits, key=lambda fit: fit[0])
    rivals = {rival.name for left, rival, _ in fits if left == fewest} - {chief.name}
    return Finding((chief, *at_ends), alike=tuple(sorted(rivals)))


def _column_mistakes(case: Case) -> Iterator[tuple[Cause, Case]]:
    """Each mistake, with the case in which it is undone. In a tie, the first is named."""
    steps, n_actions = case.steps, case.support.mdp.n_actions
    yield Cause("done-mask-inverted"), case.changed(terminated=~steps.terminated)
    for suspect, rewards in _altered_rewards(case):
        yield suspect, case.changed(case.support.with_rewards(rewards))
    for offset, side in ((1, "high"), (-1, "low")):
        undone = case.changed(actions=(steps.actions - offset) % n_actions)
        yield Cause("actions-shifted", f"but are each one too {side}"), undone


def _altered_rewards(case: Case) -> Iterator[tuple[Cause, Floats]]:
    """Each way to alter rewards, with what it makes of the listed ones."""
    steps, true = case.steps, case.support.listed.rewards
    if not np.isfinite(steps.rewards).all():
        return
    for rounded in (np.trunc, np.round, np.floor):
        yield Cause("reward-rounded"), rounded(true)
    yield Cause("reward-clipped", "to [-1, 1]"), true.clip(-1, 1)
    yield Cause("reward-clipped", "to their sign"), np.sign(true)
    moves = case.support.find(steps, any_reward=True)
    due, paid = true[moves[moves >= 0]], steps.rewards[moves >= 0]
    if len(np.unique(due)) > 1:  # a fitted number would explain any change to a single reward
        factor = np.quantile(paid[due != 0] / due[due != 0], 0.5, method="nearest")
        yield Cause("reward-scaled", f"by a factor of {factor:.4g}"), factor * true
        if bound := np.abs(steps.rewards).max():
            yield Cause("reward-clipped", f"to [-{bound:g}, {bound:g}]"), true.clip(-bound, bound)


def _shifts_in_time(case: Case) -> Iterator[Finding]:
    """How many impossible transitions become possible if some columns are moved by one step."""
    steps, wrong = case.steps, case.impossible
    before = wrong[1:-1].sum()

    def remaining(columns: tuple[str, ...], offset: int) -> int:
        moved = {name: np.roll(getattr(steps, name), offset, axis=0) for name in columns}
        return int(case.changed(**moved).impossible[1:-1].sum())

    names = ("actions", "rewards", "terminated")
    groups = [group for size in (1, 2, 3) for group in combinations(names, size)]
    for group, (offset, side) in product(groups, [(1, "after"), (-1, "before")]):
        base = min(before, remaining(group, FAR)) if len(wrong) > 2 * FAR else before
        detail = f"so each observation has the {' and '.join(group)} of the step {side}"
        share = 1 - remaining(group, offset) / base if base else 0.0
        yield Finding((Cause("shifted", detail),), share)

    # An observation that is not advanced repeats the last one, where the last next one belongs.
    repeated = wrong & (steps.states == np.roll(steps.states, 1, axis=0))
    advanced = case.changed(states=np.roll(steps.next_states, 1, axis=0))
    if before and np.isin(steps.states, case.starts).all():
        share = (repeated & ~advanced.impossible)[1:-1].sum() / before
        yield Finding((Cause("observation-not-advanced"),), share)


def _at_episode_ends(case: Case) -> Finding:
    """The mistakes that explain some impossible transitions, in the order of how many."""
    causes, unexplained = [], case.impossible.copy()
    suspects = dict(_suspects(case)) if unexplained.any() else {}
    while suspects:
        name = max(suspects, key=lambda name: np.count_nonzero(suspects[name] & unexplained))
        if not (suspects[name] & unexplained).any():
            break
        causes.append(Cause(name))
        unexplained &= ~suspects[name]
    return Finding(tuple(causes), 1 - unexplained.sum() / max(case.impossible.sum(), 1))


def _suspects(case: Case) -> Iterator[tuple[str, Mask]]:
    """Each mistake with the transitions that it could have made. In a tie, the first is named."""
    steps, wrong = case.steps, case.impossible
    continuing, to_start = ~steps.terminated, np.isin(steps.next_states, case.starts)

    def fits(support: Support, suspects: Transitions, anywhere: Mask | bool) -> Mask:
        found = wrong.copy()
        anywhere = np.broadcast_to(anywhere, wrong.shape)[wrong]
        found[wrong] = support.find(suspects.at(wrong), anywhere) >= 0
        return found

    cut_short = steps.terminated & fits(case.support, steps.flagged(False), to_start)
    yield "truncation-as-termination", _at_time_limit(case, cut_short)

    empty = wrong & continuing & to_start & (steps.rewards == 0)
    if _are_reset_steps(case, empty, to_start):
        yield "reset-step-stored", empty

    restarted = continuing & to_start & fits(case.support, steps, True)
    from_reset = "bootstrap-from-reset", _at_time_limit(case, restarted)
    ignored = "terminated-ignored", continuing & fits(case.support, steps.flagged(True), to_start)
    yield from (from_reset, ignored) if steps.terminated.any() else (ignored, from_reset)

    if case.n_steps > 1:
        with suppress(TooManyPaths):
            crossing = case.one_step.over_steps(case.n_steps, case.gamma, case.starts)
            either = [fits(crossing, steps.flagged(end), steps.terminated) for end in (False, True)]
            yield "n-step-crosses-episodes", np.logical_or(*either)
    elif len(wrong) > 1 and (steps.next_states[:-1] == steps.states[1:]).all():
        # State 0 stands for every start, on both sides of the comparison.
        starting = Support.of(case.support.mdp, case.starts, case.support.tolerance)
        starting = starting.changed(states=0 * starting.listed.states)
        begins = fits(starting, steps._replace(states=0 * steps.states), steps.terminated)
        after_end = np.roll(steps.done, 1, axis=0)
        dropped = begins & after_end | _at_time_limit(case, begins & ~after_end, begin=True)
        yield "reset-observation-dropped", dropped


def _at_time_limit(case: Case, suspects: Mask, begin: bool = False) -> Mask:
    """The suspects, if they could be where a time limit fell. It need not be the env's own limit.

    With `begin`, they should be the steps that follow a time limit.
    """
    steps = case.steps
    if steps.truncated.any():
        return suspects & np.roll(steps.truncated, int(begin), axis=0)
    in_order = np.count_nonzero(steps.next_states[:-1] == steps.states[1:])
    # In episodes of two steps, half of the steps still follow on from the one before.
    if 3 * in_order <= suspects.size or not suspects.any():
        return suspects & bool(case.impossible.mean() <= FEW * case.n_steps)
    ends = case.impossible | np.roll(steps.terminated, int(begin), axis=0)
    lengths = _episode_lengths(ends, suspects)
    limit = np.bincount(lengths).argmax()
    # A truncated step can be possible by coincidence. The next suspect then comes a multiple later.
    return suspects & bool(limit > 1 and np.mean(lengths % limit == 0) >= MOST)


def _episode_lengths(ends: Mask, chosen: Mask) -> Ints:
    """For each of the `chosen` ends, the number of steps since the end before it in that env."""
    clock = np.arange(1, len(ends) + 1)[:, None]
    latest = np.maximum.accumulate(np.where(ends, clock, 0))
    return np.diff(latest, axis=0, prepend=0)[chosen]


def _are_reset_steps(case: Case, empty: Mask, to_start: Mask) -> bool:
    """Whether the `empty` steps, which pay 0 and lead to a start, are those of NextStep autoreset.

    In an env whose ordinary steps pay 0 too, they could also be last steps of episodes, stored
    with the observation from the reset.
    """
    steps = case.steps
    if steps.done.any():  # a reset step begins in the state in which the episode ended
        return bool(np.isin(steps.states[empty], steps.next_states[steps.done & ~to_start]).any())
    if not _at_time_limit(case, empty).any():
        return False
    suspects = steps.at(empty)
    could_be_last = case.support.find(suspects, anywhere=True) >= 0
    if not (could_be_last | case.support.allows(suspects.flagged(True))).all():
        return True
    # Only the clock is left: a stored reset step makes each episode one step longer than the limit.
    return bool(np.bincount(_episode_lengths(empty, empty)).argmax() - 1 == case.time_limit)
