"""The runs of an experiment: each combination of settings, how it is performed, and its row."""

import json
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from itertools import groupby, islice, product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import planners
from gridworld_env.checks import printable
from planners.app.experiments.charts import Chart
from planners.app.study.answers import as_shown, one_hot
from planners.app.study.columns import as_text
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


SOLVE = "solve"  # stands in the list of learners for solving the model
SETTINGS = ("gamma", "slip", "living_reward", "bump_reward", "reward_on", "moves")
GRADED = ("regret", "expected_return", "p_goal", "p_pit", "p_timeout", "mean_steps")
PLOTTED = {"regret": "Exact regret", "rms_error": "RMS error", "start_value": "Value of the start"}
MOST_RUNS = 1_000_000  # whose rows are all held in memory
IN_FLIGHT = 1000  # batches handed over at once: enough for a large cluster, and few to cancel
BATCH_STATES = 500  # solved in one batch, since a small solve is quicker than sending it
POLL = 0.2  # seconds; on Windows, Ctrl-C cannot interrupt a wait that has no timeout

Row = dict[str, Any]  # by column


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


class Setup(NamedTuple):
    """What the runs on one world share: the world, and the policy for `Target.of`."""

    subject: Subject
    policy: str | Floats = "uniform"


Submit = Callable[[list[Run]], Future[list[Row]]]  # starts a batch of runs on one world


def combinations(
    setups: Mapping[str, Setup],
    lists: Mapping[str, Sequence[Any]],
    learners: Sequence[str],
    options: Mapping[str, Sequence[Any]],
    seeds: Sequence[int],
) -> list[Run]:
    """Every run of a sweep.

    Args:
        setups: The worlds, by the names that the user gave them.
        lists: The values of each setting. One that has no list keeps each world's own value.
        learners: Names from the registry, and perhaps `SOLVE`.
        options: The values of each option. A learner goes through only those that it takes.
        seeds: The seeds of each learner.

    Raises:
        ValueError: If there are more than `MOST_RUNS`.
    """
    taken = {
        name: {key: values for key, values in options.items() if name != SOLVE and takes(name, key)}
        for name in learners
    }
    seeds_of: dict[str, Sequence[Any]] = {
        name: [None] if name == SOLVE else seeds for name in taken
    }
    tries = sum(math.prod(map(len, [seeds_of[name], *taken[name].values()])) for name in taken)
    if (total := math.prod(map(len, [setups, *lists.values()])) * tries) > MOST_RUNS:
        raise ValueError(f"that is {total:,} runs and the limit is {MOST_RUNS:,}; split the sweep")
    own = {spec: setup.subject.settings() for spec, setup in setups.items()}
    runs = (
        (spec, settings, name, chosen, seed)
        for spec in setups
        for settings in _each({key: lists.get(key, [own[spec].get(key)]) for key in SETTINGS})
        for name in taken
        for chosen in _each(taken[name])
        for seed in seeds_of[name]
    )
    return [Run(number, *run) for number, run in enumerate(runs)]


def _each(lists: Mapping[str, Sequence[Any]]) -> Iterator[dict[str, Any]]:
    return (dict(zip(lists, values, strict=True)) for values in product(*lists.values()))


def perform(setup: Setup, runs: list[Run]) -> list[Row]:
    """The results of each run. One that fails has the exception under "error"."""
    results: list[Row] = []
    for run in runs:
        try:
            results.append(_results(setup, run))
        except Exception as error:
            results.append({"error": error})
    return results


def _results(setup: Setup, run: Run) -> Row:
    subject = setup.subject.with_settings(**run.settings)
    env = subject.env(1 if run.seed is None else None)  # solving needs no time limit worked out
    solution = planners.solve(env)
    start_value = as_shown(subject.costs, solution.start_value)
    results = {"start_value": start_value, "error_bound": solution.error_bound}
    if run.seed is None:
        return results
    if takes(run.learner, "policy"):
        target = Target.of(env, setup.policy, subject.time_limit)
        predicted = trained(env, run.learner, run.seed, run.options, target)
        return results | {"rms_error": target.error(predicted.values)}
    grade = planners.grade(env, trained(env, run.learner, run.seed, run.options).policy)
    results |= {name: getattr(grade, name) for name in GRADED}
    return results | {"expected_return": as_shown(subject.costs, grade.expected_return)}


def batches(setups: Mapping[str, Setup], runs: Iterable[Run]) -> Iterator[list[Run]]:
    """The runs in order. Small solves go together, and any other run goes alone."""
    for (world, learner), group in groupby(runs, lambda run: (run.world, run.learner)):
        size = max(BATCH_STATES // setups[world].subject.size, 1) if learner == SOLVE else 1
        while batch := list(islice(group, size)):
            yield batch


def sweep(
    submit: Submit, waiting: Iterator[list[Run]], explain: Callable[[Any], str] = str
) -> Iterator[list[Row]]:
    """The rows of each batch as it finishes, and an empty list while none does.

    The row of a run that fails has the message from `explain` under "error".
    """
    pending: dict[Future[list[Row]], list[Run]] = {}
    while True:
        pending |= {submit(batch): batch for batch in islice(waiting, IN_FLIGHT - len(pending))}
        if not pending:
            return
        if not (finished := wait(pending, POLL, FIRST_COMPLETED).done):
            yield []
        # A lost scheduler cancels runs. That raises an error here, after the last results are out.
        for future in sorted(
            finished, key=lambda each: (each.cancelled(), pending[each][0].number)
        ):
            batch, error = pending.pop(future), future.exception()
            results = [{"error": error}] * len(batch) if error else future.result()
            rows = [run.row() | result for run, result in zip(batch, results, strict=True)]
            yield [
                row | {"error": explain(row["error"])} if "error" in row else row for row in rows
            ]


def columns_for(learners: Sequence[str], options: Collection[str]) -> list[str]:
    """The CSV file's columns. Those of the learners' options and of `rms_error` may be absent."""
    keys = "run", "world", *SETTINGS, "learner", *dict.fromkeys(["steps", *options]), "seed"
    predicts = any(name != SOLVE and takes(name, "policy") for name in learners)
    return [*keys, "start_value", "error_bound", *GRADED, *["rms_error"] * predicts, "error"]


def cells_of(row: Row, columns: Sequence[str]) -> list[object]:
    """A row's cells in a CSV file."""

    def cell(value: object) -> object:
        if isinstance(value, dict):
            return json.dumps(value)
        return as_text(value) if isinstance(value, str) else value

    return [cell(row.get(name)) for name in columns]


def chart_of(rows: Sequence[Row], swept: Sequence[str]) -> Chart:
    """The first of `PLOTTED` that any row has, against the swept number with the most values."""
    up = next((name for name in PLOTTED if any(name in row for row in rows)), "")
    rows = sorted((row for row in rows if row.get(up) is not None), key=lambda row: row["run"])
    if not rows:
        raise ValueError("no run has a value, so there is nothing to plot; see the error column")
    values = {key: {row[key] for row in rows if key in row} for key in swept}
    varied = [key for key in swept if len(values[key]) > 1]
    numeric = [key for key in varied if not any(isinstance(v, str) for v in values[key])]
    across = max(numeric or varied or ["world"], key=lambda key: len(values[key]))
    curves: dict[str, Any] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        label = ", ".join(_label(key, row[key]) for key in varied if key != across and key in row)
        # A learner that does not take the option is level across all its values.
        for x in [row[across]] if across in row else values[across]:
            curves[label][x].append(row[up])
    return Chart(_name(across), PLOTTED[up], curves, "all" if up == "start_value" else "error")


def _name(key: str) -> str:
    return {"gamma": "\u03b3", "alpha": "\u03b1", "epsilon": "ε"}.get(key, key.replace("_", " "))


def _label(key: str, value: object) -> str:
    if isinstance(value, str):
        return printable(value)[:50]
    return f"{_name(key)} = {value}".replace("-", "−")
