"""What `diagnose` and `audit` return, and the names and words that their verdicts share."""

import tomllib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np

from planners.array_types import Floats
from planners.html_table import MOST_ROWS, html_table

MISTAKES: dict[str, dict[str, Any]] = tomllib.loads(
    files("planners.diagnosis").joinpath("mistakes.toml").read_text("utf-8")
)
KINDS = ("ordinary", "terminated", "truncated")  # of step
LEFT, NEXT = "the value of the state that was left", "the value of the next state"
RESTART = "the value of the next start"
SHOWN = 4  # rows of evidence: enough to see a pattern, in a message that fits a screen

Table = tuple[tuple[str, ...], ...]  # the first row has the headings


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis:
    """A verdict with its evidence. It is true if all is well, and prints as its explanation.

    Attributes:
        ok: Whether all is well.
        mistake: The name of a known mistake that gives the same numbers, or None. Other code can
            give those numbers too.
        verdict: The finding in words, with what it covers.
        notes: The evidence and advice in words.
        table: The evidence in figures, under a row of headings.
        mend: How to fix the mistake.
        alike: Other mistakes that would look the same. If `ok`, those that this env cannot show.
        also: Mistakes that were found together with `mistake`.
        regret: The exact regret of a learned agent's policy, or of the greedy policy of its Q.
            Under a temperature it is the soft regret. None if no such policy was judged.
        standard_error: That of `regret`. It is 0 unless an actor's continuous actions were sampled.
        wrong_at: The kinds of step at which the errors arise: "ordinary", "terminated" and
            "truncated". It is empty if there are no errors, or if they cannot be placed.
    """

    ok: bool
    mistake: str | None
    verdict: str
    notes: tuple[str, ...] = ()
    table: Table = ()
    mend: str = ""
    alike: tuple[str, ...] = ()
    also: tuple[str, ...] = ()
    regret: float | None = None
    standard_error: float = 0.0
    wrong_at: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        """So that `assert diagnose(...)` cannot pass by accident."""
        return self.ok

    def report(self, rows: int | None = MOST_ROWS) -> str:
        """The whole explanation, as text.

        Args:
            rows: The most rows of the table to show, or None for all of them.
        """
        table, remarks = self._shortened(rows)
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
        return "\n  ".join([self._headline(), *lines, *remarks])

    def __repr__(self) -> str:
        """The explanation itself, since this is what a failed `assert` shows."""
        return self.report()

    def _repr_html_(self) -> str:
        table, remarks = self._shortened(MOST_ROWS)
        figures = html_table(self._headline(), table[1:], table[0] if table else ())
        return figures + "".join(f"<p>{escape(remark)}</p>" for remark in remarks)

    def _headline(self) -> str:
        """The mistake is named above the table, however long that is."""
        is_named = self.mistake is None or self.mistake in self.verdict
        return self.verdict if is_named else f"{self.verdict} The mistake: {self.mistake}."

    def _shortened(self, rows: int | None) -> tuple[Table, list[str]]:
        table = self.table if rows is None else self.table[: rows + 1]
        left_out = len(self.table) - len(table)
        more = [f"... and {left_out:,} more"] if left_out else []
        return table, [*more, *self.notes, *([f"Fix: {self.mend}."] if self.mend else [])]


class Cause(NamedTuple):
    """A name from `mistakes.toml`, with any words on the form that the mistake takes."""

    name: str
    detail: str = ""

    @property
    def what(self) -> str:
        return ", ".join(filter(None, [MISTAKES[self.name]["what"], self.detail]))

    @property
    def fix(self) -> str:
        return str(MISTAKES[self.name]["fix"])


def failure(
    noun: str,
    summary: str,
    causes: Sequence[Cause] = (),
    kinds: Collection[str] = (),
    notes: Iterable[str] = (),
    table: Table = (),
    alike: Sequence[str] = (),
) -> Diagnosis:
    """The verdict on wrong numbers.

    Args:
        noun: What the numbers are, such as "advantages".
        summary: A sentence that says how wrong they are.
        causes: The mistakes that together give the same numbers, with the chief one first.
        kinds: The kinds of step at which the errors arise.
        notes, table: The evidence.
        alike: Other mistakes that fit as well.
    """
    names, remarks = [cause.name for cause in causes], list(notes)
    own = [MISTAKES[name].get("at", kinds) for name in names] or [kinds]
    wrong_at = tuple(kind for kind in KINDS if any(kind in places for places in own))
    verdict = f"{summary} The errors cannot be placed at any kind of step."
    if wrong_at:
        verdict = f"{summary} The errors arise at {' and '.join(wrong_at)} steps."
    if causes:
        what = "; and ".join(cause.what for cause in causes)
        verdict = (
            f"{' and '.join(names)}: the {noun} equal those of code in which {what}. {verdict}"
        )
        remarks.append(f"Other code can give the same {noun}.")
    if alike:
        remarks.append(f"These {'also ' if causes else ''}fit: {', '.join(alike)}.")
    mend = ". Also ".join(cause.fix for cause in causes)
    mistake, also = next(iter(names), None), tuple(names[1:])
    return Diagnosis(
        False, mistake, verdict, tuple(remarks), table, mend, tuple(alike), also, wrong_at=wrong_at
    )


def next_value_used(
    used: Floats, right: Floats, known: Mapping[str, Floats], slack: Floats | float
) -> str:
    """Words on the next values that some wrong steps imply, and the `known` ones that they equal.

    A known value may be NaN at some of the steps.
    """
    equal = [
        name
        for name, values in known.items()
        if np.isfinite(values).any() and not (np.abs(used - values) > slack).any()
    ]
    worst = np.abs(used - right).argmax()
    size = max(abs(used[worst]), abs(right[worst]))
    shown = np.round(used[worst] / size, 5) * size  # so that rounding error reads as 0
    return (
        f"the next value that was used equals {' and also '.join(equal) or 'nothing known'}: "
        f"for example {shown:z.4g}, where {right[worst]:z.4g} is right"
    )
