"""The model that is worked out from an env's code is exact, or there is an error that says why."""

import bisect
import pickle
import random
import time
from collections import deque
from itertools import count

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from gymnasium.utils import EzPickle
from gymnasium.utils.env_checker import check_env
from helpers import make, optimum_of_ring, ring
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import planners
from planners import ModelError, grade, solve, with_model
from planners.adapters import search


class Once(gym.Env):
    """One step, which pays what `draw` makes of the generator."""

    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(1)

    def __init__(self, draw):
        self.draw = draw

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, self.draw(self.np_random), True, False, {}


class Corridor(gym.Env, EzPickle):
    """Action 1 goes forward, and action 0 goes back to the start. The far end pays `prize(env)`."""

    def __init__(self, prize=lambda env: 1.0, length=20):
        EzPickle.__init__(self)
        self.prize, self.length = prize, length
        self.observation_space, self.action_space = spaces.Discrete(length + 1), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = self.clock = 0
        return 0, {}

    def step(self, action):
        self.cell, self.clock = int(action) * (self.cell + 1), self.clock + 1
        end = self.cell == self.length
        return self.cell, self.prize(self) if end else 0.0, end, False, {}


@pytest.fixture(autouse=True)
def little_real_play(monkeypatch):
    monkeypatch.setattr("planners.adapters.with_model.REAL_STEPS", 50)
    monkeypatch.setattr("planners.adapters.with_model.REAL_RESETS", 10)


@pytest.mark.parametrize(
    "source",
    [
        gym.make("FrozenLake-v1"),
        make("classic", start="random", reward_on="exit"),
        planners.as_env(planners.load_model("robot"), [0.3, 0.7]),
    ],
)
def test_the_model_is_that_of_an_env_whose_p_is_known(source):
    env, known = with_model(wrappers.TransformReward(source, lambda r: 2 * r)), solve(source, 0.9)
    found = solve(env, 0.9)
    assert_allclose(found.values, 2 * known.values, atol=1e-5)
    assert_allclose(found.mdp.starts, known.mdp.starts, atol=1e-15)
    assert grade(env, found.policy, 0.9).regret == pytest.approx(0, abs=1e-5)
    assert planners.audit(env, steps=500).ok


def shuffled(rng, kind=list):
    cards = kind([0, 1, 1])
    rng.shuffle(cards)
    return cards[0] + 2 * cards[1]


def shuffled_columns(rng):
    table = np.array([[1, 2], [3, 4]])
    rng.shuffle(table, axis=1)
    return table[1, 0]


def twice(rng):
    u = rng.random()
    return (u < 0.5) + 2 * (1 - u < 0.75)


@pytest.mark.parametrize(
    ("draw", "right"),
    [
        (lambda rng: rng.integers(1, 2, endpoint=True), {1: 0.5, 2: 0.5}),
        (lambda rng: rng.integers([2, 2]).sum(), {0: 0.25, 1: 0.5, 2: 0.25}),
        (lambda rng: rng.choice([5, 6, 7], p=[0.9, 0, 0.1]), {5: 0.9, 7: 0.1}),
        (lambda rng: rng.choice(3, 2, False, [0.6, 0.2, 0.2]).sum(), {1: 0.45, 2: 0.45, 3: 0.1}),
        (shuffled, {1: 1 / 3, 2: 1 / 3, 3: 1 / 3}),
        (lambda rng: rng.binomial(2, 0.1), {0: 0.81, 1: 0.18, 2: 0.01}),
        (lambda rng: rng.random() < 1e-20, {0: 1, 1: 1e-20}),
        (lambda rng: (rng.random(2) > 0.25).all(), {0: 7 / 16, 1: 9 / 16}),
        (lambda rng: int(rng.uniform(-1.5, 2.5)), {-1: 0.125, 0: 0.5, 1: 0.25, 2: 0.125}),
        (lambda rng: bisect.bisect([0.2, 0.2, 1], rng.random()), {0: 0.2, 2: 0.8}),
        (lambda rng: (np.cumsum([0.1] * 10) > rng.random()).any(), {1: 1}),
        (lambda rng: shuffled(rng, deque), {1: 1 / 3, 2: 1 / 3, 3: 1 / 3}),
        (shuffled_columns, {3: 0.5, 4: 0.5}),
        (lambda rng: rng.choice([[1, 2], [3, 4]], axis=0)[1], {2: 0.5, 4: 0.5}),
        (lambda rng: rng.choice([[1, 2], [3, 4]], axis=1)[1], {3: 0.5, 4: 0.5}),
        (lambda rng: rng.permutation([[1, 2], [3, 4]], axis=1)[0, 0], {1: 0.5, 2: 0.5}),
        (lambda rng: rng.binomial(1100, 0.001) > 0, {0: 0.999**1100, 1: 1 - 0.999**1100}),
        (twice, {1: 0.25, 3: 0.25, 2: 0.5}),
    ],
)
def test_each_kind_of_draw_is_followed_exactly(draw, right):
    found = {reward: p for p, _, reward, _ in with_model(Once(draw)).P[0][0]}
    assert found == pytest.approx(right, rel=1e-12, abs=0)


@pytest.mark.parametrize(
    "coin",
    [
        lambda rng: rng.binomial(1, 0.5),
        lambda rng: rng.binomial([1], 0.5)[0],
        lambda rng: rng.choice(2),
        lambda rng: rng.choice([0, 1]),
        lambda rng: rng.integers(2),
        lambda rng: rng.integers(2, dtype=int),
        lambda rng: rng.permutation(2)[0],
        lambda rng: rng.uniform(np.float64(0), 1),
        lambda rng: rng.random() * np.float64(1),
        lambda rng: rng.random(1)[0],
        lambda rng: (2 * rng.random(1)).astype(int).tolist()[0],
        lambda rng: (1 * rng.random(1)).tolist()[0],
    ],
)
def test_a_scripted_draw_has_the_type_of_the_real_one(coin):
    """Two of Python's booleans add up to 2, and two of NumPy's to True."""
    env = with_model(Once(lambda rng: (coin(rng) > 0.5) + (coin(rng) > 0.5) == 1))
    is_python = type(coin(np.random.default_rng(0)) > 0.5) is bool
    assert solve(env, 1).start_value == pytest.approx(0.5 if is_python else 0.75)


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped")
def test_it_passes_check_env_and_its_spec_makes_it_again():
    env = with_model(gym.make("FrozenLake-v1"), lambda lake: lake.s, seeds=[0])
    check_env(env, skip_render_check=True)
    assert solve(gym.make(env.spec), 1).start_value == pytest.approx(14 / 17)


def test_the_grade_says_when_states_share_an_observation():
    class Coin(Once):
        action_space = spaces.Discrete(2)

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.coin = self.np_random.integers(2)
            return 0, {}

        def step(self, action):
            return 0, 1.0 if action == self.coin else -1.0, True, False, {}

    env = with_model(Coin(None), lambda env: env.coin)
    for blind in (lambda seen: 0, [0]):
        report = grade(env, blind)
        assert report.regret == 1
        assert "states share an observation, and the optimum" in str(report)
    assert "Note" not in str(grade(with_model(Corridor(length=2)), lambda seen: 1))


@settings(max_examples=5)
@given(st.integers(0, 10**6))
def test_a_random_model_comes_back_from_the_env_that_samples_it(seed):
    P = ring(seed, actions=3, costs=[0, 1])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(search, "LONG_DETOURS", [16])
        found = solve(with_model(planners.as_env(P, np.full(len(P), 1 / len(P)))), 0.9)
    assert_allclose(found.values, optimum_of_ring(P, 0.9), atol=1e-5)


@settings(max_examples=10)
@given(st.lists(st.integers(0, 9), min_size=1, max_size=6).filter(any))
def test_a_categorical_draw_has_the_probabilities_that_it_was_given(weights):
    p = np.divide(weights, sum(weights))
    env = with_model(Once(lambda rng: np.argmax(p.cumsum() > rng.random())))
    assert {r: q for q, _, r, _ in env.P[0][0]} == pytest.approx(
        {r: q for r, q in enumerate(p) if q}
    )


def until_six(rng):
    try:
        return next(throws for throws in count() if rng.integers(6) == 5)
    except Exception:
        return 0


@pytest.mark.parametrize(
    ("draw", "words"),
    [
        (lambda rng: rng.normal() > 0, "np_random.normal"),
        (lambda rng: rng.choice(3, 2, False, shuffle=False)[0], r"choice\(shuffle=False"),
        (lambda rng: rng.random(out=np.zeros(1))[0] < 0.5, r"random\(out="),
        (lambda rng: rng.random(), "uses the value"),
        (lambda rng: rng.random() < rng.random(), "uses the value"),
        (lambda rng: np.log(rng.random()) < -1, "raised TypeError.*only these draws"),
        (lambda rng: rng.integers(10**12) > 5, "too many branches"),
        (until_six, "too many branches"),
        (lambda rng: random.random() < 1e-9, "global generator"),
        (lambda rng: np.random.rand() < 1e-9, "global generator"),  # noqa: NPY002
        (lambda rng: time.perf_counter(), "one time, and paid .* another time"),
        (lambda rng: np.ones(2), "one finite number"),
    ],
)
def test_a_draw_that_cannot_be_followed_is_named(draw, words):
    with pytest.raises(ModelError, match=words):
        with_model(Once(draw))


def test_real_play_finds_a_generator_that_is_kept_out_of_sight(monkeypatch):
    monkeypatch.undo()
    hidden = random.Random(2)
    with pytest.raises(ModelError, match=r"model does not allow.*generator other than np_random"):
        with_model(Once(lambda rng: hidden.random() < 0.002))


def test_a_generator_of_the_envs_own_is_named_however_seldom_it_matters():
    env = Corridor(lambda env: env.rng.random() > 1e-9)
    env.rng = np.random.default_rng(0)
    with pytest.raises(ModelError, match=r"draws from Corridor\.rng"):
        with_model(env)
    with pytest.raises(ModelError, match=r"draws from Corridor\.action_space"):
        with_model(Corridor(lambda env: env.action_space.sample() < 2))


@pytest.mark.parametrize(
    "prize",
    [lambda env: 1 - 1e-9 * env.clock, lambda env: env.clock < 900, lambda env: env.clock != 20],
)
def test_a_far_goal_that_reads_a_hidden_clock_is_refused(prize):
    with pytest.raises(ModelError, match=r"state 19 paid .* leaves out .* state="):
        with_model(Corridor(prize))


def test_a_far_step_that_pays_nothing_is_checked_too():
    class Worn(Corridor):
        used = False

        def step(self, action):
            if (self.cell, action) == (17, 0):  # the way back works only once
                action, self.used = self.used, True
            return super().step(action)

    with pytest.raises(ModelError, match="action 0 in state 17 led to 0 one time, and led to 18"):
        with_model(Worn())


def test_a_wrappers_memory_must_be_in_the_state():
    sticky = wrappers.StickyAction(Corridor(length=2), 0.25)
    with pytest.raises(ModelError, match="leaves out"):
        with_model(sticky)
    env = with_model(sticky, lambda bare: (bare.cell, sticky.last_action))
    assert solve(env, 0.5).start_value == pytest.approx(0.5)


def test_a_state_must_determine_the_observation():
    with pytest.raises(ModelError, match="two different observations"):
        with_model(Corridor(), lambda env: env.cell // 2)


def test_truncation_is_no_part_of_the_model():
    env = with_model(wrappers.TimeLimit(Corridor(), 5))
    report = grade(env, lambda seen: 1, 0.9)
    assert (report.expected_return, report.p_timeout) == pytest.approx((0.9**19, 1))


def test_it_gives_up_at_its_limits_and_shows_its_progress(capsys, monkeypatch):
    with pytest.raises(ModelError, match=r"more than 50 states.*max_states="):
        with_model(Corridor(), lambda env: (env.cell, env.clock), max_states=50)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr(search, "QUIET_SECONDS", 0)
    with pytest.raises(ModelError, match=r"still finding states.*max_seconds="):
        with_model(Corridor(), lambda env: (env.cell, env.clock), max_seconds=0.05)
    assert "with_model: finding states, with" in capsys.readouterr().err


class Dealt(Corridor):
    """A reset draws a start from a normal distribution, and steps slip half of the time."""

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = int(self.np_random.normal() > 0)
        return self.cell, {}

    def step(self, action):
        return super().step(action * self.np_random.integers(2))


def test_seeds_fix_the_starts_but_not_the_noise():
    with pytest.raises(ModelError, match=r"reset uses np_random.normal.*seeds="):
        with_model(Dealt(length=2))
    env = with_model(Dealt(length=2), seeds=[0, 1, 4])
    assert [Dealt().reset(seed=seed)[0] for seed in (0, 1, 4)] == [1, 1, 0]
    assert_allclose(env.initial_state_distrib, [1 / 3, 2 / 3, 0])
    episodes = planners.rollout(env, [1, 1, 1], 300, seed=0)
    assert np.mean([len(e.actions) for e in episodes]) == pytest.approx(14 / 3, rel=0.15)
    assert episodes[:5] == planners.rollout(env, [1, 1, 1], 5, seed=0)


def test_a_function_sees_the_real_env_in_the_state_and_the_episode_goes_on_afterwards():
    env = with_model(Dealt(length=4), seeds=[0])

    def play(interrupt):
        env.reset(seed=3)
        steps = [env.step(action) for action in (1, 0, 1)]
        interrupt()
        return steps, env.s, env.unwrapped.clock, [env.step(1)[0] for _ in range(3)]

    def judge():
        assert grade(env, lambda seen: int(env.unwrapped.cell == seen), 0.9).regret == 0

    assert play(judge) == play(lambda: None)


def test_observation_wrappers_may_go_around_it():
    corridor = with_model(Corridor())
    env = wrappers.FlattenObservation(corridor)
    assert grade(env, lambda seen: int(seen.sum()), 0.9).regret == 0
    with pytest.raises(ModelError, match=r"TransformReward.*with_model"):
        solve(wrappers.TransformReward(corridor, abs), 0.9)


def test_a_step_that_the_model_lacks_is_an_error():
    env = with_model(Corridor(length=1))
    env.unwrapped.prize = lambda env: 2.0
    env.reset()
    with pytest.raises(ModelError, match=r"paid 2\.0, which the model does not allow"):
        env.step(1)


def test_it_is_a_gymnasium_env_that_can_be_pickled():
    env = pickle.loads(pickle.dumps(with_model(make("S.G", observation="position"))))
    with pytest.raises(gym.error.ResetNeeded):
        env.step(0)
    assert planners.rollout(env, solve(env).policy, seed=0)[0].terminated
    assert solve(env).start_value == pytest.approx(solve(make("S.G")).start_value)


@pytest.mark.parametrize(
    ("env", "keywords", "words"),
    [
        (gym.make("Pendulum-v1"), {}, "Discrete actions"),
        (gym.make_vec("FrozenLake-v1", 2), {}, "one env at a time"),
        (Corridor(), {"seeds": 0}, r"such as \[0\]"),
        (Corridor(), {"seeds": count()}, "1 to 100,000"),
        (Corridor(), {"state": "cell"}, "give a function"),
        (Corridor(), {"state": lambda env: [bytearray()]}, "hashed"),
    ],
)
def test_bad_arguments(env, keywords, words):
    with pytest.raises(ValueError, match=words):
        with_model(env, **keywords)
