"""Models with no cycles but self-loops are solved by one backward pass, which is then checked."""

from itertools import product

import numpy as np
import pytest
from helpers import chain_of, every_policy, total_reward
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import planners
from planners.certify.acyclic import acyclic_verdict
from planners.certify.verdict import Tolerance


@st.composite
def acyclic_models(draw):
    """The states are shuffled, so that their numbers are no guide to the order."""
    names = draw(st.permutations(range(draw(st.integers(1, 4)))))

    def outcome(rank):
        reward, ends = st.sampled_from([0, 0, -1, -2, 1]), st.sampled_from([False, False, True])
        return draw(st.sampled_from(names[rank:])), draw(reward), draw(ends)

    probs = st.sampled_from([[1.0], [0.5, 0.5], [0.75, 0.25]])
    menus = {
        name: {
            a: [(p, *outcome(rank)) for p in draw(probs)] for a in range(draw(st.integers(1, 3)))
        }
        for rank, name in enumerate(names)
    }
    return dict(sorted(menus.items()))


def steps_of(P, policy):
    """The expected steps to termination from each state; inf if it may never come."""
    unit = {s: {a: [(p, t, -1, end) for p, t, _, end in P[s][a]] for a in P[s]} for s in P}
    return -total_reward(unit, policy, 1)


@given(acyclic_models(), st.sampled_from([0, 0.9, 1, 1]))
def test_against_every_policy(P, gamma):
    all_values = every_policy(P, gamma)
    best = np.fmax.reduce(all_values)
    if np.isposinf(all_values).any():
        with pytest.raises(planners.ModelError, match="earns without end"):
            planners.solve(P, gamma)
    elif np.isfinite(best).all() and not np.isnan(all_values).any():
        solution = planners.solve(P, gamma)
        assert (solution.method, solution.iterations) == ("backward pass", 1)
        assert_allclose(solution.values, best, rtol=0, atol=1e-12)
        assert_allclose(total_reward(P, solution.policy, gamma), best, rtol=0, atol=1e-12)
        assert solution.optimal_actions[np.arange(len(P)), solution.policy].all()
        if gamma == 1 and not planners.as_mdp(P).kinds.terminal.any():
            policies = zip(product(*P.values()), all_values, strict=True)
            optimal = [policy for policy, values in policies if np.allclose(values, best)]
            fewest = np.min([steps_of(P, policy) for policy in optimal], axis=0)
            assert_allclose(steps_of(P, solution.policy), fewest)


def test_a_long_countdown_with_a_state_that_pays_for_ever():
    size = 5000
    P = [
        [[(0.5, s, -1, False), (0.5, s + 1, -1, False)], [(1, size + 1, 9, False)]]
        for s in range(size)
    ]
    P += [[[(1, size, 0, False)]], [[(1, size + 1, -1, False)]]]
    solution = planners.solve(P, 1)
    assert solution.method == "backward pass"
    assert solution.values.tolist() == [*range(-2 * size, 1, 2), -np.inf]


@pytest.fixture
def walk():
    """Ten steps that each take two tries on average, and their values."""
    P = [[[(0.5, s, -1, False), (0.5, min(s + 1, 9), -1, s == 9)]] for s in range(10)]
    assert chain_of(P, [0] * 10)[0][3, 3] == 0.5
    return planners.as_mdp(P), -2.0 * np.arange(10, 0, -1)


def verdict_on(mdp, values, order=range(9, -1, -1)):
    return acyclic_verdict(mdp, 1.0, Tolerance(), values, np.array(order, np.uint32))


@pytest.mark.parametrize("side", [-1, 1])
def test_the_proof_refuses_values_that_are_off(walk, side):
    mdp, right = walk
    assert verdict_on(mdp, right).holds
    for off in (np.eye(10)[0], np.eye(10)[5], np.ones(10)):
        assert not verdict_on(mdp, right + side * 2e-6 * off).holds


def test_small_errors_add_up_along_the_order(walk):
    mdp, right = walk
    errors = 2e-13 * np.arange(10, 0, -1) ** 2 / 100
    verdict = verdict_on(mdp, right + errors / 10)
    assert verdict.holds
    assert (verdict.bounds >= errors / 10).all()
    assert (np.diff(verdict.bounds) < 0).all()


@pytest.mark.parametrize("order", [range(10), [9] * 10, range(9, 0, -1)])
def test_the_proof_refuses_an_order_that_is_wrong(walk, order):
    assert not verdict_on(*walk, order).holds


def test_errors_that_are_each_within_the_tolerance_are_refused_in_sum(walk):
    mdp, right = walk
    assert not verdict_on(mdp, right - 4e-7 * np.arange(10, 0, -1)).holds
