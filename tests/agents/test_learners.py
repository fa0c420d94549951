"""The tabular learners."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers
from helpers import make

import planners
from planners import grade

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
