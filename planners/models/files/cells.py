"""The names and truth values in a model file, however a person or a spreadsheet wrote them.

Each reader takes one cell's text, and raises a `ValueError` that says what to write instead.
"""

import ast
import re
import unicodedata
from collections.abc import Hashable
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
    name = without_numpy(name)
    if not isinstance(name, str) and read_name(repr(name)) == name:
        return repr(name)
    text = str(name)
    is_flag = len(text) > 3 and (text.lower() in YES or text.lower() in NO)
    if _WORD.match(text) and text == read_name(text.strip()) and not is_flag:
        return text
    return f"'{text}'" if text.endswith("'") or text != text.rstrip() else f"'{text}"


def loosely(name: Hashable) -> str:
    """A name without its case, spaces, underscores and leading zeros."""
    return re.sub(r"[\0-\x20\s\u200b\ufeff_]|^0+(?=\d)", "", str(name).casefold())


def without_numpy(name: object) -> object:
    """A name with plain numbers in place of NumPy's, which print as `np.int64(1)`."""
    if isinstance(name, tuple):
        return tuple(map(without_numpy, name))
    return name.item() if isinstance(name, np.generic) else name


def read_flag(text: str) -> bool:
    """Yes or no, in any of the languages in which a spreadsheet writes its truth values."""
    if (word := text.lower()) not in YES and word not in NO:
        raise ValueError("write 1 or 0")
    return word in YES
