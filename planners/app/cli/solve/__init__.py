"""`bellman-grid solve`."""

import sys
from pathlib import Path
from typing import Any

import click
import numpy as np

import planners
from gridworld_env import Action, BellmanGridEnv, World, load_world
from gridworld_env.files import writing
from planners.app.cli import options
from planners.app.cli.console import print_table, save_png, working
from planners.app.study import export, parameters
from planners.app.study.answers import Answer, after_sweeps, of_policy, optimum, print_answer
from planners.app.study.captions import heading
from planners.app.study.marking import mark
from planners.app.study.sheets import read_policy, read_values
from planners.evaluation import start_value
from planners.models.mdp import MDP

MOST_PRINTED = 2500  # cells of JSON or CSV that go to a terminal
MOST_LISTED = 40


@click.command("solve", epilog=options.WORLD_HELP)
@options.world_options
@click.option(
    "--show",
    multiple=True,
    type=click.Choice(["values", "q", "policy", "visits"]),
    help="What to print and draw; may be repeated. Values and policy by default.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option(
    "--csv",
    is_flag=False,
    flag_value="-",
    metavar="[FILE]",
    help="Print or save the first table as CSV.",
)
@options.png_option
@options.size_option
@click.option("--tol", type=options.number, help="The largest error allowed; 1e-6 by default.")
@click.option(
    "--horizon", type=click.IntRange(1), metavar="N", help="The optimum with N steps left."
)
@click.option(
    "--sweeps", type=click.IntRange(0), metavar="K", help="The values after K sweeps from zero."
)
@click.option("--policy", type=Path, metavar="FILE", help="Evaluate this grid of arrows instead.")
@click.option(
    "--check",
    type=Path,
    metavar="FILE",
    help="Mark a table of values; exits with 1 if it is wrong.",
)
@click.option(
    "--breakpoints",
    type=click.Choice(["living-reward", "gamma", "slip"]),
    help="List the values of a setting at which the optimal policy changes.",
)
@click.option(
    "--between",
    type=options.number,
    nargs=2,
    metavar="LOW HIGH",
    help="The range for --breakpoints.",
)
def command(
    spec: str | None,
    show: tuple[str, ...],
    as_json: bool,
    csv: str | None,
    png: Path | None,
    size: int | None,
    tol: float | None,
    horizon: int | None,
    sweeps: int | None,
    policy: Path | None,
    check: Path | None,
    breakpoints: str | None,
    between: tuple[float, float] | None,
    **settings: Any,
) -> int:
    """Print a world's optimal values and policy."""
    spec, csv = _untangled(spec, csv)
    _at_most_one(horizon=horizon, sweeps=sweeps, policy=policy, breakpoints=breakpoints)
    _at_most_one(json=as_json or None, csv=csv, check=check)
    _at_most_one(png=png, check=check, breakpoints=breakpoints)
    _at_most_one(csv=csv, breakpoints=breakpoints)
    if between and not breakpoints:
        raise ValueError("--between is the range for --breakpoints; add that option")
    sheet = options.output(csv) if csv not in (None, "-") else None
    options.keep_inputs([spec, policy], [png, sheet])
    with working("reading the world"):
        world = load_world(spec or "intro", **settings)
    rule = read_policy(policy, world) if policy else None

    def answer_for(mdp: MDP) -> Answer:
        if sweeps is not None:
            return after_sweeps(mdp, sweeps)
        if rule is not None:
            return of_policy(mdp, rule)
        return optimum(world, planners.solve(mdp, tol=tol, horizon=horizon))

    if check:
        with working("marking"):
            right, report = mark(world, read_values(check, world), answer_for)
        print(heading(world), "", *report, sep="\n")
        return 0 if right else 1
    if breakpoints:
        return _breakpoints(world, breakpoints.replace("-", "_"), between, as_json)
    if (as_json or csv == "-") and sys.stdout.isatty() and world.size > MOST_PRINTED:
        raise ValueError(f"{world.size:,} cells would flood the terminal; add > FILE to save them")

    with working("solving"):
        mdp = planners.as_mdp(BellmanGridEnv(world))
        answer = answer_for(mdp)
        actions = answer.policy[0] if horizon else answer.policy
        tables = {
            "values": answer.values,
            "policy": actions if actions.ndim == 1 else actions.argmax(axis=1),
            "q": answer.q,
        }
        if "visits" in show:
            tables["visits"] = planners.occupancy(mdp, answer.policy)
        shown = {**tables, "policy": answer.arrows}
        layers = {name: shown[name] for name in show or ("values", "policy")}
        if png:
            stage = f", sweep {sweeps}" * (sweeps is not None) + f", {horizon} steps left" * bool(
                horizon
            )
            save_png(png, world, size, title=heading(world) + stage, **layers)
        first = next(iter(layers))
        if sheet:
            with writing(sheet) as file:
                file.writelines(
                    line.encode() for line in export.as_csv(world, first, tables[first])
                )
        elif csv:
            sys.stdout.writelines(export.as_csv(world, first, tables[first]))
        elif as_json:
            facts = {
                "error_bound": answer.error_bound,
                "start_value": start_value(mdp, answer.values),
            }
            sys.stdout.writelines(
                export.as_json(world, facts | {"horizon": horizon, "sweeps": sweeps}, tables)
            )
    if not as_json and csv != "-":
        print_answer(world, answer.summary, layers)
    return 0


def _untangled(spec: str | None, csv: str | None) -> tuple[str | None, str | None]:
    """In `solve --csv NAME` the name may be the world, which must not be overwritten."""
    if spec is not None or csv is None or csv == "-":
        return spec, csv
    if not csv.lower().endswith(".csv"):
        return csv, "-"
    if Path(csv).exists():
        raise ValueError(f"{csv} could be the world or the output; put the world before --csv")
    return spec, csv


def _at_most_one(**given: object) -> None:
    if len(names := [f"--{name}" for name, value in given.items() if value is not None]) > 1:
        raise ValueError(f"{names[0]} and {names[1]} do not go together; drop one")


def _breakpoints(
    world: World, name: str, between: tuple[float, float] | None, as_json: bool
) -> int:
    source_at, *ends = parameters.searchable(world, name)
    low, high = between or ends
    with working("searching"):
        found = planners.breakpoints(source_at, low, high)
    if as_json:
        facts = {"parameter": name, "between": [low, high], "breakpoints": found.values}
        sys.stdout.writelines(export.as_json(world, facts, {}))
        return 0
    rows = []
    for value, before, after in zip(found.values, found.policies, found.policies[1:], strict=False):
        changed = np.flatnonzero(before != after)
        changes = [
            f"{divmod(int(state), world.shape[1])} {Action(before[state]).name.lower()} "
            f"to {Action(after[state]).name.lower()}"
            for state in changed[:3]
        ]
        rows.append((f"{value:z.6f}", ", ".join(changes) + ", ..." * (len(changed) > 3)))
    label = name.replace("_", " ")
    print(heading(world), end="\n\n")
    print(f"As {label} rises from {low:g} to {high:g}, the policy changes {len(rows)} times.")
    if rows:
        print_table((label, "(row, col) and its action"), rows[:MOST_LISTED])
    if len(rows) > MOST_LISTED:
        print(f"... and {len(rows) - MOST_LISTED} more, which --json lists.")
    if name != "living_reward":
        print(f"A change that is undone within {(high - low) / 32:.2g} can be missed.")
    return 0
