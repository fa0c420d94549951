"""TD(0) (Sutton and Barto, section 6.1), n-step TD (7.1) and TD(lambda) (12.2)."""

from typing import Any, ClassVar

from planners import checks
from planners.learners.algorithm import (
    TRACE_OPTIONS,
    Option,
    Prediction,
    check_finite,
    traces_after_visit,
)
from planners.learners.loop import Rate, train
from planners.learners.records import Predicted, Transition, Update


class TD(Prediction):
    name, title = "td", "TD"
    rule, source = "reward + gamma × V(next)", "V of {next_state}"
    options: ClassVar = {
        "n": Option(1, "How many rewards the target adds up before it bootstraps.", checks.count),
        **TRACE_OPTIONS,
    }
    n: int
    trace: float
    accumulate: bool

    def set_up(self) -> None:
        if self.n > 1 and self.trace:
            raise ValueError(f"n is {self.n} and trace is {self.trace}; give only one of them")

    def begin_episode(self) -> None:
        self.waiting: list[Transition] = []  # the steps whose states have not been updated yet
        self.traces = {} if self.trace else None

    def learn(self, step: Transition) -> list[Update]:
        """A state is updated n steps after it was left, or sooner if the episode ends."""
        self.waiting.append(step)
        ended, updates = step.terminated or step.truncated, []
        while len(self.waiting) == self.n or (ended and self.waiting):
            updates.append(self.update(self.waiting))
            self.waiting = self.waiting[1:]
        return updates

    def update(self, steps: list[Transition]) -> Update:
        v, state, last = self.v, steps[0].state, steps[-1]
        target = future = 0.0 if last.terminated else v[last.next_state]
        for step in reversed(steps):
            target = step.reward + self.gamma * target
        old, alpha = v[state], self.next_step_size(state)
        if self.traces is None:
            v[state] = old + alpha * (target - old)
            return Update(steps, future, target, alpha, old, table="V")

        decay = self.gamma * self.trace
        self.traces = traces_after_visit(self.traces, state, decay, self.accumulate)
        for s, z in self.traces.items():
            v[s] += self.step_size(s) * z * (target - old)
        check_finite(target - old)
        return Update(steps, future, target, alpha, old, table="V", trace=self.traces[state])


def td(
    env: Any,
    policy: Any = None,
    steps: int | None = None,
    gamma: float | None = None,
    seed: int | None = None,
    alpha: Rate | None = None,
    *,
    episodes: int | None = None,
    probs: Any = None,
    n: int = 1,
    trace: float = 0.0,
    accumulate: bool = False,
) -> Predicted:
    """Estimate a policy's values by temporal differences::

        V(s) += alpha (r1 + gamma r2 + ... + gamma^(n-1) rn + gamma^n V(state after n steps) - V(s))

    Args:
        env: A Gymnasium env with discrete observations and actions. It needs no model.
        policy: The action in each state, in any form that `rollout` takes.
        steps: How many steps to learn for. The default is 100,000.
        gamma: The discount. By default it is the env's own.
        seed: Seeds the env and the policy.
        alpha: The step size: a number, or a function of the episode, counted from 0. By default
            it shrinks with each visit.
        episodes: How many episodes to learn for, in place of `steps`.
        probs: The probability of each action in each state, in place of `policy`.
        n: How many rewards the target adds up before it bootstraps. Above 1, `trace` must be 0.
        trace: Lambda, from 0 to 1. Above 0, the earlier steps of the episode share in each
            update, by their eligibility traces.
        accumulate: Whether a visit adds 1 to a trace. By default it sets the trace to 1, since
            accumulating traces can diverge.

    Returns:
        The values, of shape (states,), with a record of the run.

    Raises:
        ValueError: If the env is not discrete, an argument is out of range, or the run was too
            short for any update.

    Example:
        >>> import gymnasium as gym, gridworld_env, planners
        >>> env = gym.make("BellmanGrid-v0")
        >>> policy = planners.solve(env).policy
        >>> values = planners.td(env, policy, episodes=500, seed=0).values
        >>> float(values[1].round(1)), float(planners.evaluate(env, policy)[1].round(1))
        (0.9, 0.9)
    """
    settings = {"policy": policy, "probs": probs, "gamma": gamma, "seed": seed, "alpha": alpha}
    return train(env, TD, steps, episodes, **settings, n=n, trace=trace, accumulate=accumulate)
