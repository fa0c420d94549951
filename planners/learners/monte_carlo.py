"""Monte Carlo prediction (Sutton and Barto, section 5.1)."""

from typing import Any, ClassVar

from planners.learners.algorithm import Option, Prediction, flag
from planners.learners.loop import Rate, train
from planners.learners.records import Predicted, Transition, Update


class MonteCarlo(Prediction):
    name, title = "monte_carlo", "Monte Carlo"
    rule, source = "reward + gamma × the return that followed", "the return from {next_state} on"
    options: ClassVar = {
        "every_visit": Option(False, "Learn from each visit to a state, not only the first.", flag)
    }
    every_visit: bool
    decay = 1.0  # a step size of 1/n makes V the mean of the returns

    def begin_episode(self) -> None:
        self.episode: list[Transition] = []
        self.first_visit: dict[int, int] = {}

    def learn(self, step: Transition) -> list[Update]:
        self.first_visit.setdefault(step.state, len(self.episode))
        self.episode.append(step)
        if not (step.terminated or step.truncated):
            return []

        v, updates = self.v, []
        # After a time limit the rest of the return is unknown, so its estimate stands in for it.
        future = 0.0 if step.terminated else v[step.next_state]
        for time, earlier in reversed(list(enumerate(self.episode))):
            state, target = earlier.state, earlier.reward + self.gamma * future
            if self.every_visit or time == self.first_visit[state]:
                old, alpha = v[state], self.next_step_size(state)
                v[state] = old + alpha * (target - old)
                updates.append(Update([earlier], future, target, alpha, old, table="V"))
            future = target
        return updates


def monte_carlo(
    env: Any,
    policy: Any = None,
    steps: int | None = None,
    gamma: float | None = None,
    seed: int | None = None,
    alpha: Rate | None = None,
    *,
    episodes: int | None = None,
    probs: Any = None,
    every_visit: bool = False,
) -> Predicted:
    """Estimate a policy's values from whole episodes::

        V(s) += alpha (G - V(s)),  where G is the discounted return from s to the episode's end

    Where a time limit cuts an episode off, V of its last state stands in for the rest of G.

    Args:
        env: A Gymnasium env with discrete observations and actions. It needs no model.
        policy: The action in each state, in any form that `rollout` takes.
        steps: How many steps to learn for. The default is 100,000.
        gamma: The discount. By default it is the env's own.
        seed: Seeds the env and the policy.
        alpha: The step size: a number, or a function of the episode, counted from 0. By default
            it is 1/n for a state's nth return, which gives their mean.
        episodes: How many episodes to learn for, in place of `steps`.
        probs: The probability of each action in each state, in place of `policy`.
        every_visit: Whether to learn from each visit to a state in an episode, not only the first.

    Returns:
        The values, of shape (states,), with a record of the run.

    Raises:
        ValueError: If the env is not discrete, an argument is out of range, or the run was too
            short for any update.

    Example:
        >>> import gymnasium as gym, gridworld_env, planners
        >>> env = gym.make("BellmanGrid-v0")
        >>> policy = planners.solve(env).policy
        >>> values = planners.monte_carlo(env, policy, episodes=500, seed=0).values
        >>> float(values[1].round(1)), float(planners.evaluate(env, policy)[1].round(1))
        (0.9, 0.9)
    """
    settings = {"policy": policy, "probs": probs, "gamma": gamma, "seed": seed, "alpha": alpha}
    return train(env, MonteCarlo, steps, episodes, **settings, every_visit=every_visit)
