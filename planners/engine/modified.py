"""Modified policy iteration, which evaluates each policy only as finely as is of use yet.

It is the method of Puterman's "Markov Decision Processes", section 6.5, as QuantEcon's lecture on
discrete dynamic programs describes it. It works on the model's matrices, under a discount.
"""

import numpy as np

from planners import progress
from planners.array_types import Floats, Ints
from planners.bellman import max_over_actions, q_values
from planners.certify.residual import BackupResult
from planners.engine import loops
from planners.engine.improvement import ROUGH_ROUNDS
from planners.engine.linear import is_banded, relaxed, solve_linear
from planners.engine.problem import TINY, Attempt, Problem
from planners.engine.ties import improved
from planners.numerics.graphs import Spread

MOST_ROUNDS = 1000  # far more than a small model can need
# After PATIENCE rounds, a round that changes under CRAWL of the actions counts as no progress.
PATIENCE, CRAWL = 7, 0.005
MIXES_IN = 8  # a model mixes fast if so many steps lead almost anywhere
ROUGH = 0.01  # the fraction of the change in a backup that an evaluation may leave
FEW_OUTCOMES = 50_000  # with fewer, setting up each round takes longer than sweeping
LONG_ROWS = 80  # with so many outcomes for each state, a few sweeps cost as much as an evaluation
FIRST_SWEEPS = 3  # before the first round; more do not save another round
SWEEPS_A_ROUND = 12  # between the rounds of a tiny model; they cost about as much as one round


def has_cheap_rounds(problem: Problem) -> bool:
    """Whether there is a discount, and a policy takes no longer to evaluate than a few sweeps."""
    mdp, outcomes = problem.mdp, len(problem.mdp.reward)
    if problem.gamma == 1:
        return False
    if mdp.n_states < TINY or mdp.is_dense:
        return True
    if not problem.is_large and outcomes < FEW_OUTCOMES:
        return False
    if outcomes > LONG_ROWS * mdp.n_states:
        return True
    # An episodic model with at most two outcomes for each action is taken to mix slowly.
    is_slow = outcomes <= 2 * mdp.n_rows and mdp.can_terminate
    return is_banded(*mdp.graph) or (not is_slow and Spread.of(*mdp.graph, steps=MIXES_IN).mixing)


def modified_policy_iteration(problem: Problem, values: Floats | None) -> Attempt | None:
    """On a large model it gives up once each round changes only a few actions."""
    mdp, gamma, proof = problem.mdp, problem.gamma, problem.residual_proof
    policy: Ints = mdp.state_rows[:-1].astype(np.intp)
    last_change = np.inf
    values = _first_values(problem) if values is None else values
    aim = 1.0 if loops.is_large(mdp) else problem.aim
    is_band = mdp.n_states >= TINY and is_banded(*mdp.graph)
    relaxes = mdp.n_states >= TINY and not is_band  # until the rounds stall
    for done in range(1, MOST_ROUNDS):
        progress.report("improving policies", done)
        if np.isnan(values).any():
            return None
        for _ in range(SWEEPS_A_ROUND if mdp.n_states < TINY else 0):
            values = max_over_actions(mdp, q_values(mdp, values, gamma))
        backup = BackupResult.of(mdp, values, gamma, q_values)
        allowance = aim * proof.allowance(backup.lowest, backup.highest)
        if backup.change + proof.rounding * backup.size <= allowance:
            break
        policy, before = improved(mdp, policy, backup.q, backup.best), policy
        changed = np.count_nonzero(policy != before)
        crawls = done > PATIENCE and changed < CRAWL * len(policy)
        stalls = backup.change >= last_change / 2 and (crawls or not changed)
        if not changed and backup.change <= proof.least_change(backup.size):
            break
        if stalls and not relaxes and (is_band or not changed):
            break
        relaxes = relaxes and not stalls and done < ROUGH_ROUNDS
        is_rough = changed and done < ROUGH_ROUNDS
        residual = max(allowance / 2, backup.change * ROUGH if is_rough else 0)
        values = _evaluated(problem, policy, backup.best, residual, relaxes)
        last_change = backup.change
    return Attempt(problem.verdict(backup.values, backup), done)


def _evaluated(
    problem: Problem, policy: Ints, guess: Floats, residual: float, relaxes: bool
) -> Floats:
    """By plain sweeps if `relaxes`, for as long as they keep a fair pace."""
    chain, rewards = problem.mdp.row_transitions[policy], problem.mdp.row_rewards.take(policy)
    chain *= problem.gamma
    if relaxes:
        guess, is_fair = relaxed(chain, rewards, guess, residual)
        if is_fair:
            return guess
    return solve_linear(chain, rewards, guess, residual)


def _first_values(problem: Problem) -> Floats:
    """On a sparse model, a few sweeps save rounds, which cost more."""
    mdp = problem.mdp
    if mdp.is_dense:
        return np.zeros(mdp.n_states)
    values = max_over_actions(mdp, mdp.row_rewards)
    for _ in range(FIRST_SWEEPS):
        values = max_over_actions(mdp, q_values(mdp, values, problem.gamma))
    return values
