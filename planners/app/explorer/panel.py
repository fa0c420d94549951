"""The window's controls: the panel down its left side, and the box that asks a question."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
import pygame
from pygame import Rect, Surface
from pygame.event import Event
from pygame_gui import UIManager
from pygame_gui.elements import UITextEntryLine

from gridworld_env.render import raster
from gridworld_env.render.marks import LEAST_TEXT, Anchor, Lines, Stamps, text
from gridworld_env.render.palette import BACKDROP, FAINT, INK, PAPER, RULE, Colour
from planners.app.explorer import controls
from planners.app.explorer.controls import Button, Buttons, Setting
from planners.app.explorer.session import Session

# In lines of text, which grow with the window.
WIDTH, MARGIN, ROW, GAP, ENTRY = 20.5, 1.0, 1.95, 0.35, 5.4
ACCENT, HOVERED = (36, 92, 170), (228, 237, 249)
CHEVRON = ((FAINT, (-1 - 0.4j, -0.8 - 0.6j, 0.2j, 0.8 - 0.6j, 1 - 0.4j, 0.6j)),)
ENTER = pygame.K_RETURN, pygame.K_KP_ENTER

Act = Callable[[], object]


class Entry:
    """A line of text that is being typed. At first it is all selected, so typing replaces it."""

    def __init__(self, place: Rect, words: str, font: int) -> None:
        colours = {"dark_bg": PAPER, "normal_text": INK, "text_cursor": INK, "selected_text": INK}
        colours |= {"normal_border": ACCENT, "selected_bg": (194, 222, 244)}
        style = {
            "colours": {name: f"#{bytes(colour).hex()}" for name, colour in colours.items()},
            "misc": {"shadow_width": "0", "padding": "4,0"},
            "font": {"name": "noto_sans", "size": str(font)},
        }
        self.manager = UIManager(pygame.display.get_window_size(), {"text_entry_line": style})
        self.line = UITextEntryLine(place, self.manager, initial_text=words)
        self.line.focus()
        self.line.edit_position, self.line.select_range = len(words), [0, len(words)]

    def close(self) -> str:
        """Give back the mouse pointer's usual shape, and return the text."""
        words = self.line.get_text()
        self.manager.clear_and_reset()
        self.manager.update(0)
        return words


class Form:
    """Controls that are drawn anew in each frame, and that note where they can be clicked."""

    def __init__(self) -> None:
        self.targets: dict[str, tuple[Rect, Act]] = {}  # by name; later ones lie on top
        self.entry: Entry | None = None
        self._surface, self._font = Surface((0, 0)), 0

    def draw(self, surface: Surface, font: int, seconds: float) -> None:
        self._surface, self._font, self.targets = surface, font, {}
        self._paint()
        if self.entry:
            self.entry.manager.update(seconds)
            self.entry.manager.draw_ui(surface)

    def _paint(self) -> None:
        raise NotImplementedError

    def _under(self, point: tuple[int, int]) -> str | None:
        hits = [name for name, (place, _) in self.targets.items() if place.collidepoint(point)]
        return hits[-1] if hits else None

    def _box(self, place: Rect, fill: Colour, border: Colour | None = None) -> None:
        self._surface.blit(raster.box(*place.size, fill, border), place)

    def _write(
        self,
        words: str,
        place: Rect,
        colour: Colour = INK,
        anchor: Anchor = "start",
        size: float = 1,
    ) -> None:
        """Write within a rectangle. `size` is in lines of text."""
        x = place.left + raster.ANCHORS[anchor] * place.width
        line = text(words, x, place.centery, max(size * self._font, LEAST_TEXT), colour, anchor)
        raster.paint(self._surface, [line.within(place.width)])

    def _button(self, button: Button, place: Rect, border: Colour = RULE) -> None:
        self.targets[button.key] = place, button.act
        fill = HOVERED if place.collidepoint(pygame.mouse.get_pos()) else PAPER
        self._box(place, *((ACCENT, ACCENT) if button.lit else (fill, border)))
        inside = place.inflate(-0.9 * self._font, 0)
        self._write(button.label, inside, PAPER if button.lit else INK, size=0.94)
        self._write(button.hint, inside, HOVERED if button.lit else FAINT, "end", 0.7)

    def _row(self, buttons: Sequence[Button], place: Rect) -> None:
        """Buttons side by side. One with more to say is wider."""
        gap = GAP * self._font
        shares = np.cumsum([0, *(max(len(b.label), 3) + 0.6 * len(b.hint) + 2.6 for b in buttons)])
        edges = place.left + (place.width + gap) * shares / shares[-1]
        for button, left, right in zip(buttons, edges, edges[1:], strict=False):
            self._button(button, Rect(left, place.top, right - left - gap, place.height))


class Question(Form):
    """A box that waits for one of its answers. Enter gives the first, and Esc cancels."""

    def __init__(self, words: str, answers: Mapping[str, Act], typed: str = "") -> None:
        super().__init__()
        self.words, self._answers, self._typed = words, {**answers, "Cancel": lambda: None}, typed

    def answer(self, event: Event) -> Act | None:
        """The answer that an event gives, if it gives one."""
        if self.entry:
            self.entry.manager.process_events(event)
        if event.type == pygame.KEYDOWN and event.key in (*ENTER, pygame.K_ESCAPE):
            return [*self._answers.values()][0 if event.key in ENTER else -1]
        return self._answers.get(self._under(event.pos) or "") if is_click(event) else None

    def _paint(self) -> None:
        font = self._font
        self._surface.fill((170, 170, 170), special_flags=pygame.BLEND_MULT)
        box = Rect(0, 0, 42 * font, (11 if self._typed else 8) * font)
        box.center = self._surface.get_rect().center
        self._box(box, PAPER)
        line = Rect(box.left + 1.5 * font, box.top + font, 39 * font, 2.2 * font)
        self._write(self.words, line, size=1.15)
        if self._typed and not self.entry:
            self.entry = Entry(line.move(0, 2.8 * font), self._typed, font)
        buttons = [Button(label, label, act) for label, act in self._answers.items()]
        buttons[0] = buttons[0]._replace(lit=True)
        self._row(buttons, Rect(line.left, box.bottom - 3.7 * font, 20 * font, line.height))


class Panel(Form):
    """The controls of a session. `save` stands beside Undo and Redo."""

    def __init__(self, session: Session, save: Act) -> None:
        super().__init__()
        self.session, self._save = session, Button("Save", "ctrl+s", save)
        self._open: str | None = None  # the title of the list that has dropped down
        self._sliding: Setting | None = None
        self._typing: Setting | None = None
        self._mouse = 0, 0

    def handle(self, event: Event) -> bool:
        """Act on an event. Returns whether it was the panel's alone."""
        self._mouse = getattr(event, "pos", None) or pygame.mouse.get_pos()
        if self._type(event):
            return True
        name, was_open = self._under(self._mouse), self._open
        if is_click(event) or event.type == pygame.KEYDOWN:
            self._open = None
        if is_click(event) and name and name != was_open:
            with self.session.acting():
                self.targets[name][1]()
        elif event.type == pygame.MOUSEBUTTONUP:
            self._sliding = None
        elif event.type == pygame.MOUSEMOTION and self._sliding:
            self._slide(self._sliding)
        elif event.type == pygame.MOUSEWHEEL:
            for each in controls.controls(self.session):
                if isinstance(each, Setting) and name == f"{each.name} slider":
                    controls.slide(self.session, each.name, each.notch(each.value) + event.y)
        return is_click(event) and bool(name or was_open)

    def _type(self, event: Event) -> bool:
        """Pass an event to the entry. Enter or a click elsewhere takes its number; Esc does not."""
        if not (self.entry and self._typing):
            return False
        key = event.key if event.type == pygame.KEYDOWN else None
        left_it = is_click(event) and not self.entry.line.rect.collidepoint(event.pos)
        if left_it or key in (*ENTER, pygame.K_ESCAPE):
            words, self.entry = self.entry.close(), None
            if key != pygame.K_ESCAPE and words != self._typing.text:
                controls.enter(self.session, self._typing.name, words)
        else:
            self.entry.manager.process_events(event)
        return not left_it and event.type != pygame.QUIT

    def _begin_typing(self, setting: Setting, place: Rect) -> None:
        self._typing, self.entry = setting, Entry(place, setting.text, self._font * 15 // 16)

    def _slide(self, setting: Setting) -> None:
        self._sliding = setting
        if target := self.targets.get(f"{setting.name} slider"):
            track = target[0].inflate(-self._font, 0)
            notch = round((self._mouse[0] - track.left) * controls.NOTCHES / track.width)
            controls.slide(self.session, setting.name, notch)

    def _paint(self) -> None:
        font, groups = self._font, controls.controls(self.session)
        self._surface.fill(BACKDROP, (0, 0, WIDTH * font, self._surface.height))
        row = Rect(MARGIN * font, 0, (WIDTH - 2 * MARGIN) * font, ROW * font)
        dropped: list[tuple[Button, Rect]] = []
        for group in (each for each in groups if each.place != "hidden"):
            if isinstance(group, Setting):
                row.top = self._setting(group, row.copy())
                continue
            if group.title:
                self._write(group.title.upper(), row.move(0, 0.55 * font), FAINT, size=0.74)
                row.top += round(2.2 * font)
            if group.is_list:
                dropped += self._list(group, row.copy())
            elif group.buttons:
                self._row([*group.buttons, *[self._save] * (group is groups[-1])], row)
            row.top += round((ROW + GAP) * font) if group.buttons else 0
        advice = *controls.advice(self.session), "The wheel zooms, the right button pans"
        for index, words in enumerate(reversed(advice)):
            line = Rect(row.left, self._surface.height - (2 + 1.25 * index) * font, row.width, font)
            if line.top > row.top:
                self._write(words, line, FAINT, size=0.8)
        if dropped:
            self._box(dropped[0][1].union(dropped[-1][1]).inflate(8, 8), PAPER, FAINT)
        for button, place in dropped:
            self._button(button, place, PAPER)

    def _list(self, group: Buttons, row: Rect) -> list[tuple[Button, Rect]]:
        """Draw the present choice. If the list is open, return each choice and its place."""
        label = next(button.label for button in group.buttons if button.lit)
        self._button(Button(label, group.title, partial(setattr, self, "_open", group.title)), row)
        place = np.array([[row.right - self._font, row.centery]])
        raster.paint(self._surface, [Stamps(CHEVRON, self._font * 3 // 4, place)])
        if self._open != group.title:
            return []
        whole = Rect(row.left + 4, row.bottom + 6, row.width - 8, len(group.buttons) * row.height)
        whole.bottom = min(whole.bottom, self._surface.height - 8)
        first = Rect(whole.topleft, (whole.width, row.height))
        return [(button, first.move(0, i * row.height)) for i, button in enumerate(group.buttons)]

    def _setting(self, setting: Setting, row: Rect) -> int:
        """Draw a setting's name, its number and any slider. Returns the top of the next control."""
        font, row.height = self._font, int(1.6 * self._font)
        box = Rect(row.right - ENTRY * font, row.top, ENTRY * font, row.height)
        self._write(setting.label, row, size=0.94)
        self._box(box, PAPER, RULE)
        self._write(setting.text, box.inflate(-0.7 * font, 0), anchor="end", size=0.94)
        self.targets[setting.name] = box, partial(self._begin_typing, setting, box)
        slider = Rect(row.left + 4 * font, row.top, box.left - row.left - 4.5 * font, row.height)
        if setting.ticks is not None:  # these need the whole width
            slider = Rect(row.left, row.bottom, row.width, 1.2 * font)
        if setting.span:
            self._slider(setting, slider)
        return slider.bottom + font // 4

    def _slider(self, setting: Setting, place: Rect) -> None:
        self.targets[f"{setting.name} slider"] = place, partial(self._slide, setting)
        track, knob = place.inflate(-self._font, 4 - place.height), self._font * 7 // 8
        x, *ticks = (
            track.left + track.width * setting.notch(value) // controls.NOTCHES
            for value in (setting.value, *(setting.ticks or ()))
        )
        self._box(track, RULE)
        ends = [[(tick, track.top - 3), (tick, track.bottom + 2)] for tick in ticks]
        raster.paint(self._surface, [Lines(np.array(ends), FAINT)])
        self._box(Rect(x - knob // 2, track.centery - knob // 2, knob, knob), ACCENT)


def is_click(event: Event) -> bool:
    """Whether the left button has just gone down."""
    return event.type == pygame.MOUSEBUTTONDOWN and event.button == pygame.BUTTON_LEFT
