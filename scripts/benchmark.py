"""Time Bellman Grid beside its peers: python scripts/benchmark.py [SECTION ...]

It prints Markdown tables. docs/speed.md says how to install the peers.
"""

import sys
from collections.abc import Callable
from functools import partial

from bench import agents, average, commands, corners, features, levels, sizes, solving

SECTIONS: dict[str, Callable[[], None]] = {
    "sizes": sizes.sizes,
    "features": features.features,
    "grids": solving.grids,
    "small-grids": partial(solving.grids, 64),
    "others": solving.others,
    "slow": solving.slow,
    "fields": solving.fields,
    "puzzles": solving.puzzles,
    "calls": solving.calls,
    "textbook": solving.textbook,
    "busy": solving.busy,
    "average": average.average,
    "small": solving.small,
    "first-call": solving.first_call,
    "hard": solving.hard,
    "stepping": agents.stepping,
    "observations": agents.observations,
    "learning": agents.learning,
    "levels": levels.levels,
    "start": commands.start,
    "maps": commands.maps,
    "explorer": commands.explorer,
    "sweep": commands.sweep,
    "scale": corners.scale,
    "corners": corners.corners,
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(SECTIONS):
        sys.exit(f"there is no section {unknown.pop()!r}; use {', '.join(SECTIONS)}")
    for name in sys.argv[1:] or SECTIONS:
        try:
            SECTIONS[name]()
        except ImportError as error:
            print(f"\nThe rest of {name!r} needs {error.name}; see docs/speed.md.")
