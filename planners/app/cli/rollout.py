"""`bellman-grid rollout`, and `bellman-grid` alone."""

import math
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain, count, islice
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np

import planners
from gridworld_env import World
from gridworld_env.moves import Move
from gridworld_env.render.layers import Layers
from gridworld_env.render.numerals import Tally
from gridworld_env.render.show import save_gif
from planners import progress
from planners.app.cli import options
from planners.app.cli.console import guard, working
from planners.app.study.answers import answer, as_shown, shown_arrows
from planners.app.subjects.subject import Subject
from planners.diagnosis.task import Task
from planners.engine.evaluation import start_value
from planners.grading.rollout import play
from planners.grading.statistics import episode_statistics

MOST_LINES = 20  # of an episode in the terminal, so that it fits a screen
MOST_MOVES = 150  # that are animated; a longer episode skips some
MOST_FRAMES = 240  # of a GIF, which Pillow holds in memory all at once
MOVE_SECONDS, LAST_SECONDS = 0.6, 1.0  # in a window: time to read a move, and the return
EPISODE_SECONDS = 20  # the longest that an episode plays; a longer one goes faster
GLIDE_FRAMES, FRAME_MS = 5, 50  # of a move in a GIF: the fewest that look smooth
# The pause in a GIF after a move, after each move of a long episode, and after the last move.
REST_MS, HURRIED_MS, LAST_MS = 450, 60, 1400


class Recording(NamedTuple):
    """An episode, with what is needed to animate it."""

    episode: planners.Episode
    moves: list[Move]  # of a grid world; a model has none

    def stops(self, number: int, gamma: float, most: int) -> list[tuple[int, Move | None, Tally]]:
        """The start of episode `number`, and then about `most` evenly spaced steps."""
        tally, steps = Tally(number), []
        for move, reward in zip(self.moves, self.episode.rewards, strict=True):
            tally = tally.after(reward, gamma)
            steps.append((move.arrival, move, tally))
        kept = steps[:: -(len(steps) // most + 1)][::-1]
        return [(self.episode.states[0], None, Tally(number)), *kept]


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
        if world and gif:
            _save_gif(gif, world, solution, size, shown)
    in_window = shown and world and not gif and not terminal and _has_display()
    print(subject.heading(), end="\n\n")
    for recording in [] if gif or in_window else shown:
        print(_narrated(subject, recording), end="\n\n")
    error = np.std(returns, ddof=1) / math.sqrt(episodes) if episodes > 1 else None
    spread = "(no standard error from one)" if error is None else f"± {error:.4f} (standard error)"
    played = "1 episode" if episodes == 1 else f"{episodes} episodes"
    mean = as_shown(subject.costs, np.mean(returns))
    print(f"Mean {'cost' if subject.costs else 'return'} of {played}: {mean:z.4f} {spread}")
    print(exact, flush=True)
    if world and in_window:
        _show(world, solution, size, shown)


def demonstrate(subject: Subject) -> None:
    """Print the optimal values and policy, and play it until the window is closed."""
    world = subject.grid_for("--world")
    with working("solving"):
        env = subject.env()
        tables = answer(Task.of(env))
        solution = tables.solution
    text = subject.as_text(tables, ("values", "policy"), None)
    print(subject.heading(), text, tables.summary, sep="\n\n")
    recordings = _recordings(env, play(env, solution.policy, sys.maxsize, None))
    if _has_display():
        print("\nPlaying the policy. Close the window or press Esc to stop.", flush=True)
        _show(world, solution, None, recordings)
    else:
        print("", _narrated(subject, next(recordings)), sep="\n")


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


def _narrated(subject: Subject, recording: Recording) -> str:
    """The episode as a table, with a line for each step."""
    episode = recording.episode
    rewards = [as_shown(subject.costs, reward) for reward in episode.rewards]
    each, whole = ("cost", "cost") if subject.costs else ("reward", "return")
    states, steps = subject.episode_in_words(episode, recording.moves)
    width = max(12, *(len(state) + 2 for state in states[:-1]))
    lines = [
        f"{step:>5}  {origin:<{width}}{move:<40}{reward:>+z8.3g}"
        for step, origin, move, reward in zip(count(1), states, steps, rewards)
    ]
    if len(lines) > MOST_LINES:
        lines[MOST_LINES - 5 : -4] = [f"{'...':>5}"]
    outcome = f"Reached {states[-1]}" if episode.terminated else "Ran out of time"
    total = planners.discounted_return(rewards, subject.gamma)
    head = f"{'step':>5}  {'from':<{width}}{'move':<40}{each:>8}"
    return "\n".join([head, *lines, f"{outcome} after {len(steps)} steps: {whole} {total:z.3f}"])


def _show(
    world: World, solution: planners.Solution, size: int | None, recordings: Iterable[Recording]
) -> None:
    """Play the episodes in a window, until they end or it is closed."""
    from gridworld_env.render.window import Picture, Window, size_on_screen

    layers = Layers.of(world, solution.values, shown_arrows(solution))
    picture = Picture(world, layers, size or size_on_screen(world), tallied=True)
    with closing(Window(picture.size)) as window:
        for number, recording in enumerate(recordings, 1):
            stops = recording.stops(number, world.gamma, MOST_MOVES)
            seconds = min(MOVE_SECONDS, EPISODE_SECONDS / len(stops))
            for state, move, tally in stops:
                window.glide(picture, state, move, tally, seconds)
            window.glide(picture, state, None, tally, LAST_SECONDS)
            if window.dismissed:
                return


def _save_gif(
    path: Path, world: World, solution: planners.Solution, size: int | None, shown: list[Recording]
) -> None:
    """Save the episodes as one animation, in which each gets an equal number of frames."""
    from gridworld_env.render.window import Picture

    layers = Layers.of(world, solution.values, shown_arrows(solution))
    picture = Picture(world, layers, size, tallied=True)
    frames_each = max(MOST_FRAMES // len(shown), 2)
    poses, milliseconds = [], []
    for number, recording in enumerate(shown, 1):
        glide = max(min(frames_each // len(recording.moves), GLIDE_FRAMES), 1)
        for state, move, tally in recording.stops(number, world.gamma, frames_each):
            steps = glide if move else 1
            poses += [(state, move, (step + 1) / steps, tally) for step in range(steps)]
            milliseconds += [FRAME_MS] * (steps - 1) + [REST_MS if glide > 1 else HURRIED_MS]
        milliseconds[-1] = LAST_MS

    def frames() -> Iterator[Any]:
        for index, pose in enumerate(poses):
            progress.report("recording", index, len(poses))
            yield picture.frame(*pose)

    slips = [pose for pose in poses if pose[1] and pose[1].made != pose[1].meant]
    sample = np.vstack([picture.frame(*pose) for pose in (poses[1], *slips[:1])])
    save_gif(path, frames(), milliseconds, sample)
