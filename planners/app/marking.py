"""Answer keys, blank sheets, the marking of sheets, and the gradebook of a class."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from gridworld_env.checks import one_of, whole
from gridworld_env.files import write_csv
from planners import Diagnosis
from planners.app.study.answers import ARROWS, NUMBERS, Tables, answer
from planners.app.study.columns import as_text
from planners.app.subjects.subject import Subject, open_subject, read_policy, read_sheet
from planners.diagnosis.marking import Marks, mark
from planners.diagnosis.task import Answer, Task

FilePath = str | os.PathLike[str]


def save_sheet(
    world: Any,
    path: FilePath,
    show: str = "values",
    *,
    sweeps: int | None = None,
    policy: str | Path | None = None,
    decimals: int | None = None,
    blank: bool = False,
) -> None:
    """Write an answer key, or a blank sheet for a student, as a CSV file.

    Args:
        world: A world as `load_world` takes it, a model file, or a built-in model's name.
        path: The file to write. An earlier file of that name is replaced.
        show: The table: "values", "q", "visits", "policy" or "greedy".
        sweeps: The table is the one after this many sweeps from zero. By default it is the
            one that the sweeps converge to.
        policy: "uniform", or a sheet of actions, to evaluate in place of the optimal policy.
        decimals: The decimal places of the numbers. By default no digit is lost.
        blank: Whether to write a question mark in place of each entry.

    Raises:
        ValueError: If the world cannot be read or solved, or the file cannot be written.
    """
    subject, tables = _question(world, show, sweeps, policy)
    table = tables[show]
    if blank:
        table = np.zeros_like(table) if show in ARROWS else np.full(table.shape, np.nan)
    decimals = None if decimals is None else whole(decimals, "decimals", 0)
    write_csv(path, subject.as_csv(show, table, decimals))


def mark_sheet(
    world: Any,
    path: FilePath,
    show: str = "values",
    *,
    sweeps: int | None = None,
    policy: str | Path | None = None,
    decimals: int | None = None,
    tol: float | None = None,
) -> Diagnosis:
    """Mark an answer sheet, as `bellman-grid solve --check` does.

    Args:
        world, show, sweeps, policy: As in `save_sheet`.
        path: The sheet.
        decimals: The decimal places to mark to. By default, those that the sheet shows.
        tol: How far a number may be from the right one.

    Returns:
        The verdict. It also has `share_right`, the fraction of the entries that are right.

    Raises:
        ValueError: If the sheet cannot be read. The message names the cause.

    Example:
        >>> from planners.app import mark_sheet, save_sheet
        >>> save_sheet("lesson", "key.csv", sweeps=3, decimals=2)
        >>> mark_sheet("lesson", "key.csv", sweeps=3).ok
        True
        >>> mark_sheet("lesson", "key.csv", sweeps=4).ok
        False
    """
    subject, tables = _question(world, show, sweeps, policy)
    return marker(subject, tables, show, decimals, tol)(Path(path))


def save_gradebook(path: FilePath, results: Mapping[Any, Diagnosis | ValueError]) -> None:
    """Write a CSV file with the columns sheet, result, share_right, mistake and verdict.

    Args:
        path: The file to write. An earlier file of that name is replaced.
        results: For the name of each sheet or student, what `mark_sheet` or `diagnose` returned
            or raised.

    Raises:
        ValueError: If the file cannot be written.
    """
    rows: list[tuple[object, ...]] = [("sheet", "result", "share_right", "mistake", "verdict")]
    for sheet, result in results.items():
        if isinstance(result, ValueError):  # it has no share, so that nobody takes it for a zero
            marks: tuple[object, ...] = (None, None, as_text(str(result)))
        else:
            share_right = result.share_right if isinstance(result, Marks) else float(result.ok)
            marks = (round(share_right, 4), result.mistake, result.verdict)
        rows.append((as_text(str(sheet)), outcome(result), *marks))
    write_csv(path, rows)


def marker(
    subject: Subject, tables: Tables, name: str, decimals: int | None, tol: float | None
) -> Callable[[Path], Marks]:
    """The function that marks a sheet against the table of that name."""
    if name == "policy" and tables.given is not None:
        raise ValueError("the policy is given; to mark the one that improves it, use --show greedy")
    task = tables.question
    if name == "visits":
        task = task.answered(Answer(tables.visits, tables.visits))

    def marks(path: Path) -> Marks:
        table, places = read_sheet(subject, path, name)
        if name == "q" or name in ARROWS:  # they are marked as (states, actions) tables
            table = task.mdp.table(table.ravel(), np.nan if name == "q" else False)
            places = None if places is None else task.mdp.table(places.ravel(), 0)
        return mark(task, name, table, places, decimals, tol)

    return marks


def outcome(result: Diagnosis | ValueError) -> str:
    """One of "right", "wrong" and "unreadable"."""
    return "unreadable" if isinstance(result, ValueError) else "right" if result.ok else "wrong"


def _question(
    world: Any, show: str, sweeps: int | None, policy: str | Path | None
) -> tuple[Subject, Tables]:
    one_of(show, "show", (*NUMBERS, *ARROWS))
    subject = open_subject(world)
    task = Task.of(subject.source(), sweeps=None if sweeps is None else whole(sweeps, "sweeps", 0))
    return subject, answer(task, read_policy(subject, task.mdp, policy))
