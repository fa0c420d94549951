"""What the commands report with: messages, progress bars, and the files that they write."""

import csv
import os
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import click

from gridworld_env import World, draw
from gridworld_env.checks import printable
from gridworld_env.files import check_output, writing
from gridworld_env.render.svg import png
from planners import progress
from planners.app.study.parameters import flag
from planners.checks import InputError

PATIENCE = 1.0  # seconds before a job shows its progress; for a shorter one it would only flicker


def say(message: str) -> None:
    """Print one line on standard error."""
    print(f"bellman-grid: {printable(message)}", file=sys.stderr)


def explained(error: BaseException, command: click.Command) -> str:
    """An error's message, with each keyword that it names spelt as an option.

    An option that this command does not have is named as an option of `solve`.
    """
    own = {name for param in command.params for name in param.opts}

    def spell(keyword: str) -> str:
        return flag(keyword) if flag(keyword) in own else f"solve {flag(keyword)}"

    if isinstance(error, InputError):
        return error.spelled(spell)
    return str(error) or ("out of memory" if isinstance(error, MemoryError) else repr(error))


def save_png(path: Path, world: World, size: int | None = None, **layers: Any) -> None:
    """Save the picture that `draw` makes with these keywords."""
    with writing(path) as file:
        file.write(png(draw(world, size=size, **layers)))


@cache
def _announce(job: str) -> None:
    """Say, only once, that compiling has begun. No progress can be shown while it lasts."""
    say(f"{job}; this takes a few seconds")


@contextmanager
def working(label: str, alone: bool = False) -> Iterator[None]:
    """Show a progress bar on a terminal, if the block takes long.

    The bar follows the job that last reported its progress. With `alone`, it follows only the job
    called `label`, and not the smaller jobs within that one.
    """
    latest: dict[str, Any] = {"description": label, "completed": 0, "total": None}
    finished = threading.Event()

    def listen(job: str, done: float, total: float | None) -> None:
        if job.startswith("compiling"):
            _announce(job)
        elif job == label or not alone:
            latest.update(description=job, completed=done, total=total)

    def show() -> None:
        if finished.wait(PATIENCE):
            return
        from rich.console import Console
        from rich.progress import Progress, TimeElapsedColumn

        columns = *Progress.get_default_columns()[:3], TimeElapsedColumn()
        with Progress(
            *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
        ) as bar:
            task = bar.add_task(**latest)
            while not finished.wait(0.1):
                bar.tasks[0].total = latest["total"]
                bar.update(task, **latest)

    display = threading.Thread(target=show if sys.stderr.isatty() else None, daemon=True)
    display.start()
    try:
        with progress.listening(listen):
            yield
    finally:
        finished.set()
        display.join()


def guard(inputs: Iterable[str | Path | None], outputs: Iterable[Path | None], force: bool) -> None:
    """Check, before the work begins, that every output can be written and that no file is lost.

    Args:
        inputs: The files that the command reads. None stands for an option that was not given.
        outputs: The files that it is going to write.
        force: Whether `--force` was given.

    Raises:
        ValueError: If an output cannot be written, is an input or another output, or has content
            that the user has not agreed to replace, by `--force` or at a terminal's prompt.
    """
    taken, paths = {_identity(path) for path in inputs if path}, list(filter(None, outputs))
    for path in paths:
        check_output(path)
        if _identity(path) in taken:
            raise ValueError(f"{path} is named twice, and would be overwritten; pick another name")
        taken.add(_identity(path))
    for path in filter(has_content, paths):
        if not (force or _user_agrees(path)):
            raise ValueError(f"{path} exists; pick another name, or add --force to replace it")


def print_csv(rows: Iterable[Iterable[object]]) -> None:
    """Write the rows to the standard output."""
    csv.writer(sys.stdout, lineterminator="\n").writerows(rows)


def has_content(path: Path) -> bool:
    """Whether the file exists and is not empty."""
    return path.exists() and path.stat().st_size > 0


def _user_agrees(path: Path) -> bool:
    at_terminal = sys.stdin.isatty() and sys.stderr.isatty()
    return at_terminal and click.confirm(printable(f"Replace {path}?"), err=True)


def _identity(path: str | Path) -> object:
    """What all the names of one file share, whatever their links and letter case."""
    try:
        status = Path(path).stat()
    except (OSError, ValueError):
        return os.path.realpath(path)
    return status.st_dev, status.st_ino
