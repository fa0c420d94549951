"""What a Solution promises, on models of the kinds that break other tools."""

import html
import multiprocessing
import re
import sys
from dataclasses import replace
from unittest.mock import patch

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from helpers import by_linear_programming, by_sweeping, every_policy, make, pitted, total_reward
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

import gridworld_env
import planners
from planners.engine.linear import LinearSystem
from planners.models.outcomes import LARGE

SOLVERS = [planners.solve, planners.value_iteration, planners.policy_iteration]
every_solver = pytest.mark.parametrize("solver", SOLVERS)
FOREST = np.array([[[0.5, 0.5], [0.8, 0.2]], [[0, 1], [0.1, 0.9]]]), np.array([[5, 10], [-1, 2]])


@st.composite
def small_models(draw):
    size = draw(st.integers(1, 4))
    rewards = draw(
        st.sampled_from([(0, 0, 0, 1, -1), (0, -1, -1, -2), (0, 0, -3, 1, 2, -1), (-1, -2, -2, 1)])
    )
    outcome = st.tuples(
        st.integers(0, size - 1), st.sampled_from(rewards), st.sampled_from([False] * 3 + [True])
    )
    chances = st.sampled_from([[1.0], [1.0], [0.5, 0.5], [0.75, 0.25], [0.5, 0.25, 0.25]])
    return {
        state: {
            action: [(chance, *draw(outcome)) for chance in draw(chances)]
            for action in sorted(draw(st.sets(st.integers(0, 2), min_size=1)))
        }
        for state in range(size)
    }


@given(small_models(), st.sampled_from([0, 0.5, 0.95, 1, 1, 1, 1]))
def test_against_every_policy(P, gamma):
    all_values = every_policy(P, gamma)
    for solver in SOLVERS:
        if np.isposinf(all_values).any():
            with pytest.raises(planners.ModelError, match=r"state \d is on a cycle that earns"):
                solver(P, gamma)
            continue
        best = np.fmax.reduce(all_values)
        try:
            solution = solver(P, gamma)
        except planners.ModelError as error:
            if "may never reach" in str(error):
                assert (best[~planners.as_mdp(P).kinds.terminal] == -np.inf).all()
                continue
            assert "cancel" in str(error)
            assert (np.isnan(all_values).any(axis=0) & ~(best > 1e-9)).any()
            continue
        assert solution.error_bound <= 1e-6
        assert_allclose(solution.values, best, rtol=0, atol=solution.error_bound + 1e-12)
        earned = total_reward(P, solution.policy, gamma)
        assert_allclose(earned, best, rtol=0, atol=2e-6)
        assert solution.optimal_actions[np.arange(len(P)), solution.policy].all()


@given(small_models(), st.sampled_from([0.5, 1]), st.randoms(use_true_random=False))
def test_evaluate_against_dense_algebra(P, gamma, random):
    policy = [random.choice(list(menu)) for menu in P.values()]
    expected = total_reward(P, policy, gamma)
    try:
        assert_allclose(planners.evaluate(P, policy, gamma), expected, atol=1e-9)
    except planners.ModelError:
        assert np.isnan(expected).any() or np.isposinf(expected).any()


def random_model(seed, states, actions=3, outcomes=3):
    rng = np.random.default_rng(seed)
    prob = rng.dirichlet(np.ones(outcomes), states * actions)
    entries = (
        prob.ravel(),
        rng.integers(states, size=prob.size),
        np.arange(len(prob) + 1) * outcomes,
    )
    return sparse.csr_array(entries, shape=(len(prob), states)), rng.normal(size=(states, actions))


@pytest.mark.parametrize(
    ("seed", "states", "gamma"), [(0, 40, 0.5), (1, 150, 0.99), (2, 600, 0.95)]
)
@every_solver
def test_against_linear_programming(solver, seed, states, gamma):
    transitions, rewards = random_model(seed, states)
    mdp = planners.MDP.from_arrays(transitions, rewards, layout="sas")
    solution, right = solver(mdp, gamma), by_linear_programming(transitions, rewards, gamma)
    assert_allclose(solution.values, right, rtol=0, atol=solution.error_bound + 1e-8)
    assert_allclose(planners.evaluate(mdp, solution.policy, gamma), right, rtol=0, atol=2e-6)


@every_solver
def test_the_values_are_bounded_and_not_only_the_policy(solver):
    solution = solver(planners.MDP.from_arrays(*FOREST, layout="ass"), 0.99)
    assert_allclose(solution.values, [392.299107, 386.160714], atol=1.5e-6)


def test_a_cap_is_never_reached_in_silence():
    with pytest.raises(ValueError, match=r"max_iterations=100 with an error bound of \d+"):
        planners.value_iteration(
            planners.MDP.from_arrays(*FOREST, layout="ass"), 0.99, max_iterations=100
        )
    with pytest.raises(ValueError, match=r"planners\.solve"):
        planners.policy_iteration(make("classic"), max_iterations=1)


@pytest.mark.parametrize("solver", [planners.solve, planners.policy_iteration])
def test_a_tolerance_finer_than_rounding_is_refused(solver):
    with pytest.raises(planners.NotConverged, match="finer than rounding"):
        solver(make(), tol=1e-30)


@every_solver
def test_the_policy_arrives_where_every_safe_action_ties(solver):
    env = gym.make("FrozenLake-v1", is_slippery=False)
    [episode] = planners.rollout(env, solver(env, 1).policy)
    assert episode.rewards == [0, 0, 0, 0, 0, 1]


@every_solver
@pytest.mark.parametrize(("length", "living"), [(600, -0.1), (3000, -0.1), (3000, 0)])
def test_the_agent_walks_on_where_the_discount_has_flattened_the_values(solver, length, living):
    env = make("S" + "." * length + "G", slip=0, living_reward=living)
    assert (solver(env).policy[:-1] == gridworld_env.Action.RIGHT).all()


@pytest.mark.parametrize("world", ["maze:101", "rooms:120"])
def test_the_agent_finds_its_way_through_flat_values(world):
    env = make(world, gamma=0.8, living_reward=-0.04, max_episode_steps=20_000)
    assert all(e.terminated for e in planners.rollout(env, planners.solve(env).policy, 3, seed=0))


@pytest.mark.parametrize("world", ["scatter:12:1", "scatter:14:2", "rooms:13"])
@pytest.mark.parametrize("slip", [0, 0.2])
def test_on_a_small_map_at_gamma_one_no_tied_action_ends_sooner(world, slip):
    """Without slips, a way to the pit ties with one to the goal that is eight steps longer."""
    env = make(world, gamma=1, slip=slip, living_reward=-0.25)
    solution, mdp = planners.solve(env), planners.as_mdp(env)
    assert solution.method == "wavefront"
    live = solution.values > -np.inf
    steps = -planners.evaluate(replace(mdp, reward=-np.ones(len(mdp.reward))), solution.policy)
    after = np.where(solution.optimal_actions, 1 + mdp.expected(np.where(live, steps, 1e9)), np.inf)
    assert_allclose(steps[live], after.min(axis=1)[live], atol=0.01)


def test_ties_go_to_the_best_ending_and_not_the_nearest():
    world = [["+1", *"." * 400, "S", *"." * 900, "+5"]]
    env = make(world, slip=0, living_reward=-0.1, gamma=0.5)
    assert planners.solve(env).policy[401] == gridworld_env.Action.RIGHT


@every_solver
def test_among_equally_sure_policies_the_quickest_is_taken(solver):
    env = make("frozenlake8x8")
    solution = solver(env)
    assert planners.occupancy(env, solution.policy).sum() == pytest.approx(117, abs=0.5)
    assert_allclose(planners.evaluate(env, solution.policy), solution.values, atol=2e-6)


@pytest.mark.parametrize("cost", [0, 1])
def test_a_sure_detour_is_preferred_to_a_long_wait_of_the_same_worth(cost):
    P = {
        "here": {
            "wait": [(1 / 64, "there", -cost / 32, True), (63 / 64, "here", -cost / 32, False)],
            "walk": [(1, "there", -cost, False)],
        },
        "there": {"leave": [(1, "there", -cost, True)]},
    }
    assert planners.solve(P, 1).named_policy["here"] == "walk"


@every_solver
@pytest.mark.parametrize("source", [make("S.#", gamma=1), [[[(1, 0, -1, False)]]]])
def test_a_model_of_nothing_but_endless_costs_is_refused(solver, source):
    with pytest.raises(
        planners.ModelError, match=r"state 0.*never reach a terminal state.*gamma under 1"
    ):
        solver(source, 1)


def cycle(there, back, leave=None):
    way_out = {} if leave is None else {"leave": [(1, "a", leave, True)]}
    return {"a": {"go": [(1, "b", there, False)], **way_out}, "b": {"go": [(1, "a", back, False)]}}


@every_solver
def test_cycles_at_gamma_one(solver):
    assert solver(cycle(1, -2, 3), 1).named_values == pytest.approx({"a": 3, "b": 1})
    doomed = solver(cycle(1, -2) | {"c": {"leave": [(1, "c", 2, True)]}}, 1)
    assert doomed.named_values == pytest.approx({"a": -np.inf, "b": -np.inf, "c": 2})
    assert solver(cycle(0, 0, -1), 1).named_values == {"a": 0, "b": 0}
    assert solver(cycle(1, -1, 10), 1).named_policy == {"a": "leave", "b": "go"}
    for leave in (None, -5, 0):
        with pytest.raises(ValueError, match=r"state '[ab]'.*cancel"):
            solver(cycle(1, -1, leave), 1)
    with pytest.raises(ValueError, match=r"state 'a'.*earns without end"):
        solver(cycle(2, -1, 100), 1)
    with pytest.raises(ValueError, match=r"state \d+ .*earns without end"):
        solver(make("classic", living_reward=0.1))


@pytest.mark.parametrize("solver", [planners.solve, planners.policy_iteration])
def test_a_free_self_loop_is_not_taken_for_a_quick_way_to_a_far_prize(solver):
    P = [
        [[(1, 0, 0, False)], [(1, 1, 0, False)]],
        [[(1, 0, 0, False)], [(1e-7, 1, 1, True), (1 - 1e-7, 0, 0, False)]],
    ]
    assert solver(P, 1).policy.tolist() == [1, 1]


def test_an_action_whose_next_state_is_less_exact_still_counts_as_optimal():
    P = [[[(1, 0, 0, False)], [(0.75, 0, 1, True), (0.25, 1, 0, False)]], [[(1, 0, -1, False)]]]
    solution = planners.value_iteration(P, 1)
    assert (solution.policy[0], solution.optimal_actions[0, 1]) == (1, True)


@pytest.mark.parametrize("cost", [0.04, 0.1, 0.25, 1])
@pytest.mark.parametrize("to_pit", [1, 7])
@pytest.mark.parametrize("is_mirrored", [False, True])
def test_on_a_large_map_a_far_goal_wins_its_tie_with_a_near_pit(cost, to_pit, is_mirrored):
    to_goal = to_pit + round(2 / cost)
    row = "P" + "." * (to_pit - 1) + "S" + "." * (to_goal - 1) + "G"
    rows = [row[::-1] if is_mirrored else row, *["#" * len(row), "G".ljust(len(row), ".")] * 300]
    solution = planners.solve(make(rows, gamma=1, slip=0, living_reward=-cost))
    start = rows[0].index("S")
    assert solution.optimal_actions[start, [0, 2]].all()
    assert solution.policy[start] == (0 if is_mirrored else 2)


def test_a_slow_map_with_sealed_pockets_is_handed_on_with_its_infinite_values():
    env = make("scatter:44:1", gamma=1, slip=0.6)
    with patch("planners.engine.wavefront.PATIENCE", 0):
        solution = planners.solve(env)
    assert solution.method != "wavefront"
    assert solution.values.min() == -np.inf
    assert_earned(env, solution)


@every_solver
def test_a_cost_cannot_be_put_off_for_ever(solver):
    P = {
        0: {0: [(1, 0, 0, False)], 1: [(1, 1, 1, False)]},
        1: {0: [(1, 1, -2, True)]},
    }
    assert_allclose(solver(P, 1).values, [0, -2], atol=1e-6)


@every_solver
def test_a_huge_penalty_does_not_hide_small_rewards(solver):
    P = cycle(0.001, -0.002, 10)
    P["a"]["forbidden"] = [(1, "a", -1e12, False)]
    assert solver(P, 1).named_values == pytest.approx({"a": 10, "b": 9.998}, abs=1e-6)
    P["a"]["earn"] = [(1, "a", 1e-4, False)]
    with pytest.raises(ValueError, match="earns without end"):
        solver(P, 1)


def test_a_huge_value_elsewhere_does_not_make_a_worse_action_a_tie():
    P = {
        "here": {"hurry": [(1, "here", 0, True)], "walk": [(1, "there", 0, False)]},
        "there": {"leave": [(1, "there", 3, True)]},
        "mine": {"dig": [(1, "mine", 1, False)]},
    }
    assert planners.solve(P, 1 - 1e-11).named_policy["here"] == "walk"


def test_gamma_within_rounding_of_one():
    gamma = 1 - 1e-9
    for source, gain in (
        (make("classic", living_reward=0.1), 0.1),
        (planners.MDP.from_arrays(*FOREST, layout="ass"), 35 / 9),
    ):
        assert planners.solve(source, gamma).values[0] * (1 - gamma) == pytest.approx(gain)


def test_long_chains_at_gamma_one():
    size = 20_000
    doomed = {
        s: [[(0.5, s, -1, True), (0.5, s - 1, -1, False)], [(1, s, -1, False)]] for s in range(size)
    }
    ends = {0: [[(1, 0, -1, False)]], size: [[(1, size, 3, True)]]}
    assert planners.solve(doomed | ends, 1).values.tolist() == [-np.inf] * size + [3]
    walk = {
        s: [[(0.5, max(s - 1, 0), 1, s == 0), (0.5, min(s + 1, 999), 1, s == 999)]]
        for s in range(1000)
    }
    assert planners.solve(walk, 1).values[499] == pytest.approx(500 * 501)


def test_a_far_bonus_on_a_losing_cycle_is_not_taken_for_endless_earnings():
    size = 2500
    P = [
        [[(1, max(s + step, 0), -1e-4 * abs(step), False)] for step in (-1, 0, 1)]
        for s in range(size)
    ]
    P.append([[(1, size + 1, 1, False)]])
    P.append([[(1, size - 1, -2, False)], [(1, size + 1, 0, False)]])
    assert planners.solve(P, 1).values[0] == pytest.approx(0.75)


def test_a_wait_that_rounding_hides_is_refused_and_a_shorter_one_is_solved():
    def uphill(size):
        top = size - 1
        return [
            [[(0.01, min(s + 1, top), int(s == top), s == top), (0.99, max(s - 1, 0), 0, False)]]
            for s in range(size)
        ]

    assert_allclose(planners.solve(uphill(7), 1).values, 1, rtol=0, atol=1e-6)
    with pytest.raises(planners.NotConverged, match=r"Around state \d"):
        planners.solve(uphill(12), 1)


def test_a_mix_of_actions_whose_rewards_cancel_is_worth_nothing():
    assert planners.evaluate([[[(1, 0, 3, False)], [(1, 0, -2, False)]]], [[0.4, 0.6]], 1) == [0]


def assert_earned(env, solution):
    assert solution.error_bound <= max(
        1e-6, 1e-9 * np.abs(solution.values[solution.values > -np.inf]).max()
    )
    assert solution.optimal_actions[np.arange(len(solution.values)), solution.policy].all()
    earned = planners.evaluate(env, solution.policy, solution.gamma)
    assert_allclose(earned, solution.values, rtol=2e-9, atol=2e-6)


@pytest.mark.parametrize("gamma", [1, 0.999999, 1 - 1e-11])
@pytest.mark.parametrize(("size", "frozen"), [(24, 0.9), (40, 0.8), (40, 0.93), (64, 0.9)])
def test_random_frozen_lakes(size, frozen, gamma):
    env = gym.make("FrozenLake-v1", desc=generate_random_map(size, frozen, seed=size))
    solution = planners.solve(env, gamma)
    assert_earned(env, solution)
    assert (solution.values >= planners.solve(env, gamma, horizon=300).values - 1e-6).all()


@pytest.mark.parametrize("pits", [0.05, 0.2, 0.3])
def test_many_pits_and_no_penalty(pits):
    env = make(gridworld_env.scatter(32, 1, pits=pits), living_reward=0, gamma=1)
    assert_earned(env, planners.solve(env))


def test_the_soonest_policy_is_found_among_ties_that_loiter_for_ages():
    env = pitted(50, 0.03, 7)
    assert planners.occupancy(env, planners.solve(env).policy).sum() < 125


def test_rounding_does_not_send_the_search_for_a_proof_round_in_circles():
    env = gym.make("FrozenLake-v1", desc=generate_random_map(100, 0.95, seed=7))
    with patch.object(LinearSystem, "solve", autospec=True, side_effect=LinearSystem.solve) as spy:
        assert_earned(env, planners.solve(env, 1))
    assert spy.call_count < 100


@pytest.mark.parametrize("gamma", [0, 0.9, 0.999, 1])
@pytest.mark.parametrize(
    ("world", "settings"),
    [
        ("maze:50", {}),
        ("rooms:50", {"reward_on": "exit", "bump_reward": -0.5}),
        ("scatter:50", {"slip": {"left": 0.1, "back": 0.05, "stay": 0.1}}),
        ("scatter:50:1", {"slip": 0}),
    ],
)
def test_the_compiled_path_agrees_with_plain_sweeps(world, settings, gamma):
    env = make(world, gamma=gamma, living_reward=-0.04, **settings)
    solution = planners.solve(env)
    assert solution.method == "wavefront"
    live = solution.values > -np.inf
    swept = by_sweeping(env, 700)
    settled = live & np.isclose(swept, by_sweeping(env, 699), rtol=0, atol=1e-13)
    assert settled.sum() > 2000
    assert_allclose(
        solution.values[settled], swept[settled], rtol=0, atol=solution.error_bound + 1e-9
    )
    assert (swept[~live] < -27).all()
    assert_earned(env, solution)


@pytest.mark.parametrize("goal", [(0, 0), (49, 49)])
def test_a_large_map_heads_for_the_better_of_two_tied_endings(goal):
    cells = np.full((50, 50), ".")
    cells[0, 0] = cells[49, 49] = "P"
    cells[goal], cells[25, 25] = "G", "S"
    env = make(cells, gamma=1, slip=0, living_reward=-0.25)
    solution = planners.solve(env)
    assert solution.method == "wavefront"
    # The goal pays 2 more than the pit, which is 8 steps' worth.
    further = np.abs(np.indices((50, 50)).T - goal).sum(axis=2).T.ravel()
    at = np.arange(2500)
    for _ in range(100):
        at = env.unwrapped.model.next_state[at, solution.policy[at], 0]
    assert np.array_equal(at == 50 * goal[0] + goal[1], further - (98 - further) <= 8)


@pytest.mark.parametrize("way", [1, 50])
def test_a_large_map_takes_one_dear_step_for_three_cheap_ones(way):
    rewards = np.full((50, 50), -1.0)
    rewards.flat[[0, way]] = 0, -3
    env = make(gridworld_env.reward_map(rewards, endings=[(0, 0)]), gamma=1, slip=0)
    solution = planners.solve(env)
    assert (solution.method, solution.values[2 * way]) == ("wavefront", pytest.approx(-3))
    assert solution.optimal_actions[2 * way].sum() == 2
    assert planners.occupancy(env, solution.policy, start=2 * way).sum() == 2


def test_where_values_are_level_a_large_map_walks_round_a_dear_fence():
    rewards = np.full((50, 50), -1.0)
    rewards[0, 0], rewards[45, :49] = 0, -5
    env = make(gridworld_env.reward_map(rewards, endings=[(0, 0)]), gamma=0.5, slip=0)
    assert planners.occupancy(env, planners.solve(env).policy, start=(49, 0)).sum() == 3 * 49


def test_walled_in_pockets_do_not_hold_up_the_sweeps():
    env = make(gridworld_env.scatter(60, 11, walls=0.35, pits=0), living_reward=-0.04)
    solution = planners.solve(env, 0.999)
    assert solution.values.min() == pytest.approx(-40)
    assert solution.iterations < 40


@given(small_models(), st.sampled_from([0.9, 1]))
def test_the_compiled_path_takes_any_model(P, gamma):
    """Many copies of a small model make a large one with the same answer."""
    try:
        expected = planners.solve(P, gamma).values
    except ValueError:
        return
    transitions, rewards = planners.as_mdp(P).to_arrays(layout="sas")
    copies = LARGE // len(rewards) + 1
    whole = sparse.kron(sparse.eye(copies), transitions, "csr"), np.tile(rewards, (copies, 1))
    solution = planners.solve(planners.MDP.from_arrays(*whole, layout="sas"), gamma)
    assert_allclose(solution.values[-len(rewards) :][: len(P)], expected, rtol=0, atol=2e-6)


def test_a_large_model_is_refused_if_a_state_earns_by_chances_that_sum_to_nearly_1():
    """In floating point, 1 - 0.7 - 0.2 - 0.1 is above 0, as if the state were left at last."""
    P = [[[(1, state + 1, -1, state == 1998)]] for state in range(1999)]
    P.append([[(chance, 1999, 1, False) for chance in (0.7, 0.2, 0.1)]])
    with pytest.raises(planners.ModelError, match="state 1999 is on a cycle that earns"):
        planners.solve(P, 1)


def test_a_large_model_that_is_no_grid():
    transitions, rewards = random_model(5, 20_000, outcomes=5)
    solution = planners.solve(planners.MDP.from_arrays(transitions, rewards, layout="sas"), 0.99)
    q = rewards + 0.99 * (transitions @ solution.values).reshape(rewards.shape)
    assert np.abs(q.max(axis=1) - solution.values).max() / 0.01 <= solution.error_bound <= 1e-6


def test_a_policy_too_large_to_keep_is_refused_with_its_size():
    with pytest.raises(ValueError, match=r"9\.3 GiB"):
        planners.solve(make("rooms:100"), horizon=1_000_000)


def start_of(spec):
    return planners.solve(make(spec)).start_value


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_worker_can_solve():
    expected = start_of("rooms:200")
    context = multiprocessing.get_context("fork")
    results = context.Queue()
    context.Process(target=lambda: results.put(start_of("rooms:200"))).start()
    assert results.get(timeout=60) == expected


def test_a_notebook_shows_a_model_of_costs_as_costs():
    mdp = replace(planners.as_mdp([[[(1, 0, -3, True)]]]), costs=True)
    assert re.search(r"cost.*>3\.000000<", planners.solve(mdp, 1)._repr_html_(), re.DOTALL)


def test_a_notebook_shows_a_grid_as_a_picture_and_any_other_model_as_a_table():
    grid, named = (
        planners.solve(make("classic")),
        planners.solve({"<a>": cycle(0, 0, 3)["a"]} | cycle(1, -2, 3), 1),
    )
    assert grid._repr_png_().startswith(b"\x89PNG")
    assert grid._repr_html_() is named._repr_png_() is None
    cells = re.findall(r"<td[^>]*>(.*?)</td>", named._repr_html_())
    assert [html.unescape(cell).strip("'") for cell in cells[:3]] == ["<a>", "3.000000", "leave"]
    assert "<a>" not in named._repr_html_()
