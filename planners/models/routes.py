"""Which way the endings lie, and the policy that takes it when actions tie."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from planners.models import loops
from planners.models.mdp import MDP, Floats, Ints, Mask
from planners.numerics.graphs import peeled

LAST_RESORT = -1e300  # the prize for loitering, so that any real ending is preferred


class Routes(NamedTuple):
    """The states that can reach an ending by the allowed actions, nearest first."""

    order: Ints
    level: Ints  # the number of states, for one that cannot
    prize: Floats  # the best ending of a state that ends the way itself; otherwise inf
    ranked: bool  # whether each state heads for the best ending that it can reach

    @classmethod
    def of(
        cls,
        mdp: MDP,
        allowed: Mask,
        resting: Mask | None = None,
        head_start: Callable[[Floats], Floats] | None = None,
    ) -> Self:
        """`resting` states count as the worst of endings.

        A better ending claims every state that can reach it, unless `head_start` gives the
        number of steps by which the best is ahead of each of the others.
        """
        size = mdp.n_states
        newest, links = np.zeros(size, np.uint32), np.empty(2 * len(mdp.reward) + 2, np.uint32)
        prize = np.empty(size)
        loops.run(loops.link, mdp, np.ascontiguousarray(allowed.T), newest, links, prize)
        if resting is not None:
            prize[resting] = np.maximum(prize[resting], LAST_RESORT)
        seeds = np.flatnonzero(prize > -np.inf)
        seeds = seeds[np.argsort(-prize[seeds], kind="stable")]
        prizes, entered = prize[seeds], newest[seeds] > 0
        joins = np.concatenate([[0], np.cumsum(prizes[1:] < prizes[:-1]) * size])[: len(seeds)]
        ranked = True
        if head_start is not None and entered.any():
            # A seed that nothing leads to, such as a wall, has no say in the order.
            early = head_start(np.minimum(prizes, prizes[entered.argmax()]))
            ranked = not ((early > 0) & (early < size) & entered).any()
            joins = joins if ranked else np.minimum(early, joins).astype(np.int64)
        order, level = np.empty(size, np.uint32), np.full(size, size, np.int32)
        reached = loops.run(loops.search, mdp, newest, links, seeds, joins, prize, order, level)
        return cls(order[:reached], level, prize, ranked)

    @property
    def cut_off(self) -> Mask:
        return np.equal(self.level, len(self.level))

    def followed(self, mdp: MDP, allowed: Mask, counting: bool = False) -> tuple[Ints, int]:
        """The policy along these routes and, if `counting`, the states that it leaves stuck."""
        policy, by_action = np.empty(mdp.n_states, np.int64), np.ascontiguousarray(allowed.T)
        stuck = loops.in_halves(
            loops.choose, mdp, by_action, self.level, self.prize, policy, counting
        )
        return policy, sum(stuck)


def heading(
    mdp: MDP, allowed: Mask, resting: Mask | None = None, known: Routes | None = None
) -> Ints:
    """A policy of allowed actions that heads for the best ending within their reach.

    `known` routes, by any actions, save a search if the allowed ones can follow them.
    """
    if np.count_nonzero(allowed) == mdp.n_states or (resting is None and not mdp.terminated.any()):
        return np.asarray(allowed.argmax(axis=1))
    if known is not None and known.ranked:
        policy, stuck = known.followed(mdp, allowed, counting=True)
        if not stuck:
            return policy
    return Routes.of(mdp, allowed, resting).followed(mdp, allowed)[0]


def sure_routes(mdp: MDP, resting: Mask | None = None) -> tuple[Routes, Mask]:
    """The routes that end, or come to rest, with certainty, and the actions that keep to them.

    A state that is cut off keeps all its actions, since none can make matters worse.
    """
    allowed = mdp.available
    while True:
        routes = Routes.of(mdp, allowed, resting)
        if len(routes.order) == mdp.n_states:
            return routes, allowed
        safe = allowed & (mdp.expected(routes.cut_off.astype(float)) == 0)
        if np.array_equal(safe[~routes.cut_off], allowed[~routes.cut_off]):
            return routes, safe | (mdp.available & routes.cut_off[:, None])
        owner, ends = np.arange(safe.size) // mdp.n_actions, mdp.ending.ravel() > 0
        rows = (safe & ~routes.cut_off[:, None]).ravel()
        allowed = peeled(mdp.transitions, owner, ends, rows, resting).reshape(mdp.shape)
