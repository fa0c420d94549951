import copy
import functools
import pickle
import tracemalloc
import warnings
from collections import Counter

import gymnasium as gym
import numpy as np
import pygame
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.utils.play import PlayableGame
from helpers import make

import gridworld_env
import planners
from gridworld_env.observations import KINDS

NESTED = functools.reduce(lambda inner, _: [inner], range(5000), [])


def trajectory(env, steps=60):
    record = []
    for step in range(steps):
        record.append(env.step(step * 7 % 4)[:4])
        if any(record[-1][2:]):
            record.append(env.reset()[0])
    return record


@pytest.mark.parametrize("observation", KINDS)
def test_gymnasiums_checker_has_no_complaint(observation):
    with warnings.catch_warnings(action="error"):
        check_env(make(observation=observation, render_mode="rgb_array").unwrapped)


@pytest.mark.parametrize("name", gridworld_env.builtin_names())
def test_every_built_in_world_is_a_sound_env(name):
    env = make(name).unwrapped
    with warnings.catch_warnings(action="error"):
        check_env(env, skip_render_check=True)
    np.testing.assert_allclose(env.model.prob.sum(axis=2), 1)
    assert env.world.source


@pytest.mark.parametrize("reward_on", ["entry", "exit"])
def test_steps_are_samples_of_the_model(reward_on):
    env = make(reward_on=reward_on, slip={"left": 0.1, "right": 0.2, "back": 0.05, "stay": 0.15})
    env.reset(seed=0)
    for action in range(4):
        seen, expected = Counter(), Counter()
        for _ in range(3000):
            env.reset(options={"start": (1, 1)})
            seen[env.step(action)[:3]] += 1 / 3000
        for prob, *outcome in env.unwrapped.P[4][action]:
            expected[tuple(outcome)] += prob
        assert seen == pytest.approx(expected, abs=0.03)


def test_the_model_in_the_centre_of_intro():
    env = make().unwrapped
    assert env.P[4][gridworld_env.Action.UP] == [
        (0.8, 1, -0.1, False),
        (0.1, 4, -0.1, False),
        (0.1, 5, -1.0, True),
    ]
    assert {outcome[1:] for outcome in env.P[2][0]} == {(2, 0.0, True)}
    assert env.action_mask([4, 2, 6]).tolist() == [[0, 1, 1, 1], [0, 0, 0, 0], [0, 0, 1, 0]]
    assert not any(array.flags.writeable for array in env.model)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_continues_identically_after_rendering(clone):
    env = make(render_mode="rgb_array", start="random")
    env.reset(seed=3)
    env.step(0)
    frame = env.render()
    twin = clone(env)
    assert np.array_equal(twin.render(), frame)
    assert trajectory(twin) == trajectory(env)


def test_one_seed_gives_one_trajectory():
    envs = [make() for _ in range(3)]
    for env, seed in zip(envs, (5, 5, 6), strict=True):
        env.reset(seed=seed)
    first, again, other = map(trajectory, envs)
    assert first == again != other


def test_keywords_survive_json():
    env = make(["S..", "..."], slip={"back": 0.1}, start=(1, 0), goal=(0, 2))
    twin = gym.make(gym.envs.registration.EnvSpec.from_json(env.spec.to_json()))
    assert twin.unwrapped.world == env.unwrapped.world


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"world": ["S..", ".G"]}, "row 1, column 2: this row, '.*', has 2 cells"),
        ({"world": ["S..", ".?G"]}, r"row 1, column 1: unknown symbol '\?'"),
        ({"world": ["#G"]}, "no floor"),
        ({"moves": 6}, "moves is 6; use one of 4, 5, 8, 9"),
        ({"world": "clasic"}, "did you mean 'classic'"),
        ({"world": "absent.txt"}, "absent.txt: cannot read"),
        ({"slip": NESTED}, r"slip is \[\["),
        ({"world": NESTED}, "unknown symbol"),
        ({"slip": 1.5}, "slip is 1.5"),
        ({"slip": {"left": 0.6, "right": 0.6}}, "add up to 1.2"),
        ({"living_reward": np.nan}, "living_reward is nan"),
        ({"start": (3, 0)}, r"\(3, 0\) is off the 3x3 grid"),
        ({"start": (1, 0)}, "is a wall"),
        ({"goal": (0, 0)}, "has a goal already"),
        ({"living_rewad": 0}, "did you mean 'living_reward'"),
        ({"world": "rooms:300", "observation": "onehot"}, "observation='position'"),
    ],
)
def test_bad_keywords(keywords, words):
    with pytest.raises(ValueError, match=words):
        gridworld_env.BellmanGridEnv(**keywords)


@pytest.mark.parametrize("action", [4, -1, 1.5, None, "up"])
def test_bad_actions(action):
    env = make()
    env.reset()
    with pytest.raises(ValueError, match=f"action is {action!r}"):
        env.step(action)
    assert env.unwrapped.s == 6


@pytest.mark.parametrize("vector", [False, True])
@pytest.mark.parametrize(
    ("edit", "keyword"),
    [
        ("env.P[4][0] = []", "slip="),
        ("env.P[4][0][0] = (1, 0, 0, False)", "slip="),
        ("env.P[4][0].append((1, 0, 0, False))", "slip="),
        ("env.P[4].update({0: []})", "slip="),
        ("env.P[4] = {}", "slip="),
        ("env.P = {}", "world="),
        ("env.model = None", "world="),
        ("env.model.reward[4][0] = 1", "living_reward="),
        ("env.model.reward *= 2", "living_reward="),
        ("env.initial_state_distrib.fill(0)", "start="),
        ("env.initial_state_distrib = None", "start="),
        ("env.initial_state_distrib[:] = 0", "start="),
        ("env.world = None", "world="),
        ("env.gamma = 0.5", "gamma="),
        ("env.world.gamma = 0.5", "gamma="),
        ("env.goal = (1, 1)", "goal="),
        ("env.legend = {}", "legend="),
        ("env.slip = 0", "slip="),
    ],
)
def test_the_model_cannot_be_edited(edit, keyword, vector):
    env = gym.make_vec("BellmanGrid-v0") if vector else make().unwrapped
    for each in (env, copy.deepcopy(env)):
        with pytest.raises(ValueError, match=keyword):
            exec(edit, {"env": each})
        assert not (each.world.layout.flags.writeable or each.world.starts.flags.writeable)


@pytest.mark.parametrize("name", ["P", "gamma", "slip", "initial_state_distrib"])
def test_the_planners_refuse_an_edit_that_only_reached_a_wrapper(name):
    env = make()
    setattr(env, name, 0.5)
    with pytest.raises(ValueError, match=f"{name} was set on the wrapper.*make the env with"):
        planners.solve(env)


def test_copies_of_the_model_are_plain():
    env = make().unwrapped
    table, row, rewards = copy.deepcopy(env.P), copy.deepcopy(env.P[4]), env.model.reward.copy()
    assert table == env.P
    table[4][0].clear(), row[0].clear()
    rewards[0] = 1
    rewards *= 2
    assert table[4] == row != env.P[4]
    assert type(env.model.prob * 2) is np.ndarray
    assert type(env.initial_state_distrib.sum()) is np.float64


def test_an_assigned_state_is_where_the_next_step_starts():
    env = make(slip=0).unwrapped
    env.reset()
    env.s = np.int64(1)
    assert env.step(2)[:3] == (2, 1, True)
    with pytest.raises(ValueError, match="s is -1"):
        env.s = -1


def test_an_assigned_generator_repeats_the_run():
    env, rng, runs = make(), np.random.default_rng(), []
    state = rng.bit_generator.state
    for _ in range(2):
        rng.bit_generator.state = state
        env.np_random = rng
        env.reset()
        runs.append(trajectory(env))
    assert runs[0] == runs[1]


def test_an_unknown_keyword_is_refused_in_pythons_words():
    with pytest.raises(TypeError, match="got an unexpected keyword argument 'frameskip'"):
        make(frameskip=1)


def test_a_world_with_no_start_is_solved_and_drawn_but_not_played():
    env = make("..G", slip=0, living_reward=0)
    solution = planners.solve(env)
    assert (solution.values.tolist(), solution.start_value) == (pytest.approx([0.9, 1, 0]), None)
    assert "0.900" in gridworld_env.describe("..G", solution.values)
    assert env.reset(options={"start": (0, 1)})[0] == 1
    for each in (env, gym.make_vec("BellmanGrid-v0", world="..G")):
        with pytest.raises(ValueError, match=r'no start.*"random"'):
            each.reset()


def test_calls_out_of_order():
    with pytest.raises(ValueError, match="before reset"):
        make().step(0)
    with pytest.raises(ValueError, match="reset option 'strat'"):
        make().reset(options={"strat": (0, 0)})


@pytest.mark.parametrize("observation", KINDS)
def test_observations_tell_the_states_apart(observation):
    env = make("classic", observation=observation)
    batch = env.unwrapped.observation_of(np.arange(12))
    assert len({seen.tobytes() for seen in batch}) == 12
    assert np.array_equal(env.reset()[0], batch[8])
    assert np.array_equal((step := env.step(np.array(3)))[0], batch[step[4]["state"]])


def test_gymnasiums_play_finds_the_keys():
    game = PlayableGame(make(render_mode="rgb_array"))
    assert {pygame.K_LEFT, pygame.K_w} <= game.relevant_keys


def test_a_large_map_is_lean():
    world = gridworld_env.rooms(512)
    tracemalloc.start()
    env = make(world)
    env.reset(seed=0)
    trajectory(env, 1000)
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert kept < 170 * world.size
