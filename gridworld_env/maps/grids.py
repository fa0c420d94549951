"""Reading maps that are drawn as text or given as rows, and refusing those with two readings."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridworld_env import checks
from gridworld_env.cells import STANDARD, Cell
from gridworld_env.checks import WorldError, shown
from gridworld_env.files import Grid, is_number, read_grid
from gridworld_env.files.grids import PYTHON, are_labels, split_lines
from gridworld_env.maps.legend import GIVE_A_LEGEND, Legend, text_of

SIGNS = tuple("+-−–")
USE_REWARD_MAP = "If they are the rewards of the cells, use reward_map"


def read_text(text: str, legend: Legend) -> dict[str, Any]:
    """The `layout` and `legend` of a plain map's file."""
    # On a map that writes its floor as a symbol, a row of empty fields is a spreadsheet's padding.
    floor = "|".join(map(re.escape, filter(legend.is_floor, {*legend, "F", "f"})))
    padded = floor and re.search(rf'[,;\t\n][ "]*({floor})[ "]*[,;\t\n]', f"\n{text}\n")
    grid = read_grid(_bare(text), lambda cell: legend.is_cell(cell) if cell else not padded)
    return _read_cells(grid, legend, plain=True)


def read_rows(rows: object, legend: Legend, *, plain: bool = True) -> dict[str, Any]:
    """The `layout` and `legend` of strings, lists of cells or an array.

    `plain` is false for the map of a world file, whose numbers are always terminal cells.
    """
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
        grid = split_lines(lines, legend.is_cell, range(len(rows)))._replace(lines=())
        return _read_cells(grid, legend, plain or _ends_in_strays(grid, "\n".join(lines)))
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
            this, first = (shown(grid.separator.join(each)) for each in (row, rows[0]))
            raise WorldError(
                f"{grid.place(index, min(len(row), width))}: this row, {this}, has {len(row)} "
                f"cells and the first, {first}, has {width}; make all rows the same length"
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


def _bare(text: str) -> str:
    """The text without a Python list around its rows, or a first line that gives its size."""
    if text.count("[") == 1 and PYTHON.search(text):
        rows = [row for _, row in re.findall(r"""(['"])(.*?)\1""", text.partition("[")[2])]
        return "\n".join(rows) if rows and min(map(len, rows)) > 1 else text
    head, _, rest = text.partition("\n")
    if size := re.fullmatch(r"(\d{1,4})[ ,x](\d{1,4}) *", head):
        rows = rest.rstrip("\n").split("\n")
        confirmed = {len(rows), len(rows[0])} == set(map(int, size.groups()))
        if confirmed and len(re.split("[ ,]", rows[0])) != 2:  # with two columns, it could be a row
            return "\n" + rest
    return text


def _read_cells(grid: Grid, legend: Legend, plain: bool) -> dict[str, Any]:
    symbols, layout = index_cells(grid)
    # If the legend uses numbers as codes, then a terminal reward must be written with its sign.
    coded = plain and any(is_number(k) and not legend.is_floor(k) for k in legend)
    cells = {}
    for symbol in symbols:
        cell = legend.named(symbol, respelt=plain)
        may_be_reward = not isinstance(grid.rows[0], str) and (
            not coded or symbol.startswith(SIGNS)
        )
        if may_be_reward and not cell:
            try:
                cell = legend.numbered(symbol, grid.separator)
            except WorldError as error:
                raise grid.error_at(symbol, error) from None
        if cell:
            cells[symbol] = cell
    if unknown := [symbol for symbol in symbols if symbol not in cells]:
        advice = GIVE_A_LEGEND
        if grid.lines and set(unknown) <= set(grid.rows[0]):
            advice += ". If this line is a title, delete it or leave a blank line below it"
        raise grid.error_at(unknown[0], f"unknown symbol {shown(unknown[0])}; {advice}")
    if plain or _is_pasted(grid, set(symbols), legend):
        for symbol, problem, advice in _doubts(grid, cells, legend):
            raise grid.error_at(symbol, f"{problem}; {advice}")
    if plain and grid.separator and "" not in legend:
        _check_last_edges(grid)
    return legend.laid_out(cells.values(), layout)


def _check_last_edges(grid: Grid) -> None:
    """Raise an error if the last row or column is empty, since editors add such separators."""
    if not any(grid.rows[-1]):
        place, what = grid.place(len(grid.rows) - 1, 0), "the last line has only separators"
    elif not any(row[-1] for row in grid.rows):
        place, what = grid.place(0, len(grid.rows[0]) - 1), "every line ends with a separator"
    else:
        return
    raise WorldError(
        f"{place}: {what}, so the size of the map is ambiguous; delete the separators if they are "
        "left over, or else write . in every floor cell"
    )


def _is_pasted(grid: Grid, symbols: set[str], legend: Legend) -> bool:
    """Whether a world file's map is all 0s and 1s, or has its columns' numbers on top.

    Only these are checked for two readings. Any other must open as written, as it always has.
    """
    bits, head = (symbols - set(legend)) & {"0", "1"}, grid.rows[0]
    if symbols <= {*bits, "S", "G"}:
        return sum(row.count(bit) for row in grid.rows for bit in bits) > 2
    return "1" in bits and len(grid.rows) > 1 and _is_header(head) and head[-1] not in ("0", "1")


def _ends_in_strays(grid: Grid, text: str) -> bool:
    """Whether every row ends in a stray separator, on a map that writes its floor as a dot."""
    strays = all(row.count("") == 1 and not any(row[-1:]) for row in grid.rows)
    return strays and len(grid.rows) > 1 and bool(re.search(r"(?m)(^|[,;\t]) *\.[,;\t]", text))


def _is_header(row: Sequence[str]) -> bool:
    return len(row) > 2 and all(row[1:]) and are_labels(row)


def _doubts(grid: Grid, cells: dict[str, Cell], legend: Legend) -> Iterator[tuple[str, str, str]]:
    """The symbol, the problem and the fix, for each place where the map has two readings."""
    rows, numbers = grid.rows, [symbol for symbol in cells if not legend.named(symbol)]
    unsigned = {number for number in numbers if not number.startswith(SIGNS)}
    zeros = [number for number in numbers if number in unsigned and cells[number].reward == 0]
    if numbers and not any(cell.ordinary and not cell.start for cell in cells.values()):
        tally = Counter(chain.from_iterable(rows))
        if zeros or sum(tally[number] for number in numbers) > 2:  # two may be a goal and a pit
            problem = "a number is a terminal cell, so this grid of numbers has no floor"
            yield numbers[0], problem, f"if they are codes, {GIVE_A_LEGEND}. {USE_REWARD_MAP}"
    for edge in (rows[0], rows[-1], [row[0] for row in rows], [row[-1] for row in rows]):
        terminals = [cell for cell in edge if cell in unsigned]
        solid = len(terminals) == sum(map(bool, edge)) > 2
        if all(edge[1:-1]) and (solid or (len(terminals) > 1 and are_labels(edge))):
            advice = (
                f"delete them if they are labels, write +{terminals[0]} for a reward, "
                f"or {GIVE_A_LEGEND}"
            )
            yield terminals[0], "an edge of numbers may be labels or walls", advice
    if grid.lines and _is_header(rows[0]):
        advice = f"delete it if it is labels, or else write its cells as {' '.join(STANDARD)}"
        yield rows[0][0], "this row of codes counts up, like labels", advice
    if zeros:
        advice = 'write . or +0, or give legend="0=." (--legend) if it is floor'
        yield zeros[0], "0 may be floor or a terminal cell", advice
    if "" in cells and "" not in legend and any(map(legend.is_floor, cells)):
        problem = "an empty field among written floor may be a stray separator"
        yield "", problem, "delete it if so, or else write . there"
