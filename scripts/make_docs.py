"""Write the pages and pictures of docs/ that the product itself draws."""

import os
import runpy
from contextlib import chdir
from itertools import islice
from pathlib import Path

import pygame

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


def solved_picture(name: str, spec: str, size: int) -> gridworld_env.World:
    env = BellmanGridEnv(spec)
    solution = planners.solve(env)
    layers = {"values": solution.values, "policy": shown_arrows(solution)}
    save_png(DOCS / "images" / f"{name}.png", env.world, size, **layers)
    return env.world


def gallery() -> None:
    parts = [
        "# Gallery",
        "Each world with its optimal values and actions, as `bellman-grid solve NAME --png FILE` "
        "draws it. `python scripts/make_docs.py` writes this page.",
    ]
    for spec in (*gridworld_env.builtin_names(), "maze:41", "rooms:39", "scatter:40"):
        name = spec.partition(":")[0]
        world = solved_picture(name, spec, min(90 * max(gridworld_env.load_world(spec).shape), 720))
        about = f"{world.description}. Source: {world.source}." if world.source else "Generated."
        parts += [f"## {spec}", about, f"![{spec}](images/{name}.png)"]
    (DOCS / "gallery.md").write_text("\n\n".join(parts) + "\n", "utf-8")


def pictures() -> None:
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
    app = Explorer(gridworld_env.load_world("classic"), SIZE)
    for key in "lmqm...":  # a hundred episodes of each learner, and three more steps
        controls.press(app.session, key)
        while app.session.rest is not None:
            app.frame([], 0.1)
    for _ in range(9):  # the widgets redraw one state a frame
        app.frame([], 0.1)
    pygame.image.save(app.window.surface, DOCS / "images" / "explorer.png")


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
