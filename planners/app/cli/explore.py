"""`bellman-grid explore`."""

from typing import Any

import click

from gridworld_env import load_world
from planners.app.cli import options


@click.command("explore", epilog=options.WORLD_HELP)
@options.world_options
def command(spec: str | None, **settings: Any) -> None:
    """Open a window to step through the algorithms, edit the world and see each equation."""
    import pygame

    from gridworld_env.render.window import has_display

    world = load_world(spec or "intro", **settings)
    if not hasattr(pygame, "IS_CE"):
        raise ValueError(
            "explore needs pygame-ce, and pygame was installed over it; "
            "run `pip uninstall pygame pygame-ce`, then `pip install pygame-ce`"
        )
    if not has_display():
        raise ValueError("explore needs a display, and there is none; try solve --png FILE")
    from planners.app.explorer.window.controller import Explorer

    Explorer(world).run()
