"""`bellman-grid learn`, which is a sweep with checkpoints, and the options of the learners."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np

import planners
from planners.app.cli import options
from planners.app.cli.console import guard, working
from planners.app.experiments.charts import Chart, medians, pooled, save_charts, sparkline
from planners.app.experiments.runs import (
    EPSILON,
    Row,
    Setup,
    combinations,
    learn,
    mean_reward,
    takes,
)
from planners.app.experiments.workers import results_of
from planners.app.study.answers import as_shown
from planners.app.study.columns import tabulated
from planners.app.study.parameters import flag, typeset
from planners.app.study.yardstick import LEAST_TIME_LIMIT
from planners.learners.loop import STEPS
from planners.learners.registry import LEARNERS

# Each option that a learner may take, with its type and its help.
OPTIONS: dict[str, tuple[type, str]] = {
    "steps": (int, f"The length of a run. The default is {STEPS:,}."),
    "episodes": (int, "The length of a run, in place of --steps."),
    "epsilon": (float, f"The final probability of a random action. The default is {EPSILON}."),
    "constant_epsilon": (bool, "Keep epsilon constant. By default it falls from 1."),
    "alpha": (float, "A constant step size. By default it shrinks with each visit."),
}
for _kind in LEARNERS.values():
    for _name, _option in _kind.options.items():
        _users = ", ".join(learner for learner in LEARNERS if takes(learner, _name))
        OPTIONS[_name] = type(_option.default), f"For {_users}: {_option.help}"


def learner_options(as_lists: bool = False) -> Callable[[options.F], options.F]:
    """A decorator that adds every learner's options. With `as_lists`, each number is a list."""

    def option(name: str, kind: type, help: str) -> Any:
        if kind is bool:
            return click.option(flag(name), is_flag=True, default=None, help=help)
        if as_lists:
            least = 1 if name in ("steps", "episodes") else 0
            read = options.counts(least) if kind is int else options.numbers
            return options.listed(flag(name), read=read, help=help)
        return click.option(flag(name), type=int if kind is int else options.number, help=help)

    return options.stacked(
        *(option(name, kind, help) for name, (kind, help) in OPTIONS.items()),
        click.option(
            "--policy",
            metavar="FILE|uniform|optimal",
            help="The policy whose values are learned. The default is uniform.",
        ),
        click.option(
            "--max-episode-steps",
            type=click.IntRange(1),
            help=f"The time limit. The default is {LEAST_TIME_LIMIT:,}, or more in a large world.",
        ),
    )


def take_options(
    keywords: dict[str, Any], learners: Sequence[str]
) -> tuple[dict[str, list[Any]], str | None, int | None]:
    """Remove the learners' options from a command's keywords.

    Returns:
        The list of values of each of `OPTIONS` that is in use, the policy, and the time limit.

    Raises:
        ValueError: If none of these learners takes one of them.
    """
    given = {name: keywords.pop(name) for name in (*OPTIONS, "policy", "max_episode_steps")}
    lists = {"steps": [STEPS]} if given["episodes"] in (None, []) else {}
    for name, value in given.items():
        if value in (None, []):
            continue
        if not any(takes(learner, name) for learner in learners):
            users = ", ".join(learner for learner in LEARNERS if takes(learner, name))
            raise ValueError(f"{flag(name)} is for {users}; name one of them with --learner")
        if name in OPTIONS:
            lists[name] = value if isinstance(value, list) else [value]
    if "steps" in lists and "episodes" in lists:
        raise ValueError("--steps and --episodes do not go together; give one of them")
    return lists, given["policy"], given["max_episode_steps"]


USUAL = "q_learning", "sarsa", "learn_model"
POINTS = 50  # on the plot of the reward in each episode
REGRET = "Exact regret of the greedy policy"
Trials = dict[str, list[Row]]  # for each learner, what `learn` gave for each seed


@click.command("learn", epilog=options.SUBJECT_HELP)
@options.world_options
@options.listed(
    "--learner",
    read=options.names("learner", *LEARNERS),
    help=f"Any of {', '.join(LEARNERS)}. The default is {', '.join(USUAL)}. "
    "With --policy, it is those that learn a policy's values.",
)
@click.option("--seeds", type=click.IntRange(1), default=5, help="How often to run each learner.")
@learner_options()
@options.plot_option("--plot", "--png", help="Save the charts as SVG, PDF or PNG.")
@options.style_option
@options.force_option
def command(
    spec: str | None, seeds: int, plot: Path | None, style: str, force: bool, **keywords: Any
) -> None:
    """Learn from experience alone, and chart the progress against the exact answer."""
    predictors = [name for name in LEARNERS if takes(name, "policy")]
    names = keywords.pop("learner") or (predictors if keywords["policy"] else USUAL)
    given, policy, limit = take_options(keywords, names)
    unit = "episodes" if "episodes" in given else "steps"
    guard([spec, policy], [plot], force)
    subject = options.load(spec, **keywords)
    control: Trials = {name: [] for name in names if name not in predictors}
    prediction: Trials = {name: [] for name in names if name in predictors}
    trials = control | prediction
    with working("runs", alone=True):
        setup, env = Setup.of(subject, policy, limit), subject.env(1)
        if control:
            planners.solve(env)  # so that a task with no optimum fails at once
        yardstick = setup.yardstick(env, bool(prediction))
        runs = combinations({"": setup}, {}, names, given, range(seeds))
        rows = results_of([partial(learn, setup, run, checkpoints=True) for run in runs])
        for run, row in zip(runs, rows, strict=True):
            trials[run.learner].append(row)
        if plot:
            charts = _charts(control, prediction, unit, subject.costs)
            save_charts(plot, typeset(subject.heading()), charts, style)

    length = max(rows[0]["errors"])
    across = f"median of {seeds}, from 0 to {length:,} {unit}"
    parts = [subject.heading()]
    if control:
        parts += [
            "The greedy policy of each learner's median run:",
            subject.side_by_side(_median_tables(control)),
            _errors_as_text(REGRET, control, across),
            _rewards_as_text(control, across, length, subject.costs),
        ]
    if prediction:
        values = {"exact": yardstick.values, **_median_tables(prediction)}
        parts += [
            "The policy's exact values, and those of each learner's median run:",
            subject.side_by_side({name: as_shown(subject.costs, v) for name, v in values.items()}),
            _errors_as_text("RMS error in the states that the policy visits", prediction, across),
        ]
    cut_off = sum(row["episodes_cut_off"] for row in rows)
    episodes = sum(len(row["returns"]) for row in rows)
    print(*parts, sep="\n\n", end="\n\n")
    print(
        f"The time limit of {setup.time_limit:,} steps cut off {cut_off:,} of {episodes:,}", end=""
    )
    print(" episodes. To change it, use --max-episode-steps." if cut_off else " episodes.")


def _median_tables(trials: Trials) -> dict[str, Any]:
    def final_error(row: Row) -> Any:
        return row["errors"][max(row["errors"])]

    ranked = {name: sorted(rows, key=final_error) for name, rows in trials.items()}
    return {name: rows[len(rows) // 2]["table"] for name, rows in ranked.items()}


def _charts(control: Trials, prediction: Trials, unit: str, costs: bool) -> list[Chart]:
    """The first is the chart of Sutton and Barto's cliff: the reward in each episode."""
    rewards = {LEARNERS[name].title: _by_episode(rows, costs) for name, rows in control.items()}
    paid = "costs" if costs else "rewards"
    charts = [Chart("Episodes", f"Sum of {paid} during episode", rewards, "converged")]
    for label, trials in ((REGRET, control), ("RMS error against the exact values", prediction)):
        errors = {LEARNERS[name].title: pooled(rows, "errors") for name, rows in trials.items()}
        charts.append(Chart(unit.capitalize(), label, errors, "error"))
    return [chart for chart in charts if chart.curves]


def _by_episode(rows: list[Row], costs: bool) -> dict[int, list[float]]:
    """Each run's mean reward over each few episodes, as far as all the runs got."""
    count = min(len(row["returns"]) for row in rows)
    width = math.ceil(count / POINTS) or 1
    return {
        end: [as_shown(costs, mean_reward(row["returns"][end - width : end])) for row in rows]
        for end in range(width, count + 1, width)
    }


def _errors_as_text(title: str, trials: Trials, across: str) -> str:
    curves = {name: pooled(rows, "errors") for name, rows in trials.items()}
    middles = medians(curves)
    top = max((y for ys in middles.values() for y in ys if y < np.inf), default=0.0)
    infinite = any(np.inf in ys for ys in middles.values())
    rows = []
    for name, points in curves.items():
        # With the square root, a small error still shows beside a large one.
        bars = sparkline(np.sqrt(middles[name] / (top or 1)))
        rows.append((name, bars, float(middles[name][-1]), max(points[max(points)])))
    note = "\n∞ means that the policy may never reach a terminal state, and pays a cost for ever."
    table = tabulated(("learner", across, "final", "worst"), rows, decimals=4)
    return f"{title}; a full bar is {top:.3g}.\n{table}{note if infinite else ''}"


def _rewards_as_text(trials: Trials, across: str, length: int, costs: bool) -> str:
    curves = {name: pooled(rows, "rewards") for name, rows in trials.items()}
    if not any(curves.values()):
        return "No episode ended, so there are no rewards to show. Give more --steps."
    middles = medians(curves)
    every = np.concatenate(list(middles.values()))
    low, top = np.nanmin(every), np.nanmax(every)
    rows = []
    for name, rewards in middles.items():
        bars = sparkline(1 - np.sqrt((top - rewards) / (top - low or 1)))
        late = [y for x, ys in curves[name].items() if x > 0.8 * length for y in ys]
        rows.append((name, bars, f"{as_shown(costs, np.mean(late)):z.4f}" if late else ""))
    low, top = as_shown(costs, np.array([low, top]))
    return (
        f"{'Cost' if costs else 'Reward'} in each episode, while exploring; "
        f"the bars go from {low:z.4g} to {top:z.4g}.\n"
        + tabulated(("learner", across, "last fifth"), rows)
    )
