"""Reading a model file: a table with a line for each outcome, and columns found by name."""

import csv
import io
import math
import os
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from gridworld_env import files
from gridworld_env.files import Table
from planners import checks, progress
from planners.array_types import Floats, Ints
from planners.checks import ModelError, shown
from planners.models import spelling
from planners.models.mdp import MDP, OutcomeError
from planners.models.named import SUM_TOLERANCE, Named, numbered
from planners.models.spelling import check_spelling

EXAMPLES = {"racing": 0.9, "robot": 0.9, "student": 1.0}  # each with its usual gamma
COLUMNS = "state,action,next_state,probability,reward"
COST = r"(expected|immediate)?costs?|c\(.*\)"
# What a heading may be, in the form that `read_columns` takes.
HEADINGS: dict[str, str | tuple[str, ...]] = {
    "state": r"s|st|s0|(from|current|source|start)?state(from)?|from|source|src|idstatefrom",
    "action": (r"a|at|act|(id)?action", "decision|choice|control"),
    "next_state": r"(s|state)('|prime|next|new|2|to|t\+1)|(next|new|to|target)(s|state)?|endstate"
    r"|sp|ns|s1|successor(state)?|destination|dest|dst|idstateto",
    "probability": r"(transition)?(p|pr|prob|proba|probability)|chance|[pt]\(.*\)",
    "reward": (r"r|rt(\+1)?|rew|(expected|immediate)?rewards?|payoff|r\(.*\)", COST),
    "terminated": r"(is)?(terminated|terminal|terminates|done|end|ends|ended|ending)",
}
ADVICE = {"reward": ". If its numbers are costs or penalties, which are minimised, head them cost"}
# Rounded probabilities may miss a sum of 1 by this much at most.
MOST_ROUNDING = 0.001
HOW_TO_TERMINATE = (
    "In a file, an outcome ends the episode if it leads to a terminal state, which is one with no "
    "line of its own, or if it has a 1 in a column headed terminated"
)
TOP_OF_FILE = 100_000  # characters in which `is_model` looks for the header


def load_model(path: str | os.PathLike[str] | Iterable[Any], gamma: float | None = None) -> MDP:
    """Read a model from a table with a line for each outcome.

    The columns are state, action, next state, probability, reward and, optionally, terminated.
    A state with no line of its own is terminal. A `cost` column may stand in place of `reward`:
    the rewards are then the negatives of the costs, and the model's `costs` is true.

    Args:
        path: A CSV file; the name of an example (`"racing"`, `"robot"` or `"student"`); a pandas
            table; or a list of rows, which are dicts, or lists under a first row of headings.
        gamma: The model's discount. A table holds none, and an example has its usual one.

    Returns:
        The checked model, whose states and actions have the table's names.

    Raises:
        ModelError: If the table cannot be read or is not an MDP. The message names the line.

    Example:
        >>> import planners
        >>> rows = [("state", "action", "next", "p", "reward"), ("in", "leave", "out", 1, 5)]
        >>> planners.solve(planners.load_model(rows, gamma=0.9)).named_values
        {'in': 5.0, 'out': 0.0}
    """
    gamma = None if gamma is None else checks.fraction(gamma, "gamma")
    is_file = isinstance(path, str | os.PathLike)
    try:
        text = _text_of_file(path) if isinstance(path, str | os.PathLike) else _text_of_rows(path)
        mdp = _model(_table(text))
    except ValueError as error:
        raise ModelError(f"{path if is_file else 'the table'}: {error}") from None
    return replace(mdp, gamma=EXAMPLES[str(path)] if gamma is None and _is_example(path) else gamma)


def is_model(path: str | os.PathLike[str]) -> bool:
    """Whether a file is meant as a model: a line near its top names at least four columns."""
    try:
        with Path(path).open(encoding="utf-8-sig", errors="replace") as file:
            top = file.read(TOP_OF_FILE)
    except OSError:
        return False
    return files.count_columns(top, {name: HEADINGS[name] for name in COLUMNS.split(",")}) >= 4


def _is_example(path: object) -> bool:
    return (
        isinstance(path, str | os.PathLike) and str(path) in EXAMPLES and not Path(path).is_file()
    )


def _text_of_file(path: str | os.PathLike[str]) -> str:
    file = Path(__file__).with_name("examples") / f"{path}.csv" if _is_example(path) else Path(path)
    if not os.path.exists(file):  # noqa: PTH110  Path.exists raises for a name that is too long
        raise ModelError(f"there is no such file; give a CSV file, or one of {', '.join(EXAMPLES)}")
    return files.read_text(file, most_bytes=math.inf, newline="")  # a name may hold a line break


def _text_of_rows(rows: Any) -> str:
    """Rows in memory as the text of a file, so that both are read by the same rules."""
    if hasattr(rows, "to_csv"):  # pandas
        return str(rows.to_csv(index=any(rows.index.names)))
    is_list = isinstance(rows, Iterable) and not isinstance(rows, Mapping)
    listed: list[Any] = list(rows) if is_list else [None]
    if all(isinstance(row, Mapping) for row in listed):
        headings = list(dict.fromkeys(key for row in listed for key in row))
        listed = [headings, *([row.get(key) for key in headings] for row in listed)]
    if not all(isinstance(row, list | tuple | np.ndarray) for row in listed):
        raise ModelError(
            f"it is {shown(rows)}; give a file, a pandas table, or a list of rows: "
            f"dicts, or lists under the headings {COLUMNS}"
        )
    text = io.StringIO()
    csv.writer(text).writerows(map(spelling.without_numpy, row) for row in listed)
    return text.getvalue()


def _table(text: str) -> Table:
    """A line that begins with # is a comment, unless a next state shows that names may do so."""
    report = partial(progress.report, "reading lines")
    read = partial(files.read_columns, text, HEADINGS, ["terminated"], advice=ADVICE, report=report)
    if re.search(r'[\t;,|] *"?#', text):
        with suppress(ValueError):
            table = read(comments=False)
            if any(name.startswith("#") for name in table.distinct("next_state")):
                return table
    return read()


def _model(table: Table) -> MDP:
    states: dict[Hashable, int] = defaultdict(count().__next__)
    actions: dict[Hashable, int] = defaultdict(count().__next__)
    state = table.read("state", lambda text: states[spelling.read_name(text)]).astype(int)
    action = table.read("action", lambda text: actions[spelling.read_name(text)]).astype(int)
    target = table.read("next_state", lambda text: states[spelling.read_name(text)]).astype(int)
    numbers = table.distinct("probability") + table.distinct("reward")
    decimal = files.decimal_mark(numbers, table.separator)
    number = partial(files.read_number, decimal=decimal)
    prob, reward = table.read("probability", number), table.read("reward", number)
    terminated = _terminated(table)
    check_spelling(table, list(states), state, action, np.where(terminated, -1, target))
    if costs := bool(re.fullmatch(COST, table.headings["reward"])):
        reward = 0.0 - reward

    # The lines may come in any order, so those of each state and action are brought together.
    keys = state * len(actions) + action
    pairs, pair, lengths = np.unique(keys, return_inverse=True, return_counts=True)
    prob = _without_rounding(table, prob, pair, decimal)
    offered = list(map(list(actions).__getitem__, (pairs % len(actions)).tolist()))
    bounds = np.searchsorted(pairs // len(actions), np.arange(len(states) + 1)).tolist()
    menus = [offered[begin:end] for begin, end in pairwise(bounds)]
    order = keys.argsort(kind="stable")
    outcomes = np.column_stack([prob, target, reward, terminated])[order]
    fields, origin = numbered(Named(list(states), menus, lengths, outcomes))
    try:
        return MDP(**fields, costs=costs).checked()
    except OutcomeError as error:
        row = order[origin[error.outcome]]
        falls_short = 0 <= prob[pair == pair[row]].sum() < 1 - SUM_TOLERANCE
        hint = f". {HOW_TO_TERMINATE}" if falls_short else ""
        raise ModelError(f"line {table.lines[row]}: {error}{hint}") from None


def _without_rounding(table: Table, prob: Floats, pair: Ints, decimal: str | None) -> Floats:
    """Scale to 1 the sums that miss it only by rounding, such as 0.333333 three times.

    `pair` numbers the state and action of each line.
    """

    def rounding(text: str) -> float:
        places = files.decimal_places(text, decimal)
        return 0.5 * 10.0**-places if places and places > 0 else 0.0

    sums = np.bincount(pair, prob)
    if not ((miss := np.abs(sums - 1)) > SUM_TOLERANCE / 2).any():
        return prob
    allowed = np.minimum(np.bincount(pair, table.read("probability", rounding)), MOST_ROUNDING)
    return prob / np.where(miss <= allowed + 1e-12, sums, 1.0)[pair]


def _terminated(table: Table) -> Floats:
    if "terminated" in table.columns:
        return table.read("terminated", spelling.read_flag)
    for name in table.columns.keys() - HEADINGS.keys():
        words = {text.lower() for text in table.distinct(name)}
        if words <= spelling.YES | spelling.NO and words & spelling.YES and words & spelling.NO:
            raise ModelError(
                f"column {name} says yes or no; name it terminated "
                "if it marks the end of an episode, or else remove it"
            )
    return np.zeros(len(table.lines))
