"""The average reward, against linear programming and closed forms."""

import gymnasium as gym
import numpy as np
import pytest
from helpers import TAXI, make
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, sparse

import planners
from planners import MDP, ModelError, solve_average
from planners.certify.gain import GainBracket

SPEEDS = np.array([0.1, 0.3, 0.45, 0.6])


def gains_by_linear_programming(moves, rewards):
    """Each state's best gain: the least g with g >= P g and g + h >= r + P h, for some h."""
    states, actions = rewards.shape
    offered = rewards.ravel() > -np.inf
    own = np.eye(states).repeat(actions, axis=0)[offered]
    drift = moves.reshape(-1, states)[offered] - own
    rows = np.block([[drift, 0 * own], [-own, drift]])
    limits = np.r_[np.zeros(len(own)), -rewards.ravel()[offered]]
    costs = np.r_[np.ones(states), np.zeros(states)]
    return optimize.linprog(costs, rows, limits, bounds=(None, None)).x[:states]


@st.composite
def arrays(draw):
    """With so few successors, many are periodic or fall apart."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    states, actions, width = rng.integers(1, 9), rng.integers(1, 4), rng.integers(1, 3)
    moves = np.zeros((states, actions, states))
    for row in moves.reshape(-1, states):
        np.add.at(row, rng.integers(states, size=width), rng.integers(1, 5, width))
    rewards = rng.integers(-3, 4, (states, actions)).astype(float)
    rewards[:, 1:][rng.random((states, actions - 1)) < 0.2] = -np.inf
    return moves / moves.sum(axis=2, keepdims=True), rewards


def can_avoid(terminal, moves, rewards):
    safe = ~terminal
    for _ in terminal:
        safe = safe & ((moves @ ~safe == 0) & (rewards > -np.inf)).any(axis=1)
    return safe


def check_refusal(message, right):
    assert "no one gain" in message
    if "without terminating" in message:
        return
    words = message.replace(",", "").split()
    rich, poor = (int(words[at + 1]) for at, word in enumerate(words[:18]) if word == "state")
    assert right[rich] > right[poor] + 1e-7
    assert float(words[4]) == pytest.approx(right[rich], abs=0.01)


@settings(max_examples=60)
@given(arrays())
def test_against_linear_programming(model):
    moves, rewards = model
    mdp, right = MDP.from_arrays(moves, rewards, layout="sas"), gains_by_linear_programming(*model)
    if np.ptp(right) > 1e-7:
        try:
            found = solve_average(mdp)
        except ModelError as refusal:
            check_refusal(str(refusal), right)
            return
        counted = ~mdp.kinds.terminal & (found.bias > -np.inf)
        assert (counted == can_avoid(mdp.kinds.terminal, moves, rewards)).all()
        taken = np.arange(len(moves)), found.policy
        earned = gains_by_linear_programming(moves[taken][:, None], rewards[taken][:, None])
        assert_allclose(np.r_[right[counted], earned[counted]], found.gain, atol=2e-6)
        return
    found = solve_average(mdp)
    assert abs(found.gain - right[0]) <= found.error_bound + 1e-12 <= 1e-6
    assert_allclose(found.q.max(axis=1), found.bias, atol=1e-5)
    assert_allclose(found.q, rewards - found.gain + moves @ found.bias, atol=1e-6)
    taken = np.arange(len(moves)), found.policy
    earned = gains_by_linear_programming(moves[taken][:, None], rewards[taken][:, None])
    assert_allclose(earned, right, atol=2e-6)


@settings(max_examples=40)
@given(arrays(), st.integers(0, 99), st.sampled_from([1e-7, 1, 1e12]))
def test_the_proof_holds_whatever_it_is_given(model, seed, scale):
    rng, (moves, rewards) = np.random.default_rng(seed), model
    best = gains_by_linear_programming(moves, rewards)
    policy = (rng.random(rewards.shape) + rewards / 9).argmax(axis=1)
    taken = np.arange(len(moves)), policy
    earned = gains_by_linear_programming(moves[taken][:, None], rewards[taken][:, None])
    mdp = MDP.from_arrays(*model, layout="sas")
    rewards, policy = mdp.row_rewards, mdp.rows_under(policy)
    bracket = GainBracket(mdp, rewards, rewards)
    low, high = scale * rng.normal(size=(2, len(moves)))
    bracket = bracket.shaped(low, high).shaped(-low, -high)  # which leaves only the rounding
    assert (bracket.low <= rewards).all()
    assert (bracket.high >= rewards).all()
    gain, bound = bracket.gain(policy)
    assert np.abs(np.r_[best, earned] - gain).max() <= bound + 1e-9
    if gap := bracket.gap(policy):
        assert best[gap.rich] > best[gap.poor] + 1e-9


def test_the_forest():
    wait, cut = [[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]], [[1, 0, 0]] * 3
    found = solve_average(MDP.from_arrays([wait, cut], [[0, 0], [0, 1], [4, 2]], layout="ass"))
    assert (found.gain, list(found.policy)) == (pytest.approx(3.24, abs=1e-11), [0, 0, 0])
    assert_allclose(found.bias, [0, 3.6, 7.6], atol=1e-11)


def test_a_periodic_model_by_name():
    P = {"day": {"work": [(1, "night", 3, False)]}, "night": {"<rest>": [(1, "day", 0, False)]}}
    found = solve_average(P)
    assert found.gain == pytest.approx(1.5)
    assert found.named_bias == pytest.approx({"day": 0, "night": -1.5})
    assert found.named_policy == {"day": "work", "night": "<rest>"}
    assert found.named_q["night"] == pytest.approx({"<rest>": -1.5})
    assert "-1.500000</td>" in found._repr_html_()


def queue(places, cost):
    length = np.arange(places)[:, None]
    target = np.clip(length[..., None] + [-1, 0, 1], 0, places - 1).repeat(4, axis=1)
    prob = np.broadcast_to(np.c_[SPEEDS, 0.65 - SPEEDS, [0.35] * 4], target.shape)
    moves = sparse.csr_array((prob.ravel(), target.ravel(), np.arange(0, target.size + 1, 3)))
    return moves, -cost(length) - 8 * SPEEDS**2


@pytest.mark.parametrize("cost", [np.log1p, np.abs, np.square])
def test_a_long_queue_is_worth_what_a_short_one_is(cost):
    moves, rewards = queue(60, cost)
    found = solve_average(MDP.from_arrays(*queue(20_000, cost), layout="sas"))
    right = gains_by_linear_programming(moves.toarray(), rewards)[0]
    assert found.gain == pytest.approx(right, abs=2e-6)
    assert found.iterations < 30


@pytest.mark.parametrize("size", [60, 30_000])
def test_a_chain_with_many_good_regions_takes_few_policies(size):
    ahead = (np.arange(size)[:, None] + [1, -1, 1, -1]).clip(0, size - 1).ravel()
    probs = np.tile([0.4, 0.6, 0.6, 0.4], size)
    moves = sparse.csr_array((probs, ahead, np.arange(0, 4 * size + 1, 2)))
    rewards = np.random.default_rng(0).random((size, 2))
    found = solve_average(MDP.from_arrays(moves, rewards, layout="sas"))
    assert found.iterations < 30
    if size < 100:
        right = gains_by_linear_programming(moves.toarray(), rewards)[0]
        assert found.gain == pytest.approx(right, abs=2e-6)


def test_a_model_that_mixes_very_slowly():
    mdp = MDP.from_arrays([[[1 - 1e-10, 1e-10], [3e-10, 1 - 3e-10]]], [4, 0], layout="ass")
    assert solve_average(mdp, 1e-4).gain == pytest.approx(3, abs=1e-4)


def test_nothing_is_earned_after_termination():
    assert solve_average(gym.make(TAXI)).gain == pytest.approx(0, abs=1e-6)
    found = solve_average([[[(1, 0, -1, False)], [(1, 0, -5, True)]]])
    assert (found.gain, found.policy[0]) == (pytest.approx(0, abs=1e-6), 1)


def test_termination_that_can_be_avoided_does_not_count():
    racing = planners.load_model("racing")
    for model in (racing, MDP.from_arrays(*racing.to_arrays(layout="sas"), layout="sas")):
        found = solve_average(model)
        assert (found.gain, *found.bias) == pytest.approx((1.5, 0, -1, 0))
        assert (found.policy[:2].tolist(), found.q[1, 1]) == ([1, 0], -np.inf)
    assert solve_average([[[(1, 0, 1, False)], [(1, 0, 5, True)]]]).gain == pytest.approx(1)
    exits = solve_average(make("classic", living_reward=0.5, reward_on="exit"))
    assert (exits.gain, exits.bias[3]) == (pytest.approx(0.5), -np.inf)


def test_a_start_that_cannot_avoid_termination_has_another_gain():
    P = {"edge": {"jump": [(0.5, "safe", 0, False), (0.5, "safe", 0, True)]}}
    P["safe"] = {"rest": [(1, "safe", 2, False)]}
    assert solve_average(planners.as_env(P, start="safe")).named_bias["edge"] == -np.inf
    with pytest.raises(ModelError, match="is 2 a step from state 'safe' but 0 from a terminal"):
        solve_average(planners.as_env(P, start="edge"))


def test_two_safe_parts_with_different_gains_are_named():
    P = [[[(1, state, state + 1, False)], [(1, state, 0, True)]] for state in range(2)]
    with pytest.raises(ModelError, match="terminating is 2 a step from state 1 but 1 from state 0"):
        solve_average(P)


def test_walls_are_no_states():
    found = solve_average(make(["S#", ".."], living_reward=2))
    assert (found.gain, found.bias.shape, found.q.shape) == (pytest.approx(2), (4,), (4, 4))
    assert solve_average(make("teleports")).gain == pytest.approx(2)  # 10 on every fifth step


def test_a_tolerance_that_cannot_be_proven_is_refused():
    with pytest.raises(planners.NotConverged, match=r"the gain is 1\.6666.*raise tol="):
        solve_average(planners.load_model("robot"), 1e-20)
    with pytest.raises(ValueError, match="tol is 0"):
        solve_average(planners.load_model("robot"), 0)
