"""Sweeps from zero, one at a time, with all that a table or a picture shows of each."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from planners import MDP, backup, value_sweeps
from planners.numerics.types import Floats, Mask
from planners.solution import best_of, largest, near_best

TIE = 1e-12  # of the largest value; sums of the same terms in another order differ by less


@dataclass(frozen=True, eq=False)
class Sweep:
    mdp: MDP
    number: int
    values: Floats
    basis: Floats  # the values before it, which stand on the right-hand side of the equation

    @cached_property
    def q(self) -> Floats:
        return backup(self.mdp, self.basis) if self.number else np.zeros(self.mdp.shape)

    @property
    def ties(self) -> Mask:
        """(states, actions): the best actions by `q`."""
        return best_actions(self.mdp, self.q)

    @property
    def change(self) -> float:
        return largest(self.values - self.basis)


def best_actions(mdp: MDP, q: Floats) -> Mask:
    best = best_of(q)
    return near_best(mdp, q, best, TIE * largest(best))


def replay(mdp: MDP, policy: Floats | None = None) -> Iterator[Sweep]:
    """Sweep 0, in which every value is zero, then 1, 2 and so on without end."""
    values = np.zeros(mdp.n_states)
    yield Sweep(mdp, 0, values, values)
    for number, after in enumerate(value_sweeps(mdp, policy=policy), 1):
        yield Sweep(mdp, number, after, values)
        values = after
