"""A model with its zero-reward end components merged, and the proof of its values."""

from functools import cached_property

import numpy as np

from planners.array_types import Floats, Ints, Mask
from planners.certify.choices import STOP, Choices
from planners.certify.routes import sure_routes
from planners.certify.tolerance import Tolerance
from planners.certify.verdict import Verdict
from planners.engine.end_components import EndComponents
from planners.engine.improvement import Found, evaluated, iterate_policies
from planners.engine.margins import bounds_by_plateaus, bounds_by_steps, shortfalls
from planners.engine.ties import soonest
from planners.models.mdp import MDP
from planners.numerics import jit
from planners.ties import scales

# An action must improve a value by this fraction. Smaller gains lead to very slow policies.
LEAST_GAIN = 1e-12
NEAR_TIES = (1e-9, 1e-11, 1e-14)  # fractions of a state's value, from the most generous down


class Collapsed:
    """Any model, reduced to one in which every cycle loses and every state can terminate.

    Attributes:
        model: The reduced model. It has a state for each end component.
        stranded: The states of the MDP that may lose reward for ever, and so are worth -inf.
        safe: The rows of the MDP that never lead from another state to those.
    """

    def __init__(self, mdp: MDP, whole: Choices, gamma: float, tolerance: Tolerance) -> None:
        self.mdp, self.whole, self.gamma, self.tolerance = mdp, whole, gamma, tolerance
        self.components = components = EndComponents.of(mdp, whole)
        # With a discount, every state is as good as terminal.
        self.routes, self.safe = sure_routes(mdp, components.staying | (gamma < 1))
        self.stranded = self.routes.cut_off
        components.check_cancelling(mdp, np.where(self.stranded, -np.inf, np.inf), 0)
        allowed = self.safe & ~self.stranded.take(whole.owner)
        self.model = components.collapsed(whole, allowed, self.stranded)

    def first_policy(self) -> Ints:
        """A policy for `model` that terminates: stop if possible, or else follow the routes."""
        onward, origin = self.routes.followed(self.mdp, self.safe)[0], self.model.origin
        state = self.whole.owner.take(origin)
        nearness = np.where(origin == onward.take(state), -self.routes.level.take(state), -np.inf)
        return self.model.best_rows(np.where(origin == STOP, 1, nearness))

    @cached_property
    def solved(self) -> Found:
        """The best policy of `model`, by exact policy iteration."""
        model, policy, rounds = self.model, self.first_policy(), 0
        values = np.maximum(np.abs(evaluated(model, policy)), min(model.reward.max(), 1))
        for _ in range(2):  # the first policy's values can be far larger than the last one's
            found = iterate_policies(model, policy, LEAST_GAIN * scales(values))
            policy, values, rounds = found.policy, found.values, rounds + found.rounds
        return found._replace(rounds=rounds)

    def spread(self, values: Floats) -> Floats:
        """From the values of `model` to those of the MDP."""
        return np.where(self.stranded, -np.inf, self.components.spread(values))

    def verdict(self, values: Floats, policy: Ints | None = None) -> Verdict:
        """Bound the error of the MDP's values. `policy`, for `model`, should earn them."""
        live, components = ~self.stranded, self.components
        if not np.array_equal(np.isfinite(values), live) or (values[~live] != -np.inf).any():
            return Verdict.unproven(values)
        finite = np.where(live, values, 0.0)
        tops, tolerances = components.gathered(finite), self.tolerance.for_each(values)
        uneven = np.abs(components.spread(tops) - finite) + 4 * np.spacing(np.abs(finite))
        allowed = -components._replace(potential=np.zeros(1)).gathered(-tolerances)

        model = self.model.with_heights(tops)
        bounds, tied_rows = bounds_by_steps(model, tops, allowed)
        if needs_plateaus := not (bounds[components.labels] + uneven <= tolerances).all():
            policy = self._policy_that_earns(tops, allowed) if policy is None else policy
            bounds = bounds_by_plateaus(model, policy, tops, allowed)
            tied_rows = np.bincount(policy, minlength=len(model.reward)) > 0
        bounds = bounds[components.labels] + uneven
        if not (bounds <= tolerances).all():
            return Verdict(values, bounds, False)
        components.check_cancelling(self.mdp, values, bounds)
        verdict = Verdict(values, bounds, True, *self._in_the_mdp(tied_rows))
        return self._quickened(verdict) if needs_plateaus and model.size < jit.LARGE else verdict

    def _policy_that_earns(self, values: Floats, tolerances: Floats) -> Ints:
        """The greedy policy, unless it is too slow for a proof of what it earns."""
        greedy = self.model.best_rows(self.model.advantage(values)[0])
        earns = (shortfalls(self.model.only(greedy), values, tolerances) <= tolerances).all()
        return greedy if earns else self.solved.policy

    def _in_the_mdp(self, rows: Mask) -> tuple[Mask, Mask | None]:
        """From the tied rows of `model` to the `tied` and `staying` of the MDP's verdict."""
        if self.model is self.whole:  # nothing was merged, so every policy of these terminates
            return rows, None
        components, stays, owner = self.components, self.whole.stays, self.whole.owner
        is_stop = (self.model.origin == STOP) | stays.take(self.model.origin)
        staying = components.staying & self.model.has_any(rows & is_stop)[components.labels]
        # A row that never leaves its state is no way to reach the exit of its component.
        tied = components.inner & (~stays | staying.take(owner)) | self.stranded.take(owner)
        origins = self.model.origin[rows]
        tied[origins[origins != STOP]] = True
        return tied, staying

    def _quickened(self, verdict: Verdict) -> Verdict:
        """Only one policy was proven, which may be slow. Take a quicker one if it is proven too."""
        assert verdict.tied is not None
        values, whole = np.where(self.stranded, 0.0, verdict.values), self.whole
        gain, tolerances = whole.advantage(values)[0], self.tolerance.for_each(values)
        for fraction in NEAR_TIES:
            tied = verdict.tied | (self.safe & (gain >= -fraction * np.abs(values)[whole.owner]))
            policy = soonest(self.mdp, self.gamma, whole, verdict._replace(tied=tied), True)
            if self.earns(policy, values, tolerances - verdict.bounds):
                # The bounds decide which actions count as optimal, and these must be among them.
                gaps = whole.best(np.where(self.safe, gain, -np.inf)) - gain[policy]
                bounds = np.minimum(np.maximum(verdict.bounds, gaps), tolerances)
                tied = np.bincount(policy, minlength=len(tied)) > 0
                return verdict._replace(tied=tied, bounds=bounds)
        return verdict

    def earns(self, policy: Ints, values: Floats, margins: Floats) -> bool:
        """Whether a policy for the MDP is proven to earn `values`, less `margins`."""
        chain = self.whole.only(policy)
        idle: Mask = chain.end_components(chain.reward == 0)[1] | self.stranded
        chain = chain.only(~idle).with_stops(np.flatnonzero(idle))
        return bool((shortfalls(chain, values, self.tolerance.for_each(values)) <= margins).all())
