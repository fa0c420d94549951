"""Dyna-Q (Sutton and Barto, section 8.2)."""

from functools import partial
from typing import Any, ClassVar

from planners import checks
from planners.learners.algorithm import Option
from planners.learners.loop import Rate, train
from planners.learners.q_learning import QLearning
from planners.learners.records import Learned, Transition, Update


class DynaQ(QLearning):
    name, title = "dyna_q", "Dyna-Q"
    options: ClassVar = {
        "planning": Option(5, "Replayed updates for each real one.", partial(checks.count, least=0))
    }
    planning: int

    def set_up(self) -> None:
        # The book's model keeps an action's last outcome, and so assumes that there is only one.
        # This one keeps them all, which is the same without slips and is still right with them.
        self.model: dict[int, dict[int, list[Transition]]] = {}
        self.states: list[int] = []  # the model's keys, to draw from

    def learn(self, step: Transition) -> list[Update]:
        updates = super().learn(step)  # Q-learning's update

        if step.state not in self.model:
            self.states.append(step.state)
        self.model.setdefault(step.state, {}).setdefault(step.action, []).append(step)

        for _ in range(self.planning):
            state = self.rng.choice(self.states)
            action = self.rng.choice(list(self.model[state]))
            [update] = super().learn(self.rng.choice(self.model[state][action]))
            updates.append(update._replace(planned=True))
        return updates


def dyna_q(
    env: Any,
    steps: int | None = None,
    gamma: float | None = None,
    seed: int | None = None,
    epsilon: Rate = 0.1,
    alpha: Rate | None = None,
    *,
    episodes: int | None = None,
    planning: int = 5,
) -> Learned:
    """Q-learning that also plans, by replaying transitions that it has seen.

    After each real step it makes `planning` more updates. Each draws a state that it has been in,
    an action that it took there, and one of the outcomes that followed.

    Args:
        env: A Gymnasium env with discrete observations and actions. It needs no model.
        steps: How many steps to learn for. The default is 100,000.
        gamma: The discount. By default it is the env's own.
        seed: Seeds the env and the learner.
        epsilon: The probability of a random action. It falls from 1 to this number over the first
            half of the run. Or give a function of the episode, counted from 0.
        alpha: The step size: a number, or a function of the episode. By default it shrinks with
            each visit.
        episodes: How many episodes to learn for, in place of `steps`.
        planning: How many replayed updates follow each real one.

    Returns:
        Q, of shape (states, actions), with its greedy policy and a record of the run.

    Raises:
        ValueError: If the env is not discrete, or an argument is out of range.
    """
    return train(env, DynaQ, steps, episodes, gamma, seed, epsilon, alpha, planning=planning)
