"""`bellman-grid solve`: its options, and which of its jobs they ask for."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import click

from gridworld_env import World
from planners.app.cli import options
from planners.app.cli.solve import breakpoints, check, tables
from planners.app.cli.solve.request import Request
from planners.app.study.export import OWN_CSV
from planners.app.study.outputs import guard

Job = Callable[[World, Request], int]
QUESTION = ("policy", "sweeps", "horizon", "tol")
# The option that asks for each job, and the others that go with it.
JOBS: dict[str, tuple[Job, tuple[str, ...]]] = {
    "check": (check.run, (*QUESTION, "show")),
    "breakpoints": (breakpoints.run, ("between", "json")),
    "": (tables.run, (*QUESTION, "show", "json", "csv", "png", "size", "force")),
}
RIVALS = [("sweeps", "horizon"), ("policy", "sweeps"), ("policy", "horizon"), ("json", "csv")]
TABLES = click.Choice(["values", "q", "policy", "visits"])
SETTINGS = click.Choice(["living-reward", "gamma", "slip"])
option = click.option


@click.command("solve", epilog=options.WORLD_HELP)
@options.world_options
@option("--policy", type=Path, metavar="FILE", help="Evaluate this grid of arrows instead.")
@option("--sweeps", type=click.IntRange(0), metavar="K", help="Stop after K sweeps from zero.")
@option("--horizon", type=click.IntRange(1), metavar="N", help="The answer with N steps left.")
@option("--tol", type=options.number, help="The largest error allowed; 1e-6 by default.")
@option("--show", type=TABLES, multiple=True, help="Repeatable; values and policy by default.")
@option("--json", is_flag=True, help="Print one JSON object.")
@option("--csv", is_flag=False, flag_value="-", metavar="[FILE]", help="The first table as CSV.")
@options.png_option
@options.size_option
@options.force_option
@option("--check", type=Path, metavar="FILE", help="Mark a table; exits with 1 if it is wrong.")
@option("--breakpoints", type=SETTINGS, help="List where the optimal policy changes.")
@option("--between", type=options.number, nargs=2, metavar="LOW HIGH", help="Where to search.")
def command(spec: str | None, **settings: Any) -> int:
    """Print a world's optimal values and policy."""
    spec, settings["csv"] = _untangled(spec, settings["csv"])
    own = {name: settings.pop(name) for name in Request._fields}
    given = {name: v for name, v in own.items() if v is not False and v not in (None, ())}
    job, request = _job(given), Request(**given)
    guard([spec, request.policy], [request.png, request.csv_file], bool(request.force), OWN_CSV)
    return job(options.load(spec, **settings), request)


def _job(given: Collection[str]) -> Job:
    """No option is ignored: one that the job would not read is refused."""
    key = next((key for key in JOBS if key in given), "")
    job, takes = JOBS[key]
    strays = [name for name in given if name not in (key, *takes)]
    if strays and not key:
        owner = next(key for key, (_, takes) in JOBS.items() if strays[0] in takes)
        raise ValueError(f"--{strays[0]} goes with --{owner}; add that option")
    for first, second in (*RIVALS, *((key, stray) for stray in strays)):
        if first in given and second in given:
            raise ValueError(f"--{first} and --{second} do not go together; drop one")
    return job


def _untangled(spec: str | None, csv: str | None) -> tuple[str | None, str | None]:
    """In `solve --csv NAME` the name may be the world, which must not be overwritten."""
    if spec is not None or csv is None or csv == "-":
        return spec, csv
    if not csv.lower().endswith(".csv"):
        return csv, "-"
    if Path(csv).exists():
        raise ValueError(f"{csv} could be the world or the output; put the world before --csv")
    return spec, csv
