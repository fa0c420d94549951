"""What `diagnose` and `audit` return."""

from dataclasses import dataclass

from planners.models.html import MOST_ROWS, html_table


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis:
    """`mistake` is a name from the catalogue, or None where all is well or nothing known fits."""

    ok: bool
    mistake: str | None
    verdict: str  # a sentence
    notes: tuple[str, ...] = ()  # the evidence in words, a sentence each
    table: tuple[tuple[str, ...], ...] = ()  # the evidence in figures, under a row of headings
    mend: str = ""
    alike: tuple[str, ...] = ()  # mistakes that would look the same

    def __bool__(self) -> bool:
        """So that `assert diagnose(...)` cannot pass by accident."""
        return self.ok

    def __repr__(self) -> str:
        """The whole explanation, since this is what a failed `assert` shows."""
        widths = [max(map(len, column)) for column in zip(*self.table, strict=True)]
        rows = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in self._first_rows()]
        return "\n  ".join([self.verdict, *rows, *self._remarks()])

    def _repr_html_(self) -> str:
        header, *rows = self._first_rows() or [()]
        remarks = [(remark,) for remark in self._remarks()]
        return html_table(self.verdict, rows, header) + html_table("", remarks)

    def _first_rows(self) -> tuple[tuple[str, ...], ...]:
        return self.table[: MOST_ROWS + 1]

    def _remarks(self) -> list[str]:
        left_out = len(self.table) - len(self._first_rows())
        more = [f"... and {left_out:,} more"] if left_out else []
        return [*more, *self.notes, *([f"Mend: {self.mend}."] if self.mend else [])]
