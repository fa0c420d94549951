"""The textbook solvers do what the book says, from wherever they are started."""

from itertools import islice

import gymnasium as gym
import numpy as np
import pytest
from helpers import TAXI, by_sweeping, make, optimum_of_ring, pitted, ring, total_reward
from numpy.testing import assert_allclose

import planners
from planners.engine.linear import LinearSystem


@pytest.mark.parametrize("world", ["classic", "rooms:46"])
def test_value_iteration_is_its_sweeps_and_nothing_else(world, monkeypatch):
    monkeypatch.delattr(LinearSystem, "solve")  # which every other solver needs
    env = make(world, gamma=0.9)
    solution = planners.value_iteration(env)
    assert_allclose(solution.values, by_sweeping(env, solution.iterations), rtol=0, atol=1e-12)
    with pytest.raises(planners.NotConverged):
        planners.value_iteration(env, max_iterations=solution.iterations // 2)


def test_value_iteration_sweeps_on_from_its_initial_values():
    env, initial = make("classic", gamma=0.9), np.arange(12.0)
    solution = planners.value_iteration(env, initial=initial)
    *_, swept = islice(planners.value_sweeps(env, initial=initial), solution.iterations)
    assert_allclose(solution.values, swept, rtol=0, atol=1e-12)
    assert planners.value_iteration(env, initial=solution.values).iterations == 1


@pytest.mark.parametrize("initial", [-np.inf, -5, 0.9, 1, 5])
def test_no_start_props_up_or_holds_down_the_frozen_lake(initial):
    env = make("frozenlake")
    solution = planners.value_iteration(env, 1, initial=np.full(16, initial))
    assert solution.values[0] == pytest.approx(14 / 17, abs=solution.error_bound)
    assert planners.evaluate(env, solution.policy, 1)[0] == pytest.approx(14 / 17, abs=2e-6)


def test_policy_iteration_starts_from_the_first_action_as_the_book_does():
    env = gym.make(TAXI)
    P, rounds = env.unwrapped.P, list(planners.policy_rounds(env, 0.9))
    policy = np.zeros(len(P), int)
    for found in rounds:
        assert np.array_equal(found.policy, policy)
        assert_allclose(found.values, total_reward(P, policy, 0.9), atol=1e-9)
        is_beaten = found.q[np.arange(len(P)), policy] < found.q.max(axis=1) - 1e-9
        policy = np.where(is_beaten, found.q.argmax(axis=1), policy)
    assert np.array_equal(rounds[-1].policy, policy)
    assert planners.policy_iteration(env, 0.9).iterations == len(rounds) == 17


def test_the_limit_on_rounds_grows_with_the_model():
    """From "left" everywhere, each round turns one more cell of the corridor."""
    env = make("S" + "." * 1100 + "G", slip=0, living_reward=0, gamma=0.999)
    assert planners.policy_iteration(env).iterations == 1102


def test_policy_iteration_starts_from_its_initial_policy():
    env = make("classic")
    solution = planners.policy_iteration(env)
    assert solution.iterations > 1
    assert planners.policy_iteration(env, initial=solution.policy).iterations == 1


@pytest.mark.parametrize(("world", "gamma"), [("frozenlake", 1), ("classic", 1), ("classic", 0.9)])
def test_policy_iteration_mends_a_policy_that_never_ends(world, gamma):
    env = make(world, gamma=gamma)
    right = planners.solve(env).values
    constant = [np.full(len(right), action) for action in range(4)]
    for initial in (*constant, np.full((len(right), 4), 0.25)):
        assert_allclose(planners.policy_iteration(env, initial=initial).values, right, atol=2e-6)


def test_policy_iteration_leaves_a_cycle_whose_rewards_cancel():
    P = [[[(1, 1, -1, False)]], [[(1, 0, 1, False)], [(1, 1, 5, True)]]]
    assert planners.policy_iteration(P, 1, initial=[0, 0]).values.tolist() == [4, 5]


@pytest.mark.parametrize("size", [12, 32])
def test_policy_iteration_where_greedy_policies_loiter(size):
    env = pitted(size, 0.1, 7)
    assert_allclose(planners.policy_iteration(env).values, planners.solve(env).values, atol=2e-6)


def test_policy_iteration_with_a_discount_that_rounding_nearly_hides():
    solution = planners.policy_iteration(make("frozenlake"), 1 - 1e-12)
    assert solution.values[0] == pytest.approx(14 / 17, abs=1e-6)


def test_policy_iteration_finds_the_rest_that_no_single_change_shows():
    P = [[[(1, 0, -1, True)], [(1, 1 - state, 0, False)]] for state in range(2)]
    assert planners.policy_iteration(P, 1, initial=[0, 0]).values.tolist() == [0, 0]


@pytest.mark.parametrize("gamma", [0.95, 1])
@pytest.mark.parametrize("costs", [(0.1, 1), (0, 0, 0.5), (0,)])
@pytest.mark.parametrize("seed", range(2))
def test_any_start_leads_to_the_optimum(seed, costs, gamma):
    P, rng = ring(seed, 4, costs, doomed=True), np.random.default_rng(seed)
    right = optimum_of_ring(P, gamma, doomed=True)
    for solution in (
        planners.value_iteration(P, gamma, initial=rng.normal(0, 5, len(P))),
        planners.policy_iteration(P, gamma, initial=[rng.choice(list(P[s])) for s in P]),
    ):
        assert_allclose(solution.values, right, rtol=0, atol=solution.error_bound + 1e-9)
        assert_allclose(total_reward(P, solution.policy, gamma), right, rtol=0, atol=2e-6)
