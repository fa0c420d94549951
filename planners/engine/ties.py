"""Choose among equally good actions. A policy here is a row of the model for each state."""

from typing import Any

import numpy as np

from planners.array_types import Floats, Ints, Mask
from planners.bellman import max_over_actions
from planners.certify.choices import Choices
from planners.certify.routes import Routes
from planners.certify.verdict import Verdict
from planners.engine import loops
from planners.engine.improvement import evaluated, sweep_and_evaluate
from planners.models.mdp import MDP
from planners.numerics.jit import U
from planners.solution import largest
from planners.ties import TIE, scales

LEAST_SAVING = 1e-3  # steps; a smaller saving is not worth another round
NEVER = 1e6  # the steps that a state counts for if it cannot terminate
LEAK = 1e-9  # a probability of stopping at each step, so that a very slow policy can be evaluated


def improved(
    mdp: MDP, policy: Ints, q: Floats, best: Floats | None = None, rounding: float = TIE
) -> Ints:
    """The greedy policy. A state keeps its old row unless another is better beyond rounding.

    `best` is the max of `q` in each state, if it is at hand.
    """
    best = max_over_actions(mdp, q) if best is None else best
    beaten, policy = (
        np.flatnonzero(q.take(policy) < best - 2 * rounding * scales(best)),
        policy.copy(),
    )
    if mdp.slots is None:
        policy[beaten] = beaten * mdp.n_actions + q.reshape(mdp.shape)[beaten].argmax(axis=1)
    elif beaten.size:
        tops = np.flatnonzero(q == best.take(mdp.row_states))
        policy[beaten] = tops.take(tops.searchsorted(mdp.state_rows.take(beaten)))
    return policy


def first_tied(mdp: MDP, tied: Mask) -> Ints:
    """Each state's first tied row."""
    policy = np.empty(mdp.n_states, np.intp)
    loops.run(_first_tied, mdp, tied, policy)
    return policy


def has_choice(mdp: MDP, tied: Mask) -> bool:
    """Whether any state has several tied rows, of which one may not terminate."""
    return bool(loops.run(_has_choice, mdp, tied))


def toward_termination(mdp: MDP, tied: Mask, staying: Mask | None = None) -> Ints:
    """A policy of tied rows that heads for the best-paying termination within their reach."""
    if (staying is None and not mdp.can_terminate) or not has_choice(mdp, tied):
        return first_tied(mdp, tied)
    return Routes.of(mdp, tied, staying).followed(mdp, tied)[0]


def soonest(mdp: MDP, gamma: float, model: Choices, verdict: Verdict, may_circle: bool) -> Ints:
    """The policy of tied rows that terminates in the fewest steps on average.

    That is the optimum of the same moves, if every tied row costs 1.

    Args:
        mdp: The model.
        gamma: The discount.
        model: The same as `Choices`.
        verdict: The optimal values, and the rows that tie.
        may_circle: Whether a policy of tied rows may circle for ever among finite values.
    """
    values, tied = verdict.values, verdict.tied
    assert tied is not None
    stuck, race, policy = values == -np.inf, model, None
    if may_circle or stuck.any():
        policy = toward_termination(mdp, tied, verdict.staying)
        stuck = model.endless(policy) if may_circle else stuck
        race = Choices.of(mdp, gamma * (1 - LEAK * may_circle), stopped=stuck)
    costs = np.where(tied, -1.0, -np.inf)
    costs[race.stays & tied] = -NEVER
    race = race.with_rewards(costs)
    if policy is None:  # where all steps pay alike, the values count them
        guess = np.abs(values) / -(largest(model.reward) or 1)
    else:
        guess = evaluated(race, policy, residual=LEAST_SAVING)
    if not (found := sweep_and_evaluate(race, LEAST_SAVING, guess)):
        return toward_termination(mdp, tied, verdict.staying)
    quickest = race.best_rows(race.advantage(found.values)[0])
    if policy is None:
        return quickest
    return np.where(stuck | model.endless(quickest) if may_circle else stuck, policy, quickest)


def _first_tied(model: Any, tied: Any, policy: Any) -> None:
    state_rows = model[0]
    for state in range(len(policy)):
        row, last = U(state_rows[state]), U(state_rows[state + 1]) - U(1)
        while row < last and not tied[row]:
            row += U(1)
        policy[state] = row


def _has_choice(model: Any, tied: Any) -> bool:
    state_rows, first, _, _, _, terminated = model
    for state in range(len(state_rows) - 1):
        begin, end, count = U(state_rows[state]), U(state_rows[state + 1]), 0
        for row in range(begin, end):
            count += tied[row]
        for row in range(begin, end if count > 1 else begin):
            for at in range(U(first[row]), U(first[row + U(1)])):
                if tied[row] and not terminated[at]:
                    return True
    return False
