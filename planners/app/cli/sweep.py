"""`bellman-grid sweep`, and where its rows go."""

import os
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import click

from gridworld_env.files import write_csv
from planners import progress
from planners.app.cli import options
from planners.app.cli.console import explained, guard, has_content, print_csv, say, working
from planners.app.cli.learners import learner_options, read_policy, take_options
from planners.app.cli.options import counts, listed, numbers
from planners.app.experiments import runs
from planners.app.experiments.charts import save_charts
from planners.app.experiments.runs import SOLVE, Row, Setup, cells_of
from planners.app.experiments.workers import cluster, local
from planners.app.study.columns import MOST_ROWS
from planners.learners.loop import STEPS
from planners.learners.registry import LEARNERS


@click.command("sweep", epilog=f"A LIST is like 0.9,0.99 or LOW:HIGH:STEP. {options.SUBJECT_HELP}")
@click.argument("specs", metavar="[WORLD]...", nargs=-1)
@listed("--gamma", read=numbers)
@listed("--slip", read=numbers)
@listed("--living-reward", read=numbers)
@listed("--bump-reward", read=numbers)
@listed("--reward-on", read=options.names("reward_on", "entry", "exit"), help="Of entry and exit.")
@listed("--moves", read=counts(4), help="Of 4, 5, 8 and 9.")
@options.stacked(*options.MAP_OPTIONS)
@listed(
    "--learner",
    read=options.names("learner", SOLVE, *LEARNERS),
    default=[SOLVE],
    help=f"Of {SOLVE}, {', '.join(LEARNERS)}.",
)
@listed("--seed", "--seeds", read=counts(0), default=["0"], help="Of learners; 0:9 is ten seeds.")
@learner_options(as_lists=True)
@options.output("--csv", "--out", help="Write the rows here, not to the terminal.")
@options.plot_option("--plot", help="Plot against the setting with the most values.")
@options.style_option
@click.option("--workers", type=click.IntRange(1), help="Local processes; one a core by default.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on a Dask cluster instead.")
@options.force_option
def command(
    specs: tuple[str, ...],
    learner: list[str],
    seed: list[int],
    csv: Path | None,
    plot: Path | None,
    style: str,
    workers: int | None,
    scheduler: str | None,
    force: bool,
    **keywords: Any,
) -> int:
    """Solve or learn every combination of worlds and settings, with a CSV row for each."""
    given = take_options(keywords, [name for name in learner if name != SOLVE])
    policy = given.pop("policy", None)
    varied = {name: v if isinstance(v, list) else [v] for name, v in given.items()}
    varied = varied if "episodes" in varied else {"steps": [STEPS], **varied}
    swept = {name: values for name in runs.SETTINGS if (values := keywords.pop(name))}
    guard([*specs, policy], [csv, plot], force)
    subjects = {spec: options.load(spec, **keywords) for spec in specs or ["intro"]}
    setups = {spec: Setup(each, read_policy(each, policy)) for spec, each in subjects.items()}
    planned = runs.combinations(setups, swept, learner, varied, seed)
    in_view = not csv and sys.stdout.isatty()
    if in_view and len(planned) > MOST_ROWS:
        raise ValueError(f"{len(planned):,} rows would flood the terminal; add --csv FILE")

    batches = list(runs.batches(setups, planned))
    count = min(workers or os.cpu_count() or 1, len(batches))
    results = Results(csv, runs.columns_for(learner, varied), len(planned))
    with (
        cluster(setups, scheduler) if scheduler else local(setups, count) as submit,
        _deferred_signals() as signals,
        closing(results),
        nullcontext() if in_view else working("runs"),
    ):
        for rows in runs.sweep(submit, iter(batches), partial(explained, command=command)):
            results.add(rows)
            progress.report("runs", len(results.rows), len(planned))
            if signals:
                return 128 + signals[0]
    if results.all_failed:
        return 1
    if plot:
        chart = runs.chart_of(results.rows, ["world", *swept, "learner", *varied])
        save_charts(plot, "", [chart], style)
    return 0


@contextmanager
def _deferred_signals() -> Iterator[list[int]]:
    """Collect Ctrl-C and SIGTERM in a list, for the caller to act on.

    Raising at once could cut a save short, or leave a lock held that a worker's thread needs.
    """
    received: list[int] = []
    with ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM):
            if (usual := signal.getsignal(number)) != signal.SIG_IGN:
                signal.signal(number, lambda number, _: received.append(number))
                stack.callback(signal.signal, number, usual)
        yield received


WORK_PER_SAVE = 20  # the time between two saves, over the time that one takes


class Results:
    """The rows so far, which are printed as they come or saved in a file.

    The file is always written whole. A new one is saved again and again as the sweep goes on.
    One that has content is replaced only by `close`, so a full disk leaves it as it was.
    """

    def __init__(self, path: Path | None, columns: Sequence[str], total: int) -> None:
        self.path, self.columns, self.total = path, columns, total
        self.rows: list[Row] = []
        self._replaces = bool(path and has_content(path))
        self._saved, self._next_save = 0, 0.0

    @property
    def all_failed(self) -> bool:
        """Whether no run has succeeded."""
        return all("error" in row for row in self.rows)

    def add(self, rows: Sequence[Row]) -> None:
        """Take in the rows that have finished since the last call, if there are any."""
        if rows and not self.path:
            header = [] if self.rows else [self.columns]
            print_csv([*header, *(cells_of(row, self.columns) for row in rows)])
            sys.stdout.flush()
        self.rows += rows
        if not self._replaces and time.monotonic() >= self._next_save:
            self._save()

    def close(self) -> None:
        """Save what has finished, and say how the sweep went. If saving fails, print the rows."""
        if not self.rows:
            return
        if self._replaces and self.all_failed:
            say(f"every run failed, so {self.path} is kept; the first: {self.rows[0]['error']}")
            return
        try:
            self._save()
        except ValueError:
            print_csv(self._table())
            raise
        failed = sum("error" in row for row in self.rows)
        where = f" The rows are in {self.path}." if self.path else ""
        print(f"{len(self.rows)} of {self.total} runs, {failed} failed.{where}", file=sys.stderr)

    def _save(self) -> None:
        if self.path and self._saved < len(self.rows):
            began = time.monotonic()
            write_csv(self.path, self._table())
            self._saved = len(self.rows)
            self._next_save = began + WORK_PER_SAVE * (time.monotonic() - began)

    def _table(self) -> Iterator[Sequence[object]]:
        yield self.columns
        for row in sorted(self.rows, key=lambda row: row["run"]):
            yield cells_of(row, self.columns)
