"""A model in which waiting is free, with each loop that loses nothing made into one state."""

import numpy as np

from planners.certify.backup import quick_backup
from planners.certify.loitering import Loops
from planners.certify.model import choices_of
from planners.certify.verdict import Tolerance, Verdict
from planners.models.mdp import MDP
from planners.models.routes import sure_routes
from planners.numerics.choices import STOP
from planners.numerics.types import Floats, Ints, Mask
from planners.problem.bracket import lower_bound, upper_bound
from planners.problem.ties import heading, soonest
from planners.solution import best_of, largest

TIES = (1e-9, 1e-11, 1e-14)  # shares of the largest value, from the most generous down


class Collapsed:
    """`model` is what is left: every cycle in it loses, and every state can be sure to end."""

    def __init__(self, mdp: MDP, gamma: float, tolerance: Tolerance) -> None:
        self.mdp, self.gamma, self.tolerance = mdp, gamma, tolerance
        self.choices = choices_of(mdp, gamma)
        self.loops = loops = Loops.of(mdp, self.choices)
        # With a discount, any state is as good as an ending for a policy to start from.
        self.routes, self.safe = sure_routes(mdp, loops.resting | (gamma < 1))
        self.stranded = self.routes.cut_off
        loops.refuse_cancelling(mdp, np.where(self.stranded, -np.inf, np.inf), 0)
        self.model = loops.collapsed(
            self.choices, self.safe & ~self.stranded[:, None], self.stranded
        )

    def first_rows(self) -> Ints:
        """A policy that ends: stop if one can, else act as the state nearest the end."""
        onward, origin = self.routes.followed(self.mdp, self.safe)[0], self.model.origin
        state, action = np.divmod(origin, self.mdp.n_actions)
        nearness = np.where(action == onward[state], -self.routes.level[state], -np.inf)
        return self.model.best_rows(np.where(origin == STOP, 1, nearness))

    def spread(self, values: Floats) -> Floats:
        return np.where(self.stranded, -np.inf, self.loops.spread(values))

    def verdict(self, values: Floats, rows: Ints | None = None) -> Verdict:
        """`rows` is a policy for `model` that should earn the values; by default the greedy one."""
        q, tol = quick_backup(self.mdp, values, self.gamma), self.tolerance.at(largest(values))
        verdict, live = Verdict(values, q, best_of(q), np.inf, tol), ~self.stranded
        if not np.array_equal(values > -np.inf, live):
            return verdict
        tops = self.loops.gathered(np.where(live, values, 0.0))
        rows = self.model.best_rows(self.model.advantage(tops)[0]) if rows is None else rows
        lower = self.spread(lower_bound(self.model.only(rows), tops, tol))[live]
        if not (values[live] - lower <= tol).all():
            return verdict
        upper = self.spread(upper_bound(self.model, rows, tops, tol))[live]
        gap = np.maximum(upper - values[live], values[live] - lower).max(initial=0)
        bound = float(gap + 4 * np.spacing(largest(values)))
        if bound <= tol:
            self.loops.refuse_cancelling(self.mdp, values, bound)
        return verdict._replace(bound=bound, policy=self._policy_of(rows))

    def policy(self, verdict: Verdict) -> Ints:
        """One that ends soon, among ties, if that provably earns the values."""
        assert verdict.policy is not None
        values = np.where(self.stranded, 0.0, verdict.values)
        gain = np.full(self.mdp.shape, -np.inf)
        gain.flat[self.choices.origin] = self.choices.advantage(values)[0]
        proven = self.loops.inner | (self.mdp.available & self.stranded[:, None])
        proven[np.arange(len(values)), verdict.policy] = True
        for tie in TIES:
            slack = tie * largest(values)
            tied = proven | (self.safe & (gain >= -slack))
            policy = heading(self.mdp, tied, self.loops.resting & (values <= slack))
            policy = soonest(self.choices, tied, policy) if self.gamma == 1 else policy
            if self._earns(policy, values, verdict.tolerance - verdict.bound):
                return policy
        return verdict.policy

    def _earns(self, policy: Ints, values: Floats, margin: float) -> bool:
        chain = self.choices.only(self.choices.rows_of(policy, self.mdp.n_actions))
        idle: Mask = chain.end_components(chain.reward == 0)[1] | self.stranded
        chain = chain.only(~idle).with_stops(np.flatnonzero(idle))
        lower = lower_bound(chain, values, self.tolerance.at(largest(values)))
        return bool((values - lower).max() <= margin)

    def _policy_of(self, rows: Ints) -> Ints:
        """In each loop, make for the one state that leaves it, or loiter if none does."""
        loops, origins = self.loops, self.model.origin[rows]
        taken = np.zeros(self.mdp.shape, bool)
        taken.flat[origins[origins != STOP]] = True
        leaves: Mask = np.logical_or.reduce(taken, axis=1)
        stopping = loops.resting & (origins == STOP)[loops.labels]
        taken |= (loops.inner | (self.mdp.available & self.stranded[:, None])) & ~leaves[:, None]
        taken[stopping] = loops.free[stopping]
        return heading(self.mdp, taken, stopping | leaves)
