"""`bellman-grid solve`: its options, and a function for each of its jobs."""

import sys
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from itertools import chain, combinations, pairwise
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import click
import numpy as np

import planners
from gridworld_env import World
from gridworld_env.checks import printable, shown
from gridworld_env.files import write_csv, writing
from gridworld_env.render.page import Panel
from gridworld_env.render.show import ANIMATION_TYPES, save_animation, save_figure
from planners import progress
from planners.app import marking
from planners.app.cli import options
from planners.app.cli.console import guard, has_content, print_csv, save_png, say, working
from planners.app.study import answers, parameters
from planners.app.study.answers import ARROWS, NUMBERS, Tables
from planners.app.study.columns import tabulated
from planners.app.study.equation import Equation
from planners.app.study.panels import panels_of, sweeps_toward
from planners.app.study.parameters import flag
from planners.app.subjects.subject import Subject, read_policy
from planners.array_types import Ints
from planners.checks import positive
from planners.diagnosis.task import Task

MOST_PRINTED = 2500  # states of JSON or CSV that a terminal can scroll back through
MOST_LISTED, MOST_CELLS = 40, 3  # breakpoints that fit a screen, and cells that fit a row
TASK = "policy", "sweeps", "in_place", "rounds", "horizon", "tol"
PICTURES = "png", "figure", "animation", "size", "style"
STILL = "png", "figure", "size", "style", "dot", "show", "decimals", "json", "csv", "force"
# The option that asks for each job, and the options that go with it.
JOBS = {
    "check": (*TASK, "show", "decimals", "gradebook", "force"),
    "backup": (*TASK, "decimals", "latex"),
    "breakpoints": ("between", "json"),
    "average": ("tol", *STILL),
    "temperature": ("tol", *STILL),
    "": (*TASK, *STILL, "animation"),
}
RIVALS = [*combinations(("sweeps", "rounds", "horizon"), 2), ("json", "csv"), ("json", "decimals")]
OF_ONE_STAGE = "json", "csv", "png", "dot", "check"
HEADINGS = {  # of the help, each by its first option
    "gamma": "The world",
    "policy": "What to solve (by default, the optimum)",
    "show": "Tables (by default, the values and the policy)",
    "png": "Pictures",
    "check": "Marking",
    "backup": "Explaining",
    "force": "Other options",
}
TABLES = click.Choice([*NUMBERS, *ARROWS])
SETTINGS = click.Choice(["living-reward", "gamma", "slip"])
DEFAULT = click.core.ParameterSource.DEFAULT
option = click.option

Request = SimpleNamespace  # has each option of `command` under its name, and the world as `spec`


def _counts(text: str) -> tuple[int | None, ...]:
    """None stands for inf."""
    counts = [count.strip() for count in text.split(",")]
    if not all(count.isdecimal() or count == "inf" for count in counts):
        raise ValueError(f"{shown(text)} is not a count; write 3, or a list such as 0,1,2,inf")
    return tuple(None if count == "inf" else int(count) for count in counts)


def _rounds(text: str) -> tuple[int | None, ...]:
    """No number stands for all of them."""
    if 0 in (counts := () if text == "all" else _counts(text)):
        raise ValueError("rounds are counted from 1; there is no round 0")
    return counts


class Headed(click.Command):
    """A command whose help has its options under `HEADINGS`."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for param in self.get_params(ctx):
            if param.name in HEADINGS:
                section = sections.setdefault(HEADINGS[param.name], [])
            if isinstance(param, click.Option) and (record := param.get_help_record(ctx)):
                section.append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)


@click.command(cls=Headed, epilog=options.SUBJECT_HELP, context_settings={"allow_extra_args": True})
@options.world_options
@option("--policy", metavar="FILE|uniform", help="Find the values of this policy.")
@option("--sweeps", type=_counts, metavar="K,...", help="Stop after K sweeps that start from zero.")
@option("--in-place", is_flag=True, help="Let each state see the new values of those before it.")
@option("--rounds", type=_rounds, metavar="K,...|all", help="Show rounds of policy iteration.")
@option("--horizon", type=click.IntRange(1), metavar="N", help="Solve with N steps left.")
@option("--average", is_flag=True, help="Find the best average reward per step.")
@option("--temperature", type=options.number, help="Add entropy to the reward, with this weight.")
@option("--tol", type=options.number, help="Allow this error, in solving or in marking.")
@option("--show", type=TABLES, multiple=True, help="Choose a table. Repeat the option for more.")
@option("--decimals", type=click.IntRange(0, 12), metavar="N", help="Write or mark to N decimals.")
@option("--json", is_flag=True, help="Print the tables as one JSON object.")
@option("--csv", is_flag=False, flag_value="-", metavar="[FILE]", help="Write one table as CSV.")
@options.png_option
@options.plot_option("--figure", help="Save a panel for each table, as SVG, PDF or PNG.")
@options.output("--animation", types=ANIMATION_TYPES, help="Save sweeps or rounds as GIF or PDF.")
@options.output("--dot", types=[".dot", ".gv"], help="Save the model's graph, for Graphviz.")
@options.size_option
@options.style_option
@option("--check", type=Path, multiple=True, metavar="PATH", help="Mark a sheet, or a folder.")
@options.output("--gradebook", help="Save the marks as CSV.")
@option("--backup", type=options.position, metavar="ROW,COL", help="Work out a cell's equation.")
@option("--latex", is_flag=True, help="Print that equation as LaTeX.")
@option("--breakpoints", type=SETTINGS, help="List where this setting changes the optimal policy.")
@option("--between", type=options.number, nargs=2, metavar="LOW HIGH", help="Search this range.")
@options.force_option
@click.pass_context
def command(context: click.Context, /, **keywords: Any) -> int | None:
    """Print a world's optimal values and policy, or mark answer sheets."""
    request = Request(**keywords)
    if context.args and not request.check:
        raise ValueError(f"{shown(context.args[0])} is a second world; name only one")
    request.check += tuple(map(Path, context.args))  # the shell expands --check *.csv to these
    request.spec, request.csv = _untangled(request.spec, request.csv)
    names = [name for name in dict.fromkeys(chain(JOBS, *JOBS.values())) if name]
    given = [name for name in names if context.get_parameter_source(name) != DEFAULT]
    job = _job(request, given)
    # A given policy's sweeps come with the greedy policy of each.
    arrows = "greedy" if request.policy and request.sweeps not in (None, (None,)) else "policy"
    request.shown = tuple(dict.fromkeys(request.show)) or ("values", arrows)
    request.csv_file = None if request.csv in (None, "", "-") else Path(request.csv)
    outputs = [request.png, request.figure, request.animation, request.dot, request.csv_file]
    guard([request.spec, request.policy], outputs, request.force)
    settings = {name: keywords[name] for name in keywords if name not in (*names, "spec")}
    if request.average:
        if request.gamma not in (None, 1):
            raise ValueError("--average uses no discount; drop --gamma")
        if "visits" in request.show:
            raise ValueError("--average has no episodes to count visits in; drop --show visits")
        settings["gamma"] = 1.0
    subject = options.load(request.spec, **settings)
    for name in filter(given.__contains__, PICTURES):
        subject.grid_for(f"--{name}")
    run = {"check": _check, "backup": _backup, "breakpoints": _breakpoints}.get(job, _tables)
    return run(subject, request)


def _job(request: Request, given: list[str]) -> str:
    """The job that these options ask for. An option that it would ignore is an error."""
    job = next((key for key in JOBS if key in given), "")
    strays = [name for name in given if name not in (job, *JOBS[job])]
    if strays and not job:
        owner = next(key for key in JOBS if strays[0] in JOBS[key])
        raise ValueError(f"--{strays[0]} goes with --{owner}; add that option")
    for first, second in (*RIVALS, *((job, stray) for stray in strays)):
        if first in given and second in given:
            raise ValueError(f"{flag(first)} and {flag(second)} do not go together; drop one")
    if request.in_place and not request.sweeps:
        raise ValueError("--in-place goes with --sweeps; add that option")
    one = next((name for name in OF_ONE_STAGE if name in given), None)
    for stages in ("sweeps", "rounds"):
        if one and stages in given and len(getattr(request, stages)) != 1:
            raise ValueError(f"--{one} is for one {stages[:-1]}. Give one number to --{stages}.")
    return job


def _untangled(spec: str | None, csv: str | None) -> tuple[str | None, str | None]:
    """The world and the CSV file. In `solve --csv NAME`, only a NAME.csv can be the output."""
    if spec is not None or csv is None or csv == "-":
        return spec, csv
    if not csv.lower().endswith(".csv"):
        return csv, "-"
    if Path(csv).exists():
        raise ValueError(f"{csv} could be the world or the output; name the world before --csv")
    return spec, csv


def _stages(subject: Subject, request: Request, tol: float | None) -> list[Tables]:
    """The answer that was asked for, or one for each sweep or round."""
    task = replace(Task.of(subject.source()), temperature=request.temperature)
    task = replace(task, in_place=request.in_place)
    given = read_policy(subject, task.mdp, request.policy)
    if request.rounds is not None:
        return answers.rounds(task, given, request.rounds, subject.acting)
    if request.average:
        return [answers.average(task, tol)]
    tasks = [replace(task, sweeps=count) for count in request.sweeps or [None]]
    return [answers.answer(each, given, request.horizon, tol) for each in tasks]


def _tables(subject: Subject, request: Request) -> None:
    """Print, save and draw the answer's tables."""
    exported = request.json or request.csv == "-"
    if exported and sys.stdout.isatty() and subject.size > MOST_PRINTED:
        raise ValueError(f"{subject.size:,} states are too many for a terminal; add > FILE")
    heading, names = subject.heading("average reward" if request.average else ""), request.shown
    # A model shows Q by default too, since its tables are short.
    printed = names if subject.world or request.show else (*names, "q")
    with working("solving"):
        stages = _stages(subject, request, request.tol)
        first, texts = stages[0], []
        for tables in [] if exported else stages:
            texts += [subject.as_text(tables, printed, request.decimals), tables.summary]
        if subject.world:
            _draw(subject.world, parameters.typeset(heading), stages, request)
        if request.dot:
            mdp = first.task.mdp
            policy = mdp.table(answers.spread_over(mdp, first.policy), 0.0)
            with writing(request.dot) as file:
                file.write(planners.to_dot(mdp, policy, first["values"]).encode())
        if request.csv_file:
            write_csv(request.csv_file, subject.as_csv(names[0], first[names[0]], request.decimals))
        elif request.csv:
            print_csv(subject.as_csv(names[0], first[names[0]], request.decimals))
        if request.json:
            always = ["values", "policy", "q", *(["probs"] if request.temperature else [])]
            named = {}
            for name in dict.fromkeys([*always, *names]):
                named[name] = first.untied(name) if name in ARROWS else first[name]
            sys.stdout.writelines(subject.as_json(first.facts, named))
    if texts:
        print(heading, *texts, sep="\n\n")


def _draw(world: World, title: str, stages: list[Tables], request: Request) -> None:
    first = stages[0]
    look = {"size": request.size, "style": request.style, "decimals": request.decimals}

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


def _backup(subject: Subject, request: Request) -> None:
    """Print a cell's equation, with the numbers filled in, at each stage that was asked for."""
    world = subject.grid_for("--backup")
    state = world.state(request.backup, "--backup")
    if 0 in (request.sweeps or ()):
        raise ValueError("sweep 0 has no backup, since it is all zeros; use --sweeps 1 or more")
    parts = [] if request.latex else [subject.heading()]
    with working("solving"):
        for tables in _stages(subject, request, request.tol):
            task, swept = tables.question, tables.task.sweeps is not None
            basis = task.before_last_backup if swept else tables.values
            if task.in_place:  # the states before this one have their new values
                basis, swept = np.append(tables.values[:state], basis[state:]), False
            taken = None if task.policy is None else task.policy[state]
            error = 0.0 if swept else tables.facts.get("error_bound") or 0.0
            backup = Equation(
                world, task.mdp, state, basis, swept, taken, decimals=request.decimals, error=error
            )
            stage = f"{tables.stage.capitalize()}. " if tables.stage else ""
            parts.append(stage + (backup.as_latex() if request.latex else backup.as_text()))
    print(*parts, sep="\n\n")


def _breakpoints(subject: Subject, request: Request) -> None:
    """Print each value of a setting at which the policy changes, with the cells that change."""
    world, name = subject.grid_for("--breakpoints"), request.breakpoints.replace("-", "_")
    source_at, *ends = parameters.searchable(world, name)
    low, high = request.between or ends
    with working("searching"):
        found = planners.breakpoints(source_at, low, high, samples=parameters.SAMPLES)
    if request.json:
        facts = {"parameter": name, "between": [low, high], "breakpoints": found.values}
        sys.stdout.writelines(subject.as_json(facts, {}))
        return
    label, count = name.replace("_", " "), len(found.values)
    print(subject.heading(), end="\n\n")
    print(f"As {label} rises from {low:g} to {high:g}, the policy changes {count} times.")
    steps = zip(found.values[:MOST_LISTED], pairwise(found.policies), strict=False)
    if rows := [(f"{value:z.6f}", _changes(world, *policies)) for value, policies in steps]:
        print(tabulated((label, "(row, col) and its action"), rows))
    if count > MOST_LISTED:
        print(f"... and {count - MOST_LISTED} more, which --json lists.")
    if name != "living_reward":
        gap = (high - low) / parameters.SAMPLES
        print(f"If the policy changes and changes back within {gap:.2g}, that can be missed.")


def _changes(world: World, before: Ints, after: Ints) -> str:
    changed, names = np.flatnonzero(before != after).tolist(), [a.name for a in world.actions]
    listed = ", ".join(
        f"{divmod(state, world.shape[1])} {names[before[state]]} to {names[after[state]]}"
        for state in changed[:MOST_CELLS]
    )
    return f"{listed}, ..." if len(changed) > MOST_CELLS else listed


def _check(subject: Subject, request: Request) -> int:
    """Print the marks of the sheets. The exit status is 0 only if every sheet is right."""
    tol = None if request.tol is None else positive(request.tol, "--tol")
    named = request.spec, request.policy, request.gradebook
    others = [Path(name).resolve() for name in named if name]
    sheets = [sheet for path in request.check for sheet in _sheets_in(path, others)]
    guard([request.spec, request.policy, *sheets], [request.gradebook], request.force)
    results: dict[Path, planners.Diagnosis | ValueError] = {}
    with working("marking", alone=len(sheets) > 1):
        (tables,) = _stages(subject, request, None)  # `tol` is for marking, not for solving
        mark = marking.marker(subject, tables, request.shown[0], request.decimals, tol)
        for done, sheet in enumerate(sheets):
            progress.report("marking", done, len(sheets))
            try:
                results[sheet] = mark(sheet)
            except ValueError as error:  # a sheet that cannot be read stops nothing
                results[sheet] = error
    outcomes = Counter(map(marking.outcome, results.values()))
    if request.gradebook and has_content(request.gradebook) and set(outcomes) == {"unreadable"}:
        say(f"no sheet can be read, so {request.gradebook} is unchanged")
    elif request.gradebook:
        marking.save_gradebook(request.gradebook, results)
    if len(sheets) > 1 or request.check[0].is_dir():
        width = max(len(str(sheet)) for sheet in results)
        lines = [printable(f"{sheet!s:{width}}  {_verdict(results[sheet])}") for sheet in results]
        tally = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common())
        text = "\n".join([*lines, "", f"In all: {tally}."])
    elif isinstance(result := results[sheets[0]], ValueError):
        raise ValueError(f"{sheets[0]}: {result}")
    else:
        text = result.report(rows=None)
    print(subject.heading(), text, sep="\n\n")
    return 0 if set(outcomes) == {"right"} else 1


def _sheets_in(path: Path, others: Collection[Path]) -> list[Path]:
    """That file, or the files under that folder, apart from hidden ones and `others`."""
    if not path.is_dir():
        return [path]
    sheets = [
        file
        for file in sorted(path.rglob("*"))
        if not any(part.startswith(".") for part in file.relative_to(path).parts)
        if file.is_file() and file.resolve() not in others
    ]
    if not sheets:
        raise ValueError(f"the folder {path} has no files; name the folder of the sheets")
    return sheets


def _verdict(result: planners.Diagnosis | ValueError) -> str:
    if isinstance(result, ValueError):
        return f"Unreadable: {result}."
    return result.verdict + (f" Mistake: {result.mistake}." if result.mistake else "")
