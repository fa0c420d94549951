"""`bellman-grid explore`."""

from pathlib import Path
from typing import Any

import click

from gridworld_env import World
from gridworld_env.files import writing
from planners.app.cli import options
from planners.app.cli.console import working
from planners.app.study.outputs import guard


@click.command("explore", epilog=options.WORLD_HELP)
@options.world_options
@click.option(
    "--html",
    type=options.output_as(".html"),
    metavar="FILE",
    help="Write a page that needs no Python, in place of opening a window.",
)
def command(spec: str | None, html: Path | None, **settings: Any) -> None:
    """Step through the algorithms, watch an agent learn, edit the world and see each equation."""
    guard([spec], [html])
    world = options.load(spec, **settings)
    if html:
        _write_page(world, html)
    else:
        _open_window(world)


def _write_page(world: World, path: Path) -> None:
    from planners.app.explorer.web.page import page

    with working("writing the page"), writing(path) as file:
        file.write(page(world).encode())
    print(f"Saved {path}; open it in any browser.")


def _open_window(world: World) -> None:
    from gridworld_env.render.window import has_display, require_pygame_ce

    require_pygame_ce()
    if not has_display():
        raise ValueError("explore needs a display, and there is none; try --html FILE")
    from planners.app.explorer.window.controller import Explorer

    Explorer(world).run()
