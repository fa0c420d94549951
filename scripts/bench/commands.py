"""The command, from start to finish, and the explorer."""

import os
import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np

import gridworld_env
import planners
from bench.timing import VERSUS, command_time, duration, fastest, header, ratio, row, versus

COMMAND = sys.executable, "-m", "planners.app"
DEPENDENCIES = (
    "gymnasium, scipy.sparse, numba, pygame, pygame_gui, PIL.Image, tomli_w, click, rich.console"
)


def start() -> None:
    header("From the command line", "Command", "Time", "Imports", "Their time", "Multiple")

    def compare(label: str, words: list[str], modules: str, imports: str) -> None:
        ours = command_time(*COMMAND, "solve", *words)
        floor = command_time(sys.executable, "-c", f"import {modules}")
        row(label, duration(ours), imports, duration(floor), ratio(ours / floor))

    compare("`solve`", [], "gymnasium, scipy.sparse", "gymnasium, scipy.sparse")
    for spec in ("rooms:44", "rooms:45"):  # the last without kernels, and the first with them
        compare(f"`solve {spec}`", [spec], DEPENDENCIES, "our dependencies")
    with tempfile.TemporaryDirectory() as folder:
        for world in (gridworld_env.maze(511, 5), gridworld_env.rooms(512, 5, room=15)):
            path = Path(folder, "a.map")
            rows = world.per_state(lambda cell: "@" if cell.wall else ".", "U1").reshape(
                world.shape
            )
            head = "type octile\nheight {}\nwidth {}\nmap\n".format(*world.shape)
            path.write_text(head + "\n".join(map("".join, rows)))
            words = [str(path), "--start", "0,0", "--goal", "510,510"]
            compare(f"`solve` a .map, {world.name}", words, DEPENDENCIES, "our dependencies")


def maps() -> None:
    header("Making worlds", *VERSUS)
    layout = np.where(np.random.default_rng(0).random((256, 256)) < 0.1, "H", "F")
    layout[0, 0], layout[-1, -1] = "S", "G"
    rows = ["".join(line) for line in layout]
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "lake.txt")).write_text("\n".join(rows))
        ours = fastest(lambda: gym.make("BellmanGrid-v0", world=path), 20)[0]
    theirs = fastest(lambda: gym.make("FrozenLake-v1", desc=rows), 3)[0]
    versus("Read a 256x256 map and build its env", ours, "FrozenLake", theirs)
    for kind in ("maze", "rooms", "scatter"):
        making, world = fastest(partial(gridworld_env.load_world, f"{kind}:2048"), 3)
        solving = fastest(partial(planners.solve, gridworld_env.BellmanGridEnv(world)), 2)[0]
        versus(f"Generate {kind}:2048", making, "solving it", solving)


def explorer() -> None:
    os.environ["SDL_VIDEODRIVER"] = "dummy"
    import pygame

    from planners.app.explorer import controls
    from planners.app.explorer.window import SIZE, Explorer

    header(
        "A slider move in the explorer, solved and redrawn",
        "World",
        "Slider",
        "Median",
        "Slowest",
    )
    for spec in ("rooms:64:3", "maze:64:3", "scatter:64:3", "rooms:512:3"):
        for name, values in (
            ("gamma", (0.5, 0.999)),
            ("slip", (0.01, 0.6)),
            ("living_reward", (-2, -0.0025)),
        ):
            app = Explorer(gridworld_env.load_world(spec), SIZE)

            def move(value: float, app: Explorer = app, name: str = name) -> None:
                controls.enter(app.session, name, str(value))
                app.frame([], 0.0)
                pygame.display.flip()

            move(values[0])
            times = [
                fastest(partial(move, v), 2)[0]
                for v in np.linspace(values[0], values[1], 9).tolist()
            ]
            row(spec, name, duration(statistics.median(times)), duration(max(times)))


def sweep() -> None:
    header("A sweep of 24 runs", "Work", "Two workers", "Against", "Its time", "Ratio")
    words = (
        *COMMAND,
        "sweep",
        "classic",
        "--learner",
        "sarsa",
        "--steps",
        "400000",
        "--seed",
        "0:23",
    )
    one, two = (command_time(*words, "--workers", count, repeats=1) for count in "12")
    versus("400,000 steps of SARSA each", two, "one worker", one)
