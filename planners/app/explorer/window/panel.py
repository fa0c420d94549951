"""The widgets down the left side, and the question box."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import pygame
from pygame import Rect, Surface
from pygame_gui import UIManager
from pygame_gui.elements import UIButton, UIHorizontalSlider, UIPanel, UITextEntryLine

from gridworld_env.render import palette, raster
from planners.app.explorer.state.session import MODES, TOOLS, VIEWS, Session
from planners.app.study import parameters

WIDTH, MARGIN, ROW = 292, 12, 27
NOTCHES = 1000  # along a slider
KNOB = 14
BACKDROP = (232, 235, 241)
KEY_LABELS = {"space": "Spc", "ctrl+s": "^S"}
HELP = (
    "Arrow keys steer the agent",
    "Wheel, + and - zoom;  0 fits",
    "Drag with the right button to pan",
)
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
THEME = {
    "defaults": {"colours": _COLOURS},
    "button": {"misc": _FLAT},
    "panel": {"misc": {**_FLAT, "border_width": "2"}, "colours": {"dark_bg": "#f4f5f8"}},
    "text_entry_line": {"misc": _FLAT, "colours": {"dark_bg": "#ffffff"}},
    "horizontal_slider": {
        "misc": {**_FLAT, "enable_arrow_buttons": "0", "sliding_button_width": str(KNOB)}
    },
    "horizontal_slider.#sliding_button": {
        "misc": _FLAT,
        "colours": {"normal_bg": "#344ea0", "hovered_bg": "#4a68c8", "active_bg": "#4a68c8"},
    },
}


class Panel:
    """`actions` maps each button to what it does, and `keys` maps each key to its button."""

    def __init__(self, manager: UIManager, session: Session, save: Callable[[], None]) -> None:
        self.manager, self.session = manager, session
        self.actions: dict[Any, Callable[[], Any]] = {}
        self.keys: dict[str, UIButton] = {}
        self.sliders: dict[str, UIHorizontalSlider] = {}
        self._lit: dict[Any, Callable[[], bool]] = {}
        self._titles: list[tuple[str, int]] = []
        self._top = 2

        self._choices("Solve by", "mode", MODES, "onvi", 2, session.set_mode)
        self._buttons(
            [
                ("Back", ",", partial(session.advance, -1)),
                ("Play", "space", session.toggle_play),
                ("Next", ".", partial(session.advance, 1)),
            ],
            3,
        )
        self._lit[self.keys["space"]] = lambda: session.playing
        self._choices("Show", "view", VIEWS, "1234", 2)
        self._top += 6
        for name in parameters.NAMES:
            place = Rect(MARGIN, self._top + 19, WIDTH - 2 * MARGIN, 16)
            notch = self._notch(name, parameters.value_of(session.world, name))
            self.sliders[name] = UIHorizontalSlider(
                place, notch, (0, NOTCHES), manager, click_increment=0
            )
            self._top += 44
        self._choices("A click on a cell", "tool", TOOLS, "cfwgps", 3)
        self._buttons(
            [("Undo", "z", session.undo), ("Redo", "y", session.redo), ("Save", "ctrl+s", save)], 3
        )
        self._title("Agent")
        self._buttons(
            [("Watch", "a", self._toggle_watch), ("Remove", "r", session.dismiss_agent)], 2
        )
        self._lit[self.keys["a"]] = lambda: session.watching

    def _toggle_watch(self) -> None:
        self.session.watching = not self.session.watching

    def _title(self, words: str) -> None:
        self._titles.append((words, self._top + 7))
        self._top += 23

    def _buttons(self, buttons: Sequence[tuple[str, str, Callable[[], Any]]], across: int) -> None:
        pitch = (WIDTH - 2 * MARGIN + 2) // across
        for index, (words, key, action) in enumerate(buttons):
            row, col = divmod(index, across)
            place = Rect(MARGIN + col * pitch, self._top + row * ROW, pitch - 2, ROW - 2)
            label = f"{words} [{KEY_LABELS.get(key, key.upper())}]"
            self.keys[key] = button = UIButton(place, label, self.manager)
            self.actions[button] = action
        self._top += -(-len(buttons) // across) * ROW

    def _choices(
        self,
        title: str,
        field: str,
        choices: dict[str, str],
        keys: str,
        across: int,
        choose: Callable[[str], None] | None = None,
    ) -> None:
        self._title(title)
        choose = choose or partial(setattr, self.session, field)
        keyed = list(zip(choices, keys, strict=True))
        self._buttons([(choices[c], key, partial(choose, c)) for c, key in keyed], across)
        for choice, key in keyed:
            self._lit[self.keys[key]] = partial(lambda c: getattr(self.session, field) == c, choice)

    def _notch(self, name: str, value: float) -> int:
        low, high = parameters.span(self.session.original, name)
        return round((value - low) / (high - low) * NOTCHES)

    def slid(self, slider: UIHorizontalSlider) -> None:
        name = next(name for name, own in self.sliders.items() if own is slider)
        low, high = parameters.span(self.session.original, name)
        self.session.slide(
            name, round(low + (high - low) * slider.get_current_value() / NOTCHES, 9)
        )

    def nudge(self, point: tuple[int, int], notches: int) -> None:
        """The wheel over a slider moves it finely."""
        for slider in self.sliders.values():
            if slider.rect.inflate(0, 28).collidepoint(point):
                self._set(slider, slider.get_current_value() + notches)

    def jump(self, point: tuple[int, int]) -> None:
        """A click beside the knob brings the knob there."""
        for slider in self.sliders.values():
            knob, track = slider.sliding_button, _track(slider)
            if slider.rect.collidepoint(point) and knob and not knob.rect.collidepoint(point):
                self._set(slider, (point[0] - track.left) * NOTCHES // track.width)

    def _set(self, slider: UIHorizontalSlider, notch: float) -> None:
        slider.set_current_value(min(max(notch, 0), NOTCHES))
        self.slid(slider)

    def draw(self, surface: Surface) -> None:
        """Everything but the widgets, which their manager draws."""
        for button, lit in self._lit.items():
            if lit() != button.is_selected:
                (button.select if lit() else button.unselect)()
        surface.fill(BACKDROP, Rect(0, 0, WIDTH, surface.get_height()))
        for words, top in self._titles:
            surface.blit(raster.text(words, 14), (MARGIN, top))
        for name, slider in self.sliders.items():
            track = _track(slider)
            words = (
                f"{name.replace('_', ' ')}  {parameters.value_of(self.session.world, name):z.6g}"
            )
            surface.blit(raster.text(words, 14), (MARGIN, track.top - 17))
            for value in self.session.ticks.found[name]:
                x = track.left + track.width * self._notch(name, value) // NOTCHES
                pygame.draw.line(surface, palette.PIT, (x, track.bottom), (x, track.bottom + 6), 2)
        ticks = (
            "Red ticks: the policy changes"
            if self.session.ticks.applies
            else "Too large a world for ticks"
        )
        for index, words in enumerate((ticks, "The wheel fine-tunes a slider", *HELP)):
            surface.blit(
                raster.text(words, 13, palette.FAINT), (MARGIN, self._top + 8 + 17 * index)
            )


def _track(slider: UIHorizontalSlider) -> Rect:
    """The stretch over which the middle of the knob moves."""
    return Rect(slider.rect).inflate(-KNOB - 2, 0)


class Question:
    """A box that waits for one of its answers. The first is Enter's, and the last is Esc's."""

    def __init__(
        self,
        manager: UIManager,
        words: str,
        answers: dict[str, Callable[[], Any]],
        entry: str | None = None,
    ) -> None:
        self.words, self.answers = words, list(answers.values())
        place = Rect(0, 0, 560, 140)
        self.box = UIPanel(place, 10, manager, anchors={"center": "center"})
        self.entry = None
        if entry is not None:
            self.entry = UITextEntryLine(
                Rect(18, 48, 520, 30), manager, self.box, initial_text=entry
            )
            self.entry.focus()
            self.entry.edit_position, self.entry.select_range = len(entry), [0, len(entry)]
        self.actions = {
            UIButton(Rect(18 + 132 * index, 92, 124, 30), label, manager, self.box): action
            for index, (label, action) in enumerate(answers.items())
        }

    def draw(self, surface: Surface) -> None:
        surface.blit(
            raster.text(self.words, 16, fit=520), (self.box.rect.left + 20, self.box.rect.top + 20)
        )
