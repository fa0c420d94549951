"""The env's keywords as options, and the other options that commands share."""

import json
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import partial
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

import click

from gridworld_env import World, builtin_names
from gridworld_env.checks import one_of, shown
from gridworld_env.dynamics import goal_in_reach
from gridworld_env.maps.generators import KINDS
from gridworld_env.render.show import FIGURE_TYPES
from planners.app.cli.console import say, working
from planners.app.study.parameters import number as number
from planners.app.study.parameters import position as position
from planners.app.subjects.subject import Subject, open_subject

F = TypeVar("F", bound=Callable[..., Any])
MOST_VALUES = 1_000_000  # in a range


def slip(text: str) -> Any:
    """A probability, a list such as left=0.1,stay=0.1, or the same as a JSON object."""
    if text.lstrip().startswith("{"):
        try:
            return json.loads(text)
        except (ValueError, RecursionError):
            raise ValueError(
                f'cannot read {shown(text)}; write JSON such as {{"left": 0.1}}'
            ) from None
    if "=" not in text:
        return number(text)
    ways = (part.partition("=") for part in text.split(","))
    return {way.strip(): number(probability) for way, _, probability in ways}


def numbers(text: str) -> list[float]:
    """A list such as 0.9,0.99, whose items may be ranges: LOW:HIGH:STEP, with both ends."""
    found: list[float] = []
    for item in text.split(","):
        parts = [Decimal(repr(number(part))) for part in item.split(":")]
        low, high, step = [*parts, Decimal(1)][:3] if len(parts) > 1 else (*parts * 2, Decimal(1))
        if len(parts) > 3 or not all(part.is_finite() for part in parts) or not step:
            raise ValueError(f"cannot read {shown(item)}; write a number or LOW:HIGH:STEP")
        if not 0 <= (count := (high - low) / step) < MOST_VALUES:
            raise ValueError(
                f"the range {item} is empty or has over {MOST_VALUES:,} values; "
                "check its ends and its step"
            )
        found += [float(low + index * step) for index in range(int(count) + 1)]
    return found


def counts(least: int) -> Callable[[str], list[int]]:
    """A reader of lists of whole numbers, each `least` or more."""

    def read(text: str) -> list[int]:
        if any(value % 1 or value < least for value in numbers(text)):
            raise ValueError(f"cannot use {shown(text)}; give whole numbers, {least} or more")
        return [int(value) for value in numbers(text)]

    return read


def names(place: str, *known: str) -> Callable[[str], list[str]]:
    """A reader of lists of these names, with commas between them."""
    return lambda text: [one_of(name.strip(), place, known) for name in text.split(",")]


def listed(*names: str, read: Callable[[str], list[Any]], **keywords: Any) -> Callable[[F], F]:
    """An option that takes a list, and that may be repeated to lengthen it."""

    def joined(context: object, option: object, lists: tuple[list[Any], ...]) -> list[Any]:
        return list(chain.from_iterable(lists))

    return click.option(
        *names, type=read, multiple=True, callback=joined, metavar="LIST", **keywords
    )


def output(*names: str, types: Sequence[str] = (), help: str) -> Callable[[F], F]:
    """An option that names a file to write, which `guard` checks further."""

    def checked(text: str) -> Path:
        if types == FIGURE_TYPES and not find_spec("matplotlib"):
            raise ValueError("a plot needs matplotlib; install the extra, bellman-grid[plot]")
        if types and Path(text).suffix.lower() not in types:
            raise ValueError(f"cannot write {text}; end the name in {' or '.join(types)}")
        return Path(text)

    return click.option(*names, type=checked, metavar="FILE", help=help)


def load(spec: str | None, **settings: Any) -> Subject:
    """The world or the model that `world_options` name, with a warning if its goal is cut off."""
    spec = spec or "intro"
    with working("reading"):
        subject = open_subject(spec, **settings)
        # A built-in world or a generator always joins its start to its goal.
        is_joined = spec.partition(":")[0] in (*KINDS, *builtin_names()) and not (
            settings["start"] or settings["legend"]
        )
        if (world := subject.world) and not is_joined and _has_goal_out_of_reach(world):
            say(f"no goal can be reached in {world.name[:60] or 'this map'}; check the walls")
    return subject


def _has_goal_out_of_reach(world: World) -> bool:
    has_goal = world.per_state(lambda cell: cell.ending == "goal").any()
    return bool(has_goal) and not goal_in_reach(world)


MAP_OPTIONS = [
    click.option(
        "--start", metavar="ROW,COL", help="The start: a cell, random, or a model's state."
    ),
    click.option("--goal", type=position, metavar="ROW,COL", help="The goal, if the map has none."),
    click.option("--legend", metavar="X=#,_=.", help="What the symbols of your map mean."),
]
SETTINGS = [
    click.option("--gamma", type=number, help="The discount, from 0 to 1."),
    click.option("--slip", type=slip, help="The probability of a slip: 0.2, or left=0.1,stay=0.1."),
    click.option("--living-reward", type=number, help="The reward of an ordinary cell."),
    click.option("--bump-reward", type=number, help="The reward added for a blocked move."),
    click.option(
        "--reward-on", metavar="entry|exit", help="Pay on entering a cell, or on leaving."
    ),
    click.option(
        "--moves", type=int, metavar="4|5|8|9", help="8 adds diagonals. 5 and 9 add stay."
    ),
]


def stacked(*decorators: Callable[[Any], Any]) -> Callable[[F], F]:
    """One decorator that applies all of these, as if each stood on a line of its own."""

    def apply(command: F) -> F:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


setting_options = stacked(*SETTINGS, *MAP_OPTIONS)
world_options = stacked(click.argument("spec", metavar="[WORLD]", required=False), setting_options)
size_option = click.option("--size", type=int, help="The longer side of a picture, in pixels.")
png_option = output("--png", types=[".png"], help="Save a picture.")
plot_option = partial(output, types=FIGURE_TYPES)
style_option = click.option(
    "--style",
    type=click.Choice(["colour", "print"]),
    default="colour",
    help="Use print for black and white.",
)
force_option = click.option("--force", is_flag=True, help="Replace files that exist.")
WORLD_HELP = (
    "WORLD is a built-in name (see `bellman-grid worlds`), a generator such as maze:64, "
    "a map file, or the rows of a map, such as '..G/#.P/S..'."
)
SUBJECT_HELP = f"{WORLD_HELP} It may also be a model: a CSV file of outcomes, or a built-in name."
