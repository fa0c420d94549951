"""`solve` itself: the answer's tables, printed, exported or drawn."""

import sys
from itertools import chain

from gridworld_env import World
from gridworld_env.render.figures import save_animation, save_figure
from gridworld_env.render.page import Panel
from planners.app.cli.console import save_png, working
from planners.app.cli.solve.request import Request
from planners.app.study import export, named
from planners.app.study.answers import Tables
from planners.app.study.captions import heading
from planners.app.study.panels import panels_of, sweeps_toward

MOST_PRINTED = 2500  # cells of JSON or CSV that go to a terminal


def run(world: World, request: Request) -> int:
    exported = request.json or request.csv == "-"
    if exported and sys.stdout.isatty() and world.size > MOST_PRINTED:
        raise ValueError(f"{world.size:,} cells would flood the terminal; add > FILE to save them")
    with working("solving"):
        stages, shown = request.stages(request.task(world)), request.shown
        texts = [] if exported else [tables.as_text(world, shown) for tables in stages]
        _draw(world, stages, request)
        first = stages[0]
        if request.csv:
            export.write_csv(request.csv_file, export.as_csv(world, shown[0], first[shown[0]]))
        if request.json:
            grids = {name: first.untied(name) for name in ("values", "policy", "q", *shown)}
            sys.stdout.writelines(export.as_json(world, first.facts, grids))
    if texts:
        print(heading(world), *texts, sep="\n\n")
    return 0


def _draw(world: World, stages: list[Tables], request: Request) -> None:
    first, title, size = stages[0], heading(world), request.size

    def panels(tables: Tables) -> list[Panel]:
        stage = tables.stage or ("converged" if len(stages) > 1 else "")
        return panels_of(world, tables, request.shown, stage)

    if request.png:
        caption = f"{title}, {first.stage}" if first.stage else title
        save_png(request.png, world, size, title=caption, **first.layers(request.shown))
    if request.dot:
        named.save_dot(request.dot, first)
    if request.figure:
        save_figure(request.figure, chain.from_iterable(map(panels, stages)), title, size)
    if request.animation:
        steps = stages if len(stages) > 1 else sweeps_toward(first)
        save_animation(request.animation, [panels(step)[0] for step in steps], title, size)
