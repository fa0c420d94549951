"""The whole answer for a model in which waiting is free, or so nearly free that rounding tells."""

from functools import cached_property

import numpy as np

from planners.certify.loitering import Loops
from planners.checks import NotConverged
from planners.models.mdp import MDP, Floats, Ints, Mask
from planners.models.routes import heading, sure_routes
from planners.numerics.choices import STOP, Choices
from planners.problem.bracket import bracket, shortfall
from planners.solution import largest

TIES = (1e-9, 1e-11, 1e-14)  # shares of the largest value, tried in turn


class Undiscounted:
    """Collapses the loops that lose nothing, then brackets the optimum of what is left."""

    def __init__(self, mdp: MDP, gamma: float, tol: float, relative: float) -> None:
        self.mdp, self.gamma = mdp, gamma
        self.choices = Choices.of(mdp, gamma)
        self.loops = loops = Loops.of(mdp, self.choices)
        # With a discount, any state is as good as an ending for a policy to start from.
        self.sure = routes, safe = sure_routes(mdp, loops.resting | (gamma < 1))
        self.stranded = routes.cut_off
        loops.refuse_cancelling(mdp, np.where(self.stranded, -np.inf, np.inf), 0)
        onward = routes.followed(mdp, safe)[0]
        self.first_policy: Ints = np.where(loops.resting, loops.free.argmax(axis=1), onward)

        self.model = loops.collapsed(self.choices, safe & ~self.stranded[:, None], self.stranded)
        found = bracket(self.model, self._rows_of(onward), tol, relative)
        self.rows, self.rounds = found.policy, found.rounds
        self.values, self.lower, self.upper = map(self._spread, found[2:])
        self.tol = max(tol, relative * largest(self.values))
        if not (bound := self.error_bound(self.values)) <= self.tol:
            raise self._refusal()
        loops.refuse_cancelling(mdp, self.values, bound)

    def error_bound(self, values: Floats) -> float:
        live = ~self.stranded
        if not np.array_equal(values > -np.inf, live):
            return np.inf
        gaps = np.maximum(self.upper[live] - values[live], values[live] - self.lower[live])
        return float(gaps.max(initial=0) + 4 * np.spacing(largest(values)))

    @cached_property
    def policy(self) -> Ints:
        """One that heads for the best ending among ties, if that provably earns the values."""
        values = np.where(self.stranded, 0.0, self.values)
        gain = np.full(self.mdp.shape, -np.inf)
        gain.flat[self.choices.origin] = self.choices.advantage(values)[0]
        taken = np.zeros(self.mdp.shape, bool)
        origins = self.model.origin[self.rows]
        taken.flat[origins[origins != STOP]] = True
        taken |= self.loops.inner | (self.mdp.available & self.stranded[:, None])
        stopping = self.loops.resting & (origins == STOP)[self.loops.labels]
        for tie in TIES:
            slack = tie * largest(values)
            content = self.loops.resting & (values <= slack)
            policy = heading(self.mdp, taken | (self.sure[1] & (gain >= -slack)), content)
            if self._earns(policy, values):
                return policy
        # The policy behind the lower bound: in each loop, make for the one state that leaves it.
        leaves = np.any(taken & ~self.loops.inner, axis=1) & ~self.stranded
        taken[leaves] &= ~self.loops.inner[leaves]
        taken[stopping] = self.loops.free[stopping]
        return heading(self.mdp, taken, stopping | leaves)

    def _earns(self, policy: Ints, values: Floats) -> bool:
        states = np.arange(self.mdp.n_states)
        rows = np.searchsorted(self.choices.origin, states * self.mdp.n_actions + policy)
        chain = self.choices.only(rows)
        idle: Mask = chain.end_components(chain.reward == 0)[1] | self.stranded
        chain = chain.only(~idle).with_stops(np.flatnonzero(idle))
        if chain.endless(states).any():
            return False
        margin = self.tol - self.error_bound(self.values)
        return bool(shortfall(chain, values, self.tol).max() <= margin)

    def _rows_of(self, policy: Ints) -> Ints:
        """For the collapsed model: stop if one can, else act as the state nearest the end."""
        origin, actions = self.model.origin, self.mdp.n_actions
        state = origin // actions
        rank = np.where(origin % actions == policy[state], self.sure[0].level[state], np.inf)
        rank[origin == STOP] = -1
        least = np.minimum.reduceat(rank, self.model.first_rows())
        return self.model.first_rows(rank == least[self.model.owner])

    def _spread(self, values: Floats) -> Floats:
        return np.where(self.stranded, -np.inf, values[self.loops.labels] + self.loops.potential)

    def _refusal(self) -> NotConverged:
        if self.tol < 1e-13 * (size := largest(self.values)):
            return NotConverged(
                f"tol is {self.tol:g}, finer than rounding allows for values as large as "
                f"{size:.3g}; raise it"
            )
        live = np.flatnonzero(~self.stranded)
        state = live[(self.upper[live] - self.lower[live]).argmax()]
        mend = "a gamma just under 1, such as 0.9999," if self.gamma == 1 else "a larger tol,"
        return NotConverged(
            f"the value of {self.mdp.place(state)} lies between {self.lower[state]:.9g} and "
            f"{self.upper[state]:.9g}, and rounding keeps those bounds apart, since a policy can "
            f"loiter there almost for ever; use {mend} or horizon="
        )
