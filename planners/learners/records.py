"""What a learner reports: each transition, each update, and the result of a whole run."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from planners.array_types import Floats, Ints


class Transition(NamedTuple):
    """One step of experience. States and actions are rows and columns of Q, counted from 0."""

    state: int
    action: int
    reward: float
    next_state: int
    terminated: bool = False
    truncated: bool = False
    next_action: int | None = None  # only for a learner whose target needs it, such as SARSA


class Update(NamedTuple):
    """One change to one entry of a learner's table::

        target = rewards[0] + gamma rewards[1] + ... + gamma^len(rewards) future
        new = old + alpha trace (target - old)

    It also has the `state` and `action` of its first transition, and the `next_state`,
    `next_action` and `terminated` of its last.

    Attributes:
        transitions: The transitions whose rewards the target adds up.
        future: The estimate of what follows them. It is 0 after a terminal state.
        target: What the entry moves toward.
        alpha: The step size.
        old: The entry before the update.
        table: The name of the table: "Q", "V", or "Q1" and "Q2" in double Q-learning.
        trace: The entry's eligibility trace. It is 1 unless traces accumulate.
        planned: Whether the transition was replayed from a model, and not just taken.
    """

    transitions: Sequence[Transition]
    future: float
    target: float
    alpha: float
    old: float
    table: str = "Q"
    trace: float = 1.0
    planned: bool = False

    @property
    def new(self) -> float:
        """The entry after the update."""
        return self.old + self.alpha * self.trace * (self.target - self.old)

    @property
    def rewards(self) -> tuple[float, ...]:
        """The reward of each transition."""
        return tuple(step.reward for step in self.transitions)

    @property
    def state(self) -> int:
        return self.transitions[0].state

    @property
    def action(self) -> int:
        return self.transitions[0].action

    @property
    def next_state(self) -> int:
        return self.transitions[-1].next_state

    @property
    def next_action(self) -> int | None:
        return self.transitions[-1].next_action

    @property
    def terminated(self) -> bool:
        return self.transitions[-1].terminated


class Step(NamedTuple):
    """One transition, and what a `Learner` learned from it.

    It also has the `future`, `alpha`, `old` and `new` of its first update, or None for each if
    there was no update.

    Attributes:
        state: Where the step began.
        action: The action taken, counted from 0.
        reward: The reward received.
        next_state: Where the step ended.
        terminated: Whether that is a terminal state.
        truncated: Whether the episode was cut off there.
        next_action: The action that SARSA chose to take next. It is None for other learners.
        updates: Each `Update` that the step caused, in order. Monte Carlo makes all of its
            updates at an episode's last step, and Dyna-Q makes several at every step.
    """

    state: int
    action: int
    reward: float
    next_state: int
    terminated: bool
    truncated: bool
    next_action: int | None
    updates: list[Update]

    @property
    def future(self) -> float | None:
        return self.updates[0].future if self.updates else None

    @property
    def alpha(self) -> float | None:
        return self.updates[0].alpha if self.updates else None

    @property
    def old(self) -> float | None:
        return self.updates[0].old if self.updates else None

    @property
    def new(self) -> float | None:
        return self.updates[0].new if self.updates else None


class Checkpoint(NamedTuple):
    """The greedy policy after this many steps."""

    steps: int
    policy: Ints


class ValuesCheckpoint(NamedTuple):
    """The estimated values after this many steps."""

    steps: int
    values: Floats


@dataclass(frozen=True, eq=False)
class Learned:
    """The result of a learner of Q, such as `q_learning`.

    Attributes:
        q: The value of each action, of shape (states, actions). It is -inf for an action that
            the state does not have.
        policy: The greedy action in each state, counted from 0, of shape (states,).
        history: Pairs `(steps, policy)`: the greedy policy at up to 50 points of the run.
        returns: The undiscounted return of each training episode.
        ends: The step at which each of those episodes ended.
    """

    q: Floats = field(repr=False)
    policy: Ints
    history: list[Checkpoint] = field(repr=False)
    returns: list[float] = field(repr=False)
    ends: list[int] = field(repr=False)

    @property
    def values(self) -> Floats:
        """The largest Q of each state, of shape (states,)."""
        values: Floats = self.q.max(axis=1)
        return values


@dataclass(frozen=True, eq=False)
class Predicted:
    """The result of a learner of a given policy's values: `monte_carlo` or `td`.

    Attributes:
        values: The estimated value of each state, of shape (states,). It is 0 in a state from
            which no step was taken.
        history: Pairs `(steps, values)`: the estimates at up to 50 points of the run.
        returns: The undiscounted return of each episode.
        ends: The step at which each of those episodes ended.
    """

    values: Floats
    history: list[ValuesCheckpoint] = field(repr=False)
    returns: list[float] = field(repr=False)
    ends: list[int] = field(repr=False)
