"""Where the optimal policy changes as one parameter of a model moves.

A policy is optimal for as long as no action has a positive advantage, `Q - V`, under it. So the
search keeps one policy, and finds the root at which the first such advantage crosses 0.
"""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from planners import checks, progress
from planners.adapters.sources import Source, as_mdp
from planners.array_types import Floats, Ints
from planners.bellman import q_table
from planners.checks import NotConverged
from planners.engine.evaluation import policy_values
from planners.models.mdp import MDP
from planners.policy_iteration import rounds_from
from planners.solve import solve
from planners.ties import rounding_error

# An evaluation may leave two tied actions this many times the rounding of a value apart.
NOISE = 64
# Changes within this fraction of the range count as one. One so near an end is left out.
STEP = 1e-8
# The most rounds of policy iteration, from a policy that is already optimal to within 1e-6.
MOST_ROUNDS = 50


class Breakpoints(NamedTuple):
    """The result of `breakpoints`.

    Attributes:
        values: The values of the parameter at which the optimal policy changes, in rising order.
        policies: One (states,) policy more than there are values. `policies[i]` is optimal up to
            `values[i]`, and the last is optimal from the last value on.
    """

    values: list[float]
    policies: list[Ints]


def breakpoints(
    source_at: Callable[[float], Source],
    low: float,
    high: float,
    gamma: float | None = None,
    samples: int = 32,
    most: int = 500,
) -> Breakpoints:
    """The values of a parameter at which the optimal policy changes.

    Each policy is tried at evenly spaced values, and followed to where it fails. So the search can
    miss a change that is undone before the next sample. That cannot happen when the parameter is a
    reward, since a policy is then optimal on one interval.

    A state keeps its action for as long as that is among the best, so ties cause no changes.

    Args:
        source_at: A function from the parameter to an env, a `P` table or an `MDP`.
        low: The lower end of the range.
        high: The upper end.
        gamma: The discount. By default, that of each source.
        samples: The number of values at which each policy is tried.
        most: The most changes to look for.

    Returns:
        The values, and the policies between them.

    Raises:
        ValueError: If the range is empty, or there are more than `most` changes.
        ModelError: If some source in the range has no finite optimum.

    Example:
        >>> import planners
        >>> def bet(p):  # take 1 for sure, or 4 with probability p
        ...     return [[[(1, 0, 1, True)], [(p, 0, 4, True), (1 - p, 0, 0, True)]]]
        >>> found = planners.breakpoints(bet, 0, 1, gamma=1)
        >>> [round(value, 6) for value in found.values], [p.tolist() for p in found.policies]
        ([0.25], [[0], [1]])
    """
    if not -np.inf < low < high < np.inf:
        raise ValueError(f"the range is {low} to {high}; give finite ends, the lower one first")
    found = (stretch for stretch in stretches(source_at, low, high, gamma, samples) if stretch)
    ends, policies = zip(*islice(found, checks.count(most, "most") + 2), strict=True)
    if len(ends) > most + 1:
        raise ValueError(
            f"the policy changes more than {most} times between {low:g} and {ends[-1]:g}; "
            "use a narrower range or a smaller world"
        )
    return Breakpoints(list(ends[:-1]), list(policies))


def stretches(
    source_at: Callable[[float], Source], low: float, high: float, gamma: float | None, samples: int
) -> Iterator[tuple[float, Ints] | None]:
    """Each policy with the value at which it ends, and None now and then to let a caller pause."""
    search = _Search(source_at, gamma)
    step = STEP * (high - low)
    (left, policy), (last, _) = search.inside(low, step), search.inside(high, -step)
    for sample in np.linspace(left, last, checks.count(samples, "samples") + 1)[1:].tolist():
        tried: set[bytes] = set()  # in case rounding leads in a circle
        while left < sample and policy.tobytes() not in tried:
            if (gain := search.advantages(policy, sample)).max() <= 1:
                break
            tried.add(policy.tobytes())
            progress.report("searching", left - low, high - low)
            right = sample
            while gain.max() > 1 and right > left:  # close in on the first action to overtake
                state, action = divmod(int(gain.argmax()), gain.shape[1])
                changed = np.where(np.arange(len(policy)) == state, action, policy)
                root = search.crossing(policy, (state, action), left, right, step / 100)
                if root is None:  # it was a tie until now, so it was as good all along
                    policy = changed
                    break
                right = root - step / 10
                gain = search.advantages(policy, max(right, left))
            else:
                yield right + step / 10, policy
                left = right + step
                policy, tried = search.optimal_near(changed, left), set()
            yield None
        # Stay short of the sample, where two actions may just happen to tie.
        left = max(left, sample - (high - low) / samples / 10)
        yield None
    yield high, policy


class _Search:
    def __init__(self, source_at: Callable[[float], Source], gamma: float | None) -> None:
        @lru_cache(4)
        def model(value: float) -> tuple[MDP, float]:
            mdp = as_mdp(source_at(value))
            return mdp, mdp.discount(gamma)

        self.model = model

    def optimal(self, value: float, first: Ints | None = None) -> Ints:
        """Optimal to the last digit, which the tolerance of `solve` does not promise."""
        mdp, gamma = self.model(value)
        rounds = rounds_from(mdp, gamma, solve(mdp, gamma).policy if first is None else first)
        policy, _, _ = deque(islice(rounds, MOST_ROUNDS), 1).pop()
        return policy

    def optimal_near(self, old: Ints, value: float) -> Ints:
        """An optimal policy that keeps each old action which is still among the best."""
        best = self.optimal(value)
        is_tied = self.advantages(best, value)[np.arange(len(old)), old] >= -1
        kept = np.where(is_tied, old, best)
        # At gamma 1, a mix of tied actions may never terminate. Policy iteration then repairs it.
        return best if np.array_equal(kept, best) else self.optimal(value, kept)

    def inside(self, end: float, step: float) -> tuple[float, Ints]:
        """A value next to an end of the range, with its optimal policy.

        It may have to be a little further in. Next to a slip of 0, for example, a policy that
        waits for a slip takes too many steps for `solve` to prove its values.
        """
        for value in (end + step, end + 1e2 * step, end + 1e4 * step):
            with suppress(NotConverged):
                return value, self.optimal(value)
        return end + 1e6 * step, self.optimal(end + 1e6 * step)

    def advantages(self, policy: Ints, value: float) -> Floats:
        """(states, actions): `Q - V` under the policy, in units of each state's own noise."""
        mdp, gamma = self.model(value)
        values = policy_values(mdp, policy, gamma)
        with np.errstate(invalid="ignore", divide="ignore"):
            gain = q_table(mdp, values, gamma) - values[:, None]
            gain /= NOISE * rounding_error(values)[:, None]
        return np.nan_to_num(gain, posinf=1e30, neginf=-1e30)

    def crossing(
        self, policy: Ints, pair: tuple[int, int], left: float, right: float, precision: float
    ) -> float | None:
        """Where one action overtakes the policy's; None if it was never plainly behind."""
        from scipy.optimize import brentq

        def gain(value: float) -> float:
            return float(self.advantages(policy, value)[pair])

        tries = (left + (right - left) * fraction for fraction in (0, 0.5, 0.1, 0.01))
        behind = next((value for value in tries if gain(value) < -1), None)
        return None if behind is None else float(brentq(gain, behind, right, xtol=precision))
