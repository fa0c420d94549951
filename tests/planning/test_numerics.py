"""The kernels, against dense algebra and SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import spsolve

import planners
from planners.certify.choices import Choices, Moves
from planners.engine.improvement import sweep_and_evaluate
from planners.engine.linear import relaxed, solve_linear
from planners.engine.reduction import Reduction
from planners.engine.sweeps import Sweeper
from planners.numerics.graphs import (
    component_order,
    entries_of,
    leading_to,
    without_dead_ends,
)
from planners.numerics.groups import Groups

seeded = pytest.mark.parametrize("rng", range(6), indirect=True)


@pytest.fixture
def rng(request):
    return np.random.default_rng(getattr(request, "param", 0))


def rows_to(targets, size, rng, going_on=0.95):
    """A row for each row of `targets`, which may repeat."""
    rows, width = targets.shape
    chances = going_on * rng.dirichlet(np.ones(width), rows)
    entries = chances.ravel(), targets.ravel().clip(0, size - 1), np.arange(rows + 1) * width
    return sparse.csr_array(entries, shape=(rows, size))


def chain(kind, size, rng, going_on=0.95):
    here = np.arange(size)[:, None]
    targets = {
        "banded": here + rng.integers(-3, 4, (size, 3)),
        "onward": here + rng.integers(0, size // 4, (size, 3)),
        "drifting": here + rng.choice([0, 1, 1, 1, -1, 110, 110, 110, -110], (size, 3)),
        "diffusing": here + np.array([1, -1, 110, -110]),
        "mixing": rng.integers(size, size=(size, 3)),
        "hub": np.c_[here + 1, here - 1, 0 * here],
    }[kind]
    return rows_to(targets, size, rng, going_on)


def sweeper(moves, actions=1):
    state_rows = np.arange(0, moves.shape[0] + 1, actions, dtype=np.uint32)
    return Sweeper(Moves(Groups(state_rows), moves, 1 - moves.sum(axis=1)))


def exactly(moves, rewards):
    return spsolve(sparse.csc_array(sparse.eye_array(len(rewards)) - moves), rewards)


@seeded
def test_components_are_scipys_and_follow_those_that_they_lead_to(rng):
    moves = rows_to(np.arange(80)[:, None] + rng.integers(-5, 4, (80, 2)), 80, rng)
    order, labels = component_order(*entries_of(moves)[:2])
    theirs = csgraph.connected_components(moves.tocoo().tocsr(), connection="strong")[1]
    assert np.array_equal(np.equal.outer(labels, labels), np.equal.outer(theirs, theirs))
    assert sorted(order) == list(range(80))
    assert (np.diff(labels[order]) >= 0).all()
    sources, targets = moves.nonzero()
    assert (labels[targets] <= labels[sources]).all()


@seeded
def test_leading_to_is_a_finite_distance(rng):
    moves, targets = chain("onward", 40, rng), rng.random(40) < 0.1
    reaches = csgraph.shortest_path(moves.toarray() > 0) < np.inf
    assert np.array_equal(leading_to(moves, targets), reaches[:, targets].any(axis=1))


@seeded
def test_dead_ends_fall_as_they_would_one_by_one(rng):
    owner = np.repeat(np.arange(40), 2)
    moves = rows_to(owner[:, None] + rng.integers(-2, 3, (80, 2)), 40, rng)
    ending, rows, spared = rng.random(80) < 0.1, rng.random(80) < 0.8, rng.random(40) < 0.1
    away = (moves.toarray() > 0) & (owner[:, None] != np.arange(40))
    kept = rows.copy()
    for _ in range(40):
        ways = np.bincount(owner, kept & (ending | away.any(axis=1)), 40) + spared
        kept &= ~away[:, ways == 0].any(axis=1)
    assert np.array_equal(without_dead_ends(moves, owner, ending, rows, spared), kept)


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(("kind", "error"), [("onward", 1e-9), ("banded", 0.01), ("mixing", 0.1)])
def test_a_reduction_nearly_solves_its_chain(kind, error, transposed, rng):
    moves, rewards = chain(kind, 30, rng), rng.random(30)
    right = exactly(moves.T if transposed else moves, rewards)
    assert_allclose(Reduction(moves, None).solve(rewards, transposed), right, rtol=error)


def test_a_reduction_that_forgets_paths_loses_no_chance_of_ending(rng):
    moves = chain("mixing", 1500, rng)
    assert_allclose(Reduction(moves, None).solve(np.full(1500, 0.05), False), 1, rtol=1e-9)


def test_a_hub_is_eliminated_last_so_that_no_path_copies_its_moves():
    moves = sparse.lil_array((500, 500))
    moves[0, 1:], moves[1:, 0] = 0.9 / 499, 0.9
    reduced = Reduction(sparse.csr_array(moves), None)
    assert reduced.order[-1] == 0
    assert_allclose(reduced.solve(np.ones(500), False), 10)


@pytest.mark.parametrize("size", [100, 600, 2200])
@pytest.mark.parametrize("kind", ["banded", "onward", "drifting", "diffusing", "mixing", "hub"])
def test_values_and_visits_of_a_chain_are_those_of_a_direct_solver(kind, size, rng):
    moves, rewards = chain(kind, size, rng, going_on=1), rng.normal(size=size)
    mdp = planners.MDP.from_arrays(moves, rewards[:, None], layout="sas")
    policy, start = np.zeros(size, int), 1.0 * (np.arange(size) == 7)
    values, visits = exactly(0.999 * moves, rewards), exactly(0.999 * moves.T, start)
    assert_allclose(planners.evaluate(mdp, policy, 0.999), values, rtol=0, atol=1e-8)
    assert_allclose(planners.occupancy(mdp, policy, 0.999, start=7), visits, rtol=0, atol=1e-8)


def test_a_singular_system_gives_no_number():
    assert np.isnan(solve_linear(np.eye(2), np.ones(2))).all()


@seeded
@pytest.mark.parametrize("back", [0, 4])
def test_sweeps_reach_the_fixed_point(back, rng):
    owner = np.repeat(np.arange(60), 3)
    moves = rows_to(owner[:, None] + rng.integers(-back, 5, (180, 2)), 60, rng, 0.8)
    rewards, right = rng.normal(size=180), np.zeros(60)
    for _ in range(200):
        right = (rewards + moves @ right).reshape(60, 3).max(axis=1)
    effort = 20 if back else 0  # with no way back, one pass is enough
    swept, is_calm = sweeper(moves, 3).swept(rewards, 1e-12, np.zeros(60), effort)
    assert is_calm
    assert_allclose(swept, right, rtol=0, atol=1e-10)


def test_sweeps_that_crawl_say_so(rng):
    moves = chain("diffusing", 1000, rng, going_on=0.9999)
    assert not sweeper(moves).swept(np.ones(1000), 1e-9, np.zeros(1000))[1]


def test_an_edge_against_the_numbering_is_followed_though_no_sample_shows_it(rng):
    targets = np.arange(1, 9001)[:, None]
    targets[-1], targets[7001] = 9000, 6998
    moves, rewards = rows_to(targets, 9000, rng, going_on=0.5), rng.random(9000)
    swept, is_calm = sweeper(moves).swept(rewards, 1e-13, np.zeros(9000))
    assert is_calm
    assert_allclose(swept, exactly(moves, rewards), rtol=0, atol=1e-11)


@pytest.mark.parametrize(("kind", "is_fair"), [("mixing", True), ("hub", True), ("ring", False)])
def test_relaxing_gets_there_where_a_chain_mixes_and_gives_up_elsewhere(kind, is_fair, rng):
    ring = rows_to((np.arange(500)[:, None] + 1) % 500, 500, rng, 0.999)
    moves, rewards = chain(kind, 500, rng, 0.999) if is_fair else ring, rng.random(500)
    values = np.zeros(500)
    for _ in range(5):
        values, said = relaxed(moves, rewards, values, 1e-9)
        assert said == is_fair
    assert np.allclose(values, exactly(moves, rewards), rtol=0, atol=1e-5) == is_fair


def test_relaxing_gives_up_where_a_few_states_end_and_the_rest_hardly(rng):
    moves = sparse.diags_array(1.0 * (np.arange(500) > 2)) @ chain("mixing", 500, rng, 0.9999)
    assert not relaxed(moves, rng.random(500), np.zeros(500), 1)[1]


def test_settling_keeps_a_policy_that_ends_where_a_high_guess_favours_waiting():
    model = Choices.of(planners.as_mdp([[[(1, 0, -1, False)], [(1, 0, -10, True)]]]), 1)
    assert sweep_and_evaluate(model, 1e-9, np.zeros(1), np.array([1])).values == [-10]


@seeded
@pytest.mark.parametrize("counts", [[1], [4], [1, 2, 30]])
@pytest.mark.parametrize("few_groups", [10, 1000])
def test_groups_are_reduced_as_they_would_be_one_by_one(counts, few_groups, rng, monkeypatch):
    monkeypatch.setattr("planners.numerics.groups.FEW_GROUPS", few_groups)
    bounds = np.append(0, rng.choice(counts, 300).cumsum()).astype(np.uint32)
    groups, scores = Groups(bounds), 1.0 * rng.integers(5, size=bounds[-1])
    parts = np.split(scores, bounds[1:-1])
    assert groups.reduce(np.maximum, scores).tolist() == [part.max() for part in parts]
    assert (groups.argmax(scores) - bounds[:-1]).tolist() == [part.argmax() for part in parts]
    middles = np.array([np.median(part) for part in parts])
    marks = np.concatenate([part >= np.median(part) for part in parts])
    assert (groups.at_least(scores, middles) == marks).all()


@seeded
def test_a_state_absorbs_only_if_every_outcome_stays_for_nothing(rng):
    targets = np.arange(80)[:, None, None] + rng.choice([0] * 12 + [-1, 1], (80, 2, 2))
    targets, paid = targets % 80, rng.random(targets.shape) < 0.1
    P = [
        [[(0.5, int(t), int(r), False) for t, r in zip(*row, strict=True)] for row in rows]
        for rows in np.stack([targets, paid], axis=2)
    ]
    stays = ((targets == np.arange(80)[:, None, None]) & ~paid).all(axis=(1, 2))
    assert np.array_equal(planners.as_mdp(P).kinds.terminal, stays)
