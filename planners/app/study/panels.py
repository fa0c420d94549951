"""The tables of an answer as the panels of a figure, or the frames of an animation."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, zip_longest

import numpy as np

from gridworld_env import World
from gridworld_env.render.page import Panel
from gridworld_env.render.show import MOST_FRAMES
from planners import progress
from planners.app.study.answers import ARROWS, NUMBERS, Tables, after_sweep, answer, followed

CONVERGED = 1e-4  # of the largest value; a picture shows no smaller change
MOST_SWEEPS = 10_000  # ends an animation of values that fall for ever
MOST_CELLS = 20_000_000  # in all the frames, which are in memory together


def panels_of(world: World, tables: Tables, shown: tuple[str, ...], stage: str) -> list[Panel]:
    """A panel for each table of numbers, with the arrows on the first."""
    numbers = [name for name in shown if name in NUMBERS]
    arrows = [name for name in shown if name in ARROWS]
    panels = []
    for names in zip_longest(numbers, arrows):
        layers = tables.layers(filter(None, names))
        name = (names[0] or names[1]) if max(len(numbers), len(arrows)) > 1 else ""
        heading = ", ".join(part.capitalize() for part in (stage, name) if part)
        panels.append(Panel.of(world, **layers, heading=heading))
    return panels


def sweeps_toward(tables: Tables) -> Iterator[Tables]:
    """The frames of an animation of the sweeps from zero.

    If the task has only a few sweeps, each is a frame. Otherwise the frames are evenly spaced,
    and end where the values have converged.
    """
    task, chain = tables.task, followed(tables.task, tables.given)
    is_short = task.sweeps is not None and task.sweeps < MOST_FRAMES
    yield answer(replace(task, sweeps=0), tables.given)
    if task.sweeps == 0:
        return
    for last, (before, values) in enumerate(chain.replay(), 1):
        progress.report("sweeping", last, task.sweeps)
        converged = np.abs(values - before).max() <= CONVERGED * np.abs(values).max()
        if last in (task.sweeps, MOST_SWEEPS) or (converged and not is_short):
            break
    frames = min(last + 1, MOST_FRAMES, max(MOST_CELLS // task.mdp.n_states, 2))
    kept = set(np.linspace(0, last, frames).round().tolist())
    for number, (before, values) in enumerate(islice(chain.replay(), last), 1):
        progress.report("making frames", number, last)
        if number in kept:
            yield after_sweep(replace(task, sweeps=number), tables.given, before, values)
