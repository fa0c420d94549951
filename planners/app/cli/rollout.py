"""`bellman-grid rollout`, and `bellman-grid` alone."""

import math
import sys
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import click
import numpy as np

import planners
from gridworld_env import World
from gridworld_env.render.layers import Layers
from planners.app.cli import options, playback
from planners.app.cli.console import working
from planners.app.cli.outputs import guard
from planners.app.cli.playback import Recording
from planners.app.study.answers import Tables, as_shown, shown_arrows
from planners.app.subjects.subject import Subject
from planners.diagnosis.task import Task
from planners.engine.evaluation import start_value
from planners.grading.rollout import play
from planners.grading.statistics import episode_statistics


@click.command("rollout", epilog=options.SUBJECT_HELP)
@options.world_options
@click.option("--episodes", type=click.IntRange(1), default=100, help="How many to average.")
@click.option("--watch", type=click.IntRange(0, 100), default=1, help="How many of them to show.")
@click.option("--seed", type=click.IntRange(0), help="Makes the episodes repeatable.")
@click.option(
    "--max-episode-steps", type=click.IntRange(1), help="The time limit; ample by default."
)
@click.option("--terminal", is_flag=True, help="Open no window.")
@options.output("--gif", types=[".gif"], help="Record, in place of a window.")
@options.size_option
@options.force_option
def command(
    spec: str | None,
    episodes: int,
    watch: int,
    seed: int | None,
    max_episode_steps: int | None,
    terminal: bool,
    gif: Path | None,
    size: int | None,
    force: bool,
    **settings: Any,
) -> None:
    """Play the optimal policy, and compare its mean return with the exact one."""
    guard([spec], [gif], force)
    subject = options.load(spec, **settings)
    world = subject.grid_for("--gif") if gif else subject.world
    with working("solving"):
        limit = max_episode_steps or subject.time_limit
        env = subject.env(limit)
        solution = planners.solve(env)
        steps = play(env, solution.policy, episodes, seed)
        shown = list(islice(_recordings(env, steps), max(watch, bool(gif))))
        rest = (episode for episode in steps if episode.terminated or episode.truncated)
        returns = [
            planners.discounted_return(episode.rewards, subject.gamma)
            for episode in chain((recording.episode for recording in shown), rest)
        ]
        exact = _exact(solution, limit)
        picture = None
        if world and shown and (gif or (not terminal and _has_display())):
            picture = _picture(world, solution, size)
            if gif:
                playback.save_gif(gif, picture, shown)
    print(subject.heading(), end="\n\n")
    if not picture:
        for recording in shown:
            print(playback.narrate(subject, recording), end="\n\n")
    error = np.std(returns, ddof=1) / math.sqrt(episodes) if episodes > 1 else None
    spread = "(no standard error from one)" if error is None else f"± {error:.4f} (standard error)"
    played = "1 episode" if episodes == 1 else f"{episodes} episodes"
    mean = as_shown(subject.costs, np.mean(returns))
    print(f"Mean {'cost' if subject.costs else 'return'} of {played}: {mean:z.4f} {spread}")
    print(exact, flush=True)
    if picture and not gif:
        playback.show(picture, shown)


def demonstrate(subject: Subject) -> None:
    """Print the optimal values and policy, and play it until the window is closed."""
    world = subject.grid_for("--world")
    with working("solving"):
        env = subject.env()
        tables = Tables(Task.of(env))
        solution = tables.optimum
    text = subject.tables_as_text(tables, ("values", "policy"), None)
    print(subject.heading(), text, tables.summary, sep="\n\n")
    recordings = _recordings(env, play(env, solution.policy, sys.maxsize, None))
    if _has_display():
        print("\nPlaying the policy. Close the window or press Esc to stop.", flush=True)
        playback.show(_picture(world, solution, None), recordings)
    else:
        print("", playback.narrate(subject, next(recordings)), sep="\n")


def _recordings(env: Any, steps: Iterator[planners.Episode]) -> Iterator[Recording]:
    """Each episode that `play` plays in the env, with its moves if the env is a grid world."""
    moves = []
    for episode in steps:
        if episode.actions and (move := getattr(env.unwrapped, "last_move", None)):
            moves.append(move)
        if episode.terminated or episode.truncated:
            yield Recording(episode, moves)
            moves = []


def _exact(solution: planners.Solution, limit: int) -> str:
    """The policy's exact value under the time limit, and the probability of each way to end."""
    mdp, policy = solution.mdp, solution.policy
    value = start_value(mdp, planners.evaluate(mdp, policy, solution.gamma, limit))
    odds = episode_statistics(mdp, policy, limit).odds
    noun, value = "cost" if mdp.costs else "value", as_shown(mdp.costs, value)
    return f"Exact {noun} within {limit} steps: {value:z.4f} ({odds})"


def _has_display() -> bool:
    from gridworld_env.render.window import has_display

    return has_display()


def _picture(world: World, solution: planners.Solution, size: int | None) -> Any:
    from gridworld_env.render.window import Picture

    layers = Layers.of(world, solution.values, shown_arrows(solution))
    return Picture(world, layers, size=size)
