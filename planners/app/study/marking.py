"""Marking a student's table of values, and finding the mistake that would explain it."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np

from gridworld_env import BellmanGridEnv, World
from planners import as_mdp, progress, value_sweeps
from planners.app.study.answers import Answer
from planners.app.study.sheets import Values
from planners.models.mdp import MDP, Floats
from planners.models.sources import Source
from planners.solution import largest

MOST_PLACES = 6
MOST_SWEEPS = 1000


def mark(
    world: World, table: Values, answer_for: Callable[[MDP], Answer]
) -> tuple[bool, list[str]]:
    """Whether the table is right at the precision given, and the report."""
    mdp = as_mdp(BellmanGridEnv(world))
    solution = answer_for(mdp)
    given = ~np.isnan(table.numbers)
    if (missing := ~given & world.per_state(world.holds)).all():
        raise ValueError("the table has no values; write a number for each open cell")
    # A spreadsheet drops final zeros, so 0.5 among 0.67 and 0.91 stands for 0.50.
    most = min(int(table.places[given].max(initial=0)), MOST_PLACES)
    if most <= 0 and largest(solution.values) < 10:  # whole numbers would say next to nothing
        most = 2
    allowed = 0.5 * 10.0 ** -table.places.clip(min(most, 2), most) + 2 * (
        solution.error_bound or 1e-9
    )
    walls = world.per_state(lambda cell: not (cell.ending or world.holds(cell)))
    labels = world.per_state(lambda c: world.reward_of(c) if c.ending else np.nan, float)

    def errors(values: Floats, flipped: bool = False) -> Floats:
        """How far off each cell is, or 0 within its precision. An ending may show its reward."""
        order = np.arange(world.size).reshape(world.shape)[:: -1 if flipped else 1].ravel()
        numbers = table.numbers[order]
        with np.errstate(invalid="ignore"):
            off = np.abs(numbers - values)
        return np.where((off > allowed[order]) & ~walls & (numbers != labels), off, 0.0)

    precision = f"{most} decimal place{'s' * (most != 1)}"
    wrong = errors(solution.values)
    if not wrong.any() and not missing.any():
        return True, [f"Right: every value agrees to {precision}."]
    if not wrong.any():
        report = [f"Incomplete: {mdp.place(int(missing.argmax()))} has no value; the rest agree."]
    else:
        worst = int(wrong.argmax())
        report = [
            f"Wrong: {np.count_nonzero(wrong)} of {np.count_nonzero(given & ~walls)} values are "
            f"off at {precision}.",
            "Worst at row {}, column {}: ".format(*divmod(worst, world.shape[1]))
            + f"{table.numbers[worst]:g} should be {solution.values[worst]:z.{max(most, 2)}f}.",
        ]
    if not errors(solution.values, flipped=True).any() and wrong.any():
        causes = ["the rows are upside down; row 0 is the top one"]
    elif wrong.any():
        cut_short = np.trunc(solution.values * 10.0**most) / 10.0**most
        causes = list(_causes(world, answer_for, lambda values: not errors(values).any()))
        if not causes and not errors(cut_short).any():
            causes = ["the last digit is cut off, not rounded"]
    else:
        return False, report
    found = [f"This mistake reproduces it: {cause}." for cause in causes]
    return False, report + (found or ["None of the usual mistakes reproduces it."])


def _causes(
    world: World, answer_for: Callable[[MDP], Answer], fits: Callable[[Floats], bool]
) -> Iterator[str]:
    mdp = as_mdp(BellmanGridEnv(world))
    other = "exit" if world.reward_on == "entry" else "entry"
    variants: dict[str, Source] = {
        f"the other reward convention, rewards on {other} (--reward-on {other})": BellmanGridEnv(
            world, reward_on=other
        ),
        "no discount, as if gamma were 1": replace(mdp, gamma=1.0),
        "no slips, as if every move went as meant": BellmanGridEnv(world.without_slip()),
        "the terminated flag is ignored, so an ending pays again and again": replace(
            mdp, terminated=np.zeros_like(mdp.terminated), goal=None
        ),
    }
    for cause, source in variants.items():
        with suppress(ValueError):  # that mistake has no finite answer here
            if fits(answer_for(as_mdp(source)).values):
                yield cause
    for in_place in (False, True):
        before = None
        for count, values in enumerate(
            islice(value_sweeps(mdp, in_place=in_place), MOST_SWEEPS), 1
        ):
            progress.report("trying sweeps", count, MOST_SWEEPS)
            if fits(values):
                kind = " in place" * in_place
                yield f"stopped after {count} sweep{'s' * (count > 1)}{kind}"
                return
            if before is not None and np.allclose(values, before, 0, 1e-9):
                break
            before = values
