"""Pictures and text of a world. pygame loads only when a picture is asked for."""

import os

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gridworld_env.maps import WorldSpec, load_world
from gridworld_env.render.layers import Layers, agent_state
from gridworld_env.render.text import describe_layers

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")


def draw(
    world: WorldSpec,
    values: ArrayLike | None = None,
    policy: ArrayLike | None = None,
    q: ArrayLike | None = None,
    visits: ArrayLike | None = None,
    agent: object = None,
    size: int | None = None,
    title: str = "",
) -> NDArray[np.uint8]:
    """The picture, as a (height, width, 3) RGB array.

    `policy` is (states,) actions, or (states, 4): a mask of tied actions, or probabilities, of
    which the largest are shown. `agent` is a state or a (row, col). `size` is the most pixels
    that the grid's longer side may take, and `title` is a line of small print below it.
    """
    from gridworld_env.render.picture import Picture

    world = load_world(world)
    layers = Layers.of(world, values, policy, q, visits)
    return Picture(world, layers, size=size, title=title).frame(agent_state(world, agent))


def describe(
    world: WorldSpec,
    values: ArrayLike | None = None,
    policy: ArrayLike | None = None,
    q: ArrayLike | None = None,
    visits: ArrayLike | None = None,
    agent: object = None,
) -> str:
    """What `draw` shows, as labelled tables. A large map is cropped around the agent or start."""
    world = load_world(world)
    layers = Layers.of(world, values, policy, q, visits)
    return describe_layers(world, layers, agent_state(world, agent))
