"""Each proof must refuse values that are slightly wrong, and a policy that is slightly worse."""

from fractions import Fraction

import numpy as np
import pytest
from helpers import make, optimum_of_ring, problem_of, ring

import planners
from planners.certify.margins import both_bounds, bounds_by_plateaus, shortfalls, upper_bound
from planners.engine.margins import bounds_by_steps, exact_margin

either_side = pytest.mark.parametrize("side", [-1, 1])


def one_margin(model, values, margin):
    bounds, tied = both_bounds(model, values, margin, np.full(len(values), 1e-6))
    return bounds.max(), tied


def over_plateaus(model, policy, values):
    return bounds_by_plateaus(model, policy, values, np.full(len(values), 1e-6), exact_margin).max()


def lower_bound(chain, values, margin):
    return values - shortfalls(chain, values, 0 * values, lambda *_: margin)


def lottery(*rewards, chance=0.001):
    """One state, whose actions pay these rewards and end with this chance."""
    return [[[(chance, 0, reward, True), (1 - chance, 0, reward, False)] for reward in rewards]]


def corridor(length, *costs, prize=0):
    """Each action takes a step at its own cost, and the last step also wins the prize."""
    last = length - 1
    return [
        [[(1, min(s + 1, last), prize * (s == last) - cost, s == last)] for cost in costs]
        for s in range(length)
    ]


@either_side
@pytest.mark.parametrize("gamma", [0.9, 0.999, 1])
@pytest.mark.parametrize("costs", [(0.1, 1), (0, 0, 0.5), (0,)])
@pytest.mark.parametrize("seed", range(2))
def test_values_that_are_off_anywhere_are_refused(seed, costs, gamma, side):
    P = ring(seed, 4, costs, doomed=True)
    problem, right = problem_of(P, gamma), optimum_of_ring(P, gamma, doomed=True)
    assert problem.verdict(right).holds
    for off in (np.ones(len(P)), *np.eye(len(P))[[1, len(P) // 2, -3]]):
        verdict = problem.verdict(right + side * 2e-6 * off)
        assert not verdict.holds
        assert verdict.bounds.max() >= 1.999e-6


@either_side
@pytest.mark.parametrize(
    ("P", "gamma", "right", "steps"),
    [
        ([[[(1, 0, 1, False)]]], 0.999, [1000], [1000]),
        (lottery(-1), 1, [-1000], [1000]),
        (lottery(-1), 0.999, [-1 / 0.001999], [1 / 0.001999]),
        (corridor(50, 1, prize=100), 1, range(50, 100), range(50, 0, -1)),
        ([[[(0.01, 0, 200, True), (0.99, 0, -1, False)]]], 1, [101], [100]),
    ],
)
def test_the_residual_bound_covers_errors_that_add_up_over_every_step(P, gamma, right, steps, side):
    errors = side * 1e-4 * np.array(steps)
    bound = problem_of(P, gamma, 1).verdict(np.array(right) + errors).bounds.max()
    assert bound >= np.abs(errors).max() * (1 - 1e-9)
    assert bound <= np.abs(errors).max() * 4


def test_the_residual_bound_covers_rounding():
    value = 0.0
    while value != (value := 0.1 + 0.999 * value):
        pass
    error = abs(Fraction(0.1) / (1 - Fraction(0.999)) - Fraction(value))
    assert (
        0
        < error
        <= problem_of([[[(1, 0, 0.1, False)]]], 0.999, 1).verdict(np.array([value])).bounds.max()
    )


@pytest.mark.parametrize("gamma", [0.9, 1])
@pytest.mark.parametrize("cost", [0, 1])
@pytest.mark.parametrize("wrong", [np.nan, np.inf, -np.inf])
def test_a_value_that_is_no_number_is_refused(wrong, cost, gamma):
    with np.errstate(invalid="ignore"):
        assert not problem_of(corridor(1, cost), gamma).verdict(np.array([wrong])).holds


@either_side
@pytest.mark.parametrize(
    ("P", "gamma", "right"),
    [
        (lottery(-0.1 - 1e-8, -0.1, chance=0), 0.999, -100),
        (lottery(-0.1 - 1e-8, -0.1), 1, -100),
        (lottery(0.1 - 1e-8, 0.1), 1, 100),
    ],
)
def test_an_action_that_loses_a_little_at_every_step_is_no_tie(P, gamma, right, side):
    verdict = problem_of(P, gamma).verdict(np.array([right + side * 5e-8]))
    assert verdict.holds
    assert verdict.tied.tolist() == [False, True]


@pytest.fixture
def walk():
    """Ten steps to a prize of 1, by a free action or one that costs 1e-5; and the steps left."""
    return problem_of(corridor(10, 0, 1e-5, prize=1), 1).choices, np.arange(10.0, 0, -1)


def test_a_ceiling_holds_only_with_a_margin_that_covers_the_shortfall(walk):
    model, steps = walk
    low = 1 - 1e-6 * steps
    assert upper_bound(model, low, 1.1e-6 * steps) == pytest.approx(1 + 1e-7 * steps, abs=1e-15)
    for margin in (0.9e-6 * steps, 0 * steps, np.full(10, 1.0)):
        assert (upper_bound(model, low, margin) == np.inf).all()


def test_a_floor_holds_only_with_a_margin_that_covers_the_excess(walk):
    model, steps = walk
    best, worse, high = model.only(np.arange(0, 20, 2)), model.only(np.arange(1, 20, 2)), steps**0
    assert lower_bound(best, high, 1e-7 * steps) == pytest.approx(1 - 1e-7 * steps, abs=1e-15)
    assert (lower_bound(best, high + 2e-7 * steps, 1e-7 * steps) == -np.inf).all()
    assert (lower_bound(worse, high, 0.9e-5 * steps) == -np.inf).all()


def test_a_policy_that_never_ends_has_no_floor():
    circle = problem_of([[[(1, 0, 1, False)]]], 1).choices
    assert lower_bound(circle, np.array([5.0]), np.ones(1)) == -np.inf


def test_a_gain_that_rounding_hides_still_needs_its_margin():
    P = [[[(0.5, 1, 1e-17, False), (0.5, 0, 1e-17, True)]], [[(1, 1, 2, True)]]]  # worth 1 + 1e-17
    model, values = problem_of(P, 1).choices, np.array([1.0, 2.0])
    margin = np.array([2e-20, 1e-20])
    assert (upper_bound(model, values, margin) == np.inf).all()
    assert one_margin(model, values, margin)[0] == np.inf


@either_side
def test_one_margin_serves_both_sides_only_if_it_covers_both(walk, side):
    model, steps = walk
    values = 1 + side * 1e-8 * steps
    bound, sound = one_margin(model, values, 1.1e-8 * steps)
    assert bound == pytest.approx(1.1e-7)
    assert sound.tolist() == [True, False] * 10
    assert one_margin(model, values, 0.9e-8 * steps)[0] == np.inf


def test_the_exact_values_of_a_worse_policy_have_no_margin(walk):
    model, steps = walk
    assert one_margin(model, 1 - 1e-5 * steps, 1e-8 * steps)[0] == np.inf


def test_a_row_ties_only_if_its_losses_cannot_add_up_to_the_tolerance():
    model = problem_of(corridor(10, 0, 5e-8, 2e-7), 1).choices
    sound = one_margin(model, np.zeros(10), 3e-8 * np.arange(10, 0, -1))[1]
    assert sound.tolist() == [True, True, False] * 9 + [True, False, False]  # its margin is less


def test_a_state_that_pays_for_ever_cannot_be_given_a_finite_value():
    problem = problem_of([[[(1, 0, 0, False)], [(1, 1, 0, False)]], [[(1, 1, -1, False)]]], 1)
    assert problem.verdict(np.array([0, -np.inf])).holds
    assert not problem.verdict(np.zeros(2)).holds
    assert not problem.verdict(np.full(2, -np.inf)).holds


def test_a_free_loop_cannot_hold_up_a_value():
    model = problem_of([[[(1, 0, 0, False)], [(1, 0, 1, True)]]], 1).choices
    assert bounds_by_steps(model, np.array([2.0]), np.array([1e-6]))[0] == np.inf
    assert one_margin(model, np.array([2.0]), np.array([1e-7]))[0] == np.inf


@pytest.fixture(scope="module")
def lake():
    """FrozenLake without its free loops, and its best policy and values."""
    env = make("frozenlake8x8")
    collapsed = problem_of(env, 1).margins.collapsed
    values = collapsed.gathered(planners.solve(env, 1).values)
    return collapsed.model, collapsed.model.best_rows(collapsed.model.advantage(values)[0]), values


@either_side
@pytest.mark.parametrize("off", [3e-7, 3e-6])
def test_the_bound_over_plateaus_covers_the_error(lake, off, side):
    model, policy, values = lake
    assert over_plateaus(model, policy, values) < 1e-9
    for where in (values > 0, values == values.max(), values == np.sort(values)[-9]):
        assert over_plateaus(model, policy, values + side * off * where) >= 0.999 * off


def test_a_slightly_worse_policy_is_refused_with_the_best_values_and_with_its_own(walk):
    model, steps = walk
    worse = np.arange(0, 20, 2) + (steps == 5)
    assert over_plateaus(model, worse, np.ones(10)) >= 0.999e-5
    assert over_plateaus(model, worse, 1 - 1e-5 * (steps >= 5)) >= 0.999e-5


def test_a_plateau_does_not_swallow_the_rewards_paid_on_it():
    P = [[[(1, 0, 0, True)], [(1, 1, 1, False)]], [[(1, 1, 0, True)], [(1, 0, -2, False)]]]
    assert over_plateaus(problem_of(P, 1).choices, np.array([0, 2]), np.zeros(2)) >= 1


def test_values_that_differ_within_a_free_loop_are_refused():
    P = [[[(1, 1, 0, False)]], [[(1, 0, 0, False)], [(1, 1, 1, True)]]]
    assert problem_of(P, 1).verdict(np.array([1 - 1e-5, 1])).bounds.max() >= 1e-5


def test_a_quicker_policy_that_loses_too_much_is_not_put_in_place_of_the_proven_one():
    collapsed = problem_of(corridor(10, 0, 1e-5, prize=1), 1).margins.collapsed

    def most_short(policy):
        chain = collapsed.chain_under(policy)
        return shortfalls(chain, np.ones(10), np.full(10, 1e-6), exact_margin).max()

    best = np.arange(0, 20, 2)
    assert most_short(best) < 1e-6 < most_short(best + np.eye(10, dtype=int)[4])
