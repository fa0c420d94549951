"""What the single env and the vector env share: the world, its model and how it looks."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike, NDArray

from gridworld_env import checks
from gridworld_env.dynamics import Model, joined_model, move_of
from gridworld_env.maps.loading import KEYWORDS, WorldSpec, load_world
from gridworld_env.moves import Move, open_moves
from gridworld_env.observations import Observer, checked_states, observer
from gridworld_env.render.layers import Layers
from gridworld_env.render.numerals import Tally
from gridworld_env.render.show import notebook_png
from gridworld_env.render.text import describe_layers
from gridworld_env.table import FixedArray, TransitionTable, fixed
from gridworld_env.world import SETTINGS, World

if TYPE_CHECKING:
    from gridworld_env.render.window import Picture, Window

RENDER_MODES = ["human", "rgb_array", "ansi"]
METADATA = {"render_modes": RENDER_MODES, "render_fps": 3}  # slow enough to read a caption
MAX_EPISODE_STEPS = 100  # as FrozenLake has
# At most this many levels' pictures are kept for later frames. Each takes about a megabyte.
MOST_PICTURES = 64


class Starts:
    """A distribution over first states: each level is equally likely, and so is each start in it.

    Args:
        by_level: The start states of each level. A single world is one level.
    """

    def __init__(self, by_level: Sequence[NDArray[np.intp]]) -> None:
        counts = np.array([len(starts) for starts in by_level])
        self.states = np.concatenate(by_level)
        self.probabilities = 1 / (len(counts) * counts.repeat(counts))
        self._bounds = self.probabilities.cumsum()[:-1]

    def draw(self, rng: np.random.Generator, count: int | None = None) -> Any:
        """One state, or an array of `count`. With one start there is no draw, and one state."""
        if len(self.states) == 1:
            return self.states.item(0)
        return self.states.take(self._bounds.searchsorted(rng.random(count), "right"))


class ResetNeeded(gym.error.ResetNeeded, ValueError):
    """A step was taken when no episode was under way."""


class UnknownKeyword(checks.WorldError, TypeError):
    """Its message is worded as Python's own, since some frameworks look for that and retry."""


class GridBase:
    """The model of one world, or of a pool of levels, and how to observe and draw its states.

    A single world is a pool of one level. A state is `level * cells + row * columns + column`.

    Attributes:
        world: The `World`.
        model: The transition model as arrays. See `Model`.
        P: The same model as toy_text's `P[state][action]`, which is a list of
            `(prob, next_state, reward, terminated)`.
        initial_state_distrib: The probability of starting in each state, or None if the world
            has no start.
        gamma: The world's discount. The other settings are attributes too.
    """

    world: World = fixed("_world", "world", "world=")
    model: Model = fixed("_shown_model", "model")
    P: TransitionTable = fixed("_table", "P")
    initial_state_distrib: NDArray[np.float64] | None = fixed(
        "_start_distribution", "initial_state_distrib", "start="
    )
    gamma, slip, living_reward, bump_reward, reward_on, start, moves = (
        fixed(f"_world.{name}", name, f"{name}=") for name in SETTINGS
    )
    goal = fixed("_shown_model.goal", "goal", "goal=")
    legend = fixed("_world.legend", "legend", "legend=")
    metadata: dict[str, Any]
    _np_random: np.random.Generator | None
    _np_random_seed: int | None
    _window: "Window | None" = None
    _tally = Tally()  # kept only for the window
    _is_pool = False  # whether `info` says which level is in play
    _KEYWORDS: tuple[str, ...] = ("world", "observation", "render_mode", *KEYWORDS)

    def __init__(
        self, world: WorldSpec, observation: str, render_mode: str | None, settings: dict[str, Any]
    ) -> None:
        for key in settings:
            if key not in self._KEYWORDS:
                advice = checks.suggestion(key, self._KEYWORDS)
                raise UnknownKeyword(f"got an unexpected keyword argument {key!r}; {advice}")
        if render_mode is not None:
            checks.one_of(render_mode, "render_mode", RENDER_MODES)
        self.render_mode, self.metadata = render_mode, dict(self.metadata)
        self._worlds, self._observer = self._load(world, observation, settings)
        self._cells = self._worlds[0].size
        self._n_states = len(self._worlds) * self._cells
        self._layers: list[Layers] = [Layers()] * len(self._worlds)
        self._drawn: list[Any] = []  # random draws that wait to be used
        self._attach()

    def _load(
        self, world: WorldSpec, observation: str, settings: dict[str, Any]
    ) -> tuple[tuple[World, ...], Observer]:
        """The levels, and what the agent sees of them."""
        worlds = (load_world(world, **settings),)
        return worlds, observer(observation, worlds)

    @property
    def _world(self) -> World:
        return self._worlds[0]

    def _attach(self) -> None:
        """Build what a copy or a pickle leaves out: the model, and what refers to it."""
        self._model = joined_model(self._worlds)
        self._shown_model = Model._make(array.view(FixedArray) for array in self._model)
        self._table = TransitionTable(self._model)
        self._pictures: dict[int, Picture] = {}  # by level

    _UNCOPIED = frozenset(
        {"_model", "_shown_model", "_table", "_start_distribution", "_pictures", "_window"}
    )

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key not in self._UNCOPIED}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._attach()

    @property
    def np_random(self) -> np.random.Generator:
        """The env's generator. Assigning one drops the numbers that were drawn ahead."""
        if self._np_random is None:
            self._np_random, self._np_random_seed = gym.utils.seeding.np_random()
        return self._np_random

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        self._np_random, self._np_random_seed, self._drawn = generator, -1, []

    @property
    def picture(self) -> Callable[..., bytes] | None:
        """A function from `draw`'s layers to a PNG, with which results show in a notebook."""
        return partial(notebook_png, self.world)

    def get_action_meanings(self) -> list[str]:
        """The name of each action, such as "left"."""
        return [heading.name for heading in self.world.actions]

    def action_mask(self, state: ArrayLike) -> NDArray[np.int8]:
        """The moves that do not face a wall, in the form that `action_space.sample` takes.

        Args:
            state: A state, or an array of them.

        Returns:
            A last axis with 1 for each such move. It is all 0 in a wall or a terminal cell.
        """
        return self._masks.take(checked_states(state, self._n_states), axis=0)

    def observation_of(self, states: ArrayLike) -> NDArray[Any]:
        """What the agent sees in each state.

        Args:
            states: A state, or an array of them.

        Returns:
            An array with the axes of `states`, followed by those of one observation.
        """
        batch = checked_states(states, self._n_states)
        seen = self._observer.many(batch.ravel())
        return seen.reshape(batch.shape + seen.shape[1:])

    @staticmethod
    def table_of(world: World | Sequence[World]) -> TransitionTable:
        """The `P` of another world, such as this one with a setting changed.

        Args:
            world: A world, or the levels of a pool.
        """
        return TransitionTable(joined_model([world] if isinstance(world, World) else world))

    def overlay(
        self,
        *,
        values: ArrayLike | None = None,
        policy: ArrayLike | None = None,
        q: ArrayLike | None = None,
        visits: ArrayLike | None = None,
        losses: ArrayLike | None = None,
    ) -> None:
        """Draw these layers under the agent from now on. With none, draw the bare map again.

        Args:
            values: (states,) numbers.
            policy: (states,) actions, or (states, actions) probabilities or booleans.
            q: (states, actions) numbers.
            visits: (states,) numbers.
            losses: (states,) numbers, as in a grade's `layers`.

        Raises:
            WorldError: If a layer has the wrong shape.
        """
        given = values, policy, q, visits, losses
        parts = zip(self._worlds, *map(self._by_level, given), strict=True)
        self._layers = [Layers.of(*layers) for layers in parts]
        self._pictures = {}

    def _by_level(self, layer: ArrayLike | None) -> Sequence[Any]:
        if layer is None or len(self._worlds) == 1:
            return [layer] * len(self._worlds)
        if (shape := np.shape(layer))[:1] != (self._n_states,):
            raise checks.WorldError(f"a layer has shape {shape}; give {self._n_states} rows")
        return np.split(np.asarray(layer), len(self._worlds))

    @cached_property
    def _masks(self) -> NDArray[np.int8]:
        def of(world: World) -> Any:
            can_act = world.per_state(lambda cell: cell.enterable)
            return open_moves(world.walls, world.actions) & can_act[:, None]

        return np.concatenate(list(map(of, self._worlds))).view(np.int8)

    @cached_property
    def _starts(self) -> Starts:
        levels = enumerate(self._worlds)
        return Starts([level * self._cells + world.needed_starts() for level, world in levels])

    @cached_property
    def _start_distribution(self) -> NDArray[np.float64] | None:
        if not len(self.world.starts):
            return None
        distribution = np.zeros(self._n_states)
        distribution[self._starts.states] = self._starts.probabilities
        distribution.flags.writeable = False
        return distribution.view(FixedArray)

    def _starts_for(self, options: dict[str, Any] | None, *others: str) -> Starts:
        """The starts that `reset` is asked for. `others` are the options that it reads itself."""
        options = options or {}
        own = ("level", "start") if self._is_pool else ("start",)
        checks.known_keys(options, "reset option", (*own, *others))
        level, start = options.get("level"), options.get("start")
        if level is None and start is None:
            return self._starts
        last = len(self._worlds) - 1
        level = checks.whole(level, 'the reset option "level"', 0, last) if self._is_pool else 0
        world = self._worlds[level]
        cells = world.starts if start is None else np.array([world.start_state(start)])
        return Starts([level * self._cells + cells])

    def _bad_action(self, action: object, place: str = "action") -> ValueError:
        *most, last = (f"{each} {heading.name}" for each, heading in enumerate(self.world.actions))
        return ValueError(f"{place} is {checks.shown(action)}; use {', '.join(most)} or {last}")

    def _move(self, state: int, action: int, outcome: int) -> Move:
        """One outcome of the model, in the cells of its own level."""
        level, cell = divmod(state, self._cells)
        arrival = self._model.next_state.item(state, action, outcome) % self._cells
        return move_of(self._worlds[level], cell, action, outcome, arrival)

    def _render(self, state: int | None, move: Move | None) -> NDArray[np.uint8] | str | None:
        if self.render_mode is None:
            gym.logger.warn("render() needs a render_mode; pass one to gym.make")
            return None
        level, cell = (0, None) if state is None else divmod(state, self._cells)
        if self.render_mode == "ansi":
            caption = f"{move}\n" if move else ""
            return describe_layers(self._worlds[level], self._layers[level], cell) + "\n" + caption
        picture = self._still_picture(level)
        if self.render_mode == "rgb_array":
            return picture.frame(cell, move)
        if self._window is None:
            from gridworld_env.render.window import Window

            self._window = Window(picture.size)
        self._window.glide(picture, cell, move, self._tally, 1 / self.metadata["render_fps"])
        return None

    def _still_picture(self, level: int) -> "Picture":
        if level not in self._pictures:
            from gridworld_env.render.window import Picture, size_on_screen

            if len(self._pictures) >= MOST_PICTURES:
                self._pictures.clear()
            world, in_window = self._worlds[level], self.render_mode == "human"
            size = size_on_screen(world) if in_window else None
            tallied = in_window and isinstance(self, gym.Env)  # a vector env keeps no tally
            self._pictures[level] = Picture(world, self._layers[level], size, tallied)
        return self._pictures[level]

    def _close_window(self) -> None:
        if self._window is not None:
            self._window.close()
            self._window = None
