"""A model from a file as the subject of a command: its tables go by the names of its states."""

import json
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn, Self

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

import planners
from gridworld_env import World
from gridworld_env.checks import printable, shown
from gridworld_env.moves import Move
from planners.app.study.answers import ARROWS, Tables, as_shown, taking
from planners.app.study.columns import (
    MOST_ROWS,
    UNKNOWN,
    Rows,
    csv_cells,
    nulled,
    strict,
    tabulated,
)
from planners.app.study.parameters import LONGEST_NAME, flag
from planners.app.subjects.sheets import COLUMNS
from planners.array_types import Mask
from planners.models import spelling

FEWEST_STEPS, MOST_STEPS = 100, 1000  # of an episode: a small world's limit, and a few seconds
MOST_NAMED = 12  # terminal states or tied actions, in a list for a terminal
OF_ACTIONS = "q", "probs"  # the tables with a number for each action


class ModelSubject:
    """A model, with the discount and the start that its file lacks. `GridSubject` is its twin."""

    world = None

    def __init__(self, name: str, mdp: planners.MDP, start: Hashable) -> None:
        self.name, self.mdp, self.start = name, mdp, start
        self.gamma, self.costs, self.size = mdp.discount(None), mdp.costs, mdp.n_states
        self.acting = ~mdp.kinds.without_actions
        self.time_limit = min(max(3 * self.size, FEWEST_STEPS), MOST_STEPS)
        self._offered = self.acting[mdp.row_states]  # the rows that are actions with a name

    @classmethod
    def load(cls, spec: str, start: str | None = None) -> Self:
        """Read a model. By default it gets a plain map's gamma, and starts in its first state."""
        mdp = planners.load_model(spec)
        terminal = mdp.kinds.without_actions
        first = spelling.read_name(start) if start else mdp.state_name(int(terminal.argmin()))
        if terminal[mdp.state_number(first)]:
            raise ValueError(f"--start {shown(start)} is terminal; pick a state that has an action")
        gamma = World.gamma if mdp.gamma is None else mdp.gamma
        mdp = replace(mdp, gamma=gamma, starts=mdp.distribution(first))
        return cls(Path(spec).stem, mdp, first)

    def grid_for(self, option: str) -> NoReturn:
        advice = "to draw a model, use solve --dot FILE.dot"
        raise ValueError(f"{option} is for grid worlds, and this model has no grid; {advice}")

    def settings(self) -> dict[str, Any]:
        return {"gamma": self.gamma, "start": self.start}

    def with_settings(self, gamma: float | None = None, **settings: Any) -> Self:
        for name, value in settings.items():
            if value is not None:
                self.grid_for(flag(name))
        return type(self)(self.name, replace(self.mdp, gamma=self.mdp.discount(gamma)), self.start)

    def source(self) -> planners.MDP:
        return self.mdp

    def env(self, limit: int | None = None) -> Any:
        return gym.wrappers.TimeLimit(planners.as_env(self.mdp), limit or self.time_limit)

    def heading(self, objective: str = "") -> str:
        """It names the terminal states too, since a misspelt next state becomes one of them."""
        name = f"{self.name[:LONGEST_NAME]} ({self.size:,} states)"
        objective = objective or f"gamma {self.gamma:.12g}"
        lines = [f"{name}: {objective}, start {self.start}"]
        if terminal := np.flatnonzero(~self.acting).tolist():
            names = [str(self.mdp.state_name(state)) for state in terminal]
            lines.append(f"Terminal states: {_listed(names, ', ')}")
        return "\n".join(map(printable, lines))

    def description(self) -> str:
        mdp = self.mdp
        rows = (
            (
                *(mdp.state_name(state), mdp.action_name(state, action), mdp.state_name(arrival)),
                *(f"{p:g}", f"{as_shown(self.costs, reward):g}", "yes" if terminated else ""),
            )
            for state, action in self._pairs(self._offered)
            for p, arrival, reward, terminated in mdp.outcomes(state, action)
        )
        paid = "cost" if self.costs else "reward"
        columns = "state", "action", "next state", "probability", paid, "terminated"
        return "\n" + tabulated(columns, rows, int(mdp.row_lengths[self._offered].sum()))

    def as_text(self, tables: Tables, names: Sequence[str], decimals: int | None) -> str:
        """A column for each table, apart from Q, which needs a row for each action."""
        titles = {"values": "cost" if self.costs else "value"}
        columns = {titles.get(name, name): tables[name] for name in names if name != "q"}
        parts = [self.side_by_side(columns, decimals)] if columns else []
        if "q" in names:
            header = "state", "action", "Q (cost)" if self.costs else "Q"
            rows = self._entries("q", tables["q"])
            parts.append(tabulated(header, rows, int(self._offered.sum()), decimals))
        return "\n\n".join(parts)

    def side_by_side(self, tables: Mapping[str, NDArray[Any]], decimals: int | None = None) -> str:
        """A row for each state, with a column for each table of numbers or of actions."""
        mdp, states = self.mdp, range(min(self.size, MOST_ROWS))

        def cells_of(table: NDArray[Any]) -> list[Any]:
            if table.dtype.kind == "f":
                return list(table[states].tolist())
            tied: list[list[str]] = [[] for _ in states]
            for state, action in self._pairs(self._chosen(table) & (mdp.row_states < MOST_ROWS)):
                tied[state].append(str(mdp.action_name(state, action)))
            return [_listed(actions, " or ") or "(terminal)" for actions in tied]

        rows = zip(map(mdp.state_name, states), *map(cells_of, tables.values()), strict=True)
        return tabulated(("state", *tables), rows, self.size, decimals)

    def episode_in_words(self, episode: planners.Episode, moves: Sequence[Move]) -> Any:
        names = [printable(str(self.mdp.state_name(state))) for state in episode.states]
        taken = map(self.mdp.action_name, episode.states, episode.actions)
        return names, [printable(f"{a}, to {to}") for a, to in zip(taken, names[1:], strict=True)]

    def as_json(self, facts: dict[str, Any], tables: dict[str, NDArray[Any]]) -> Iterator[str]:
        named = {name: self._as_dict(name, nulled(table)) for name, table in tables.items()}
        head = {"model": self.name, "costs": self.costs, "settings": self.settings()}
        yield json.dumps(head | strict(facts) | named, allow_nan=False) + "\n"

    def as_csv(self, name: str, table: NDArray[Any], decimals: int | None = None) -> Rows:
        yield "state", *("cost" if self.costs and c == "value" else c for c in COLUMNS[name])
        if name not in ARROWS:
            for *names, number in self._entries(name, csv_cells(table, decimals)):
                yield *map(spelling.write_name, names), number
            return
        yield from (map(spelling.write_name, names) for names in self._entries(name, table))
        decided = self.mdp.row_states[self._chosen(table)]
        for state in np.setdiff1d(np.flatnonzero(self.acting), decided).tolist():
            yield spelling.write_name(self.mdp.state_name(state)), UNKNOWN

    def _pairs(self, rows: Mask) -> Iterator[tuple[int, int]]:
        """The state and the action of each of these rows."""
        at = np.flatnonzero(rows)
        return zip(self.mdp.row_states[at].tolist(), self.mdp.action_of(at).tolist(), strict=True)

    def _chosen(self, policy: NDArray[Any]) -> Mask:
        """The rows that a policy takes. It is a mask of rows, or an action for each state."""
        return self._offered & (policy if policy.dtype == bool else taking(self.mdp, policy) > 0)

    def _entries(self, name: str, table: NDArray[Any]) -> Iterator[tuple[Any, ...]]:
        """Each state's name with its entry, or its actions' names with theirs."""
        mdp = self.mdp
        if name not in (*ARROWS, *OF_ACTIONS):
            return zip(map(mdp.state_name, range(self.size)), table.tolist(), strict=True)
        rows = self._chosen(table) if name in ARROWS else self._offered
        names = ((mdp.state_name(s), mdp.action_name(s, a)) for s, a in self._pairs(rows))
        if name in ARROWS:
            return names
        numbers = table[rows].tolist()
        return ((*pair, number) for pair, number in zip(names, numbers, strict=True))

    def _as_dict(self, name: str, table: NDArray[Any]) -> dict[str, Any]:
        """A table by state, and Q then by action."""
        states = list(map(self.mdp.state_name, range(self.size)))
        # JSON's keys are text, so if there is both a 1 and a "1", they are spelt as in a file.
        key = str if len(set(map(str, states))) == len(states) else spelling.write_name
        entries: dict[str, Any] = {
            key(state): {} if name in OF_ACTIONS else None for state in states
        }
        for state, *action, entry in self._entries(name, table):
            within, at = (entries[key(state)], str(*action)) if action else (entries, key(state))
            within[at] = entry
        return entries


def _listed(names: list[str], between: str) -> str:
    more = len(names) - MOST_NAMED
    return between.join(names[:MOST_NAMED]) + (f"{between}{more:,} more" if more > 0 else "")
