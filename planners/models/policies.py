"""The forms that a policy can take, checked once for everything that follows one."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from planners.checks import shown
from planners.models.mdp import MDP, SUM_TOLERANCE, Floats, Matrix

Rule = NDArray[Any]  # (states,) actions, or (states, actions) probabilities


class Policy:
    """A rule for every step, or a rule for each step in turn."""

    def __init__(self, given: Any, shape: tuple[int, int], mdp: MDP | None = None) -> None:
        """Whole numbers are actions; floats or booleans with a column an action are chances."""
        self.shape, self.mdp = shape, mdp
        if isinstance(given, Mapping):
            given = self._by_name(given)
        try:
            table = np.asarray(given)
        except ValueError:
            table = np.asarray(None)
        kind = table.dtype.kind
        timed_actions = is_timed_actions(table, shape)
        if kind in "iuf" and (table.shape == shape[:1] or timed_actions):
            self.rules = self._actions(table.reshape(-1, shape[0]))
            self.timed = timed_actions
        elif kind in "iufb" and table.ndim in (2, 3) and table.shape[-2:] == shape:
            self.rules = self._chances(table.reshape(-1, *shape))
            self.timed = table.ndim == 3
        else:
            found = f"has shape {table.shape}" if kind in "iufb" else f"is {shown(given)}"
            raise ValueError(
                f"the policy {found}; give {shape[:1]} actions or {shape} probabilities, "
                "or one of those for each step"
            )

    def rule(self, step: int) -> Rule:
        rule: Rule = self.rules[step if self.timed else 0]
        return rule

    def horizon(self, horizon: int | None) -> int | None:
        """A policy with a rule for each step brings its own horizon."""
        if self.timed and horizon is not None and horizon > len(self.rules):
            raise ValueError(
                f"the policy has rules for {len(self.rules)} steps, but {horizon} are asked for; "
                f"solve with horizon={horizon}"
            )
        return len(self.rules) if self.timed and horizon is None else horizon

    def _place(self, state: int, action: int | None = None) -> str:
        return self.mdp.place(state, action) if self.mdp else f"state {state}"

    def _by_name(self, given: Mapping[Any, Any]) -> list[Any]:
        actions = []
        for state in range(self.shape[0]):
            name = self.mdp.state_name(state) if self.mdp else state
            named = self.mdp.actions[state] if self.mdp and self.mdp.actions else None
            names = range(self.shape[1]) if named is None else named
            if given.get(name) not in names:
                raise ValueError(
                    f"the policy has {shown(given.get(name))} for {self._place(state)}; "
                    "give one of that state's actions"
                )
            actions.append(names.index(given.get(name)))
        return actions

    def _actions(self, table: NDArray[Any]) -> NDArray[Any]:
        wrong = (table < 0) | ~(table < self.shape[1])
        if table.dtype.kind == "f":
            wrong |= table != np.floor(table)
        if wrong.any():
            raise ValueError(
                f"the policy has action {shown(table[wrong][0])} in "
                f"{self._place(np.argwhere(wrong)[0][1])}; give one from 0 to {self.shape[1] - 1}"
            )
        table = table if table.dtype.kind == "i" else table.astype(np.int64)
        if self.mdp and not self.mdp.available.all():
            self._refuse_missing(~self.mdp.available[np.arange(self.shape[0]), table], table)
        return table

    def _chances(self, table: NDArray[Any]) -> Floats:
        sums = table.sum(axis=2, dtype=float)
        wrong = sums == 0 if table.dtype == bool else ~(np.abs(sums - 1) <= 10 * SUM_TOLERANCE)
        wrong |= table.min(axis=2) < 0
        if wrong.any():
            step, state = np.argwhere(wrong)[0]
            raise ValueError(
                f"the policy's probabilities in {self._place(state)} are "
                f"{shown(table[step, state].tolist())}; make them 0 or more, with a sum of 1"
            )
        if self.mdp and not self.mdp.available.all():
            missing = (table > 0) & ~self.mdp.available
            self._refuse_missing(missing.any(axis=2), missing.argmax(axis=2))
        chances: Floats = table / sums[..., None]
        return chances

    def _refuse_missing(self, wrong: Any, actions: NDArray[Any]) -> None:
        if wrong.any():
            step, state = np.argwhere(wrong)[0]
            raise ValueError(
                f"{self._place(state, actions[step, state])}: the policy takes this action, "
                "but the state lacks it; pick another"
            )


def is_timed_actions(table: NDArray[Any], shape: tuple[int, int]) -> bool:
    return table.ndim == 2 and table.shape[1] == shape[0] and table.dtype.kind in "iu"


def mean_under(rule: Rule, table: Floats) -> Floats:
    """Each state's mean of a (states, actions) table under a rule."""
    if rule.ndim == 1:
        return table[np.arange(len(rule)), rule]
    mean: Floats = np.einsum("sa,sa->s", rule, np.where(rule > 0, table, 0.0))
    return mean


def moves_under(rule: Rule, mdp: MDP) -> Matrix:
    """(states, states): the chance of going on from each state to each, under a rule."""
    if rule.ndim == 1:
        return mdp.transitions[np.arange(mdp.n_states) * mdp.n_actions + rule]
    rows = np.flatnonzero(rule)
    entries = rule.ravel()[rows], (rows // mdp.n_actions, rows)
    return sparse.csr_array(entries, shape=(mdp.n_states, rule.size)) @ mdp.transitions
