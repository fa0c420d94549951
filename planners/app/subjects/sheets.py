"""Reads answer sheets: the tables of numbers or actions that people type or print.

A sheet has a line for each entry if a header names its columns. A model's sheet always has one.
A grid world's sheet with no such header is laid out as the grid.
"""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cache, partial
from itertools import chain, compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridworld_env import World, files
from gridworld_env.checks import shown
from gridworld_env.files.columns import Headings
from gridworld_env.files.numbers import EITHER
from planners import MDP, progress
from planners.app.study.answers import ARROWS, SIGNED, as_shown
from planners.app.study.parameters import position
from planners.array_types import Floats, Ints
from planners.models.spelling import loosely, read_name

# What each column may be called, as `read_columns` takes it.
_INDEXED = r"(\*|\d+|k|π|pi)?(\((s|s,a)\))?"  # as in V*, V2, Vπ(s) and Q(s,a)
HEADINGS: Headings = {
    "state": "states?|s",
    "action": rf"(actions?|a|policy|greedy|π|pi){_INDEXED}",
    "value": rf"(values?|costs?|utility|v|u){_INDEXED}",
    "visits": "visits",
    "q": (rf"q(values?)?{_INDEXED}", "values?|costs?"),
}
# The columns that follow the state in each table, when it has a line for each entry.
COLUMNS = {"values": ("value",), "visits": ("visits",), "q": ("action", "q")}
COLUMNS |= dict.fromkeys(ARROWS, ("action",))
KEYS = {"row": "row", "col": "col(umn)?"}, {"state": "state"}  # the columns that name a grid's cell
TITLE = re.compile(r"(?im)^\W*state (values?|visits|actions?)\W*?$")  # though it reads as a header
Q_TITLE = re.compile(r"(?im)^\W*Q of ([a-z-]+)\W*$")
BLANK = re.compile(r"[-–—_#.?*█■]*|x+|wall|goal|pit|exit|terminal|nan|n/a|none|null", re.I)
MOST_PLACES = 17  # that a float has; a fraction counts as written to all of them

# Beside its name, arrow and number: the signs for each action, and its points of the compass.
WRITTEN = {
    "left": ("< <- l ⬅ ◀ ◄", "w west"),
    "down": ("v d ⬇ ▼", "s south"),
    "right": ("> -> r ➡ ▶ ►", "e east"),
    "up": ("^ u ⬆ ▲", "n north"),
    "down-left": ("dl ld down_left", "sw southwest south-west"),
    "down-right": ("dr rd down_right", "se southeast south-east"),
    "up-right": ("ur ru up_right", "ne northeast north-east"),
    "up-left": ("ul lu up_left", "nw northwest north-west"),
    "stay": ("o ·", "stay • o"),
}
# What may stand between tied actions. The variation selector is the last part of an emoji.
BETWEEN = " ,/+|&\N{VARIATION SELECTOR-16}"
_ARROWS = "←↓→↑↙↘↗↖•⬅⬇➡⬆◀▼▶▲◄►\N{VARIATION SELECTOR-16}"
# A < or > in front of a number is not taken for an arrow, since it may mean less or more.
WITH_ARROWS = re.compile(rf"([{_ARROWS}]*) *([-+−–.,/%\deE]*[\d%]) *\(?([{_ARROWS}<>^v]*)\)?")

Row = dict[str, str]  # a line's cells, by the names of their columns
Alphabet = dict[str, int]  # the action that each mark stands for


class Sheet(NamedTuple):
    """What an answer sheet says. A model's Q and policy have an entry for each of its rows.

    Attributes:
        table: Numbers, with NaN where none is given, or a mask of actions.
        places: The decimal places that each number was written with.
    """

    table: NDArray[Any]
    places: Ints | None = None


class Cells(NamedTuple):
    """The text of each entry of a table, in the order of the states, and where each stands."""

    texts: Sequence[str]
    place: Callable[[int], str]


def read_model_sheet(mdp: MDP, text: str, name: str) -> Sheet:
    """Read the table called `name`. It gives each state and action by name, in any order."""
    columns = "state", *COLUMNS[name]
    table = files.read_columns(text, {column: HEADINGS[column] for column in columns})
    states = _Names("state", map(mdp.state_name, range(mdp.n_states)))

    @cache
    def actions_of(state: int) -> _Names:
        offered = mdp.action_of(np.arange(*mdp.state_rows[state : state + 2])).tolist()
        return _Names("action", (mdp.action_name(state, action) for action in offered))

    def entry(row: Row) -> int | None:
        state = states.find(row["state"])
        if "action" not in columns:
            return state
        if not actions_of(state).matches(row["action"]) and BLANK.fullmatch(row["action"]):
            return None
        return int(mdp.state_rows[state]) + actions_of(state).find(row["action"])

    cells = _listed(table, columns[-1:], mdp.n_rows if "action" in columns else mdp.n_states, entry)
    if name in ARROWS:
        return Sheet(np.array([bool(text) for text in cells.texts]))
    numbers, places = _numbers(cells, files.decimal_mark(cells.texts, table.separator))
    return Sheet(as_shown(mdp.costs and name in SIGNED, numbers), places)


def read_grid_sheet(world: World, text: str, name: str) -> Sheet:
    """Read the table called `name`. Where no agent acts, a cell may hold any text."""
    text, column = TITLE.sub("", text), COLUMNS[name][0]
    if name == "q":
        cells = _q_cells(world, text)
    else:
        cells = _keyed(world, text, {column: HEADINGS[column]}) or _gridded(
            world, text, world.shape, _alphabets(world) if name in ARROWS else []
        )
    if name in ARROWS:
        return _actions(world, cells)
    texts = [_number_and_arrows(text)[0] for text in cells.texts]
    acting = world.per_state(world.holds).repeat(len(texts) // world.size)
    for at, text in enumerate(texts):
        if not files.is_number(text) and (not acting[at] or _is_blank(world, text)):
            texts[at] = ""
    shape = (world.size, -1) if name == "q" else (world.size,)
    numbers, places = _numbers(Cells(texts, cells.place), EITHER)
    return Sheet(numbers.reshape(shape), places.reshape(shape))


def layouts(world: World | None, name: str) -> str:
    """The layouts that are accepted for a table of this world, or of a model, in words."""
    if world is None:
        return f"a line for each entry under the header state,{','.join(COLUMNS[name])}"
    grid = "{} rows of {} cells".format(*world.shape)
    if name != "q":
        return f"{grid}, or a line for each cell under the header row,col,{COLUMNS[name][0]}"
    names = ",".join(action.name for action in world.actions)
    return (
        f"a line for each cell under the header row,col,{names}, a line for each state in order, "
        f"or {grid} for each action under a title such as Q of left"
    )


def _listed(
    table: files.Table, columns: Sequence[str], size: int, index: Callable[[Row], int | None]
) -> Cells:
    """These columns of a table. `index` says which of `size` places a line fills, if any."""
    texts, lines = np.full((size, len(columns)), "", object), np.zeros(size, int)
    for line, row in table.rows():
        entries = [row[column] for column in columns]
        try:
            at = index(row) if any(entries) else None  # else a remark, or an entry left out
        except ValueError as error:
            raise ValueError(f"line {line}: {error}") from None
        if at is None:
            continue
        if lines[at] and "action" in columns:  # tied actions may have a line each
            entries = [f"{texts[at, 0]}/{row['action']}"]
        elif lines[at]:
            raise ValueError(f"line {line}: line {lines[at]} gives the same entry; keep one")
        texts[at], lines[at] = entries, line
    return Cells(texts.ravel().tolist(), lambda at: f"line {lines[at // len(columns)]}")


def _numbers(cells: Cells, decimal: str | None) -> tuple[Floats, Ints]:
    """The numbers, with NaN for each blank, and their decimal places."""
    table, places = np.full(len(cells.texts), np.nan), np.zeros(len(cells.texts), int)
    for at, text in enumerate(cells.texts):
        progress.report("reading the sheet", at, len(table))
        if BLANK.fullmatch(text):
            continue
        try:
            table[at] = files.read_number(text, decimal)
        except ValueError as advice:
            raise ValueError(f"{cells.place(at)}: cannot read {shown(text)}; {advice}") from None
        written = files.decimal_places(text, decimal)
        places[at] = MOST_PLACES if written is None else written
    return table, places.clip(-MOST_PLACES, MOST_PLACES)


class _Names:
    """Finds a name as it is spelt, or else the only one that is the same number or word."""

    def __init__(self, noun: str, names: Iterable[Hashable]) -> None:
        self.noun, self.index = noun, {name: at for at, name in enumerate(names)}
        self.alike: dict[Hashable, list[int]] = {}
        for name, at in self.index.items():
            self.alike.setdefault(self._key(name), []).append(at)

    @staticmethod
    def _key(name: Hashable) -> Hashable:
        """A spreadsheet saves +1 as 1, and people change the case and the spaces of a word."""
        return files.read_number(str(name), EITHER) if files.is_number(str(name)) else loosely(name)

    def matches(self, text: str) -> list[int]:
        name = text and read_name(text)
        return [self.index[name]] if name in self.index else self.alike.get(self._key(name), [])

    def find(self, text: str) -> int:
        if len(found := self.matches(text)) == 1:
            return found[0]
        known = shown(list(self.index))
        raise ValueError(f"there is no {self.noun} {shown(text)}; the choices are {known}")


def _keyed(world: World, text: str, headings: Headings) -> Cells | None:
    """These columns of a table with a line for each of the world's cells, if the text is one."""
    for keys in KEYS:
        if table := _headed(text, {**keys, **headings}):
            return _listed(table, list(headings), world.size, partial(_state, world))
    return None


def _headed(text: str, headings: Headings) -> files.Table | None:
    """The table under a header with all these columns, if there is one."""
    has_all = files.count_columns(text, headings) == len(headings)
    return files.read_columns(text, headings, comments=False) if has_all else None


def _state(world: World, row: Row) -> int:
    """The state that a line names by its row and column, its number, or a pair in brackets."""
    keys = [row["row"], row["col"]] if "row" in row else [row["state"]]
    if keys[0].startswith("("):
        return world.state(position(keys[0]), "cell")
    if not all(re.fullmatch(r"[0-9]{1,9}([.,]0+)?", key) for key in keys):
        raise ValueError(f"{shown(', '.join(keys))} is not a cell; give whole numbers from 0")
    at = [int(files.read_number(key, EITHER)) for key in keys]
    return world.state(at if len(at) == 2 else divmod(at[0], world.shape[1]), "cell")


def _gridded(
    world: World, text: str, shape: tuple[int, int], alphabets: Sequence[Alphabet] = ()
) -> Cells:
    """The cells of a grid of this shape, row by row. They are numbers, or actions so spelt."""

    @cache
    def is_cell(cell: str) -> bool:
        is_number = files.is_number(_number_and_arrows(cell)[0])
        return is_number or _is_blank(world, cell) or any(_spelt(cell, each) for each in alphabets)

    grid = files.read_grid(text, is_cell, shape)
    return Cells(list(chain.from_iterable(grid.rows)), lambda at: grid.place(*divmod(at, shape[1])))


def _q_cells(world: World, text: str) -> Cells:
    """Q from a grid for each action, a line for each cell, or a line for each state in order."""
    names = order = [action.name for action in world.actions]
    _, *blocks = Q_TITLE.split(text)
    if blocks:
        order = [title.lower() for title in blocks[::2]]
        if sorted(order) != sorted(names):
            raise ValueError(f"it has Q of {', '.join(order)}; give {', '.join(names)}, once each")
        columns = [_gridded(world, grid, world.shape).texts for grid in blocks[1::2]]
    else:
        for alphabet in _alphabets(world):
            if cells := _keyed(world, text, _action_headings(names, alphabet)):
                return cells
            # With no column for the cell, a row of numbers is no header.
            words = {mark: action for mark, action in alphabet.items() if not mark.isdigit()}
            if table := _headed(text, _action_headings(names, words)):
                order = [column for column in table.columns if column in names]
                text = "\n" * table.header_line + text.split("\n", table.header_line)[-1]
                break
        texts = _gridded(world, text, (world.size, len(names))).texts
        columns = [texts[column :: len(names)] for column in range(len(names))]

    def place(at: int) -> str:
        state, action = divmod(at, len(names))
        return f"cell {divmod(state, world.shape[1])}, Q of {names[action]}"

    by_state = zip(*(columns[order.index(name)] for name in names), strict=True)
    return Cells(list(chain.from_iterable(by_state)), place)


def _action_headings(names: list[str], alphabet: Alphabet) -> Headings:
    """A pattern for the heading of each action's column, such as `left` or `Q(←)`."""
    marks: dict[str, list[str]] = {name: [] for name in names}
    for mark, action in alphabet.items():
        marks[names[action]].append(re.escape(re.sub("[-_]", "", mark)))
    return {name: rf"(q\(?)?({'|'.join(marks[name])})\)?" for name in names}


def _actions(world: World, cells: Cells) -> Sheet:
    """A mask of the actions in each cell, in the alphabet that can read the most cells."""
    texts = [_number_and_arrows(text)[1] for text in cells.texts]
    acting = world.per_state(world.holds)
    counts = Counter(compress(texts, acting))
    readings = [{text: _spelt(text, each) for text in counts} for each in _alphabets(world)]
    meanings = max(readings, key=lambda read: sum(counts[text] for text in counts if read[text]))
    chosen = np.zeros((world.size, len(world.actions)), bool)
    for state in np.flatnonzero(acting).tolist():
        if not (meanings[text := texts[state]] or _is_blank(world, text)):
            raise ValueError(
                f"{cells.place(state)}: {shown(text)} is not an action; write "
                f"{' '.join(action.arrow for action in world.actions)}, or throughout either "
                f"L D R U, N E S W or 0 to {len(world.actions) - 1}"
            )
        chosen[state, meanings[text]] = True
    return Sheet(chosen)


def _alphabets(world: World) -> list[Alphabet]:
    """The usual marks, and the compass. They do not mix, since S is both south and the start."""
    usual: Alphabet = {}
    compass: Alphabet = {}
    for number, action in enumerate(world.actions):
        signs, points = WRITTEN[action.name]
        usual |= dict.fromkeys([action.name, action.arrow, str(number), *signs.split()], number)
        compass |= dict.fromkeys(points.split(), number)
    return [usual, compass]


def _spelt(text: str, alphabet: Alphabet) -> list[int]:
    """The actions in a cell; none unless all of it can be read."""
    if not text.isdigit() and files.is_number(text):
        text = f"{files.read_number(text, EITHER):g}"  # NumPy saves 2 as 2.000e+00
    longest_first = map(re.escape, sorted(alphabet, key=len, reverse=True))
    marks = re.findall("|".join([*longest_first, f"[^{BETWEEN}]"]), text.lower())
    return [alphabet[mark] for mark in marks] if set(marks) <= set(alphabet) else []


def _number_and_arrows(text: str) -> tuple[str, str]:
    """The two parts of a cell such as `0.90→`. Any other cell stands for both."""
    if (parts := WITH_ARROWS.fullmatch(text)) and (arrows := parts[1] + parts[3]):
        return parts[2], arrows
    return text, text


def _is_blank(world: World, text: str) -> bool:
    """Whether a cell is left out, or shows only a symbol of the map."""
    symbols = (cell.symbol.upper() for cell in world.legend)
    return bool(BLANK.fullmatch(text)) or text.upper() in symbols
