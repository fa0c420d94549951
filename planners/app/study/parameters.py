"""A grid world's settings: as users type them, in words, and as a slider varies them."""

import re
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import gymnasium as gym

from gridworld_env import BellmanGridEnv, World, load_world
from gridworld_env.checks import printable, shown
from gridworld_env.files import read_number
from gridworld_env.moves import STRAIGHT

NAMES = ("gamma", "slip", "living_reward")
SAMPLES = 32  # values at which a search for breakpoints evaluates each policy


def flag(keyword: str) -> str:
    """The command's option for a keyword of the library."""
    return "--" + keyword.replace("_", "-")


def number(text: str) -> float:
    """A number that the user typed, such as 0.9 or 9/10."""
    try:
        return read_number(text.strip(), "." if "." in text else None)
    except ValueError as advice:
        raise ValueError(f"cannot read {shown(text)}; {advice}") from None


def position(text: str) -> tuple[int, int] | str:
    """The cell that "ROW,COL" names. The word "random" is passed on."""
    if text == "random":
        return text
    if match := re.fullmatch(r"[(\[ ]*(-?\d{1,18}) *, *(-?\d{1,18})[)\] ]*", text):
        return int(match[1]), int(match[2])
    raise ValueError(f"{shown(text)} is not a cell; write ROW,COL, such as 2,0")


def value_of(world: World, name: str) -> float:
    """The value of one of `NAMES`. For the slip it is the total probability."""
    return world.slip.total if name == "slip" else float(getattr(world, name))


def with_value(world: World, name: str, value: float, like: World | None = None) -> World:
    """The world with a new value for one of `NAMES`.

    A slip keeps the proportions between its directions that it has in `like`, or else in `world`.
    """
    slip = (like or world).slip
    if name == "slip" and slip.total:
        return load_world(world, slip={w: p / slip.total * value for w, p in asdict(slip).items()})
    return load_world(world, **{name: value})


def span(world: World, name: str) -> tuple[float, float]:
    """A setting's range. That of the living reward grows with the size of the other rewards."""
    if name != "living_reward":
        return 0.0, 1.0
    rewards = [abs(cell.reward) for cell in world.legend if cell.reward is not None]
    scale = max(*rewards, abs(world.living_reward), 0) or 1.0
    return -2 * scale, max(scale / 2, world.living_reward)


def searchable(world: World, name: str) -> tuple[Callable[[float], BellmanGridEnv], float, float]:
    """The arguments of `breakpoints`, over the part of the span that has an answer."""
    low, high = span(world, name)
    if world.gamma == 1 and name == "living_reward":
        high = 0.0
    if world.gamma == 1 and name == "slip":  # nearer to 0 or 1, some episodes are far too long
        low, high = 0.01, 0.99
    return lambda value: BellmanGridEnv(with_value(world, name, value)), low, high


LONGEST_NAME = 60  # characters, so that a heading fits on one line


def env_of(world: World, limit: int | None = None) -> Any:
    """The world's env, with a time limit that is ample by default. The world must have a start."""
    world.needed_starts()
    return gym.wrappers.TimeLimit(BellmanGridEnv(world), limit or world.time_limit)


def heading(world: World, objective: str = "") -> str:
    """The world's name, size and settings, with any other `objective` in place of its gamma."""
    slip = world.settings()["slip"]
    ways = slip.items() if isinstance(slip, dict) else [("", slip)]
    parts = [
        objective or f"gamma {world.gamma:.12g}",
        "slip " + " ".join(f"{way} {probability:.6g}".strip() for way, probability in ways),
        f"living reward {world.living_reward:g}",
        *([f"bump reward {world.bump_reward:g}"] if world.bump_reward else []),
        *([f"{world.moves} moves"] if world.actions != STRAIGHT else []),
        f"rewards on {world.reward_on}",
    ]
    name = world.name[:LONGEST_NAME] or "map"
    return printable(f"{name} ({world.shape[0]}x{world.shape[1]}): {', '.join(parts)}")


def typeset(heading: str) -> str:
    """A heading as the caption of a figure, with the Greek letter and true signs."""
    name, colon, settings = heading.splitlines()[0].rpartition("): ")
    name = re.sub(r"(?<=\d)x(?=\d+$)", "×", name)
    settings = re.sub(r"(?<=[ e])-(?=\d)", "−", settings.replace("gamma ", "\u03b3 = ", 1))
    return name + colon + settings
