"""`solve` itself: the answer's tables, printed, exported or drawn."""

import sys

import planners
from gridworld_env import BellmanGridEnv, World
from planners.app.cli.console import save_png, working
from planners.app.cli.solve.request import Request
from planners.app.study import export
from planners.app.study.answers import print_answer
from planners.app.study.captions import heading
from planners.evaluation import start_value

MOST_PRINTED = 2500  # cells of JSON or CSV that go to a terminal


def run(world: World, request: Request) -> int:
    exported = request.json or request.csv == "-"
    if exported and sys.stdout.isatty() and world.size > MOST_PRINTED:
        raise ValueError(f"{world.size:,} cells would flood the terminal; add > FILE to save them")
    shown = request.show or ("values", "policy")
    with working("solving"):
        mdp = planners.as_mdp(BellmanGridEnv(world))
        answer = request.question(world).answer(world, mdp)
        tables = {"values": answer.values, "policy": answer.arrows, "q": answer.q}
        if "visits" in shown:
            tables["visits"] = planners.occupancy(mdp, answer.policy)
        layers = {name: tables[name] for name in shown}
        if request.png:
            stage = "" if request.sweeps is None else f", sweep {request.sweeps}"
            stage += f", {request.horizon} steps left" if request.horizon else ""
            save_png(request.png, world, request.size, title=heading(world) + stage, **layers)
        if request.csv:
            export.write_csv(request.csv_file, export.as_csv(world, shown[0], tables[shown[0]]))
        if request.json:
            facts = {
                "error_bound": answer.error_bound,
                "start_value": start_value(mdp, answer.values),
                "horizon": request.horizon,
                "sweeps": request.sweeps,
            }
            sys.stdout.writelines(export.as_json(world, facts, tables | {"policy": answer.actions}))
    if not exported:
        print_answer(world, answer.summary, layers)
    return 0
