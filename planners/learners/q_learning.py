"""Q-learning (Sutton and Barto, section 6.5)."""

from typing import Any

from planners.learners.algorithm import Control
from planners.learners.loop import Rate, train
from planners.learners.records import Learned, Transition, Update


class QLearning(Control):
    name, title = "q_learning", "Q-learning"
    rule, source = "reward + gamma × max Q(next)", "best Q in {next_state}"

    def learn(self, step: Transition) -> list[Update]:
        q, state, action = self.q, step.state, step.action
        # Only a terminal state has no future. A time limit cuts the episode, not the task.
        future = 0.0 if step.terminated else max(q[step.next_state])
        target = step.reward + self.gamma * future
        old, alpha = q[state][action], self.next_step_size((state, action))
        q[state][action] = old + alpha * (target - old)
        return [Update([step], future, target, alpha, old)]


def q_learning(
    env: Any,
    steps: int | None = None,
    gamma: float | None = None,
    seed: int | None = None,
    epsilon: Rate = 0.1,
    alpha: Rate | None = None,
    *,
    episodes: int | None = None,
) -> Learned:
    """Learn the optimal Q, whatever the agent does while it explores::

        Q(s, a) += alpha (reward + gamma max Q(next, .) - Q(s, a))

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

    Example:
        >>> import gymnasium as gym, gridworld_env, planners
        >>> env = gym.make("BellmanGrid-v0")
        >>> learned = planners.q_learning(env, steps=5000, seed=0)
        >>> round(planners.grade(env, learned.policy).regret, 6)
        0.0
    """
    return train(env, QLearning, steps, episodes, gamma, seed, epsilon, alpha)
