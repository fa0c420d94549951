"""The explorer in a notebook. It passes events to the session, and frames back."""

import math
from typing import Any

import anywidget
import traitlets

from gridworld_env import World
from planners.app.explorer import controls, frames
from planners.app.explorer.session import Session

MOST_CELLS = 625  # that are drawn with their numbers; a browser is slow with more
EVENTS: dict[str, Any] = {
    "press": controls.press,
    "select": controls.select,
    "click": controls.click,
    "drag": controls.drag,
    "slide": controls.slide,
    "enter": controls.enter,
    "wait": Session.pass_time,
}


class ExplorerWidget(anywidget.AnyWidget):  # type: ignore[misc]
    """What `planners.app.widget` returns."""

    _esm = frames.asset("view.js", "widget.js")
    _css = frames.asset("view.css")
    # These are two traits, so that the large picture is sent only when it has changed.
    board = traitlets.Dict().tag(sync=True)
    frame = traitlets.Dict().tag(sync=True)

    def __init__(self, world: World) -> None:
        super().__init__()
        self._session, self._turn = Session(world), 0
        self._zoom = "+" if world.size <= MOST_CELLS else "0"
        self._part: frames.Part = range(0), range(0)  # of a large map, when it is zoomed in
        self.on_msg(lambda _widget, events, _buffers: self.receive(events))
        self.receive([])

    @property
    def world(self) -> World:
        """The world as it has been painted and set, to solve, train on or save."""
        return self._session.editor.result()

    def receive(self, events: list[list[Any]]) -> None:
        """Act on events from the view, each a name and its arguments, and send it a new frame."""
        self._turn += 1  # so that every frame differs, and tells the view that it may send more
        try:
            for name, *arguments in events:
                if name == "press" and arguments[0] in frames.ZOOMS:
                    self._zoom = arguments[0]
                else:
                    EVENTS[name](self._session, *arguments)
        finally:  # or one interrupt of the kernel would leave the view waiting for ever
            with self.hold_sync():
                self.board = self._board()
                self.frame = self._frame()

    def _board(self) -> dict[str, Any]:
        session, is_large = self._session, self._session.world.size > MOST_CELLS
        if is_large and self._zoom == "+":
            self._part = _part_around(session.world.shape, session.selected, self._part)
            return frames.picture(session, self._part)
        return frames.picture(session, whole=is_large)

    def _frame(self) -> dict[str, Any]:
        session = self._session
        return frames.status(session) | {
            "selected": session.selected,
            "painting": bool(session.editor.tool),
            "whole": self._zoom == "0",
            "working": frames.working(session.working()),
            "controls": frames.panel(session, controls.controls(session), self._zoom),
            "help": [*controls.advice(session), "Shift and an arrow picks a cell"],
            "steering": list(controls.STEERING),
            "turn": self._turn,
            "rest": session.rest,
        }

    def __repr__(self) -> str:
        return f"The explorer of {self._session.world!r}; run this cell in a notebook to use it."


def _part_around(shape: tuple[int, int], state: int, before: frames.Part) -> frames.Part:
    """The part of a large map to draw. It moves only when the selected cell reaches its edge."""
    side = math.isqrt(MOST_CELLS)

    def span(at: int, length: int, before: range) -> range:
        if max(at - 1, 0) in before and min(at + 1, length - 1) in before:
            return before
        first = max(min(at - side // 2, length - side), 0)
        return range(first, min(first + side, length))

    rows, cols = map(span, divmod(state, shape[1]), shape, before)
    return rows, cols
