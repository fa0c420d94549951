"""A model from a file as the subject of a command: its tables go by the names of its states."""

import json
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

import planners
from gridworld_env import World
from gridworld_env.checks import printable, shown
from gridworld_env.moves import Move
from planners.app.study.answers import ARROWS, SIGNED, Tables, as_shown
from planners.app.study.columns import MOST_ROWS, tabulated
from planners.app.study.parameters import LONGEST_NAME, flag
from planners.app.subjects.sheets import COLUMNS, read_model_sheet
from planners.app.subjects.subject import (
    UNKNOWN,
    Rows,
    Sheet,
    Subject,
    csv_cells,
    json_facts,
    nulled,
)
from planners.array_types import Mask
from planners.models import spelling

FEWEST_STEPS, MOST_STEPS = 100, 1000  # of an episode: a small world's limit, and a few seconds
MOST_NAMED = 12  # terminal states or tied actions, in a list for a terminal
OF_ACTIONS = "q", "probs"  # the tables with a number for each action


@dataclass(frozen=True, eq=False)
class ModelSubject(Subject):
    """A model with a discount and a start, neither of which its file holds."""

    name: str
    mdp: planners.MDP
    start: Hashable

    @classmethod
    def load(cls, spec: str, start: str | None = None) -> Self:
        """Read a model. By default it gets a plain map's gamma, and starts in its first state."""
        mdp = planners.load_model(spec)
        first = (
            spelling.read_name(start)
            if start
            else mdp.state_name(int(mdp.kinds.without_actions.argmin()))
        )
        if mdp.kinds.without_actions[mdp.state_number(first)]:
            raise ValueError(f"--start {shown(start)} is terminal; pick a state that has an action")
        gamma = World.gamma if mdp.gamma is None else mdp.gamma
        return cls(
            Path(spec).stem, replace(mdp, gamma=gamma, starts=mdp.distribution(first)), first
        )

    @property
    def gamma(self) -> float:
        return self.mdp.discount(None)

    @property
    def costs(self) -> bool:
        return self.mdp.costs

    @cached_property
    def acting(self) -> Mask:
        return ~self.mdp.kinds.without_actions

    @property
    def time_limit(self) -> int:
        return min(max(3 * self.size, FEWEST_STEPS), MOST_STEPS)

    def settings(self) -> dict[str, Any]:
        return {"gamma": self.gamma, "start": self.start}

    def with_settings(self, gamma: float | None = None, **settings: Any) -> Self:
        for name, value in settings.items():
            if value is not None:
                self.grid_for(flag(name))
        return replace(self, mdp=replace(self.mdp, gamma=self.mdp.discount(gamma)))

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

    def table(self, tables: Tables, name: str) -> NDArray[Any]:
        return tables.compact(name)

    def tables_as_text(self, tables: Tables, names: Sequence[str], decimals: int | None) -> str:
        """A column for each table, apart from Q, which needs a row for each action."""
        titles = {"values": "cost" if self.costs else "value"}
        columns = {titles.get(name, name): tables.compact(name) for name in names if name != "q"}
        parts = [self._by_state(columns, decimals)] if columns else []
        if "q" in names:
            header = "state", "action", "Q (cost)" if self.costs else "Q"
            rows = self._entries("q", tables.compact("q"))
            parts.append(tabulated(header, rows, int(self._offered.sum()), decimals))
        return "\n\n".join(parts)

    def side_by_side(self, tables: Mapping[str, NDArray[Any]]) -> str:
        return self._by_state(tables)

    def episode_in_words(self, episode: planners.Episode, moves: Sequence[Move]) -> Any:
        names = [printable(str(self.mdp.state_name(state))) for state in episode.states]
        taken = map(self.mdp.action_name, episode.states, episode.actions)
        return names, [printable(f"{a}, to {to}") for a, to in zip(taken, names[1:], strict=True)]

    def as_json(self, facts: dict[str, Any], tables: dict[str, NDArray[Any]]) -> Iterator[str]:
        named = {name: self._as_dict(name, nulled(table)) for name, table in tables.items()}
        whole = {"model": self.name, "costs": self.costs, **json_facts(self, facts), **named}
        yield json.dumps(whole, allow_nan=False) + "\n"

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

    def parse_sheet(self, text: str, name: str) -> Sheet:
        sheet = read_model_sheet(self.mdp, text, name)
        return sheet._replace(table=as_shown(self.costs and name in SIGNED, sheet.table))

    def layouts(self, name: str) -> str:
        return f"a line for each entry under the header state,{','.join(COLUMNS[name])}"

    @cached_property
    def _offered(self) -> Mask:
        """Which of the model's rows are actions that have a name."""
        return self.acting[self.mdp.row_states]

    def _pairs(self, rows: Mask) -> Iterator[tuple[int, int]]:
        """The state and the action of each of these rows."""
        at = np.flatnonzero(rows)
        return zip(self.mdp.row_states[at].tolist(), self.mdp.action_of(at).tolist(), strict=True)

    def _per_row(self, table: NDArray[Any]) -> NDArray[Any]:
        return self.mdp.per_row(table) if table.ndim == 2 else table

    def _chosen(self, policy: NDArray[Any]) -> Mask:
        """The rows that a policy takes. It is a mask of tied actions, or one for each state."""
        if policy.dtype != bool:
            actions = self.mdp.action_of(np.arange(self.mdp.n_rows))
            policy = policy[self.mdp.row_states] == actions
        return np.where(self._per_row(policy), self._offered, False)

    def _by_state(self, columns: Mapping[str, NDArray[Any]], decimals: int | None = None) -> str:
        """A row for each state, with a column for each table of numbers or of actions."""
        mdp, states = self.mdp, range(min(self.size, MOST_ROWS))

        def cells_of(table: NDArray[Any]) -> list[Any]:
            if table.dtype.kind == "f":
                return list(table[states].tolist())
            tied: list[list[str]] = [[] for _ in states]
            for state, action in self._pairs(self._chosen(table) & (mdp.row_states < MOST_ROWS)):
                tied[state].append(str(mdp.action_name(state, action)))
            return [_listed(actions, " or ") or "(terminal)" for actions in tied]

        rows = zip(map(mdp.state_name, states), *map(cells_of, columns.values()), strict=True)
        return tabulated(("state", *columns), rows, self.size, decimals)

    def _entries(self, name: str, table: NDArray[Any]) -> Iterator[tuple[Any, ...]]:
        """Each state's name with its entry, or its actions' names with theirs."""
        mdp = self.mdp
        if name not in (*ARROWS, *OF_ACTIONS):
            return zip(map(mdp.state_name, range(self.size)), table.tolist(), strict=True)
        rows = self._chosen(table) if name in ARROWS else self._offered
        names = ((mdp.state_name(s), mdp.action_name(s, a)) for s, a in self._pairs(rows))
        if name in ARROWS:
            return names
        numbers = self._per_row(table)[rows].tolist()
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
