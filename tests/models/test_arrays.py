"""Models from arrays, in every form."""

import tracemalloc
from dataclasses import replace
from fractions import Fraction

import gymnasium as gym
import numpy as np
import pytest
from helpers import TAXI, make
from numpy.testing import assert_allclose
from scipy import sparse

import planners
from planners import MDP


def objects(parts):
    array = np.empty(len(parts), object)
    array[:] = list(parts)
    return array


FORMS = {
    "array": np.array,
    "lists": np.ndarray.tolist,
    "dense in a list": list,
    "dense objects": objects,
    "np.matrix objects": lambda cube: objects([part.view(np.matrix) for part in cube]),
    "sparse in a list": lambda cube: [sparse.coo_array(part) for part in cube],
    "sparse objects": lambda cube: objects([sparse.csr_matrix(part) for part in cube]),
    "mixed": lambda cube: (sparse.lil_matrix(cube[0]), *cube[1:]),
}


@pytest.mark.parametrize("layout", ["ass", "sas"])
@pytest.mark.parametrize("paid_as", FORMS)
def test_one_move_that_pays(layout, paid_as):
    moves, paid = np.tile(np.eye(5), (2, 1, 1)), np.zeros((2, 5, 5))
    moves[1, 2], paid[1, 2, 3] = [0, 0, 0, 0.6, 0.4], 1
    paid[0, 3, 1] = 99  # a move that never happens
    if layout == "sas":
        moves, paid = moves.swapaxes(0, 1), paid.swapaxes(0, 1)
    for form in FORMS.values():
        mdp = MDP.from_arrays(form(moves), FORMS[paid_as](paid), layout=layout)
        assert mdp.outcomes(2, 1) == [(0.6, 3, 1, False), (0.4, 4, 0, False)]
    assert_allclose(planners.solve(mdp, 0.9).values, [0, 0, 0.6, 0, 0], atol=1e-6)


def test_river_swim_from_flat_sparse_matrices():
    moves, paid = np.zeros((6, 2, 6)), np.zeros((6, 2, 6))
    moves[range(6), 0, [0, 0, 1, 2, 3, 4]] = 1
    moves[:, 1] = 0.1 * np.eye(6, k=-1) + 0.6 * np.eye(6) + 0.3 * np.eye(6, k=1)
    moves[0, 1, 0], moves[5, 1, 4:] = 0.7, [0.7, 0.3]
    paid[0, 0, 0], paid[5, 1, 5] = 5, 10_000
    mdp = MDP.from_arrays(
        *(sparse.csr_array(a.reshape(12, 6)) for a in (moves, paid)), layout="sas"
    )
    right = [6137.9315, 7214.7615, 8839.4525, 10931.7974, 13547.1048, 16795.5590]
    assert_allclose(planners.solve(mdp, 0.95).values, right, atol=1e-4, rtol=0)


@pytest.mark.parametrize("rewards", [[1, 2, 3], [[1], [2], [3]], sparse.csr_array([[1], [2], [3]])])
def test_a_reward_for_each_state_is_paid_on_leaving_it(rewards):
    mdp = MDP.from_arrays([np.eye(3), np.eye(3)[::-1]], rewards, layout="ass")
    assert_allclose(planners.solve(mdp, 0.5).values, [4, 4, 6])


@pytest.mark.parametrize(
    ("moves", "rewards"),
    [
        ([[[1, 0], None], [None, [Fraction(0), 1]]], [[1, 7], [7, 2]]),
        ([[[1, 0], None], [None, [0, 1]]], [[[1, 0], [0, 0]], [[0, 0], [0, 2]]]),
        ([[[1, 0], [None, None]], [None, [0, 1]]], [[[1, None], None], [None, [None, 2]]]),
        ([[[1, 0], [0, 0]], [[1, 0], [0, 1]]], [[1, None], [None, 2]]),
        ([[[1, 0], [0, 0]], [[1, 0], [0, 1]]], [[[1, 0], None], [None, [0, 2]]]),
        (np.array([[[1, 0], None], [None, [0, 1]]], object), [[1], [2]]),
        ([[sparse.csr_array([[1, 0]]), None], [None, sparse.csr_array([[0, 1]])]], [[1], [2]]),
    ],
)
def test_none_marks_an_action_that_a_state_lacks(moves, rewards):
    solution = planners.solve(MDP.from_arrays(moves, rewards, layout="sas"), 0.5)
    assert_allclose(solution.q, [[2, -np.inf], [-np.inf, 4]])


@pytest.mark.parametrize(
    ("moves", "rewards", "words"),
    [
        ([np.eye(2)] * 2, [1, 2], "for each state or for each action"),
        ([np.eye(2)] * 2, sparse.eye_array(2), "by action or by next state"),
        ([np.eye(3)] * 2, np.ones((2, 3)), r"shape \(2, 3\); give \(3,\)"),
        ([np.eye(3)] * 2, np.ones((3, 3)), r"shape \(3, 3\)"),
        ([np.eye(3)] * 2, np.ones((3, 2, 3)), r"\(2, 3, 3\) for each transition"),
        ([np.eye(3), np.eye(2)], np.ones(3), "rectangular"),
        ([sparse.eye_array(3), sparse.eye_array(2)], np.ones(3), "rectangular"),
        ([[[0.5, 0.5], [0, 1]]], [[[1, None], [0, 0]]], "state 0, action 0: a reward is -inf"),
        ([[[1, None], [0, 1]]], [0, 0], "state 0, action 0: a probability"),
        ([[None, [0, 1]]], [0, 0], "state 0 has no action"),
        ([[[1]]], [None], "state 0 has no action"),
        ([[[1]]], [[[None]]], "state 0 has no action"),
        ([], [], "shape"),
    ],
)
def test_doubtful_arrays_are_refused(moves, rewards, words):
    with pytest.raises(ValueError, match=words):
        MDP.from_arrays(moves, rewards, layout="ass")


@pytest.mark.parametrize("dense", [False, True])
@pytest.mark.parametrize("layout", ["sas", "ass"])
@pytest.mark.parametrize(
    "env", [make("classic", reward_on="exit"), make("classic"), gym.make(TAXI)]
)
def test_arrays_there_and_back(env, layout, dense):
    arrays = planners.as_mdp(env).to_arrays(layout=layout, dense=dense)
    mdp, expected = MDP.from_arrays(*arrays, layout=layout), planners.solve(env, 1).values
    assert_allclose(planners.solve(mdp, 1).values[: len(expected)], expected, atol=2e-6)
    again = mdp.to_arrays(layout=layout)
    assert type(again[0]) is type(arrays[0])
    assert np.array_equal(again[1], arrays[1])


def test_a_changed_model_forgets_the_arrays_that_it_came_as():
    mdp = MDP.from_arrays([[[1.0]]], [[3]], layout="sas")
    assert replace(mdp, reward=-mdp.reward).rewards == -3
    assert replace(mdp, terminated=~mdp.terminated).row_transitions == 0


def test_an_unavailable_action_may_have_any_row():
    transitions = np.array([[[1, 0], [np.nan, 7]], [[0, 0], [0, 1]]])
    mdp = MDP.from_arrays(transitions, [[1, -np.inf], [-np.inf, 2]], layout="sas")
    assert_allclose(planners.solve(mdp, 0.5).values, [2, 4])
    assert np.isnan(transitions[0, 1, 0])
    with pytest.raises(ValueError, match=r"state 0, action 1: .*lacks it"):
        planners.evaluate(mdp, [1, 1], 0.5)


def test_probabilities_that_were_float32():
    transitions = np.full((3, 1, 3), 1 / 3, np.float32)
    solution = planners.solve(MDP.from_arrays(transitions, np.ones((3, 1)), layout="sas"), 0.999)
    assert_allclose(solution.values, 1000, rtol=1e-9)


def test_arrays_in_the_wrong_layout_are_refused():
    with pytest.raises(ValueError, match=r"shape \(2, 3, 3\).*check the layout"):
        MDP.from_arrays(np.full((2, 3, 3), 1 / 3), np.ones((3, 2)), layout="sas")
    with pytest.raises(ValueError, match=r"state 0, action 0: .*sum to 0"):
        MDP.from_arrays(np.zeros((1, 1, 1)), [[0]], layout="sas")


def test_sparse_stays_sparse():
    size = 1_000_000
    ring = sparse.csr_array((np.ones(size), np.roll(np.arange(size), 1), np.arange(size + 1)))
    tracemalloc.start()
    mdp = MDP.from_arrays([ring, ring.T], np.ones((size, 2)), layout="ass")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150 * 2 * size
    assert sparse.issparse(mdp.to_arrays(layout="sas")[0])
