"""Which way the terminal states lie, by a breadth-first search backward from them.

A *level* here is one depth of that search. The proofs use it to find the states that are worth
-inf. The solvers borrow it to order their sweeps and to break ties.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from planners.array_types import Floats, Ints, Mask
from planners.models.mdp import MDP
from planners.numerics import jit
from planners.numerics.graphs import without_dead_ends
from planners.numerics.jit import Signed, U

STAYING = -1e300  # the prize for staying for ever, so that any real termination is preferred
EVERYTHING = NOTHING = np.zeros(0, bool)  # to a kernel, an empty mask means that there is no mask


class Routes(NamedTuple):
    """The states that can terminate by the allowed rows, nearest first.

    A state's *prize* is the best reward of its terminated outcomes. The search starts from the
    best prize, and takes in every state that can reach it. Then it starts from the next best.
    """

    order: Ints
    level: Ints  # the distance in the search; the number of states, for one that cannot terminate
    prize: Floats  # inf for a state that was reached through another
    has_one_prize: bool  # whether all prizes that anything leads to are the same
    is_by_prize: bool  # whether the search from each prize was complete before the next began

    @classmethod
    def of(
        cls,
        mdp: MDP,
        allowed: Mask = EVERYTHING,
        staying: Mask | None = None,
        fading: tuple[float, float] = (1.0, 0.0),
    ) -> Self:
        """Search the model.

        Args:
            mdp: The model.
            allowed: The rows that may be taken.
            staying: States that count as terminating, with the worst of all prizes.
            fading: A discount and a cost for each step. A lesser prize then starts its own search
                as soon as the better one has faded to it.
        """
        size = mdp.n_states
        newest, links = np.zeros(size, np.uint32), np.empty(2 * len(mdp.reward) + 2, np.uint32)
        prize, seeds = np.empty(size), np.empty(size, np.intp)
        staying = NOTHING if staying is None else staying
        seeds = seeds[: mdp.run(_link, allowed, staying, newest, links, prize, seeds)]
        seeds = seeds.take((-prize.take(seeds)).argsort(kind="stable"))
        order, level = np.empty(size, np.uint32), np.full(size, size, np.int32)
        arguments = newest, links, seeds, fading, prize, order, level
        reached, *about_prizes = jit.call(_search, *arguments)
        return cls(order[:reached], level, prize, *about_prizes)

    @property
    def cut_off(self) -> Mask:
        """The states that cannot terminate."""
        return np.equal(self.level, len(self.level))

    def followed(self, mdp: MDP, allowed: Mask, checked: Mask = NOTHING) -> tuple[Ints, bool]:
        """Each state's allowed row along the routes, and whether all `checked` ones get nearer."""
        rows = np.empty(mdp.n_states, np.intp)
        gets_nearer = mdp.run_in_halves(_choose, allowed, checked, self.level, self.prize, rows)
        return rows, all(gets_nearer)


def sure_routes(mdp: MDP, staying: Mask | None = None) -> tuple[Routes, Mask]:
    """The routes that terminate or reach `staying` with probability 1, and the rows along them.

    A state that is cut off keeps all its rows, since none can make it worse.
    """
    allowed = np.ones(mdp.n_rows, bool)
    while True:
        routes = Routes.of(mdp, EVERYTHING if allowed.all() else allowed, staying)
        if len(routes.order) == mdp.n_states:
            return routes, allowed
        is_lost = routes.cut_off.repeat(mdp.by_state.counts)
        safe = allowed & (mdp.row_expectations(routes.cut_off.astype(float)) == 0)
        if not ((safe != allowed) & ~is_lost).any():
            return routes, safe | is_lost
        graph = mdp.row_transitions, mdp.row_states, mdp.row_termination > 0
        allowed = without_dead_ends(*graph, safe & ~is_lost, staying)


def _link(
    model: Any, allowed: Any, staying: Any, newest: Any, links: Any, prize: Any, seeds: Any
) -> int:
    """List who leads to each state, note each state's prize, and list the states that have one.

    `links[newest[t]]` is a state that leads to `t`. It is followed by the index of the next such
    link, and an index of 0 ends the list. Returns the number of `seeds`.
    """
    state_rows, first, _, next_state, reward, terminated = model
    one, two, free, count = U(1), U(2), U(2), 0
    for state in range(U(len(newest))):
        best, begun = STAYING if len(staying) and staying[state] else -math.inf, free
        row, last = U(state_rows[state]), U(state_rows[state + one])
        while row < last:
            after = row + one if len(allowed) else last  # with no mask, one loop takes all rows
            if not len(allowed) or allowed[row]:
                for at in range(U(first[row]), U(first[after])):
                    target = next_state[at]
                    if terminated[at]:
                        best = reward[at] if reward[at] > best else best
                    elif newest[target] < begun and target != state:
                        links[free], links[free + one] = state, newest[target]
                        newest[target], free = free, free + two
            row = after
        prize[state], seeds[U(count)] = best, state
        count += best > -math.inf
    return count


def _search(
    newest: Any, links: Any, seeds: Any, fading: Any, prize: Any, order: Any, level: Any
) -> tuple[int, bool, bool]:
    """Fill `order` and `level`. Return how many were reached, and the flags of `Routes`."""
    unseen, (gamma, cost) = len(level), fading
    worth, top, has_one_prize, is_by_prize = math.inf, -math.inf, True, True
    for seed in seeds:
        if newest[U(seed)]:  # a seed that nothing leads to, such as a wall, does not count
            top = max(top, prize[U(seed)])
            has_one_prize &= prize[U(seed)] == top
    read = reached = joined = depth = 0
    while read < reached or joined < len(seeds):
        while joined < len(seeds):
            seed = U(seeds[U(joined)])
            if level[seed] == unseen:
                if read == reached:  # the search from the better prizes is complete
                    worth = top = prize[seed]
                elif prize[seed] < worth:
                    break
                is_by_prize &= prize[seed] == top or newest[seed] == 0
                level[seed], order[U(reached)] = depth, seed
                reached += 1
            joined += 1
        depth, worth, front = depth + (read < reached), min(worth, gamma * worth - cost), reached
        while read < front:
            at = newest[order[U(read)]]
            while at:
                source, at = links[at], links[at + U(1)]
                if level[source] == unseen:
                    level[source], order[U(reached)], prize[source] = depth, source, math.inf
                    reached += 1
            read += 1
    return reached, has_one_prize, is_by_prize


def _choose(
    model: Any, allowed: Any, checked: Any, level: Any, prize: Any, rows: Any, begin: int, end: int
) -> bool:
    """Of the allowed rows that can get nearer, take the one that gets nearest on average."""
    state_rows, first, probs, next_state, reward, terminated = model
    one, far = U(1), len(level)
    for state in range(U(begin), U(end)):
        first_row, last_row = U(state_rows[state]), U(state_rows[state + one])
        is_checked = len(checked) > 0 and checked[state]
        options, taken = 1 if is_checked else 0, first_row
        for row in range(first_row, last_row):
            if allowed[row]:
                taken, options = row, options + 1
        if options > 1:
            least, here, wanted = math.inf, Signed(level[state]), prize[state]
            for row in range(first_row, last_row):
                if allowed[row]:
                    distance, nearest = 0.0, far
                    for at in range(U(first[row]), U(first[row + one])):
                        change = level[next_state[at]] - here
                        if terminated[at]:
                            change = -1 if reward[at] >= wanted else far
                        distance += probs[at] * change
                        nearest = change if change < nearest else nearest
                    distance += 0 if nearest < 0 else 4 * far
                    if distance < least:
                        taken, least = row, distance
            if is_checked and least > 2 * far:
                return False
        rows[state] = taken
    return True
