"""The general methods: take the strongly connected components in order, and iterate only inside.

This is topological value iteration (Dai and Goldsmith, 2007), with policies evaluated in between
where sweeps alone would be slow.
"""

import numpy as np

from planners.array_types import Floats
from planners.certify.residual import BackupResult
from planners.certify.verdict import Verdict
from planners.engine.improvement import evaluated, sweep_and_evaluate
from planners.engine.margins import MANY_STEPS, bounds_by_steps
from planners.engine.problem import Attempt, Problem
from planners.ties import scales

PENALTY = 1e-6  # the cost that is added to each step, as a fraction of the tolerance


def sweeps_by_component(problem: Problem, values: Floats | None) -> Attempt | None:
    """The method under a discount."""
    model, gamma = problem.choices, problem.gamma
    if not problem.mdp.can_terminate:
        # No state is worth less than this, and one that no reward has reached yet stays at it.
        values = np.full(model.size, model.best(model.reward).min() / (1 - gamma))
    threshold = problem.aim * problem.tolerance.absolute * (1 - gamma) / 4
    found = sweep_and_evaluate(model, threshold, values)
    return found and Attempt(problem.verdict(found.values), found.rounds)


def undiscounted_sweeps(problem: Problem, values: Floats | None) -> Attempt | None:
    """The first try at gamma 1. It needs no policy that is known to terminate."""
    model, threshold = problem.choices, problem.tolerance.absolute / MANY_STEPS / 4
    guess = values
    if guess is None:
        guess = np.full(
            model.size, 0.0 if problem.has_discount_or_cost else _nearest_prize(problem)
        )
    values, has_converged = model.moves.sweeper.swept(model.reward, threshold, guess, effort=2)
    # Only the graph can prove a value of -inf, as it has for those that the wavefront hands on.
    if not (has_converged and (np.isfinite(values) == np.isfinite(guess)).all()):
        return None
    if problem.has_discount_or_cost:
        return Attempt(problem.verdict(values), 1)
    tolerances = problem.tolerance.for_each(values)
    bounds, tied = bounds_by_steps(model, values, tolerances)
    return Attempt(Verdict(values, bounds, bool((bounds <= tolerances).all()), tied), 1)


def _nearest_prize(problem: Problem) -> float:
    """The number nearest to 0 within the range of what terminating pays.

    If steps are free and terminating always pays the same, as in a question of reaching a target
    that is sure to be reached, this is every value.
    """
    model = problem.choices
    rows = np.flatnonzero(model.moves.termination > 0)
    rows = rows[~problem.source.kinds.terminal[problem.mdp.state_of(rows)]]
    prizes = model.reward[rows] / model.moves.termination[rows]
    return float(np.clip(0, prizes.min(), prizes.max())) if rows.size else 0.0


def penalised_sweeps(problem: Problem, values: Floats | None) -> Attempt | None:
    """With end components merged, and a tiny cost on each step so that no good policy is slow."""
    collapsed = problem.collapsed
    model = collapsed.model
    if values is not None and not problem.has_discount_or_cost:
        # Sweeps that converged may have lacked only a proof that allows for the end components.
        change = BackupResult.of(problem.mdp, values, 1.0).change
        if (
            change * MANY_STEPS < problem.tolerance.absolute
            and (verdict := collapsed.verdict(values)).holds
        ):
            return Attempt(verdict, 1)
    policy = collapsed.first_policy()
    nearness = collapsed.components.gathered(-collapsed.routes.level.astype(float))
    values = evaluated(model, policy, nearness, model.harmless_error)
    # In proportion to the value, so that a value of 0 stays exactly 0.
    costs = (
        PENALTY
        * problem.tolerance.for_each(values)
        * np.abs(values)
        / np.maximum(scales(values), 1e-300)
    )
    penalised = model.with_rewards(
        model.reward - costs[model.owner] * (1 - model.moves.termination)
    )
    found = sweep_and_evaluate(penalised, PENALTY * problem.tolerance.absolute / 4, values, policy)
    if found is None:
        return None
    values = collapsed.spread(found.values)
    if problem.has_discount_or_cost:
        return Attempt(problem.verdict(values), found.rounds)
    return Attempt(collapsed.verdict(values, found.policy), found.rounds)
