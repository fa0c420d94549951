"""Tables that people type for a world, a cell for each of its cells: values, or a policy."""

import re
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gridworld_env import World, WorldError
from gridworld_env.checks import shown
from gridworld_env.files import read_text
from gridworld_env.maps.grids import MINUS_SIGNS, plain_number, split_lines
from planners.models.mdp import Floats

MOVES = {
    mark: action
    for action, marks in enumerate(("← < l left 0", "↓ v d down 1", "→ > r right 2", "↑ ^ u up 3"))
    for mark in marks.split()
}
WRITE = "write one of ← ↓ → ↑, < v > ^, L D R U or 0 1 2 3"
UNSTATED = {"", "#", "-", ".", "x", "w", "wall", "nan", "none", "null"}


class Values(NamedTuple):
    numbers: Floats  # NaN where none is given
    places: Floats  # of decimals in each


def read_values(path: Path, world: World) -> Values:
    symbols = {cell.symbol.lower() for cell in world.legend if not world.holds(cell)}

    def parse(text: str, separator: str) -> tuple[float, float]:
        if digits := plain_number(text, separator, whole=False):
            return float(digits), -float(Decimal(digits).as_tuple().exponent)
        if text.translate(MINUS_SIGNS) in ("-inf", "-∞"):
            return -np.inf, 0
        if text in UNSTATED or text in symbols:
            return np.nan, 0
        raise WorldError(f"{shown(text)} is not a number; write one, or # for a wall")

    return Values(*np.array(_read(path, world, parse)).T)


def read_policy(path: Path, world: World) -> Floats:
    """(states, actions) probabilities. Several arrows in a cell share it equally."""

    def parse(text: str, _: str) -> list[bool]:
        marks = [text] if text in MOVES else list(text)
        actions = {MOVES[mark] for mark in marks} if set(marks) <= set(MOVES) else set()
        if not actions and text not in UNSTATED | {c.symbol.lower() for c in world.legend}:
            raise WorldError(f"{shown(text)} is no action; {WRITE}")
        return [action in actions for action in range(4)]

    chosen = np.array(_read(path, world, parse))
    missing = ~chosen.any(axis=1)
    if (wrong := missing & world.per_state(world.holds)).any():
        row, col = divmod(int(wrong.argmax()), world.shape[1])
        raise WorldError(f"{path}: row {row}, column {col} has no action; {WRITE}")
    chosen[missing, 0] = True
    shares: Floats = chosen / chosen.sum(axis=1, keepdims=True)
    return shares


def _read(path: Path, world: World, parse: Callable[[str, str], Any]) -> list[Any]:
    """Every cell, parsed, in state order."""
    cells, place = [], ""
    try:
        rows, separator = _rows(read_text(path), *world.shape)
        for index, row in enumerate(rows):
            for col, cell in enumerate(row):
                place = f"row {index}, column {col}: "
                cells.append(parse(cell, separator))
    except WorldError as error:
        raise WorldError(f"{path}: {place}{error}") from None
    return cells


def _rows(text: str, height: int, width: int) -> tuple[list[list[str]], str]:
    """The shape is known, so whatever is empty or a label, and beyond it, can be left out."""
    text = re.sub(r"(array\()?\[", "", re.sub(r"\][,)]?", "\n", text))  # as Python prints
    text = re.sub(r"(?m)^[ |:-]*---[ |:-]*$|^ *\||\| *$", "", text).replace("|", ";")  # Markdown
    lines = [line for line in text.split("\n") if line.strip(" ")]
    while len(lines) > height and _is_title(lines[0]):
        lines.pop(0)
    if not "".join(lines).strip():
        raise WorldError(f"it is empty; write {height} rows of {width} cells")
    split, separator, _ = split_lines(lines)
    rows = [[cell.strip().lower() for cell in row] for row in split]
    if width == 1 and not separator:
        rows = [["".join(row)] for row in rows]
    if len(rows) > height:
        rows = [row for row in rows if any(row)]
    if len(rows) == height + 1 and list(filter(None, rows[0])) == list(map(str, range(width))):
        rows = [row[1:] if len(row) > width else row for row in rows[1:]]
    if len(rows) == 1 and len(rows[0]) == height * width:
        rows = [rows[0][row * width : (row + 1) * width] for row in range(height)]
    if len(rows) != height:
        raise WorldError(
            f"it has {len(rows)} rows and the world has {height}; "
            "keep only the table, without labels"
        )
    for index, row in enumerate(rows):
        if len(row) < width or any(row[width:]):
            raise WorldError(
                f"row {index} has {len(row)} cells and the world has {width}; write one for each, "
                "with # for a wall, and semicolons between any with decimal commas"
            )
    return [row[:width] for row in rows], separator


def _is_title(line: str) -> bool:
    words = set(re.findall(r"[^\W\d_]{3,}", line.lower())) - UNSTATED - set(MOVES) - {"inf"}
    return any(set(word) - set("lrudvgpsfh") for word in words)
