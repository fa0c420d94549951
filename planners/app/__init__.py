"""The `bellman-grid` command and the explorer: the one place where planners meet the grid world."""

from importlib.util import find_spec
from typing import Any


def widget(world: Any = "intro", **settings: Any) -> Any:
    """The explorer in a notebook, for a world as `load_world` takes it or for one of our envs.

    Its `world` is the world as it has been painted.
    """
    if not find_spec("anywidget"):
        raise ImportError("the widget needs anywidget; install the extra, bellman-grid[notebook]")
    from gridworld_env import load_world
    from planners.app.explorer.web.widget import ExplorerWidget

    if hasattr(world, "unwrapped"):
        world = getattr(world.unwrapped, "world", world)
    return ExplorerWidget(load_world(world, **settings))
