"""`bellman-grid learn`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np

import planners
from gridworld_env import describe
from planners.agents.learners import CHECKPOINTS, STEPS, Checkpoint
from planners.app.cli import options
from planners.app.cli.console import print_table, working
from planners.app.study import charts
from planners.app.study.captions import heading
from planners.app.study.outputs import guard
from planners.app.study.runs import LEARNERS
from planners.app.study.tasks import env_of
from planners.evaluation import start_value

GRADING_EFFORT = 3_000_000  # cells times steps; past this only some checkpoints are graded


@click.command("learn", epilog=options.WORLD_HELP)
@options.world_options
@click.option(
    "--learner",
    "lists",
    multiple=True,
    type=options.names("learner", *LEARNERS),
    metavar="LIST",
    help=f"Of {', '.join(LEARNERS)}; all by default.",
)
@click.option("--steps", type=click.IntRange(1), default=STEPS, help="Of experience, in each run.")
@click.option("--seeds", type=click.IntRange(1), default=5, help="Runs of each learner.")
@click.option(
    "--epsilon", type=options.number, default="0.1", help="The final share of random moves."
)
@click.option("--plot", "--png", type=options.plot_file, metavar="FILE", help="Save the plot.")
def command(
    spec: str | None,
    lists: tuple[list[str], ...],
    steps: int,
    seeds: int,
    epsilon: float,
    plot: Path | None,
    **settings: Any,
) -> None:
    """Learn from experience alone, and plot the exact regret against steps."""
    guard([spec], [plot])
    world = options.load(spec, **settings)
    names = tuple(dict.fromkeys([name for names in lists for name in names] or LEARNERS))
    curves: dict[str, Any] = {}
    typical = {}
    with working("learning", total=len(names) * seeds) as report:
        env = env_of(world)
        optimal = planners.grade(env, np.zeros(world.size, int)).optimal_return
        stride = min(world.size * world.time_limit // GRADING_EFFORT + 1, CHECKPOINTS // 3)
        for index, name in enumerate(names):
            runs, regrets = [], []
            for seed in range(seeds):
                report(f"{name}, seed {seed}", index * seeds + seed, len(names) * seeds)
                learned = LEARNERS[name](env, steps, seed=seed, epsilon=epsilon)
                runs.append(learned.policy)
                graded = learned.history[::-stride][::-1]
                regrets.append([max(optimal - r, 0) for r in _returns(env, graded)])
            curves[name] = [checkpoint.steps for checkpoint in graded], np.array(regrets)
            typical[name] = runs[np.argsort(curves[name][1][:, -1])[seeds // 2]]
        if plot:
            charts.save_charts(
                plot,
                heading(world),
                charts.Chart(
                    "steps",
                    "exact regret",
                    {n: dict(zip(xs, ys.T, strict=True)) for n, (xs, ys) in curves.items()},
                ),
            )

    print(heading(world))
    for name, policy in typical.items():
        print(f"\n{name}, the median run:\n{describe(world, policy=policy)}")
    medians = {name: np.median(regrets, axis=0) for name, (_, regrets) in curves.items()}
    top = max(median.max() for median in medians.values())
    print(f"\nExact regret of the greedy policy over {seeds} seeds; a full bar is {top:.3g}.")
    print_table(
        ("learner", f"median, from 0 to {steps:,} steps", "final", "worst"),
        [
            (
                name,
                charts.sparkline(np.sqrt(median / (top or 1))),
                f"{median[-1]:.4f}",
                f"{curves[name][1][:, -1].max():.4f}",
            )
            for name, median in medians.items()
        ],
    )


def _returns(env: Any, history: list[Checkpoint]) -> Iterator[float]:
    """What each checkpoint's policy earns within the time limit."""
    mdp, before = planners.as_mdp(env), None
    for _, policy in history:
        if before is None or not np.array_equal(policy, before):
            values = planners.evaluate(mdp, policy, horizon=env.spec.max_episode_steps)
        before = policy
        yield start_value(mdp, values)
