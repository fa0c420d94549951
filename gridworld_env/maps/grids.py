"""Maps drawn as text or given as rows: what each cell means, and what is too doubtful to read."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridworld_env import checks
from gridworld_env.cells import STANDARD, Cell
from gridworld_env.checks import WorldError, shown
from gridworld_env.maps.text import MINUS_SIGNS as MINUS_SIGNS
from gridworld_env.maps.text import Grid, are_labels, read_grid
from gridworld_env.maps.text import plain_number as plain_number
from gridworld_env.maps.text import split_lines as split_span

ALIASES = {"": ".", "F": ".", "H": "P"}
Legend = Mapping[str, Cell]


def read_text(text: str, legend: Legend = STANDARD) -> dict[str, Any]:
    """The `layout` and `legend` of a plain map's file."""
    # Where floor is written out, a row of empty fields is a spreadsheet's padding.
    padded = re.search(r'(?m)(^|[,;\t])[ "]*[.Ff][ "]*($|[,;\t])', text)
    grid = read_grid(text, lambda cell: is_cell(legend, cell) if cell else not padded)
    return _read_cells(grid, legend, plain=True)


def read_rows(rows: object, legend: Legend = STANDARD, *, plain: bool = True) -> dict[str, Any]:
    """The same, of strings, lists of cells or an array: `plain`, or the map of a world file."""
    if not isinstance(rows, Iterable) or isinstance(rows, Mapping) or not getattr(rows, "ndim", 1):
        raise WorldError(f"the world is {shown(rows)}; give a name, a file, rows or a World")
    rows = list(rows)
    if all(isinstance(row, str | bytes) for row in rows):
        grid = split_span(list(map(_text, rows)), partial(is_cell, legend), range(len(rows)))
        return _read_cells(grid._replace(lines=()), legend, plain)
    for index, row in enumerate(rows):
        if not isinstance(row, str | list | tuple | np.ndarray) or not len(row):
            raise WorldError(f"row {index} is {shown(row)}; give a string or a list of cells")
        checks.within_limit(len(rows), len(row))
    return _read_cells(Grid([[_text(cell).strip() for cell in row] for row in rows]), legend, plain)


def index_cells(grid: Grid) -> tuple[list[str], NDArray[Any]]:
    """The distinct symbols of a rectangular map, and its layout as indices into them."""
    rows, width = grid.rows, len(grid.rows[0])
    checks.within_limit(len(rows), width)
    for index, row in enumerate(rows):
        if len(row) != width or not width:
            raise WorldError(
                f"{grid.place(index, min(len(row), width))}: this row has {len(row)} cells and the "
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


def refusal(grid: Grid, symbol: str, problem: object) -> WorldError:
    """An error at the first place where the map has a symbol."""
    row = next(index for index, cells in enumerate(grid.rows) if symbol in cells)
    return WorldError(f"{grid.place(row, grid.rows[row].index(symbol))}: {problem}")


def _read_cells(grid: Grid, legend: Legend, plain: bool) -> dict[str, Any]:
    symbols, layout = index_cells(grid)
    cells, numbers = {}, []
    for symbol in symbols:
        try:
            cell = _named(symbol, legend)
            if not cell and not isinstance(grid.rows[0], str):
                cell = _ending(symbol, legend, grid.separator)
                numbers.append(symbol)
        except WorldError as error:
            raise refusal(grid, symbol, error) from None
        if not cell:
            advice = f"use {' '.join(legend)}, or numbers between separators, as in S . +1"
            if grid.lines and symbol in grid.rows[0]:
                advice += ". If this line is a title, leave a blank line below it"
            raise refusal(grid, symbol, f"unknown symbol {shown(symbol)}; {advice}")
        cells[symbol] = cell
    _refuse_doubtful(grid, cells, numbers, plain)
    defined = (cell for cell in legend.values() if cell != STANDARD.get(cell.symbol))
    kinds = {cell: index for index, cell in enumerate(dict.fromkeys([*cells.values(), *defined]))}
    renumber = np.array([kinds[cell] for cell in cells.values()], np.min_scalar_type(len(kinds)))
    return {"layout": renumber[layout], "legend": tuple(kinds)}


def _refuse_doubtful(grid: Grid, cells: Legend, numbers: Sequence[str], plain: bool) -> None:
    """Numbers that may be labels, floor or each cell's reward, and fields that may be strays."""
    rows, unsigned = grid.rows, [number for number in numbers if number[0] not in "+-−–"]
    floorless = not any(cell.ordinary and not cell.start for cell in cells.values())
    zeros = [number for number in unsigned if cells[number].reward == 0]
    # A saved world file signs every number, and may well have no floor.
    if floorless and (numbers if plain else unsigned):
        known = set(numbers)
        if zeros or sum(cell in known for cell in chain.from_iterable(rows)) > 2:
            problem = "a number is an ending, so this grid of numbers has no floor"
            raise refusal(grid, numbers[0], f"{problem}; write . for floor, and +0 for an ending")
    edges = (rows[0], rows[-1], [row[0] for row in rows], [row[-1] for row in rows])
    for edge in edges if plain else edges[:1]:
        if "1" in unsigned and len(set(edge) - {""}) > 1 and all(edge[1:-1]) and are_labels(edge):
            problem = "an edge of the map counts up, like labels"
            raise refusal(grid, "1", f"{problem}; delete them, or write +1 and +2 for endings")
    if plain and zeros:
        raise refusal(grid, zeros[0], "0 may be floor or an ending; write . or +0")
    if plain and "" in cells and cells.keys() & {".", "F", "f"}:
        problem = "an empty field among written floor may be a stray separator"
        raise refusal(grid, "", f"{problem}; delete it, or write . there")


def _named(symbol: str, legend: Legend) -> Cell | None:
    upper = symbol.upper()
    if symbol in legend or upper in STANDARD or upper in ALIASES:
        return legend.get(symbol) or legend.get(upper) or legend[ALIASES[upper]]
    return None


def _ending(symbol: str, legend: Legend, separator: str) -> Cell | None:
    if not (digits := plain_number(symbol, separator)):
        return None
    cell = Cell.terminal(float(digits))
    return legend.get(cell.symbol, cell)


def is_cell(legend: Legend, text: str) -> bool:
    return bool(_named(text, legend) or plain_number(text, "", whole=False))


def _text(cell: object) -> str:
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    return shown(cell) if isinstance(cell, list | tuple | dict) else str(cell)


def split_lines(lines: Sequence[str]) -> Grid:
    return split_span(lines, partial(is_cell, STANDARD), range(len(lines)))
