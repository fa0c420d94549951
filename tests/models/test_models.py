"""Reading models: P tables and wrapped envs."""

import copy
import subprocess
import sys
from contextlib import suppress
from itertools import islice

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers
from helpers import TAXI, make
from numpy.testing import assert_allclose
from scipy import sparse

import planners
from planners.models.tables import from_table

FINE = [(1.0, 0, 0.0, False)]


def test_the_oddities_of_toy_text():
    P = {
        np.int64(1): {1: [(0.5, np.int32(0), 2, True), (0.5, 0, 4, np.True_), (0.0, 1, 99, False)]},
        0: {0: [(1.0, 1, 1.0, False)], 1: []},
    }
    solution = planners.solve(P, 0.5)
    assert_allclose(solution.q, [[2.5, -np.inf], [-np.inf, 3]])
    assert solution.start_value is None


@pytest.mark.parametrize("low", [-1, 1])
def test_numbers_that_start_elsewhere_count_upward_whatever_the_order_of_the_keys(low):
    P = {s: {a: [(1, s, 10 * s + a, True)] for a in (low + 1, low)} for s in (2, 1)}
    mdp = from_table(P, range(low, low + 2))
    assert (mdp.states, mdp.actions[0]) == (range(1, 3), range(low, low + 2))
    assert_allclose(mdp.rewards - low, [[10, 11], [20, 21]])


def test_a_named_graph_is_read_by_name():
    P = {
        "pub": {
            "stay": [(1, "pub", -1, False)],
            "walk": [(0.5, "home", 4, True), (0.5, "pub", 0, False)],
        },
        "home": {},
    }
    solution = planners.solve(P, 1)
    assert solution.named_values == pytest.approx({"pub": 4, "home": 0})
    assert solution.named_policy == {"pub": "walk", "home": None}
    assert solution.named_q == {"pub": pytest.approx({"stay": 3, "walk": 4}), "home": {}}
    assert planners.evaluate(P, {"pub": "stay"}, 0.5)[0] == -2
    assert planners.occupancy(P, solution.named_policy, start="pub")[0] == pytest.approx(2)


def test_a_graph_whose_edges_all_have_their_own_names_stays_narrow():
    P = {f"n{i}": {f"to n{i + 1}": [(1, f"n{i + 1}", -1, i == 499)]} for i in range(500)} | {
        "n500": {}
    }
    solution = planners.solve(P, 1)
    assert solution.q.shape == (501, 1)
    assert (solution.named_values["n0"], solution.named_policy["n7"]) == (-500, "to n8")


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ([(0.5, 0, 0, False), (0.575, 1, 0, False)], "sum to 1.075"),
        ([(1.5, 0, 0, False), (-0.5, 1, 0, False)], "probability is -0.5"),
        ([(np.nan, 0, 0, False)], "probability is nan"),
        ([(1, 0, np.nan, False)], "reward is nan"),
        ([(1, 0, np.inf, False)], "reward is inf"),
        ([(1, 2, 0, False)], "next state is 2"),
        ([(1, -1, 0, False)], "next state is -1"),
        ([(1, 0.5, 0, False)], "next state is 0.5"),
        ([(1, "home", 0, False)], "next state is 'home'"),
        ([(1, 0, 0)], "not an outcome"),
        ([(1, 0, 0, None)], "not an outcome"),
        ((1, 0, 0, False), "not an outcome"),
    ],
)
def test_a_bad_row_is_named(row, words):
    with pytest.raises(ValueError, match=f"state 1, action 1: .*{words}"):
        planners.as_mdp({0: {0: FINE}, 1: {0: FINE, 1: row}})


@pytest.mark.parametrize("menu", [{}, {0: []}])
@pytest.mark.parametrize("entered", [0, 1])
def test_a_state_with_no_action_is_named(menu, entered):
    with pytest.raises(ValueError, match="state 1 has no action"):
        planners.as_mdp({0: {0: [(1, entered, 0, False)]}, 1: menu})


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({}, "pass gamma="),
        ({"gamma": 1.5}, "gamma is 1.5"),
        ({"gamma": np.nan}, "gamma is nan"),
        ({"gamma": 1, "tol": 0}, "tol is 0"),
        ({"gamma": 1, "horizon": 2.5}, "horizon is 2.5"),
    ],
)
def test_bad_arguments(keywords, words):
    with pytest.raises(ValueError, match=words):
        planners.solve({0: {0: FINE}}, **keywords)


class Doubled(wrappers.TimeLimit):
    def step(self, action):
        seen, reward, *rest = super().step(action)
        return seen, 2 * reward, *rest


class Moved(gym.Wrapper):
    def reset(self, **keywords):
        return self.env.reset(options={"start": (0, 0)})


@pytest.mark.parametrize(
    "wrap",
    [
        lambda env: wrappers.TransformReward(env, abs),
        lambda env: wrappers.TransformAction(env, lambda a: 3 - a, None),
        lambda env: Doubled(env, 5),
        Moved,
    ],
)
def test_a_wrapper_that_may_change_the_task_is_refused_by_name(wrap):
    wrapped = wrap(make())
    with pytest.raises(ValueError, match=rf"{type(wrapped).__name__}.*with_model"):
        planners.solve(wrappers.RecordEpisodeStatistics(wrapped))


def test_harmless_wrappers_pass():
    env = wrappers.FrameStackObservation(wrappers.FlattenObservation(make()), 2)
    solution = planners.solve(wrappers.RecordEpisodeStatistics(env))
    assert solution.start_value == pytest.approx(0.122816, abs=1e-6)


def test_envs_whose_p_would_mislead_are_refused():
    with pytest.raises(ValueError, match="no transition model"):
        planners.solve(gym.make("CartPole-v1"), 0.9)
    with pytest.raises(ValueError, match="differs"):
        planners.solve(gym.vector.SyncVectorEnv([make, lambda: make(slip=0)]))
    taxi = gym.make(TAXI)
    taxi.unwrapped.fickle_passenger = True
    with pytest.raises(ValueError, match="fickle_passenger"):
        planners.solve(taxi, 0.9)


def test_sweeps_in_place_see_the_states_before_them():
    env = make("G..S", slip=0, living_reward=0)
    assert_allclose(next(planners.value_sweeps(env)), [0, 1, 0, 0])
    assert_allclose(next(planners.value_sweeps(env, in_place=True)), [0, 1, 0.9, 0.81])
    first, second = islice(planners.value_sweeps(env, initial=[0, 0, 0, 10], in_place=True), 2)
    assert (first[3], second[3]) == pytest.approx((9, 8.1))


def test_only_a_deterministic_source_has_a_plan():
    assert planners.plan(make(slip=0)) == [2, 3, 3, 2]
    with pytest.raises(ValueError, match="is random"):
        planners.plan(make())
    with pytest.raises(ValueError, match="start="):
        planners.plan(gym.make(TAXI), 1)
    with pytest.raises(ValueError, match="for ever"):
        planners.plan(make("teleports", start=(0, 0)))


def test_outcomes_may_be_rows_of_an_array():
    assert planners.solve({0: {0: np.array([[1, 0, 3, 1.0]])}}, 1).values == [3]


def test_planning_alone_does_not_import_gymnasium():
    code = "import sys, planners; assert 'gymnasium' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_table_that_is_only_repeated_on_the_wrapper_is_no_edit():
    lake = gym.make("FrozenLake-v1")
    lake.P = lake.unwrapped.P
    assert planners.solve(lake, 1).start_value == pytest.approx(14 / 17)


def arrays_of(thing):
    for name in (name for name in dir(thing) if not name.startswith("_")):
        value = getattr(thing, name)
        if name in ("kinds", "by_state", "by_row"):
            yield from arrays_of(value)
        for part in value if isinstance(value, tuple) else [value]:
            if sparse.issparse(part):
                yield from (part.data, part.indices, part.indptr)
            elif isinstance(part, np.ndarray):
                yield part


@pytest.mark.parametrize("copied", [lambda mdp: mdp, copy.deepcopy])
@pytest.mark.parametrize(
    "source",
    [
        lambda: make("intro"),
        lambda: make("rooms:15"),
        lambda: planners.as_env(planners.load_model("student"), start="phone"),
        lambda: planners.MDP.from_arrays([[[1.0], [1.0]]], [[1, -np.inf]], layout="sas"),
    ],
)
def test_an_edit_of_a_models_arrays_is_refused_or_changes_nothing(source, copied):
    mdp = planners.as_mdp(source())
    before = [array.copy() for array in arrays_of(mdp)]
    solution = planners.solve(mdp := copied(mdp), 0.9)
    right = solution.values.copy()
    for array in (*arrays_of(mdp), *arrays_of(solution)):
        with suppress(ValueError):
            array[...] = 1
    assert len(before) > 20
    assert all(map(np.array_equal, arrays_of(mdp), before))
    assert np.array_equal(planners.solve(mdp, 0.9).values, right)
