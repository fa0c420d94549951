"""Each row of docs/how-to/switching.md, run as it is written beside the tool that it names."""

import re
from pathlib import Path

import gymnasium as gym
import mdptoolbox.example
import mdptoolbox.mdp
import numpy as np
import pytest
from gymnasium.envs.toy_text.frozen_lake import generate_random_map
from numpy.testing import assert_allclose

import gridworld_env  # noqa: F401  registers the env
import planners

PAGE = (Path(__file__).parents[2] / "docs" / "how-to" / "switching.md").read_text("utf-8")


def rows_of(heading):
    """The code on the left and on the right of each row of a table."""
    table = PAGE.split(f"\n| {heading} | Here |\n|---|---|\n")[1].split("\n\n")[0]
    rows = [line.split("|")[1:3] for line in table.splitlines()]
    return [[re.findall("`(.*?)`", cell) for cell in row] for row in rows]


def run(code, **names):
    ours = {name: getattr(planners, name) for name in planners.__all__}
    return eval(code, vars(mdptoolbox.mdp) | ours | vars(gym) | names)


def lakes(theirs, ours):
    names = {"rows": generate_random_map(6, seed=1)}
    if theirs.startswith("FrozenLake"):
        return gym.make(theirs), run(f"make('BellmanGrid-v0', {ours})")
    pair = ("FrozenLake-v1", theirs), ("BellmanGrid-v0", ours)
    return [run(f"make({name!r}, {keywords})", **names) for name, keywords in pair]


@pytest.mark.parametrize(("left", "right"), rows_of("Making FrozenLake"))
def test_the_same_lake(left, right):
    theirs, ours = lakes(left[0], right[0])
    assert theirs.spec.max_episode_steps == ours.spec.max_episode_steps
    assert np.array_equal(*(env.unwrapped.initial_state_distrib for env in (theirs, ours)))
    assert_allclose(planners.solve(ours).q, planners.solve(theirs, 1).q, atol=2e-6)
    values = np.random.default_rng(0).random(theirs.observation_space.n)
    assert_allclose(*(planners.backup(env, values, 1) for env in (theirs, ours)))


@pytest.mark.parametrize(("left", "right"), rows_of("Reading FrozenLake"))
def test_the_same_attributes(left, right):
    envs = lakes("desc=['FSG', 'HFF'], is_slippery=False", "world=['FSG', 'HFF'], slip=0")
    found = []
    for env, (code, *_) in zip(envs, (left, right), strict=True):
        env.reset(seed=0)
        found.append(run(code, env=env, s=1, a=2))
    assert np.array_equal(*found)


def test_the_same_wrappers_on_a_vector_env():
    theirs, ours = re.findall("`(make_vec.*?)`", PAGE)
    wrappers = [gym.wrappers.FlattenObservation]
    seen = [run(code, n=2, wrappers=wrappers).reset(seed=0)[0] for code in (theirs, ours)]
    assert np.array_equal(*seen)


def toolbox_model(kind):
    P, R = mdptoolbox.example.forest(is_sparse=kind == "sparse")
    if kind == "by transition":
        R = np.arange(18.0).reshape(2, 3, 3) % 7
    return P, R[:, 0] if kind == "by state" else R


@pytest.mark.parametrize(("left", "right"), rows_of("pymdptoolbox's solver"))
def test_the_same_answers(left, right):
    for kind in ["dense"] if "QLearning" in left[0] else ["dense", "by state", "by transition"]:
        compare(left, right, kind)


def compare(left, right, kind):
    P, R = toolbox_model(kind)
    names = {"P": P, "R": R, "discount": 0.8, "N": 4}
    names["mdp"] = run(re.search("`mdp = planners.(.*?)`", PAGE)[1], **names)
    np.random.seed(0)  # noqa: NPY002  its QLearning draws from there
    theirs, ours = run(left[0], **names), run(right[0], **names)
    theirs.run()
    policy = np.transpose(theirs.policy)
    if hasattr(theirs, "Q"):  # it has not converged, so only the choices are alike
        assert np.array_equal(ours.policy[1:], policy[1:])
        return
    assert np.array_equal(ours.policy, policy)
    if hasattr(theirs, "average_reward"):
        assert ours.gain == pytest.approx(theirs.average_reward, abs=0.01)
    else:  # its value iteration stops once the values are right up to a constant
        values = np.reshape(theirs.V, (3, -1))[:, 0]
        assert np.ptp(ours.values - values) < 0.02


@pytest.mark.parametrize(("left", "right"), rows_of("pymdptoolbox's name"))
def test_the_same_names(left, right):
    P, R = toolbox_model("sparse")
    mdp = planners.MDP.from_arrays(P, R, layout="ass")
    theirs = mdptoolbox.mdp.PolicyIteration(*mdp.to_arrays(layout="ass", dense=True), 0.9)
    theirs.run()
    match left[0], right[0]:
        case "epsilon", keyword:
            assert 1e-3 < planners.value_iteration(mdp, 0.9, **{keyword: 0.01}).error_bound <= 0.01
        case "max_iter", keyword:
            with pytest.raises(planners.NotConverged):
                planners.value_iteration(mdp, 0.9, **{keyword: 2})
        case name, field:
            ours = getattr(planners.policy_iteration(mdp, 0.9, initial=R.argmax(axis=1)), field)
            assert_allclose(ours, getattr(theirs, name))
