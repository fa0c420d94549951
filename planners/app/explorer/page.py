"""One HTML file to hand out. Every frame is worked out here, and the page only shows them."""

import base64
import json
import re
import zlib
from collections.abc import Iterator
from functools import cache
from html import escape
from string import Template
from typing import Any, NamedTuple

from gridworld_env import World
from gridworld_env.render.numerals import with_minus
from planners import progress
from planners.app.explorer import controls, frames
from planners.app.explorer.controls import Button, Buttons
from planners.app.explorer.learning import titled
from planners.app.explorer.session import ROUND_BEATS, VIEWS, Session, reason
from planners.app.study.parameters import heading
from planners.learners.registry import LEARNERS

MOST_CELLS = 400  # every cell has an equation in every frame
MOST_BYTES = 1_950_000  # of its data, so that the page stays within 2 MB
LAST_SWEEP = 10_000  # for values that never converge
TRACE = 0.8  # lambda, for each learner that can have eligibility traces
# What changes from one frame to the next: colours, and numbers that are shown. Places do not.
BLANKS = re.compile(r"(#[0-9a-f]{6}|−?\d+\.\d\d+|(?<=>)[−\d.]+(?=<))")


class Budget(NamedTuple):
    """Which frames a page holds. Later steps look alike, so more and more of them are left out."""

    every: dict[str, int]  # each sweep, round or step is kept up to this one
    growth: float  # after that, each frame is this many times as far on as the one before
    last_step: int  # of a learner


# By the most entries that the world's Q may have. If a page comes out too large, the next is tried.
BUDGETS = [
    (256, Budget({"sweep": 50, "round": 25, "step": 10}, 1.3, 3000)),
    (800, Budget({"sweep": 40, "round": 12, "step": 5}, 2, 2000)),
    (1600, Budget({"sweep": 25, "round": 6, "step": 3}, 2, 1000)),
    (3600, Budget({"sweep": 5, "round": 2, "step": 2}, 4, 1000)),
    (3600, Budget({"sweep": 2, "round": 1, "step": 1}, 100, 100)),
]


class Strings:
    """Stores markup so that what many frames have in common is stored once.

    Compression alone cannot do that, since a browser's looks back only 32 kB.
    """

    def __init__(self) -> None:
        self.indices: dict[tuple[str, ...], int] = {}
        self._line = cache(self._split)

    def packed(self, markup: str) -> list[list[int]]:
        """For each line, the index of its fixed parts and of the blanks between them."""
        return [*map(self._line, markup.split("\n"))]

    def _split(self, line: str) -> list[int]:
        parts, indices = tuple(BLANKS.split(line)), self.indices
        return [indices.setdefault(each, len(indices)) for each in (parts[::2], parts[1::2])]


def page(world: World) -> str:
    """The whole HTML file.

    Raises:
        ValueError: If the world has more than 400 cells, or has no optimum.
    """
    if world.size > MOST_CELLS:
        raise ValueError(
            f"this world has {world.size:,} cells and a page holds {MOST_CELLS}; "
            "crop it, or save a picture with solve --png"
        )
    session = Session(world)
    try:
        session.stages.solution  # noqa: B018  the page would hold nothing but this error
    except ValueError as error:
        raise ValueError(f"there is no answer to put on a page: {reason(error)}") from None
    for budget in (budget for most, budget in BUDGETS if world.size * world.moves <= most):
        if len(data := _data(session, budget)) <= MOST_BYTES:
            break
    return Template(frames.asset("page.html")).substitute(
        name=escape(world.name or "Bellman Grid"),
        settings=escape(with_minus(heading(world).rpartition("): ")[2])),
        description=escape(world.description),
        source=escape(world.source),
        first=frames.picture(session)["svg"],
        style=frames.asset("view.css"),
        script=frames.asset("view.js", "page.js"),
        data=data,
    )


def _data(session: Session, budget: Budget) -> str:
    """The controls and every frame: as JSON, compressed, in base 64."""
    choices = list(_choices(session.world))
    strings, recorded = Strings(), {}
    for done, (choice, mode, trace) in enumerate(choices):
        progress.report("writing the page", done, len(choices))
        recorded[choice.key] = _recorded(Session(session.world), mode, trace, budget, strings)
    algorithms, player, views = controls.controls(session)[:3]
    assert isinstance(algorithms, Buttons) and isinstance(player, Buttons)
    groups = [
        algorithms._replace(buttons=[choice for choice, _, _ in choices]),
        player._replace(buttons=player.buttons[:3], place="player"),
        views,
    ]
    data = {
        "controls": frames.panel(session, groups, "+"),
        "selected": session.selected,
        "modes": recorded,
        "strings": list(strings.indices),
    }
    text = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
    return base64.b64encode(zlib.compress(text.encode())).decode()


def _choices(world: World) -> Iterator[tuple[Button, str, float]]:
    """Each entry of the page's list, with its mode and its lambda, for which there is no slider."""
    for mode, label in controls.ALGORITHMS.items():
        kind = LEARNERS.get(mode)
        if kind is None or len(world.starts):
            yield Button(label, controls.MODE_KEYS[mode], lit=False), mode, 0
            if kind and "trace" in kind.options:
                yield Button(titled(kind, TRACE), f"{mode} with traces", lit=False), mode, TRACE


def _recorded(
    session: Session, mode: str, trace: float, budget: Budget, strings: Strings
) -> dict[str, Any]:
    """A mode's frames, the name of their numbers, the time for each, and the view to begin in."""
    session.set_mode(mode)
    if trace:
        session.options[mode]["trace"] = trace
    unit = {"value": "sweep", "policy": "round"}.get(mode, "step")
    return {
        "unit": unit,
        "beat": session.beat * (1 if mode == "value" else ROUND_BEATS),
        "view": controls.VIEW_KEYS[session.view] if session.learning else None,
        "frames": [_frame(session, strings) for _ in _moments(session, unit, budget)],
    }


def _moments(session: Session, unit: str, budget: Budget) -> Iterator[None]:
    """Moves the session through its algorithm, and pauses at each moment that is to be kept."""
    number, last = 0, budget.last_step if session.learning else LAST_SWEEP
    yield
    while number < last and session.mode not in ("optimal", "plan"):
        before = number
        number = number + 1 if number < budget.every[unit] else round(number * budget.growth)
        number = min(number, last)
        # A round of policy iteration has two stages, which are kept or left out together.
        for steps in (2 * (number - before) - 1, 1) if unit == "round" else (number - before,):
            step = session.step
            session.advance(steps)
            if not session.shown().stage or (session.step == step and not session.learning):
                return
            yield


def _frame(session: Session, strings: Strings) -> dict[str, Any]:
    """The session's present moment in every view, with every cell's equation."""
    views = {}
    for session.view in VIEWS:
        view = frames.status(session) | frames.picture(session)
        markup = {name: strings.packed(view[name]) for name in ("svg", "bar", "charts")}
        views[controls.VIEW_KEYS[session.view]] = view | markup
    session.view, equations = "values", []
    for state in range(session.world.size):
        controls.select(session, state)
        equations.append(strings.packed(frames.working(session.working())))
    stage = session.shown().stage
    return {"number": stage.number if stage else 0, "views": views, "equations": equations}
