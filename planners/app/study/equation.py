"""Bellman's equation for a cell with the numbers filled in: as a table, as text or as LaTeX.

The numbers have enough decimals for two things: each sum comes out right when it is done by hand,
and an action that is better than another also looks better.
"""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np

from gridworld_env import World
from planners.array_types import Floats
from planners.models.mdp import MDP
from planners.ties import best_actions, rounding_error

MOST_EXTRA_DECIMALS = 11  # with the usual four digits, this is as many as a float holds

Outcome = tuple[int, float, bool]  # next state, reward, terminated


class Decimals(NamedTuple):
    """How numbers are rounded. Call it to write one."""

    places: int
    plain: bool = True  # if not, a number gets an exponent where that is shorter

    @classmethod
    def usual(cls, numbers: Sequence[float], digits: int = 4) -> Self:
        """About `digits` significant digits for these numbers. A leading "0." counts as one."""
        sizes = [abs(number) for number in numbers if math.isfinite(number)]
        # One very bad action must not take the decimals from the others.
        size = min(max(sizes, default=0), 10 * max(abs(max(numbers)), 1)) or 1
        places = digits - 1 - math.floor(math.log10(size)) - (size < 1)
        return cls(max(places, 0) if size < 1e6 else places, 1e-3 <= size < 1e6)

    def raised(self, until: Callable[["Decimals"], bool]) -> "Decimals":
        """The fewest decimals, and at least these, that pass a test."""
        for extra in range(MOST_EXTRA_DECIMALS + 1):
            decimals = Decimals(self.places + extra, self.plain)
            if until(decimals):
                break
        return decimals

    def round(self, number: float) -> float:
        """Halves go away from zero, as they do by hand."""
        scale = 10.0 ** min(self.places, 300)
        size = (abs(number) * scale + (0.5 + 1e-9)) // 1 / scale
        return math.copysign(size, number) if math.isfinite(size) else number

    def __call__(self, number: float) -> str:
        return format(self.round(number), f"z.{self.places}f" if self.plain else "z.15g")


def bracketed(number: str) -> str:
    """A written number, in brackets if it is negative, so that it can follow a sign."""
    return f"({number})" if number[0] == "-" else number


@cache
def exact(number: float) -> str:
    """A probability, a reward or a discount, with nothing rounded off. A third is "1/3"."""
    text, fraction = f"{number:z.12g}", Fraction(number).limit_denominator(1000)
    is_fraction = fraction.denominator > 1 and abs(fraction - number) < 1e-13 * abs(number)
    return str(fraction) if len(text) > 12 and is_fraction else text


class Table(NamedTuple):
    """Some sums as the explorer shows them. A row has a name, then terms, and then their total."""

    title: str
    heads: Sequence[Sequence[str]] = ()  # the rows that stand above the sums
    rows: Sequence[Sequence[str]] = ()
    best: Sequence[int] = ()  # the rows to point out
    verdict: str = ""


class Equation:
    """One cell's Q for each action, and then its value.

    Args:
        world: The grid.
        mdp: Its model.
        state: The cell.
        basis: The values, of shape (states,), from which Q is worked out.
        swept: Whether those are the values of the sweep before.
        taken: A policy's action in this cell, or its probability of each action. By default the
            cell's value is the best Q.
        digits: The least count of significant digits in the totals.
        decimals: The exact count of decimals in the totals, in place of `digits`.
        error: How far `basis` may be off. Actions that differ by less than twice this are tied.
        improved: The action that policy iteration takes next, in place of `taken`.
    """

    def __init__(
        self,
        world: World,
        mdp: MDP,
        state: int,
        basis: Floats,
        swept: bool = False,
        taken: Any = None,
        digits: int = 4,
        *,
        decimals: int | None = None,
        error: float = 0.0,
        improved: int | None = None,
    ) -> None:
        self._world, self._state, self._basis = world, int(state), basis
        self._remark, self._improved = _remark(world, self._state), improved
        when = ", from the sweep before" if swept else ""
        rule = f"Q = sum of  probability × (reward + gamma × value of where it leads{when})"
        self._title = f"Cell {divmod(self._state, world.shape[1])}:  {rule}"
        self._names = [action.name for action in world.actions]
        self._actions = [
            [(outcome[0], outcome[1:]) for outcome in mdp.outcomes(state, action)]
            for action in range(world.moves)
        ]
        self._outcomes = dict.fromkeys(outcome for each in self._actions for _, outcome in each)
        probs = [] if taken is None else taken if np.ndim(taken) else np.eye(world.moves)[taken]
        self._probs = {action: float(p) for action, p in enumerate(probs) if p}
        self._q = self._sums(self._worths(float))
        error = max(error, rounding_error(basis)[state])
        self._best = best_actions(np.array([self._q]), np.array([error]))[0].tolist()
        if improved is not None and improved != taken:
            self._best[taken] = False
        usual = Decimals.usual(self._q, digits)
        self._total = usual.raised(self._is_clear) if decimals is None else Decimals(decimals)
        self._value = self._total.raised(lambda each: self._adds_up(self._worths(each.round)))

    def _worths(self, rounded: Callable[[float], float]) -> dict[Outcome, float]:
        """Reward + gamma × value for each outcome, from rounded values."""
        worths, gamma = {}, self._world.gamma
        for outcome in self._outcomes:
            next_state, worths[outcome], terminated = outcome
            if gamma and not terminated:  # a value that does not count may be infinite
                worths[outcome] += gamma * rounded(self._basis.item(next_state))
        return worths

    def _sums(self, worths: dict[Outcome, float]) -> list[float]:
        return [sum(p * worths[outcome] for p, outcome in each) for each in self._actions]

    def _mean(self, q: Sequence[float]) -> float:
        return sum(p * q[action] for action, p in self._probs.items())

    def _adds_up(self, worths: dict[Outcome, float]) -> bool:
        rounded = self._total.round
        return [*map(rounded, self._sums(worths))] == [*map(rounded, self._q)]

    def _is_clear(self, decimals: Decimals) -> bool:
        """Whether no worse action looks like the best, and a policy's mean adds up."""
        q = [*map(decimals.round, self._q)]
        differs = all(best or total < max(q) for total, best in zip(q, self._best, strict=True))
        return differs and decimals.round(self._mean(q)) == decimals.round(self._mean(self._q))

    def _worth(self, outcome: Outcome) -> str:
        next_state, reward, terminated = outcome
        value = bracketed(self._value(self._basis.item(next_state)))
        return exact(reward) + ("" if terminated else f" + {exact(self._world.gamma)} × {value}")

    def _arrival(self, outcome: Outcome) -> str:
        ends = self._world.cell(self._state).ending
        return "ends" if ends else f"to {place(self._world, outcome[0])}"

    def _head(self, outcome: Outcome) -> str:
        """Where an outcome leads. If that is a terminal state, its column has no value to add."""
        arrival, (_, _, terminated) = self._arrival(outcome), outcome
        return f"{arrival} (terminal)" if terminated and arrival != "ends" else arrival

    def _verdict(self) -> str:
        names, improved = self._names, self._improved
        totals = [self._total(q) for q in self._q]
        maximum = f"max({', '.join(totals)}) = {self._total(max(self._q))}"
        if not self._probs:
            return f"V = {maximum}"
        if len(self._probs) > 1:
            terms = (f"{exact(p)} × {bracketed(totals[each])}" for each, p in self._probs.items())
            mean = self._total(self._mean(self._q))
            return f"V = {' + '.join(terms)} = {mean} under this policy;  {maximum}"
        (taken,) = self._probs
        q = [f"Q({name}) = {total}" for name, total in zip(names, totals, strict=True)]
        if improved is None:
            return f"V = {q[taken]} under this policy;  {maximum}"
        if improved == taken:
            return f"The action stays {names[taken]}, since no other beats {q[taken]}."
        change = f"The action changes from {names[taken]} to {names[improved]}"
        return f"{change}, since {q[improved]} beats {q[taken]}."

    def _terms(self, action: int) -> Iterator[tuple[str, str]]:
        """A term for each of an action's outcomes, and where that outcome leads."""
        for probability, outcome in self._actions[action]:
            yield f"{exact(probability)} × ({self._worth(outcome)})", self._arrival(outcome)

    def rows(self, actions: Sequence[int] = (), notes: Sequence[str] = ()) -> Iterator[str]:
        """The sums as aligned text, with a row for each term and for each total.

        Args:
            actions: The actions to write. By default all are written.
            notes: Words for each outcome in turn, in place of where it leads.
        """
        sums = {action: [*self._terms(action)] for action in actions or range(len(self._q))}
        margin = max(len(self._names[action]) for action in sums) + 2
        width = max(len(term) for terms in sums.values() for term, _ in terms)
        for action, terms in sums.items():
            for index, (term, arrival) in enumerate(terms):
                head = "+" if index else f"{self._names[action]} ="
                yield f"{head:>{margin}} {term:<{width}}  {notes[index] if notes else arrival}"
            yield f"{'=':>{margin}} {self._total(self._q[action])}"

    def as_text(self) -> str:
        """The whole equation, for a terminal."""
        return self._remark or "\n".join([self._title, "", *self.rows(), "", self._verdict()])

    def as_latex(self) -> str:
        """A paragraph and a display, for a document that uses amsmath."""
        title, rows = self._title.replace("×", r"$\times$").replace("gamma", r"$\gamma$"), []
        for action, name in enumerate(self._names):
            head, total = rf"Q(\text{{{name}}}) &=", _math(self._total(self._q[action]))
            for term, arrival in self._terms(action):
                rows.append(rf"{head} {_math(term)} && \text{{{arrival}}}")
                head = r"&\quad +"
            rows.append(rf"&= \mathbf{{{total}}}" if self._best[action] else f"&= {total}")
        display = r"{\allowdisplaybreaks\begin{align*}", " \\\\\n".join(rows), r"\end{align*}}"
        parts = title.replace(" Q ", " $Q$ "), *display, f"${_math(self._verdict())}$"
        return self._remark or "\n".join(parts)

    def as_table(self) -> Table:
        """A row for each action, and a column for each outcome, whose head works out its worth."""
        if self._remark:
            return Table(self._remark)
        worths = self._worths(self._value.round)
        write = self._total.raised(
            lambda each: self._adds_up({key: each.round(n) for key, n in worths.items()})
        )
        heads = [
            ["", *map(self._head, worths), ""],
            ["", *map(self._worth, worths), ""],
            ["", *(f"= {write(worth)}" for worth in worths.values()), "Q"],
        ]
        rows = []
        for name, outcomes, q in zip(self._names, self._actions, self._q, strict=True):
            cells = [""] * len(worths)
            for column, (outcome, worth) in enumerate(worths.items()):
                if probability := sum(p for p, own in outcomes if own == outcome):
                    sign = "+ " if any(cells) else ""
                    cells[column] = f"{sign}{exact(probability)} × {bracketed(write(worth))}"
            rows.append([name, *cells, f"= {self._total(q)}"])
        best = [action for action, is_best in enumerate(self._best) if is_best]
        return Table(self._title, heads, rows, best, self._verdict())


def place(world: World, state: int) -> str:
    """A cell's row and column, such as "2,0"."""
    return "{},{}".format(*divmod(state, world.shape[1]))


def _remark(world: World, state: int) -> str:
    """Why a cell has no equation, if no agent ever acts there."""
    cell, name = world.cell(state), f"Cell {divmod(state, world.shape[1])}"
    if cell.wall:
        return f"{name} is a wall: nothing enters it."
    if cell.ending and world.reward_on == "entry":
        return f"{name} is a {cell.ending}: it pays on entry, and is then worth 0."
    if not cell.ending and not world.holds(cell):
        target = divmod(world.teleports[cell], world.shape[1])
        return f"{name} sends the agent straight on to {target}: it never stands here."
    return ""


_LATEX = {
    r"(\d+)/(\d+)": r"\\tfrac{\1}{\2}",
    r"(\d)e\+?(-?)0*(\d+)": r"\1 \\cdot 10^{\2\3}",
    r"Q\(([a-z-]+)\)": r"Q(\\text{\1})",
    " under this policy;  ": r"$ under this policy; $",
    ", ": r",\\allowbreak ",
    "×": r"\\times",
    "max": r"\\max",
    "inf": r"\\infty",
}


def _math(words: str) -> str:
    for plain, latex in _LATEX.items():
        words = re.sub(plain, latex, words)
    return words
