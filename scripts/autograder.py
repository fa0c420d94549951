"""An assignment's autograder:  python scripts/autograder.py FOLDER > marks.csv

Each student hands in a .py file with `value_iteration(P, gamma)`, which returns the values.
"""

import csv
import runpy
import sys
from contextlib import redirect_stdout
from multiprocessing import Pool
from pathlib import Path

import planners
from gridworld_env import BellmanGridEnv

WORLDS, SECONDS = ("intro", "lesson"), 10  # one for each reward convention; the time for each


def marks(path: Path, world: str) -> tuple[int, str | None, str]:
    env = BellmanGridEnv(world)
    with redirect_stdout(sys.stderr):
        values = runpy.run_path(str(path))["value_iteration"](dict(env.P), env.gamma)
    found = planners.diagnose(env, values=values)
    return int(found.ok), found.mistake, found.verdict


if __name__ == "__main__":
    book = csv.writer(sys.stdout, lineterminator="\n")
    book.writerow(["file", "world", "points", "mistake", "verdict"])
    for path in sorted(Path(sys.argv[1]).glob("*.py")):
        for world in WORLDS:
            with Pool(1) as process:  # of its own, so that an endless loop can be stopped
                try:
                    row = process.apply_async(marks, (path, world)).get(SECONDS)
                except Exception as error:
                    row = 0, None, f"It fails with {error!r}."
            book.writerow([f"./{path.name}", world, *row])  # ./ keeps a name from being a formula
