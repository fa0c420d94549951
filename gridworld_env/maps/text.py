"""Grids as people type, paste or export them: the one reader of maps and of answer sheets."""

import csv
import re
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

from gridworld_env import checks
from gridworld_env.checks import WorldError, shown

NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?", re.ASCII)
MINUS_SIGNS = str.maketrans("−–", "--")
MOST_TITLES = 100  # lines above the grid or below it, so that a book is refused quickly
TITLE_REACH = 200  # characters of a line in which a title will have shown a word
PYTHON = re.compile(r"(?m)^ *(\w+ *= *)?([\w.]+\()?\[")
IsCell = Callable[[str], bool]


class Grid(NamedTuple):
    rows: Sequence[Sequence[str]]  # each a string of one-character cells, or a list of cells
    separator: str = ""
    lines: Sequence[int] = ()  # of the rows in their file, from 0

    def place(self, row: int, col: int) -> str:
        line = f" (line {self.lines[row] + 1})" if self.lines else ""
        return f"row {row}, column {col}{line}"

    def refusal(self, symbol: str, problem: object) -> WorldError:
        """An error at the first place that has a symbol."""
        row = next(index for index, cells in enumerate(self.rows) if symbol in cells)
        return WorldError(f"{self.place(row, self.rows[row].index(symbol))}: {problem}")


def read_grid(text: str, is_cell: IsCell, shape: tuple[int, int] | None = None) -> Grid:
    """The grid in a file, without the titles above and below it: the lines that have a word.

    One that touches the grid may be a mistyped row, so it must be a phrase with no cell in it.
    A known `shape` removes that doubt, and lets labels and padding be left out too.
    """
    lines = _unwrapped(text, is_cell, bool(shape)).split("\n")
    padding = "".join(mark for mark in (" " if is_cell("") else ' ,;\t"') if not is_cell(mark))
    lines = [line if line.strip(padding) else "" for line in lines]
    filled = [at for at, line in enumerate(lines) if line] or [0]
    titled = partial(_has_word, is_cell=is_cell, letters=1 if shape else 3)  # a typo may have two
    top, end = (
        next((at for at in inward[:MOST_TITLES] if not titled(lines[at])), inward[0])
        for inward in (filled, filled[::-1])
    )
    grid = split_lines(lines, is_cell, range(top, end + 1), shape)
    rows = dict(zip(grid.lines, grid.rows, strict=True))
    if not shape or sum(map(len, grid.rows)) < shape[0] * shape[1]:
        for at, step in ((top, -1), (end, 1)):
            while 0 <= (at := at + step) < len(lines) and lines[at].strip():
                row = _split(lines[at].strip(" "), grid.separator)
                if len(row) == len(grid.rows[0]) and (is_cell("") or all(row)):
                    rows[at] = row
                elif not _is_phrase(lines[at].strip(), is_cell):
                    raise WorldError(
                        f"line {at + 1}: {shown(lines[at].strip())} may be a title or a mistyped "
                        "row; mend it, delete it, or leave a blank line between it and the grid"
                    )
    grid = Grid([rows[at] for at in sorted(rows)], grid.separator, sorted(rows))
    grid = _fitted(grid, *shape) if shape else grid
    return grid if len(lines) == text.count("\n") + 1 else grid._replace(lines=())


def split_lines(
    lines: Sequence[str], is_cell: IsCell, span: range, shape: tuple[int, int] | None = None
) -> Grid:
    """The rows in a span of lines. Unless the `shape` is known, a blank line inside is refused."""
    separator = _separator([lines[at] for at in span], is_cell)
    spaces_are_cells = is_cell(" ")
    if separator == " " and not shape:  # beside a run of walls, such as ###, a space is a cell
        pieces = set(chain.from_iterable(lines[at].split() for at in span))
        spaces_are_cells = any(p[2:] and len(set(p)) == 1 and not is_cell(p) for p in pieces)
        separator = "" if spaces_are_cells else separator
    if separator != "\t" and not spaces_are_cells:
        lines = [line.strip() for line in lines]
    kept = [at for at in span if lines[at].strip(" ") or (lines[at] and spaces_are_cells)]
    if not kept:
        raise WorldError("there is no map or table; write one, with a line for each row")
    if shape and not separator and len(kept) == shape[0] * shape[1]:
        separator = "\t"  # a cell to a line
    if not shape:
        widest = max((lines[at] for at in kept), key=len)
        checks.within_limit(len(kept), len(_split(widest, separator)))
        if gaps := set(range(kept[0], kept[-1])) - set(kept):
            raise WorldError(f"line {min(gaps) + 1} is blank, inside the grid; delete it")
    return Grid([_split(lines[at], separator) for at in kept], separator, kept)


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


def are_labels(cells: Sequence[str]) -> bool:
    """Whether the filled cells count up from 0 or 1, or down to it."""
    labels = list(filter(None, cells))
    counts = ([str(base + i) for i in range(len(labels))] for base in (0, 1))
    return bool(labels) and any(count in (labels, labels[::-1]) for count in counts)


def _has_word(line: str, is_cell: IsCell, letters: int) -> bool:
    """Whether so many different letters stand together, and are no cell or run of cells."""
    runs = re.findall(r"(?<![\d.])[^\W\d_]+", line[:TITLE_REACH])  # the e of 1e-05 is none
    words = (word for word in runs if len(set(word)) >= letters)
    return any(not is_cell(word) and not all(map(is_cell, set(word))) for word in words)


def _is_phrase(line: str, is_cell: IsCell) -> bool:
    leftovers = re.sub(r"[^\W\d_][^\W\d_A-Z]+|\d[\w.]*| ", "", line)  # all but words and numbers
    begins_well = line[0].isalpha() if " " in line else line[0].isupper() and not is_cell(line[0])
    return begins_well and not any(map(is_cell, leftovers))


def _unwrapped(text: str, is_cell: IsCell, shaped: bool) -> str:
    """Without Markdown's fences and bars, and with a line for each list that Python printed."""
    text = re.sub(r"```\w*$", "", text, flags=re.MULTILINE)
    if "|" in text and not is_cell("|"):
        marks = " |:+=" if shaped else " |:"  # on a map, a box may be walls
        text, ruled = re.subn(rf"(?m)^([ |]*\n)?(?=.*(---|===))[{marks}-]+$\n?", "", text)
        if ruled or shaped:
            text = re.sub(r"(?m)^ *\||\| *$", "", text).replace("|", ";")
    if "]" in text and not is_cell("[") and (shaped or PYTHON.search(text)):
        text = re.sub(r"\b(?:np|numpy)\.\w+\(([^][()]*)\)", r"\1", text).replace("'", '"')
        text = re.sub(r"(?<=\[)[^][]*(?=])", lambda row: " ".join(row[0].split()).rstrip(","), text)
        text = re.sub(r"][],)\s]*(\w+=[^][\n]*)?", "\n", text)
        text = re.sub(r"(\b\w+ *= *)?(\b(\w+\.)?\w+\()?\[", "", text)
    return text


def _separator(lines: Sequence[str], is_cell: IsCell) -> str:
    """The first present of tab, semicolon, comma and inner space; empty for none."""
    bare = [line.strip() for line in lines if line.strip()]
    # Tabs at the ends of lines are indentation, unless each line holds one cell at most.
    if any("\t" in line for line in (lines if all(map(is_cell, bare)) else bare)):
        return "\t"
    text = "".join(bare).replace("\xa0", " ")
    return next((mark for mark in ";, " if mark in text and not is_cell(mark)), "")


def _split(line: str, separator: str) -> Sequence[str]:
    if separator == " ":
        return [cell.strip('"') for cell in line.split()]
    if not separator:
        return line.removeprefix('"').removesuffix('"')
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error as error:
        raise WorldError(f"cannot split {shown(line)} into cells ({error}); retype it") from None
    return list(map(str.strip, cells))


def _fitted(grid: Grid, height: int, width: int) -> Grid:
    """Whatever is empty or a label, and lies beyond the shape, is left out."""
    spare = len(grid.rows) > height
    kept = {at: row for at, row in zip(grid.lines, grid.rows, strict=True) if any(row) or not spare}
    rows, lines = list(kept.values()), list(kept)
    if headed := len(rows) == height + 1 and are_labels(rows[0]):
        rows, lines = rows[1:], lines[1:]
    cells = list(chain.from_iterable(rows))
    if len(cells) == height * width and len(rows) in (1, len(cells)):
        return Grid([cells[at : at + width] for at in range(0, len(cells), width)], grid.separator)
    if len(rows) != height:
        raise WorldError(f"the table needs {height} rows and has {len(rows)}; keep only the table")
    wide = any(row[width:] if headed else any(row[width:]) for row in rows)
    if wide and are_labels([row[0] for row in rows]):
        rows = [row[1:] for row in rows]
    for index, row in enumerate(rows):
        if len(row) < width or any(row[width:]):
            raise WorldError(
                f"row {index} needs {width} cells and has {len(row)}; write one for each, "
                "with # for a wall, and semicolons between any with decimal commas"
            )
    return Grid([row[:width] for row in rows], grid.separator, lines)
