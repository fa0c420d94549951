"""`bellman-grid explore`."""

from typing import Any

import click

from gridworld_env import load_world
from planners.app.cli import options


@click.command("explore", epilog=options.WORLD_HELP)
@options.world_options
def command(spec: str | None, **settings: Any) -> None:
    """Open a window to step through the algorithms, edit the world and see each equation."""
    from gridworld_env.render.window import has_display, require_pygame_ce

    world = load_world(spec or "intro", **settings)
    require_pygame_ce()
    if not has_display():
        raise ValueError("explore needs a display, and there is none; try solve --png FILE")
    from planners.app.explorer.window.controller import Explorer

    Explorer(world).run()
