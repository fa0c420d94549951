"""The explorer's window, and the questions that keep edits and files from being lost."""

import re
import signal
from itertools import count
from pathlib import Path

import numpy as np
import pygame
from pygame import Rect
from pygame.event import Event

from gridworld_env import World
from gridworld_env.render.window import ARROW_KEYS, Window
from planners.app.explorer import controls
from planners.app.explorer.canvas import Canvas
from planners.app.explorer.panel import WIDTH, Act, Panel, Question, is_click
from planners.app.explorer.session import Session

SIZE = (1280, 820)  # for pictures of the explorer
HEIGHT = 0.9  # of the screen's height, which leaves room for a title bar and a task bar
LINES = (66, 49)  # the window is at least this many lines of text across and down
LEAST_FONT = 11  # pixels; a window that is too small for this loses its far edges
ZOOM_KEYS = {"+": 1, "=": 1, "[+]": 1, "-": -1, "[-]": -1}


class Saver:
    """Asks for a file's name and saves. While there is a `question`, events belong to it."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.question: Question | None = None
        self._path: Path | None = None  # where this session last saved
        self._typed = ""
        self._then: Act = lambda: None  # what is to follow the saving

    def handle(self, event: Event) -> None:
        if self.question and (action := self.question.answer(event)):
            if self.question.entry:
                self._typed = self.question.entry.close().strip()
            self.question = None
            try:
                action()
            except (ValueError, OSError, RuntimeError) as error:  # a bad name must not lose edits
                self.ask_name(self._then, str(error))

    def before_closing(self, close: Act) -> None:
        """Call `close`, but first ask about any edits that are not saved."""
        if self.session.editor.unsaved:
            answers = {"Save": lambda: self.ask_name(then=close), "Discard": close}
            self.question = Question("The world has edits that are not saved.", answers)
        else:
            close()

    def ask_name(self, then: Act = lambda: None, problem: str = "") -> None:
        """Ask for a name, save, and call `then`. A file with content is replaced only on a yes."""

        def named() -> None:
            path = Path(self._typed.removesuffix(".toml") + ".toml").expanduser()
            if path.is_file() and path.stat().st_size:
                answers = {"Rename": lambda: self.ask_name(then), "Replace": lambda: save(path)}
                self.question = Question(f"{path} exists. Replace it?", answers)
            else:
                save(path)

        def save(path: Path) -> None:
            self.session.editor.save(path)
            self._path = path
            self.session.message, self.session.refused = f"Saved as {path}.", False
            then()

        stem = re.sub(r"\W+", "-", self.session.world.name)[:40] or "world"
        fresh = next(path for n in count(1) if not (path := Path(f"{stem}-{n}.toml")).exists())
        self._then = then
        words = problem or "Save the world as:"
        self.question = Question(words, {"Save": named}, str(self._path or fresh))


class Explorer:
    """Opens the window, by default at a size that suits the screen."""

    def __init__(self, world: World, size: tuple[int, int] | None = None) -> None:
        pygame.display.init()
        pygame.font.init()  # for pygame_gui
        width, height = pygame.display.get_desktop_sizes()[0]
        size = size or (min(width - 20, round(1.65 * height)), round(HEIGHT * height))
        self.window = Window(size, "Bellman Grid explorer", pygame.RESIZABLE)
        self.session = Session(world)
        self.canvas, self.saver = Canvas(self.session), Saver(self.session)
        self.panel = Panel(self.session, self.saver.ask_name)
        self.running = True
        self._stroking = False  # whether the button went down on the grid, and is still down
        self.frame([], 0.0)

    def run(self) -> None:
        """Show frames until the window is closed."""

        def interrupted(*_: object) -> None:
            """The first Ctrl-C asks about edits that are not saved. A second one quits."""
            if self.saver.question or not self.session.editor.unsaved:
                raise KeyboardInterrupt
            pygame.event.post(Event(pygame.QUIT))

        before = signal.signal(signal.SIGINT, interrupted)
        try:
            for events, seconds in self.window.frames():
                self.frame(events, seconds)
                if not self.running:
                    break
        finally:
            signal.signal(signal.SIGINT, before)
            self.window.close()

    def frame(self, events: list[Event], seconds: float) -> None:
        """Handle some events, let `seconds` pass, and draw."""
        for event in events:
            if self.saver.question:
                self.saver.handle(event)
            elif not self.panel.handle(event):
                self._handle(event)
        self.session.pass_time(seconds, idle=not events)

        surface = self.window.surface
        font = max(int(np.divide(surface.size, LINES).min()), LEAST_FONT)
        width, height = np.maximum(surface.size, np.multiply(LINES, font)).tolist()
        left = int(WIDTH * font)
        self.canvas.draw(surface, Rect(left, 0, width - left, height), font)
        self.panel.draw(surface, font, seconds)
        if self.saver.question:
            self.saver.question.draw(surface, font, seconds)

    def _handle(self, event: Event) -> None:
        state = self.canvas.state_at(event.pos) if hasattr(event, "pos") else None
        if event.type == pygame.QUIT:
            self.saver.before_closing(lambda: setattr(self, "running", False))
        elif event.type == pygame.KEYDOWN:
            if event.mod & pygame.KMOD_SHIFT and event.key in ARROW_KEYS:
                self._select_beside(ARROW_KEYS[event.key])
            else:
                self._press(_key_name(event))
        elif event.type == pygame.MOUSEWHEEL:
            if self.canvas.area.collidepoint(pygame.mouse.get_pos()):
                self.canvas.zoom(event.y, pygame.mouse.get_pos())
        elif is_click(event) and state is not None:
            controls.click(self.session, state)
            self._stroking = True
        elif event.type == pygame.MOUSEBUTTONUP:
            self._stroking = False
        elif event.type == pygame.MOUSEMOTION and any(event.buttons[1:]):
            self.canvas.pan(*event.rel)
        elif event.type == pygame.MOUSEMOTION and self._stroking and state is not None:
            controls.drag(self.session, state)

    def _select_beside(self, action: int) -> None:
        world = self.session.world
        cell = np.add(divmod(self.session.selected, world.shape[1]), world.actions[action].step)
        controls.select(self.session, int(np.ravel_multi_index(cell, world.shape, mode="clip")))

    def _press(self, key: str) -> None:
        if key == "ctrl+s":
            self.saver.ask_name()
        elif key in ZOOM_KEYS:
            self.canvas.zoom(ZOOM_KEYS[key])
        elif key == "0":
            self.canvas.fit()
        else:
            controls.press(self.session, key)


def _key_name(event: Event) -> str:
    """The character typed, which suits any keyboard's layout, or else the key's own name."""
    name, typed = pygame.key.name(event.key).replace(" ", ""), event.unicode.strip().lower()
    if name == "s" and event.mod & (pygame.KMOD_CTRL | pygame.KMOD_GUI):
        return "ctrl+s"
    return typed if typed.isascii() and typed.isprintable() and typed and name[:1] != "[" else name
