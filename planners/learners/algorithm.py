"""The two kinds of algorithm: prediction learns a given policy's V, and control learns Q.

An algorithm holds its table and its update rule, and never sees the env. Tables are dicts of
floats and lists, which Python reads several times faster than single entries of an array.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable
from functools import partial
from random import Random
from typing import Any, ClassVar, NamedTuple

import numpy as np

from planners import checks
from planners.array_types import Floats, Ints, Mask
from planners.checks import shown
from planners.learners.records import Transition, Update

UNAVAILABLE = -np.inf  # the Q of an action that a state does not have
NEGLIGIBLE = 1e-6  # a smaller trace is dropped, so that a step does not cost a whole episode


class Option(NamedTuple):
    """A keyword that only some algorithms take. The type of its default is its type."""

    default: Any
    help: str
    check: Callable[[Any, str], Any]  # from a value and its name to the value, or an error


def flag(value: object, name: str) -> bool:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    raise ValueError(f"{name} is {shown(value)}; give True or False")


TRACE_OPTIONS = {
    "trace": Option(0.0, "Lambda, the decay of the eligibility traces.", checks.fraction),
    "accumulate": Option(False, "A visit adds 1 to a trace, and does not set it to 1.", flag),
}


class Algorithm:
    """An update rule. The command and the explorer show it from its class attributes alone."""

    name: ClassVar[str] = "this learner"
    title: ClassVar[str]
    rule: ClassVar[str]  # its target, in words
    source: ClassVar[str]  # what `Update.future` is; may name {next_state} and {next_action}
    predicts: ClassVar[bool]
    rates: ClassVar[tuple[str, ...]]  # which of epsilon and alpha it uses
    options: ClassVar[dict[str, Option]] = {}  # each becomes an attribute
    needs_next_action: ClassVar[bool] = False

    # By default, an entry's nth update has the step size n ** -decay. With 1, a target that
    # bootstraps forgets its first errors too slowly, and with 0.5 the noise never dies down.
    decay: ClassVar[float] = 0.65

    def __init__(self, available: Mask, gamma: float, rng: Random, options: dict[str, Any]) -> None:
        self.available, self.gamma, self.rng = available, gamma, rng
        self.epsilon = 0.0
        self.alpha: float | None = None
        self.visits: dict[Hashable, int] = defaultdict(int)
        self.traces: dict[Any, float] | None = None
        for name in options.keys() - self.options.keys():
            takes = ", ".join(self.options) or "none"
            raise ValueError(f"{self.name} has no option {name}; its own options are: {takes}")
        for name, option in self.options.items():
            setattr(self, name, option.check(options.get(name, option.default), name))

    def set_up(self) -> None:
        """Make whatever the algorithm keeps beside its table, once the table is there."""

    def begin_episode(self) -> None:
        """Forget whatever belongs to one episode."""

    def learn(self, step: Transition) -> list[Update]:
        """Update the table from one transition, and report what changed."""
        raise NotImplementedError

    def catch_up(self) -> None:
        """Do any work that was put off, because a checkpoint is about to read the table."""

    def next_step_size(self, entry: Hashable) -> float:
        """Count one more update of this entry, and give its step size."""
        self.visits[entry] += 1
        return self.step_size(entry)

    def step_size(self, entry: Hashable) -> float:
        return self.visits[entry] ** -self.decay if self.alpha is None else self.alpha


class Prediction(Algorithm):
    """Learns `v[state]`, the values of the policy that it is shown."""

    predicts = True
    rates = ("alpha",)

    def start_from(self, values: Any) -> None:
        initial = _initial("values", values, np.ones(len(self.available), bool))
        states = np.flatnonzero(initial)
        self.v = defaultdict(float, zip(states.tolist(), initial[states].tolist(), strict=True))
        self.set_up()

    def table(self) -> Floats:
        return as_array(self.v, self.available.shape[:1])


class Control(Algorithm):
    """Learns `q[state][action]`, and acts epsilon-greedily by it."""

    predicts = False
    rates: ClassVar[tuple[str, ...]] = ("epsilon", "alpha")

    def start_from(self, q: Any) -> None:
        initial = _initial("q", q, self.available)
        states = np.flatnonzero(initial.any(axis=1) | ~self.available.all(axis=1))
        rows = np.where(self.available[states], initial[states], UNAVAILABLE)
        self.q: dict[int, list[float]] = defaultdict(partial(list, [0.0] * rows.shape[1]))
        self.q.update(zip(states.tolist(), rows.tolist(), strict=True))
        self.set_up()

    def choose(self, state: int) -> int:
        """Any action with probability epsilon, and otherwise a best one. Ties are drawn."""
        explores = self.rng.random() < self.epsilon
        actions = self.actions(state) if explores else self.best_actions(state)
        return actions[0] if len(actions) == 1 else self.rng.choice(actions)

    def actions(self, state: int) -> list[int]:
        return [action for action, value in enumerate(self.q[state]) if value != UNAVAILABLE]

    def best_actions(self, state: int) -> list[int]:
        row = self.q[state]
        best = max(row)
        if row.count(best) == 1:  # the usual case, in a third of the time
            return [row.index(best)]
        return [action for action, value in enumerate(row) if value == best]

    def table(self) -> Floats:
        return as_array(self.q, self.available.shape)

    def policy(self, dtype: Any = np.int64) -> Ints:
        """The first of each state's best actions."""
        policy = np.zeros(len(self.available), dtype)
        policy[list(self.q)] = [self.best_actions(state)[0] for state in self.q]
        return policy


def as_array(entries: dict[Any, Any], shape: tuple[int, ...]) -> Floats:
    """A dict keyed by state, or by (state, action), as an array with 0 for all that it lacks."""
    array = np.zeros(shape)
    for key, entry in entries.items():
        array[key] = entry
    return array


def _initial(name: str, table: Any, needed: Mask) -> Floats:
    initial = np.zeros(needed.shape) if table is None else np.array(table, float)
    if initial.shape != needed.shape or not np.isfinite(initial[needed]).all():
        raise ValueError(f"{name} is {shown(table)}; give finite numbers of shape {needed.shape}")
    return initial


def traces_after_visit(
    traces: dict[Any, float], entry: Any, decay: float, accumulate: bool
) -> dict[Any, float]:
    """Every eligibility trace decays by gamma lambda, and then the visited one is raised."""
    traces = {key: z for key, old in traces.items() if (z := decay * old) > NEGLIGIBLE}
    traces[entry] = 1.0 + (traces.get(entry, 0.0) if accumulate else 0.0)
    return traces


def check_finite(error: float) -> None:
    if not math.isfinite(error):
        raise ValueError("the values diverged; lower alpha or trace, or use accumulate=False")
