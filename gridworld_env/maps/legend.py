"""What each symbol of a map means: the standard ones, and those that a legend gives."""

import json
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridworld_env import checks
from gridworld_env.cells import STANDARD, Cell, Slip
from gridworld_env.checks import WorldError, shown
from gridworld_env.files.numbers import EITHER, is_number, read_number

Entries = Mapping[str, object]  # a legend as written: each entry is a symbol, or a dict of traits

# Only the user knows what their symbols mean, so an error shows the form and guesses no meanings.
GIVE_A_LEGEND = (
    'say what each symbol means with legend= or --legend, in the form "symbol=meaning,...", '
    "where a meaning is . (floor), # (wall), S (start), G (goal), P (pit) or a terminal reward. "
    'For a cell that pays and is not terminal, use the form {"symbol": {"reward": -0.5}, ...}'
)
ALIASES = {"": ".", "F": ".", "H": "P"}
TRAITS: dict[str, Any] = {
    field.name: field.default for field in fields(Cell) if field.name != "symbol"
}


def entries_of(given: object) -> Entries:
    """From `legend=`: a mapping, the same as JSON, or text such as "X=#,_=."."""
    pairs: Iterable[tuple[object, object]]
    if isinstance(given, Mapping):
        pairs = given.items()
    elif isinstance(given, str) and re.match(r'\s*{\s*"', given):
        try:
            pairs = json.loads(given).items()
        except (ValueError, RecursionError) as error:
            raise WorldError(f"the legend is not valid JSON ({error}); fix it") from None
    elif isinstance(given, str) and re.fullmatch(r"(.[^,=]*=[^,=]+(,|\Z))*", given):
        pairs = [(k.strip() or " ", v.strip()) for k, v in re.findall(r"(.+?)=([^,]+),?", given)]
    else:
        raise WorldError(f'legend is {shown(given)}; give a mapping, or text such as "X=#,_=."')
    entries: dict[str, object] = {}
    for key, entry in pairs:
        if entries.setdefault(spelling(text_of(key)), entry) != entry:
            raise WorldError(f"the legend gives {shown(key)} two meanings; keep one")
    return entries


class Legend(dict[str, Cell]):
    """The cell that each symbol stands for."""

    def extended(self, entries: Entries) -> "Legend":
        """This legend with more entries.

        An entry that is a dict changes only the traits that it names. Any other entry is a symbol
        or a number, and makes its key another name for that cell.
        """
        cells, names = Legend(self), {}
        for symbol, entry in sorted(entries.items(), key=lambda e: not isinstance(e[1], Mapping)):
            try:
                if isinstance(entry, Mapping):
                    checks.known_keys(entry, "key", TRAITS)
                    given = {key: TRAITS[key] if v is False else v for key, v in entry.items()}
                    cells[symbol] = Cell(symbol, **traits_of(self.implied(symbol)) | given)
                elif cell := cells.meaning(text_of(entry)):
                    names[symbol] = cell
                else:
                    advice = f"give one of {' '.join(cells)}, a number, or a table of traits"
                    raise WorldError(f"it is {shown(entry)}; {advice}")
            except WorldError as error:
                raise WorldError(f"legend {shown(symbol)}: {error}") from None
        return Legend(cells | names)

    def implied(self, symbol: str) -> Cell | None:
        """The cell that a symbol or its alias means, whose traits a new entry then changes."""
        return self.get(symbol) or self.get(ALIASES.get(symbol, symbol))

    def named(self, symbol: str, respelt: bool = True) -> Cell | None:
        """The cell of a symbol: by its own entry, or else as a standard symbol in any case.

        If `respelt` is true, an entry for 1 also serves for 1.0 and True.
        """
        if symbol not in self and PLAIN.implied(symbol.upper()):
            return self.implied(symbol.upper())
        return self.get(symbol) or self.get(spelling(symbol) if respelt else symbol)

    def numbered(self, symbol: str, separator: str = "") -> Cell | None:
        """The terminal cell that a number stands for; None if the symbol is not a number."""
        if not is_number(symbol):
            return None
        # 1,000 always has two readings. So has 1.000 between semicolons, as in a German table.
        decimal = None if "," in symbol or separator == ";" else "."
        try:
            reward = read_number(symbol, decimal)
        except ValueError as error:
            raise WorldError(f"the reward is {shown(symbol)}; {error}") from None
        terminal = Cell.terminal(reward)
        return self.get(terminal.symbol, terminal)

    def meaning(self, symbol: str) -> Cell | None:
        """The cell of a symbol or a number."""
        return self.named(symbol) or self.numbered(symbol)

    def is_cell(self, text: str) -> bool:
        """Whether the text is a symbol or a number."""
        return bool(self.named(text) or is_number(text))

    def is_floor(self, symbol: str) -> bool:
        """Whether a symbol means floor, and is not empty."""
        return bool(symbol.strip()) and self.named(symbol) == self["."]

    def laid_out(self, cells: Iterable[Cell], layout: NDArray[Any]) -> dict[str, Any]:
        """A `World`'s layout and legend, from indices into `cells`, which may repeat."""
        cells = list(cells)
        defined = (cell for cell in self.values() if cell != STANDARD.get(cell.symbol))
        kinds = {cell: index for index, cell in enumerate(dict.fromkeys([*cells, *defined]))}
        renumber = np.array([kinds[cell] for cell in cells], np.min_scalar_type(len(kinds)))
        return {"layout": renumber.take(layout), "legend": tuple(kinds)}


PLAIN = Legend(STANDARD)


def spelling(symbol: str) -> str:
    """The usual spelling of a number or a truth value. The reward +1 differs from the code 1."""
    if is_number(symbol) and math.isfinite(number := read_number(symbol, EITHER)):
        return format(number, "+z" if symbol[0] == "+" else "z").removesuffix(".0")
    return {"true": "1", "false": "0"}.get(symbol.lower(), symbol)


def text_of(cell: object) -> str:
    """A cell of a list or an array, as text."""
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    return shown(cell) if isinstance(cell, list | tuple | dict) else str(cell)


def traits_of(cell: Cell | None) -> dict[str, Any]:
    """The traits in which a cell differs from floor."""
    traits = {key: getattr(cell, key, default) for key, default in TRAITS.items()}
    return {
        key: value.plain() if isinstance(value, Slip) else value
        for key, value in traits.items()
        if value != TRAITS[key]
    }
