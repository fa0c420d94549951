"""The runs of `sweep` and `learn`: each combination of settings, and what it gives."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby, islice, product
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Wrapper

import planners
from planners.app.study.answers import as_shown
from planners.app.study.yardstick import LEAST_TIME_LIMIT, Yardstick
from planners.app.subjects.subject import Subject, read_policy
from planners.array_types import Floats
from planners.learners.loop import train
from planners.learners.registry import LEARNERS
from planners.models.policies import evenly, one_hot

SOLVE = "solve"  # stands in the list of learners for solving the model
SETTINGS = ("gamma", "slip", "living_reward", "bump_reward", "reward_on", "moves")
GRADED = ("regret", "expected_return", "p_goal", "p_pit", "p_timeout", "mean_steps")
EPSILON = 0.1  # the learners' default
MOST_RUNS = 1_000_000  # whose rows are all held in memory
BATCH_STATES = 500  # solved in one batch, since a small solve is quicker than sending it
GRADED_STATES = 30_000  # summed over a run's graded checkpoints: about what the learning costs
FEWEST_GRADED = 3  # checkpoints that still make a curve

Row = dict[str, Any]  # by column


class Setup(NamedTuple):
    """What the runs on one world share.

    Attributes:
        subject: The world or the model.
        policy: The policy whose values are learned: "uniform", "optimal", or its probabilities.
        limit: The number of steps after which an episode is cut off, if the user gave one.
    """

    subject: Subject
    policy: str | Floats
    limit: int | None

    @classmethod
    def of(cls, subject: Subject, policy: str | None = None, limit: int | None = None) -> "Setup":
        """`policy` is as the user gave it: "uniform", "optimal", or the name of a file."""
        if policy in (None, "uniform", "optimal"):
            return cls(subject, policy or "uniform", limit)
        mdp = planners.as_mdp(subject.source())
        return cls(subject, mdp.table(np.asarray(read_policy(subject, mdp, policy)), 0.0), limit)

    @property
    def time_limit(self) -> int:
        return self.limit or max(self.subject.time_limit, LEAST_TIME_LIMIT)

    def yardstick(self, env: Any, predicts: bool) -> Yardstick:
        """How a learner of the policy's values is measured, or else a learner of Q."""
        if not predicts:
            return Yardstick(env, self.time_limit)
        mdp = planners.as_mdp(env)
        if not isinstance(self.policy, str):
            probs = self.policy
        elif self.policy == "optimal":
            probs = one_hot(mdp, planners.solve(mdp).policy)
        else:
            probs = evenly(mdp.available)
        return Yardstick(env, self.time_limit, probs)


class Run(NamedTuple):
    """One combination. Its `world` is as the user named it, and solving has no `seed`."""

    number: int
    world: str
    settings: dict[str, Any]
    learner: str
    options: dict[str, Any]
    seed: int | None

    def row(self) -> Row:
        head = {"run": self.number, "world": self.world, **self.settings}
        return {**head, "learner": self.learner, **self.options, "seed": self.seed}


def takes(learner: str, option: str) -> bool:
    """Whether the learner uses this option. One that takes a `policy` learns its values."""
    if learner == SOLVE:
        return False
    kind = LEARNERS[learner]
    if option == "policy":
        return kind.predicts
    shared = "steps", "episodes", "max_episode_steps"
    return option.removeprefix("constant_") in (*shared, *kind.rates, *kind.options)


def combinations(
    setups: Mapping[str, Setup],
    lists: Mapping[str, Sequence[Any]],
    learners: Sequence[str],
    options: Mapping[str, Sequence[Any]],
    seeds: Sequence[int],
) -> list[Run]:
    """Every run of an experiment.

    Args:
        setups: The worlds, by the names that the user gave them.
        lists: The values of each setting. One that has no list keeps each world's own value.
        learners: Names from the registry, and perhaps `SOLVE`.
        options: The values of each option. A learner goes through only those that it takes.
        seeds: The seeds of each learner.

    Raises:
        ValueError: If there are more than `MOST_RUNS`.
    """
    tries: dict[str, dict[str, Sequence[Any]]] = {}
    for name in learners:
        tries[name] = {key: values for key, values in options.items() if takes(name, key)}
        tries[name]["seed"] = [None] if name == SOLVE else seeds
    each_world = sum(math.prod(map(len, own.values())) for own in tries.values())
    if (total := math.prod(map(len, [setups, *lists.values()])) * each_world) > MOST_RUNS:
        raise ValueError(f"that is {total:,} runs and the limit is {MOST_RUNS:,}; split the sweep")
    runs: list[Run] = []
    for spec, setup in setups.items():
        own = setup.subject.settings()
        varied = {key: lists.get(key, [own.get(key)]) for key in SETTINGS}
        for settings, name in product(_each(varied), tries):
            for chosen in _each(tries[name]):
                seed = chosen.pop("seed")
                runs.append(Run(len(runs), spec, settings, name, chosen, seed))
    return runs


def _each(lists: Mapping[str, Sequence[Any]]) -> Iterator[dict[str, Any]]:
    return (dict(zip(lists, values, strict=True)) for values in product(*lists.values()))


def batches(setups: Mapping[str, Setup], runs: Iterable[Run]) -> Iterator[list[Run]]:
    """The runs in order. Small solves go together, and any other run goes alone."""
    for (world, learner), group in groupby(runs, lambda run: (run.world, run.learner)):
        size = max(BATCH_STATES // setups[world].subject.size, 1) if learner == SOLVE else 1
        while batch := list(islice(group, size)):
            yield batch


def perform(setup: Setup, runs: list[Run]) -> list[Row]:
    """The results of each run of a sweep. One that fails has the exception under "error"."""
    results: list[Row] = []
    for run in runs:
        try:
            results.append(_results(setup, run))
        except Exception as error:
            results.append({"error": error})
    return results


def _results(setup: Setup, run: Run) -> Row:
    subject = setup.subject.with_settings(**run.settings)
    solution = planners.solve(subject.env(1))  # solving needs no time limit worked out
    start_value = as_shown(subject.costs, solution.start_value)
    results = {"start_value": start_value, "error_bound": solution.error_bound}
    if run.learner == SOLVE:
        return results
    return results | learn(setup._replace(subject=subject), run)


class _Counted(Wrapper[Any, Any, Any, Any]):
    """A time limit that counts the episodes that it cuts off."""

    def __init__(self, env: Any, limit: int) -> None:
        super().__init__(env)
        self.limit, self.steps, self.cut_off = limit, 0, 0

    def step(self, action: int) -> Any:
        seen, reward, terminated, _, info = self.env.step(action)
        self.steps += 1
        truncated = self.steps == self.limit
        if terminated or truncated:
            self.steps = 0
            self.cut_off += not terminated
        return seen, reward, terminated, truncated, info


def learn(setup: Setup, run: Run, checkpoints: bool = False) -> Row:
    """Run a learner, and measure it against the exact answer.

    Returns:
        The columns of a sweep. With `checkpoints`, these take the place of the grade:

        - "errors": the error of its `Yardstick` at each checkpoint;
        - "rewards": the mean reward of the episodes that ended since the checkpoint before;
        - "returns": the undiscounted reward of each episode;
        - "table": the last policy, or the last values, of shape (states,).

        The first two are dicts by the number of steps, or of episodes if the run counts those.
    """
    kind: Any = LEARNERS[run.learner]
    env = setup.subject.env(setup.time_limit)
    yardstick = setup.yardstick(env, kind.predicts)
    own: dict[str, Any] = {"steps": None, "episodes": None, **run.options, **yardstick.given}
    if own.pop("constant_epsilon", False):
        own["epsilon"] = lambda episode: run.options.get("epsilon", EPSILON)
    counted = _Counted(env.unwrapped, setup.time_limit)
    learned = train(counted, kind, seed=run.seed, **own)
    table = learned.values if kind.predicts else learned.policy
    row: Row = {"max_episode_steps": setup.time_limit, "episodes_cut_off": counted.cut_off}
    if checkpoints:
        curves = curves_of(learned, yardstick, "episodes" in run.options)
        return row | curves | {"returns": learned.returns, "table": table}
    if kind.predicts:
        return row | {"rms_error": yardstick.error(table)}
    grade = planners.grade(env, table)
    row |= {name: getattr(grade, name) for name in GRADED}
    return row | {"expected_return": as_shown(setup.subject.costs, grade.expected_return)}


def curves_of(learned: Any, yardstick: Yardstick, by_episode: bool) -> Row:
    """The "errors" and "rewards" of `learn`. A large task is graded at fewer checkpoints."""
    steps, tables = zip(*learned.history, strict=True)
    episodes = np.searchsorted(learned.ends, steps, side="right").tolist()
    points = episodes if by_episode else steps
    stages = zip(points, np.split(learned.returns, episodes[:-1]), strict=True)
    count = max(GRADED_STATES // len(tables[0]), FEWEST_GRADED)
    gap = 1 if yardstick.given else math.ceil(len(points) / count)
    graded = list(zip(points, tables, strict=True))[::-gap]
    return {
        "errors": {at: yardstick.error(table) for at, table in graded},
        "rewards": {at: mean_reward(paid) for at, paid in stages if len(paid)},
    }


def mean_reward(rewards: Any) -> float:
    """It is rounded, so that a chart of equal rewards does not magnify the noise in their sums."""
    return float(f"{np.mean(rewards):.9g}")
