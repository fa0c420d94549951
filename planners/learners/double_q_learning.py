"""Double Q-learning (Sutton and Barto, section 6.7)."""

from copy import deepcopy
from typing import Any

from planners.learners.algorithm import Control
from planners.learners.loop import Rate, train
from planners.learners.records import Learned, Transition, Update


class DoubleQLearning(Control):
    name, title = "double_q_learning", "Double Q-learning"
    rule = "reward + gamma × other Q(next, this Q's best action)"
    source = "the other table's Q in {next_state}"

    def set_up(self) -> None:
        self.tables = {"Q1": deepcopy(self.q), "Q2": deepcopy(self.q)}

    def learn(self, step: Transition) -> list[Update]:
        name, other_name = ("Q1", "Q2") if self.rng.random() < 0.5 else ("Q2", "Q1")
        q, other = self.tables[name], self.tables[other_name]
        state, action = step.state, step.action
        # One table picks the next action and the other values it, so luck is not counted twice.
        best = q[step.next_state].index(max(q[step.next_state]))
        future = 0.0 if step.terminated else other[step.next_state][best]
        target = step.reward + self.gamma * future
        old, alpha = q[state][action], self.next_step_size((name, state, action))
        q[state][action] = old + alpha * (target - old)
        self.q[state][action] = (q[state][action] + other[state][action]) / 2  # it acts by this
        return [Update([step], future, target, alpha, old, table=name)]


def double_q_learning(
    env: Any,
    steps: int | None = None,
    gamma: float | None = None,
    seed: int | None = None,
    epsilon: Rate = 0.1,
    alpha: Rate | None = None,
    *,
    episodes: int | None = None,
) -> Learned:
    """Learn the optimal Q without the upward bias of a maximum over noisy estimates.

    There are two tables, and the result is their mean. At each step a coin decides which of them
    is Q1 in::

        Q1(s, a) += alpha (reward + gamma Q2(next, argmax Q1(next, .)) - Q1(s, a))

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

    Returns:
        Q, of shape (states, actions), with its greedy policy and a record of the run.

    Raises:
        ValueError: If the env is not discrete, or an argument is out of range.
    """
    return train(env, DoubleQLearning, steps, episodes, gamma, seed, epsilon, alpha)
