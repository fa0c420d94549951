"""`bellman-grid worlds`."""

from pathlib import Path
from typing import Any

import click

from gridworld_env import builtin_names, load_world, save_world
from gridworld_env.checks import printable
from gridworld_env.maps.generators import KINDS
from planners import save_model
from planners.app.cli import options
from planners.app.cli.console import guard, save_png, working
from planners.app.study.columns import tabulated
from planners.models.files import EXAMPLES


@click.command("worlds", epilog=options.SUBJECT_HELP)
@options.world_options
@options.output("--save", types=[".toml", ".csv"], help="Save it as .toml, or its model as .csv.")
@options.png_option
@options.size_option
@options.force_option
def command(
    spec: str | None,
    save: Path | None,
    png: Path | None,
    size: int | None,
    force: bool,
    **settings: Any,
) -> None:
    """List the built-in worlds, show one, or save one to edit."""
    if spec is None:
        if save or png:
            raise ValueError("name the world to save, as in: worlds classic --save mine.toml")
        worlds = map(load_world, builtin_names())
        rows = [(w.name, "{}x{}".format(*w.shape), w.description) for w in worlds]
        print(tabulated(("name", "size", "what it is"), rows))
        print(f"\nGenerators: {', '.join(KINDS)}. Write maze:64, or rooms:40x60:7 for seed 7.")
        print(f"Models, which have no grid: {', '.join(EXAMPLES)}.")
        return
    guard([spec], [save, png], force)
    subject = options.load(spec, **settings)
    with working("saving"):
        if png:
            save_png(png, subject.grid_for("--png"), size)
        if save and save.suffix.lower() == ".csv":
            save_model(subject.source(), save)
        elif save:
            save_world(subject.grid_for("a .toml file"), save)
    print(subject.heading(), subject.description(), sep="\n")
    if save:
        print(f"\nSaved as {printable(str(save))}")
