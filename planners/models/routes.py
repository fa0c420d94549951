"""Which way a model's endings lie, by its graph alone."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from planners.models import loops
from planners.models.mdp import MDP
from planners.numerics.graphs import peeled
from planners.numerics.types import Floats, Ints, Mask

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
        loops.run(_link, mdp, np.ascontiguousarray(allowed.T), newest, links, prize)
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
        reached = loops.run(_search, mdp, newest, links, seeds, joins, prize, order, level)
        return cls(order[:reached], level, prize, ranked)

    @property
    def cut_off(self) -> Mask:
        return np.equal(self.level, len(self.level))

    def followed(self, mdp: MDP, allowed: Mask, checking: bool = False) -> tuple[Ints, bool]:
        """The policy along these routes and, if `checking`, whether allowed actions can follow."""
        policy, by_action = np.empty(mdp.n_states, np.int64), np.ascontiguousarray(allowed.T)
        done = loops.in_halves(_choose, mdp, by_action, self.level, self.prize, policy, checking)
        return policy, all(done)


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


def _link(model: Any, allowed: Any, newest: Any, links: Any, prize: Any) -> None:
    """List who leads to each state by an allowed action, and note each state's best ending.

    `links[newest[t]]` is a state that leads to `t`, followed by the index of the next such link;
    0 ends the list.
    """
    actions, first, _, next_state, reward, terminated = model
    free = 2
    for state in range(len(newest)):
        best, begun = -math.inf, free
        for action in range(actions):
            if allowed[action][state]:
                row = state * actions + action
                for at in range(first[row], first[row + 1]):
                    target = next_state[at]
                    if terminated[at]:
                        best = max(best, reward[at])
                    elif newest[target] < begun and target != state:
                        links[free], links[free + 1] = state, newest[target]
                        newest[target] = free
                        free += 2
        prize[state] = best


def _search(
    _: Any, newest: Any, links: Any, seeds: Any, joins: Any, prize: Any, order: Any, level: Any
) -> int:
    """Breadth first, backward from `seeds`, each of which joins after `joins` levels at most.

    It fills `order` and `level`, which must start at the number of states, and returns how many
    it reached. A state that is reached through another has its `prize` set to inf.
    """
    unseen = len(level)
    read = reached = joined = depth = wave = 0
    while read < reached or joined < len(seeds):
        if read == reached:
            wave = joins[joined]
        while joined < len(seeds) and joins[joined] <= wave:
            if level[seeds[joined]] == unseen:
                level[seeds[joined]], order[reached] = depth, seeds[joined]
                reached += 1
            joined += 1
        depth += read < reached
        wave += 1
        front = reached
        while read < front:
            at = newest[order[read]]
            while at:
                source, at = links[at], links[at + 1]
                if level[source] == unseen:
                    level[source], order[reached], prize[source] = depth, source, math.inf
                    reached += 1
            read += 1
    return reached


def _choose(
    model: Any,
    allowed: Any,
    level: Any,
    prize: Any,
    policy: Any,
    checking: bool,
    start: int,
    stop: int,
) -> bool:
    """Of the allowed actions that can get nearer the ending, take the one that gains the most.

    If `checking`, gives up at a state that has a level but no such action.
    """
    actions, first, chances, next_state, reward, terminated = model
    far, repeated = float(len(level)), len(chances) < len(reward)
    for state in range(max(start, 0), stop):
        options = 0
        for action in range(0 if checking else actions):
            if allowed[action][state]:
                policy[state] = action
                options += 1
        if options == 1:
            continue
        here, wanted, least, taken = level[state], prize[state], math.inf, 0
        offset = first[state * actions] if repeated else 0
        for action in range(actions):
            if allowed[action][state]:
                row = state * actions + action
                cost = nearest = 0.0
                for at in range(first[row], first[row + 1]):
                    change = float(level[next_state[at]] - here)
                    if terminated[at]:
                        change = -1.0 if reward[at] >= wanted else far
                    cost += chances[at - offset] * change
                    nearest = change if change < nearest else nearest
                cost += 0.0 if nearest < 0 else 4 * far
                if cost < least:
                    taken, least = action, cost
        policy[state] = taken
        if checking and least > 2 * far and here < far:
            return False
    return True
