"""Pools of levels: many worlds of one shape, and the envs that draw one for each episode.

A pool is one MDP, whose state is the level and the cell. So these classes add no dynamics: they
only load many worlds in place of one, and say which is in play.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np

from gridworld_env import checks
from gridworld_env.base import GridBase
from gridworld_env.cells import Cell
from gridworld_env.checks import WorldError, shown
from gridworld_env.env import BellmanGridEnv
from gridworld_env.maps import generators
from gridworld_env.maps.generators import FLOOR, GOAL, START
from gridworld_env.maps.loading import KEYWORDS, WorldSpec, load_world
from gridworld_env.observations import Observer, View, observer
from gridworld_env.render.show import notebook_png
from gridworld_env.table import fixed
from gridworld_env.vector import BellmanGridVectorEnv
from gridworld_env.world import World

DEFAULT_LEVELS = 100
# This many levels take some seconds to build.
MOST_LEVELS = 20_000
# The most cells in all levels together. Their model takes about a gigabyte.
MOST_CELLS = 2048**2


class Pool(GridBase):
    """What the single and the vector form share.

    Attributes:
        worlds: The levels, in order.
    """

    worlds: tuple[World, ...] = fixed("_worlds", "worlds", "world= or levels=")
    _is_pool = True
    _KEYWORDS = (*GridBase._KEYWORDS, "levels", "view")

    def _load(
        self, world: WorldSpec, observation: str, settings: dict[str, Any]
    ) -> tuple[tuple[World, ...], Observer]:
        checks.one_of(observation, "observation", ("view", "image", "index"))
        own = {key: value for key, value in settings.items() if key in KEYWORDS}
        worlds = load_levels(world, settings["levels"], **own)
        if observation == "view":
            return worlds, View(worlds, settings["view"])
        return worlds, observer(observation, worlds)

    @property
    def picture(self) -> None:
        """None, since a pool has no one picture. See `level_picture`."""

    def level_picture(self, level: int, **layers: Any) -> bytes:
        """A PNG of one level, with any of `draw`'s layers for that level's cells."""
        return notebook_png(self._worlds[level], **layers)


class BellmanGridLevelsEnv(Pool, BellmanGridEnv):
    """A pool of levels, one of which is drawn at each reset: `BellmanGridLevels-v0`.

    `info["level"]` is the index in `worlds` of the level in play, and `world` is that level.
    `reset(options={"level": 3})` picks a level, and then `"start"` may pick a cell in it.

    Args:
        world: A generator without a seed, such as "maze:9". Or a list of worlds that have the
            same shape, moves and gamma, each in any form that `load_world` takes.
        levels: A generator's seeds, or a number n for the seeds 0 to n - 1. The default is 100.
            A seed fixes the walls and pits, the start, and a goal that can be reached from it.
        observation: "view" is the square around the agent, "image" is the whole level, and
            "index" is the state.
        view: The side of that square, an odd number up to 21. It has six channels: floor, wall,
            goal, pit, teleport, and any other special cell.
        render_mode: "human", "rgb_array", "ansi" or None.
        **settings: The settings of `load_world`, for every level.

    Raises:
        WorldError: If an argument is wrong, or the pool would have more than 20,000 levels or
            4,194,304 cells.

    Example:
        >>> import gymnasium as gym
        >>> import gridworld_env
        >>> env = gym.make("BellmanGridLevels-v0", world="maze:9", levels=50)
        >>> view, info = env.reset(options={"level": 7})
        >>> view.shape, info["level"], len(env.unwrapped.P)
        ((5, 5, 6), 7, 4050)
    """

    def __init__(
        self,
        world: str | Sequence[WorldSpec] = "scatter:11",
        *,
        levels: int | Iterable[int] | None = None,
        observation: str = "view",
        view: int = 5,
        render_mode: str | None = None,
        **settings: Any,
    ) -> None:
        settings |= {"levels": levels, "view": view}
        super().__init__(world, observation=observation, render_mode=render_mode, **settings)

    @property
    def _world(self) -> World:
        return self._worlds[(self._state or 0) // self._cells]


class BellmanGridLevelsVectorEnv(Pool, BellmanGridVectorEnv):
    """Many agents in one pool. It takes the keywords of both classes that it joins."""

    def __init__(self, num_envs: int = 1, world: Any = "scatter:11", **keywords: Any) -> None:
        defaults: dict[str, Any] = {"levels": None, "observation": "view", "view": 5}
        super().__init__(num_envs, world, **defaults | keywords)


def load_levels(world: Any, levels: Any = None, **settings: Any) -> tuple[World, ...]:
    """The worlds of a pool. The arguments are those of `BellmanGridLevelsEnv`."""
    if isinstance(world, str) and world.partition(":")[0] in generators.KINDS:
        kind, shape, seed = generators.parse_spec(world)
        if seed is not None:
            raise WorldError(f"world is {shown(world)}; leave its seed out, and give levels=")
        seeds = _seeds(DEFAULT_LEVELS if levels is None else levels)
        _check_size(len(seeds), shape)
        return tuple(load_world(_level(kind, shape, seed), **settings) for seed in seeds)
    if isinstance(world, str) or not isinstance(world, Sequence) or not world:
        raise WorldError(
            f'world is {shown(world)}; give a generator such as "scatter:11", or a list of worlds'
        )
    if levels is not None:
        raise WorldError("levels= gives a generator's seeds; with a list of worlds, leave it out")
    first = load_world(world[0], **settings)
    _check_size(len(world), first.shape)
    return tuple(_listed(level, each, first, settings) for level, each in enumerate(world))


def shared_levels(pool: Any, other: Any) -> int:
    """Count the levels of `other` that are also in `pool`.

    A small generator repeats itself, so levels with new seeds may not be new. Two levels are the
    same if they have the same cells and starts, whatever their names and settings.

    Args:
        pool: A `BellmanGridLevels-v0` env, single or vector, such as the one trained on.
        other: Another, such as the one tested on. A level that it has twice counts twice.

    Raises:
        WorldError: If either is not a pool.

    Example:
        >>> import gymnasium as gym
        >>> from gridworld_env import shared_levels
        >>> train = gym.make("BellmanGridLevels-v0", levels=20)
        >>> shared_levels(train, gym.make("BellmanGridLevels-v0", levels=range(15, 30)))
        5
    """
    numbers: dict[Cell, int] = {}

    def keys(env: Any) -> Iterable[tuple[object, ...]]:
        if not (worlds := getattr(getattr(env, "unwrapped", None), "worlds", None)):
            raise WorldError(f"{shown(env)} is not a pool; give a BellmanGridLevels-v0 env")
        for world in worlds:
            cells = world.per_state(lambda cell: numbers.setdefault(cell, len(numbers)), np.int32)
            yield world.shape, cells.tobytes(), world.starts.tobytes()

    known = set(keys(pool))
    return sum(key in known for key in keys(other))


def _seeds(levels: Any) -> Sequence[int]:
    if isinstance(levels, Integral):
        return range(min(checks.whole(levels, "levels", 1), MOST_LEVELS + 1))
    listed = list(islice(levels, MOST_LEVELS + 1)) if isinstance(levels, Iterable) else []
    if not listed or isinstance(levels, str):
        raise WorldError(f"levels is {shown(levels)}; give a number of levels, or their seeds")
    return [checks.whole(seed, "a seed in levels", 0) for seed in listed]


def _check_size(count: int, shape: tuple[int, int]) -> None:
    checks.within_limit(*shape)
    if count > (most := min(MOST_LEVELS, MOST_CELLS // max(shape[0] * shape[1], 1))):
        raise WorldError(
            f"a pool holds at most {MOST_LEVELS:,} levels and {MOST_CELLS:,} cells, which is "
            f"{most:,} levels of {shape[0]}x{shape[1]}; ask for fewer levels, or smaller ones"
        )


def _level(kind: str, shape: tuple[int, int], seed: int) -> World:
    """The generator's walls and pits, with a start and a goal that the same seed draws."""
    from scipy import ndimage

    world = generators.KINDS[kind](shape, seed)
    layout = world.layout.copy()
    layout[0, 0] = layout[-1, -1] = FLOOR
    # The generator joins those two corners, so their region has at least two cells.
    regions, _ = ndimage.label(layout == FLOOR)
    cells = np.flatnonzero(regions == regions[0, 0])
    rng = np.random.default_rng([seed, 1])  # apart from the stream that drew the walls
    layout.flat[rng.permutation(cells)[:2]] = START, GOAL
    return replace(world, layout=layout, name=f"{kind}:{shape[0]}x{shape[1]}, level seed {seed}")


def _listed(level: int, given: Any, first: World, settings: dict[str, Any]) -> World:
    """One world of a list, if it can be part of the same MDP as the first."""
    try:
        world = load_world(given, **settings)
        world.needed_starts()
        for name in ("shape", "moves", "gamma"):
            if (own := getattr(world, name)) != (usual := getattr(first, name)):
                raise WorldError(
                    f"its {name} is {own}, but level 0 has {usual}; they must be equal"
                )
    except WorldError as error:
        raise WorldError(f"level {level}: {error}") from None
    return world
