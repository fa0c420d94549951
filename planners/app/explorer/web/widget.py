"""The explorer in a notebook. It passes events to the session, and frames back."""

from typing import Any

import anywidget
import traitlets

from gridworld_env import World
from planners.app.explorer.state import controls
from planners.app.explorer.state.session import Session
from planners.app.explorer.web import frames

EVENTS: dict[str, Any] = {
    "press": controls.press,
    "click": controls.click,
    "drag": controls.drag,
    "slide": controls.slide,
    "enter": controls.enter,
    "wait": Session.pass_time,
}


class ExplorerWidget(anywidget.AnyWidget):  # type: ignore[misc]
    _esm = frames.asset("view.js", "widget.js")
    _css = frames.asset("view.css")
    # Apart, since the board is large and travels only when it has changed.
    board = traitlets.Dict().tag(sync=True)
    frame = traitlets.Dict().tag(sync=True)

    def __init__(self, world: World) -> None:
        super().__init__()
        self._session, self._turn = Session(world), 0
        self.on_msg(lambda _widget, events, _buffers: self.receive(events))
        self.receive([])

    @property
    def world(self) -> World:
        """The world as it has been painted and set, to solve, train on or save."""
        return self._session.editor.result()

    def receive(self, events: list[list[Any]]) -> None:
        """Each event is a name and its arguments. The new `turn` tells the view to send more."""
        session, self._turn = self._session, self._turn + 1
        try:
            for name, *arguments in events:
                EVENTS[name](session, *arguments)
        finally:  # or one interrupt of the kernel would leave the view waiting for ever
            with self.hold_sync():
                self.board = frames.board(session, session.shown())
                self.frame = frames.frame(session) | {"turn": self._turn, "rest": session.rest}

    def __repr__(self) -> str:
        return f"The explorer of {self._session.world!r}; run this cell in a notebook to use it."
