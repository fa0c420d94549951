"""Any learner, a step at a time."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest
from numbers import Real
from typing import Any

import numpy as np

from planners.array_types import Floats, Ints
from planners.checks import shown
from planners.learners.algorithm import Control, Prediction, as_array, flag
from planners.learners.loop import Kind, Loop, Rate
from planners.learners.records import Step, Transition
from planners.learners.registry import LEARNERS


class Learner(Loop):
    """Any of the learners, a step at a time. It can be copied and pickled, if its arguments can.

    Args:
        env: A Gymnasium env with discrete observations and actions. It is reset at once, and
            again after each episode's last step.
        method: The name of the learner's function, such as "sarsa" or "td". Or a class of your
            own, such as a subclass of `planners.learners.q_learning.QLearning`.
        gamma: The discount. By default it is the env's own.
        seed: Seeds the env and the learner.
        epsilon: The probability of a random action: a number, which stays as it is, or a
            function of the episode, counted from 0. It may be set between steps.
        alpha: The step size, in the same forms. By default it shrinks with each visit. It may be
            set between steps.
        q: The table to start from, of shape (states, actions). By default it is all 0.
        **options: The method's own keywords, such as `trace=`. "monte_carlo" and "td" need
            `policy=` or `probs=`, and start from `values=`, of shape (states,), in place of `q`.

    Attributes:
        state: Where the next step begins.
        steps: How many steps it has learned from.
        returns: The undiscounted return of each episode that has ended.
        ends: The step at which each of those episodes ended.

    Raises:
        ValueError: If the env is not discrete, or an argument does not fit the method.

    Example:
        >>> import gymnasium as gym, gridworld_env, planners
        >>> learner = planners.Learner(gym.make("BellmanGrid-v0"), "q_learning", alpha=0.5)
        >>> [step] = learner.feed([(1, 2, 1.0, 2, True)])  # right, into the goal
        >>> step.old, step.new
        (0.0, 0.5)
        >>> learner.run(episodes=10)
        >>> len(learner.returns)
        11
    """

    def __init__(
        self,
        env: Any,
        method: str | Kind = "q_learning",
        gamma: float | None = None,
        seed: int | None = None,
        epsilon: Rate = 0.1,
        alpha: Rate | None = None,
        q: Any = None,
        **options: Any,
    ) -> None:
        kind = LEARNERS.get(method) if isinstance(method, str) else method
        if not (isinstance(kind, type) and issubclass(kind, Control | Prediction)):
            raise ValueError(
                f"method is {shown(method)}; give one of {', '.join(LEARNERS)}, or a subclass of "
                "a learner's class, such as planners.learners.q_learning.QLearning"
            )
        super().__init__(env, kind, gamma, seed, epsilon, alpha, q=q, **options)

    def step(self, action: int | None = None) -> Step:
        """Take one step in the env, and learn from it.

        Args:
            action: The action to take, counted from 0. By default the learner chooses.

        Returns:
            The transition, and the updates that it caused.

        Raises:
            ValueError: If the present state does not have this action.
        """
        self._read_rates()
        chosen = self._next_action if action is None else self._action(self.state, action)
        transition, updates = self._take(chosen)
        return Step(*transition, updates)

    def feed(self, transitions: Iterable[Sequence[Any]]) -> list[Step]:
        """Learn from given transitions, in order, and not from the env.

        An episode goes on while each transition begins where the one before it ended. It counts
        as truncated where that is not so, and at the end of the list. An episode that was in
        progress in the env is abandoned.

        Args:
            transitions: Tuples `(state, action, reward, next_state, terminated, truncated,
                next_action)`, of which the last three may be left out. States and actions count
                from 0. Without a `next_action`, SARSA takes that of the episode's next
                transition or, if there is none, chooses one.

        Returns:
            A `Step` for each transition.

        Raises:
            ValueError: If a transition is malformed. Then nothing has been learned.
        """
        given = [self._transition(items, index) for index, items in enumerate(transitions)]
        if self._length:
            self.state, self._next_action = self.env.reset(), None
            self._earned, self._length = 0.0, 0
        steps = []
        for step, following in zip_longest(given, given[1:]):
            self._read_rates()
            linked = self._linked(step, following)
            steps.append(Step(*linked, self._learn(linked)))
        return steps

    @property
    def values(self) -> Floats:
        """A copy of V, of shape (states,). For a learner of Q, it is each state's largest Q."""
        table = self.algorithm.table()
        return table if self.algorithm.predicts else table.max(axis=1)

    @property
    def q(self) -> Floats:
        """A copy of Q, of shape (states, actions). "monte_carlo" and "td" have none."""
        return self._control().table()

    @property
    def policy(self) -> Ints:
        """The greedy action in each state. "monte_carlo" and "td" have none."""
        return self._control().policy()

    @property
    def traces(self) -> Floats | None:
        """The eligibility traces that the last update used, shaped like the table, or None."""
        traces, shape = self.algorithm.traces, self.env.available.shape
        if traces is None:
            return None
        return as_array(traces, shape[:1] if self.algorithm.predicts else shape)

    def _control(self) -> Control:
        if not isinstance(self.algorithm, Control):
            raise AttributeError(f"{self.algorithm.name} learns no Q and no policy; read .values")
        return self.algorithm

    def _linked(self, step: Transition, following: Transition | None) -> Transition:
        """The transition, with what the following one says about its episode."""
        next_action = step.next_action
        if step.terminated:
            return step._replace(next_action=None)
        if step.truncated or following is None or following.state != step.next_state:
            step = step._replace(truncated=True)
        elif next_action is None:
            next_action = following.action
        if not self.algorithm.needs_next_action:
            next_action = None
        elif next_action is None:
            next_action = self._choose(step.next_state)
        return step._replace(next_action=next_action)

    def _transition(self, items: Sequence[Any], index: int) -> Transition:
        try:
            step = Transition(*items)
        except TypeError:
            raise ValueError(
                f"transition {index} is {shown(items)}; give (state, action, reward, next_state, "
                "terminated)"
            ) from None
        try:
            state, next_state = self._state(step.state), self._state(step.next_state)
            if not (isinstance(step.reward, Real) and np.isfinite(float(step.reward))):
                raise ValueError(f"reward is {shown(step.reward)}; give a finite number")
            return Transition(
                *(state, self._action(state, step.action), float(step.reward), next_state),
                flag(step.terminated, "terminated"),
                flag(step.truncated, "truncated"),
                None if step.next_action is None else self._action(next_state, step.next_action),
            )
        except ValueError as error:
            raise ValueError(f"in transition {index}, {error}") from None

    def _state(self, state: int) -> int:
        count = len(self.env.available)
        if not (isinstance(state, Real) and 0 <= state < count and state == int(state)):
            raise ValueError(f"a state is {shown(state)}; give a number from 0 to {count - 1}")
        return int(state)

    def _action(self, state: int, action: int) -> int:
        allowed = np.flatnonzero(self.env.available[state]).tolist()
        if action not in allowed:
            raise ValueError(f"action is {shown(action)}; give one of {allowed}")
        return int(action)
