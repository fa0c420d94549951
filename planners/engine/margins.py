"""Search for the hints that the proof by margins checks. Nothing here is trusted."""

from functools import cached_property, partial

import numpy as np

from planners.array_types import ROUNDING, Floats, Ints, Mask
from planners.certify.choices import STOP, Choices
from planners.certify.collapsed import CANCELS, OTHER_QUESTIONS, Collapsed
from planners.certify.margins import both_bounds, bounds_by_plateaus, shortfalls
from planners.certify.verdict import Tolerance, Verdict
from planners.checks import ModelError, NotConverged
from planners.engine.improvement import Found, evaluated, iterate_policies, sweep_and_evaluate
from planners.engine.ties import soonest
from planners.models.mdp import MDP
from planners.models.outcomes import LARGE
from planners.ties import scales

MANY_STEPS = 1e5  # more than a good policy takes, unless it can nearly stay for ever
BONUS = 8  # residuals for each step: room for the lower side, and for a rough search
# An action must improve a value by this fraction. Smaller gains lead to very slow policies.
LEAST_GAIN = 1e-12
NEAR_TIES = (1e-9, 1e-11, 1e-14)  # fractions of a state's value, from the most generous down
TOLL = 1e-9  # of the top reward, on each step, so that a free cycle never ties with moving on


class MarginSearch:
    """Proves the values of one model from both sides, by finding margins for `Collapsed`."""

    def __init__(self, mdp: MDP, whole: Choices, gamma: float, tolerance: Tolerance) -> None:
        self.gamma, self.tolerance = gamma, tolerance
        self.collapsed = Collapsed(mdp, whole, gamma, partial(_potential, mdp))

    def first_policy(self) -> Ints:
        """A policy for the collapsed model that terminates: stop, or else follow the routes."""
        collapsed, origin = self.collapsed, self.collapsed.model.origin
        onward = collapsed.routes.followed(collapsed.mdp, collapsed.safe)[0]
        state = collapsed.whole.owner.take(origin)
        nearness = np.where(origin == onward[state], -collapsed.routes.level[state], -np.inf)
        return collapsed.model.best_rows(np.where(origin == STOP, 1, nearness))

    @cached_property
    def solved(self) -> Found:
        """The best policy of the collapsed model, by exact policy iteration."""
        model, policy, rounds = self.collapsed.model, self.first_policy(), 0
        values = np.maximum(np.abs(evaluated(model, policy)), min(model.reward.max(), 1))
        for _ in range(2):  # the first policy's values can be far larger than the last one's
            found = iterate_policies(model, policy, LEAST_GAIN * scales(values))
            policy, values, rounds = found.policy, found.values, rounds + found.rounds
        return found._replace(rounds=rounds)

    def verdict(self, values: Floats, policy: Ints | None = None) -> Verdict:
        """Bound the error of the MDP's values. `policy`, if it is given, should earn them."""
        collapsed, tolerance = self.collapsed, self.tolerance
        if not collapsed.fits(values):
            return Verdict.unproven(values)
        tops, allowed = collapsed.gathered(values), -collapsed.highest(-tolerance.for_each(values))
        model = collapsed.model.with_heights(tops)
        verdict = collapsed.verdict(values, tolerance, *bounds_by_steps(model, tops, allowed))
        if verdict.holds:
            return verdict

        if policy is None:  # the greedy one, unless it is too slow for a proof of what it earns
            policy = model.best_rows(model.advantage(tops)[0])
            if not (shortfalls(model.only(policy), tops, allowed, exact_margin) <= allowed).all():
                policy = self.solved.policy
        bounds = bounds_by_plateaus(model, policy, tops, allowed, exact_margin)
        verdict = collapsed.verdict(values, tolerance, bounds, _marked(model, policy))
        return self._quickened(verdict) if verdict.holds and model.size < LARGE else verdict

    def _quickened(self, verdict: Verdict) -> Verdict:
        """Only one policy was proven, which may be slow. Take a quicker one if it is proven too."""
        collapsed, whole = self.collapsed, self.collapsed.whole
        values = np.where(collapsed.stranded, 0.0, verdict.values)
        gain, tolerances = whole.advantage(values)[0], self.tolerance.for_each(values)
        for fraction in NEAR_TIES:
            near = collapsed.safe & (gain >= -fraction * np.abs(values)[whole.owner])
            loose = verdict._replace(tied=verdict.tied | near)
            policy = soonest(collapsed.mdp, self.gamma, whole, loose, may_circle=True)
            chain = collapsed.chain_under(policy)
            short = shortfalls(chain, values, tolerances, exact_margin)
            if (short <= tolerances - verdict.bounds).all():
                # The bounds decide which actions count as optimal, and these must be among them.
                best = collapsed.mdp.max_by_state(np.where(collapsed.safe, gain, -np.inf))
                bounds = np.minimum(np.maximum(verdict.bounds, best - gain[policy]), tolerances)
                return verdict._replace(tied=_marked(whole, policy), bounds=bounds)
        return verdict


def _marked(model: Choices, policy: Ints) -> Mask:
    return np.bincount(policy, minlength=len(model.reward)) > 0


def bounds_by_steps(model: Choices, values: Floats, tolerances: Floats) -> tuple[Floats, Mask]:
    """Find one margin for `both_bounds`, and check it. It fails if a good policy can be very slow.

    The margin is the most that a bonus of a few residuals for each step can add up to, under any
    policy. That is the optimum of the same model with other rewards.
    """
    gain, rounding = model.advantage(values)
    best = model.best_rows(gain)
    own = BONUS * (np.abs(gain[best]) + rounding[best]) + tolerances / MANY_STEPS**2
    # One bonus for all makes the search quick, but a huge value must not set it for the others. So
    # the shared bonus follows the residuals as fractions of their tolerances.
    shared = (own / tolerances).max() * tolerances.min()
    gain += 2 * rounding + np.maximum(own, shared).take(model.owner)
    found = sweep_and_evaluate(model.with_rewards(gain), shared / 2, ceiling=tolerances.max())
    margin = np.zeros(model.size) if found is None else found.values
    return both_bounds(model, values, margin, tolerances)


def exact_margin(model: Choices, values: Floats, policy: Ints, tolerances: Floats) -> Floats:
    """The most that the gains of all backups can add up to, along any policy."""
    gain = np.add(*model.advantage(values))
    bonus = 64 * ROUNDING * tolerances  # for each step, so that the check has room for its rounding
    shaped = model.with_rewards(gain + np.abs(gain) * 64 * ROUNDING + bonus[model.owner])
    return iterate_policies(shaped, policy, bonus / 4, 2 * tolerances).values


def _potential(mdp: MDP, cycles: Choices) -> Floats:
    """The most that can be gathered by circling, if the agent may stop anywhere.

    Raises:
        ModelError: If a cycle earns without end.
    """
    model = cycles.with_stops(np.arange(mdp.n_states))
    policy = model.best_rows(np.zeros(len(model.reward)))
    if mdp.is_large:  # exact rounds alone would carry a reward only one step each
        toll = TOLL * model.reward.max()
        tolled = model.with_rewards(model.reward - toll * (model.moves.termination == 0))
        # Past the ceiling, rounding would hide a cycle's gain. The exact rounds then find it.
        swept = sweep_and_evaluate(tolled, toll / 4, policy=policy, ceiling=toll / TOLL**2)
        policy = policy if swept is None or swept.policy is None else swept.policy
    _, potential, _, fault = iterate_policies(model, policy, 0, least_fraction=CANCELS)
    if fault is None:
        return potential
    chain = model.only(fault)
    earning = chain.end_components(np.ones(mdp.n_states, bool))[1] & (chain.reward > 0)
    if not earning.any():
        raise NotConverged(
            f"at gamma 1, rounding hides whether a cycle earns without end; {OTHER_QUESTIONS}",
            ("horizon",),
        )
    raise ModelError(
        f"at gamma 1, {mdp.place(int(earning.argmax()))} is on a cycle that earns without end, "
        f"so its value is not finite; {OTHER_QUESTIONS}",
        ("horizon",),
    )
