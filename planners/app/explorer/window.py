"""The explorer's window: events in, a frame out."""

import re
import signal
from collections.abc import Callable, Mapping
from itertools import count
from pathlib import Path

import numpy as np
import pygame
import pygame_gui
from pygame import Rect, Surface
from pygame.event import Event
from pygame_gui import UIManager
from pygame_gui.elements import UIButton, UIPanel, UITextEntryLine

from gridworld_env import World
from gridworld_env.render import raster
from gridworld_env.render.window import ARROW_KEYS, Window
from planners.app.explorer import canvas as typeset
from planners.app.explorer import controls
from planners.app.explorer.canvas import Canvas
from planners.app.explorer.panel import LINES, Panel, font_for, select_all, theme
from planners.app.explorer.session import Session

Answer = Callable[[], object]


class Question:
    """A box that waits for one of its answers. Enter gives the first, and Esc cancels."""

    def __init__(self, words: str, answers: Mapping[str, Answer], entry: str | None = None) -> None:
        size = pygame.display.get_window_size()
        font, answers = font_for(size), {**answers, "Cancel": lambda: None}
        self.words, self._font = words, font
        self._keys = {
            pygame.K_RETURN: next(iter(answers.values())),
            pygame.K_ESCAPE: answers["Cancel"],
        }
        self.manager = manager = UIManager(size, theme(font))
        place = Rect(0, 0, 42 * font, 10 * font)
        self._box = box = UIPanel(place, 10, manager, anchors={"center": "center"})
        place = Rect(font, 3.4 * font, 40 * font, 2.2 * font)
        self.entry = UITextEntryLine(place, manager, box, initial_text=entry, visible=bool(entry))
        if entry:
            select_all(self.entry)
        self.actions: dict[UIButton, Answer] = {}
        for index, (label, action) in enumerate(answers.items()):
            place = Rect((1 + 8.5 * index) * font, 6.6 * font, 8 * font, 2.2 * font)
            self.actions[UIButton(place, label, manager, box)] = action

    def answer(self, event: Event) -> Answer | None:
        """The answer that an event gives, if it gives one."""
        self.manager.process_events(event)
        if event.type == pygame_gui.UI_BUTTON_PRESSED:
            return self.actions.get(event.ui_element)
        return self._keys.get(event.key) if event.type == pygame.KEYDOWN else None

    def draw(self, surface: Surface) -> None:
        font, (left, top) = self._font, self._box.rect.topleft
        self.manager.draw_ui(surface)
        words = typeset.line(self.words, left + font + 2, top + 2 * font, font * 8 // 7, 40 * font)
        raster.paint(surface, [words])


class Saver:
    """Asks for a file's name and saves. While there is a `question`, events belong to it."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.question: Question | None = None
        self._path: Path | None = None  # where this session last saved
        self._typed = ""
        self._then: Answer = lambda: None  # what is to follow the saving

    def handle(self, event: Event) -> None:
        if self.question and (action := self.question.answer(event)):
            self._typed, self.question = self.question.entry.get_text().strip(), None
            try:
                action()
            except (ValueError, OSError, RuntimeError) as error:  # a bad name must not lose edits
                self.ask_name(self._then, str(error))

    def before_closing(self, close: Answer) -> None:
        """Call `close`, but first ask about any edits that are not saved."""
        if self.session.editor.unsaved:
            answers = {"Save": lambda: self.ask_name(then=close), "Discard": close}
            self.question = Question("The world has edits that are not saved.", answers)
        else:
            close()

    def ask_name(self, then: Answer = lambda: None, problem: str = "") -> None:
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


SIZE = (1240, 800)  # for pictures of the explorer
HEIGHT = 0.9  # of the screen's height, which leaves room for a title bar and a task bar
ZOOM_KEYS = {"+": 1, "=": 1, "[+]": 1, "-": -1, "[-]": -1}


class Explorer:
    """Opens the window, by default at a size that suits the screen."""

    def __init__(self, world: World, size: tuple[int, int] | None = None) -> None:
        pygame.display.init()
        pygame.font.init()
        width, height = pygame.display.get_desktop_sizes()[0]
        size = size or (min(width - 20, round(1.65 * height)), round(HEIGHT * height))
        self.window = Window(size, "Bellman Grid explorer", pygame.RESIZABLE)
        self.session = Session(world)
        self.canvas, self.saver = Canvas(self.session), Saver(self.session)
        self.running, self._size = True, (0, 0)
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
        surface = self.window.surface
        font = font_for(surface.size)
        if surface.size != self._size:
            self._size, save = surface.size, controls.Button("Save", "ctrl+s", self.saver.ask_name)
            self.panel = Panel(self.session, surface.size, font, save)
        for event in events:
            (self.saver.handle if self.saver.question else self._handle)(event)
        question, left = self.saver.question, self.panel.area.right
        (question or self.panel).manager.update(seconds)
        self.session.pass_time(seconds, idle=not events)

        width, height = max(surface.width, LINES[0] * font), max(surface.height, LINES[1] * font)
        self.canvas.lay_out(Rect(left, 0, width - left, height), font)
        self.canvas.draw(surface)
        self.panel.draw(surface)
        if question:
            question.draw(surface)

    def _handle(self, event: Event) -> None:
        typing = self.panel.typing
        if typing or event.type != pygame.KEYDOWN:  # or a slider would take the arrow keys
            self.panel.manager.process_events(event)
        self.panel.handle(event)
        state = self.canvas.state_at(event.pos) if hasattr(event, "pos") else None
        if event.type == pygame.QUIT:
            self.saver.before_closing(lambda: setattr(self, "running", False))
        elif event.type == pygame.KEYDOWN and not typing:
            if event.mod & pygame.KMOD_SHIFT and event.key in ARROW_KEYS:
                self._select_beside(ARROW_KEYS[event.key])
            else:
                self._press(_key_name(event))
        elif key := self.panel.pressed(event):
            self._press(key)
        elif event.type == pygame.MOUSEWHEEL:
            if self.canvas.area.collidepoint(pygame.mouse.get_pos()):
                self.canvas.zoom(event.y, pygame.mouse.get_pos())
        elif event.type == pygame.MOUSEBUTTONDOWN and event.button == pygame.BUTTON_LEFT:
            if state is not None:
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
