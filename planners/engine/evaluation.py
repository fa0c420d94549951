"""Policy evaluation on an MDP and arrays: the values of a policy, and its visits."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from planners import progress
from planners.adapters.sources import start_probabilities
from planners.array_types import ROUNDING, Floats, Mask
from planners.certify.verdict import Tolerance
from planners.checks import ModelError, NotConverged
from planners.engine.chains import Chain, visits_within
from planners.engine.linear import solve_linear
from planners.models.mdp import MDP
from planners.models.policies import (
    Policy,
    Rule,
    entropy_bonus,
    moves_under,
    rewards_under,
    row_mean,
)
from planners.numerics import jit
from planners.numerics.graphs import leading_to
from planners.solution import largest, mean_over

TOLERANCE = Tolerance()
FAR_SIGHTED = 1 - 1e-6  # a discount that looks far ahead, and is still easy to solve with


def start_value(mdp: MDP, values: Floats) -> float:
    """The mean of `values` over the model's starts."""
    return mean_over(start_probabilities(mdp), values)


def policy_values(
    mdp: MDP,
    rule: Rule,
    gamma: float,
    bonus: Floats | float = 0.0,
    needed: Mask | None = None,
    leak: float = 0.0,
) -> Floats:
    """`evaluate` with no horizon, on arrays.

    Args:
        mdp: The model.
        rule: (states,) actions, or (states, actions) probabilities.
        gamma: The discount.
        bonus: (states,) rewards of 0 or more, which are added to the model's.
        needed: The states whose values are asked for. By default, all. The others may be NaN.
        leak: A further probability of ending at each step, too small to write as a discount.
    """
    mdp, rule = _narrowed(mdp, rule)
    chain, (rewards, sizes) = _chain(mdp, rule, gamma), rewards_under(rule, mdp, bonus)
    unknown = np.ones(mdp.n_states, bool) if needed is None else leading_to(chain.moves.T, needed)
    values = np.where(unknown, 0.0, np.nan)
    if gamma == 1:
        values += _infinite_values(mdp, chain, rewards, sizes, unknown)
        unknown &= (values == 0) & leading_to(chain.moves, rewards != 0)
    if unknown.any():
        part = chain.among(unknown, leak)
        values[unknown] = part.totals(rewards[unknown], sizes[unknown], TOLERANCE.for_each)
    return _known(mdp, values, "value of", needed)


def policy_visits(
    mdp: MDP,
    rule: Rule,
    gamma: float,
    starts: Floats,
    weights: Floats | None = None,
    leak: float = 0.0,
) -> Floats:
    """`occupancy` with no horizon, on arrays.

    If the visits are to be multiplied by (states,) `weights`, the products are accurate too.
    `leak` is as for `policy_values`.
    """
    chain = _chain(*_narrowed(mdp, rule), gamma)
    visits, passing = np.zeros(mdp.n_states), leading_to(chain.moves.T, starts > 0)
    if gamma == 1:
        closed = chain.classes[1]
        visits[passing & closed] = np.inf
        passing &= ~closed
    scale = 1.0 if weights is None else np.maximum(weights[passing], 1.0)
    visits[passing] = chain.among(passing, leak).visits(
        starts[passing], lambda visits: TOLERANCE.for_each(visits * scale) / scale
    )
    return _known(mdp, np.maximum(visits, 0.0), "visits to")


def values_within(
    mdp: MDP,
    rules: Policy,
    gamma: float,
    steps: int,
    temperatures: Floats | None = None,
    needed: Mask | None = None,
) -> Floats:
    """`evaluate` with a horizon, by backward induction. `needed` is as for `policy_values`."""
    rounding = step_rounding(mdp, rules.rule(0))
    # Usually the rewards are too small, and the steps too few, for rounding to need following.
    counted = min(steps, 1 / (1 - gamma)) if gamma < 1 else steps
    hottest = 0.0 if temperatures is None else temperatures.max() * np.log(mdp.n_actions)
    is_safe = rounding * counted**2 * (largest(mdp.row_rewards) + hottest) <= TOLERANCE.absolute
    values, errors = np.zeros((2, mdp.n_states))
    for step in reversed(range(steps)):
        progress.report("evaluating", steps - step, steps)
        if rules.timed or step == steps - 1:
            rule = rules.rule(step)
            bonus = 0.0 if temperatures is None else entropy_bonus(rule, temperatures)
            moves = gamma * moves_under(rule, mdp)
            rewards, sizes = rewards_under(rule, mdp, bonus)
        values, later, earlier_errors = rewards + moves @ values, values, errors
        if not is_safe:
            errors = rounding * sizes + moves @ (errors + rounding * np.abs(later))
        if not rules.timed and np.array_equal(values, later):
            # No step to come adds more to an error than the most that this one did.
            rest = min(step, counted) * (errors - earlier_errors).max()
            if rest <= TOLERANCE.absolute / 2:
                errors += rest
                break
    values[~(errors <= TOLERANCE.for_each(values))] = np.nan
    return _known(mdp, values, "value of", needed)


def policy_visits_within(
    mdp: MDP, rules: Policy, gamma: float, starts: Floats, steps: int
) -> Floats:
    """`occupancy` with a horizon, on arrays. It only adds positive terms, so it loses no digits."""
    if not rules.timed:
        mdp, rule = _narrowed(mdp, rules.rule(0))
        return visits_within(gamma * moves_under(rule, mdp), starts, steps)[0]
    visits = np.zeros(mdp.n_states)
    for step, here in zip(range(steps), state_distributions(mdp, rules, starts), strict=False):
        progress.report("following the policy", step, steps)
        visits += gamma**step * here
    return visits


def state_distributions(mdp: MDP, rules: Policy, here: Floats, first: int = 0) -> Iterator[Floats]:
    """The probability of each state at step `first`, which is `here`, and at each later step.

    It stops once so few episodes are left that not even the largest reward would show.
    """
    step, negligible = first, ROUNDING / max(largest(mdp.row_rewards), 1.0)
    while here.sum() > negligible:
        yield here
        if rules.timed or step == first:
            onward = moves_under(rules.rule(step), mdp).T
        here, step = onward @ here, step + 1


def _narrowed(mdp: MDP, rule: Rule) -> tuple[MDP, Rule]:
    """Drop the actions that are never taken, if that spares making a large model's matrices."""
    if rule.ndim == 2 or not (mdp.is_large and mdp.can_terminate):
        return mdp, rule
    return mdp.following(rule), np.zeros_like(rule)


def _chain(mdp: MDP, rule: Rule, gamma: float) -> Chain:
    jit.expect(mdp.is_large)
    moves = gamma * moves_under(rule, mdp)
    leaving = (1 - gamma) + gamma * row_mean(rule, mdp, mdp.row_termination)
    return Chain(moves, leaving, step_rounding(mdp, rule))


def step_rounding(mdp: MDP, rule: Rule) -> float:
    """The relative error of a mean over the outcomes of one step: one rounding for each term."""
    actions = mdp.n_actions if rule.ndim == 2 else 1
    return (actions * (mdp.longest_row + 1) + 6) * ROUNDING


def _known(mdp: MDP, numbers: Floats, what: str, needed: Mask | None = None) -> Floats:
    """The same numbers, unless one that is needed is NaN."""
    if (unknown := np.isnan(numbers) & (True if needed is None else needed)).any():
        raise NotConverged(
            f"rounding hides the {what} {mdp.place(int(unknown.argmax()))}: under this policy, "
            "episodes last far too long, or huge rewards and penalties nearly cancel"
        )
    return numbers


def _infinite_values(mdp: MDP, chain: Chain, rewards: Floats, sizes: Floats, among: Mask) -> Floats:
    """At gamma 1: inf where the policy may gain for ever, -inf where it may lose, and else 0."""
    labels, closed = chain.classes
    gains, losses = (np.bincount(labels, closed & among & (s * rewards > 0)) > 0 for s in (1, -1))
    drift = gains - losses.astype(float)  # for each class, the sign of its long-run reward
    if (mixed := (gains & losses)[labels]).any():
        drift[gains & losses] = _round_trips(mdp, chain, rewards, sizes, mixed)
    rising, falling = (leading_to(chain.moves, s * drift[labels] > 0) for s in (1, -1))
    if (both := rising & falling & among).any():
        raise ModelError(
            f"from {mdp.place(int(both.argmax()))} the policy may gain or lose without end, so "
            "it has no value at gamma 1; it has one with a gamma under 1, or with",
            ("horizon",),
        )
    return np.where(rising, np.inf, np.where(falling, -np.inf, 0.0))


def _round_trips(mdp: MDP, chain: Chain, rewards: Floats, sizes: Floats, states: Mask) -> Floats:
    """For each closed class among `states`, the reward from one of its states until it is back."""
    moves = chain.among(states).moves
    own = np.unique(chain.classes[0][states], return_inverse=True)[1]
    # Begin at a state that is often visited. From a rare one, the trip may be too long to compute.
    order = np.argsort(-solve_linear(FAR_SIGHTED * moves.T, np.ones(len(own))), kind="stable")
    firsts = order[np.unique(own[order], return_index=True)[1]]
    is_first = np.isin(np.arange(len(own)), firsts)
    trips = Chain(
        moves @ sparse.diags_array(1.0 * ~is_first), moves @ (1.0 * is_first), chain.rounding
    )
    # Only the sign is needed.
    totals = trips.totals(rewards[states], sizes[states], lambda x: np.abs(x[firsts][own]) / 2)
    if (cancels := np.isnan(totals[firsts])).any():
        state = np.flatnonzero(states)[firsts[cancels.argmax()]]
        raise ModelError(
            f"the policy circles through {mdp.place(state)} on rewards that cancel, so their total "
            "has no limit; it has a value with a gamma under 1, or with",
            ("horizon",),
        )
    return totals[firsts]
