"""`bellman-grid learn`."""

import math
from contextlib import closing
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import click
import numpy as np

import planners
from planners import progress
from planners.app.cli import options
from planners.app.cli.console import guard, working
from planners.app.cli.learners import learner_options, read_policy, take_options
from planners.app.experiments.charts import Chart, Curves, medians, save_charts, sparkline
from planners.app.experiments.runs import Target, Trial, by_episode, pooled, trial
from planners.app.experiments.workers import results_of
from planners.app.study.answers import as_shown
from planners.app.study.columns import tabulated
from planners.app.study.parameters import typeset
from planners.app.subjects.subject import Subject
from planners.learners.registry import LEARNERS

USUAL = "q_learning", "sarsa", "learn_model"
POINTS = 50  # on the plot of the reward in each episode
Trials = dict[str, list[Trial]]  # for each learner, one for each seed


@click.command("learn", epilog=options.SUBJECT_HELP)
@options.world_options
@options.listed(
    "--learner",
    read=options.names("learner", *LEARNERS),
    help=f"Of {', '.join(LEARNERS)}. By default {', '.join(USUAL)}, or all that take --policy.",
)
@click.option("--seeds", type=click.IntRange(1), default=5, help="Runs of each learner.")
@learner_options()
@options.plot_option("--plot", "--png", help="Save the plot.")
@options.style_option
@options.force_option
def command(
    spec: str | None,
    learner: list[str],
    seeds: int,
    plot: Path | None,
    style: str,
    force: bool,
    **keywords: Any,
) -> None:
    """Learn from experience alone, and chart the progress against the exact answer."""
    predictors = [name for name, kind in LEARNERS.items() if kind.predicts]
    names = list(dict.fromkeys(learner or (predictors if keywords["policy"] else USUAL)))
    given = take_options(keywords, names)
    policy, unit = given.pop("policy", None), "episodes" if "episodes" in given else "steps"
    guard([spec, policy], [plot], force)
    subject = options.load(spec, **keywords)
    control: Trials = {name: [] for name in names if name not in predictors}
    prediction: Trials = {name: [] for name in names if name in predictors}
    with working("runs", alone=True):
        env, target = subject.env(), None
        if control:
            planners.solve(env)  # so that a task with no optimum fails at once
        if prediction:
            target = Target.of(env, read_policy(subject, policy), subject.time_limit)
        runs = list(product(names, range(seeds)))
        jobs = [partial(trial, subject, name, seed, given, target) for name, seed in runs]
        with closing(results_of(jobs)) as results:
            for done, ((name, _), result) in enumerate(zip(runs, results, strict=True), 1):
                progress.report("runs", done, len(runs))
                (control | prediction)[name].append(result)
        if plot:
            charts = _charts(subject, control, prediction, unit)
            save_charts(plot, typeset(subject.heading()), charts, style)

    length = max(next(iter((control | prediction).values()))[0].error)
    across = f"median of {seeds}, from 0 to {length:,} {unit}"
    parts = [subject.heading()]
    if control:
        parts += [
            "The greedy policy of each learner's median run:",
            subject.side_by_side(_median_tables(control)),
            _errors_as_text("Exact regret of the greedy policy", control, across),
            _rewards_as_text(subject, control, across, length),
        ]
    if target:
        values = {"exact": target.values, **_median_tables(prediction)}
        parts += [
            "The policy's exact values, and those of each learner's median run:",
            subject.side_by_side({name: as_shown(subject.costs, v) for name, v in values.items()}),
            _errors_as_text("RMS error in the states that the policy visits", prediction, across),
        ]
    print(*parts, sep="\n\n")


def _median_tables(trials: Trials) -> dict[str, Any]:
    return {
        name: sorted(runs, key=lambda run: run.final_error)[len(runs) // 2].table
        for name, runs in trials.items()
    }


def _charts(subject: Subject, control: Trials, prediction: Trials, unit: str) -> list[Chart]:
    """The first is the chart of Sutton and Barto's cliff: the reward in each episode."""

    def errors(trials: Trials) -> Curves:
        return {LEARNERS[name].title: pooled([t.error for t in trials[name]]) for name in trials}

    charts = []
    if control:
        # The runs of one learner are compared only as far as they all got.
        episodes = {name: min(len(t.returns) for t in runs) for name, runs in control.items()}
        rewards = {}
        for name, count in episodes.items():
            runs = (as_shown(subject.costs, np.array(t.returns[:count])) for t in control[name])
            width = math.ceil(count / POINTS) or 1
            rewards[LEARNERS[name].title] = pooled([by_episode(run, width) for run in runs])
        paid = "costs" if subject.costs else "rewards"
        charts.append(Chart("Episodes", f"Sum of {paid} during episode", rewards, "converged"))
        regret = "Exact regret of the greedy policy"
        charts.append(Chart(unit.capitalize(), regret, errors(control), "error"))
    if prediction:
        error = "RMS error against the exact values"
        charts.append(Chart(unit.capitalize(), error, errors(prediction), "error"))
    return charts


def _errors_as_text(title: str, trials: Trials, across: str) -> str:
    curves = {name: pooled([run.error for run in runs]) for name, runs in trials.items()}
    middles = medians(curves)
    top = max((y for ys in middles.values() for y in ys if y < np.inf), default=0.0)
    infinite = any(np.inf in ys for ys in middles.values())
    rows = []
    for name, points in curves.items():
        # With the square root, a small error still shows beside a large one.
        bars = sparkline(np.sqrt(middles[name] / (top or 1)))
        rows.append((name, bars, float(middles[name][-1]), max(points[max(points)])))
    note = ", and ∞ is a policy that may lose reward for ever." if infinite else "."
    table = tabulated(("learner", across, "final", "worst"), rows, decimals=4)
    return f"{title}; a full bar is {top:.3g}{note}\n{table}"


def _rewards_as_text(subject: Subject, trials: Trials, across: str, length: int) -> str:
    curves = {name: pooled([run.reward for run in runs]) for name, runs in trials.items()}
    if not any(curves.values()):
        return "No episode ended, so none has a reward to show; give more --steps."
    middles = medians(curves)
    every = np.concatenate(list(middles.values()))
    low, top = np.nanmin(every), np.nanmax(every)
    rows = []
    for name, rewards in middles.items():
        bars = sparkline(1 - np.sqrt((top - rewards) / (top - low or 1)))
        late = [y for x, ys in curves[name].items() if x > 0.8 * length for y in ys]
        rows.append((name, bars, f"{as_shown(subject.costs, np.mean(late)):z.4f}" if late else ""))
    low, top = as_shown(subject.costs, np.array([low, top]))
    return (
        f"{'Cost' if subject.costs else 'Reward'} in each episode, while exploring; "
        f"the bars go from {low:z.4g} to {top:z.4g}.\n"
        + tabulated(("learner", across, "last fifth"), rows)
    )
