"""Following a policy: rollouts, occupancy, grading and learning."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers
from helpers import TAXI, make
from numpy.testing import assert_allclose

import planners
from planners import grade

RNG = np.random.default_rng(0)
UNIFORM = np.full((12, 4), 0.25)


def within_error(samples, expected):
    return abs(np.mean(samples) - expected) < 4 * np.std(samples) / len(samples) ** 0.5 + 1e-9


@pytest.mark.parametrize("reward_on", ["entry", "exit"])
def test_mean_returns_match_the_values(reward_on):
    env = make(reward_on=reward_on)
    solution = planners.solve(env)
    episodes = planners.rollout(env, solution.policy, episodes=4000, seed=0)
    assert within_error(
        [planners.discounted_return(e.rewards, 0.9) for e in episodes], solution.start_value
    )
    assert all(len(e.states) == len(e.observations) == len(e.actions) + 1 for e in episodes)
    assert episodes[:5] == planners.rollout(env, solution.policy, episodes=5, seed=0)


def test_discounted_return():
    assert planners.discounted_return([1, 2, 4], 0.5) == 3
    assert planners.discounted_return([7, 2], 0) == 7


@pytest.mark.parametrize("reward_on", ["entry", "exit"])
def test_grade_agrees_with_sampling(reward_on):
    env = make("classic", reward_on=reward_on, gamma=0.95, max_episode_steps=25)
    report, episodes = grade(env, probs=UNIFORM), planners.rollout(env, UNIFORM, 4000, seed=1)
    for field, sample in {
        "expected_return": lambda e: planners.discounted_return(e.rewards, 0.95),
        "undiscounted_return": lambda e: sum(e.rewards),
        "p_goal": lambda e: e.terminated and e.states[-1] == 3,
        "p_pit": lambda e: e.terminated and e.states[-1] == 7,
        "p_timeout": lambda e: not e.terminated,
        "mean_steps": lambda e: len(e.actions),
    }.items():
        assert within_error([sample(e) for e in episodes], getattr(report, field)), field
    assert report.losses.sum() == pytest.approx(report.regret)
    assert_allclose(report.visits, planners.occupancy(env, UNIFORM, horizon=25))
    assert "gamma 0.95" in str(report)
    assert f"state {report.worst_states()[0][0]} (row" in str(report)


def test_grade_is_the_same_when_memory_is_short(monkeypatch):
    env = make("classic")
    whole = grade(env, probs=UNIFORM)
    monkeypatch.setitem(grade.__globals__, "KEPT_NUMBERS", 1)
    assert_allclose(grade(env, probs=UNIFORM).losses, whole.losses)


def test_grade_without_a_time_limit():
    env = make("classic", max_episode_steps=-1)
    endless, long = grade(env, probs=UNIFORM), grade(env, probs=UNIFORM, horizon=5000)
    for field in ("regret", "p_goal", "p_pit", "mean_steps", "losses"):
        assert_allclose(getattr(endless, field), getattr(long, field), atol=1e-5)
    stuck = grade(env, np.zeros(12, int))
    assert (stuck.regret, stuck.p_timeout) == (np.inf, 1)


def test_a_discounted_agent_that_lingers_still_gets_a_grade():
    env = make("S" + "." * 14 + "G", slip={"back": 0.1}, max_episode_steps=-1)
    assert grade(env, np.zeros(16, int)).expected_return == pytest.approx(-1)


def test_grade_takes_masks_dicts_and_a_rule_for_each_step():
    env = make("S./.G", max_episode_steps=4)
    best = planners.solve(env, horizon=4)
    for agent in (
        {"policy": best.policy},
        {"probs": best.optimal_actions},
        {"q": dict(enumerate(best.q))},
    ):
        assert grade(env, **agent).regret == pytest.approx(0, abs=1e-9)


def test_grade_on_gymnasiums_envs():
    lake = gym.make("FrozenLake8x8-v1")
    report = grade(lake, planners.solve(lake, 0.99).policy)
    assert (report.expected_return, report.optimal_return) == pytest.approx(
        (0.863, 0.913220), abs=5e-4
    )
    assert (report.gamma, report.p_goal) == (1, None)
    assert grade(lake, planners.solve(lake, 1, horizon=200).policy).regret == pytest.approx(
        0, abs=1e-9
    )
    taxi = gym.make(TAXI)
    assert grade(taxi, q=planners.solve(taxi, 1).q).expected_return == pytest.approx(7.93)


def one_hot_envs():
    keywords = {"world": "classic", "num_envs": 2}
    flat = [wrappers.FlattenObservation]
    return [
        make("classic", observation="onehot"),
        wrappers.FlattenObservation(make("classic")),
        gym.make_vec("BellmanGridOneHot-v0", **keywords),
        gym.make_vec("BellmanGrid-v0", vectorization_mode="sync", wrappers=flat, **keywords),
        wrappers.vector.FlattenObservation(gym.make_vec("BellmanGrid-v0", **keywords)),
    ]


@pytest.mark.parametrize("env", one_hot_envs())
def test_a_function_sees_what_the_agent_was_trained_on(env):
    q = planners.solve(make("classic")).q
    assert grade(env, q=lambda seen: seen @ q).regret == pytest.approx(0, abs=1e-9)
    assert grade(env, lambda seen: np.argmax(seen @ q)).regret == pytest.approx(0, abs=1e-9)
    report = grade(env, probs=lambda seen: seen @ UNIFORM)
    assert (report.regret, report.horizon) == (grade(make("classic"), probs=UNIFORM).regret, 100)


class Smoothed(gym.ObservationWrapper):
    total = 0.0

    def observation(self, seen):
        self.total = (self.total + seen) / 2
        return self.total


@pytest.mark.parametrize(
    "wrap",
    [
        wrappers.NormalizeObservation,
        lambda env: wrappers.FrameStackObservation(env, 2),
        lambda env: wrappers.TransformReward(env, abs),
        Smoothed,
    ],
)
def test_grade_refuses_wrappers_by_name(wrap):
    env = wrap(make(observation="position"))
    with pytest.raises(ValueError, match=type(env).__name__):
        grade(env, lambda seen: 0)
    assert getattr(env, "total", 0) == 0


@pytest.mark.parametrize(
    ("agent", "words"),
    [
        ({"policy": UNIFORM}, "as probs= .* as q="),
        ({"probs": UNIFORM * 3}, "sum of 1"),
        ({"q": UNIFORM * np.nan}, "nan"),
        ({"q": UNIFORM.T}, "shape"),
        ({"policy": [4] * 12}, "action 4"),
        ({"policy": [1.5] * 12}, "action 1.5"),
        (
            {"policy": lambda seen: int(RNG.random() < 0.01)},
            "samples.*probs=",
        ),
        ({"policy": lambda seen: (1, None)}, "one action"),
        ({"q": lambda seen: [0, *RNG.random(3)]}, "samples"),
        ({}, "pass one of"),
        ({"q": UNIFORM, "probs": UNIFORM}, "pass one of"),
    ],
)
def test_grade_refuses_an_agent_that_it_would_misread(agent, words):
    with pytest.raises(ValueError, match=words):
        grade(make("classic"), **agent)


def test_a_goal_beyond_the_time_limit_is_pointed_out():
    with pytest.warns(UserWarning, match="150 steps.*max_episode_steps="):
        report = grade(make("S" + "." * 149 + "G"), np.zeros(151, int))
    assert "max_episode_steps=" in str(report)


def test_occupancy_in_closed_form():
    env = make("S.G", slip={"stay": 0.5})
    assert_allclose(planners.occupancy(env, [2, 2, 2]), [2, 2, 0])
    assert_allclose(planners.occupancy(env, [2, 3, 2]), [2, np.inf, 0])
    assert_allclose(planners.occupancy(env, [0, 0, 0], gamma=0.9), [10, 0, 0])
    assert_allclose(planners.occupancy(env, [2, 2, 2], horizon=2), [1.5, 0.5, 0])


LEARNERS = [planners.q_learning, planners.sarsa, planners.learn_model]


@pytest.mark.parametrize("world", ["intro", "classic"])
@pytest.mark.parametrize("learner", LEARNERS)
def test_default_settings_learn(learner, world):
    env = make(world)
    assert (
        np.median([grade(env, learner(env, seed=seed).policy).regret for seed in range(10)]) < 0.02
    )


def test_q_learning_takes_the_edge_and_sarsa_keeps_away():
    env = make("cliff")
    bold, wary = (planners.rollout(env, f(env, seed=0).policy)[0] for f in LEARNERS[:2])
    assert bold.states == [36, *range(24, 36), 47]
    assert wary.terminated
    assert not set(wary.states) & set(range(26, 34))


class Treadmill(gym.Env):
    """Pays 1 for ever, and has no model to peek at."""

    observation_space = gym.spaces.Tuple([gym.spaces.Discrete(2, start=5)] * 2)
    action_space = gym.spaces.Discrete(1, start=3)

    def reset(self, *, seed=None, options=None):
        return (5, 6), {}

    def step(self, action):
        assert action == 3
        return (5, 6), 1.0, False, False, {}


@pytest.mark.parametrize("learner", LEARNERS)
def test_learners_look_past_a_time_limit(learner):
    learned = learner(wrappers.TimeLimit(Treadmill(), 2), steps=5000, gamma=0.5, seed=0)
    assert learned.q[1, 0] == pytest.approx(2, abs=1e-3)
    assert (learned.history[-1].steps, set(learned.returns)) == (5000, {2})


@pytest.mark.parametrize("learner", LEARNERS)
def test_learners_are_seeded_and_need_discrete_observations(learner):
    first, again, other = (learner(make(), 500, seed=seed).q for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    with pytest.raises(ValueError, match="observation='index'"):
        learner(make(observation="image"))
