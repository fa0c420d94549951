"""What each symbol of a map means: the standard ones, and those that a legend gives."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gridworld_env import checks
from gridworld_env.cells import STANDARD, Cell, Slip
from gridworld_env.checks import WorldError, shown
from gridworld_env.maps.text import plain_number

Legend = Mapping[str, Cell]
Entries = Mapping[str, object]  # a legend as it was written: to a symbol, or to a cell's traits

ALIASES = {"": ".", "F": ".", "H": "P"}
TRAITS: dict[str, Any] = {
    field.name: field.default for field in fields(Cell) if field.name != "symbol"
}
# What course files mostly mean by a symbol, for the legend that an error proposes.
USUAL = {
    ".": (*" _-0o", "floor", "empty", "free", "path"),
    "S": ("a", "2", "start"),
    "G": (*"be3", "goal", "exit"),
    "P": ("pit", "hole", "trap"),
    "#": ("1",),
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
            raise WorldError(f"the legend is not valid JSON ({error}); mend it") from None
    elif isinstance(given, str) and re.fullmatch(r"(.[^,=]*=[^,=]+(,|\Z))*", given):
        pairs = [(k.strip() or " ", v.strip()) for k, v in re.findall(r"(.+?)=([^,]+),?", given)]
    else:
        raise WorldError(f'legend is {shown(given)}; give a mapping, or text such as "X=#,_=."')
    entries: dict[str, object] = {}
    for key, entry in pairs:
        if entries.setdefault(spelling(text_of(key)), entry) != entry:
            raise WorldError(f"the legend gives {shown(key)} two meanings; keep one")
    return entries


def extended(legend: Legend, entries: Entries) -> Legend:
    """An entry of traits changes only those that it names. Any other entry names a symbol."""
    cells, names = dict(legend), {}
    for symbol, entry in sorted(entries.items(), key=lambda item: not isinstance(item[1], Mapping)):
        try:
            if isinstance(entry, Mapping):
                cells[symbol] = _with_traits(symbol, entry, legend)
            elif cell := meaning(text_of(entry), cells):
                names[symbol] = cell
            else:
                advice = f"give one of {' '.join(cells)}, a number, or a table of traits"
                raise WorldError(f"it is {shown(entry)}; {advice}")
        except WorldError as error:
            raise WorldError(f"legend {shown(symbol)}: {error}") from None
    return cells | names


def named(symbol: str, legend: Legend, respelt: bool = True) -> Cell | None:
    """The legend goes before the aliases and lower case. `respelt`, its 1 names 1.0 and True."""
    upper = symbol.upper()
    if symbol not in legend and (upper in STANDARD or upper in ALIASES):
        return legend.get(upper) or legend[ALIASES[upper]]
    return legend.get(symbol) or legend.get(spelling(symbol) if respelt else symbol)


def numbered(symbol: str, legend: Legend, separator: str = "") -> Cell | None:
    """The ending that a number stands for."""
    if not (digits := plain_number(symbol, separator)):
        return None
    ending = Cell.terminal(float(digits))
    return legend.get(ending.symbol, ending)


def meaning(symbol: str, legend: Legend) -> Cell | None:
    return named(symbol, legend) or numbered(symbol, legend)


def is_cell(legend: Legend, text: str) -> bool:
    return bool(named(text, legend) or plain_number(text, "", whole=False))


def spelling(symbol: str) -> str:
    """One spelling of a number or a truth value. +1 stays apart from the code 1."""
    if digits := plain_number(symbol, "", whole=False):
        return format(float(digits), "+z" if digits[0] == "+" else "z").removesuffix(".0")
    return {"true": "1", "false": "0"}.get(symbol.lower(), symbol)


def text_of(cell: object) -> str:
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    return shown(cell) if isinstance(cell, list | tuple | dict) else str(cell)


def proposal(legend: Legend, symbols: Iterable[str], meant: str | None = None) -> str:
    """Advice that ends in the legend, as text, with a guess at each of `symbols` added."""
    given = {
        key: cell.symbol
        for key, cell in legend.items()
        if key != cell.symbol and cell == meaning(cell.symbol, STANDARD)
    }
    guessed = {symbol: meant or _guess(spelling(symbol)) for symbol in symbols}
    text = ",".join(f"{key}={symbol}" for key, symbol in (given | guessed).items())
    return f'give legend= or --legend, as in "{checks.printable(text[:100])}"'


def laid_out(cells: Iterable[Cell], layout: NDArray[Any], legend: Legend) -> dict[str, Any]:
    """A `World`'s layout and legend, from indices into `cells`, where a cell may stand twice."""
    cells = list(cells)
    defined = (cell for cell in legend.values() if cell != STANDARD.get(cell.symbol))
    kinds = {cell: index for index, cell in enumerate(dict.fromkeys([*cells, *defined]))}
    renumber = np.array([kinds[cell] for cell in cells], np.min_scalar_type(len(kinds)))
    return {"layout": renumber.take(layout), "legend": tuple(kinds)}


def implied(symbol: str, legend: Legend = STANDARD) -> Cell | None:
    """The cell from which an entry for this symbol starts."""
    return legend.get(symbol) or legend.get(ALIASES.get(symbol, symbol))


def traits_of(cell: Cell | None) -> dict[str, Any]:
    """What sets a cell apart from floor."""
    traits = {key: getattr(cell, key, default) for key, default in TRAITS.items()}
    return {
        key: value.plain() if isinstance(value, Slip) else value
        for key, value in traits.items()
        if value != TRAITS[key]
    }


def _guess(symbol: str) -> str:
    usual = (meant for meant, symbols in USUAL.items() if symbol.lower() in symbols)
    return next(usual, f"+{symbol}" if symbol.isdecimal() else "#")


def _with_traits(symbol: str, traits: Mapping[str, Any], legend: Legend) -> Cell:
    checks.known_keys(traits, "key", TRAITS)
    given = {key: TRAITS[key] if value is False else value for key, value in traits.items()}
    return Cell(symbol, **traits_of(implied(symbol, legend)) | given)
