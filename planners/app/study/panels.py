"""The tables of an answer as the panels of a figure, or the frames of an animation."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, zip_longest

import numpy as np

from gridworld_env import World
from gridworld_env.render.figures import MOST_FRAMES
from gridworld_env.render.page import Panel
from planners import progress
from planners.agents.task import Answer
from planners.app.study.answers import ARROWS, NUMBERS, Tables
from planners.app.study.sweeps import replay
from planners.solution import largest

SETTLED = 1e-4  # of the largest value; a picture shows no smaller change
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
    """The sweeps from zero, to the task's own if they are few, else thinned until they settle."""
    task = tables.task
    is_short = task.sweeps is not None and task.sweeps < MOST_FRAMES
    for last in replay(task.mdp, task.policy):
        progress.report("sweeping", last.number, task.sweeps)
        settled = last.number > 0 and last.change <= SETTLED * largest(last.values)
        if last.number in (task.sweeps, MOST_SWEEPS) or (settled and not is_short):
            break
    frames = min(last.number + 1, MOST_FRAMES, max(MOST_CELLS // task.mdp.n_states, 2))
    kept = set(np.linspace(0, last.number, frames).round().tolist())
    for sweep in islice(replay(task.mdp, task.policy), last.number + 1):
        progress.report("making frames", sweep.number, last.number)
        if sweep.number in kept:
            swept = replace(task, sweeps=sweep.number).answered(Answer(sweep.values, sweep.q))
            yield Tables(swept)
