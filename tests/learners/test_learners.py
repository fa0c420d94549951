"""Whole runs of the learners, against exact answers."""

import copy
import inspect
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers
from helpers import make

import planners
from planners import Learner, grade
from planners.learners import loop
from planners.learners.q_learning import QLearning
from planners.learners.registry import LEARNERS

FUNCTIONS = {name: getattr(planners, name) for name in LEARNERS}
CONTROL = [name for name, kind in LEARNERS.items() if not kind.predicts]
PREDICTION = [("monte_carlo", {}), ("td", {}), ("td", {"n": 3}), ("td", {"trace": 0.8})]
UNIFORM = np.full((9, 4), 0.25)


def agent_for(name, probs=UNIFORM):
    return {"probs": probs} if LEARNERS[name].predicts else {}


@pytest.mark.parametrize("name", LEARNERS)
def test_the_registry_describes_each_function(name):
    kind, parameters = LEARNERS[name], inspect.signature(FUNCTIONS[name]).parameters
    shared = {"env", "steps", "episodes", "gamma", "seed", "policy", "probs"}
    assert parameters.keys() - shared == {*kind.rates, *kind.options}
    assert all(parameters[key].default == option.default for key, option in kind.options.items())


@pytest.mark.parametrize("name", CONTROL)
def test_default_settings_find_a_good_policy(name):
    env, steps = make("classic"), 4000 if name in ("dyna_q", "learn_model") else 20_000
    regrets = [
        grade(env, FUNCTIONS[name](env, steps, seed=seed).policy).regret for seed in range(3)
    ]
    assert np.median(regrets) < 0.02


@pytest.mark.parametrize("name", ["q_learning", "double_q_learning", "dyna_q", "learn_model"])
def test_off_policy_learners_reach_the_optimal_q_despite_slips(name):
    env = make("S.G", living_reward=-0.1)
    learned = FUNCTIONS[name](env, 4000 if name == "dyna_q" else 15_000, seed=0, epsilon=1)
    assert learned.q[:2] == pytest.approx(planners.solve(env).q[:2], abs=0.04)


@pytest.mark.parametrize(
    ("name", "options"), [("sarsa", {}), ("sarsa", {"trace": 0.6}), ("expected_sarsa", {})]
)
def test_on_policy_learners_reach_the_q_of_the_policy_that_explores(name, options):
    env = make("S.G", living_reward=-0.1)
    learned = FUNCTIONS[name](env, 15_000, seed=0, epsilon=lambda episode: 0.6, **options)
    exploring = 0.6 / 4 + 0.4 * np.eye(4)[learned.policy]
    exact = planners.evaluate(env, probs=exploring)
    assert (learned.q * exploring).sum(axis=1) == pytest.approx(exact, abs=0.04)
    assert planners.solve(env).values[0] - exact[0] > 0.2  # so the two can be told apart


@pytest.mark.parametrize("limit", [6, 1000])
@pytest.mark.parametrize(("name", "options"), PREDICTION)
def test_prediction_reaches_the_exact_values_whatever_the_time_limit(name, options, limit):
    env, probs = make("S.G", gamma=0.8, max_episode_steps=limit), UNIFORM[:3]
    predicted = FUNCTIONS[name](env, probs=probs, steps=15_000, seed=0, **options)
    late = np.mean([values for _, values in predicted.history[10:]], axis=0)  # for less noise
    assert late == pytest.approx(planners.evaluate(env, probs=probs), abs=0.025)
    assert np.array_equal(predicted.history[-1].values, predicted.values)


@pytest.mark.parametrize("policy", [[2, 2, 0], {(0, 0): 2, (0, 1): 2}, lambda seen: 2])
def test_the_given_policy_may_have_any_form(policy):
    env = make("S.G", slip=0, living_reward=0)
    assert planners.monte_carlo(env, policy, episodes=2).values.tolist() == [0.9, 1, 0]


def test_q_learning_takes_the_edge_and_sarsa_keeps_away():
    env = make("cliff")
    bold, wary = (
        planners.rollout(env, learner(env, seed=0).policy)[0]
        for learner in (planners.q_learning, planners.sarsa)
    )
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


@pytest.mark.parametrize("name", LEARNERS)
def test_learners_look_past_a_time_limit(name):
    env, agent = wrappers.TimeLimit(Treadmill(), 5), agent_for(name, np.ones((4, 1)))
    learned = FUNCTIONS[name](env, steps=2000, gamma=0.5, seed=0, **agent)
    assert learned.values[1] == pytest.approx(2, abs=1e-3)
    assert (learned.history[-1].steps, set(learned.returns)) == (2000, {5})


def test_a_task_that_never_ends_gives_an_error_where_an_end_is_needed(monkeypatch):
    monkeypatch.setattr(loop, "LONGEST_EPISODE", 100)
    with pytest.raises(ValueError, match="has not ended after 100 steps"):
        planners.q_learning(Treadmill(), gamma=0.5, episodes=3)
    with pytest.raises(ValueError, match="no episode ended"):
        planners.monte_carlo(Treadmill(), probs=np.ones((4, 1)), steps=100, gamma=0.5)


@pytest.mark.parametrize("name", LEARNERS)
def test_learners_are_seeded_and_count_episodes(name):
    first, again, other = (
        FUNCTIONS[name](make(), episodes=7, seed=seed, **agent_for(name)) for seed in (1, 1, 2)
    )
    assert np.array_equal(first.values, again.values)
    assert not np.array_equal(first.values, other.values)
    assert [steps for steps, _ in first.history] == first.ends
    assert len(first.returns) == 7


def test_rates_follow_their_functions_of_the_episode():
    env = make("S.G", slip=0, max_episode_steps=2)
    q = np.tile([0, 0, 100, 0], (3, 1))
    learner = Learner(env, q=q, seed=0, alpha=lambda k: 0.01 / (k + 1), epsilon=lambda k: k >= 10)
    steps = [learner.step() for _ in range(60)]
    assert [step.alpha for step in steps[:5]] == [0.01, 0.01, 0.005, 0.005, 0.01 / 3]
    assert {step.action for step in steps[:20]} == {2}
    assert {step.action for step in steps[20:]} == {0, 1, 2, 3}


def test_a_number_for_epsilon_is_reached_halfway_through_the_run():
    bandit = {0: {0: [(1.0, 1, 0, True)], 1: [(1.0, 1, 1, True)]}, 1: {}}
    returns = planners.q_learning(planners.as_env(bandit), 2000, 1, seed=0, epsilon=0).returns
    assert np.mean(returns[:1000]) == pytest.approx(0.75, abs=0.04)
    assert set(returns[1000:]) == {1}


def test_learn_model_uses_every_step_of_the_run():
    coin = {0: {0: [(0.5, 1, 0, True), (0.5, 1, 1, True)]}, 1: {}}
    learned = planners.learn_model(planners.as_env(coin), 500, gamma=1, seed=0)
    assert learned.q[0, 0] == pytest.approx(np.mean(learned.returns))


def test_sarsa_chooses_afresh_after_a_time_limit():
    q = [[0, 0, 50, 0], [50, 0, 0, 0], [0] * 4]  # right at the start, and then left
    learner = Learner(make("S.G", slip=0, max_episode_steps=1), "sarsa", epsilon=0, alpha=0, q=q)
    assert [(s.action, s.next_action) for s in (learner.step(), learner.step())] == [(2, 0)] * 2


def test_sarsa_takes_the_action_that_it_learned_from():
    learner = Learner(make("cliff"), "sarsa", seed=0, epsilon=0.5)
    earlier = learner.step()
    for _ in range(90):
        before, step = learner.q, learner.step()
        assert step.action == earlier.next_action
        assert step.future == before[step.next_state, step.next_action]
        earlier = step


@pytest.mark.parametrize(
    ("name", "options"), PREDICTION + [(name, {}) for name in CONTROL] + [("sarsa", {"trace": 0.5})]
)
def test_a_copy_goes_on_as_the_original_does_by_steps_or_in_a_run(name, options):
    learner = Learner(make(), name, seed=3, **agent_for(name), **options)
    learner.run(25)
    copies = copy.deepcopy(learner), pickle.loads(pickle.dumps(learner))
    for _ in range(100):
        learner.step()
    for twin in copies:
        twin.run(100)
        assert np.array_equal(twin.values, learner.values)
        assert twin.returns == learner.returns


@pytest.mark.parametrize("name", CONTROL)
def test_learners_never_take_an_action_that_a_state_lacks(name):
    P = {
        "a": {"wait": [(1.0, "a", -2, False)], "go": [(1.0, "b", -1, False)]},
        "b": {"end": [(1.0, "b", -1, True)]},
        "unseen": {"end": [(1.0, "b", 0, True)]},
    }
    env, taken = planners.as_env(P, gamma=0.9), set()
    spied = wrappers.TransformAction(env, lambda a: taken.add((env.s, a)) or a, env.action_space)
    learned = FUNCTIONS[name](spied, 300, seed=0)
    assert taken == {(0, 0), (0, 1), (1, 2)}
    assert learned.policy.tolist() == [1, 2, 2]
    assert grade(env, q=learned.q).regret == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: planners.sarsa(make(observation="image")), "observation='index'"),
        (lambda: planners.sarsa(make(), 10, episodes=10), "not both"),
        (lambda: planners.sarsa(make(), episodes=0), "episodes is 0"),
        (lambda: planners.sarsa(make(), trace=1.5), "trace is 1.5"),
        (lambda: planners.sarsa(make(), epsilon=2), "epsilon is 2"),
        (lambda: planners.sarsa(make(), alpha=lambda k: k / 2), r"alpha\(3\) is 1.5"),
        (lambda: planners.sarsa(wrappers.TransformReward(make(), lambda r: np.nan)), "is nan"),
        (lambda: Learner(make(), "Sarsa"), "give one of monte_carlo, td, sarsa"),
        (lambda: Learner(make(), "dyna_q", trace=0.5), "no option trace.*: planning"),
        (lambda: Learner(make(), "sarsa", probs=UNIFORM), "takes no probs="),
        (lambda: Learner(make(), "td", probs=UNIFORM, n=2, trace=0.5), "only one of them"),
        (lambda: Learner(make(), q=np.zeros(9)), r"shape \(9, 4\)"),
        (lambda: Learner(make()).step(4), "action is 4"),
        (lambda: Learner(make()).run(), "steps= or episodes="),
        (
            lambda: planners.td(
                make("corners"), probs=np.full((16, 4), 0.25), alpha=1, trace=1, accumulate=True
            ),
            "diverged",
        ),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    "bad",
    [(0, 0, 1), 7, (9, 0, 1, 0), (0, -1, 1, 0), (0, 0, "1", 0), (0, 0, 1, 0.5), (0, 0, 1, 0, 2)],
)
def test_nothing_is_learned_from_a_list_with_a_bad_transition(bad):
    learner = Learner(make())
    with pytest.raises(ValueError, match="transition 1"):
        learner.feed([(1, 2, 1.0, 2, True), bad])
    assert not learner.q.any()


class Twice(QLearning):
    def learn(self, step):
        return super().learn(step) + super().learn(step)


def test_a_learner_runs_a_class_of_ones_own():
    learner = planners.Learner(make("S.G"), Twice, alpha=0.5, seed=0)
    [step] = learner.feed([(1, 2, 1.0, 2, True)])
    assert [update.new for update in step.updates] == [0.5, 0.75]
    learner.run(episodes=20)
    assert learner.policy[:2].tolist() == [2, 2]


@pytest.mark.parametrize("method", [int, planners.q_learning, None, ["sarsa"]])
def test_a_method_that_is_no_learner_is_refused(method):
    with pytest.raises(ValueError, match=r"give one of .* or a subclass"):
        planners.Learner(make(), method)
