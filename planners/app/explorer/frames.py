"""A session as the plain data that view.js draws."""

import math
from collections.abc import Sequence
from functools import lru_cache
from importlib.resources import files
from typing import Any, NamedTuple

from gridworld_env.render import board, page, svg
from gridworld_env.render.look import Look, Scale
from gridworld_env.render.marks import LEAST_TEXT, Mark, Scene, Texts, View
from gridworld_env.render.page import LARGEST_CELL
from planners.app.explorer import controls
from planners.app.explorer.chart import charts
from planners.app.explorer.session import Session
from planners.app.study.equation import Backup
from planners.learners.registry import LEARNERS

# Sizes in pixels. The browser enlarges a picture to fill its room, and shrinks it only as far as
# its text allows. After that, the picture scrolls.
PHONE = 330  # the width that is left for a picture on a phone
NUMBER_CELL, Q_CELL = 46, 76  # the smallest cells that hold their numbers at the least size
OVERVIEW, OVERVIEW_FONT = (780, 620), 18  # for a large map that is shown whole
FONT, CHART_HEIGHT = 12, 190
VIEW_SCRIPTS = ("view.js",)
ZOOMS = {"+": "Numbers", "0": "Whole map"}  # by their keys

Part = tuple[range, range]  # some rows and some columns


class Board(NamedTuple):
    """A picture of the grid, and what view.js needs in order to size it and to find its cells."""

    scene: Scene
    layout: dict[str, Any]


def asset(*names: str) -> str:
    """The text of some of this folder's files, one after another."""
    return "\n".join(
        files(__package__).joinpath("static", name).read_text("utf-8") for name in names
    )


def detailed(session: Session, part: Part | None = None) -> Board:
    """The grid, or a part of it, with cells that are large enough for all their numbers."""
    shape = session.world.shape
    rows, cols = part or (range(shape[0]), range(shape[1]))
    least = Q_CELL if session.view == "q" else NUMBER_CELL
    cell = max(least, min(PHONE // len(cols), LARGEST_CELL * 3 // 4))
    return _board(session, View(shape, 0, 0, cell, cell), (rows, cols), max(cell // 7, LEAST_TEXT))


def overview(session: Session) -> Board:
    """The whole of a large map, with as much detail as fits."""
    shape = session.world.shape
    view = View.fit(shape, *OVERVIEW, LARGEST_CELL)
    return _board(session, view, (range(shape[0]), range(shape[1])), OVERVIEW_FONT)


def _board(session: Session, view: View, part: Part, font: int) -> Board:
    (rows, cols), shown = part, session.shown()
    left, top = round(font * (1 + 0.6 * len(str(rows.stop)))), round(1.7 * font)
    width, height = view._replace(shape=(len(rows), len(cols))).extent
    x, y = view.point(rows.start, cols.start)
    view, area = view._replace(left=left - x, top=top - y), (left, top, width, height)
    marks: list[Mark] = [
        *board.grid(session.world, shown.layers, view, Look(shown.scale), area),
        *page.axes(view, font, area),
        *(shown.stage.outlines(view) if shown.stage else ()),
        *session.agent_marks(view),
    ]
    scene = Scene(left + width + 2, top + height + 2, marks)
    smallest = min(min(mark.sizes, default=font) for mark in marks if isinstance(mark, Texts))
    least = [math.ceil(side * LEAST_TEXT / smallest) for side in scene[:2]]
    most = round(scene.width * LARGEST_CELL / max(view.cell, NUMBER_CELL))
    bounds = [rows.start, rows.stop, cols.start, cols.stop]
    return Board(scene, {**view._asdict(), "bounds": bounds, "least": least, "most": most})


@lru_cache(16)
def colour_bar(scale: Scale | None) -> str:
    """The bar as SVG. It stands apart from the grid, so that it stays in view as that scrolls."""
    marks = page.colour_bar(Look(scale), (0, 2, PHONE, FONT))
    return svg.markup(Scene(PHONE, FONT + 4, marks))


def learning_charts(session: Session) -> list[Scene]:
    """The charts of the present learner, each as wide as a phone. Other modes have none."""
    if not session.learning:
        return []
    return [
        Scene(PHONE, CHART_HEIGHT, chart.marks((0, 0, PHONE - 2, CHART_HEIGHT), FONT))
        for chart in charts(session.runs, LEARNERS[session.mode].predicts)
    ]


def working(backup: Backup) -> dict[str, Any]:
    """A worked equation."""
    return backup._asdict() | {"lines": [line._asdict() for line in backup.lines]}


def panel(groups: Sequence[controls.Buttons | controls.Setting], zoom: str) -> list[dict[str, Any]]:
    """The controls. Below the views comes the choice of large cells or the whole map."""
    buttons = [
        {"label": label, "key": key, "hint": key, "lit": key == zoom}
        for key, label in ZOOMS.items()
    ]
    entries = []
    for group in groups:
        entries.append(_control(group))
        if entries[-1].get("title") == "Show":
            entries.append({"title": "", "across": len(buttons), "buttons": buttons})
    return entries


def _control(group: controls.Buttons | controls.Setting) -> dict[str, Any]:
    """A group of buttons, or a setting."""
    if isinstance(group, controls.Buttons):
        buttons = [
            {"label": button.label, "key": button.key, "hint": button.hint, "lit": button.lit}
            for button in group.buttons
        ]
        return {"title": group.title, "across": group.across, "buttons": buttons}
    entry = {"name": group.name, "label": group.label, "text": group.text}
    if not group.span:
        return entry
    ticks = [group.notch(tick) for tick in group.ticks or ()]
    return entry | {"notch": group.notch(group.value), "notches": controls.NOTCHES, "ticks": ticks}


def status(session: Session) -> dict[str, Any]:
    """The words around the grid, and the agent's cell, which is kept in view."""
    shown, agent = session.shown(), session.agent
    return {
        "caption": shown.caption,
        "failed": not shown.stage,
        "notice": session.notice,
        "refused": session.refused,
        "agent": int(agent.state) if agent else None,
    }
