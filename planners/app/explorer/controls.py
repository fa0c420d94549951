"""The buttons, keys and settings of the explorer. Every front end offers these same ones."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Literal, NamedTuple

import numpy as np

from gridworld_env import checks
from planners.app.explorer.editor import TOOLS
from planners.app.explorer.session import PLANNERS, VIEWS, Session
from planners.app.study import parameters
from planners.learners.registry import LEARNERS

ALGORITHMS = PLANNERS | {name: kind.title for name, kind in LEARNERS.items()}
_OWN_KEYS = dict(zip([*PLANNERS, "q_learning", "sarsa"], "onviql", strict=True))
_SPARE_KEYS = iter("56789bdjku")  # if these run out, a button goes by its name and has no key
MODE_KEYS = {mode: _OWN_KEYS.get(mode) or next(_SPARE_KEYS, mode) for mode in ALGORITHMS}
VIEW_KEYS = dict(zip(VIEWS, "1234", strict=True))
TOOL_KEYS = dict(zip(TOOLS, "cfwgps", strict=True))
NOTCHES = 1000  # along a slider; this is finer than its pixels, and gives round numbers for gamma
MOST_COUNT = 1000  # for an option such as Dyna's planning steps, or one step would take too long
# The keys that steer, in rows of three about the agent. Those in brackets are the keypad's.
PADS = "home up pageup left h right end down pagedown", "[7] [8] [9] [4] [5] [6] [1] [2] [3]"
STEERING = {
    key: step
    for pad in PADS
    for key, step in zip(pad.split(), product((-1, 0, 1), (-1, 0, 1)), strict=True)
}
HINTS = {"space": "Space", "ctrl+s": "Ctrl+S", ",": "[ , ]", ".": "[ . ]"}

# Where a control stands in a browser: above the grid, below it or beside it. The window has them
# all in its panel. A control that is of no use in the present mode is hidden, but its keys work.
Place = Literal["top", "player", "side", "hidden"]


class Button(NamedTuple):
    """`key` presses it from the keyboard, and is also its name in events."""

    label: str
    key: str
    act: Callable[[], object] = lambda: None
    lit: bool | None = None  # whether it is on, or None for a button that does not stay on

    @property
    def hint(self) -> str:
        """The key, as it is printed on the button."""
        return HINTS.get(self.key, self.key.upper() if len(self.key) == 1 else "")


class Buttons(NamedTuple):
    """A row of buttons, or a list that drops down. A title begins a new group of controls."""

    title: str
    buttons: Sequence[Button] = ()
    place: Place = "side"
    is_list: bool = False


class Setting(NamedTuple):
    """A number that can be typed, and slid if it has a span."""

    name: str
    label: str
    value: float
    change: Callable[[float], object]
    span: tuple[float, float] | None = None
    ticks: Sequence[float] | None = None  # where the optimal policy changes, if it sets the world
    place: Place = "side"

    @property
    def text(self) -> str:
        return f"{self.value:z.12g}"

    def notch(self, value: float) -> int:
        """The slider's position for a value."""
        low, high = self.span or (0, 1)
        return min(max(round((value - low) / (high - low) * NOTCHES), 0), NOTCHES)

    def at(self, notch: float) -> float:
        """The value at a position of the slider."""
        low, high = self.span or (0, 1)
        return round(low + (high - low) * min(max(notch / NOTCHES, 0), 1), 9)


def controls(session: Session) -> list[Buttons | Setting]:
    """All the controls as they are now, from top to bottom."""
    editor = session.editor
    modes = _choices(ALGORITHMS, MODE_KEYS, session.mode, session.set_mode)
    views = _choices(VIEWS, VIEW_KEYS, session.view, partial(setattr, session, "view"))
    back = Button("Back", ",", partial(session.advance, -1))
    player = [
        Button("Reset", "r", session.forget) if session.learning else back,
        Button("Play", "space", session.toggle_play, session.playing),
        Button("Next", ".", partial(session.advance, 1)),
        Button(f"×{session.speed}", "x", session.next_speed),
    ]
    return [
        Buttons("Algorithm", modes, "top", is_list=True),
        Buttons("", player, "hidden" if session.mode in ("optimal", "plan") else "player"),
        Buttons("Show", views, "top"),
        *(_learner(session) if session.learning else [_agent(session)]),
        Buttons("World"),
        *(_parameter(session, name) for name in parameters.NAMES),
        Buttons("Brush", _choices(TOOLS, TOOL_KEYS, editor.tool, editor.pick), is_list=True),
        _reward(session),
        Buttons("", [Button("Undo", "z", editor.undo), Button("Redo", "y", editor.redo)]),
    ]


def _agent(session: Session) -> Buttons:
    watch = Button("Watch it act", "a", session.toggle_watch, session.watching)
    remove = Button("Remove", "r", session.dismiss_agent)
    return Buttons("Agent", [watch, remove] if session.walk or session.watching else [watch])


def _choices(
    labels: Mapping[str, str], keys: Mapping[str, str], chosen: str, choose: Callable[[str], None]
) -> list[Button]:
    return [
        Button(label, keys[choice], partial(choose, choice), choice == chosen)
        for choice, label in labels.items()
    ]


def _parameter(session: Session, name: str) -> Setting:
    label, value = name.replace("_", " "), parameters.value_of(session.world, name)
    span = parameters.span(session.editor.original, name)
    bounds = () if name == "living_reward" else span

    def change(value: float) -> None:
        session.editor.slide(name, checks.number(value, label, *bounds))

    return Setting(name, label, value, change, span, session.ticks.found[name])


def _learner(session: Session) -> Iterator[Buttons | Setting]:
    """Its rates, and a control for each of its options that suits the option's type."""
    kind, options = LEARNERS[session.mode], session.options[session.mode]

    def set_rate(name: str, value: float) -> None:
        session.set_rate(name, checks.number(value, name, 0, 1))

    def set_number(name: str, value: float) -> None:
        if (checked := kind.options[name].check(value, name)) > MOST_COUNT:
            raise ValueError(f"{name} is {value}; the explorer takes at most {MOST_COUNT:,}")
        session.set_option(name, checked)

    skips = {"e": 1, "t": 10, "m": 100}
    buttons = [Button(f"+{n}", key, partial(session.skip, n)) for key, n in skips.items()]
    yield Buttons("Skip episodes", buttons)
    yield Buttons("Learner")
    # A learner of values has no epsilon of its own, but the policy that it is given has one.
    for name in session.rates.keys() if kind.predicts else kind.rates:
        yield Setting(name, name, session.rates[name], partial(set_rate, name), (0, 1))
    for name, value in options.items():
        label, default = name.replace("_", " "), kind.options[name].default
        if isinstance(default, bool):
            flip = partial(session.set_option, name, not value)
            yield Buttons("", [Button(label.capitalize(), f"option {name}", flip, value)])
        else:
            span = None if isinstance(default, int) else (0, 1)
            yield Setting(name, label, value, partial(set_number, name), span)


def _reward(session: Session) -> Setting:
    world, editor, selected = session.world, session.editor, session.selected
    cell = editor.terminal(selected)
    is_own = editor.edits_cell(selected)
    whose = divmod(selected, world.shape[1]) if is_own else f"new {cell.ending}s"
    place: Place = "side" if is_own or editor.tool in ("G", "P") else "hidden"
    change = partial(editor.set_reward, selected)
    return Setting("reward", f"reward of {whose}", world.reward_of(cell), change, place=place)


def advice(session: Session) -> list[str]:
    """Lines of help on what the buttons do not show."""
    steps = [action.step for action in session.world.actions]
    lines = {
        "The arrow keys steer the agent": True,
        "Home, End, PgUp, PgDn: diagonals": STEERING["home"] in steps,
        "H stays put": STEERING["h"] in steps,
        "At a tick, the policy changes": session.ticks.applies,
    }
    return [line for line, applies in lines.items() if applies]


def press(session: Session, key: str) -> None:
    """Press a button's key, or a key that steers. Any other key does nothing."""
    groups = [group for group in controls(session) if isinstance(group, Buttons)]
    acts = {button.key: button.act for group in groups for button in group.buttons}
    steps = [action.step for action in session.world.actions]
    with session.acting():
        if key in acts:
            acts[key]()
        elif STEERING.get(key) in steps:
            session.steer(steps.index(STEERING[key]))


def select(session: Session, state: int) -> None:
    """Show a cell's equation, whatever the tool."""
    session.selected, session.editor.brush_picked_last = state, False


def click(session: Session, state: int) -> None:
    """Select a cell, and apply the tool to it."""
    select(session, state)
    with session.acting():
        session.editor.paint(state)


def drag(session: Session, state: int) -> None:
    """Paint a straight line from the last cell, so that a quick stroke leaves no gaps."""
    shape = session.world.shape
    ends = np.array([divmod(session.selected, shape[1]), divmod(state, shape[1])])
    way = np.linspace(ends[0], ends[1], np.ptp(ends, axis=0).max() + 1)[1:].round().astype(int)
    select(session, state)
    with session.acting():
        for row, col in way.tolist():
            session.editor.paint(row * shape[1] + col, same_stroke=True)


def slide(session: Session, name: str, notch: float) -> None:
    """Move a setting's slider to a position from 0 to `NOTCHES`."""
    _change(session, name, lambda setting: setting.at(notch))


def enter(session: Session, name: str, text: str) -> None:
    """Give a setting the number that was typed."""

    def typed(_: Setting) -> float:
        value = parameters.number(text)
        # A whole number stays whole: a count needs that, and a message then says 20 and not 20.0.
        return int(value) if value.is_integer() and abs(value) < 1e15 else value

    _change(session, name, typed)


def _change(session: Session, name: str, value_for: Callable[[Setting], float]) -> None:
    for setting in controls(session):
        if isinstance(setting, Setting) and setting.name == name:
            with session.acting(slid=name):
                setting.change(value_for(setting))
