"""The way into the widget. It loads anywidget only when it is called."""

from importlib.util import find_spec
from typing import Any


def widget(world: Any = "intro", **settings: Any) -> Any:
    """Make the explorer for a notebook.

    Args:
        world: Anything that `load_world` takes, or one of our envs.
        **settings: Changes to the world's settings, such as `gamma=`.

    Returns:
        A widget, which shows itself as the last line of a cell. Its `world` is the world as it
        has been painted.

    Raises:
        ImportError: If the `notebook` extra is not installed.
        ValueError: If the arguments do not make a world.
    """
    if not find_spec("anywidget"):
        raise ImportError("the widget needs anywidget; install the extra, bellman-grid[notebook]")
    from gridworld_env import load_world
    from planners.app.explorer.notebook import ExplorerWidget

    if hasattr(world, "unwrapped"):
        world = getattr(world.unwrapped, "world", world)
    return ExplorerWidget(load_world(world, **settings))
