"""How far an agent falls short of the optimum, and in which states.

The regret from a start is `V*(start) - V(start)`. It is also a sum over the states: the agent's
discounted visits to a state, times what one step of the agent gives up there, `V*(s) - Q*(s, a)`.
That term is the state's loss. The identity is the performance difference lemma (Kakade and
Langford, 2002).
"""

import math
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice

import numpy as np

from planners import progress
from planners.array_types import Floats, Ints, Mask
from planners.bellman import max_over_actions
from planners.certify.verdict import Tolerance
from planners.checks import ModelError, NotConverged
from planners.engine.evaluation import (
    policy_values,
    policy_visits,
    state_distributions,
    step_rounding,
    values_within,
)
from planners.horizon import backward_steps
from planners.models.mdp import MDP
from planners.models.policies import Policy, Rule, moves_under, row_mean
from planners.solution import Solution, largest
from planners.solve import solve
from planners.ties import improved, rounding_error

# The most numbers of state distributions to keep. Beyond this, they are computed twice.
KEPT_NUMBERS = 20_000_000
# Two ways to compute a value may differ by this many times its rounding.
NOISE = 1000
# Totals over more than about 1e300 steps overflow. With this probability of ending at each step
# they do not, and a loss or a count of visits that still exceeds FOR_EVER is taken to be infinite.
LEAK, FOR_EVER = 1e-280, 1e250


@dataclass(frozen=True, eq=False)
class Shortfall:
    """An agent's values beside the optimal ones. Each array has an entry for each state."""

    starts: Floats
    earned: Floats  # the agent's values; they may be NaN in states that are not starts
    optimal: Floats
    error: Floats | float  # of the optimal values
    best_actions: Ints
    find_losses: Callable[[], tuple[Floats, Mask]]

    @cached_property
    def regrets(self) -> Floats:
        """The regret from each start, and 0 elsewhere.

        It is 0 where it cannot be told from the error of the optimum, and where the optimal
        value is -inf.
        """
        states = np.flatnonzero((self.starts > 0) & (self.optimal > -np.inf))
        noise = 2 * self.error + NOISE * rounding_error(self.optimal)
        unseen = np.minimum(noise, Tolerance().for_each(self.optimal))[states]
        regrets, gaps = np.zeros(len(self.starts)), self.optimal[states] - self.earned[states]
        regrets[states] = np.where(gaps > unseen, gaps, 0.0)
        return regrets

    @cached_property
    def losses(self) -> tuple[Floats, Mask]:
        """Each state's part of the mean regret, and the states where the agent stays for ever."""
        losses, circling = self.find_losses()
        return losses if self.regrets.any() else np.zeros(len(losses)), circling


def without_limit(rule: Rule, best: Solution, starts: Floats) -> Shortfall:
    """Compare an agent with the optimum over episodes of any length."""
    hopeful = np.where(best.values > -np.inf, starts, 0.0)
    if not hopeful.any():
        raise ModelError(
            "every policy has the value -inf at every start, since it may never reach a terminal "
            "state and keeps paying costs; compare policies with a gamma under 1, or with",
            ("horizon",),
        )
    earned = _earned(best.mdp, rule, best.gamma, hopeful > 0)
    earned[best.values == -np.inf] = -np.inf
    losses = partial(_losses, rule, best, hopeful, earned)
    return Shortfall(starts, earned, best.values, best.error_bounds, best.policy, losses)


def _earned(mdp: MDP, rule: Rule, gamma: float, starts: Mask) -> Floats:
    try:
        return policy_values(mdp, rule, gamma, needed=starts)
    except NotConverged:
        ruined = policy_values(mdp, rule, gamma, needed=starts, leak=LEAK) < -FOR_EVER
        return np.where(ruined, -np.inf, policy_values(mdp, rule, gamma, needed=starts & ~ruined))


def _losses(rule: Rule, best: Solution, starts: Floats, earned: Floats) -> tuple[Floats, Mask]:
    mdp, by_row = best.mdp, _gaps(best)
    ruinous = row_mean(rule, mdp, 1.0 * (by_row == np.inf)) > 0
    gaps = row_mean(rule, mdp, np.nan_to_num(by_row, posinf=0.0))
    count = partial(policy_visits, mdp, rule, best.gamma, starts, gaps)
    try:
        visits = count()
    except NotConverged:
        visits = count(leak=LEAK)
        visits[visits > FOR_EVER] = np.inf
    circling = visits == np.inf
    visits[circling] = 0.0
    losses = visits * gaps
    losses[ruinous & (visits > 0)] = np.inf
    if circling.any():
        # To stay for ever at no cost is to give up the value of the state where that begins.
        arrivals = starts + moves_under(rule, mdp).T @ visits
        losses[circling] = arrivals[circling] * np.maximum(best.values[circling], 0.0)
        losses[circling & (earned == -np.inf)] = np.inf
    return losses, circling


def _gaps(best: Solution) -> Floats:
    """What each row gives up against the best. Where all is lost already, that is nothing."""
    # Under a discount, the errors of Q cancel along an episode. At gamma 1 an agent may make so
    # many visits that they would swamp the true losses, so a gap within the error counts as a tie.
    mdp, q = best.mdp, best._row_q
    tops = max_over_actions(mdp, q)
    error = np.maximum(best.error_bounds if best.gamma == 1 else 0.0, rounding_error(tops))
    beaten = q < (tops - 2 * error)[mdp.row_states]
    return np.subtract(tops[mdp.row_states], q, where=beaten, out=np.zeros(len(q)))


def within_limit(rules: Policy, mdp: MDP, gamma: float, starts: Floats, horizon: int) -> Shortfall:
    """Compare an agent with the best that one with a clock can do in `horizon` steps."""
    sizes = 0.0
    for stage in backward_steps(mdp, gamma, horizon):
        _, q, optimal = stage
        sizes = gamma * sizes + largest(optimal)
    if step_rounding(mdp, rules.rule(0)) * sizes > Tolerance().absolute:
        solve(mdp, gamma, horizon=horizon)  # slower, but it checks each state's own rounding
    earned = values_within(mdp, rules, gamma, horizon, needed=starts > 0)
    losses = partial(_losses_within, rules, mdp, gamma, starts, horizon)
    best = mdp.action_of(improved(mdp.by_state, mdp.state_rows[:-1], q))
    return Shortfall(starts, earned, optimal, 0.0, best, losses)


def _losses_within(
    rules: Policy, mdp: MDP, gamma: float, starts: Floats, horizon: int
) -> tuple[Floats, Mask]:
    optimum, left, losses = backward_steps(mdp, gamma, horizon), 0, np.zeros(mdp.n_states)
    latest: deque[tuple[Floats, ...]] = deque(maxlen=1)  # it stays once the stages converge
    for step, here in _backward(mdp, rules, starts, horizon):
        latest.extend(islice(optimum, horizon - step - left))
        (_, q, values), left = latest[0], horizon - step
        gaps = values - row_mean(rules.rule(step), mdp, q)
        losses += gamma**step * here * np.where(gaps > 2 * rounding_error(values), gaps, 0.0)
    return losses, np.zeros(mdp.n_states, bool)


def _backward(
    mdp: MDP, rules: Policy, starts: Floats, horizon: int
) -> Iterator[tuple[int, Floats]]:
    """Each step with the agent's state distribution, from the last step to the first.

    Only one stretch of steps is in memory at a time. The others are recomputed from checkpoints.
    """
    stretch = max(KEPT_NUMBERS // mdp.n_states, math.isqrt(horizon))
    checkpoints: list[tuple[int, Floats]] = []
    last: list[tuple[int, Floats]] = []
    for step, here in enumerate(islice(state_distributions(mdp, rules, starts), horizon)):
        progress.report("following the agent", step, horizon)
        if step % stretch == 0:
            checkpoints.append((step, here))
            last = []
        last.append((step, here))
    yield from reversed(last)
    for step, here in checkpoints[-2::-1]:
        again = islice(state_distributions(mdp, rules, here, step), stretch)
        yield from reversed(list(enumerate(again, step)))
