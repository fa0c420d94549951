"""Rows of results as text, for a terminal, a spreadsheet or JSON."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridworld_env.checks import printable

MOST_ROWS = 100  # a few screens of a terminal
PIPE_WIDTH = 140  # characters, so that none of our tables is folded in a file
DECIMALS = 6  # as many as the solver's default tolerance proves
UNKNOWN = "?"  # a cell for a student to fill in

Rows = Iterator[Iterable[object]]  # of a CSV file


def nulled(table: Any) -> NDArray[Any]:
    """The table with None for each number that is not finite, since strict JSON has none."""
    finite = np.isfinite(table)
    return np.asarray(table) if finite.all() else np.where(finite, table, np.array(None))


def strict(facts: dict[str, Any]) -> dict[str, Any]:
    """The same for the numbers among these facts."""
    return facts | {key: nulled(v).item() for key, v in facts.items() if isinstance(v, float)}


def csv_cells(table: NDArray[Any], decimals: int | None) -> NDArray[Any]:
    """The cell for each number. Without `decimals`, no digit is lost."""
    cells = table.astype(object)
    if decimals is not None:
        cells = np.frompyfunc(f"{{:z.{decimals}f}}".format, 1, 1)(cells)
    cells[np.isnan(table)] = UNKNOWN
    return cells


def as_text(words: str) -> str:
    """A CSV cell that no spreadsheet takes for a formula, a number or a date."""
    text = printable(words)
    return text if re.match(r"[^\W\d]|[./#](?!\d)", text) else "'" + text


def tabulated(
    columns: Sequence[str],
    rows: Iterable[Sequence[object]],
    total: int = 0,
    decimals: int | None = None,
) -> str:
    """The rows under their headings.

    Args:
        columns: The headings.
        rows: A cell for each heading. Columns of floats are aligned on the right.
        total: How many rows there are. If it is given, only the first `MOST_ROWS` are shown.
        decimals: The decimal places of the floats.
    """
    from rich.console import Console
    from rich.table import Table

    kept = list(islice(rows, MOST_ROWS if total else None))
    places = DECIMALS if decimals is None else decimals
    table = Table(box=None, pad_edge=False)
    for title, *cells in zip(columns, *kept, strict=True):
        numeric = all(isinstance(cell, float) for cell in cells)
        table.add_column(title, justify="right" if numeric else "left", overflow="fold")
    for row in kept:
        table.add_row(
            *(f"{c:z.{places}f}" if isinstance(c, float) else printable(str(c)) for c in row)
        )
    width = None if sys.stdout.isatty() else PIPE_WIDTH
    console = Console(markup=False, emoji=False, highlight=False, width=width)
    with console.capture() as text:
        console.print(table)
    return text.get()[:-1] + (f"\n... and {total - MOST_ROWS:,} more" if total > MOST_ROWS else "")
