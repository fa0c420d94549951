"""Write the pages and pictures of docs/ that the product itself draws."""

import math
import os
import runpy
from contextlib import chdir
from itertools import islice
from pathlib import Path

import pygame
from matplotlib import pyplot as plt

import gridworld_env
import planners
from gridworld_env import BellmanGridEnv, Panel, save_figure
from planners.app.cli.console import save_png
from planners.app.cli.main import main
from planners.app.explorer import controls
from planners.app.explorer.window import SIZE, Explorer
from planners.app.lesson.pages import as_markdown
from planners.app.study.answers import shown_arrows

DOCS = Path(__file__).parent.parent / "docs"


def gallery() -> None:
    """Every built-in world and each generator, in one picture. Each has its own colour scale."""
    specs = *gridworld_env.builtin_names(), "maze:21", "rooms:23", "scatter:24"
    figure, axes = plt.subplots(math.ceil(len(specs) / 3), 3, figsize=(15, 25), layout="tight")
    for ax in axes.flat:
        ax.set_axis_off()
    for ax, spec in zip(axes.flat, specs, strict=False):
        env = BellmanGridEnv(spec)
        solution = planners.solve(env)
        gridworld_env.plot(env.world, solution.values, shown_arrows(solution), size=480, ax=ax)
        ax.set_title(spec, fontsize=20)
    figure.savefig(DOCS / "images" / "gallery.png")


def pictures() -> None:
    env = BellmanGridEnv("intro")
    solution = planners.solve(env)
    layers = {"values": solution.values, "policy": solution.policy}
    save_png(DOCS / "images" / "intro.png", env.world, 360, **layers)
    envs = [BellmanGridEnv("classic", moves=moves) for moves in (4, 5, 8)]
    panels = [
        Panel.of(env.world, q=planners.solve(env).q, heading=f"{env.world.moves} moves")
        for env in envs
    ]
    save_figure(DOCS / "images" / "moves.png", panels, size=512)
    sweeps = enumerate(islice(planners.value_sweeps(envs[0]), 4), 1)
    panels = [Panel.of("classic", values, heading=f"Sweep {k}") for k, values in sweeps]
    save_figure(DOCS / "images" / "sweeps.png", panels, size=360)


def lesson() -> None:
    page, figures = as_markdown()
    (DOCS / "lesson.md").write_text(page, "utf-8")
    for name, figure in figures.items():
        save_png(DOCS / name, figure.world, 110 * max(figure.world.shape), **figure.layers)


def explorer() -> None:
    os.environ["SDL_VIDEODRIVER"] = "dummy"
    for name, world, keys, cell in (
        ("explorer", "classic", "v....", 6),  # the fourth sweep
        ("explorer-learning", "cliff", "qmmmmlmmmm...", 36),  # the run that the manual suggests
    ):
        app = Explorer(gridworld_env.load_world(world), SIZE)
        controls.select(app.session, cell)
        for key in keys:
            controls.press(app.session, key)
            while app.session.rest is not None:
                app.frame([], 0.1)
        app.frame([], 1.0)
        pygame.image.save(app.window.surface, DOCS / "images" / f"{name}.png")


def rollout() -> None:
    """The README's animation. This seed shows a slip, the pit and the goal."""
    gif = str(DOCS / "images" / "rollout.gif")
    main(["rollout", "--episodes=3", "--watch=3", "--seed=6", "--gif", gif, "--force"])


def book() -> None:
    with chdir(DOCS / "images"):
        for script in sorted((DOCS.parent / "scripts" / "book").glob("*.py")):
            runpy.run_path(str(script))


gallery()
pictures()
lesson()
explorer()
book()
rollout()  # last, since the command exits when it is done
