"""Find the optimum of some `Choices`: quickly by sweeps, or exactly by policy iteration."""

from typing import NamedTuple

import numpy as np

from planners import progress
from planners.array_types import ROUNDING, Floats, Ints
from planners.certify.choices import Choices
from planners.engine.linear import NOISE, LinearSystem
from planners.engine.sweeps import sweeper_of
from planners.numerics.graphs import merged_rows, steps_to

MOST_ROUNDS = 2000  # of policy iteration; far more than any model has needed
ROUGH = 0.02  # the fraction of the change in a backup that an evaluation may leave
ROUGH_ROUNDS = 20  # then evaluations are exact, since near gamma 1 rough ones may never converge
WIDE = 500  # states; sweeps soon cross a smaller region


class Found(NamedTuple):
    """Where policy iteration stopped: the last sound policy, and its values."""

    policy: Ints
    values: Floats
    rounds: int
    # The next policy, if it never terminates or rounding hides its values.
    fault: Ints | None = None


class Converged(NamedTuple):
    values: Floats
    rounds: int
    policy: Ints | None  # a greedy one that terminates, if one was given or had to be evaluated


def sweep_and_evaluate(
    model: Choices,
    threshold: float,
    guess: Floats | None = None,
    policy: Ints | None = None,
    ceiling: float = np.inf,
) -> Converged | None:
    """Find values that no backup moves by much more than `threshold`.

    Sweeps find them. Where sweeps are slow, the greedy policy is evaluated in between. That policy
    must terminate, so in the states where it does not, the last one that did is kept.

    Args:
        model: The model.
        threshold: The change at which to stop.
        guess: The first values; zeros by default.
        policy: A first policy that terminates, as a row for each state.
        ceiling: The size of a value at which to give up.

    Returns:
        None if it gave up, or if it has no policy that terminates.
    """
    values, repeats = np.zeros(model.size) if guess is None else guess, 0
    tried: list[int] = []
    has_converged, harmless = False, harmless_error(model)
    for done in range(1, MOST_ROUNDS):
        progress.report("improving policies", done)
        if not repeats:
            values, has_converged = sweeper_of(model).swept(model.reward, threshold, values)
        if not np.abs(values).max() < ceiling:
            return None
        if has_converged and policy is None:
            break
        q, before = model.q_values(values), policy
        policy = model.best_rows(q)
        changes = np.abs(q[policy] - values)
        is_done = (changes <= np.maximum(threshold, 2 * NOISE * np.abs(values))).all()
        if before is not None:
            policy = np.where(q[policy] > q[before] + threshold, policy, before)
        elif is_done:
            break
        else:
            policy = _toward_higher_values(model, q, values, policy, threshold)
        if (endless := model.endless(policy)).any():
            if before is None:
                return None
            policy = np.where(endless, before, policy)
        repeats = tried.count(key := hash(policy.tobytes()))
        tried.append(key)
        if is_done or repeats > 2:  # a policy that keeps coming back is limited by rounding
            break
        # A policy is worth evaluating only as finely as it is good.
        is_rough = not repeats and done < ROUGH_ROUNDS
        residual = max(threshold / 2, min(changes.max() * ROUGH, harmless) if is_rough else 0)
        # This discount does not show below the ceiling, and keeps a very slow policy solvable.
        system = _system(model, policy, values, 1 - threshold / 4 / ceiling)
        rewards = model.reward[policy]
        if ceiling < np.inf and system.solve(rewards, None, ceiling).max() > 2 * ceiling:
            return None  # a first estimate shows that there is no need to go on
        values = system.solve(rewards, values, residual)
    return Converged(values, done, policy)


def harmless_error(model: Choices) -> float:
    """An error in a backup that is too small to make a step that has a cost look free."""
    going_on = model.moves.termination == 0
    return max(-float(np.where(going_on, model.reward, -np.inf).max()) / 8, 0)


def _toward_higher_values(
    model: Choices, q: Floats, values: Floats, policy: Ints, threshold: float
) -> Ints:
    """Break the ties of a wide region that still has its first, lowest value.

    The sweeps have not reached it yet, so all its actions look the same. A policy that heads for
    the nearest state with a higher value lets one evaluation reach all of the region.
    """
    is_flat = values <= values.min() + threshold
    if not max(model.size // 16, WIDE) < np.count_nonzero(is_flat) < model.size:
        return policy
    matrix, termination = model.moves.matrix, model.moves.termination
    graph = merged_rows(matrix, model.moves.by_state.bounds)
    distance = (matrix @ steps_to(graph, ~is_flat)) / np.maximum(1 - termination, ROUNDING)
    return model.best_rows(np.where(q >= q[policy][model.owner] - threshold, -distance, -np.inf))


def evaluated(
    model: Choices, policy: Ints, heights: Floats | None = None, residual: float = 0.0
) -> Floats:
    """The values of a policy that terminates, given as a row for each state."""
    return _system(model, policy, heights).solve(model.reward[policy], None, residual)


def _system(model: Choices, policy: Ints, values: Floats | None, gamma: float = 1) -> LinearSystem:
    chain = model.moves.matrix[policy]
    chain *= gamma
    return LinearSystem(chain, values if model.heights is None else model.heights)


def iterate_policies(
    model: Choices,
    policy: Ints,
    least_gain: Floats | float,
    ceiling: Floats | float = np.inf,
    least_fraction: float = 0.0,
) -> Found:
    """Exact policy iteration.

    Args:
        model: The model.
        policy: A first policy that terminates, as a row for each state.
        least_gain: What a change of action must gain, in each state or in all.
        ceiling: The value at which to give up, in each state or in all.
        least_fraction: The fraction of a row's `magnitude` that a change must gain besides.
    """
    values = evaluated(model, policy)
    if not np.isfinite(values).all():
        return Found(policy, values, 0, policy)
    for done in range(1, MOST_ROUNDS):
        progress.report("improving policies", done)
        gain = model.advantage(values)[0]
        clear = gain - least_fraction * model.magnitude(values) if least_fraction else gain
        best = model.best_rows(clear)
        trial = np.where(clear[best] > gain[policy] + least_gain, best, policy)
        if np.array_equal(trial, policy):
            return Found(policy, values, done)
        if model.endless(trial).any():
            return Found(policy, values, done, trial)
        # Solving for the change keeps the rounding in proportion to the change.
        rise = _system(model, trial, values).solve(gain[trial])
        noise = 1e-3 * np.abs(rise).max() + 1e-9 * np.abs(values).max()  # no true rise is negative
        if not (rise.min() >= -noise and (values + rise <= ceiling).all()):
            return Found(policy, values, done, trial)
        policy, values = trial, values + rise
    return Found(policy, values, MOST_ROUNDS, policy)
