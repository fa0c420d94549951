"""`bellman-grid worlds`."""

from pathlib import Path
from typing import Any

import click

from gridworld_env import builtin_names, describe, load_world, save_world
from gridworld_env.checks import printable
from gridworld_env.maps.generators import KINDS
from gridworld_env.maps.worldfile import traits_of
from planners.app.cli import options
from planners.app.cli.console import print_table, save_png, working
from planners.app.study.captions import heading
from planners.app.study.outputs import guard

MOST_KINDS = 20  # of cell in the printed legend; a map of numbers may have thousands


@click.command("worlds", epilog=options.WORLD_HELP)
@options.world_options
@click.option(
    "--save", type=options.output_as(".toml"), metavar="FILE.toml", help="Save it, to edit."
)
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
    """List the built-in worlds, or show one, or save one as a starting point."""
    if spec is None:
        if save or png:
            raise ValueError("name the world to save, as in: worlds classic --save mine.toml")
        worlds = map(load_world, builtin_names())
        rows = [(w.name, "{}x{}".format(*w.shape), w.description) for w in worlds]
        print_table(("name", "size", "what it is"), rows)
        print(f"\nGenerators: {', '.join(KINDS)}; as maze:64, or rooms:40x60:7 with a seed.")
        return
    guard([spec], [save, png], force)
    world = options.load(spec, **settings)
    with working("saving"):
        if save:
            save_world(world, save)
        if png:
            save_png(png, world, size)
    print(heading(world))
    for note in filter(None, (world.description, world.source and f"Source: {world.source}")):
        print(printable(note[:1000]))
    print("", describe(world), "", sep="\n")
    for cell in world.legend[:MOST_KINDS]:
        traits = [
            key if value is True else f"{key} {value}" for key, value in traits_of(cell).items()
        ]
        print(printable(f"{cell.symbol}  {', '.join(traits) or 'floor'}"))
    if save:
        print(f"\nSaved as {printable(str(save))}")
