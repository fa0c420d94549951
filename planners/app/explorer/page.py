"""One HTML file to hand out. Every frame is worked out here, and the page only shows them."""

import base64
import json
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from html import escape
from string import Template
from typing import Any, NamedTuple

from gridworld_env import World
from gridworld_env.render import svg
from gridworld_env.render.marks import Scene
from planners import progress
from planners.app.explorer import controls, frames
from planners.app.explorer.session import PLANNERS, ROUND_BEATS, VIEWS, Session, reason
from planners.app.study.equation import Backup, Draft
from planners.app.study.worlds import heading
from planners.learners.registry import LEARNERS

EFFORT = 4  # zlib's level; a higher one takes twice as long and saves only a tenth


class Packer:
    """Stores each distinct string once. Everything else refers to a string by its index."""

    def __init__(self) -> None:
        self._indices: dict[str, int] = {}
        # By identity, which is quick. Each form is kept here too, so that its id is not used again.
        self._forms: dict[int, tuple[Backup, int]] = {}

    def string(self, text: str) -> int:
        """The index of a string."""
        return self._indices.setdefault(text, len(self._indices))

    def picture(self, scene: Scene) -> list[list[int]]:
        """For each run of the scene's SVG, its pattern and then its columns."""
        return [[*map(self.string, (run.pattern, *run.columns))] for run in svg.runs(scene)]

    def equations(self, drafts: Sequence[Draft]) -> list[int]:
        """Four columns with a line for each cell: forms, verdicts, best lines and numbers."""
        columns: list[Iterable[str]] = [
            (str(self._form(draft.form)) for draft in drafts),
            (draft.verdict for draft in drafts),
            (draft.best for draft in drafts),
            (" ".join(draft.numbers) for draft in drafts),
        ]
        return [self.string("\n".join(column)) for column in columns]

    def _form(self, form: Backup) -> int:
        if id(form) not in self._forms:
            self._forms[id(form)] = form, self.string(_json(frames.working(form)))
        return self._forms[id(form)][1]

    def packed(self, data: dict[str, Any]) -> str:
        """The data and all the strings: as JSON, compressed, in base 64."""
        text = _json(data | {"strings": list(self._indices)})
        return base64.b64encode(zlib.compress(text.encode(), EFFORT)).decode()


def _json(data: Any) -> str:
    return json.dumps(data, ensure_ascii=False, separators=(",", ":"))


MOST_CELLS = 400  # every cell has an equation in every frame
LAST_SWEEP = 10_000  # for values that never converge
TRACE = 0.8  # lambda, for each learner that can have eligibility traces
KEPT_BUTTONS = (",", "space", ".", *controls.VIEW_KEYS.values())


class Budget(NamedTuple):
    """Which frames a page holds. Later steps look alike, so more and more of them are left out.

    Attributes:
        sweeps: Every sweep is kept up to this one.
        rounds: The same for the rounds of policy iteration.
        steps: The same for a learner's steps.
        growth: After that, each frame is this many times as far on as the one before.
            A learner's episodes grow by the square of this.
        episodes: A learner stops after this many episodes.
        last_step: It stops sooner if it has taken this many steps.
    """

    sweeps: int
    rounds: int
    steps: int
    growth: float
    episodes: int
    last_step: int


# By the most entries that the world's Q may have. Each keeps a page within 2 MB.
BUDGETS = {
    256: Budget(50, 25, 10, 1.25, 100, 3000),
    800: Budget(50, 12, 5, 1.5, 50, 2000),
    1600: Budget(25, 6, 3, 1.5, 10, 1000),
    3600: Budget(8, 3, 2, 2, 10, 1000),
}


class Mode(NamedTuple):
    """One of the page's algorithms: a mode of the explorer, with any options changed."""

    name: str
    label: str
    key: str
    options: dict[str, Any]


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
    session, packer = Session(world), Packer()
    try:
        session.stages.solution  # noqa: B018  the page would hold nothing but this error
    except ValueError as error:
        raise ValueError(f"there is no answer to put on a page: {reason(error)}") from None
    first = svg.markup(frames.detailed(session).scene)
    modes = list(_modes(world))
    data = {"controls": _controls(session, modes), "selected": session.selected}
    recorded = {}
    for done, mode in enumerate(modes):
        progress.report("writing the page", done, len(modes))
        recorded[mode.key] = _recorded(session, mode, packer)
    return Template(frames.asset("page.html")).substitute(
        name=escape(world.name or "Bellman Grid"),
        settings=escape(heading(replace(world, name=""))),
        description=escape(world.description),
        source=escape(world.source),
        first=first,
        style=frames.asset("view.css"),
        script=frames.asset(*frames.VIEW_SCRIPTS, "page.js"),
        data=packer.packed(data | {"modes": recorded}),
    )


def _modes(world: World) -> Iterator[Mode]:
    """The page has no sliders, so a learner with traces comes twice: without them and with."""
    for name, label in PLANNERS.items():
        yield Mode(name, label, controls.MODE_KEYS[name], {})
    for name, kind in LEARNERS.items() if len(world.starts) else ():
        yield Mode(name, kind.title, controls.MODE_KEYS[name], {})
        if "trace" in kind.options:
            yield Mode(name, f"{kind.title}(λ = {TRACE})", f"{name} with traces", {"trace": TRACE})


def _controls(session: Session, modes: list[Mode]) -> list[dict[str, Any]]:
    groups = []
    for title, names in ("Solve by", PLANNERS), ("Learn by", LEARNERS):
        buttons = [
            controls.Button(mode.label, mode.key, partial(session.set_mode, mode.name), False)
            for mode in modes
            if mode.name in names
        ]
        groups.append(controls.Buttons(title, 2, buttons))
    for group in controls.controls(session):
        if isinstance(group, controls.Buttons):
            buttons = [button for button in group.buttons if button.key in KEPT_BUTTONS]
            groups.append(controls.Buttons(group.title, len(buttons), buttons))
    return frames.panel([group for group in groups if group.buttons], "+")


def _recorded(session: Session, mode: Mode, packer: Packer) -> dict[str, Any]:
    """A mode's frames, the name of their numbers, the time for each, and the view to begin in."""
    entries = session.world.size * session.world.moves
    budget = next(budget for most, budget in BUDGETS.items() if entries <= most)
    session.set_mode("optimal")  # so that every learner begins in the view of what it learns
    session.set_mode(mode.name)
    if session.learning:
        session.runs.clear()
        session.options[mode.name] |= mode.options
        view, moments = controls.VIEW_KEYS[session.view], _learning(session, budget)
    else:
        view, moments = None, _iterating(session, budget)
    return {
        "unit": {"value": "sweep", "policy": "round"}.get(mode.name, "step"),
        "beat": session.beat * (1 if mode.name == "value" else ROUND_BEATS),
        "view": view,
        "frames": [_frame(session, packer) for _ in moments],
    }


def _iterating(session: Session, budget: Budget) -> Iterator[None]:
    """Moves the session through the sweeps or rounds to keep, and pauses at each."""
    yield
    if session.mode not in session.stages.replays:
        return
    # A round of policy iteration has two stages, which are kept or left out together.
    stages, every = (1, budget.sweeps) if session.mode == "value" else (2, budget.rounds)
    number = 0
    while number < LAST_SWEEP:
        number = number + 1 if number < every else min(round(number * budget.growth), LAST_SWEEP)
        for step in range(stages * (number - 1) + 1, stages * number + 1):
            before, session.step, session.view = session.step, step, "values"
            if not session.shown().stage or session.step == before:
                return
            yield


def _learning(session: Session, budget: Budget) -> Iterator[None]:
    """Lets the learner take its first steps one by one, and then pauses at the ends of episodes."""
    yield
    if not (run := session.runs.get(session.mode)):
        return
    while run.steps < budget.steps:
        session.advance(1)
        yield
    while (episodes := len(run.rewards)) < budget.episodes and run.steps < budget.last_step:
        wanted = min(max(round(episodes * budget.growth**2), episodes + 1), budget.episodes)
        while len(run.rewards) < wanted and run.steps < budget.last_step:
            session.advance(1)
        yield


def _frame(session: Session, packer: Packer) -> dict[str, Any]:
    """The session's present moment in every view, with every cell's equation."""
    views = {}
    for session.view in VIEWS:
        scene, layout = frames.detailed(session)
        views[controls.VIEW_KEYS[session.view]] = frames.status(session) | {
            "picture": packer.picture(scene),
            "layout": layout,
            "bar": packer.string(frames.colour_bar(session.shown().scale)),
        }
    session.view = "values"
    stage = session.shown().stage
    return {
        "number": stage.number if stage else 0,
        "views": views,
        "equations": stage and packer.equations(stage.explain(range(session.world.size))),
        "charts": [
            run for scene in frames.learning_charts(session) for run in packer.picture(scene)
        ],
    }
