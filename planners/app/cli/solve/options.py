"""`bellman-grid solve`: its options, and which of its jobs they ask for."""

from importlib import import_module
from itertools import combinations
from pathlib import Path
from typing import Any

import click

from gridworld_env.checks import shown
from gridworld_env.render.show import ANIMATION_TYPES
from planners.app.cli import options
from planners.app.cli.console import guard
from planners.app.cli.solve.request import Request
from planners.app.study.answers import ARROWS, NUMBERS

TASK = "policy", "sweeps", "rounds", "horizon", "tol"
PICTURES = "png", "figure", "animation", "size", "style"
STILL = "png", "figure", "size", "style", "dot", "show", "decimals", "json", "csv", "force"
# The option that asks for each job, the module that does it, and the options that go with it.
JOBS: dict[str, tuple[str, tuple[str, ...]]] = {
    "check": ("check", (*TASK, "show", "decimals", "gradebook", "force")),
    "backup": ("backup", (*TASK, "decimals", "latex")),
    "breakpoints": ("breakpoints", ("between", "json")),
    "average": ("tables", ("tol", *STILL)),
    "temperature": ("tables", ("tol", *STILL)),
    "": ("tables", (*TASK, *STILL, "animation")),
}
RIVALS = [*combinations(("sweeps", "rounds", "horizon"), 2), ("json", "csv"), ("json", "decimals")]
OF_ONE_STAGE = "json", "csv", "png", "dot", "check"
TABLES = click.Choice([*NUMBERS, *ARROWS])
SETTINGS = click.Choice(["living-reward", "gamma", "slip"])
DEFAULT = click.core.ParameterSource.DEFAULT
option = click.option


def _counts(text: str) -> tuple[int | None, ...]:
    counts = [count.strip() for count in text.split(",")]
    if not all(count.isdecimal() or count == "inf" for count in counts):
        raise ValueError(f"{shown(text)} is not a count; write one such as 3, or a list: 0,1,2,inf")
    return tuple(None if count == "inf" else int(count) for count in counts)


def _rounds(text: str) -> tuple[int | None, ...]:
    if 0 in (counts := () if text == "all" else _counts(text)):
        raise ValueError("rounds are counted from 1")
    return counts


@click.command("solve", epilog=options.SUBJECT_HELP, context_settings={"allow_extra_args": True})
@options.world_options
@option("--policy", metavar="FILE|uniform", help="Evaluate this grid of actions instead.")
@option("--sweeps", type=_counts, metavar="K,...", help="Stop after K sweeps from zero.")
@option("--rounds", type=_rounds, metavar="K,...|all", help="Show rounds of policy iteration.")
@option("--horizon", type=click.IntRange(1), metavar="N", help="The answer with N steps left.")
@option("--average", is_flag=True, help="The best reward a step, in the long run.")
@option("--temperature", type=options.number, help="Add this much entropy to the reward.")
@option("--tol", type=options.number, help="The error allowed, in solving or in marking.")
@option("--show", type=TABLES, multiple=True, help="Repeatable; values and policy by default.")
@option("--json", is_flag=True, help="Print one JSON object.")
@option("--csv", is_flag=False, flag_value="-", metavar="[FILE]", help="The first table as CSV.")
@options.png_option
@options.plot_option("--figure", help="Save panels: SVG, PDF or PNG.")
@options.output("--animation", types=ANIMATION_TYPES, help="Save the sweeps or rounds: GIF or PDF.")
@options.output("--dot", types=[".dot", ".gv"], help="Save the graph, for Graphviz.")
@options.size_option
@options.style_option
@options.force_option
@option("--check", type=Path, multiple=True, metavar="PATH", help="Mark sheets, or a folder.")
@option("--decimals", type=click.IntRange(0, 12), metavar="N", help="Write or mark to N decimals.")
@options.output("--gradebook", help="Save the marks as CSV.")
@option("--backup", type=options.position, metavar="ROW,COL", help="Work out a cell's equation.")
@option("--latex", is_flag=True, help="Print that equation as LaTeX.")
@option("--breakpoints", type=SETTINGS, help="List where the optimal policy changes.")
@option("--between", type=options.number, nargs=2, metavar="LOW HIGH", help="Where to search.")
@click.pass_context
def command(context: click.Context, /, **settings: Any) -> int:
    """Print a world's optimal values and policy, or mark someone's."""
    if context.args and not settings["check"]:
        raise ValueError(f"{shown(context.args[0])} is one word too many; name one world")
    settings["check"] += tuple(map(Path, context.args))  # the shell expands --check *.csv to these
    spec, settings["csv"] = _untangled(settings.pop("spec"), settings["csv"])
    own = {name: settings.pop(name) for name in Request._fields if name in settings}
    given = {name: v for name, v in own.items() if context.get_parameter_source(name) != DEFAULT}
    job, request = _job(given), Request(spec, **given)
    outputs = [request.png, request.figure, request.animation, request.dot, request.csv_file]
    guard([spec, request.policy], outputs, request.force)
    if request.average:
        if settings["gamma"] not in (None, 1):
            raise ValueError("--average has no discount; drop --gamma")
        settings["gamma"] = 1.0
    subject = options.load(spec, **settings)
    for name in PICTURES:
        if name in given:
            subject.grid_for(f"--{name}")
    status: int = import_module(f"planners.app.cli.solve.{job}").run(subject, request)
    return status


def _job(given: dict[str, Any]) -> str:
    """The job that these options ask for. An option that it would ignore is an error."""
    key = next((key for key in JOBS if key in given), "")
    job, takes = JOBS[key]
    strays = [name for name in given if name not in (key, *takes)]
    if strays and not key:
        owner = next(key for key, (_, takes) in JOBS.items() if strays[0] in takes)
        raise ValueError(f"--{strays[0]} goes with --{owner}; add that option")
    for first, second in (*RIVALS, *((key, stray) for stray in strays)):
        if first in given and second in given:
            raise ValueError(f"--{first} and --{second} do not go together; drop one")
    for stages in ("sweeps", "rounds"):
        if len(given.get(stages, [1])) != 1 and (one := [n for n in OF_ONE_STAGE if n in given]):
            raise ValueError(
                f"--{one[0]} holds one {stages[:-1]}; give one number, or use --figure"
            )
    return job


def _untangled(spec: str | None, csv: str | None) -> tuple[str | None, str | None]:
    """The world and the CSV file. In `solve --csv NAME`, only a NAME.csv can be the output."""
    if spec is not None or csv is None or csv == "-":
        return spec, csv
    if not csv.lower().endswith(".csv"):
        return csv, "-"
    if Path(csv).exists():
        raise ValueError(f"{csv} could be the world or the output; put the world before --csv")
    return spec, csv
