"""`bellman-grid explore`."""

from pathlib import Path
from typing import Any

import click

from gridworld_env.files import writing
from planners.app.cli import options
from planners.app.cli.console import guard, working
from planners.app.explorer.page import page


@click.command("explore", epilog=options.WORLD_HELP)
@options.world_options
@options.output("--html", types=[".html"], help="Write a page to hand out, in place of a window.")
@options.force_option
def command(spec: str | None, html: Path | None, force: bool, **settings: Any) -> None:
    """Step through the algorithms, watch an agent learn, edit the world and see each equation."""
    guard([spec], [html], force)
    world = options.load(spec, **settings).grid_for("explore")
    if html:
        with working("writing the page"), writing(html) as file:
            file.write(page(world).encode())
        print(f"Saved {html}; open it in any browser.")
        return
    from gridworld_env.render.window import has_display, require_pygame_ce

    require_pygame_ce()
    if not has_display():
        raise ValueError("explore needs a display, and there is none; try --html FILE")
    from planners.app.explorer.window import Explorer

    Explorer(world).run()
