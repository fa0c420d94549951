"""The options that `learn` and `sweep` make from the registry of learners."""

from collections.abc import Callable, Sequence
from typing import Any

import click

from planners.app.cli import options
from planners.app.experiments.runs import EPSILON, NAMED_POLICIES, OPTIONS, takes
from planners.app.study.parameters import flag
from planners.app.subjects.subject import Subject
from planners.array_types import Floats
from planners.learners.loop import STEPS
from planners.learners.registry import LEARNERS

# Each number that a learner may take, with its type and its help.
NUMBERS: dict[str, tuple[type, str]] = {
    "steps": (int, f"The length of a run; {STEPS:,} by default."),
    "episodes": (int, "The length of a run, in place of --steps."),
    "epsilon": (float, f"The final probability of a random action; {EPSILON} by default."),
    "alpha": (float, "A constant step size; by default it shrinks with each visit."),
}
FLAGS = {"constant_epsilon": "Keep epsilon constant; by default it falls from 1."}
for _name, _option in OPTIONS.items():
    _help = f"For {', '.join(k for k in LEARNERS if takes(k, _name))}: {_option.help}"
    if isinstance(_option.default, bool):
        FLAGS[_name] = _help
    else:
        NUMBERS[_name] = type(_option.default), _help


def learner_options(as_lists: bool = False) -> Callable[[options.F], options.F]:
    """A decorator that adds every learner's options. With `as_lists`, each number is a list."""

    def number(name: str, kind: type, help: str) -> Any:
        if as_lists:
            least = 1 if name in ("steps", "episodes") else 0
            read = options.counts(least) if kind is int else options.numbers
            return options.listed(flag(name), read=read, help=help)
        return click.option(flag(name), type=int if kind is int else options.number, help=help)

    return options.stacked(
        *(number(name, kind, help) for name, (kind, help) in NUMBERS.items()),
        *(
            click.option(flag(name), is_flag=True, default=None, help=help)
            for name, help in FLAGS.items()
        ),
        click.option(
            "--policy",
            metavar="FILE|uniform|optimal",
            help="The policy whose values are to be learned; uniform by default.",
        ),
    )


def take_options(keywords: dict[str, Any], learners: Sequence[str]) -> dict[str, Any]:
    """Remove the learners' options from a command's keywords, and return those that were given.

    Raises:
        ValueError: If none of these learners takes one of them.
    """
    popped = {name: keywords.pop(name) for name in (*NUMBERS, *FLAGS, "policy")}
    given = {name: value for name, value in popped.items() if value not in (None, [])}
    for name in given:
        if not any(takes(learner, name) for learner in learners):
            users = ", ".join(learner for learner in LEARNERS if takes(learner, name))
            raise ValueError(f"{flag(name)} is for {users}; name one with --learner")
    if "steps" in given and "episodes" in given:
        raise ValueError("--steps and --episodes do not go together; give one of them")
    return given


def read_policy(subject: Subject, policy: str | None) -> str | Floats:
    """The name of a policy that needs no file, or the probabilities in the file."""
    policy = policy or NAMED_POLICIES[0]
    probs = None if policy in NAMED_POLICIES else subject.task(policy).policy
    return policy if probs is None else probs
