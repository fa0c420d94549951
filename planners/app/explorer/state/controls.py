"""The buttons, keys and settings of the explorer. Every front end offers these same ones."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from gridworld_env import checks
from planners.app.explorer.state.editor import TOOLS
from planners.app.explorer.state.session import MODES, Session
from planners.app.explorer.state.shown import VIEWS
from planners.app.study import parameters

MODE_KEYS = dict(zip(MODES, "onviql", strict=True))
VIEW_KEYS = dict(zip(VIEWS, "1234", strict=True))
TOOL_KEYS = dict(zip(TOOLS, "cfwgps", strict=True))
NOTCHES = 1000  # along a slider: finer than its pixels, and round numbers for gamma
# The keys that steer, in rows of three about the agent. Those in brackets are the keypad's.
PADS = "home up pageup left h right end down pagedown", "[7] [8] [9] [4] [5] [6] [1] [2] [3]"
STEERING = {
    key: step
    for pad in PADS
    for key, step in zip(pad.split(), product((-1, 0, 1), (-1, 0, 1)), strict=True)
}
HINTS = {"space": "Spc", "ctrl+s": "^S", ",": "[,]", ".": "[.]"}


class Button(NamedTuple):
    label: str
    key: str
    act: Callable[[], object]
    lit: bool | None = None  # None if it is not one that stays on

    @property
    def hint(self) -> str:
        return HINTS.get(self.key, self.key.upper())


class Buttons(NamedTuple):
    title: str
    across: int
    buttons: list[Button]


class Setting(NamedTuple):
    """A number that can be typed, and slid if it has a span."""

    name: str
    label: str
    value: float
    change: Callable[[float], object]
    span: tuple[float, float] | None = None
    ticks: Sequence[float] = ()  # where the optimal policy changes

    @property
    def text(self) -> str:
        return f"{self.value:z.6g}"

    def notch(self, value: float) -> int:
        low, high = self.span or (0, 1)
        return min(max(round((value - low) / (high - low) * NOTCHES), 0), NOTCHES)

    def at(self, notch: float) -> float:
        low, high = self.span or (0, 1)
        return round(low + (high - low) * min(max(notch / NOTCHES, 0), 1), 9)


def controls(session: Session) -> list[Buttons | Setting]:
    """From top to bottom, as they are now."""
    editor = session.editor
    play = [
        Button("Play", "space", session.toggle_play, session.playing),
        Button("Next", ".", partial(session.advance, 1)),
        Button(f"×{session.speed}", "x", session.next_speed),
    ]
    agent: list[Buttons | Setting]
    if session.learning:
        first = Button("Reset", "r", session.forget)
        skips = {"e": 1, "t": 10, "m": 100}
        skip = [Button(f"+{n}", key, partial(session.skip, n)) for key, n in skips.items()]
        agent = [
            Buttons("Skip episodes", 3, skip),
            *(_rate(session, name) for name in session.rates),
        ]
    else:
        first = Button("Back", ",", partial(session.advance, -1))
        watch = Button("Watch", "a", session.toggle_watch, session.watching)
        agent = [Buttons("Agent", 2, [watch, Button("Remove", "r", session.dismiss_agent)])]
    views = _choices(VIEWS, VIEW_KEYS, session.view, partial(setattr, session, "view"))
    tools = _choices(TOOLS, TOOL_KEYS, editor.tool, partial(setattr, editor, "tool"))
    edits = [Button("Undo", "z", editor.undo), Button("Redo", "y", editor.redo)]
    return [
        Buttons("Solve by", 2, _choices(MODES, MODE_KEYS, session.mode, session.set_mode)),
        Buttons("", 4, [first, *play]),
        Buttons("Show", 4, views),
        *agent,
        *(_parameter(session, name) for name in parameters.NAMES),
        Buttons("A click on a cell", 3, tools + edits),
        _reward(session),
    ]


def _choices(
    labels: Mapping[str, str], keys: Mapping[str, str], chosen: str, choose: Callable[[str], None]
) -> list[Button]:
    return [
        Button(label, keys[choice], partial(choose, choice), choice == chosen)
        for choice, label in labels.items()
    ]


def _parameter(session: Session, name: str) -> Setting:
    value = parameters.value_of(session.world, name)
    span = parameters.span(session.editor.original, name)
    slide = partial(session.editor.slide, name)
    return Setting(name, name.replace("_", " "), value, slide, span, session.ticks.found[name])


def _rate(session: Session, name: str) -> Setting:
    def change(value: float) -> None:
        session.rates[name] = checks.number(value, name, 0, 1)

    return Setting(name, name, session.rates[name], change, (0, 1))


def _reward(session: Session) -> Setting:
    world, selected = session.world, session.selected
    cell = session.editor.ending(selected)
    place = divmod(selected, world.shape[1])
    whose = place if world.cell(selected).ending else f"new {cell.ending}s"
    change = partial(session.editor.set_reward, selected)
    return Setting("reward", f"reward of {whose}", world.reward_of(cell), change)


def advice(session: Session) -> list[str]:
    """What the buttons do not show."""
    steps = [action.step for action in session.world.actions]
    lines = {
        "The arrow keys steer the agent": True,
        "Home, End, PgUp, PgDn: diagonals": STEERING["home"] in steps,
        "H stays put": STEERING["h"] in steps,
        "Red ticks: the policy changes there": session.ticks.applies,
    }
    return [line for line, applies in lines.items() if applies]


def press(session: Session, key: str) -> None:
    """A button's key, or one that steers. Any other does nothing."""
    groups = [group for group in controls(session) if isinstance(group, Buttons)]
    acts = {button.key: button.act for group in groups for button in group.buttons}
    steps = [action.step for action in session.world.actions]
    with session.acting():
        if key in acts:
            acts[key]()
        elif STEERING.get(key) in steps:
            session.steer(steps.index(STEERING[key]))


def click(session: Session, state: int) -> None:
    session.selected = state
    with session.acting():
        session.editor.paint(state)


def drag(session: Session, state: int) -> None:
    """Go on from the last cell in a straight line, so that a quick stroke leaves no gaps."""
    shape = session.world.shape
    ends = np.array([divmod(session.selected, shape[1]), divmod(state, shape[1])])
    way = np.linspace(ends[0], ends[1], np.ptp(ends, axis=0).max() + 1)[1:].round().astype(int)
    session.selected = state
    with session.acting():
        for row, col in way.tolist():
            session.editor.paint(row * shape[1] + col, same_stroke=True)


def slide(session: Session, name: str, notch: float) -> None:
    _change(session, name, lambda setting: setting.at(notch))


def enter(session: Session, name: str, text: str) -> None:
    _change(session, name, lambda _: parameters.number(text))


def _change(session: Session, name: str, value_for: Callable[[Setting], float]) -> None:
    for setting in controls(session):
        if isinstance(setting, Setting) and setting.name == name:
            with session.acting(slid=name):
                setting.change(value_for(setting))
