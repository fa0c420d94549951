"""Maps drawn as text or given as rows, and what in them is too doubtful to read."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridworld_env import checks
from gridworld_env.cells import STANDARD
from gridworld_env.checks import WorldError, shown
from gridworld_env.maps.legend import (
    Legend,
    is_cell,
    laid_out,
    named,
    numbered,
    proposal,
    spelling,
    text_of,
)
from gridworld_env.maps.text import PYTHON, Grid, are_labels, plain_number, read_grid, split_lines


def read_text(text: str, legend: Legend) -> dict[str, Any]:
    """The `layout` and `legend` of a plain map's file."""
    # Where floor is written out, a row of empty fields is a spreadsheet's padding.
    floor = "|".join(map(re.escape, filter(partial(_is_floor, legend), {*legend, "F", "f"})))
    padded = floor and re.search(rf'[,;\t\n][ "]*({floor})[ "]*[,;\t\n]', f"\n{text}\n")
    grid = read_grid(_bare(text), lambda cell: is_cell(legend, cell) if cell else not padded)
    return _read_cells(grid, legend, plain=True)


def read_rows(rows: object, legend: Legend, *, plain: bool = True) -> dict[str, Any]:
    """The same, of strings, lists of cells or an array: `plain`, or the map of a world file."""
    if not isinstance(rows, Iterable) or isinstance(rows, Mapping) or not getattr(rows, "ndim", 1):
        raise WorldError(f"the world is {shown(rows)}; give a name, a file, rows or a World")
    if isinstance(rows, np.ndarray) and rows.ndim == 2 and rows.size and rows.dtype != object:
        checks.within_limit(*rows.shape)
        kinds, layout = np.unique(np.asarray(rows), return_inverse=True)  # each is spelt once
        spelt = np.array([text_of(kind).strip() for kind in kinds], object)
        return _read_cells(Grid(spelt[layout.reshape(rows.shape)].tolist()), legend, plain)
    rows = list(rows)
    if all(isinstance(row, str | bytes) for row in rows):
        lines = list(map(text_of, rows))
        grid = split_lines(lines, partial(is_cell, legend), range(len(rows)))._replace(lines=())
        return _read_cells(grid, legend, plain or _ends_in_strays(lines, grid.separator))
    for index, row in enumerate(rows):
        if not isinstance(row, str | list | tuple | np.ndarray) or not len(row):
            raise WorldError(f"row {index} is {shown(row)}; give a string or a list of cells")
        checks.within_limit(len(rows), len(row))
    grid = Grid([[text_of(cell).strip() for cell in row] for row in rows])
    return _read_cells(grid, legend, plain)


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
        layout = (np.cumsum(present, dtype=np.int32) - 1).take(codes)
    else:
        symbols = list(dict.fromkeys(chain.from_iterable(rows)))
        index_of = {symbol: index for index, symbol in enumerate(symbols)}
        layout = np.fromiter(map(index_of.__getitem__, chain.from_iterable(rows)), np.int32)
    return symbols, layout.reshape(len(rows), width)


def refusal(grid: Grid, symbol: str, problem: object) -> WorldError:
    """An error at the first place where the map has a symbol."""
    row = next(index for index, cells in enumerate(grid.rows) if symbol in cells)
    return WorldError(f"{grid.place(row, grid.rows[row].index(symbol))}: {problem}")


def _bare(text: str) -> str:
    """The rows in a Python list of strings, or below a racetrack's height and width."""
    if text.count("[") == 1 and PYTHON.search(text):
        rows = [row for _, row in re.findall(r"""(['"])(.*?)\1""", text.partition("[")[2])]
        return "\n".join(rows) if rows and min(map(len, rows)) > 1 else text
    head, _, rest = text.partition("\n")
    if size := re.fullmatch(r"(\d{1,4})[ ,x](\d{1,4}) *", head):
        rows = rest.rstrip("\n").split("\n")
        confirmed = {len(rows), len(rows[0])} == set(map(int, size.groups()))
        if confirmed and len(re.split("[ ,]", rows[0])) != 2:  # or the head could be a row
            return "\n" + rest
    return text


def _read_cells(grid: Grid, legend: Legend, plain: bool) -> dict[str, Any]:
    symbols, layout = index_cells(grid)
    # Where the legend makes codes of numbers, one that it lacks is no ending unless it is signed.
    coded = plain and any(plain_number(k, "", False) and not _is_floor(legend, k) for k in legend)
    cells = {}
    for symbol in symbols:
        cell = named(symbol, legend, respelt=plain)
        if not (cell or isinstance(grid.rows[0], str) or (coded and not _is_signed(symbol))):
            try:
                cell = numbered(symbol, legend, grid.separator)
            except WorldError as error:
                raise refusal(grid, symbol, error) from None
        if cell:
            cells[symbol] = cell
    if unknown := [symbol for symbol in symbols if symbol not in cells]:
        advice = f"use {' '.join(STANDARD)}, or {proposal(legend, unknown)}"
        if grid.lines and set(unknown) <= set(grid.rows[0]):
            advice += ". If this line is a title, delete it or leave a blank line below it"
        raise refusal(grid, unknown[0], f"unknown symbol {shown(unknown[0])}; {advice}")
    if plain or _is_pasted(grid.rows, set(symbols), legend):
        _refuse_doubtful(grid, cells, legend)
    return laid_out(cells.values(), layout, legend)


def _is_pasted(rows: Sequence[Sequence[str]], symbols: set[str], legend: Legend) -> bool:
    """Whether a world file's map is all 0s and 1s, or has its columns' numbers on top.

    Any other is read as written, and must stay so, since people have stored such files.
    """
    bits, head = (symbols - set(legend)) & {"0", "1"}, rows[0]
    if symbols <= {*bits, "S", "G"}:
        return sum(row.count(bit) for row in rows for bit in bits) > 2
    headed = "1" in bits and len(head) > 2 and all(head[1:]) and are_labels(head)
    return headed and len(rows) > 1 and head[-1] not in ("0", "1")


def _ends_in_strays(lines: list[str], separator: str) -> bool:
    """Whether each row's one empty field is its last, in a map whose floor is a bare dot."""
    rows = [line.strip().split(separator) for line in lines if separator and line.strip()]
    strays = len(rows) > 1 and all(row.count("") == 1 and not row[-1] for row in rows)
    return strays and any("." in map(str.lstrip, row) for row in rows)


def _refuse_doubtful(grid: Grid, cells: Legend, legend: Legend) -> None:
    """Numbers that may be codes, labels or each cell's reward, and fields that may be strays."""
    rows, numbers = grid.rows, [symbol for symbol in cells if not named(symbol, legend)]
    unsigned = {number for number in numbers if not _is_signed(number)}
    zeros = [number for number in numbers if number in unsigned and cells[number].reward == 0]
    if numbers and not any(cell.ordinary and not cell.start for cell in cells.values()):
        tally = Counter(chain.from_iterable(rows))
        if zeros or sum(tally[number] for number in numbers) > 2:
            if "#" not in cells and all(spelling(number).isdigit() for number in numbers):
                advice = proposal(legend, numbers)
            else:
                commonest = max(zeros or numbers, key=tally.__getitem__)
                advice = f"{proposal(legend, [commonest], '.')}, with its living reward"
            problem = "a number is an ending, so this grid of numbers has no floor"
            raise refusal(grid, numbers[0], f"{problem}; {advice}. Rewards may go to reward_map")
    for edge in (rows[0], rows[-1], [row[0] for row in rows], [row[-1] for row in rows]):
        endings = [cell for cell in edge if cell in unsigned]
        solid = len(endings) == sum(map(bool, edge)) > 2
        if all(edge[1:-1]) and (solid or (len(endings) > 1 and are_labels(edge))):
            problem, first = "an edge of numbers may be labels or walls", endings[0]
            advice = f"delete them, write +{first} for an ending, or {proposal(legend, endings)}"
            raise refusal(grid, first, f"{problem}; {advice}")
    if grid.lines and len(rows[0]) > 2 and are_labels(rows[0]) and all(rows[0][1:]):
        advice = f"delete it, or write its cells as {' '.join(STANDARD)}"
        raise refusal(grid, rows[0][0], f"this row of codes counts up, like labels; {advice}")
    if zeros:
        advice = f"write . or +0, or {proposal(legend, zeros)}"
        raise refusal(grid, zeros[0], f"0 may be floor or an ending; {advice}")
    if "" in cells and "" not in legend and any(_is_floor(legend, symbol) for symbol in cells):
        problem = "an empty field among written floor may be a stray separator"
        raise refusal(grid, "", f"{problem}; delete it, or write . there")


def _is_floor(legend: Legend, symbol: str) -> bool:
    """Whether a symbol is floor written out, where an empty field would do."""
    return bool(symbol.strip()) and named(symbol, legend) == legend["."]


def _is_signed(number: str) -> bool:
    return number.startswith(tuple("+-−–"))
