"""Marking a table that was worked out, and finding the mistake that would reproduce it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice, permutations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from planners import checks, progress
from planners.adapters.sources import as_mdp
from planners.array_types import Floats, Ints, Mask
from planners.bellman import max_over_actions, q_table
from planners.diagnosis.diagnosis import Cause, Diagnosis
from planners.diagnosis.task import Answer, Task
from planners.models.mdp import MDP
from planners.models.policies import mean_under, moves_under, row_mean
from planners.numerics.graphs import leading_to
from planners.ties import best_actions

MOST_PLACES = 6  # a table with more decimals was never rounded
UNROUNDED_PLACES = 4  # such a table is marked to these, which any usual stopping rule reaches
USUAL_PLACES = 2  # fewer say almost nothing about small values
FEWEST_TO_FIT = 3  # different numbers; some gamma would come close to any fewer
SAME_VALUE = 1e-5  # ten times the error that the solver allows itself
SLACK = 1e-9  # lets a number that lies half way be rounded up or down
MOST_SWEEPS = 1000  # more than anyone works by hand, or stops at on purpose
LAST_DIGIT = 1.5  # units of the last place: an error up to this shows in the last digit alone
FAR_CLOSER = 20  # times: enough to name a mistake if loose stopping has changed its last digits
MOST_REORDERED = 4  # actions; more have too many orders to try, and one might fit by chance
LEAST_GAMMA_GAP = 0.05  # of 1 - gamma: a gamma that is closer only fits the table's rounding

Forms = Iterator[tuple[Cause, Task]]  # each mistake, with the task that such work solves


class Numbers:
    """Values or Q, with NaN for a blank.

    Args:
        task: The question that they answer.
        numbers: (states,) values or (states, actions) Q.
        written: The decimals with which each number was written, if that is known.
        decimals: The decimals to mark to. By default, those that the table shows.
        tol: How far a number may be from the right one, apart from its rounding.
    """

    noun = "value"

    def __init__(
        self,
        task: Task,
        numbers: Floats,
        written: NDArray[Any] | None,
        decimals: int | None,
        tol: float | None,
    ) -> None:
        numbers = _without_float32_noise(numbers)
        self.task, self.numbers, self.right = task, numbers, task.answer.like(numbers)
        self.needed, allowed, self.terminal_rewards = _cells(task)
        if numbers.ndim == 2:
            self.needed = self.needed[:, None] & task.mdp.available
            allowed = allowed[:, None] & task.mdp.available
            self.terminal_rewards = self.terminal_rewards[:, None]
        self.given = allowed & ~np.isnan(numbers)
        # A terminal cell that pays as it is left has a value to work out, though it may be blank.
        self.counted = self.needed | (allowed & (self.right != 0))
        self.is_rounded = bool(_has(numbers, MOST_PLACES)[self.given].all())
        if decimals is None:
            self.places = self._places_meant(written)
        else:
            self.places = np.full(numbers.shape, checks.count(decimals, "decimals", 0))
        self.most = int(self.places[self.given].max(initial=0))
        self.unit, self.tol = 10.0**-self.places, tol or 0.0
        precision = f"{self.most} decimal {'place' if self.most == 1 else 'places'}"
        fewest = self.places[self.given & self.needed].min(initial=self.most)
        if fewest < self.most:
            precision = f"the decimal places written, which range from {fewest} to {self.most}"
        self.agrees, self.differ = f"agrees to {precision}", f"are off at {precision}"
        if tol:
            self.agrees, self.differ = f"is within {tol:g}", f"are off by more than {tol:g}"

    def _places_meant(self, written: NDArray[Any] | None) -> Ints:
        """Final zeros get dropped, so 0.5 among 0.67 and 0.91 stands for 0.50.

        But -12.2 among -9.56 and -1.99 has as many significant figures as they have.
        """
        right, counted = self.right, self.given & np.isfinite(self.numbers)
        if not self.is_rounded:
            return np.full(right.shape, UNROUNDED_PLACES)
        if written is None:
            written = np.sum([~_has(self.numbers, places) for places in range(MOST_PLACES)], axis=0)
        written = written.clip(None, MOST_PLACES)
        most = written[counted].max(initial=0)
        sizes = np.abs(right[self.needed & np.isfinite(right)])
        if most <= 0 and 2 * np.count_nonzero(sizes < 10) >= len(sizes):
            return np.full(written.shape, USUAL_PLACES)  # whole numbers would say almost nothing
        figures = (written + _magnitude(self.numbers))[counted].max(initial=0)
        fewest = np.minimum(figures - _magnitude(right), min(most, USUAL_PLACES))
        meant = np.where(counted & (self.numbers != 0), np.maximum(written, fewest), most)
        return np.asarray(meant, int)

    def gaps(self, answer: Answer) -> Floats:
        """The size of each error. It is 0 for a blank, and for a terminal cell's reward."""
        right = answer.like(self.numbers)
        differ = self.given & (self.numbers != right) & (self.numbers != self.terminal_rewards)
        return np.abs(np.subtract(self.numbers, right, out=np.zeros(right.shape), where=differ))

    def wrong(self, answer: Answer, units: float = 0.5) -> Mask:
        """The entries that are off by more than so many units of their last place."""
        allowed = units * self.unit + self.tol + SLACK + 2 * answer.errors_like(self.numbers)
        wrong: Mask = self.gaps(answer) > allowed
        return wrong

    @cached_property
    def reference(self) -> Answer:
        """The exact answer, or that of rounded sweeps if more of the table agrees with it."""
        answers = [self.task.answer]
        if self.is_rounded and self.wrong(self.task.answer).any():
            # People work with the decimals that they hand in, or with one more.
            for places in (self.most, self.most + 1):
                answers.append(_nearest_by_hand(self.task, self.numbers, places))
        return min(answers, key=lambda answer: np.count_nonzero(self.wrong(answer)))

    def explained(self, answer: Answer) -> Mask:
        """The entries that this answer reproduces."""
        return ~self.wrong(answer)

    def misfit(self, task: Task) -> float:
        """The distance from a task's answer."""
        return float(np.hypot.reduce(self.gaps(task.answer), None)) if task.has_answer else np.inf

    def can_be_fitted(self) -> bool:
        """Whether there are enough different numbers for a close fit to mean something."""
        return len(np.unique(self.numbers[self.given & self.needed])) >= FEWEST_TO_FIT

    def only_last_digits_differ(self) -> bool:
        """Whether every error is so small that any slip in rounding could have caused it."""
        return not self.wrong(self.reference, LAST_DIGIT).any()

    def is_cut_off(self) -> bool:
        """Whether the digits are the right answer's, but cut off where they should be rounded."""
        cut = np.trunc(self.right / self.unit * (1 + SLACK)) * self.unit
        several = np.count_nonzero(self.wrong(self.task.answer)) > 1  # one could be any slip
        return self.is_rounded and bool(several) and not self.wrong(Answer(cut, cut)).any()

    def shown(self, *at: int) -> tuple[str, str]:
        """The given entry and the right one, as text. A model with costs shows costs."""
        sign = -1 if self.task.mdp.costs else 1
        given = f"{sign * self.numbers[at]:z.{max(self.places[at], 0)}f}"
        right = f"{sign * self.right[at]:z.{max(self.most, USUAL_PLACES)}f}"
        return given if self.given[at] else "none", right


class Actions:
    """A mask of the actions chosen in each state. Any of the best is right, and so are several.

    An action is among the best if its Q is within `tol` of the best Q.
    """

    noun, agrees, differ = "action", "is among the best", "are not among the best"
    is_rounded = False

    def __init__(self, task: Task, chosen: Mask, tol: float | None) -> None:
        self.task, self.chosen, self.tol, self.reference = task, chosen, tol or 0.0, task.answer
        self.needed = self.counted = _cells(task)[0]
        self.given = self.needed & chosen.any(axis=1)

    def best(self, answer: Answer) -> Mask:
        """The best actions of an answer."""
        errors = answer.errors_like(answer.values) + self.tol / 2
        return best_actions(answer.q, errors, self.task.mdp.available)

    def wrong(self, answer: Answer) -> Mask:
        """The states in which some chosen action is not among the best."""
        wrong: Mask = self.given & (self.chosen & ~self.best(answer)).any(axis=1)
        return wrong

    def explained(self, answer: Answer) -> Mask:
        """The states that this answer reproduces. A tie of all actions explains no error."""
        undecided = (self.best(answer) == self.task.mdp.available).all(axis=1)
        explained: Mask = ~self.wrong(answer) & ~(undecided & self.wrong(self.task.answer))
        return explained

    def never_ending(self) -> Mask:
        """With no discount, actions that each tie for the best can form a cycle that earns less."""
        task = self.task
        if task.gamma < 1 or task.sweeps is not None or task.policy is not None:
            return np.zeros_like(self.given)
        chosen = np.where(self.given[:, None], self.chosen, self.best(task.answer))
        policy = chosen / chosen.sum(axis=1, keepdims=True)
        earned, mdp = replace(task, policy=policy).answer.values, task.mdp.with_terminations()
        short: Mask = ~np.isclose(earned, task.answer.values, SAME_VALUE, SAME_VALUE)
        can_end = leading_to(moves_under(policy, mdp), mean_under(policy, mdp.termination) > 0)
        return self.given & short & ~can_end

    def shown(self, *at: int) -> tuple[str, str]:
        """The chosen actions and the best ones, as text."""

        def named(actions: Mask) -> str:
            names = (self.task.action_name(at[0], a) for a in np.flatnonzero(actions).tolist())
            return " or ".join(names) or "none"

        return named(self.chosen[at]), named(self.best(self.task.answer)[at])


def _without_float32_noise(numbers: Floats) -> Floats:
    """0.74 is stored in float32 as 0.74000001. If all the numbers are like that, restore them."""
    scale = 10.0 ** (np.finfo(np.float32).precision - _magnitude(numbers))
    short: Floats = np.round(numbers * scale) / scale
    with np.errstate(over="ignore"):
        is_same = np.array_equal(short.astype(np.float32), numbers, equal_nan=True)
    return short if is_same else numbers


def _has(numbers: Floats, places: int) -> Mask:
    """Whether each number has at most these decimals, but for the noise in a float's last bits."""
    return np.isclose(numbers, numbers.round(places), 1e-12, 0, equal_nan=True)


def _magnitude(numbers: Floats) -> Floats:
    """2 for 12.3, 0 for 0.5 and -1 for 0.05."""
    digits: Floats = np.floor(np.log10(np.abs(numbers).clip(SLACK, 1 / SLACK))) + 1
    return digits


def _cells(task: Task) -> tuple[Mask, Mask, Floats]:
    """The states that need an entry, those that may have one, and each terminal cell's reward."""
    if task.grid is None:
        size = task.mdp.n_states
        return ~task.mdp.kinds.terminal, np.ones(size, bool), np.full(size, np.nan)
    world = task.grid.world
    needed = world.per_state(world.holds)
    rewards = world.per_state(lambda cell: world.reward_of(cell) if cell.ending else np.nan, float)
    return needed, needed | ~np.isnan(rewards), rewards * task.reward_scale


def _nearest_by_hand(task: Task, numbers: Floats, places: int) -> Answer:
    """Of the tables that sweeps rounded to `places` can give, the one nearest to `numbers`.

    A number that lies half way may be rounded up or down. A sweep is monotone, so every choice
    gives a table between that of always rounding down and that of always rounding up.
    """
    low, high = (_rounded_sweeps(task, places, nudge).like(numbers) for nudge in (-SLACK, SLACK))
    nearest = np.clip(numbers, low, high)
    return Answer(nearest, nearest)


def _rounded_sweeps(task: Task, places: int, nudge: float) -> Answer:
    """The last sweep, unrounded. Without `task.sweeps`, it is the first to change nothing."""
    mdp, policy = task.mdp, task.policy
    values = np.zeros(mdp.n_states)
    for sweep in range(1, MOST_SWEEPS + 1 if task.sweeps != 0 else 0):
        swept = next(task.sweeps_from(values))
        rounded, seen = np.round(swept + nudge, places), swept
        # In place, each state sees the rounded new values of those before it. So repeat the sweep
        # with the latest of those. Each time, at least one more state gets its final value.
        while task.in_place and not np.array_equal(seen, rounded):
            seen, q = rounded, task.sweep_q(values, rounded)
            swept = max_over_actions(mdp, q) if policy is None else row_mean(policy, mdp, q)
            rounded = np.round(swept + nudge, places)
        if sweep == task.sweeps or np.array_equal(rounded, values):
            return Answer(swept, mdp.table(task.sweep_q(values, rounded), -np.inf))
        values = rounded
    return task.answer


Entries = Numbers | Actions


@dataclass(frozen=True, eq=False, repr=False)
class Marks(Diagnosis):
    """A diagnosis, with the fraction that is right of the entries that its verdict counts."""

    share_right: float = 1.0


def mark(
    task: Task,
    form: str,
    table: NDArray[Any],
    places: NDArray[Any] | None = None,
    decimals: int | None = None,
    tol: float | None = None,
) -> Marks:
    """Mark a table, and name the mistake that reproduces it if it is wrong.

    Args:
        task: The question that the table answers.
        form: "values", "q", "visits", "policy", or "greedy" for the actions that are best by one
            more backup. No mistake is looked for in visits.
        table: Numbers, with NaN for a blank. For a policy, a mask of the chosen actions.
        places: The decimals with which each number was written, if that is known.
        decimals: The decimals to mark to. By default, those that the table shows.
        tol: How far a number may be from the right one, or an action's Q from the best.

    Raises:
        ValueError: If the table is empty.
    """
    if form == "greedy" and task.sweeps is not None:
        task = replace(task, sweeps=task.sweeps + 1)
        if task.in_place:  # the backup that picks the actions updates no value
            before = task.before_last_backup
            task = task.answered(Answer(before, q_table(task.mdp, before, task.gamma)))

    def read(index: Any = ...) -> Entries:
        if form in ("policy", "greedy"):
            return Actions(task, table[index], tol)
        return Numbers(task, table[index], None if places is None else places[index], decimals, tol)

    entries = read()
    if not entries.given.any():
        raise ValueError(f"the table has no {entries.noun}s; give one for each open cell")
    if form == "visits":
        return _marks(entries, entries.wrong(task.answer))
    wrong = entries.wrong(entries.reference)
    marks = _marks(entries, wrong)
    if not (wrong & entries.counted).any():
        if isinstance(entries, Actions) and (never_ending := entries.never_ending()).any():
            return _explained(_marks(entries, never_ending), [Cause("never-ends")])
        if entries.reference is not task.answer:
            return _noted(marks, "It agrees with sweeps that are each rounded, as by hand.")
        return marks
    if task.in_place and not entries.wrong(replace(task, in_place=False).answer).any():
        return replace(marks, verdict=f"{marks.verdict} These sweeps are not in place.")
    if isinstance(entries, Numbers):
        if entries.is_cut_off():
            return _explained(marks, [Cause("digits-cut-off")])
        if entries.only_last_digits_differ():
            return _noted(marks, "Only last digits differ; check the rounding.")
    elif form == "policy" and task.sweeps is not None and mark(task, "greedy", table, tol=tol):
        return _noted(
            marks,
            f"These actions are greedy on the values after sweep {task.sweeps}, so the sheet is "
            "right for --show greedy. The policy is the actions that gave those values.",
        )
    elif np.count_nonzero(wrong) == 1:  # many mistakes would change any one action
        return marks
    for cause, index in _rearrangements(task.mdp, table):
        moved = read(index)
        if moved.given[moved.needed].all() and not moved.wrong(task.answer).any():
            return _explained(marks, [cause])
    return _explained(marks, list(_causes(task, entries)))


def _marks(entries: Entries, wrong: Mask) -> Marks:
    task, counted = entries.task, entries.counted
    faulty = (wrong & counted) | (entries.needed & ~entries.given)
    notes = tuple(
        f"Not marked: {task.place(state)} is a terminal state, whose value is always 0."
        for state in np.unique(np.argwhere(wrong & ~counted)[:, 0]).tolist()
    )
    if not faulty.any():
        return Marks(True, None, f"Right: every {entries.noun} {entries.agrees}.", notes)
    some = f"{faulty.sum()} of {counted.sum()} {entries.noun}s"
    verdict = f"Incomplete: {some} left out; the rest agree."
    if (wrong & counted).any():
        verdict = f"Wrong: {some} {entries.differ}."
    rows = [(task.place(*at), *entries.shown(*at)) for at in np.argwhere(faulty).tolist()]
    table = (("where", "given", "right"), *rows)
    return Marks(False, None, verdict, notes, table, share_right=float(np.mean(~faulty[counted])))


def _noted(marks: Marks, *notes: str) -> Marks:
    return replace(marks, notes=(*marks.notes, *notes))


def _explained(marks: Marks, causes: list[Cause]) -> Marks:
    if not causes:
        return _noted(marks, "None of the usual mistakes reproduces it.")
    first, *others = causes
    notes = [f"This mistake reproduces it: {first.what} ({first.name})."]
    notes += [f"So does this one: {cause.what} ({cause.name})." for cause in others]
    alike = tuple(cause.name for cause in others)
    return replace(_noted(marks, *notes), mistake=first.name, mend=first.fix, alike=alike)


def _rearrangements(mdp: MDP, table: NDArray[Any]) -> Iterator[tuple[Cause, Any]]:
    """Ways to copy a right answer out wrongly, each with the index that undoes it."""
    if mdp.columns:
        states = np.arange(mdp.n_states)
        yield Cause("upside-down"), states.reshape(-1, mdp.columns)[::-1].ravel()
        yield Cause("transposed"), states.reshape(mdp.columns, -1).T.ravel()
    if table.ndim == 2 and mdp.n_actions <= MOST_REORDERED:
        for order in islice(permutations(range(mdp.n_actions)), 1, None):
            yield Cause("actions-reordered"), np.s_[:, list(order)]


def _causes(task: Task, entries: Entries) -> Iterator[Cause]:
    """Each mistake that reproduces the table, or else one that comes far closer than any other.

    A rounded table must match in every cell. One that was never rounded comes from code, whose
    stopping rule may have changed its last digits.
    """
    already_right = ~entries.wrong(task.answer)
    misfit = entries.misfit if isinstance(entries, Numbers) and entries.can_be_fitted() else None
    near: list[tuple[float, Cause]] = []
    found = set()
    for cause, changed in chain(_in_the_rules(task), _in_sweeps(task), _in_gamma(task, misfit)):
        if cause.name in found:
            continue
        if known := task.solved_mistakes.get(cause):
            changed = changed.answered(known)
        elif changed.sweeps is None and changed.has_answer:
            task.solved_mistakes[cause] = changed.answer
        excused = already_right & (cause.name == "discount-forgotten-once")  # perhaps in one cell
        if changed.has_answer and (entries.explained(changed.answer) | excused).all():
            found.add(cause.name)
            yield cause
        elif misfit and not entries.is_rounded:
            near.append((misfit(changed), cause))
    if misfit and near and not found:
        # The mistake must also come far closer than correct sweeps that stopped early.
        unfinished = [gap for gap, cause in near if cause.name == "stopped-early"]
        gap, cause = min(near)
        if gap * FAR_CLOSER < min([misfit(task), *unfinished]):
            yield Cause(cause.name, f"{cause.detail} but for the last digits".lstrip())


def _in_the_rules(task: Task) -> Forms:
    """Mistakes in reading the model, or the rules of a grid world."""
    endless = replace(task.mdp, terminated=np.zeros_like(task.mdp.terminated), goal=None)
    cause = Cause("terminated-ignored", "so a terminal state pays again and again")
    yield cause, replace(task, mdp=endless)
    if task.grid is None:
        return
    world = task.grid.world
    slip = world.slip.total
    changes: dict[str, dict[str, Any]] = {
        "other-reward-convention": {"reward_on": "exit" if world.reward_on == "entry" else "entry"},
        "living-reward-forgotten": {"living_reward": 0.0},
        "living-reward-flipped": {"living_reward": -world.living_reward},
        "slip-to-each-side": {"slip": {"left": slip, "right": slip}} if slip <= 0.5 else {},
        "slip-three-ways": {"slip": dict.fromkeys(["left", "right", "back"], slip / 3)},
    }
    worlds = {name: replace(world, **change) for name, change in changes.items()}
    for name, changed in {"slip-forgotten": world.without_slip(), **worlds}.items():
        if changed != world:
            unscaled = replace(task, mdp=as_mdp(task.grid.table_of(changed)), reward_scale=1.0)
            yield Cause(name), unscaled.scaled(task.reward_scale)


def _in_sweeps(task: Task) -> Forms:
    """The task stopped after each other number of sweeps, until the values converge."""
    for in_place, manner in ((False, ""), (True, " in place")):
        swept = replace(task, in_place=in_place)
        for count, (before, values) in enumerate(islice(swept.replay(), MOST_SWEEPS), 1):
            progress.report("trying sweeps", count, MOST_SWEEPS)
            if count != task.sweeps:
                is_early = task.sweeps is None or count < task.sweeps
                name = "stopped-early" if is_early else "too-many-sweeps"
                answer = Answer(values, task.mdp.table(swept.sweep_q(before, values), -np.inf))
                cause = Cause(name, f"and the last was sweep {count}{manner}")
                yield cause, replace(task, sweeps=count).answered(answer)
            if np.abs(values - before).max() < SLACK:
                break
    if task.sweeps and not task.in_place:
        yield Cause("swept-in-place"), replace(task, in_place=True)


def _in_gamma(task: Task, misfit: Callable[[Task], float] | None) -> Forms:
    """Mistakes in discounting. A wrong gamma can be fitted to much, so it comes last."""
    from scipy.optimize import minimize_scalar

    mdp = task.mdp
    everywhere = replace(mdp, reward=task.gamma * mdp.reward)
    terminals_kept = replace(mdp, reward=np.where(mdp.terminated, mdp.reward, everywhere.reward))
    for detail, changed in (
        ("along with the next value", replace(task, mdp=everywhere)),
        ("except at the terminal states", replace(task, mdp=terminals_kept)),
        ("in place of the next value", replace(task, mdp=everywhere, gamma=1.0)),
    ):
        yield Cause("reward-discounted", detail), changed
    if task.sweeps != 0:
        last_backup = replace(task, gamma=1.0, sweeps=1, initial=task.before_last_backup)
        yield Cause("discount-forgotten-once"), last_backup
    yield Cause("wrong-gamma", "as if there were no discount"), replace(task, gamma=1.0)
    if misfit is None:
        return
    fitted = minimize_scalar(
        lambda gamma: min(misfit(replace(task, gamma=gamma)), 1e30),  # it needs finite numbers
        bounds=(0, 1),
        options={"xatol": 3e-4},  # enough for three decimals
    ).x
    for gamma in dict.fromkeys(round(float(fitted), places) for places in (2, 3)):
        if abs(gamma - task.gamma) > LEAST_GAMMA_GAP * (1 - task.gamma):
            yield Cause("wrong-gamma", f"as if gamma were {gamma:g}"), replace(task, gamma=gamma)
