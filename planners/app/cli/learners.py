"""The options that `learn` and `sweep` make from the registry of learners."""

from collections.abc import Callable, Sequence
from typing import Any

import click

from planners.app.cli import options
from planners.app.experiments.runs import EPSILON, takes
from planners.app.study.parameters import flag
from planners.app.study.yardstick import LEAST_TIME_LIMIT
from planners.learners.loop import STEPS
from planners.learners.registry import LEARNERS

# Each option that a learner may take, with its type and its help.
OPTIONS: dict[str, tuple[type, str]] = {
    "steps": (int, f"The length of a run. The default is {STEPS:,}."),
    "episodes": (int, "The length of a run, in place of --steps."),
    "epsilon": (float, f"The final probability of a random action. The default is {EPSILON}."),
    "constant_epsilon": (bool, "Keep epsilon constant. By default it falls from 1."),
    "alpha": (float, "A constant step size. By default it shrinks with each visit."),
}
for _kind in LEARNERS.values():
    for _name, _option in _kind.options.items():
        _users = ", ".join(learner for learner in LEARNERS if takes(learner, _name))
        OPTIONS[_name] = type(_option.default), f"For {_users}: {_option.help}"


def learner_options(as_lists: bool = False) -> Callable[[options.F], options.F]:
    """A decorator that adds every learner's options. With `as_lists`, each number is a list."""

    def option(name: str, kind: type, help: str) -> Any:
        if kind is bool:
            return click.option(flag(name), is_flag=True, default=None, help=help)
        if as_lists:
            least = 1 if name in ("steps", "episodes") else 0
            read = options.counts(least) if kind is int else options.numbers
            return options.listed(flag(name), read=read, help=help)
        return click.option(flag(name), type=int if kind is int else options.number, help=help)

    return options.stacked(
        *(option(name, kind, help) for name, (kind, help) in OPTIONS.items()),
        click.option(
            "--policy",
            metavar="FILE|uniform|optimal",
            help="The policy whose values are learned. The default is uniform.",
        ),
        click.option(
            "--max-episode-steps",
            type=click.IntRange(1),
            help=f"The time limit. The default is {LEAST_TIME_LIMIT:,}, or more in a large world.",
        ),
    )


def take_options(
    keywords: dict[str, Any], learners: Sequence[str]
) -> tuple[dict[str, list[Any]], str | None, int | None]:
    """Remove the learners' options from a command's keywords.

    Returns:
        The list of values of each of `OPTIONS` that is in use, the policy, and the time limit.

    Raises:
        ValueError: If none of these learners takes one of them.
    """
    given = {name: keywords.pop(name) for name in (*OPTIONS, "policy", "max_episode_steps")}
    lists = {"steps": [STEPS]} if given["episodes"] in (None, []) else {}
    for name, value in given.items():
        if value in (None, []):
            continue
        if not any(takes(learner, name) for learner in learners):
            users = ", ".join(learner for learner in LEARNERS if takes(learner, name))
            raise ValueError(f"{flag(name)} is for {users}; name one of them with --learner")
        if name in OPTIONS:
            lists[name] = value if isinstance(value, list) else [value]
    if "steps" in lists and "episodes" in lists:
        raise ValueError("--steps and --episodes do not go together; give one of them")
    return lists, given["policy"], given["max_episode_steps"]
