"""`bellman-grid sweep`, and where its rows go."""

import json
import os
import signal
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import click

from gridworld_env.files import write_csv
from planners import progress
from planners.app.cli import options
from planners.app.cli.console import explained, guard, has_content, print_csv, say, working
from planners.app.cli.learn import learner_options, take_options
from planners.app.cli.options import counts, listed, numbers
from planners.app.experiments import runs
from planners.app.experiments.charts import chart_of, save_charts
from planners.app.experiments.runs import SOLVE, Row, Setup, takes
from planners.app.experiments.workers import cluster, local, sweep
from planners.app.study.columns import MOST_ROWS, as_text
from planners.learners.registry import LEARNERS


@click.command("sweep", epilog=f"A LIST is 0.9,0.99 or LOW:HIGH:STEP. {options.SUBJECT_HELP}")
@click.argument("specs", metavar="[WORLD]...", nargs=-1)
@listed("--gamma", read=numbers, help="Discounts, from 0 to 1.")
@listed("--slip", read=numbers, help="Probabilities that a move goes to the side.")
@listed("--living-reward", read=numbers, help="Rewards of an ordinary cell.")
@listed("--bump-reward", read=numbers, help="Rewards that are added when a move is blocked.")
@listed(
    "--reward-on", read=options.names("reward_on", "entry", "exit"), help="entry, exit or both."
)
@listed("--moves", read=counts(4), help="Any of 4, 5, 8 and 9.")
@options.stacked(*options.MAP_OPTIONS)
@listed(
    "--learner",
    read=options.names("learner", SOLVE, *LEARNERS),
    default=[SOLVE],
    help=f"Any of {SOLVE}, {', '.join(LEARNERS)}.",
)
@listed("--seed", "--seeds", read=counts(0), default=["0"], help="Seeds; 0:9 gives ten.")
@learner_options(as_lists=True)
@options.output("--csv", "--out", help="Write the rows to this file.")
@options.plot_option(
    "--plot", help="Plot the results against the setting that has the most values."
)
@options.style_option
@click.option("--workers", type=click.IntRange(1), help="Processes; by default, one per core.")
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
    varied, policy, limit = take_options(keywords, learner)
    swept = {name: values for name in runs.SETTINGS if (values := keywords.pop(name))}
    guard([*specs, policy], [csv, plot], force)
    subjects = {spec: options.load(spec, **keywords) for spec in specs or ["intro"]}
    setups = {spec: Setup.of(subject, policy, limit) for spec, subject in subjects.items()}
    planned = runs.combinations(setups, swept, learner, varied, seed)
    in_view = not csv and sys.stdout.isatty()
    if in_view and len(planned) > MOST_ROWS:
        raise ValueError(f"{len(planned):,} rows are too many for a terminal; add --csv FILE")

    batches = list(runs.batches(setups, planned))
    count = min(workers or os.cpu_count() or 1, len(batches))
    results = Results(csv, _columns(learner, varied), len(planned))
    with (
        cluster(setups, scheduler) if scheduler else local(setups, count) as submit,
        _deferred_signals() as signals,
        closing(results),
        nullcontext() if in_view else working("runs"),
    ):
        for rows in sweep(submit, iter(batches), partial(explained, command=command)):
            results.add(rows)
            progress.report("runs", len(results.rows), len(planned))
            if signals:
                return 128 + signals[0]
    if results.all_failed:
        return 1
    if plot:
        chart = chart_of(results.rows, ["world", *swept, "learner", *varied])
        save_charts(plot, "", [chart], style)
    return 0


def _columns(learners: Sequence[str], varied: Iterable[str]) -> list[str]:
    """The CSV file's columns. Some are there only if one of these learners fills them."""
    keys = "run", "world", *runs.SETTINGS, "learner", *dict.fromkeys(["steps", *varied]), "seed"
    results = ["start_value", "error_bound", *runs.GRADED]
    if any(takes(name, "policy") for name in learners):
        results.append("rms_error")
    if set(learners) != {SOLVE}:
        results += ["max_episode_steps", "episodes_cut_off"]
    return [*keys, *results, "error"]


def _cell(value: object) -> object:
    if isinstance(value, dict):
        return json.dumps(value)
    return as_text(value) if isinstance(value, str) else value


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
            print_csv(islice(self._table(rows), 1 if self.rows else 0, None))  # one header
            sys.stdout.flush()
        self.rows += rows
        if not self._replaces and time.monotonic() >= self._next_save:
            self._save()

    def close(self) -> None:
        """Save what has finished, and say how the sweep went. If saving fails, print the rows."""
        if not self.rows:
            return
        if self._replaces and self.all_failed:
            say(f"every run failed, so {self.path} is unchanged: {self.rows[0]['error']}")
            return
        try:
            self._save()
        except ValueError:
            print_csv(self._table(self.rows))
            raise
        failed = sum("error" in row for row in self.rows)
        where = f" The rows are in {self.path}." if self.path else ""
        print(f"{len(self.rows)} of {self.total} runs, {failed} failed.{where}", file=sys.stderr)
        if cut_off := sum(row.get("episodes_cut_off", 0) for row in self.rows):
            say(f"the time limit cut off {cut_off:,} episodes; --max-episode-steps changes it")

    def _save(self) -> None:
        if self.path and self._saved < len(self.rows):
            began = time.monotonic()
            write_csv(self.path, self._table(self.rows))
            self._saved = len(self.rows)
            self._next_save = began + WORK_PER_SAVE * (time.monotonic() - began)

    def _table(self, rows: Sequence[Row]) -> Iterator[Sequence[object]]:
        yield self.columns
        for row in sorted(rows, key=lambda row: row["run"]):
            yield [_cell(row.get(name)) for name in self.columns]
