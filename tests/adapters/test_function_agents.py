"""A function is asked in the right state, and one that samples is found out."""

import pickle
import random

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.envs.toy_text import FrozenLakeEnv
from helpers import TAXI, make

import planners
from planners import as_env, grade, load_model

BEST = planners.solve(make("classic"))


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("batched", [False, True])
def test_an_agent_that_explores_once_in_a_hundred_steps_is_refused(seed, batched):
    class Agent:
        rng = random.Random(seed)

        def act(self, seen):
            return self.rng.randrange(4) if self.rng.random() < 0.01 else BEST.policy[seen]

    act = (lambda batch: list(map(Agent().act, batch))) if batched else Agent().act
    with pytest.raises(ValueError, match="samples"):
        grade(make("classic"), act, batched=batched)


def test_an_agent_that_explores_in_a_whole_batch_at_once_is_refused():
    def predict(batch):
        return np.zeros_like(batch) if random.random() < 0.01 else BEST.policy[batch]

    random.seed(0)  # whose first 35 draws are over 0.01
    with pytest.raises(ValueError, match="samples"):
        grade(make("classic"), predict, batched=True)


@pytest.mark.parametrize("seed", range(10))
def test_a_whole_batch_that_explores_by_its_own_generator_is_refused(seed):
    rng = np.random.default_rng(seed)

    def predict(batch):
        return rng.integers(4, size=len(batch)) if rng.random() < 0.1 else BEST.policy[batch]

    with pytest.raises(ValueError, match="samples"):
        grade(make("classic"), predict, batched=True)


@pytest.mark.parametrize("call", [grade, planners.evaluate])
@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize("changes", [range(12), [4], [8]])
def test_an_agent_with_memory_is_refused(call, batched, changes):
    seen = set()

    def act(state):  # up until it has seen the top row, and then right
        seen.add(state // 4)
        return 2 if state < 4 or (0 in seen and state in changes) else 3

    agent = (lambda batch: list(map(act, batch))) if batched else act
    with pytest.raises(ValueError, match=r"has memory.*rollout"):
        call(make("classic"), agent, batched=batched)


class Noisy(FrozenLakeEnv):
    P: dict

    def step(self, action):
        random.random(), np.random.rand()  # noqa: NPY002
        return super().step(action)


def test_grading_moves_no_global_generator():
    before = pickle.dumps((random.getstate(), np.random.get_state()))  # noqa: NPY002
    grade(wrappers.FlattenObservation(Noisy()), lambda seen: int(random.random() > 1))
    assert pickle.dumps((random.getstate(), np.random.get_state())) == before  # noqa: NPY002


def test_the_play_that_checks_wrappers_takes_only_actions_that_the_state_has():
    class Strict(gym.Env):
        observation_space, action_space = gym.spaces.Discrete(2), gym.spaces.Discrete(2)
        initial_state_distrib = (1, 0)

        def __init__(self):
            self.P = {0: {1: [(1.0, 1, 1, False)]}, 1: {0: [(1.0, 0, 2, True)]}}

        def reset(self, *, seed=None, options=None):
            self.room = 0
            return 0, {}

        def step(self, action):
            _, self.room, reward, ended = self.P[self.room][action][0]
            return self.room, reward, ended, False, {}

    env = wrappers.FlattenObservation(Strict())
    assert grade(env, lambda seen: seen[0]).expected_return == 3
    assert not hasattr(env.unwrapped, "room")


def test_the_grade_says_when_a_wrapper_makes_states_look_alike():
    rows = wrappers.TransformObservation(make("classic"), lambda state: state // 4, None)
    assert "share an observation" in str(grade(rows, lambda row: 3 if row else 2))
    assert "Note" not in str(grade(wrappers.FlattenObservation(make("classic")), lambda seen: 0))


def test_sampling_is_not_hidden_by_a_huge_value_or_by_tiny_noise():
    rng = np.random.default_rng(0)
    with pytest.raises(ValueError, match="samples"):
        grade(make(), q=lambda seen: np.c_[rng.random((len(seen), 3)), seen - 1e9], batched=True)
    with pytest.raises(ValueError, match="samples"):
        grade(make(), q=lambda seen: 1 + 1e-9 * rng.random(4))


def test_a_function_is_asked_a_fixed_number_of_times_and_a_batched_one_in_few_calls():
    asked, env = [], make("classic")
    grade(env, lambda state: asked.append(state) or 0)
    assert (set(asked), len(asked)) == (set(range(12)) - {3, 5, 7}, 9 + 2000)
    asked.clear()
    grade(env, q=lambda states: asked.append(states) or BEST.q[states], batched=True)
    assert list(map(len, asked)) == [9] + [10] * 200


def test_a_batched_function_takes_the_names_of_a_models_states():
    robot, calls = load_model("robot"), []
    best = planners.solve(robot)

    def act(names):
        calls.append(set(names))
        return [best.named_policy[name] for name in names]

    assert planners.evaluate(robot, act, batched=True) == pytest.approx(best.values, abs=1e-5)
    assert (calls[0], len(calls)) == ({"high", "low"}, 201)
    with pytest.raises(ValueError, match="one action for each"):
        planners.evaluate(robot, lambda names: "search", batched=True)


@pytest.mark.parametrize("left_in", [None, 0, 1])
def test_a_function_may_read_the_action_masks(left_in):
    env = as_env(load_model("robot"))
    env.s, q = left_in, np.nan_to_num(planners.solve(env).q, neginf=1e3)
    regret = grade(env, lambda s: np.where(env.action_masks(), q[s], -np.inf).argmax()).regret
    assert (regret, env.s) == (pytest.approx(0, abs=1e-5), left_in)


@pytest.mark.parametrize("env", [gym.make(TAXI), make("classic", observation="image")])
def test_a_function_may_read_the_state_and_the_env_is_left_as_it_was(env):
    policy, fields = planners.solve(env, 0.9).policy, dict(vars(env.unwrapped))
    assert grade(env, lambda seen: policy[env.unwrapped.s], 0.9).regret == pytest.approx(
        0, abs=1e-6
    )
    assert getattr(env.unwrapped, "s", None) is None
    assert all(vars(env.unwrapped)[name] is value for name, value in fields.items())
    env.reset(seed=0)
    state = env.unwrapped.s
    with pytest.raises(ZeroDivisionError):
        grade(env, lambda seen: 1 / 0, 0.9)
    assert env.unwrapped.s == state


def test_a_wrapper_that_is_seldom_noisy_is_named():
    rng, env = np.random.default_rng(0), make("classic")
    flicker = wrappers.TransformObservation(env, lambda s: s * (rng.random() > 0.01), None)
    with pytest.raises(ValueError, match="TransformObservation has memory or noise"):
        grade(wrappers.FlattenObservation(flicker), lambda seen: 0)


def test_masks_are_not_read_from_an_env_that_cannot_be_put_in_a_state():
    class Doors(gym.Env):
        observation_space, action_space = gym.spaces.Discrete(2), gym.spaces.Discrete(2)
        initial_state_distrib = (0.5, 0.5)

        def __init__(self):
            self.room = 0
            self.P = {s: {a: [(1.0, s, int(a == s), True)] for a in (0, 1)} for s in (0, 1)}

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.room = self.np_random.integers(2)
            return self.room, {}

        def step(self, action):
            return *self.P[self.room][action][0][1:], False, {}

        def action_masks(self):
            return np.arange(2) == self.room

    env = Doors()
    with pytest.raises(ValueError, match=r"action_masks.*with_model"):
        grade(env, lambda seen: env.action_masks().argmax())
    assert grade(planners.with_model(env), lambda seen: env.action_masks().argmax()).regret == 0


def test_a_function_plays_and_is_graded_on_levels_whose_states_share_observations():
    levels = ["S.G\n###", "###\nS.G", "G.S\n###"]
    env = gym.make("BellmanGridLevels-v0", world=levels, view=3, slip=0, living_reward=0)
    for agent in ({"policy": lambda view: 2}, {"q": lambda view: [0, 0, 1, 0]}):
        assert grade(env, **agent).by_level == pytest.approx([0, 0, 0.9], abs=1e-6)
        ends = {
            (e.states[0], e.terminated) for e in planners.rollout(env, episodes=20, seed=0, **agent)
        }
        assert ends == {(0, True), (9, True), (14, False)}
    with pytest.raises(ValueError, match="no observation of their own"):
        planners.audit(env)


def test_a_batched_function_may_not_read_the_masks_of_one_state():
    env = planners.as_env(planners.load_model("robot"))
    env.reset(seed=0)
    with pytest.raises(ValueError, match="leave out batched=True"):
        planners.grade(env, q=lambda seen: [env.action_masks()] * len(seen), batched=True)
    assert env.action_masks().any()
