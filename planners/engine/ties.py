"""Choose among equally good actions. A policy here is a row of the model for each state."""

import numpy as np

from planners.array_types import Ints, Mask
from planners.certify.choices import Choices
from planners.certify.routes import Routes
from planners.certify.verdict import Verdict
from planners.engine.improvement import evaluated, sweep_and_evaluate
from planners.models.mdp import MDP
from planners.solution import largest

LEAST_SAVING = 1e-3  # steps; a smaller saving is not worth another round
NEVER = 1e6  # the steps that a state counts for if it cannot terminate
LEAK = 1e-9  # a probability of stopping at each step, so that a very slow policy can be evaluated


def has_choice(mdp: MDP, tied: Mask) -> bool:
    """Whether any state has several tied rows, of which one may not terminate."""
    going_on = tied & (mdp.row_termination < 1 - LEAK)
    several = mdp.by_state.reduce(np.add, tied.astype(np.int32)) > 1
    return bool((several & mdp.by_state.reduce(np.maximum, going_on)).any())


def toward_termination(mdp: MDP, tied: Mask, staying: Mask | None = None) -> Ints:
    """A policy of tied rows that heads for the best-paying termination within their reach."""
    if (staying is None and not mdp.can_terminate) or not has_choice(mdp, tied):
        return mdp.by_state.argmax(tied)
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
