"""Bellman's operator, V -> max over a of Q, in the quickest form for a model."""

from collections.abc import Callable

from planners.certify.backup import quick_backup
from planners.numerics.types import Floats
from planners.problem import Problem
from planners.solution import best_of


def bellman_operator(problem: Problem) -> Callable[[Floats], Floats]:
    """A loop in which the agent can circle for free counts as one state. Otherwise its states
    would hold each other up at any value that they once had."""
    best = best_of if problem.waiting_costs else problem.collapsed.loops.best_of
    return lambda values: best(quick_backup(problem.mdp, values, problem.gamma))
