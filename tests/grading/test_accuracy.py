"""Each value and each count of visits is right to 1e-6 or a billionth, by exact arithmetic."""

from fractions import Fraction

import numpy as np
import pytest
from helpers import make
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import planners
from planners import MDP, NotConverged, evaluate, occupancy
from planners.engine import chains, elimination


def assert_accurate(found, right):
    right = np.array(right, float)
    assert (np.abs(found - right) <= np.maximum(1e-6, 1e-9 * np.abs(right))).all(), (found, right)


def solved_exactly(moves, b):
    """The solution of x = b + moves @ x, in fractions."""
    size = len(b)
    rows = np.c_[np.eye(size, dtype=int).astype(object) - moves, b]
    for pivot in range(size):
        rows[pivot] /= rows[pivot, pivot]
        for other in set(range(size)) - {pivot}:
            rows[other] -= rows[other, pivot] * rows[pivot]
    return rows[:, -1]


def wild_model(seed, signs):
    """A table and a policy whose numbers span many orders of size, with its chain in fractions."""
    rng = np.random.default_rng(seed)
    size, spread = int(rng.integers(1, 7)), rng.choice([1, 8, 20])
    probs = 10.0 ** -rng.integers(0, spread + 1, (size, 2)) * rng.uniform(0.1, 1, (size, 2))
    probs = probs / probs.sum(axis=1, keepdims=True) if seed % 2 else np.eye(2)[probs.argmax(1)]
    P, moves = [[] for _ in range(size)], np.full((size, size), Fraction(0))
    rewards = np.full(size, Fraction(0))
    for state, action in np.ndindex(size, 2):
        weights = 10.0 ** -rng.integers(0, spread + 1, 4) * rng.uniform(0.1, 1, 4)
        # Each action may step down, and may end in state 0, so every episode ends.
        targets = [max(state - 1, 0), *rng.integers(size, size=3).tolist()]
        ends = [state == 0, False, False, False]
        reward = rng.choice(signs) * rng.random() * 10.0 ** rng.choice([-9, 0, 0, 0, 6, 12, 40])
        weights /= weights.sum()
        P[state].append(list(zip(weights.tolist(), targets, [reward] * 4, ends, strict=True)))
        taken = Fraction(probs[state, action]) / sum(map(Fraction, probs[state]))
        rewards[state] += taken * Fraction(reward)
        for weight, target, ended in zip(weights, targets, ends, strict=True):
            if not ended:
                moves[state, target] += taken * Fraction(weight) / sum(map(Fraction, weights))
    return P, {"probs": probs} if seed % 2 else {"policy": probs.argmax(1)}, moves, rewards


GAMMAS = st.sampled_from([0, 0.9, 1 - 1e-6, 1 - 1e-12, 1 - 2**-53, 1])


@settings(max_examples=80)
@given(st.integers(0, 2**32), GAMMAS, st.sampled_from([(-1, 0), (-1, 0, 1)]))
def test_values_and_visits_against_fractions(seed, gamma, signs):
    P, agent, moves, rewards = wild_model(seed, signs)
    moves = Fraction(gamma) * moves
    assert_accurate(evaluate(P, gamma=gamma, **agent), solved_exactly(moves, rewards))
    starts = np.array([Fraction(0)] * (len(P) - 1) + [Fraction(1)])
    visits = occupancy(P, gamma=gamma, start=len(P) - 1, **agent)
    assert_accurate(visits, solved_exactly(moves.T, starts))
    within = 0 * rewards
    for _ in range(4):
        within = rewards + moves @ within
    assert_accurate(evaluate(P, gamma=gamma, horizon=4, **agent), within)


def test_a_discount_within_a_trillionth_of_1():
    gamma, P = 1 - 1e-12, [[[(0.3, 0, 1, False), (0.7, 1, 1, False)]], [[(1, 0, 1, False)]]]
    assert_accurate(evaluate(P, [0, 0], gamma), [1 / (1 - gamma)] * 2)


@pytest.mark.parametrize("horizon", [None, 3])
def test_huge_rewards_that_cancel_are_refused(horizon):
    P = [[[(1, 1, 1e13 + 0.1, False)]], [[(1, 1, -1e13 / 0.7, True)]]]
    with pytest.raises(NotConverged, match="rounding hides the value of state 0"):
        evaluate(P, [0, 0], 0.7, horizon)


def test_rounding_is_followed_until_it_too_has_converged():
    P = [
        [[(0.5, 0, 1e12, False), (0.5, 1, 1e12, False)]],
        [[(0.5, 1, 1, False), (0.5, 1, 1, True)]],
    ]
    assert_accurate(evaluate(P, [0, 0], 1, horizon=10**12), [2e12 + 2, 2])


def walk(size):
    """A fair walk that pays 1 a step until it reaches either end."""
    moves = sparse.diags_array([0.5, 0.5], offsets=[-1, 1], shape=(size + 1,) * 2).tolil()
    moves[0, :2], moves[-1, -2:] = [1, 0], [0, 1]
    return MDP.from_arrays([moves.tocsr()], np.r_[0, np.ones(size - 1), 0], layout="ass")


@pytest.mark.parametrize("refinements", [chains.REFINEMENTS, 0])
def test_a_walk_of_a_hundred_million_steps(monkeypatch, refinements):
    """By refinement alone, and by elimination alone."""
    monkeypatch.setattr(chains, "REFINEMENTS", refinements)
    if refinements:
        monkeypatch.delattr(chains, "Elimination")
    size = 20_000
    mdp, at = walk(size), np.arange(size + 1)
    assert_accurate(evaluate(mdp, 0 * at, 1), at * (size - at))
    visits = occupancy(mdp, 0 * at, start=size // 2)
    assert_accurate(visits[1:-1], np.minimum(at, size - at)[1:-1])


def test_a_huge_penalty_on_a_large_map_spoils_no_value_out_of_its_reach(monkeypatch):
    monkeypatch.delattr(chains, "Elimination")  # which would be too slow on a larger one
    rows = np.full((50, 50), ".")
    rows[:, 25], rows[0, 0], rows[-1, 0], rows[20, 40] = "#", "S", "G", "P"
    policy, west = np.random.default_rng(0).integers(4, size=2500), np.arange(2500) % 50 < 25
    plain = evaluate(make(rows, gamma=0.99), policy)
    found = evaluate(make(rows, gamma=0.99, legend={"P": {"reward": -1e12}}), policy)
    assert_accurate(found[west], plain[west])


def test_an_elimination_that_would_not_fit_in_memory_is_refused(monkeypatch):
    monkeypatch.setattr(elimination, "MOST_ENTRIES", 100)
    env = make("S" + "." * 99 + "G", slip={"back": 0.1}, gamma=1)
    with pytest.raises(NotConverged, match="rounding hides the visits to state 0"):
        occupancy(env, np.zeros(101, int))


def test_many_states_that_drain_to_one_have_discounted_visits():
    size, gamma = 500, 1 - 1e-9
    P = [[[(1, max(state - 1, 0), -1, False)]] for state in range(size)]
    visits = planners.occupancy(P, [0] * size, gamma, start=size - 1)
    assert_accurate(visits, np.r_[1 / (1 - gamma), [1] * 499] * gamma ** np.arange(size)[::-1])


@settings(max_examples=25)
@given(st.integers(0, 2**32), st.sampled_from([0.5, 0.99]))
def test_regrets_against_the_best_of_all_policies_in_fractions(seed, gamma):
    rng = np.random.default_rng(seed)
    size = int(rng.integers(2, 5))
    moves = np.eye(size, dtype=int)[rng.integers(size, size=(2, size, 2))].sum(axis=0)
    rewards = -rng.random((size, 2)) * 10.0 ** rng.choice([-4, 0, 0, 0, 12], (size, 2))
    exact, states = np.vectorize(Fraction, otypes=[object])(rewards), np.arange(size)

    def values(policy):
        chain = Fraction(gamma) / 2 * moves[states, policy].astype(object)
        return solved_exactly(chain, exact[states, policy])

    best = np.max([values(list(policy)) for policy in np.ndindex((2,) * size)], axis=0)[0]
    agent, mdp = rng.integers(2, size=size), MDP.from_arrays(moves / 2, rewards, layout="sas")
    report = planners.grade(planners.as_env(mdp, start=0), agent, gamma)
    assert_accurate([report.expected_return, report.optimal_return], [values(agent)[0], best])
    allowed = max(1e-6, 1e-9 * abs(report.expected_return))
    for found in (report.regret, report.losses.sum()):
        assert found == pytest.approx(float(best - values(agent)[0]), abs=allowed)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_sign_of_an_endless_total_is_that_of_the_states_that_are_visited(sign):
    """The first states pay most, but the chain comes back to them once in 1e380 steps."""
    rewards = sign * np.where(np.arange(400) < 300, -100.0, 1.0)
    P = [
        [[(0.9, min(s + 1, 399), reward, False), (0.1, max(s - 1, 0), reward, False)]]
        for s, reward in enumerate(rewards)
    ]
    assert (evaluate(P, [0] * 400, 1) == sign * np.inf).all()


def test_the_rounding_of_a_large_value_stays_out_of_the_states_that_cannot_reach_it():
    """It would be within the tolerance, but would blur ties."""
    rng = np.random.default_rng(0)
    moves = rng.dirichlet([0.1] * 8, 8)
    moves[:4, 4:] = 0
    moves /= moves.sum(axis=1, keepdims=True)
    rewards = rng.random(8)
    plain, large = (
        evaluate(MDP.from_arrays([moves], paid, layout="ass"), [0] * 8, 0.9)[:4]
        for paid in (rewards, rewards * np.repeat([1, 1e6], 4))
    )
    assert large == pytest.approx(plain, abs=1e-13)


def test_a_rare_visit_with_a_huge_loss_is_counted_accurately(monkeypatch):
    monkeypatch.delattr(chains, "Elimination")
    size, rng = 3000, np.random.default_rng(0)
    targets = np.c_[rng.integers(2, size, (size, 3)), np.zeros(size, int)]
    targets[0] = 1  # the only way to the penalty
    probs = np.tile([0.3, 0.3, 0.4, 1e-18], size)
    moves = sparse.csr_array((probs, targets.ravel(), np.arange(0, 4 * size + 1, 4)))
    rewards = np.zeros((size, 2))
    rewards[1, 1] = -1e18
    env = planners.as_env(MDP.from_arrays([moves, moves], rewards, layout="ass"), start=2)
    report = planners.grade(env, np.ones(size, int), 0.9)
    assert_accurate([report.regret, report.losses[1]], [8.1, 8.1])


def test_a_grade_is_refused_if_only_the_optimum_has_rewards_that_cancel():
    P = [[[(1, 1, 1e13 + 0.1, False)], [(1, 0, 0, True)]], [[(1, 1, -1e13 / 0.7, True)]] * 2]
    with pytest.raises(NotConverged, match="rounding"):
        planners.grade(planners.as_env(P), [1, 1], 0.7, horizon=3)
