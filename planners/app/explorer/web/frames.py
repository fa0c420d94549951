"""A session as the plain data that view.js draws."""

from importlib.resources import files
from typing import Any

from gridworld_env import World
from gridworld_env.render import svg
from gridworld_env.render.page import LARGEST_CELL, Page, Panel
from gridworld_env.render.scene import Scene
from gridworld_env.render.view import View
from planners.app.explorer.state import controls
from planners.app.explorer.state.chart import chart
from planners.app.explorer.state.session import Session
from planners.app.explorer.state.shown import Shown
from planners.app.study.equation import Backup

BOARD = (780, 620)  # the most pixels across and down, as a laptop's browser has room for
CHART, CHART_FONT = (680, 160), 13


def asset(*names: str) -> str:
    """The text of some of this folder's files, one after another."""
    return "\n".join(files(__package__).joinpath(name).read_text("utf-8") for name in names)


def board(session: Session, shown: Shown) -> dict[str, Any]:
    """The picture, and where its cells lie."""
    page = Page.of([Panel(session.world, shown.layers)], _size(session.world), shown.scale)
    view = page.views[0]
    scene = page.scene.plus(shown.stage.outlines(view) if shown.stage else [])
    if not shown.scale:  # keep the room of the colour bar, so that nothing jumps
        scene = scene._replace(height=scene.height + 2 * page.font)
    return {"svg": svg.markup(scene.plus(session.agent_marks(view))), "cells": view._asdict()}


def _size(world: World) -> int:
    return max(View.fit(world.shape, *BOARD, LARGEST_CELL).extent)


def working(backup: Backup) -> dict[str, Any]:
    return backup._asdict() | {"lines": [line._asdict() for line in backup.lines]}


def control(group: controls.Buttons | controls.Setting) -> dict[str, Any]:
    if isinstance(group, controls.Buttons):
        buttons = [
            {"label": button.label, "key": button.key, "hint": button.hint, "lit": button.lit}
            for button in group.buttons
        ]
        return {"title": group.title, "across": group.across, "buttons": buttons}
    slider = {
        "notch": group.notch(group.value),
        "notches": controls.NOTCHES,
        "ticks": [group.notch(tick) for tick in group.ticks],
    }
    return {"name": group.name, "label": group.label, "text": group.text} | (
        slider if group.span else {}
    )


def frame(session: Session) -> dict[str, Any]:
    """All but the board."""
    shown = session.shown()
    charted = Scene(
        *CHART, chart(session.runs, (0, 0, *CHART), CHART_FONT) if session.learning else []
    )
    return {
        "caption": shown.caption,
        "failed": not shown.stage,
        "notice": session.notice,
        "refused": session.refused,
        "selected": session.selected,
        "painting": bool(session.editor.tool),
        "working": working(session.working()),
        "chart": svg.markup(charted) if charted.marks else "",
        "controls": [control(group) for group in controls.controls(session)],
        "help": [*controls.advice(session), "Shift and an arrow picks a cell"],
        "steering": list(controls.STEERING),
    }
