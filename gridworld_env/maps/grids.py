"""Maps drawn as text: a character a cell, or cells with separators, as a spreadsheet saves them."""

import csv
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridworld_env import checks
from gridworld_env.cells import STANDARD, Cell
from gridworld_env.checks import WorldError, shown

ALIASES = {"": ".", "F": ".", "H": "P"}
NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
MINUS_SIGNS = str.maketrans("−–", "--")
Rows = Sequence[Sequence[str]]  # a row is a string of one-character cells, or a list of cells


def read_rows(rows: object, legend: Mapping[str, Cell] = STANDARD) -> dict[str, Any]:
    """The `layout` and `legend` of rows given in code: strings, lists of cells or an array."""
    if not isinstance(rows, Iterable) or isinstance(rows, Mapping) or not getattr(rows, "ndim", 1):
        raise WorldError(f"the world is {shown(rows)}; give a name, a file, rows or a World")
    rows = list(rows)
    if all(isinstance(row, str | bytes) for row in rows):
        return read_lines([_text(row) for row in rows], legend)
    for index, row in enumerate(rows):
        if not isinstance(row, str | list | tuple | np.ndarray):
            raise WorldError(f"row {index} is {shown(row)}; give a string or a list of cells")
        checks.within_limit(len(rows), len(row))
    return _read_cells([[_text(cell) for cell in row] for row in rows], legend)


def read_lines(
    lines: Sequence[str], legend: Mapping[str, Cell] = STANDARD, *, titled: bool = False
) -> dict[str, Any]:
    """The `layout` and `legend` of lines of text. In a `titled` file a title may come first."""
    rows, separator, first_line = split_lines(lines, legend, titled)
    return _read_cells(rows, legend, separator, first_line if titled else None)


def split_lines(
    lines: Sequence[str], legend: Mapping[str, Cell] = STANDARD, titled: bool = False
) -> tuple[Rows, str, int]:
    """The rows of cells, the separator between cells, and the number of the first row's line."""
    top = 0
    while titled and top < len(lines) - 1 and (_is_prose(lines[top]) or _is_blank(lines[top])):
        top += 1
    separator = _separator(lines[top:], legend)
    filled = [
        i for i in range(top, len(lines)) if lines[i].strip() or separator == "\t" in lines[i]
    ]
    if not filled:
        titles = [line for line in lines[:top] if line.strip()]
        found = f", only {shown(titles[0])}" if titles else ""
        raise WorldError(f"there is no map{found}; draw one in rows, such as S.G")
    first, last = filled[0], filled[-1]
    checks.within_limit(len(filled), _width_at_least(lines[first : last + 1], separator))
    if len(filled) <= last - first:
        gap = min(set(range(first, last)) - set(filled))
        raise WorldError(
            f"row {gap - first} (line {gap + 1}) is blank, inside the map; delete it, "
            "along with any title above it or notes below it"
        )
    rows = [_split(line, separator) for line in lines[first : last + 1]]
    for index in range(top):
        if lines[index].strip():
            _check_title(lines[index], index + 1, rows, separator)
    return rows, separator, first + 1


def plain_number(text: str, separator: str, whole: bool = True) -> str | None:
    """A number as people type it, in the form that `float` reads; None for anything else.

    Where `whole` numbers are likely, one that may have a mark for thousands is refused.
    """
    digits = text.translate(MINUS_SIGNS)
    if not NUMBER.fullmatch(digits):
        return None
    marks = ".," if separator == ";" else ","
    if whole and re.fullmatch(rf"[+-]?[1-9]\d{{0,2}}[{marks}]\d{{3}}", digits):
        raise WorldError(
            f"{shown(text)} could be thousands or a decimal; "
            "drop the mark for thousands, or add a 0 for a decimal"
        )
    return digits.replace(",", ".")


def index_cells(rows: Rows, place: Callable[[int, int], str]) -> tuple[list[str], NDArray[Any]]:
    """The distinct symbols of a rectangular map, and its layout as indices into them."""
    width = len(rows[0])
    checks.within_limit(len(rows), width)
    for index, row in enumerate(rows):
        if len(row) != width:
            raise WorldError(
                f"{place(index, min(len(row), width))}: this row has {len(row)} cells and the "
                f"first has {width}; make all rows the same length"
            )
    if isinstance(rows[0], str):
        text = "".join(map(str, rows)).encode("utf-32-le", "surrogatepass")
        codes = np.frombuffer(text, np.uint32)
        present = np.bincount(codes) > 0
        symbols = [chr(code) for code in np.flatnonzero(present)]
        layout = (np.cumsum(present, dtype=np.int32) - 1)[codes]
    else:
        symbols = list(dict.fromkeys(chain.from_iterable(rows)))
        index_of = {symbol: index for index, symbol in enumerate(symbols)}
        layout = np.fromiter(map(index_of.__getitem__, chain.from_iterable(rows)), np.int32)
    return symbols, layout.reshape(len(rows), width)


def placer(first_line: int | None) -> Callable[[int, int], str]:
    """Names a cell in the map's own coordinates, with its line where it stands in a file."""
    if first_line is None:
        return lambda row, col: f"row {row}, column {col}"
    return lambda row, col: f"row {row}, column {col} (line {first_line + row})"


def _read_cells(
    rows: Rows, legend: Mapping[str, Cell], separator: str = "", first_line: int | None = None
) -> dict[str, Any]:
    if not rows or not rows[0]:
        raise WorldError("the first row is empty; draw the map in rows, such as S.G")
    place = placer(first_line)
    numbers = not isinstance(rows[0], str)

    def meaning(symbol: str, row: int, col: int) -> Cell:
        try:
            return _meaning(symbol.strip(), legend, numbers, separator)
        except WorldError as error:
            raise WorldError(f"{place(row, col)}: {error}{_title_hint(rows, row)}") from None

    _refuse_occupancy_grid(rows, legend)
    for col, symbol in enumerate(rows[0]):  # a title is a likelier cause than ragged rows
        meaning(symbol, 0, col)
    symbols, layout = index_cells(rows, place)
    if numbers and len(rows[0]) > 2 and len(rows) > 1:
        _refuse_labels(rows, legend, place)
    if "" in symbols and "." in symbols and len(rows) > 1:
        empty = layout == symbols.index("")
        if empty[:, -1].all() and not empty[:, :-1].any():
            raise WorldError(
                f"{place(0, len(rows[0]) - 1)}: every row ends in a separator, which may be "
                "a stray or a column of floor; delete it, or put . after it"
            )
    cells = []
    for index, symbol in enumerate(symbols):
        try:
            cells.append(_meaning(symbol.strip(), legend, numbers, separator))
        except WorldError:
            meaning(symbol, *divmod(int((layout == index).argmax()), layout.shape[1]))
    defined = (cell for cell in legend.values() if cell != STANDARD.get(cell.symbol))
    kinds = {cell: index for index, cell in enumerate(dict.fromkeys([*cells, *defined]))}
    renumber = np.array([kinds[cell] for cell in cells], np.min_scalar_type(len(kinds)))
    return {"layout": renumber[layout], "legend": tuple(kinds)}


def _standard_spelling(symbol: str) -> str:
    return ALIASES.get(symbol.upper(), symbol.upper())


def _meaning(symbol: str, legend: Mapping[str, Cell], numbers: bool, separator: str) -> Cell:
    standard = _standard_spelling(symbol)
    if symbol in legend or standard in STANDARD:
        return legend.get(symbol) or legend.get(symbol.upper()) or legend[standard]
    if numbers and (digits := plain_number(symbol, separator)):
        cell = Cell.terminal(float(digits))
        return legend.get(cell.symbol, cell)
    others = "a number" if numbers else "numbers between separators, as in S . +1"
    raise WorldError(f"unknown symbol {shown(symbol)}; use {' '.join(legend)} or {others}")


def _text(cell: object) -> str:
    return cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)


def _separator(lines: Sequence[str], legend: Mapping[str, Cell]) -> str:
    """The first present of tab, semicolon, comma and inner space; empty for none."""
    bare = [line.strip() for line in lines]
    if any("\t" in line for line in lines):
        # Tabs at the ends of lines are indentation, unless each line holds one cell at most.
        lone = (len(line) < 2 or line in legend or NUMBER.fullmatch(line) for line in bare)
        if any("\t" in line for line in bare) or all(lone):
            return "\t"
    text = "".join(bare).replace("\xa0", " ")
    return next((mark for mark in ";, " if mark in text), "")


def _split(line: str, separator: str) -> Sequence[str]:
    if separator == " ":
        return [cell.strip('"') for cell in line.split()]
    if not separator:
        return line.strip().removeprefix('"').removesuffix('"')
    try:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise WorldError(f"cannot split {shown(line)} into cells ({error}); retype it") from None


def _width_at_least(lines: Sequence[str], separator: str) -> int:
    """The widest row's cells, counted before any is split off and kept."""
    widest = max(lines, key=lambda line: line.count(separator) if separator else len(line.strip()))
    return len(_split(widest, separator))


def _is_blank(line: str) -> bool:
    return not line.strip() and "\t" not in line


def _is_prose(line: str) -> bool:
    """Whether a line is mostly words. One that starts with # is a row with a wall."""
    visible = [char for char in line[:200].upper() if char.isalnum() or char in ".#"]
    foreign = [char for char in visible if char.isalpha() and char not in "SGPFH"]
    return len(set(foreign)) >= 3 and 3 * len(foreign) > len(visible) and visible[0] != "#"


def _may_be_row(line: str, rows: Rows, separator: str) -> bool:
    """Whether a line of words could be a row of this map with a note typed into it."""
    cells = [cell.strip() for cell in _split(line, separator)]
    fits = len(cells) == len(rows[0])
    if not separator:
        return bool(re.search(r"^S?\.|[.#]{2}", line.strip(), re.I)) or (fits and "" not in cells)
    if any(_standard_spelling(cell) in STANDARD for cell in cells if cell):
        return True
    # A spreadsheet pads its title with empty fields, which may also be this map's floor.
    padded = " " in cells[0] and not any(cells[1:])
    return fits and (not padded or any("" in row for row in rows))


def _check_title(line: str, number: int, rows: Rows, separator: str) -> None:
    if _may_be_row(line, rows, separator):
        raise WorldError(
            f"line {number}: {shown(line.strip())} may be a title or a mistyped row; "
            f"delete it, or write its cells as {' '.join(STANDARD)}"
        )
    if not "".join(rows[0]).strip():
        raise WorldError(
            f"line {number}: the empty row below the title {shown(line.strip())} may be a gap "
            "or a row of floor; delete the title, and the row too if it is a gap"
        )


def _title_hint(rows: Rows, row: int) -> str:
    if "".join(rows[row]).startswith("#") and _is_prose("".join(rows[row]).lstrip("#")):
        return ". A row that starts with # is a wall, not a comment"
    return ". This line may be a title: if so, delete it" if row == 0 and len(rows) > 1 else ""


def _refuse_occupancy_grid(rows: Rows, legend: Mapping[str, Cell]) -> None:
    """Bare 0s and 1s with no floor between them are walls and floor, not terminals."""
    bits = 0
    for symbol in map(str.strip, chain.from_iterable(rows)):
        if symbol in ("0", "1", "0.0", "1.0") and symbol not in legend:
            bits += 1
        elif symbol.upper() not in ("S", "G"):
            return
    if bits > 2 or bits == sum(map(len, rows)):
        raise WorldError(
            "row 0, column 0: the map is a grid of 0 and 1, which would all be terminals; "
            "write . for floor and # for a wall, or +0 and +1 if you mean terminals"
        )


def _refuse_labels(
    rows: Rows, legend: Mapping[str, Cell], place: Callable[[int, int], str]
) -> None:
    """A data frame saves its column numbers as a first row, which would read as terminals."""
    top = [cell.strip() for cell in rows[0]]
    labels = top if top[0] else top[1:]
    counts = ([str(i + base) for i in range(len(labels))] for base in (0, 1))
    if labels in counts and "1" not in legend:
        raise WorldError(
            f"{place(0, 0)}: this row counts {', '.join(labels[:3])}, like column labels; "
            "delete the labels, or write +1, +2 and so on if you mean terminals"
        )
