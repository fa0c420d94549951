"""Each value has its own tolerance, whatever the other states are worth."""

from contextlib import suppress
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from exact import linear_values
from helpers import make
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import gridworld_env
import planners

SOLVERS = [planners.solve, planners.value_iteration, planners.policy_iteration]
every_solver = pytest.mark.parametrize("solver", SOLVERS)


def exact_values(P, policy, gamma):
    """In fractions, for a policy that terminates or is discounted."""
    return linear_values(dict(enumerate(P)), [{action: 1} for action in policy], gamma)


@st.composite
def mixed_scales(draw):
    """A few states, each with its own size of rewards. Every action may terminate."""
    size = draw(st.integers(2, 4))

    def action(scale):
        reward, ending = scale * draw(st.integers(-4, 4)), draw(st.sampled_from([1, 0.5, 1 / 64]))
        onward = [((1 - ending) / 2, draw(st.integers(0, size - 1)), reward, False) for _ in "ab"]
        return [(ending, 0, reward, True), *onward]

    scales = st.sampled_from([2.0**-10, 1, 1, 2.0**20, 2.0**40, 2.0**100])
    return [[action(draw(scales)) for _ in "ab"] for _ in range(size)]


@given(mixed_scales(), st.sampled_from([0.5, 0.99, 1]))
def test_against_exact_fractions(P, gamma):
    every = [exact_values(P, policy, gamma) for policy in product(range(2), repeat=len(P))]
    best = np.max(every, axis=0)
    tolerances = np.maximum(1e-6, 1e-9 * np.abs(best.astype(float)))
    for solver in SOLVERS:
        try:
            solution = solver(P, gamma)
        except planners.NotConverged:  # allowed only where huge rewards can cancel
            paid = [outcomes[0][2] for menu in P for outcomes in menu]
            assert min(paid) < -1e5 and max(paid) > 1e5
            continue
        assert (np.abs(best - list(map(Fraction, solution.values))) <= solution.error_bounds).all()
        assert (solution.error_bounds <= tolerances).all()
        assert solution.error_bound == solution.error_bounds.max()
        assert (best - exact_values(P, solution.policy, gamma) <= 2 * tolerances).all()


def with_pit(world, reward, **settings):
    return make(world, legend={"P": {"reward": reward}}, reward_on="exit", **settings)


@every_solver
@pytest.mark.parametrize("gamma", [0.9, 0.99, 1])
@pytest.mark.parametrize("pit", [-1e9, -1e12, -1e30])
def test_a_huge_pit_loosens_no_other_cell(solver, pit, gamma):
    solution = solver(with_pit("classic", pit, gamma=gamma))
    careful = planners.solve(with_pit("classic", -1000, gamma=gamma))  # it never falls in either
    others = np.arange(12) != 7
    assert_allclose(solution.values[others], careful.values[others], rtol=0, atol=1.1e-6)
    assert np.array_equal(solution.optimal_actions, careful.optimal_actions)
    assert np.array_equal(solution.policy, careful.policy)
    assert solution.error_bounds[others].max() <= 1e-6


@pytest.mark.parametrize(("side", "gamma"), [(15, 0.99), (15, 1), (50, 0.99), (50, 1)])
def test_a_huge_pit_on_a_larger_map(side, gamma):
    cells = np.full((side, side), ".")
    cells[0, 0], cells[-1, -1], cells[side // 2, side // 2] = "S", "G", "P"
    world = gridworld_env.load_world(cells)
    solution, careful = (planners.solve(with_pit(world, r, gamma=gamma)) for r in (-1e12, -900))
    others = cells.ravel() != "P"
    assert_allclose(solution.values[others], careful.values[others], rtol=0, atol=2e-6)
    earned = planners.evaluate(with_pit(world, -1e12, gamma=gamma), solution.policy)
    assert_allclose(earned[others], careful.values[others], rtol=0, atol=3e-6)


def test_a_huge_pit_with_a_horizon():
    solution, careful = (planners.solve(with_pit("classic", r), horizon=30) for r in (-1e12, -1e3))
    others = np.arange(12) != 7
    assert_allclose(solution.values[others], careful.values[others], rtol=0, atol=1e-9)
    assert np.array_equal(solution.policy, careful.policy)
    assert solution.error_bounds[others].max() <= 1e-6


@every_solver
def test_huge_rewards_that_cancel_give_the_right_value_or_an_error(solver):
    """State 0 is worth 1 / 2, which is lost when it is added to 1e20."""
    P = [
        [[(0.25, 1, 0, False), (0.25, 2, 0, False), (0.25, 0, 0.5, False), (0.25, 0, 0.5, True)]],
        [[(0.5, 0, 1e20, False), (0.5, 0, 1e20, True)]],
        [[(0.5, 0, -1e20, False), (0.5, 0, -1e20, True)]],
    ]
    with pytest.raises(planners.NotConverged):
        solver(P, 1, **({} if solver is planners.solve else {"max_iterations": 200}))


@pytest.mark.parametrize("gain", [1e-3, 1e-5, 1e-7, 1e-8])
def test_policy_iteration_near_gamma_one_gives_the_answer_or_the_true_reason(gain):
    gamma = 1 - 1e-9
    P = [
        [[(1, 1 - s, 1, False)], [(0.5, 0, 1 + gain, False), (0.5, 1, 1 + gain, False)]]
        for s in (0, 1)
    ]
    right = float(exact_values(P, [1, 1], gamma)[0])
    assert planners.solve(P, gamma).values[0] == pytest.approx(right, rel=1e-9)
    try:
        assert planners.policy_iteration(P, gamma).values[0] == pytest.approx(right, rel=1e-9)
    except planners.NotConverged as error:
        assert "rounding hides" in str(error)
        assert "max_iterations" not in str(error)


def test_with_a_horizon_the_bound_of_each_state_covers_its_rounding():
    def model(huge):
        split = [(0.75, 1, 0.1, False), (0.25, 2, 0.1, False)]
        return [
            [split],
            [[(1, 1, huge, True)]],
            [[(1, 2, -3 * huge, True)]],
            [[(1, 3, 1e12, True)]],
        ]

    solution = planners.solve(model(huge := 1e8 / 3), 0.3, horizon=2)
    later = (3 * Fraction(huge) + Fraction(-3 * huge)) / 4
    error = abs(Fraction(solution.values[0]) - Fraction(0.1) - Fraction(0.3) * later)
    assert 0 < error <= solution.error_bounds[0] <= 1e-6
    with pytest.raises(planners.NotConverged, match="rounding may add up"):
        planners.solve(model(1e15), 0.3, horizon=2)


@every_solver
def test_rewards_that_cancel_but_for_rounding_are_no_cost(solver):
    """In floating point, 0.7 x 3 - 0.3 x 7 is below 0."""
    P = [[[(0.7, 1 - s, 3, False), (0.3, 1 - s, -7, False)], [(1, s, -1, True)]] for s in (0, 1)]
    assert solver(P, 1).values.tolist() == [0, 0]
    assert planners.value_iteration(P, 1, initial=[5, 5], max_iterations=9).values.tolist() == [
        0,
        0,
    ]


@every_solver
@pytest.mark.parametrize("tiny", [1e-320, 1e-305, 1e-200])
@pytest.mark.parametrize("partner", [0, 1])
def test_a_probability_that_underflows_gives_the_answer_or_our_own_error(solver, tiny, partner):
    P = [[[(1.0, partner, 0, False), (tiny, 0, -0.3, True)]], [[(1.0, 0, 0, False)]]]
    options = {"max_iterations": 99} if solver is planners.value_iteration else {}
    with suppress(planners.NotConverged):
        assert solver(P, 1, **options).values == pytest.approx([-0.3, -0.3], abs=1e-6)
