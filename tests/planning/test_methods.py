"""Each method of `solve` on its own, with the compiled paths opened to small models."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
from helpers import optimum_of_ring, problem_of, ring, total_reward
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import planners
from planners.engine.blocks import kinds
from planners.engine.methods import (
    bracketed_policy_iteration,
    modified_policy_iteration,
    penalised_sweeps,
    sweeps_by_component,
    undiscounted_sweeps,
)
from planners.engine.wavefront import wavefront
from planners.models import outcomes

COSTLY, MIXED, FREE = (0.1, 0.5, 1), (0, 0, 0.5), (0,)
seeds = st.integers(0, 10**6)
actions = st.sampled_from([1, 2, 4, 9])  # the sweep is compiled for each
some = settings(max_examples=settings().max_examples // 5)


def attempted(method, P, gamma, doomed):
    """Whether the method reached a proof. What it proves must be so."""
    with patch.object(outcomes, "LARGE", 1):
        problem = problem_of(P, gamma)
        attempt = method(problem, None)
        if not (attempt and attempt.verdict.holds):
            return False
        solution = problem.solution(attempt, "")
    right = optimum_of_ring(P, gamma, doomed)
    assert solution.error_bound <= 1e-6
    assert_allclose(solution.values, right, rtol=0, atol=solution.error_bound + 1e-9)
    assert_allclose(total_reward(P, solution.policy, gamma), right, rtol=0, atol=2e-6)
    assert solution.optimal_actions[np.arange(len(P)), solution.policy].all()
    return True


@pytest.mark.parametrize("method", [wavefront, modified_policy_iteration, sweeps_by_component])
@some
@given(seeds, actions, st.sampled_from([0, 0.9, 0.999, 1, 1]), st.booleans())
def test_where_waiting_costs(method, seed, actions, gamma, doomed):
    P = ring(seed, actions, COSTLY if gamma == 1 else MIXED, doomed)
    method = penalised_sweeps if gamma == 1 and method is not wavefront else method
    with patch("planners.engine.wavefront._step_cost_of_map", return_value=0.5):
        assert attempted(method, P, gamma, doomed)


@pytest.mark.parametrize("method", [penalised_sweeps, bracketed_policy_iteration])
@some
@given(seeds, actions, st.sampled_from([COSTLY, MIXED, FREE]), st.booleans())
def test_where_waiting_is_free(method, seed, actions, costs, doomed):
    assert attempted(method, ring(seed, actions, costs, doomed), 1, doomed)


@pytest.mark.parametrize("costs", [COSTLY, (0, 0.5, 1)])
def test_undiscounted_sweeps_prove_what_is_so_or_give_up(costs):
    proven = [
        attempted(undiscounted_sweeps, ring(seed, 2, costs, seed < 5), 1, seed < 5)
        for seed in range(25)
    ]
    assert any(proven)


@pytest.mark.parametrize("differing", ["chance", "step", "reward", "ending"])
def test_states_share_a_kind_only_if_nothing_tells_them_apart(differing):
    """So many kinds that some meet in the hash table, where only a comparison can part them."""

    def action(state, number):
        chance, reward = (
            number / 64 if differing == "chance" else 0.5,
            number * (differing == "reward"),
        )
        step = number if differing == "step" else 1
        ends = [differing == "ending" and bool(number >> bit & 1) for bit in range(6)]
        return [(1 - chance, state, reward, False)] + [
            (chance / 6, state + step, 0, end) for end in ends
        ]

    P = [[action(state, state % 60 + 1)] for state in range(120)] + [[[(1, 0, 0, True)]]] * 60
    with patch.object(outcomes, "LARGE", 1):
        kind = kinds(planners.as_mdp(P))[0]
    assert kind[:120].tolist() == [*range(60)] * 2


def test_states_differ_in_kind_if_the_same_outcomes_belong_to_other_actions():
    mdp = planners.as_mdp([[[(0.5, s, -1, False)] * 2] * 3 for s in range(4)])
    first = np.array([0, 2, 4, 6, 7, 10, 12, 14, 16, 18, 19, 22, 24], np.uint32)
    assert kinds(replace(mdp, first=first))[0].tolist() == [0, 1, 0, 1]


@some
@given(seeds, actions, st.sampled_from([0, 0.9, 1]), st.booleans())
def test_the_compiled_backup_is_the_plain_one(seed, actions, gamma, doomed):
    P = ring(seed, actions, COSTLY, doomed)
    values = np.random.default_rng(seed).normal(size=len(P))
    values[np.isinf(optimum_of_ring(P, gamma, doomed))] = -np.inf
    with patch.object(outcomes, "LARGE", 1):
        backed_up = next(planners.value_sweeps(P, gamma, values))
    assert_allclose(backed_up, planners.backup(P, values, gamma).max(axis=1), rtol=0, atol=1e-12)
