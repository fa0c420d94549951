"""The explorer's window: events in, a frame out."""

import re
import signal
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any

import pygame
import pygame_gui
from pygame import Rect
from pygame.event import Event

from gridworld_env import World
from gridworld_env.render.window import ARROW_KEYS, Window
from planners.app.explorer.state.session import Session
from planners.app.explorer.window.canvas import Canvas
from planners.app.explorer.window.panel import THEME, WIDTH, Panel, Question

SIZE, LEAST_SIZE = (1240, 800), (900, 600)
ZOOM_KEYS = {"+": 1, "=": 1, "-": -1}


class Explorer:
    def __init__(self, world: World, size: tuple[int, int] | None = None) -> None:
        pygame.display.init()
        pygame.font.init()
        desktop = pygame.display.get_desktop_sizes()[0]
        size = size or (min(SIZE[0], desktop[0] - 40), min(SIZE[1], desktop[1] - 80))
        self.window = Window(size, "Bellman Grid explorer", pygame.RESIZABLE)
        self.session = Session(world)
        self.manager = pygame_gui.UIManager(size, THEME)
        self.panel = Panel(self.manager, self.session, self.ask_name)
        self.canvas = Canvas(self.session, self._area())
        self.question: Question | None = None
        self.path: Path | None = None  # where this session last saved
        self.running, self._typed = True, ""
        self._stroke: bool | None = None  # while the button is down: whether it has painted yet

    def run(self) -> None:
        def interrupted(*_: object) -> None:  # Ctrl-C asks about edits too, and again insists
            if self.question or not self.session.unsaved:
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
        if self._area() != self.canvas.area:
            self.manager.set_window_resolution(self.window.surface.get_size())
            self.canvas.resize(self._area())
        for event in events:
            if self.question or event.type != pygame.KEYDOWN:  # or a slider would take the arrows
                self.manager.process_events(event)
            if self.question:
                self._answer(self.question, event)
            else:
                self._handle(event)
        self.manager.update(seconds)
        self.session.pass_time(seconds)
        if not events:
            self.session.ticks.work(0.008)
        surface = self.window.surface
        self.canvas.draw(surface)
        self.panel.draw(surface)
        self.manager.draw_ui(surface)
        if self.question:
            self.question.draw(surface)

    def _area(self) -> Rect:
        width, height = map(max, self.window.surface.get_size(), LEAST_SIZE)
        return Rect(WIDTH, 0, width - WIDTH, height)

    def _handle(self, event: Event) -> None:
        if event.type == pygame.QUIT:
            self.close()
        elif event.type == pygame.KEYDOWN:
            self._press(event)
        elif event.type == pygame_gui.UI_BUTTON_PRESSED and event.ui_element in self.panel.actions:
            self.panel.actions[event.ui_element]()
        elif event.type == pygame_gui.UI_HORIZONTAL_SLIDER_MOVED:
            self.panel.slid(event.ui_element)
        elif event.type == pygame.MOUSEWHEEL:
            self.panel.nudge(pygame.mouse.get_pos(), event.y)
            if self.canvas.area.collidepoint(pygame.mouse.get_pos()):
                self.canvas.zoom(event.y, pygame.mouse.get_pos())
        elif event.type == pygame.MOUSEBUTTONDOWN and event.button == pygame.BUTTON_LEFT:
            self._stroke = False if self.canvas.grid.collidepoint(event.pos) else None
            self._brush(event.pos)
            self.panel.jump(event.pos)
        elif event.type == pygame.MOUSEBUTTONUP:
            self._stroke = None
        elif event.type == pygame.MOUSEMOTION and any(event.buttons[1:]):
            self.canvas.pan(*event.rel)
        elif event.type == pygame.MOUSEMOTION and self._stroke is not None:
            # A quick drag skips pixels, and a wall must not come out with gaps.
            steps = max(map(abs, event.rel)) // max(self.canvas.view.cell // 2, 1) + 1
            for back in range(steps - 1, -1, -1):
                self._brush(
                    tuple(p - r * back // steps for p, r in zip(event.pos, event.rel, strict=True))
                )

    def _brush(self, point: Any) -> None:
        if self._stroke is not None and (state := self.canvas.state_at(point)) is not None:
            self._stroke |= self.session.paint(state, same_stroke=self._stroke)

    def _press(self, event: Event) -> None:
        name, typed = pygame.key.name(event.key), getattr(event, "unicode", "")
        if event.key in ARROW_KEYS:
            self.session.watching = False
            self.session.steer(ARROW_KEYS[event.key])
        elif name == "s" and getattr(event, "mod", 0) & (pygame.KMOD_CTRL | pygame.KMOD_GUI):
            self.ask_name()
        elif steps := ZOOM_KEYS.get(typed) or ZOOM_KEYS.get(name):
            self.canvas.zoom(steps)
        elif name == "0":
            self.canvas.fit()
        elif name in self.panel.keys:
            self.panel.actions[self.panel.keys[name]]()

    # Questions

    def _ask(
        self, words: str, answers: dict[str, Callable[[], Any]], entry: str | None = None
    ) -> None:
        self.question = Question(self.manager, words, answers | {"Cancel": lambda: None}, entry)

    def _answer(self, question: Question, event: Event) -> None:
        key = event.key if event.type == pygame.KEYDOWN else None
        action = {pygame.K_RETURN: question.answers[0], pygame.K_ESCAPE: question.answers[-1]}.get(
            key or 0
        )
        if event.type == pygame_gui.UI_BUTTON_PRESSED:
            action = question.actions.get(event.ui_element)
        if action:
            self._typed = question.entry.get_text().strip() if question.entry else ""
            question.box.kill()
            self.question = None
            action()

    def close(self) -> None:
        def stop() -> None:
            self.running = False

        if self.session.unsaved:
            answers = {"Save": lambda: self.ask_name(then=stop), "Discard": stop}
            self._ask("The world has edits that are not saved.", answers)
        else:
            stop()

    def ask_name(self, then: Callable[[], None] = lambda: None, problem: str = "") -> None:
        def named() -> None:
            path = Path(self._typed.removesuffix(".toml") + ".toml").expanduser()
            if path != self.path and path.is_file():
                self._ask(
                    f"{path} exists. Replace it?",
                    {"Rename": lambda: self.ask_name(then), "Replace": lambda: save(path)},
                )
            else:
                save(path)

        def save(path: Path) -> None:
            try:
                self.session.save(path)
            except ValueError as error:
                self.ask_name(then, str(error))
            else:
                self.path = path
                then()

        stem = re.sub(r"\W+", "-", self.session.world.name)[:40] or "world"
        fresh = next(path for n in count(1) if not (path := Path(f"{stem}-{n}.toml")).exists())
        self._ask(problem or "Save the world as:", {"Save": named}, str(self.path or fresh))
