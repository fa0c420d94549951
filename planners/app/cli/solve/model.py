"""`solve` on a model file: the same tables as a world's, by name."""

import sys
from functools import partial

from planners import MDP
from planners.agents.task import Task
from planners.app.cli.console import MOST_ROWS, print_table, working
from planners.app.cli.solve.check import print_marks
from planners.app.cli.solve.request import Request
from planners.app.study import export, named
from planners.app.study.answers import ARROWS, Tables
from planners.app.study.subjects import NamedModel, heading

GRID_ONLY = ("png", "figure", "animation", "size", "backup", "breakpoints")


def run(model: NamedModel, request: Request) -> int:
    mdp, exported = model.mdp, request.json or request.csv == "-"
    for name in GRID_ONLY:
        if getattr(request, name):
            raise ValueError(f"--{name} is for grid worlds; to draw a model, use --dot FILE.dot")
    if exported and sys.stdout.isatty() and model.size > MOST_ROWS:
        raise ValueError(f"{model.size:,} states would flood the terminal; add > FILE to save them")
    read = partial(named.read_table, mdp)
    stages = request.stages(Task.of(mdp, policy=request.chances(mdp, read, ~mdp.is_ending)))
    first, shown = stages[0], request.shown if request.show else (*request.shown, "q")
    if request.check:
        return print_marks(heading(model), first, read, request)
    with working("solving"):
        for tables in stages:  # all that can fail or take long comes before the first output
            _ = [tables[name] for name in shown], tables.summary
        if request.dot:
            named.save_dot(request.dot, first)
        if request.csv:
            export.write_csv(request.csv_file, named.as_csv(mdp, shown[0], first[shown[0]]))
        text = request.json and named.as_json(model, first, ("values", "policy", "q", *shown))
    if text:
        print(text)
    if not exported:
        print(heading(model))
        for tables in stages:
            _print(mdp, tables, shown)
    return 0


def _print(mdp: MDP, tables: Tables, shown: tuple[str, ...]) -> None:
    """A column for each table that goes by state, and then Q."""
    states = range(min(mdp.n_states, MOST_ROWS))
    columns = {"state": list(map(mdp.state_name, states))}
    for name in shown:
        if name in ARROWS:
            mask = named.chosen(mdp, tables[name])
            ties = ([mdp.action_name(s, a) for a in mask[s].nonzero()[0].tolist()] for s in states)
            columns[name] = [" or ".join(map(str, actions)) or "(the end)" for actions in ties]
        elif name != "q":
            columns[named.COLUMNS[name][1]] = tables[name][states].tolist()
    if len(columns) > 1:
        print()
        print_table(list(columns), zip(*columns.values(), strict=True), total=mdp.n_states)
    if "q" in shown:
        print()
        total = int(named.offered(mdp).sum())
        print_table(("state", "action", "Q"), named.rows(mdp, "q", tables.q), total)
    print(f"\n{tables.summary}")
