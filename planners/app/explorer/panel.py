"""The controls down the left side, as widgets."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pygame
import pygame_gui
from pygame import FRect, Rect, Surface
from pygame.event import Event
from pygame_gui import UIManager
from pygame_gui.elements import UIButton, UIHorizontalSlider, UITextEntryLine

from gridworld_env.render import palette, raster
from gridworld_env.render.marks import LEAST_TEXT, Lines, Mark, Text
from planners.app.explorer import canvas as typeset
from planners.app.explorer import controls
from planners.app.explorer.controls import Button, Buttons, Setting
from planners.app.explorer.session import Session

LINES = (56, 46)  # the window is at least this many lines of text across and down
LEAST_FONT = 11  # pixels; a window that is too small for this loses its far edges
_COLOURS = {
    "normal_bg": "#ffffff",
    "hovered_bg": "#dbe6f7",
    "active_bg": "#b9cdee",
    "selected_bg": "#344ea0",
    "dark_bg": "#cfd4de",
    "normal_border": "#b4bbc9",
    "hovered_border": "#344ea0",
    "selected_border": "#344ea0",
    "active_border": "#344ea0",
    "normal_text": "#181c26",
    "hovered_text": "#181c26",
    "active_text": "#181c26",
    "selected_text": "#ffffff",
    "text_cursor": "#181c26",
}
_FLAT = {"shadow_width": "0", "border_width": "1"}


def font_for(window: tuple[int, int]) -> int:
    """The size of text, in pixels, for a window of this width and height."""
    return max(int(min(window[0] / LINES[0], window[1] / LINES[1])), LEAST_FONT)


def theme(font: int) -> dict[str, Any]:
    """The theme that pygame_gui takes."""
    text = {"font": {"name": "noto_sans", "size": str(font)}}
    tight = {"text_horiz_alignment": "left", "text_horiz_alignment_padding": str(font // 3)}
    knob = {"enable_arrow_buttons": "0", "sliding_button_width": str(font)}
    return {
        "defaults": {"colours": _COLOURS},
        "button": {"misc": _FLAT | tight, **text},
        "panel": {"misc": _FLAT | {"border_width": "2"}, "colours": {"dark_bg": "#f4f5f8"}},
        "text_entry_line": {
            "misc": _FLAT | {"padding": "3,0"},
            "colours": {"dark_bg": "#ffffff"},
            **text,
        },
        "horizontal_slider": {"misc": _FLAT | knob},
        "horizontal_slider.#sliding_button": {
            "misc": _FLAT,
            "colours": {"normal_bg": "#344ea0", "hovered_bg": "#4a68c8", "active_bg": "#4a68c8"},
        },
    }


# In lines of text, which grow with the window.
WIDTH, MARGIN, ROW, TITLE, ENTRY, TRACK = 20.0, 0.6, 1.55, 1.25, 4.8, 0.7
SHORT_LABEL = 4.2  # the room for the name of a setting whose slider is on the same line
BACKDROP = (232, 235, 241)


class Panel:
    """Made for one size of window. Each time it is drawn, it catches up with the session."""

    def __init__(self, session: Session, size: tuple[int, int], font: int, save: Button) -> None:
        self.session, self.font, self._save = session, font, save
        self.manager = UIManager(size, theme(font * 13 // 14))
        self.area = Rect(0, 0, WIDTH * font, size[1])
        self.buttons: dict[str, UIButton] = {}
        self.sliders: dict[str, UIHorizontalSlider] = {}
        self.entries: dict[str, UITextEntryLine] = {}
        self.typing: str | None = None  # the setting whose entry has the keyboard
        self._untyped = ""  # what that entry held before the typing began
        self._titles: list[Mark] = []
        self._built: list[object] = []  # the labels of the controls that the widgets were made for

    def _build(self, groups: list[Buttons | Setting]) -> None:
        self.manager.clear_and_reset()
        self.buttons, self.sliders, self.entries = {}, {}, {}
        font, self._titles, y = self.font, [], 0.0
        left, width = MARGIN * font, (WIDTH - 2 * MARGIN) * font
        for group in groups:
            if isinstance(group, Buttons):
                y += TITLE * font if group.title else font / 4
                if group.title:
                    self._titles.append(Text(group.title, left, y - font / 2, font, anchor="start"))
                y = self._add_buttons(group, left, y, width)
                continue
            place = Rect(0, y + font / 6, ENTRY * font, 1.4 * font)
            place.right = round(left + width) - 2
            self.entries[group.name], y = UITextEntryLine(place, self.manager), place.bottom
            if group.span:
                track = Rect(left, y + 1, width - 2, TRACK * font)
                if group.ticks is None:  # it needs less room, so it stands beside its name
                    track.width = round(width - (SHORT_LABEL + ENTRY + 0.5) * font)
                    track.midleft = round(left + SHORT_LABEL * font), place.centery
                else:
                    y = track.bottom + font / 6
                self.sliders[group.name] = UIHorizontalSlider(
                    track, 0, (0, controls.NOTCHES), self.manager, click_increment=0
                )
        advice = *controls.advice(self.session), "The wheel zooms, the right button pans"
        for index, words in enumerate(advice, 1):
            at = left, y + index * font
            self._titles.append(typeset.line(words, *at, font * 5 // 6, width, palette.FAINT))

    def _add_buttons(self, group: Buttons, left: float, y: float, width: float) -> float:
        """Add a group's rows, and return the y of their bottom. In a single row, a button with a
        longer label is wider.
        """
        for first in range(0, len(group.buttons), group.across):
            row = group.buttons[first : first + group.across]
            even = len(group.buttons) > group.across
            shares = [1 if even else len(b.label) + len(b.hint) + 2 for b in row]
            edges = (left + width * np.cumsum([0, *shares]) / sum(shares)).astype(int).tolist()
            for button, start, end in zip(row, edges, edges[1:], strict=False):
                place = Rect(start, y, end - start - 2, ROW * self.font - 2)
                self.buttons[button.key] = UIButton(place, button.label, self.manager)
            y += ROW * self.font
        return y

    def draw(self, surface: Surface) -> None:
        """Bring the widgets up to date with the session, and draw them."""
        groups = controls.controls(self.session)
        rows = [group.buttons for group in groups if isinstance(group, Buttons)]
        rows[-1].append(self._save)
        buttons = {button.key: button for row in rows for button in row}
        settings = [group.name for group in groups if isinstance(group, Setting)]
        labels: list[object] = [*(button.label for button in buttons.values()), *settings]
        if labels != self._built:
            self._built = labels
            self._build(groups)
        marks = [*self._titles, *(self._follow_button(button) for button in buttons.values())]
        for group in groups:
            marks += self._follow_setting(group) if isinstance(group, Setting) else []
        surface.fill(BACKDROP, self.area)
        self.manager.draw_ui(surface)
        raster.paint(surface, marks)

    def _follow_button(self, button: Button) -> Mark:
        """Bring the widget up to date. Returns the hint of its key."""
        widget = self.buttons[button.key]
        if button.lit and not widget.is_selected:
            widget.select()
        elif widget.is_selected and not button.lit:
            widget.unselect()
        colour = palette.PAPER if button.lit else palette.FAINT
        size = max(self.font * 5 // 7, LEAST_TEXT)
        x, y = widget.rect.midright
        return Text(button.hint, x - size / 3, y, size, colour, "end")

    def _follow_setting(self, setting: Setting) -> Iterator[Mark]:
        entry, font = self.entries[setting.name], self.font
        if self.typing != setting.name and entry.get_text() != setting.text:
            entry.set_text(setting.text)
        yield typeset.line(
            setting.label, MARGIN * font, entry.rect.centery, font, entry.rect.left - font
        )
        if slider := self.sliders.get(setting.name):
            if slider.get_current_value() != (notch := setting.notch(setting.value)):
                slider.set_current_value(notch)
            track, ends = self.track(setting.name), []
            for tick in setting.ticks or ():
                x = track.left + track.width * setting.notch(tick) // controls.NOTCHES
                ends.append([(x, track.bottom - font // 6), (x, track.bottom + font // 4)])
            yield Lines(np.array(ends), palette.PIT, max(font // 8, 2))

    def track(self, name: str) -> Rect:
        """The stretch over which the middle of a slider's knob moves."""
        return Rect(self.sliders[name].rect).inflate(-self.font, 0)

    def pressed(self, event: Event) -> str | None:
        """The key of the button that the event says was pressed."""
        if event.type != pygame_gui.UI_BUTTON_PRESSED:
            return None
        return next((key for key, own in self.buttons.items() if own is event.ui_element), None)

    def handle(self, event: Event) -> None:
        """Act on an event, if it concerns a slider or an entry."""
        clicked = event.type == pygame.MOUSEBUTTONDOWN and event.button == pygame.BUTTON_LEFT
        if self.typing:
            key, entry = getattr(event, "key", None), self.entries[self.typing]
            left_it = clicked and not entry.rect.collidepoint(event.pos)
            if left_it or key in (pygame.K_RETURN, pygame.K_KP_ENTER, pygame.K_ESCAPE):
                if key != pygame.K_ESCAPE and entry.get_text() != self._untyped:
                    controls.enter(self.session, self.typing, entry.get_text())
                self.typing = None
                self.manager.set_focus_set(None)
        for name, entry in self.entries.items():
            if clicked and name != self.typing and entry.rect.collidepoint(event.pos):
                self.typing, self._untyped = name, entry.get_text()
                entry.selection_in_progress = False
                select_all(entry)
        for name, slider in self.sliders.items():
            track, knob, notch = self.track(name), slider.sliding_button, None
            if event.type == pygame_gui.UI_HORIZONTAL_SLIDER_MOVED and event.ui_element is slider:
                notch = event.value
            elif event.type == pygame.MOUSEWHEEL:  # the wheel moves a slider one notch at a time
                if track.inflate(0, self.font).collidepoint(pygame.mouse.get_pos()):
                    notch = slider.get_current_value() + event.y
            elif clicked and knob and _beside(knob.rect, slider.rect, event.pos):
                notch = (event.pos[0] - track.left) * controls.NOTCHES // track.width
            if notch is not None:
                controls.slide(self.session, name, notch)


def _beside(knob: Rect | FRect, slider: Rect | FRect, point: tuple[int, int]) -> bool:
    """Whether a point is on the slider but off its knob. A click there moves the knob to it."""
    return slider.collidepoint(point) and not knob.collidepoint(point)


def select_all(entry: UITextEntryLine) -> None:
    """Give an entry the keyboard, so that typing replaces its text."""
    entry.focus()
    entry.edit_position = end = len(entry.get_text())
    entry.select_range = [0, end]
