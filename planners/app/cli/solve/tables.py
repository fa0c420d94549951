"""`solve` itself: the answer's tables, printed, exported or drawn."""

import sys
from itertools import chain
from pathlib import Path
from typing import Any

from gridworld_env import World
from gridworld_env.files import write_csv, writing
from gridworld_env.render.page import Panel
from gridworld_env.render.show import save_animation, save_figure
from planners import to_dot
from planners.app.cli.console import print_csv, save_png, working
from planners.app.cli.solve.request import Request
from planners.app.study.answers import ARROWS, Tables
from planners.app.study.panels import panels_of, sweeps_toward
from planners.app.study.parameters import typeset
from planners.app.subjects.subject import Subject

MOST_PRINTED = 2500  # states of JSON or CSV that a terminal can scroll back through


def run(subject: Subject, request: Request) -> int:
    """Print, save and draw whatever was asked for."""
    exported = request.json or request.csv == "-"
    if exported and sys.stdout.isatty() and subject.size > MOST_PRINTED:
        raise ValueError(
            f"{subject.size:,} states would flood the terminal; add > FILE to save them"
        )
    heading = subject.heading("average reward" if request.average else "")
    with working("solving"):
        stages, shown = request.stages(subject), request.shown
        first = stages[0]
        texts = [] if exported else [_as_text(subject, tables, request) for tables in stages]
        if subject.world:
            _draw(subject.world, typeset(heading), stages, request)
        if request.dot:
            _save_dot(request.dot, first)
        if request.csv:
            rows = subject.as_csv(shown[0], subject.table(first, shown[0]), request.decimals)
            if request.csv_file:
                write_csv(request.csv_file, rows)
            else:
                print_csv(rows)
        if request.json:
            named = {
                name: first.untied(name) if name in ARROWS else subject.table(first, name)
                for name in (*first.exported, *shown)
            }
            sys.stdout.writelines(subject.as_json(first.facts, named))
    if texts:
        print(heading, *texts, sep="\n\n")
    return 0


def _as_text(subject: Subject, tables: Tables, request: Request) -> str:
    """A model shows Q by default too, since its tables are short."""
    names = request.shown if subject.world or request.show else (*request.shown, "q")
    return f"{subject.tables_as_text(tables, names, request.decimals)}\n\n{tables.summary}"


def _save_dot(path: Path, tables: Tables) -> None:
    """Save the graph of the model, with the values and the policy marked."""
    chosen = tables.policy
    policy = chosen / chosen.sum(axis=1, keepdims=True) if chosen.ndim == 2 else chosen
    with writing(path) as file:
        file.write(to_dot(tables.task.mdp, policy, tables["values"]).encode())


def _draw(world: World, title: str, stages: list[Tables], request: Request) -> None:
    first = stages[0]
    look: dict[str, Any] = {
        "size": request.size,
        "style": request.style,
        "decimals": request.decimals,
    }

    def panels(tables: Tables) -> list[Panel]:
        stage = tables.stage or ("converged" if len(stages) > 1 else "")
        return panels_of(world, tables, request.shown, stage)

    if request.png:
        caption = f"{title}, {first.stage}" if first.stage else title
        save_png(request.png, world, title=caption, **look, **first.layers(request.shown))
    if request.figure:
        save_figure(request.figure, chain.from_iterable(map(panels, stages)), title, **look)
    if request.animation:
        steps = stages if len(stages) > 1 or request.rounds is not None else sweeps_toward(first)
        save_animation(request.animation, [panels(step)[0] for step in steps], title, **look)
