"""SARSA (Sutton and Barto, section 6.4), and SARSA(lambda) (section 12.7)."""

from typing import Any

from planners.learners.algorithm import TRACE_OPTIONS, Control, check_finite, traces_after_visit
from planners.learners.loop import Rate, train
from planners.learners.records import Learned, Transition, Update


class Sarsa(Control):
    name, title = "sarsa", "SARSA"
    rule = "reward + gamma × Q(next, next action)"
    source = "Q of {next_action} in {next_state}"
    needs_next_action = True
    options = TRACE_OPTIONS
    trace: float
    accumulate: bool

    def begin_episode(self) -> None:
        self.traces = {} if self.trace else None

    def learn(self, step: Transition) -> list[Update]:
        q, state, action = self.q, step.state, step.action
        # There is no next action after a terminal state.
        future = 0.0 if step.next_action is None else q[step.next_state][step.next_action]
        target = step.reward + self.gamma * future
        old, alpha = q[state][action], self.next_step_size((state, action))
        if self.traces is None:
            q[state][action] = old + alpha * (target - old)
            return [Update([step], future, target, alpha, old)]

        decay = self.gamma * self.trace
        self.traces = traces_after_visit(self.traces, (state, action), decay, self.accumulate)
        for (s, a), z in self.traces.items():
            q[s][a] += self.step_size((s, a)) * z * (target - old)
        check_finite(target - old)
        return [Update([step], future, target, alpha, old, trace=self.traces[state, action])]


def sarsa(
    env: Any,
    steps: int | None = None,
    gamma: float | None = None,
    seed: int | None = None,
    epsilon: Rate = 0.1,
    alpha: Rate | None = None,
    *,
    episodes: int | None = None,
    trace: float = 0.0,
    accumulate: bool = False,
) -> Learned:
    """Learn the Q of the policy that the agent follows, its random actions included::

        Q(s, a) += alpha (reward + gamma Q(next, next action) - Q(s, a))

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
        trace: Lambda, from 0 to 1. Above 0, the earlier steps of the episode share in each
            update, by their eligibility traces.
        accumulate: Whether a visit adds 1 to a trace. By default it sets the trace to 1, since
            accumulating traces can diverge.

    Returns:
        Q, of shape (states, actions), with its greedy policy and a record of the run.

    Raises:
        ValueError: If the env is not discrete, or an argument is out of range.
    """
    return train(
        env, Sarsa, steps, episodes, gamma, seed, epsilon, alpha, trace=trace, accumulate=accumulate
    )
