"""A session as the plain data that view.js draws."""

import math
from collections.abc import Sequence
from html import escape
from importlib.resources import files
from typing import Any

import numpy as np

from gridworld_env.render import board, page, svg
from gridworld_env.render.look import Look
from gridworld_env.render.marks import LEAST_TEXT, Mark, Scene, Texts, Tiles, View
from gridworld_env.render.numerals import with_minus
from gridworld_env.render.page import LARGEST_CELL
from gridworld_env.render.palette import PAPER
from planners.app.explorer import controls
from planners.app.explorer.chart import charts
from planners.app.explorer.session import Session
from planners.app.study.equation import Table
from planners.learners.registry import LEARNERS

# Sizes in pixels. The browser enlarges a picture to fill its room, and shrinks it only as far as
# its text allows. After that, the picture scrolls.
PHONE = 330  # the width that is left for a picture on a phone
NUMBER_CELL, Q_CELL = 46, 80  # the smallest cells that hold their numbers at the least size
OVERVIEW, OVERVIEW_FONT = (780, 620), 18  # for a large map that is shown whole
FONT, CHART_HEIGHT = 12, 150
LARGEST_SHOWN = 220  # a cell is enlarged no further
ZOOMS = {"+": "Numbers", "0": "Whole map"}  # by their keys

Part = tuple[range, range]  # some rows and some columns


def asset(*names: str) -> str:
    """The text of some of this folder's files, one after another."""
    return "\n".join(
        files(__package__).joinpath("static", name).read_text("utf-8") for name in names
    )


def picture(session: Session, part: Part | None = None, whole: bool = False) -> dict[str, Any]:
    """The grid as SVG, with what view.js needs in order to size it and to find its cells.

    Args:
        session: What to draw.
        part: The cells to draw, if not all of them.
        whole: Whether to fit a large map into the overview. If not, every number has room.
    """
    shape, shown = session.world.shape, session.shown()
    rows, cols = part or (range(shape[0]), range(shape[1]))
    if whole:
        view, font = View.fit(shape, *OVERVIEW, LARGEST_CELL), OVERVIEW_FONT
    else:
        least = Q_CELL if session.view == "q" else NUMBER_CELL
        cell = max(least, min((PHONE - 30) // len(cols), LARGEST_CELL * 3 // 4))
        view, font = View(shape, 0, 0, cell, cell), max(cell // 8, LEAST_TEXT)
    left, top = round(font * (1 + 0.6 * len(str(rows.stop)))), round(1.7 * font)
    width, height = view._replace(shape=(len(rows), len(cols))).extent
    x, y = view.point(rows.start, cols.start)
    view, area = view._replace(left=left - x, top=top - y), (left, top, width, height)
    size, paper = (left + width + 2, top + height + 2), np.array([[PAPER]], np.uint8)
    row_numbers, col_numbers = page.axes(view, font, area)
    marks: list[Mark] = [
        *board.grid(session.world, shown.layers, view, Look(shown.scale), area),
        *(shown.stage.outlines(view) if shown.stage else ()),
        *session.agent_marks(view),
        # view.js keeps these last four in view while the grid scrolls.
        *(Tiles(paper, (-1, 0, left - 1, size[1])), row_numbers),
        *(Tiles(paper, (0, -1, size[0], top - 1)), col_numbers),
    ]
    smallest = min(mark.size for mark in marks if isinstance(mark, Texts))
    layout = view._asdict() | {
        "bounds": [rows.start, rows.stop, cols.start, cols.stop],
        "least": [math.ceil(side * LEAST_TEXT / smallest) for side in size],
        "most": round(size[0] * LARGEST_SHOWN / max(view.cell, NUMBER_CELL)),
    }
    return {"svg": svg.markup(Scene(*size, marks)), "layout": layout}


def status(session: Session) -> dict[str, Any]:
    """What stands around the grid, and the agent's cell, which is kept in view."""
    shown, agent = session.shown(), session.agent
    bar = page.colour_bar(Look(shown.scale), (0, 2, PHONE, FONT))
    drawn = charts(session.runs, LEARNERS[session.mode].predicts) if session.learning else []
    area = 0, 0, PHONE - 2, CHART_HEIGHT
    scenes = [Scene(PHONE, CHART_HEIGHT, [*chart.marks(area, FONT)]) for chart in drawn]
    return {
        "caption": shown.caption,
        "failed": not shown.stage,
        "notice": session.notice,
        "refused": session.refused,
        "agent": int(agent.state) if agent else None,
        "bar": svg.markup(Scene(PHONE, FONT + 4, bar)),
        "charts": "".join(map(svg.markup, scenes)),
    }


def working(table: Table) -> str:
    """A worked equation as three lines of HTML: the title, the table and the verdict."""

    def row(cells: Sequence[str], kind: str) -> str:
        name, *others = map(escape, cells)
        return f'<tr class="{kind}"><th>{name}</th><td>{"</td><td>".join(others)}</td></tr>'

    rows = [row(cells, "head") for cells in table.heads]
    for index, cells in enumerate(table.rows):
        rows.append(row(cells, "best" if index in table.best else "sum"))
    sums = f"<div><table>{''.join(rows)}</table></div>"
    return with_minus(f"<p>{escape(table.title)}</p>\n{sums}\n<p>{escape(table.verdict)}</p>")


def panel(
    session: Session, groups: Sequence[controls.Buttons | controls.Setting], zoom: str
) -> list[dict[str, Any]]:
    """The controls. A map that may have to scroll also gets the choice to see it whole."""
    zooms = [controls.Button(label, key, lit=key == zoom) for key, label in ZOOMS.items()]
    may_scroll = max(session.world.shape) * Q_CELL > PHONE + Q_CELL
    return [
        *map(_control, [*groups, controls.Buttons("", zooms, "top" if may_scroll else "hidden")])
    ]


def _control(group: controls.Buttons | controls.Setting) -> dict[str, Any]:
    if isinstance(group, controls.Buttons):
        buttons = [
            {"label": button.label, "key": button.key, "hint": button.hint, "lit": button.lit}
            for button in group.buttons
        ]
        return group._asdict() | {"buttons": buttons}
    entry = {"name": group.name, "label": group.label, "text": group.text, "place": group.place}
    if not group.span:
        return entry
    ticks = [group.notch(tick) for tick in group.ticks or ()]
    return entry | {"notch": group.notch(group.value), "notches": controls.NOTCHES, "ticks": ticks}
