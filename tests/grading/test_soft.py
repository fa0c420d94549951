"""Entropy-regularised values, against closed forms and arithmetic with 120 digits."""

from decimal import Decimal, localcontext

import numpy as np
import pytest
from helpers import make
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import planners
from planners import MDP, ModelError, NotConverged, as_mdp, evaluate
from planners.certify.soft import Advantages
from planners.certify.verdict import Tolerance
from planners.models.policies import state_temperatures
from planners.soft import soft_optimum


def precisely(moves, rewards, gamma, temperature, values):
    """Newton's method in decimals, from `values`."""
    decimals = np.vectorize(Decimal, otypes=[object])
    with localcontext(prec=120, Emin=-(10**17), Emax=10**17):
        moves, rewards, values = decimals(moves), decimals(rewards), decimals(values)
        moves, tau = Decimal(gamma) * moves / moves.sum(axis=2)[..., None], Decimal(temperature)
        for _ in range(99):
            q = rewards + moves @ values
            weights = np.exp((q - q.max(axis=1)[:, None]) / tau)
            change = q.max(axis=1) + tau * np.array([w.ln() for w in weights.sum(axis=1)]) - values
            if max(abs(change)) < 1e-40:
                return values
            chain = ((weights / weights.sum(axis=1)[:, None])[..., None] * moves).sum(axis=1)
            rows = np.c_[decimals(np.eye(len(q))) - chain, change]
            for pivot in range(len(q)):
                rows[pivot] /= rows[pivot, pivot]
                for other in set(range(len(q))) - {pivot}:
                    rows[other] -= rows[other, pivot] * rows[pivot]
            values = values + rows[:, -1]
    raise AssertionError("the reference did not converge")


@settings(max_examples=40)
@given(
    st.integers(0, 2**32),
    st.sampled_from([0, 0.9, 0.999, 1 - 1e-9]),
    st.sampled_from([1e-12, 1e-3, 1, 1e9]),
)
def test_each_bound_holds_and_the_policy_earns_the_values(seed, gamma, temperature):
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, 5), rng.integers(1, 4)
    moves = np.eye(shape[0])[rng.integers(shape[0], size=(2, *shape))]
    moves = 0.3 * moves[0] + 0.7 * moves[1]
    rewards = rng.normal(size=shape) - 1e12 * (rng.random(shape) < 0.3)
    mdp = MDP.from_arrays(moves, rewards, layout="sas")
    found = soft_optimum(mdp, gamma, temperature)
    right = precisely(moves, rewards, gamma, temperature, found.values)
    errors = [abs(Decimal(value) - exact) for value, exact in zip(found.values, right, strict=True)]
    allowed = np.maximum(1e-6, 1e-9 * np.abs(found.values))
    assert (np.array(errors, float) <= found.bounds).all()
    assert (found.bounds <= allowed).all()
    earned = evaluate(mdp, probs=found.probs, gamma=gamma, temperature=temperature)
    assert (np.abs(earned - found.values) <= 2 * allowed).all()


def test_a_free_self_loop_earns_entropy():
    gamma = 0.999999
    P = [[[(1, 0, 1, False)], [(1, 0, 0, False)]]]
    right = np.log(np.e + 1) / (1 - gamma)
    assert planners.solve(P, gamma, temperature=1).values[0] == pytest.approx(right, rel=1e-9)

    stay = [(1, 0, 0, False)]
    P = [[stay, stay, [(1, 1, 0, False)]], [[(1, 1, -1e5, False)]]]
    right = np.log(2) / 0.01
    assert planners.solve(P, 0.99, temperature=1).values[0] == pytest.approx(right, abs=1e-6)


def test_walking_into_the_edge_of_the_lake_earns_entropy():
    found = planners.solve(make("frozenlake", slip=0), 0.99999, temperature=0.1)
    assert found.start_value == pytest.approx(11923.9, abs=0.05)


def test_only_a_states_own_actions_count():
    P = {"a": {act: [(1, "b", 1, False)] for act in "xyz"}}
    P |= {"b": {act: [(1, "end", 0, True)] for act in "xy"}, "end": {}}
    env, right = planners.as_env(P), [1 + 2 * np.log(3) + np.log(2), 2 * np.log(2), 0]
    found = soft_optimum(as_mdp(env), 0.5, 2)
    assert_allclose(found.values, right)
    assert_allclose(found.probs[1], [0.5, 0.5, 0])
    # In state b, the third action of the env is a copy of the first.
    probs = [[1 / 3] * 3, [0.25, 0.5, 0.25], [1, 0, 0]]
    assert_allclose(evaluate(env, probs=probs, gamma=0.5, temperature=2), right)


@pytest.mark.parametrize(("reward_on", "goal"), [("entry", 0), ("exit", 1 + 0.5 * np.log(4))])
def test_walls_are_worth_nothing_and_an_exit_takes_one_step(reward_on, goal):
    env = make("S#/.G", reward_on=reward_on)
    found = soft_optimum(as_mdp(env), 0.9, 0.5)
    assert found.values[[1, 3]].tolist() == [0, pytest.approx(goal)]
    for probs in (found.probs, lambda state: found.probs[state]):
        assert_allclose(evaluate(env, probs=probs, temperature=0.5), found.values)
    assert_allclose(evaluate(env, probs=found.probs, temperature=0.5, horizon=400), found.values)


@pytest.mark.parametrize(("gamma", "temperature"), [(0.999, 1e-7), (0.9, 0.1)])
def test_a_large_map_lies_just_above_the_ordinary_optimum(gamma, temperature):
    mdp = as_mdp(make("rooms:48"))
    found = soft_optimum(mdp, gamma, temperature)
    extra = found.values - planners.solve(mdp, gamma).values
    assert -2e-6 <= extra.min() <= extra.max() <= temperature * np.log(4) / (1 - gamma) + 2e-6
    earned = evaluate(mdp, probs=found.probs, gamma=gamma, temperature=temperature)
    assert_allclose(earned, found.values, atol=2e-6)


def test_a_wrong_margin_proves_nothing():
    mdp = as_mdp(make("classic"))
    values, live = soft_optimum(mdp, 0.9, 0.3).values, 1.0 * ~mdp.kinds.terminal
    proof = Advantages.of(mdp, 0.9, state_temperatures(mdp, 0.3), values + 1e-3 * live)
    assert [proof.is_upper_bound(m * live) for m in (-0.9e-3, -1.1e-3)] == [True, False]
    assert [proof.policy_earning(m * live) is None for m in (-0.9e-3, -1.1e-3)] == [True, False]


def test_what_has_no_soft_optimum_is_refused():
    mdp = as_mdp(make("classic"))
    with pytest.raises(ModelError, match="needs a discount"):
        soft_optimum(mdp, 1, 0.1)
    with pytest.raises(NotConverged, match=r"known only to within .* tol="):
        soft_optimum(mdp, 0.9, 0.1, Tolerance.of(1e-20))
    for temperature in (0, -1, np.nan, np.inf, 1e200, "hot"):
        with pytest.raises(ValueError, match="temperature is"):
            evaluate(mdp, [0] * 12, temperature=temperature)
