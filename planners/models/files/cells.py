"""What a cell of a model file means, however a person or a spreadsheet wrote it.

Each reader takes one cell's text, and raises a `ValueError` that says what to write instead.
"""

import ast
import re
import unicodedata
from collections.abc import Hashable, Iterable
from contextlib import suppress

import numpy as np

YES = {"1", "1.0", "t", "y", "yes", "x", "true", "wahr", "vrai", "verdadero", "vero", "waar"}
YES |= {"verdadeiro", "sant", "sann", "sand", "tosi", "prawda", "pravda", "igaz", "doğru", "истина"}
NO = {"", "0", "0.0", "f", "n", "no", "false", "falsch", "faux", "falso", "onwaar", "falskt"}
NO |= {"usann", "falsk", "epätosi", "fałsz", "nepravda", "hamis", "yanliş", "ложь"}

_WHOLE = r"(?:0|-?[1-9]\d{0,99})"
_INTEGER = re.compile(_WHOLE, re.ASCII)
_INTEGERS = re.compile(rf"\({_WHOLE}(?:, {_WHOLE})+\)", re.ASCII)
# What a spreadsheet leaves alone: it starts with a letter, and is not a date such as "Mar 1".
_WORD = re.compile(r"(?!(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W*\d)[^\W\d]", re.I)
_GROUPED = re.compile(r"([-+]?[1-9]\d{0,2}([.,'\u2019\s])\d{3}(?:\2\d{3})*)((?!\2)[.,]\d*)?")


def read_name(text: str) -> Hashable:
    """Text, unless it is a number or a tuple as Python prints one. A leading ' makes it text."""
    if not text:
        raise ValueError("give a name")
    if text[0] == "'":
        return text[1:-1] if text.endswith("'") and len(text) > 1 else text[1:]
    if _INTEGER.fullmatch(text):
        return int(text)
    if _INTEGERS.fullmatch(text):  # the usual tuple, ten times as fast as the general way
        return tuple(map(int, text[1:-1].split(",")))
    if text[0] in "(-0123456789":
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            name: Hashable = ast.literal_eval(text) if text[0] == "(" else float(text)
            if repr(name) == text and hash(name) is not None:
                return name
    return unicodedata.normalize("NFC", text)  # an accent may be typed in two ways


def write_name(name: Hashable) -> str:
    """The text that `read_name` reads back, and that a spreadsheet neither runs nor converts."""
    name = _plain(name)
    if not isinstance(name, str) and read_name(repr(name)) == name:
        return repr(name)
    text = str(name)
    is_flag = len(text) > 3 and (text.lower() in YES or text.lower() in NO)
    if _WORD.match(text) and text == read_name(text.strip()) and not is_flag:
        return text
    return f"'{text}'" if text.endswith("'") or text != text.rstrip() else f"'{text}"


def _plain(name: object) -> object:
    if isinstance(name, tuple):
        return tuple(map(_plain, name))
    return name.item() if isinstance(name, np.generic) else name


def read_flag(text: str) -> bool:
    if (word := text.lower()) not in YES and word not in NO:
        raise ValueError("write 1 or 0")
    return word in YES


def decimal_mark(numbers: Iterable[str], separator: str) -> str | None:
    """The mark that these numbers use where it cannot be grouping thousands, if they agree."""
    text = "\n".join(numbers)
    marks = [
        mark
        for mark in ".,"
        if re.search(rf"\{mark}(?:(?<=\b0.)|(?<=\d{{4}}.)|(?!\d{{3}}\b))", text)
    ]
    if not marks and separator == ",":
        return "."
    return marks[0] if len(marks) == 1 else None


def read_number(text: str, decimal: str | None) -> float:
    """A number, a fraction or a percentage. `decimal` settles what 1,250 and 1.250 mean."""
    if decimal == ".":
        try:
            return float(text)
        except ValueError:
            pass
    text = text.replace("−", "-").replace("–", "-")
    if grouped := _GROUPED.fullmatch(text):
        whole, mark, rest = grouped.groups("")
        could_be_decimal = mark in ".," and whole.count(mark) == 1 and not rest
        if could_be_decimal and decimal is None:
            raise ValueError(f"it has two readings, so write {text.replace(mark, '')} or {text}0")
        if not (could_be_decimal and mark == decimal):
            text = whole.replace(mark, "") + rest
    top, slash, bottom = text.replace(",", ".").partition("/")
    try:
        if top.endswith("%") and not slash:
            return float(top[:-1]) / 100
        return float(top) / float(bottom) if slash else float(top)
    except (ValueError, ZeroDivisionError):
        raise ValueError("give a number, such as 0.25, 1/4 or 25%") from None
