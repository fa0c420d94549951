"""The methods of `solve` for models that have cycles and are not maps.

Each takes the problem, and the values that the method before it reached, if any. It may give up.
The sweeps by component are topological value iteration (Dai and Goldsmith, 2007), with policies
evaluated in between where sweeps alone would be slow.
"""

import numpy as np

from planners import progress
from planners.array_types import Floats
from planners.bellman import max_over_actions, q_values
from planners.certify.residual import Backup
from planners.certify.verdict import Verdict
from planners.engine.improvement import (
    ROUGH,
    ROUGH_ROUNDS,
    evaluated,
    harmless_error,
    iterate_policies,
    sweep_and_evaluate,
)
from planners.engine.linear import MOST_DENSE, relaxed, solve_linear
from planners.engine.margins import LEAST_GAIN, MANY_STEPS, bounds_by_steps
from planners.engine.problem import Attempt, Problem
from planners.engine.sweeps import sweeper_of
from planners.numerics.graphs import Spread
from planners.ties import improved, scales

MIXES_IN = 8  # a model mixes fast if so many steps lead almost anywhere
LONG_ROWS = 80  # with so many outcomes for each state, a few sweeps cost as much as an evaluation
# The sweeps before the first policy, which cost less than the rounds that they save.
FIRST_SWEEPS, FIRST_SWEEPS_IF_TINY = 3, 20
PENALTY = 1e-6  # the cost that is added to each step, as a fraction of the tolerance
REFINEMENTS = 4  # each gains two digits or more, unless a policy takes over 1e14 steps


def has_cheap_rounds(problem: Problem) -> bool:
    """Whether there is a discount, and a policy takes no longer to evaluate than a few sweeps."""
    mdp, outcomes = problem.mdp, len(problem.mdp.prob)
    if problem.gamma == 1:
        return False
    if mdp.n_states <= MOST_DENSE or outcomes > LONG_ROWS * mdp.n_states:
        return True
    # An episodic model with at most two outcomes for each action is taken to mix slowly.
    is_slow = outcomes <= 2 * mdp.n_rows and mdp.can_terminate
    return not is_slow and Spread.of(*mdp.graph, steps=MIXES_IN).mixing


def modified_policy_iteration(problem: Problem, values: Floats | None) -> Attempt | None:
    """Evaluate each policy only as finely as is of use yet.

    It is the method of Puterman's "Markov Decision Processes", section 6.5, as QuantEcon's lecture
    on discrete dynamic programs describes it. It gives up after `ROUGH_ROUNDS` rounds.
    """
    mdp, gamma, proof = problem.mdp, problem.gamma, problem.residual_proof
    q = mdp.row_rewards
    is_tiny = mdp.n_states <= MOST_DENSE
    first_sweeps = FIRST_SWEEPS_IF_TINY if is_tiny else FIRST_SWEEPS
    for _ in range(0 if mdp.is_dense else first_sweeps):
        q = q_values(mdp, max_over_actions(mdp, q), gamma)
    policy, values = mdp.by_state.argmax(q), max_over_actions(mdp, q)
    residual = ROUGH * float(np.ptp(values))
    for done in range(1, ROUGH_ROUNDS):
        progress.report("improving policies", done)
        chain, rewards = mdp.row_transitions[policy], mdp.row_rewards[policy]
        chain *= gamma
        is_fair = False
        if not is_tiny:
            values, is_fair = relaxed(chain, rewards, values, residual)
        if not is_fair:
            values = solve_linear(chain, rewards, values, residual)
        backup = Backup.of(mdp, values, gamma)
        allowance = problem.aim * proof.allowance(backup.lowest, backup.highest)
        policy, before = improved(mdp.by_state, policy, backup.q), policy
        is_stable = np.array_equal(policy, before)
        if not backup.change + proof.rounding * backup.size > allowance:
            break
        if is_stable and backup.change <= proof.least_change(backup.size):
            break
        values = backup.best
        residual = max(allowance / 2, 0 if is_stable else ROUGH * backup.change)
    return Attempt(problem.verdict(backup.values, backup), done)


def sweeps_by_component(problem: Problem, values: Floats | None) -> Attempt | None:
    """The method under a discount."""
    model, gamma = problem.choices, problem.gamma
    if not problem.mdp.can_terminate:
        # No state is worth less than this, and one that no reward has reached yet stays at it.
        values = np.full(model.size, problem.mdp.max_by_state(model.reward).min() / (1 - gamma))
    threshold = problem.aim * problem.tolerance.absolute * (1 - gamma) / 4
    found = sweep_and_evaluate(model, threshold, values)
    return found and Attempt(problem.verdict(found.values), found.rounds)


def undiscounted_sweeps(problem: Problem, values: Floats | None) -> Attempt | None:
    """The first try at gamma 1. It needs no policy that is known to terminate."""
    model, threshold = problem.choices, problem.tolerance.absolute / MANY_STEPS / 4
    if values is None:
        values = np.full(
            model.size, 0.0 if problem.has_discount_or_cost else _nearest_prize(problem)
        )
    values, has_converged = sweeper_of(model).swept(model.reward, threshold, values, effort=2)
    if not has_converged:
        return None
    if problem.has_discount_or_cost:
        return Attempt(problem.verdict(values), 1)
    if not np.isfinite(values).all():
        return None
    bounds, tied = bounds_by_steps(model, values, problem.tolerance.for_each(values))
    return Attempt(Verdict(values, bounds, problem.tolerance.covers(bounds, values), tied), 1)


def _nearest_prize(problem: Problem) -> float:
    """The number nearest to 0 within the range of what terminating pays.

    If steps are free and terminating always pays the same, as in a question of reaching a target
    that is sure to be reached, this is every value.
    """
    model = problem.choices
    rows = np.flatnonzero(model.moves.termination > 0)
    rows = rows[~problem.source.kinds.terminal[problem.mdp.row_states[rows]]]
    prizes = model.reward[rows] / model.moves.termination[rows]
    return float(np.clip(0, prizes.min(), prizes.max())) if rows.size else 0.0


def penalised_sweeps(problem: Problem, values: Floats | None) -> Attempt | None:
    """With end components merged, and a tiny cost on each step so that no good policy is slow."""
    search, collapsed = problem.margins, problem.margins.collapsed
    model = collapsed.model
    if values is not None and not problem.has_discount_or_cost:
        # Sweeps that converged may have lacked only a proof that allows for the end components.
        verdict = search.verdict(values)
        if verdict.holds:
            return Attempt(verdict, 1)
    policy = search.first_policy()
    nearness = collapsed.highest(-collapsed.routes.level.astype(float))
    values = evaluated(model, policy, nearness, harmless_error(model))
    # In proportion to the value, so that a value of 0 stays exactly 0.
    sizes = np.abs(values) / np.maximum(scales(values), 1e-300)
    costs = (PENALTY * problem.tolerance.for_each(values) * sizes)[model.owner]
    penalised = model.with_rewards(model.reward - costs * (1 - model.moves.termination))
    found = sweep_and_evaluate(penalised, PENALTY * problem.tolerance.absolute / 4, values, policy)
    if found is None:
        return None
    values = collapsed.spread(found.values)
    if problem.has_discount_or_cost:
        return Attempt(problem.verdict(values), found.rounds)
    return Attempt(search.verdict(values, found.policy), found.rounds)


def bracketed_policy_iteration(problem: Problem, values: Floats | None) -> Attempt:
    """The method for any model: exact policy iteration, once its end components are merged.

    Its values are then improved by iterative refinement, as for a linear system: the same model is
    solved again with the residuals as its rewards, and that solution is added.
    """
    search, collapsed = problem.margins, problem.margins.collapsed
    model, (policy, values, rounds, _) = collapsed.model, search.solved
    verdict = search.verdict(collapsed.spread(values), policy)
    for _ in range(REFINEMENTS):
        if verdict.holds:
            break
        gain, rounding = model.advantage(values)
        gain[np.abs(gain) <= rounding] = 0  # the noise of a huge value must not reach the others
        least_gain = LEAST_GAIN * problem.tolerance.for_each(values)
        found = iterate_policies(model.with_rewards(gain), policy, least_gain)
        policy, values, rounds = found.policy, values + found.values, rounds + found.rounds
        verdict = search.verdict(collapsed.spread(values), policy)
        if found.fault is not None:  # rounding stopped it, and would again
            break
    return Attempt(verdict, rounds)
