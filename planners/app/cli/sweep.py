"""`bellman-grid sweep`."""

import csv
import json
import math
import multiprocessing
import os
import signal
import sys
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import contextmanager, nullcontext
from decimal import Decimal
from importlib.util import find_spec
from itertools import product, zip_longest
from pathlib import Path
from typing import Any

import click

from gridworld_env import load_world
from gridworld_env.checks import printable, shown
from planners.agents.learners import STEPS
from planners.app.cli import options, plots
from planners.app.cli.console import working
from planners.app.study.outputs import guard
from planners.app.study.runs import LEARNERS, RESULTS, Run, sweep

SWEPT = ("gamma", "slip", "living_reward", "bump_reward", "reward_on")
KEYS = ("world", *SWEPT, "learner", "steps", "seed")
MOST_RUNS = 1_000_000
MOST_PRINTED = 100


def numbers(text: str) -> list[float]:
    """A list such as 0.9,0.99, whose items may be ranges: LOW:HIGH:STEP, with both ends."""
    found: list[float] = []
    for item in text.split(","):
        parts = [Decimal(repr(options.number(part))) for part in item.split(":")]
        low, high, step = [*parts, Decimal(1)][:3] if len(parts) > 1 else (*parts * 2, Decimal(1))
        if len(parts) > 3 or not all(part.is_finite() for part in parts) or not step:
            raise ValueError(f"cannot read {shown(item)}; write a finite number or LOW:HIGH:STEP")
        if not 0 <= (count := (high - low) / step) < MOST_RUNS:
            raise ValueError(f"the range {item} is empty or has over {MOST_RUNS:,} values; mend it")
        found += [float(low + index * step) for index in range(int(count) + 1)]
    return found


def counts(text: str) -> list[int]:
    if any(number % 1 or number < 0 for number in numbers(text)):
        raise ValueError(f"{shown(text)} has a fraction or a minus; give whole numbers")
    return [int(number) for number in numbers(text)]


@click.command("sweep", epilog=f"A LIST is like 0.9,0.99 or LOW:HIGH:STEP. {options.WORLD_HELP}")
@click.argument("specs", metavar="[WORLD]...", nargs=-1)
@click.option("--gamma", type=numbers, metavar="LIST")
@click.option("--slip", type=numbers, metavar="LIST")
@click.option("--living-reward", type=numbers, metavar="LIST")
@click.option("--bump-reward", type=numbers, metavar="LIST")
@click.option(
    "--reward-on",
    type=options.names("reward_on", "entry", "exit"),
    metavar="LIST",
    help="Of entry and exit.",
)
@options.stacked(*options.PLACES)
@click.option(
    "--learner",
    type=options.names("learner", "solve", *LEARNERS),
    default="solve",
    metavar="LIST",
    help=f"Of solve, {', '.join(LEARNERS)}.",
)
@click.option("--steps", type=counts, default=str(STEPS), metavar="LIST", help="For the learners.")
@click.option(
    "--seed",
    "--seeds",
    type=counts,
    default="0",
    metavar="LIST",
    help="For the learners; 0:9 is ten seeds.",
)
@click.option(
    "--csv",
    "--out",
    "out",
    type=Path,
    metavar="FILE",
    help="Write the rows here, not to the terminal.",
)
@click.option(
    "--plot",
    type=plots.plot_file,
    metavar="FILE",
    help="Plot against the setting with the most values.",
)
@click.option("--workers", type=click.IntRange(1), help="Local processes; one a core by default.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on a Dask cluster instead.")
@options.force_option
def command(
    specs: tuple[str, ...],
    start: Any,
    goal: Any,
    learner: list[str],
    steps: list[int],
    seed: list[int],
    out: Path | None,
    plot: Path | None,
    workers: int | None,
    scheduler: str | None,
    force: bool,
    **lists: list[Any] | None,
) -> int:
    """Solve or learn every combination of worlds and settings, with a CSV row for each."""
    guard(specs, [out, plot], force, results=r"\Arun,world,")
    worlds = {spec: load_world(spec, start=start, goal=goal) for spec in specs or ["intro"]}
    axes = [list(worlds), *(lists[name] or [None] for name in SWEPT)]
    tries = sum(len(steps) * len(seed) if name in LEARNERS else 1 for name in learner)
    if (total := math.prod(map(len, axes)) * tries) > MOST_RUNS:
        raise ValueError(f"that is {total:,} runs and the limit is {MOST_RUNS:,}; split the sweep")
    if not out and sys.stdout.isatty() and total > MOST_PRINTED:
        raise ValueError(f"{total:,} rows would flood the terminal; add --csv FILE")
    methods = [
        (name, *rest)
        for name in learner
        for rest in (product(steps, seed) if name in LEARNERS else [(None, None)])
    ]
    rows: list[dict[str, Any]] = []
    for (spec, *values), method in product(product(*axes), methods):
        own = worlds[spec].settings()
        values = [own[name] if v is None else v for name, v in zip(SWEPT, values, strict=True)]
        rows.append(dict(zip(KEYS, (spec, *values, *method), strict=True)))
    runs = (
        Run(
            worlds[r["world"]],
            {name: r[name] for name in SWEPT},
            r["learner"],
            r["seed"],
            r["steps"],
        )
        for r in rows
    )

    try:
        with _executor(scheduler, workers, total) as executor:
            _write(out, rows, sweep(executor, runs))
    finally:
        failed = sum("error" in row for row in rows)
        if done := failed + sum("start_value" in row for row in rows):
            where = f" The rows are in {out}." * bool(out)
            click.echo(f"{done} of {total} runs, {failed} failed.{where}", err=True)
    if plot:
        _plot(plot, rows)
    return int(failed == total)


def _write(out: Path | None, rows: list[dict[str, Any]], results: Iterator[Any]) -> None:
    """Complete each row and write it out, as its results come."""
    with (
        out.open("w", newline="", encoding="utf-8") if out else nullcontext(sys.stdout) as file,
        working("runs", len(rows)) if out or not sys.stdout.isatty() else nullcontext() as report,
    ):
        writer = csv.DictWriter(file, ("run", *KEYS, *RESULTS), lineterminator="\n")
        writer.writeheader()
        for done, (number, result) in enumerate(results, 1):
            rows[number] |= result
            writer.writerow({"run": number} | {k: _cell(v) for k, v in rows[number].items()})
            file.flush()
            if report:
                report("runs", done, len(rows))


def _cell(value: object) -> object:
    """An apostrophe keeps a spreadsheet from reading a name as a formula, a number or a date."""
    if isinstance(value, dict):
        return json.dumps(value)
    if not isinstance(value, str):
        return value
    text = printable(value)
    return text if text[:1].isalpha() or text.startswith((".", "/", "#")) else "'" + text


@contextmanager
def _executor(scheduler: str | None, workers: int | None, runs: int) -> Iterator[Executor]:
    if scheduler:
        if not find_spec("distributed"):
            raise ValueError("--scheduler needs Dask; install the extra, bellman-grid[dask]")
        from distributed import Client

        try:
            client = Client(scheduler, timeout=10)
        except OSError:
            raise ValueError(
                f"no Dask scheduler answers at {scheduler}; check the address"
            ) from None
        with client:
            yield client.get_executor(pure=False)
        return
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the workers already fill the cores
    count = min(workers or os.cpu_count() or 1, runs)
    deaf = signal.SIGINT, signal.SIG_IGN  # Ctrl-C is for this process to handle
    pool = ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), signal.signal, deaf)
    try:
        yield pool
    finally:
        for worker in multiprocessing.active_children():
            worker.kill()
        pool.shutdown(cancel_futures=True)


def _plot(path: Path, rows: list[dict[str, Any]]) -> None:
    up = "regret" if any("regret" in row for row in rows) else "start_value"
    rows = [row for row in rows if up in row]
    if not rows:
        raise ValueError("every run failed, so there is nothing to plot; see the error column")
    variety = {key: len({str(row[key]) for row in rows}) for key in KEYS if key != "seed"}
    numeric = [key for key in variety if isinstance(rows[0][key], int | float) and variety[key] > 1]
    across = max(numeric or ["world", "learner"], key=variety.__getitem__)
    groups: defaultdict[str, defaultdict[Any, list[float]]] = defaultdict(lambda: defaultdict(list))
    # Settings that merely come with the world are not worth a place in the label.
    swept = [
        k for k in variety if k != across and (k == "world" or _varies_within_a_world(rows, k))
    ]
    for row in rows:
        label = ", ".join(
            f"{row[k]}" if isinstance(row[k], str) else f"{k} {row[k]}" for k in swept
        )
        groups[printable(label)[:70] or up][row[across]].append(row[up])
    curves: plots.Curves = {}
    for label, points in groups.items():
        xs = sorted(points)
        curves[label] = xs, list(zip_longest(*(points[x] for x in xs), fillvalue=math.nan))
    plots.save_plot(path, curves, "", across.replace("_", " "), up.replace("_", " "))


def _varies_within_a_world(rows: list[dict[str, Any]], key: str) -> bool:
    return len({(row["world"], str(row[key])) for row in rows}) > len(
        {row["world"] for row in rows}
    )
