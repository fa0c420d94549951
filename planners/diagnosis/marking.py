"""Marking a table that was worked out, and finding the mistake that would reproduce it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice, permutations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from planners.array_types import Mask
from planners.diagnosis.diagnosis import Cause, Diagnosis
from planners.diagnosis.entries import Actions, Numbers
from planners.diagnosis.mistakes import MISTAKES
from planners.diagnosis.task import Task
from planners.models.mdp import MDP

FAR_CLOSER = 20  # times: enough to name a mistake if loose stopping has changed its last digits
MOST_REORDERED = 4  # actions; more have too many orders to try, and one might fit by chance

Entries = Numbers | Actions


@dataclass(frozen=True, eq=False, repr=False)
class Marks(Diagnosis):
    """A diagnosis, with the fraction that is right of the entries that its verdict counts."""

    share_right: float = 1.0


NEVER_ENDS = Cause(
    "never-ends",
    "each action ties for the best, but together they form a cycle that never ends",
    "among tied actions, take one that leads toward a terminal state",
)
CUT_OFF = Cause("digits-cut-off", "the last digit is cut off", "round to the nearest")
UPSIDE_DOWN = Cause("upside-down", "the rows are upside down", "put row 0 at the top")
TRANSPOSED = Cause("transposed", "rows and columns are swapped", "index by row, then column")
REORDERED = Cause("actions-reordered", "the actions are in another order", "number them as the env")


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
            return _explained(_marks(entries, never_ending), [NEVER_ENDS])
        if entries.reference is not task.answer:
            return _noted(marks, "It agrees with sweeps that are each rounded, as by hand.")
        return marks
    if isinstance(entries, Numbers):
        if entries.is_cut_off():
            return _explained(marks, [CUT_OFF])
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
        yield UPSIDE_DOWN, states.reshape(-1, mdp.columns)[::-1].ravel()
        yield TRANSPOSED, states.reshape(mdp.columns, -1).T.ravel()
    if table.ndim == 2 and mdp.n_actions <= MOST_REORDERED:
        for order in islice(permutations(range(mdp.n_actions)), 1, None):
            yield REORDERED, np.s_[:, list(order)]


def _causes(task: Task, entries: Entries) -> Iterator[Cause]:
    """Each mistake that reproduces the table, or else one that comes far closer than any other.

    A rounded table must match in every cell. One that was never rounded comes from code, whose
    stopping rule may have changed its last digits.
    """
    already_right = ~entries.wrong(task.answer)
    misfit = entries.misfit if isinstance(entries, Numbers) and entries.can_be_fitted() else None
    near: list[tuple[float, Cause]] = []
    found = False
    for name, mistake in MISTAKES.items():
        excused = already_right & (name == "discount-forgotten-once")  # perhaps in one cell only
        for cause, changed in mistake.forms(task, misfit):
            if known := task.solved_mistakes.get(cause):
                changed = changed.answered(known)
            elif changed.sweeps is None and changed.has_answer:
                task.solved_mistakes[cause] = changed.answer
            if changed.has_answer and (entries.explained(changed.answer) | excused).all():
                found = True
                yield cause
                break
            if misfit:
                near.append((misfit(changed), cause))
    if misfit and not (found or entries.is_rounded):
        # The mistake must also come far closer than correct sweeps that stopped early.
        unfinished = [gap for gap, cause in near if cause.name == "stopped-early"]
        gap, cause = min(near)
        if gap * FAR_CLOSER < min([misfit(task), *unfinished]):
            yield cause._replace(what=f"{cause.what}, but for the last digits")
