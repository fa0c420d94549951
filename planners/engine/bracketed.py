"""The method for any model: exact policy iteration, once its end components are merged.

Its values are then improved by iterative refinement, as for a linear system: the same model is
solved again with the residuals as its rewards, and that solution is added.
"""

import numpy as np

from planners.array_types import Floats
from planners.engine.collapsed import LEAST_GAIN
from planners.engine.improvement import iterate_policies
from planners.engine.problem import Attempt, Problem

REFINEMENTS = 4  # each gains two digits or more, unless a policy takes over 1e14 steps


def bracketed_policy_iteration(problem: Problem, values: Floats | None) -> Attempt:
    collapsed = problem.collapsed
    model, (policy, values, rounds, _) = collapsed.model, collapsed.solved
    verdict = collapsed.verdict(collapsed.spread(values), policy)
    for _ in range(REFINEMENTS):
        if verdict.holds:
            break
        gain, rounding = model.advantage(values)
        gain[np.abs(gain) <= rounding] = 0  # the noise of a huge value must not reach the others
        least_gain = LEAST_GAIN * problem.tolerance.for_each(values)
        found = iterate_policies(model.with_rewards(gain), policy, least_gain)
        policy, values, rounds = found.policy, values + found.values, rounds + found.rounds
        verdict = collapsed.verdict(collapsed.spread(values), policy)
        if found.fault is not None:  # rounding stopped it, and would again
            break
    return Attempt(verdict, rounds)
