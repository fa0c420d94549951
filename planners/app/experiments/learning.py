"""One run of a learner, held against the exact answer as it goes."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import planners
from planners.app.study.answers import one_hot
from planners.app.subjects.subject import Subject
from planners.array_types import Floats, Mask
from planners.learners.loop import train
from planners.learners.registry import LEARNERS

GRADED_STATES = 30_000  # summed over a run's graded checkpoints: about what the learning costs
FEWEST_GRADED = 3  # checkpoints that still make a curve
EPSILON = 0.1  # the learners' default
NAMED_POLICIES = "uniform", "optimal"  # that need no file
# The options that only some learners have, such as n and trace.
OPTIONS = {name: option for kind in LEARNERS.values() for name, option in kind.options.items()}

Curve = dict[int, float]  # by the number of steps or of episodes


def takes(learner: str, option: str) -> bool:
    """Whether the learner uses this option of `trained`, or a `policy` to evaluate."""
    kind = LEARNERS[learner]
    if option == "policy":
        return kind.predicts
    return option.removeprefix("constant_") in ("steps", "episodes", *kind.rates, *kind.options)


class Target(NamedTuple):
    """A policy whose values are to be learned.

    Attributes:
        probs: (states, actions): the policy.
        values: (states,): its exact values.
        visited: (states,): the states in which it can act within an episode.
    """

    probs: Floats
    values: Floats
    visited: Mask

    @classmethod
    def of(cls, env: Any, policy: str | Floats, limit: int) -> "Target":
        """For one of `NAMED_POLICIES` or a table of probabilities, under the env's time `limit`."""
        mdp = planners.as_mdp(env)
        if not isinstance(policy, str):
            probs = policy
        elif policy == "optimal":
            probs = one_hot(mdp, planners.solve(mdp).policy)
        else:
            probs = mdp.available / mdp.available.sum(axis=1, keepdims=True)
        visited = planners.occupancy(env, probs=probs, horizon=limit) > 0
        return cls(probs, planners.evaluate(env, probs=probs), visited)

    def error(self, values: Floats) -> float:
        """The root mean square error of these estimates, over the visited states."""
        return float(np.sqrt(np.mean((values - self.values)[self.visited] ** 2)))


def trained(
    env: Any, learner: str, seed: int, options: Mapping[str, Any], target: Target | None = None
) -> Any:
    """Run a learner with those of the options that it takes.

    Args:
        env: The env to learn in.
        learner: Its name in the registry.
        seed: The seed of the run.
        options: Any of steps, episodes, alpha, epsilon, constant_epsilon and `OPTIONS`.
        target: The policy, for a learner of a given policy's values.

    Returns:
        A `Learned`, or for such a learner a `Predicted`.
    """
    own = {name: value for name, value in options.items() if takes(learner, name)}
    if own.pop("constant_epsilon", False):
        epsilon = own.get("epsilon", EPSILON)
        own["epsilon"] = lambda episode: epsilon
    if target:
        own["probs"] = target.probs
    kind: Any = LEARNERS[learner]
    return train(env, kind, own.pop("steps", None), own.pop("episodes", None), seed=seed, **own)


class Trial(NamedTuple):
    """How one run went. Its curves are by steps, or by episodes if it ran for a number of them.

    Attributes:
        error: The exact regret of the greedy policy, or the error of the values learned.
        reward: The mean reward of the episodes that ended since the checkpoint before.
        returns: The undiscounted reward of each episode.
        table: (states,): the last policy, or the last values.
    """

    error: Curve
    reward: Curve
    returns: list[float]
    table: NDArray[Any]

    @property
    def final_error(self) -> float:
        return self.error[max(self.error)]


def trial(
    subject: Subject, learner: str, seed: int, options: Mapping[str, Any], target: Target | None
) -> Trial:
    """Run a learner and measure it. The arguments are as in `trained`."""
    env, target = subject.env(), target if takes(learner, "policy") else None
    result = trained(env, learner, seed, options, target)
    return trial_of(env, result, target, episodic="episodes" in options)


def trial_of(env: Any, result: Any, target: Target | None = None, episodic: bool = False) -> Trial:
    """Measure what `trained` returned. `target` is given if the learner learned its values."""
    steps = [checkpoint.steps for checkpoint in result.history]
    episodes = np.searchsorted(result.ends, steps, side="right").tolist()
    tables = dict(zip(episodes if episodic else steps, (t for _, t in result.history), strict=True))
    stages = np.split(result.returns, episodes[:-1])
    reward = {at: _mean(paid) for at, paid in zip(tables, stages, strict=True) if len(paid)}
    if target:
        errors = {at: target.error(values) for at, values in tables.items()}
        return Trial(errors, reward, result.returns, result.values)
    return Trial(_regrets(env, tables), reward, result.returns, result.policy)


def by_episode(returns: Floats, width: int) -> Curve:
    """The mean reward of each `width` episodes in turn, placed at the last of them."""
    ends = range(width, len(returns) + 1, width)
    return {end: _mean(returns[end - width : end]) for end in ends}


def pooled(curves: Sequence[Curve]) -> dict[int, list[float]]:
    """The numbers of all the seeds at each point."""
    points = sorted({point for curve in curves for point in curve})
    return {point: [curve[point] for curve in curves if point in curve] for point in points}


def _mean(rewards: Any) -> float:
    """It is rounded, so that a chart of equal rewards does not magnify the noise in their sums."""
    return float(f"{np.mean(rewards):.9g}")


def _regrets(env: Any, policies: dict[int, Any]) -> Curve:
    """A large task is graded at fewer checkpoints, always with the last among them."""
    count = max(GRADED_STATES // len(policies[max(policies)]), FEWEST_GRADED)
    regrets, known = {}, {}
    for at in list(policies)[:: -math.ceil(len(policies) / count)][::-1]:
        if (key := policies[at].tobytes()) not in known:
            known[key] = planners.grade(env, policies[at]).regret
        regrets[at] = known[key]
    return regrets
