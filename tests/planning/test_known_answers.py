"""Published tables and closed forms."""

from itertools import islice

import gymnasium as gym
import numpy as np
import pytest
from helpers import CLIFF, TAXI, make, table
from numpy.testing import assert_allclose

import planners
from gridworld_env import Action

LEFT, DOWN, RIGHT, UP = Action
CENTRE = 4
every_solver = pytest.mark.parametrize(
    "solver", [planners.solve, planners.value_iteration, planners.policy_iteration]
)
EXIT, FREE = {"reward_on": "exit"}, {"living_reward": 0}


@every_solver
@pytest.mark.parametrize(
    ("world", "settings", "expected"),
    [
        ("intro", {}, ".674884 .907507 0 / # .509236 0 / .122816 .278763 .011768"),
        ("intro", EXIT, ".507396 .716756 1 / # .358313 -1 / .010534 .150886 -.089409"),
        ("lesson", {"slip": 0}, ".81 .9 1 / # .81 -1 / .6561 .729 .6561"),
        ("lesson", {}, ".744380 .847766 1 / # .571859 -1 / .416245 .474056 .276176"),
        (
            "classic",
            EXIT,
            ".811558 .867808 .917808 1 / .761558 # .660274 -1 / .705308 .655308 .611416 .387925",
        ),
        (
            "classic",
            {},
            ".851558 .907808 .957808 0 / .801558 # .700274 0 / .745308 .695308 .651416 .427925",
        ),
        (
            "classic",
            {**EXIT, **FREE, "gamma": 0.9},
            ".644969 .744380 .847766 1 / .566314 # .571859 -1 / .490684 .430844 .475471 .277296",
        ),
        ("classic", {"gamma": 0}, "-.04 -.04 .792 0 / -.04 # -.04 0 / -.04 -.04 -.04 -.04"),
        ("corridor", {}, ".6561 .729 .81 .9 1"),
        ("corners", {}, "0 -1 -2 -3 / -1 -2 -3 -2 / -2 -3 -2 -1 / -3 -2 -1 0"),
        (["S . +0"], {**FREE, "gamma": 1}, "0 0 0"),
        ("SG#.", {"slip": 0, "gamma": 1}, "1 0 0 -inf"),
        ("S.G", {**FREE, "slip": 0}, ".9 1 0"),
        ("S.G", FREE, ".856633 .975610 0"),
        ("S/./G", FREE, ".856633 .975610 0"),
    ],
)
def test_tables(solver, world, settings, expected):
    solution = solver(make(world, **settings))
    assert_allclose(solution.values, table(expected), atol=1.5e-6)
    assert solution.error_bound <= 1e-6


@every_solver
@pytest.mark.parametrize(
    ("world", "settings", "expected"),
    [
        ("cliff", {}, -13),
        ("windy", {}, -15),
        ("dyna", {}, 0.95**13),
        ("discount", {"gamma": 0.5}, 0.5),
        ("discount", {"gamma": 0.8}, 3 * 0.8**4),
        ("discount", {}, 9 * 0.9**11),
        ("bridge", {"slip": 0}, 10 * 0.95**4),
        ("frozenlake", {}, 14 / 17),
        ("frozenlake8x8", {}, 1),
        ("S../.../..G", {"living_reward": -0.04}, 0.528172),
    ],
)
def test_start_values(solver, world, settings, expected):
    assert solver(make(world, **settings)).start_value == pytest.approx(expected, abs=1.5e-6)


@every_solver
@pytest.mark.parametrize(
    ("name", "gamma", "expected"),
    [
        ("FrozenLake-v1", 1, 14 / 17),
        ("FrozenLake8x8-v1", 1, 1),
        (TAXI, 1, 7.93),
        (TAXI, 0.9, -1.263323),
        (CLIFF, 1, -13),
        (CLIFF, 0.9, -7.458134),
    ],
)
def test_gymnasiums_own_envs(solver, name, gamma, expected):
    assert solver(gym.make(name), gamma).start_value == pytest.approx(expected, abs=1.5e-6)


@pytest.mark.parametrize(
    ("world", "name"),
    [("frozenlake", "FrozenLake-v1"), ("frozenlake8x8", "FrozenLake8x8-v1"), ("cliff", CLIFF)],
)
def test_our_copies_agree_with_gymnasium(world, name):
    ours, theirs = planners.solve(make(world), 0.95), planners.solve(gym.make(name), 0.95)
    going = make(world).unwrapped.world.per_state(lambda cell: cell.enterable)
    numbering = [3, 2, 1, 0] if name == CLIFF else [0, 1, 2, 3]  # it counts from up, clockwise
    assert_allclose(ours.q[going], theirs.q[going][:, numbering], atol=2e-6)


def test_sutton_and_barto():
    uniform = np.full((25, 4), 0.25)
    assert planners.evaluate(make("teleports"), uniform)[1] == pytest.approx(8.789292)
    assert planners.solve(make("teleports")).values[1] == pytest.approx(24.419428)
    assert_allclose(planners.evaluate(make("corners"), uniform[:16])[:4], [0, -14, -20, -22])
    assert_allclose(planners.solve(make("cliff")).q[36], [-14, -14, -113, -13])
    assert [len(planners.plan(make(name))) for name in ("cliff", "windy", "dyna")] == [13, 15, 14]


def test_the_bridge_is_crossed_only_on_firm_ground():
    start = make("bridge").unwrapped.world.starts[0]
    assert [planners.solve(make("bridge", slip=s)).policy[start] for s in (0.2, 0.05)] == [
        LEFT,
        RIGHT,
    ]


def test_single_backups():
    env = make("lesson")
    _, second, third = islice(planners.value_sweeps(env), 3)
    assert (second[1], third[CENTRE]) == pytest.approx((0.72, 0.4284))
    assert planners.backup(env, second)[CENTRE, LEFT] == pytest.approx(0.0648)
    by_hand = table("0 .72 1 / # -.1 -1 / 0 -.1 0")
    assert planners.backup(env, by_hand)[CENTRE, LEFT] == pytest.approx(-0.0162)


def test_the_risky_move_and_the_careful_one():
    assert_allclose(
        planners.solve(make("lesson")).q[CENTRE, [UP, LEFT]], [0.571859, 0.530703], atol=1e-6
    )
    env = make("lesson", gamma=0.99, start=(1, 1), max_episode_steps=-1)
    patient = planners.solve(env)
    assert_allclose(patient.q[CENTRE, [LEFT, UP]], [0.865058, 0.758107], atol=1e-6)
    assert planners.grade(env, patient.policy).p_pit == pytest.approx(0, abs=1e-12)
    hasty = planners.solve(make("lesson", slip=0)).policy
    assert planners.grade(env, hasty).p_pit == pytest.approx(0.123288, abs=1e-6)
    assert planners.solve(make("lesson", gamma=0.99, living_reward=-0.1)).policy[CENTRE] == UP


@pytest.mark.parametrize(
    ("name", "steps", "expected"),
    [("FrozenLake-v1", 100, 0.744190), ("FrozenLake8x8-v1", 200, 0.913220)],
)
def test_frozenlake_within_its_time_limit(name, steps, expected):
    env = gym.make(name)
    solution = planners.solve(env, 1, horizon=steps)
    assert solution.start_value == pytest.approx(expected, abs=1e-6)
    assert solution.policy.shape == (steps, len(solution.values))
    assert_allclose(planners.evaluate(env, solution.policy, 1), solution.values, atol=1e-9)


def test_breakpoints_of_classic():
    found = planners.breakpoints(lambda r: make("classic", living_reward=r), -2, 0)
    expected = "-1.649707 -1.564259 -.731138 -.452624 -.084989 -.044833 -.027357 -.022145"
    assert_allclose(found.values, table(expected), atol=1e-6)
    edges = [-2, *found.values, 0]
    for low, high, policy in zip(edges, edges[1:], found.policies, strict=False):
        best = planners.solve(make("classic", living_reward=(low + high) / 2)).optimal_actions
        assert best[np.arange(12), policy].all()


@pytest.mark.parametrize(
    ("world", "name", "span", "expected"),
    [
        ("lesson", "gamma", (0, 1), 0.973131),
        ("lesson", "living_reward", (-2, 0), -1.579589),
        ("discount", "gamma", (0, 2 / 3), 1 / 3),  # on the middle sample exactly
    ],
)
def test_breakpoints_include(world, name, span, expected):
    found = planners.breakpoints(lambda value: make(world, **{name: value}), *span)
    assert min(abs(value - expected) for value in found.values) < 1e-6


def test_ties_and_a_fading_discount_are_no_breakpoints():
    assert planners.breakpoints(lambda gamma: make("dyna", gamma=gamma), 0, 1).values == []


@pytest.mark.parametrize(
    ("in_place", "top_row"), [(False, "0 -2.4375 -2.9375 -3"), (True, "0 -2.8242 -3.8350 -4.1750")]
)
def test_sweeps_under_a_policy_give_sutton_and_bartos_figure(in_place, top_row):
    sweeps = planners.value_sweeps(
        make("corners"), in_place=in_place, policy=np.full((16, 4), 0.25)
    )
    assert_allclose(next(islice(sweeps, 2, None))[:4], table(top_row), atol=5e-5)
