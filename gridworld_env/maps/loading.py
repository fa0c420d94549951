"""From whatever names a world (a built-in, a generator, a file, rows, rewards) to a `World`."""

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import count, product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gridworld_env import checks
from gridworld_env.cells import FLOOR, GOAL, WALL, Cell
from gridworld_env.checks import WorldError, shown
from gridworld_env.files import read_text
from gridworld_env.maps import generators, grids, movingai, worldfile
from gridworld_env.maps.legend import PLAIN, Entries, Legend, entries_of
from gridworld_env.world import NOTES, SETTINGS, World

WorldSpec = World | str | os.PathLike[str] | Iterable[Any]

BUILT_IN = Path(__file__).parent / "worlds"
KEYWORDS = (*SETTINGS, "goal", "legend")
EXTENSIONS = (".txt", ".csv", ".tsv", ".toml", ".map")
MOST_REWARDS = 512 * 512  # each is an entry of the legend, and this many take seconds to build
LETTERS = "abcdeijklmnoqrtuvwxyz"  # none is a standard symbol in lower case


def builtin_names() -> list[str]:
    """The names of the built-in worlds, which `load_world` takes."""
    return sorted(path.stem for path in BUILT_IN.glob("*.toml"))


def load_world(world: WorldSpec = "intro", **settings: Any) -> World:
    """Make a world from a name, a file or rows, or change the settings of one.

    Args:
        world: A `World`; a `Path`; rows, as strings, lists of cells or an array; or a string. A
            string is the first of these that fits: a built-in name such as "classic"; a generator
            such as "maze:64" or "rooms:40x60:7"; a .txt, .csv, .tsv, .toml or .map file; rows with
            line breaks or "/" between them.
        **settings: Any that is not None replaces the world's own. `gamma`, `slip`,
            `living_reward`, `bump_reward`, `reward_on`, `start` and `moves` are as in `World`;
            `slip` may be a number or a mapping, as in `Slip.of`. `goal` is a (row, col), for a map
            that has no goal. `legend` says what the map's own symbols mean, as a mapping or as
            text such as "X=#,_=.".

    Returns:
        The world.

    Raises:
        WorldError: If the map or a setting is wrong, or the map is larger than 4096x4096. The
            message names the file, the row and the column.

    Example:
        >>> from gridworld_env import load_world
        >>> world = load_world("S_X/__G", legend="X=#,_=.", slip=0)
        >>> world.shape, world.cell(2).wall, world.slip.total
        ((2, 3), True, 0.0)
    """
    checks.known_keys(settings, "keyword", KEYWORDS)
    settings = {key: value for key, value in settings.items() if value is not None}
    if isinstance(world, World) and not settings:
        return world
    entries = entries_of(settings.pop("legend", {}))
    if isinstance(world, str):
        world = _interpret(world, entries)
    if isinstance(world, World):
        return _assemble(_fields(world, entries), settings)
    if not isinstance(world, os.PathLike):
        return _assemble(grids.read_rows(world, PLAIN.extended(entries)), settings)
    try:
        return _assemble(_read_file(Path(world), entries, settings), settings)
    except WorldError as error:
        if Path(world).parent == BUILT_IN:
            raise
        raise WorldError(f"{checks.printable(str(world))}: {error}") from None


def _interpret(text: str, entries: Entries) -> World | Path | list[str]:
    """What a string stands for: a generated world, a file, or rows."""
    names = builtin_names()
    if text in names:
        return BUILT_IN / f"{text}.toml"
    if re.fullmatch(r"[a-z]+:\w[\w:.-]*|" + "|".join(generators.KINDS), text):
        kind, shape, seed = generators.parse_spec(text)
        return generators.KINDS[kind](shape, seed or 0)
    if text.lower().endswith(EXTENSIONS):
        return Path(text)
    # Letters that are not symbols cannot be rows, so the string is a file or a mistyped name.
    foreign = [c for c in set(text) - set(entries) if c.isalpha() and not PLAIN.is_cell(c)]
    if len(foreign) > 1 and re.fullmatch(r".*(\w\.[A-Za-z]|[/\\][a-z]{3})\w{1,20}", text):
        if entries:
            return Path(text)
        raise WorldError(
            f"{shown(text)} looks like a file, but its name ends in none of "
            f"{', '.join(EXTENSIONS)}; save it as one of those (a spreadsheet as .csv), "
            "or give a legend if it is a map in text"
        )
    if re.fullmatch(r"[\w-]+", text) and foreign and len(text) > 3:
        raise WorldError(
            f"no world is called {shown(text)}; {checks.suggestion(text, names)} "
            f"(a file's name must end in {', '.join(EXTENSIONS)})"
        )
    return re.split(r"\r\n?|\n" if "/" in entries else r"\r\n?|[\n/]", text)


def _fields(world: World, entries: Entries) -> dict[str, Any]:
    """The arguments that make this world again, with the entries added to its legend."""
    kept = {key: getattr(world, key) for key in ("layout", "legend", *SETTINGS, *NOTES)}
    if not entries:
        return kept
    legend = Legend(PLAIN | {cell.symbol: cell for cell in world.legend}).extended(entries)
    return kept | legend.laid_out((legend[cell.symbol] for cell in world.legend), world.layout)


def _read_file(path: Path, entries: Entries, settings: dict[str, Any]) -> dict[str, Any]:
    text = read_text(path)
    match path.suffix.lower():
        case ".toml":
            return worldfile.read(text, entries)
        case ".map":
            return {"name": path.stem, **movingai.read(text, entries, settings)}
    return {"name": path.stem, **grids.read_text(text, PLAIN.extended(entries))}


def _assemble(fields: dict[str, Any], settings: dict[str, Any]) -> World:
    """The world of these fields, with the settings in place of its own and any `goal` placed."""
    fields = fields | settings
    goal = fields.pop("goal", None)
    world = World(**fields)
    if goal is None:
        return world
    state = world.state(goal, "goal")
    place = f"goal {divmod(state, world.shape[1])}"
    if (goals := world.per_state(lambda cell: cell.ending == "goal")).any():
        there = divmod(int(goals.argmax()), world.shape[1])
        raise WorldError(f"{place}: the map has a goal already, at {there}; drop one of the two")
    if not world.cell(state).ordinary or world.starts.tolist() == [state]:
        what = "the start" if world.cell(state).ordinary else "a wall, pit or teleport"
        raise WorldError(f"{place} is {what}; pick a floor cell")
    cell = next((cell for cell in world.legend if cell.ending == "goal"), None)
    taken = any(cell.symbol == GOAL.symbol for cell in world.legend)
    return world.with_cell(state, cell or (GOAL.terminal(1) if taken else GOAL))


def reward_map(rewards: ArrayLike, endings: Iterable[object] = (), **settings: Any) -> World:
    """Make a world from a matrix of each cell's reward.

    The commonest reward becomes the living reward. A terminal cell is a pit if its reward is
    negative and is not the best on the map; otherwise it is a goal.

    Args:
        rewards: (rows, columns) numbers, with None or NaN for a wall.
        endings: The (row, col) of each terminal cell.
        **settings: Those of `load_world`, except `living_reward`.

    Returns:
        The world.

    Raises:
        WorldError: If the matrix is ragged or has more than 262,144 distinct rewards, or a
            terminal cell is a wall or off the grid.

    Example:
        >>> from gridworld_env import reward_map
        >>> world = reward_map([[-0.04, -0.04, 1], [-0.04, None, -1]], endings=[(0, 2), (1, 2)])
        >>> world.living_reward, world.cell(5).ending
        (-0.04, 'pit')
    """
    if settings.get("living_reward") is not None:
        raise WorldError("the matrix gives every cell's reward; put living_reward into it")
    try:
        matrix = np.array(rewards, float)
        rows, cols = matrix.shape
    except (TypeError, ValueError):
        advice = "give rows of one length, with numbers, and None for a wall"
        raise WorldError(f"rewards is {shown(rewards)}; {advice}") from None
    checks.within_limit(rows, cols)
    for row, col in np.argwhere(np.abs(matrix) > checks.MAX_REWARD)[:1]:
        checks.number(matrix[row, col], f"row {row}, column {col}: the reward")
    walls = World(np.isnan(matrix).astype(np.uint8), (FLOOR, WALL))
    layout, paid, legend = walls.layout.ravel().astype(np.int32), matrix.ravel(), [FLOOR, WALL]

    best = np.nanmax(paid)
    ends: dict[Cell, int] = {}
    for position in endings:
        if walls.cell(state := walls.state(position, "the terminal cell")).wall:
            raise WorldError(f"terminal cell {divmod(state, cols)} is a wall; check its (row, col)")
        cell = Cell.terminal(paid[state])
        cell = replace(cell, ending="goal") if cell.reward == best else cell
        layout[state] = ends.setdefault(cell, len(legend) + len(ends))
    legend += ends

    floor = layout == 0
    kinds, kind_of, counts = np.unique(paid[floor], return_inverse=True, return_counts=True)
    if not 0 < len(kinds) <= MOST_REWARDS:
        advice = f"give from 1 to {MOST_REWARDS:,}; for more, use planners.MDP.from_arrays"
        raise WorldError(f"the floor has {len(kinds):,} distinct rewards; {advice}")
    # The commonest reward stays floor. Each other one gets a new entry at the end of the legend.
    special = np.arange(len(kinds)) != counts.argmax()
    layout[floor] = (special * (len(legend) - 1 + special.cumsum()))[kind_of]
    symbols = ("".join(word) for length in count(1) for word in product(LETTERS, repeat=length))
    legend += (Cell(next(symbols), reward=reward) for reward in kinds[special].tolist())
    world = World(layout.reshape(rows, cols), tuple(legend), living_reward=kinds[~special].item())
    return load_world(world, **settings)
