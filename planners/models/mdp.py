"""A finite Markov decision process: its outcomes, and the names and starts that go with them."""

from collections.abc import Callable, Hashable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from planners import checks
from planners.array_types import Floats, Ints, Mask
from planners.checks import ModelError, shown
from planners.models.arrays import in_layout, read_arrays
from planners.models.functions import MOST_STATES, Actions, walk
from planners.models.functions import Outcomes as OutcomesOf
from planners.models.named import SUM_TOLERANCE, numbered, start_probabilities_by_name
from planners.models.outcomes import Outcomes
from planners.models.states import StateKinds
from planners.numerics.frozen import frozen_property

MAX_REWARD = 1e150  # its square is still finite


class OutcomeError(ModelError):
    """An error in one outcome of a model."""

    outcome: int  # its index, from which a reader can tell where it was written


@dataclass(frozen=True, eq=False, repr=False)
class MDP(Outcomes):
    """A finite Markov decision process, which every planner accepts.

    Make one with `as_mdp`, `load_model`, `MDP.from_arrays` or `MDP.from_function`, which check it.
    States and actions are numbered from 0. If they came with names, the names are kept too. All its
    arrays are read-only.

    Attributes:
        n_states: The number of states.
        n_actions: The number of columns of Q. A state may lack some of these actions.
        gamma: The model's own discount, or None.
        starts: (states,) probabilities of the first state, or None.
        states: The name of each state, or None if the names are the numbers.
        costs: Whether the model came with costs. Its rewards are then the negated costs.
    """

    gamma: float | None = None
    starts: Floats | None = None
    goal: Mask | None = None  # the states in which termination is a success
    states: Sequence[Hashable] | None = None
    actions: Sequence[Sequence[Hashable]] | None = None  # each state's names for the columns
    columns: int | None = None  # of the grid that the states form, to name them by position
    level_shape: tuple[int, int] | None = None  # of a pool, whose states are its levels in turn
    picture: Callable[..., bytes] | None = None  # draws that grid as a PNG
    acts_as: Ints | None = None  # (states,) what `as_env` does for an action that a state lacks
    costs: bool = False
    came_dense: bool = False  # whether it was made from a dense array

    @classmethod
    def from_arrays(
        cls, transitions: Any, rewards: Any, *, layout: str, gamma: float | None = None
    ) -> "MDP":
        """Make a model from the dense or sparse arrays that other toolboxes use.

        None, or a reward of -inf, marks an action that the state lacks. A terminal state is one
        whose actions all lead back to itself, with probability 1 and a reward of 0.

        Args:
            transitions: The probabilities, in the shape that `layout` names.
            rewards: (states,), (states, actions), or the shape of `transitions`.
            layout: "sas" for (states, actions, states), or a sparse matrix with a row for each
                state and action. "ass" for (actions, states, states), or a list with one matrix
                for each action.
            gamma: The discount to use when a call gives none.

        Returns:
            The checked model.

        Raises:
            ModelError: If a shape does not fit, or an action's probabilities do not sum to 1.

        Example:
            >>> from planners import MDP
            >>> stay, switch = [[1, 0], [0, 1]], [[0, 1], [1, 0]]
            >>> MDP.from_arrays([stay, switch], [[0, 1], [2, 0]], layout="ass", gamma=0.5)
            MDP(2 states, 2 actions, gamma=0.5)
        """
        rows, reward, expected, came_dense = read_arrays(transitions, rewards, layout)
        mdp = cls(
            n_states=rows.shape[1],
            n_actions=rows.shape[0] // rows.shape[1],
            slots=np.arange(rows.shape[0]),
            first=rows.indptr.astype(np.uint32),
            prob=rows.data,
            next_state=rows.indices.astype(np.uint32),
            reward=reward,
            terminated=np.zeros(rows.nnz, bool),
            gamma=None if gamma is None else checks.fraction(gamma, "gamma"),
            came_dense=came_dense,
        ).checked()
        if expected is not None:  # a sum over the outcomes would round them
            mdp.__setstate__({"row_rewards": mdp.per_row(expected)})
        return mdp._prepared()

    @classmethod
    def from_function(
        cls,
        start: Any,
        actions: Actions,
        outcomes: OutcomesOf,
        *,
        gamma: float | None = None,
        max_states: int = MOST_STATES,
    ) -> "MDP":
        """Make a model of the states that can be reached from `start`, by asking two functions.

        A state is any hashable value. Neither function is asked about a terminal state.

        Args:
            start: The first state, or a dict from states to their probabilities.
            actions: A list of actions, or a function from a state to its list.
            outcomes: `outcomes(state, action)` lists every outcome, as a tuple
                `(prob, next_state, reward, terminated)`. It must not sample.
            gamma: The discount to use when a call gives none.
            max_states: The most states to look for.

        Returns:
            The checked model, which keeps the names of the states and actions.

        Raises:
            ModelError: If an outcome is malformed, an action's probabilities do not sum to 1, or
                there are more than `max_states` states.

        Example:
            >>> from planners import MDP
            >>> def outcomes(left, take):
            ...     return [(1.0, left - take, -1.0, left <= take)]
            >>> MDP.from_function(3, [1, 2], outcomes)
            MDP(5 states, 3 actions, gamma=None)
        """
        gamma = None if gamma is None else checks.fraction(gamma, "gamma")
        model = walk(start, actions, outcomes, checks.count(max_states, "max_states"))
        mdp = cls(**numbered(model)[0], gamma=gamma).checked()
        return replace(mdp, starts=mdp.distribution(start))._prepared()

    def to_arrays(self, *, layout: str, dense: bool | None = None) -> tuple[Any, Floats]:
        """Give the model as `from_arrays` takes it.

        Arrays cannot mark an outcome as terminated. If such an outcome leads to a state that is
        not terminal, it is sent to an extra, last state that is.

        Args:
            layout: "sas" or "ass", as in `from_arrays`.
            dense: Whether to give a dense array. By default, only if the model came as one.

        Returns:
            The transitions, and the (states, actions) expected rewards.

        Raises:
            ValueError: If the layout is unknown.
        """
        states, actions = self.shape
        prob, target = self.prob, self.next_state.astype(int)
        first = np.append(0, self.table(self.row_lengths, 0).cumsum(dtype=int))
        rewards = self.rewards.copy()
        if (loose := self.terminated & ~self.kinds.terminal[target]).any():
            target = np.r_[np.where(loose, states, target), [states] * actions]
            prob, first = np.r_[prob, [1.0] * actions], np.r_[first, first[-1] + 1 + range(actions)]
            rewards, states = np.vstack([rewards, np.zeros(actions)]), states + 1
        rows = sparse.csr_array((prob, target, first), shape=(rewards.size, states), copy=True)
        return in_layout(rows, layout, self.came_dense if dense is None else dense), rewards

    @frozen_property
    def kinds(self) -> StateKinds:
        """Which states are terminal, which are exits, and in which the agent decides."""
        # A copy, since a cycle of references would keep a large model in memory for longer.
        return StateKinds(copy(self), self.starts, self.actions)

    def with_terminations(self) -> Self:
        """The same model, in which every outcome that enters a terminal state is terminated.

        Arrays can mark the end of an episode only by a terminal state. Such a state is worth 0
        under every discounted or total-reward backup, so this changes no value.
        """
        return self if self.goal is not None else self._terminating or self  # a grid marks them

    @frozen_property
    def _terminating(self) -> Self | None:
        terminated = self.terminated | self.kinds.terminal.take(self.next_state)
        if np.array_equal(terminated, self.terminated):
            return None
        marked = replace(self, terminated=terminated)
        marked.__setstate__({"row_rewards": self.row_rewards})
        return marked

    def _prepared(self) -> Self:
        """Find the terminal states now, and make a dense matrix, since every solver needs them."""
        if (mdp := self.with_terminations()).is_dense:
            _ = mdp.row_transitions
        return self

    def following(self, rule: NDArray[Any]) -> Self:
        """The model in which each state has one action, which is to follow a policy.

        Args:
            rule: (states,) actions, or (states, actions) probabilities.
        """
        if rule.ndim == 1:
            return self.taking_rows(self.rows_under(rule), **self._one_action)
        return self.following_rows(self.per_row(rule))

    def following_rows(self, probs: Floats) -> Self:
        """`following`, for a policy that is given as the probability of each row."""
        probs = self.prob * probs.repeat(self.row_lengths)
        return replace(self, first=self.graph[0], prob=probs, **self._one_action).keeping(probs > 0)

    @property
    def _one_action(self) -> dict[str, Any]:
        return {"n_actions": 1, "slots": np.arange(self.n_states), "actions": None, "acts_as": None}

    @property
    def wins(self) -> Mask:
        """The outcomes that end the episode in a goal."""
        return self.terminated & (False if self.goal is None else self.goal[self.next_state])

    def discount(self, gamma: float | None) -> float:
        """`gamma`, checked, or the model's own discount if it is None."""
        if gamma is None and self.gamma is None:
            raise ValueError("this model has no discount of its own; pass gamma=, from 0 to 1")
        return checks.fraction(self.gamma if gamma is None else gamma, "gamma")

    def checked_values(self, given: ArrayLike | None, gamma: float) -> Floats:
        """A user's values, to back up from, as a new (states,) array; zeros if there are none."""
        try:
            values = np.zeros(self.n_states) if given is None else np.array(given, float).ravel()
        except (TypeError, ValueError):
            raise ValueError(f"values are {shown(given)}; give a number for each state") from None
        if len(values) != self.n_states:
            raise ValueError(
                f"there are {len(values)} values for {self.n_states} states; give one each"
            )
        if not (proper := values < np.inf).all():
            state = int(proper.argmin())
            raise ValueError(f"the value of {self.place(state)} is {values[state]}; give a number")
        return values if gamma > 0 else np.zeros(self.n_states)  # since 0 * -inf would be NaN

    def state_name(self, state: int) -> Hashable:
        """The name of a state, which is its number if the model has no names.

        Args:
            state: The number of the state.
        """
        return int(state) if self.states is None else self.states[state]

    def action_name(self, state: int, action: int) -> Hashable:
        """The name of an action.

        Args:
            state: The number of a state.
            action: The number of an action, which is its column of Q.

        Returns:
            The name, or None for an action of a terminal state that was given no actions.
        """
        if self.actions is None:
            return int(action)
        return self.actions[state][action] if action < len(self.actions[state]) else None

    def state_number(self, name: object) -> int:
        """The number of a state, which is its index in every array.

        Args:
            name: The state's name.

        Raises:
            ValueError: If no state has this name.
        """
        names = range(self.n_states) if self.states is None else self.states
        if name not in names:
            raise ValueError(f"there is no state {shown(name)}; give one such as {shown(names[0])}")
        return names.index(name)

    def named_values(self, values: Floats) -> dict[Hashable, float]:
        """From a (states,) array to `{state: value}`."""
        return {self.state_name(state): value for state, value in enumerate(values.tolist())}

    def named_policy(self, policy: Ints) -> dict[Hashable, Hashable]:
        """From a (states,) array to `{state: action}`, with None where a state has no action."""
        return {self.state_name(s): self.action_name(s, a) for s, a in enumerate(policy.tolist())}

    def named_q(self, row_q: Floats) -> dict[Hashable, dict[Hashable, float]]:
        """From an entry for each row to `{state: {action: value}}`."""
        named: dict[Hashable, dict[Hashable, float]] = {}
        for slot, value in zip(self.slots.tolist(), row_q.tolist(), strict=True):
            state, action = divmod(slot, self.n_actions)
            menu = named.setdefault(self.state_name(state), {})
            if (name := self.action_name(state, action)) is not None:
                menu[name] = value
        return named

    def distribution(self, start: Any) -> Floats:
        """(states,) probabilities, from a state's name or a dict of names and probabilities."""
        names = range(self.n_states) if self.states is None else self.states
        probs = start_probabilities_by_name(start)
        found = {name: state for state, name in enumerate(names) if name in probs}
        starts = np.zeros(self.n_states)
        for name, prob in probs.items():
            starts[found[name] if name in found else self.state_number(name)] = prob
        return starts

    def place(self, state: int, action: int | None = None) -> str:
        """A state, and perhaps an action, as a message names them."""
        words = f"state {shown(self.state_name(state))}"
        if self.columns:
            words += " (row {}, column {})".format(*divmod(int(state), self.columns))
        if self.level_shape:
            level, cell = divmod(int(state), self.level_shape[0] * self.level_shape[1])
            words += " (level {}, row {}, column {})".format(
                level, *divmod(cell, self.level_shape[1])
            )
        if action is not None:
            words += f", action {shown(self.action_name(state, action))}"
        return words

    def fault(self, outcome: int, what: str) -> OutcomeError:
        """An error that names the state and action of an outcome."""
        row = int(np.searchsorted(self.first, outcome, side="right")) - 1
        error = OutcomeError(f"{self.place(*divmod(self.slots[row], self.n_actions))}: {what}")
        error.outcome = outcome
        return error

    def checked(self) -> Self:
        """The same model with rows that sum to exactly 1, and no outcome of probability 0.

        Raises:
            ModelError: If it is not an MDP.
        """
        probs, reward = self.prob, self.reward
        if not probs.min(initial=0) >= 0:
            at = int((probs >= 0).argmin())
            raise self.fault(at, f"a probability is {probs[at]:g}; give one from 0 to 1")
        if not np.abs(reward).max(initial=0) <= MAX_REWARD:
            at = int((np.abs(reward) <= MAX_REWARD).argmin())
            raise self.fault(at, f"a reward is {reward[at]:g}; give a finite number")
        if self.next_state.max(initial=0) >= self.n_states:
            at = int((self.next_state >= self.n_states).argmax())
            wrong, last = self.next_state.view(np.int32)[at], self.n_states - 1
            raise self.fault(at, f"a next state is {wrong}; give a state from 0 to {last}")
        mdp = self if self.row_lengths.all() else self.keeping(np.ones(len(probs), bool))
        if not (counts := mdp.by_state.counts).all():
            raise ModelError(
                f"{self.place(int(counts.argmin()))} has no action; list its actions or, if it is "
                "terminal, mark every outcome that leads to it as terminated"
            )
        sums = mdp.row_totals(probs)
        if (wrong := np.abs(sums - 1) > SUM_TOLERANCE).any():
            raise mdp.fault(mdp.first[wrong.argmax()], wrong_sum(sums[wrong.argmax()]))
        mdp = replace(mdp, prob=probs / sums.repeat(mdp.row_lengths))
        return mdp if probs.all() else mdp.keeping(probs > 0)

    def __repr__(self) -> str:
        return f"MDP({self.n_states} states, {self.n_actions} actions, gamma={self.gamma})"


def wrong_sum(total: float) -> str:
    """What to say of an action whose probabilities do not sum to 1."""
    if total > 1:
        return f"the probabilities sum to {total:.9g}, not 1; look for a wrong or repeated outcome"
    return (
        f"the probabilities sum to {total:.9g}, not 1; look for a wrong or missing outcome. If the "
        "rest is the probability that the episode ends, list it as an outcome that is terminated"
    )
