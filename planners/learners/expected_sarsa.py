"""Expected SARSA (Sutton and Barto, section 6.6)."""

from typing import Any

from planners.learners.algorithm import Control
from planners.learners.loop import Rate, train
from planners.learners.records import Learned, Transition, Update


class ExpectedSarsa(Control):
    name, title = "expected_sarsa", "Expected SARSA"
    rule = "reward + gamma × expected Q(next)"
    source = "epsilon-greedy mean of Q in {next_state}"

    def learn(self, step: Transition) -> list[Update]:
        q, state, action = self.q, step.state, step.action
        future = 0.0 if step.terminated else self.expected_q(step.next_state)
        target = step.reward + self.gamma * future
        old, alpha = q[state][action], self.next_step_size((state, action))
        q[state][action] = old + alpha * (target - old)
        return [Update([step], future, target, alpha, old)]

    def expected_q(self, state: int) -> float:
        """The agent takes any action with probability epsilon, and otherwise the best."""
        values = [self.q[state][action] for action in self.actions(state)]
        return self.epsilon * sum(values) / len(values) + (1 - self.epsilon) * max(values)


def expected_sarsa(
    env: Any,
    steps: int | None = None,
    gamma: float | None = None,
    seed: int | None = None,
    epsilon: Rate = 0.1,
    alpha: Rate | None = None,
    *,
    episodes: int | None = None,
) -> Learned:
    """Learn what SARSA learns, with less noise, by averaging over the next action::

        Q(s, a) += alpha (reward + gamma sum_b policy(b | next) Q(next, b) - Q(s, a))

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
    return train(env, ExpectedSarsa, steps, episodes, gamma, seed, epsilon, alpha)
