"""Grids of cells with no header, as people type, paste or export them: maps and answer sheets."""

import re
from collections.abc import Callable, Sequence
from itertools import chain
from typing import NamedTuple

from gridworld_env import checks
from gridworld_env.checks import WorldError, shown
from gridworld_env.files.separators import check_not_latex, separators_in, split_line

Shape = tuple[int, int]
MOST_TITLES = 100  # lines above the grid or below it, so that a whole book is refused quickly
TITLE_REACH = 200  # characters at the start of a line that are searched for a word
IsCell = Callable[[str], bool]
PYTHON = re.compile(r"(?m)^ *(\w+ *= *)?([\w.]+\()?\[")  # such as `grid = np.array([`


class Grid(NamedTuple):
    """Rows of cells, as text.

    Attributes:
        rows: Each is a list of cells, or a string of one-character cells.
        separator: What stood between the cells; empty if each character is a cell.
        lines: The line of each row in its file, from 0; empty if they are not known.
    """

    rows: Sequence[Sequence[str]]
    separator: str = ""
    lines: Sequence[int] = ()

    def place(self, row: int, col: int) -> str:
        """A cell's position, as a message gives it."""
        line = f" (line {self.lines[row] + 1})" if self.lines else ""
        return f"row {row}, column {col}{line}"

    def error_at(self, symbol: str, problem: object) -> WorldError:
        """An error that names the first cell with this symbol."""
        row = next(index for index, cells in enumerate(self.rows) if symbol in cells)
        return WorldError(f"{self.place(row, self.rows[row].index(symbol))}: {problem}")


def read_grid(text: str, is_cell: IsCell, shape: Shape | None = None) -> Grid:
    """Read the grid in a file, without the titles above it and the remarks below it.

    A title is a line with a word in it. One that touches the grid could be a mistyped row, so
    it must also be a phrase with no cell in it, and must not be as wide as the grid.

    Args:
        text: The whole file.
        is_cell: Whether a text can be a cell. If it is true of the empty text, then a line of
            separators alone is a row.
        shape: The rows and columns that the grid must have, if they are known. Row and column
            numbers and empty lines are then left out, and the cells may be one flat list.

    Raises:
        WorldError: If there is no grid, or more than one, or it does not have that shape.
    """
    if not is_cell("\\"):
        check_not_latex(text)
    bare = re.sub(r"(?m)```\w*$|\Asep=.$", "", text)  # Markdown's fences, and a hint for Excel
    if "|" in bare and not is_cell("|"):
        bare = without_markdown(bare, is_table=bool(shape))
    if "]" in bare and not is_cell("[") and (shape or PYTHON.search(bare)):
        bare = without_brackets(bare)
    padding = "".join(mark for mark in (" " if is_cell("") else ' ,;\t"') if not is_cell(mark))
    lines = [line if line.strip(padding) else "" for line in bare.split("\n")]

    # Where no shape would show a lost row, two unknown letters count as a typo and not as a word.
    span = span_of_grid(lines, is_cell, letters=1 if shape else 3)
    grid = split_lines(lines, is_cell, span, shape)
    if not shape or sum(map(len, grid.rows)) < shape[0] * shape[1]:
        grid = _with_touching_rows(grid, lines, span, is_cell)
    grid = _fitted(grid, *shape) if shape else grid
    return grid if len(lines) == text.count("\n") + 1 else grid._replace(lines=())


def split_lines(
    lines: Sequence[str], is_cell: IsCell, span: range, shape: Shape | None = None
) -> Grid:
    """Split a span of lines, all of which are rows, into cells. See `read_grid`."""
    separator = _separator([lines[at] for at in span], is_cell)
    spaces_are_cells = is_cell(" ")
    if separator == " " and not shape:  # beside a run of walls, such as ###, a space is a cell
        pieces = set(chain.from_iterable(lines[at].split() for at in span))
        spaces_are_cells = any(p[2:] and len(set(p)) == 1 and not is_cell(p) for p in pieces)
        separator = "" if spaces_are_cells else separator
    indented = lines
    if separator != "\t" and not spaces_are_cells:
        lines = [line.strip() for line in lines]
    kept = [at for at in span if lines[at].strip(" ") or (lines[at] and spaces_are_cells)]
    if not kept:
        raise WorldError("there is no map or table; write one, with a line for each row")
    if not shape:
        widest = max((lines[at] for at in kept), key=len)
        checks.within_limit(len(kept), len(_split(widest, separator)))
        if gaps := set(range(kept[0], kept[-1])) - set(kept):
            raise WorldError(
                f"line {min(gaps) + 1} is blank, with rows above and below it; "
                "keep one map in each file, with no blank line inside it"
            )
    elif separator == " " and (rows := _aligned([indented[at] for at in kept], shape[1])):
        return Grid(rows, separator, kept)
    elif not separator and len(kept) == shape[0] * shape[1]:
        separator = "\t"  # each line is one cell
    return Grid([_split(lines[at], separator) for at in kept], separator, kept)


def _separator(lines: Sequence[str], is_cell: IsCell) -> str:
    """The first separator that stands inside the lines and is not a cell; empty if none does."""
    bare = [line.strip() for line in lines if line.strip()]
    # Tabs at the ends of lines are indentation, unless each line holds one cell at most.
    if any("\t" in line for line in (lines if all(map(is_cell, bare)) else bare)):
        return "\t"
    marks = separators_in("".join(bare).replace("\xa0", " "))
    # Any bars that were separators have become semicolons in `without_markdown`.
    return next((mark for mark in marks if mark != "|" and not is_cell(mark)), "")


def _split(line: str, separator: str) -> Sequence[str]:
    if separator == " ":
        return [cell.strip('"') for cell in line.split()]
    return split_line(line, separator) if separator else line.removeprefix('"').removesuffix('"')


def _aligned(lines: list[str], columns: int) -> list[list[str]] | None:
    """The cells of lines in aligned columns, if a gap before some cell shows one left blank."""
    if {len(line.split()) for line in lines} in ({columns}, {columns + 1}):  # perhaps with labels
        return None
    width = max(map(len, lines))
    characters = zip(*(line.ljust(width) for line in lines), strict=True)
    ink = "".join(" " if "".join(column).isspace() else "x" for column in characters)
    spans = [slice(*run.span()) for run in re.finditer("x+", ink)]
    rows = [[line[span].strip() for span in spans] for line in lines]
    has_gap = any("" in row[: len(line.split())] for row, line in zip(rows, lines, strict=True))
    return rows if has_gap and not any(" " in cell for row in rows for cell in row) else None


def _with_touching_rows(grid: Grid, lines: Sequence[str], span: range, is_cell: IsCell) -> Grid:
    """Add the lines that touch the grid and are as wide as it, although they have a word."""
    rows = dict(zip(grid.lines, grid.rows, strict=True))
    for at, step in ((span[0], -1), (span[-1], 1)):
        while 0 <= (at := at + step) < len(lines) and (line := lines[at].strip()):
            row = _split(lines[at].strip(" "), grid.separator)
            if len(row) == len(grid.rows[0]) and (is_cell("") or all(row)):
                rows[at] = row
            elif not is_phrase(line, is_cell):
                raise WorldError(
                    f"line {at + 1}: {shown(line)} may be a title or a mistyped row; "
                    "fix it if it is a row, or leave a blank line between a title and the grid"
                )
    return Grid([rows[at] for at in sorted(rows)], grid.separator, sorted(rows))


def _fitted(grid: Grid, height: int, width: int) -> Grid:
    """The grid in the given shape, without the labels and the empty cells that lie outside it."""
    spare = len(grid.rows) > height
    kept = {at: row for at, row in zip(grid.lines, grid.rows, strict=True) if any(row) or not spare}
    rows, lines = list(kept.values()), list(kept)
    if headed := len(rows) == height + 1 and are_labels(rows[0]):
        rows, lines = rows[1:], lines[1:]
    cells = list(chain.from_iterable(rows))
    if len(cells) == height * width and len(rows) in (1, len(cells)):
        return Grid([cells[at : at + width] for at in range(0, len(cells), width)], grid.separator)
    if len(rows) != height:
        several = ", as if it were several tables" if len(rows) >= 2 * height else ""
        raise WorldError(
            f"the table needs {height} rows and has {len(rows)}{several}; "
            "keep one table in each file, with a line for each row"
        )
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


def span_of_grid(lines: Sequence[str], is_cell: IsCell, letters: int) -> range:
    """From the first to the last line that has no word. The lines outside are titles.

    Args:
        lines: The lines of a file.
        is_cell: Whether a text can be a cell of the grid.
        letters: How many different letters make a word.
    """

    def first_row(order: list[int]) -> int:
        rows = (at for at in order[:MOST_TITLES] if not _has_word(lines[at], is_cell, letters))
        return next(rows, order[0])

    filled = [at for at, line in enumerate(lines) if line] or [0]
    return range(first_row(filled), first_row(filled[::-1]) + 1)


def is_phrase(line: str, is_cell: IsCell) -> bool:
    """Whether a line begins with a word, and has no cell outside its words and numbers."""
    leftovers = re.sub(r"[^\W\d_][^\W\d_A-Z]+|\d[\w.]*| ", "", line)
    begins_well = line[0].isalpha() if " " in line else line[0].isupper() and not is_cell(line[0])
    return begins_well and not any(map(is_cell, leftovers))


def are_labels(cells: Sequence[str]) -> bool:
    """Whether the filled cells count up from 0 or 1, or down to it."""
    labels = list(filter(None, cells))
    counts = ([str(base + i) for i in range(len(labels))] for base in (0, 1))
    return bool(labels) and any(count in (labels, labels[::-1]) for count in counts)


def _has_word(line: str, is_cell: IsCell, letters: int) -> bool:
    """Whether so many different letters stand together, and are neither a cell nor cells."""
    runs = re.findall(r"(?<![\d.])[^\W\d_]+", line[:TITLE_REACH])  # not the e of 1e-05
    words = (word for word in runs if len(set(word)) >= letters)
    return any(not is_cell(word) and not all(map(is_cell, set(word))) for word in words)


def without_markdown(text: str, is_table: bool) -> str:
    """The text without rules, and with semicolons in place of the bars between cells.

    Args:
        text: A text that has bars.
        is_table: Whether bars and boxes are known not to be cells. On a map they may be walls,
            so there the bars are separators only if a Markdown rule shows it.
    """
    marks = " |:+=" if is_table else " |:"
    text, rules = re.subn(rf"(?m)^([ |]*\n)?(?=.*(---|===))[{marks}-]+$\n?", "", text)
    if rules or is_table:
        return re.sub(r"(?m)^ *\||\| *$", "", text).replace("|", ";")
    return text


def without_brackets(text: str) -> str:
    """A line for each innermost list that Python, NumPy or PyTorch printed, and nothing else."""
    text = re.sub(r"\b(?:np|numpy)\.\w+\(([^][()]*)\)", r"\1", text)  # np.float64(1.0) is 1.0
    text = text.replace("'", '"')
    # NumPy wraps a long row over several lines.
    text = re.sub(r"(?<=\[)[^][]*(?=])", lambda row: " ".join(row[0].split()).rstrip(","), text)
    text = re.sub(r"][],)\s]*(\w+=[^][\n]*)?", "\n", text)  # such as `]], dtype=float32)`
    return re.sub(r"(\b\w+ *= *)?(\b(\w+\.)?\w+\()?\[", "", text)  # such as `v = np.array([`
