"""Marking a table that was worked out, and finding the mistake that would reproduce it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice, permutations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from planners import progress
from planners.adapters.sources import as_mdp
from planners.array_types import Mask
from planners.bellman import action_values
from planners.diagnosis.diagnosis import Cause, Diagnosis
from planners.diagnosis.entries import MOST_SWEEPS, SLACK, Actions, Numbers
from planners.diagnosis.task import Answer, Task
from planners.models.mdp import MDP

FAR_CLOSER = 20  # times: enough to name a mistake if loose stopping has changed its last digits
MOST_REORDERED = 4  # actions; more have too many orders to try, and one might fit by chance
LEAST_GAMMA_GAP = 0.05  # of 1 - gamma: a gamma that is closer only fits the table's rounding

Entries = Numbers | Actions
Forms = Iterator[tuple[Cause, Task]]  # each mistake, with the task that such work solves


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
        sweeps = replace(task, in_place=in_place).replay()
        for count, (before, values) in enumerate(islice(sweeps, MOST_SWEEPS), 1):
            progress.report("trying sweeps", count, MOST_SWEEPS)
            if count != task.sweeps:
                is_early = task.sweeps is None or count < task.sweeps
                name = "stopped-early" if is_early else "too-many-sweeps"
                answer = Answer(values, action_values(task.mdp, before, task.gamma))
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
