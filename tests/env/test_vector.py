import copy
from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from helpers import make
from numpy.testing import assert_equal

from gridworld_env.observations import KINDS


def native(count=3, **keywords):
    return gym.make_vec("BellmanGrid-v0", count, **keywords)


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("observation", KINDS)
def test_it_behaves_as_gymnasiums_sync_env(mode, observation):
    keywords = {"world": "S.G/..P", "slip": 0, "max_episode_steps": 5, "observation": observation}
    ours = native(4, autoreset_mode=mode, **keywords)
    theirs = native(
        4, vectorization_mode="sync", vector_kwargs={"autoreset_mode": mode}, **keywords
    )
    assert ours.metadata["autoreset_mode"] is ours.autoreset_mode is mode
    assert_equal(ours.reset(seed=0), theirs.reset(seed=0))
    for actions in np.random.default_rng(0).integers(4, size=(60, 4)):
        (*mine, info), (*expected, expected_info) = ours.step(actions), theirs.step(actions)
        assert_equal(mine, expected)
        assert info.keys() == expected_info.keys()
        assert_equal(info["state"], expected_info["state"])
        assert_equal(info["is_success"], expected_info["is_success"])
        ended = mine[2] | mine[3]
        if "final_obs" in info:
            assert_equal(list(info["final_obs"]), list(expected_info["final_obs"]))
            assert_equal(
                info["final_info"]["state"][ended], expected_info["final_info"]["state"][ended]
            )
        if mode is AutoresetMode.DISABLED and ended.any():
            options = {"reset_mask": ended}
            assert_equal(ours.reset(options=options)[0], theirs.reset(options=dict(options))[0])
            assert "reset_mask" in options


@pytest.mark.parametrize("legend", ["", "[legend]\nS = { slip = { back = 0.3, stay = 0.1 } }"])
def test_steps_are_samples_of_the_model(legend, tmp_path):
    (path := tmp_path / "w.toml").write_text(f'map = "../.S/GP"\n{legend}')
    envs = native(20_000, world=path)
    envs.reset(seed=0)
    seen, rewards, ended, _, info = envs.step(np.zeros(20_000, np.uint8))
    expected = Counter()
    for prob, *outcome in make(path).unwrapped.P[3][0]:
        expected[tuple(outcome)] += 20_000 * prob
    assert Counter(zip(seen, rewards, ended, strict=True)) == pytest.approx(expected, abs=250)
    assert set(info["prob"]) <= {outcome[0] for outcome in envs.P[3][0]}


@pytest.mark.parametrize("seed", [7, [1, 2, 3]])
def test_seeds_and_copies(seed):
    def walk(envs):
        return [envs.step([step % 4] * 3)[0].tolist() for step in range(40)]

    envs = native(start="random")
    envs.reset(seed=seed)
    first = walk(envs)
    envs.reset(seed=seed)
    assert walk(envs) == first
    assert walk(copy.deepcopy(envs)) == walk(envs)


def test_an_assigned_generator_repeats_the_run():
    envs, runs = native(50), []
    for _ in range(2):
        envs.np_random = np.random.default_rng(1)
        envs.reset()
        runs.append(envs.step(np.full(50, 2))[0])
    assert_equal(*runs)


@pytest.mark.parametrize("mode", ["vector_entry_point", "sync"])
@pytest.mark.parametrize(("limit", "cuts"), [(None, [100]), (-1, []), (70, [70])])
def test_the_time_limit_is_the_same_in_every_mode(mode, limit, cuts):
    envs = native(1, vectorization_mode=mode, world="S.", max_episode_steps=limit)
    envs.reset(seed=0)
    assert [step for step in range(1, 120) if envs.step(np.zeros(1, int))[3][0]] == cuts


@pytest.mark.parametrize("mode", ["vector_entry_point", "sync"])
def test_each_start_is_as_likely_as_the_model_says(mode):
    envs = native(3, vectorization_mode=mode, world="S.S#S")
    envs.reset(seed=0)
    seen = np.bincount(np.ravel([envs.reset()[0] for _ in range(500)]), minlength=5) / 1500
    chances = make("S.S#S").unwrapped.initial_state_distrib
    assert seen == pytest.approx(chances, abs=0.04)


@pytest.mark.parametrize("mode", ["vector_entry_point", "sync"])
def test_success_is_ending_at_a_goal(mode):
    envs = native(2, vectorization_mode=mode, world="PSG", slip=0, reward_on="exit")
    envs.reset(seed=0)
    successes = [envs.step(np.array([0, 2]))[4]["is_success"].tolist() for _ in range(2)]
    assert successes == [[False, False], [False, True]]


def test_wrappers_and_rendering():
    envs = gym.wrappers.vector.RecordEpisodeStatistics(
        native(world="SG", slip=0, render_mode="rgb_array")
    )
    envs.reset(seed=0)
    assert envs.step(np.array([2, 0, 2]))[4]["episode"]["r"].tolist() == [1, 0, 1]
    frames = envs.render()
    assert np.array_equal(frames[0], frames[2])
    assert not np.array_equal(frames[0], frames[1])


def test_async_workers_find_the_env():
    envs = gym.make_vec("gridworld_env:BellmanGrid-v0", 2, "async", {"context": "spawn"}, slip=0)
    envs.reset(seed=0)
    assert envs.step(np.array([2, 0]))[0].tolist() == [7, 6]
    envs.close()


@pytest.mark.parametrize(
    ("actions", "words"),
    [
        ([0, 4, 0], "env 1 is 4"),
        ([0, 0, -1], "env 2 is -1"),
        ([1.5, 0, 0], "env 0 is 1.5"),
        ([0], "shape"),
    ],
)
def test_bad_actions(actions, words):
    envs = native()
    with pytest.raises(ValueError, match="before reset"):
        envs.step(actions)
    envs.reset()
    with pytest.raises(ValueError, match=words):
        envs.step(actions)


@pytest.mark.parametrize("name", [name for name in gym.registry if name.startswith("BellmanGrid")])
def test_every_id_takes_an_autoreset_mode_and_a_time_limit(name):
    envs = gym.make_vec(name, 3, autoreset_mode="SameStep", max_episode_steps=1)
    envs.reset(seed=0)
    *_, truncated, infos = envs.step(envs.action_space.sample())
    assert truncated.tolist() == infos["_final_obs"].tolist() == [True] * 3
