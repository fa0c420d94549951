"""Stored transitions with planted mistakes, and envs whose step disagrees with P."""

from functools import cache

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers
from helpers import CLIFF, TAXI, make
from hypothesis import given, settings
from hypothesis import strategies as st
from played import collect

import planners
from planners import audit

ENVS = {
    "classic": lambda: make("classic", max_episode_steps=12),
    "anywhere": lambda: make("classic", start="random", reward_on="exit", max_episode_steps=6),
    "free": lambda: gym.make("FrozenLake-v1", desc=["SFF", "FFG", "HFF"], max_episode_steps=7),
    "probe": lambda: gym.make("BellmanGridProbe-v0"),
    "cliff": lambda: make("..S.G/.....", slip=0, living_reward=-1, max_episode_steps=9),
}


@cache
def played(name):
    return ENVS[name](), collect(ENVS[name]())


def with_empty_steps(s, a, r, s2, ended, cut, after):
    at = np.flatnonzero(ended | cut)
    extra = s2[at], a[at], 0, after[at], False
    return [
        np.insert(*pair[:1], at + 1, pair[1])
        for pair in zip((s, a, r, s2, ended), extra, strict=True)
    ]


def with_first_observations(s, a, r, s2, ended, cut, after):
    begins = np.r_[True, (ended | cut)[:-1]]
    return s[begins][begins.cumsum() - 1], a, r, s2, ended


PLANTED = [
    (None, lambda s, a, r, s2, ended, cut, after: (s, a, r, s2, ended)),
    (None, lambda s, a, r, s2, ended, cut, after: (s, a, r, np.where(ended, after, s2), ended)),
    (
        "truncation-as-termination",
        lambda s, a, r, s2, ended, cut, after: (s, a, r, s2, ended | cut),
    ),
    (
        "truncation-as-termination",
        lambda s, a, r, s2, ended, cut, after: (s, a, r, after, ended | cut),
    ),
    ("bootstrap-from-reset", lambda s, a, r, s2, ended, cut, after: (s, a, r, after, ended)),
    ("terminated-ignored", lambda s, a, r, s2, ended, cut, after: (s, a, r, s2, 0 * ended)),
    (
        "terminated-ignored",
        lambda s, a, r, s2, ended, cut, after: (s, a, r, np.where(ended, after, s2), 0 * ended),
    ),
    ("reset-step-stored", with_empty_steps),
    ("shifted", lambda s, a, r, s2, ended, cut, after: (s, np.roll(a, 1), r, s2, ended)),
    ("shifted", lambda s, a, r, s2, ended, cut, after: (s, a, np.roll(r, -1), s2, ended)),
    ("shifted", lambda s, a, r, s2, ended, cut, after: (s, a, r, s2, np.roll(ended, 1))),
    ("shifted", lambda s, a, r, s2, ended, cut, after: (s[1:], a[:-1], r[:-1], s2[1:], ended[:-1])),
    ("done-mask-inverted", lambda s, a, r, s2, ended, *_: (s, a, r, s2, ~ended)),
    ("actions-shifted", lambda s, a, r, s2, ended, *_: (s, a + 1, r, s2, ended)),
    ("actions-shifted", lambda s, a, r, s2, ended, *_: (s, (a - 1) % 4, r, s2, ended)),
    ("observations-aliased", lambda s, a, r, s2, ended, *_: (s2, a, r, s2, ended)),
    ("observations-aliased", lambda s, a, r, s2, ended, *_: (s, a, r, s, ended)),
    ("observations-aliased", lambda s, a, r, s2, ended, *_: (s, a, r, 0 * s2 + s2[-1], ended)),
    (
        "observations-aliased",  # two arrays, which were last written at a step that moved
        lambda s, a, r, s2, ended, *_: (0 * s + s[s != s2][0], a, r, 0 * s + s2[s != s2][0], ended),
    ),
    ("observation-not-advanced", lambda s, a, r, s2, ended, *_: (0 * s + s[0], a, r, s2, ended)),
    ("observation-not-advanced", with_first_observations),
    (
        "reset-observation-dropped",
        lambda s, a, r, s2, ended, *_: (np.r_[s[0], s2[:-1]], a, r, s2, ended),
    ),
]


@pytest.mark.parametrize("name", ENVS)
@pytest.mark.parametrize(("mistake", "plant"), PLANTED)
def test_each_planted_mistake_is_named(name, mistake, plant):
    env, columns = played(name)
    found = audit(env, *plant(*columns))
    assert (found.ok, found.mistake) == (mistake is None, mistake), found


@pytest.mark.parametrize("name", ["probe", "classic"])
@pytest.mark.parametrize("kind", ["ordinary", "terminated", "truncated"])
def test_impossible_transitions_are_placed(name, kind):
    env, (s, a, r, s2, ended, cut, _) = played(name)
    where = {"ordinary": ~(ended | cut), "terminated": ended, "truncated": cut & ~ended}[kind]
    found = audit(env, s, a, r + 0.123 * where, s2, ended, truncated=cut)
    assert (found.mistake, found.wrong_at) == (None, (kind,)), found
    assert audit(env, s, a, r, s2, ended | cut).wrong_at == ("truncated",)


@pytest.mark.parametrize("flags", ["terminated", "done"])
@pytest.mark.parametrize(
    ("alter", "mistake", "words"),
    [
        (lambda r: r / 100, "reward-scaled", "by a factor of 0.01"),
        (np.negative, "reward-scaled", "by a factor of -1"),
        (lambda r: r.clip(-1, 1), "reward-clipped", "to [-1, 1]"),
        (lambda r: r.clip(-2, 2), "reward-clipped", "to [-2, 2]"),
        (np.sign, "reward-clipped", "to their sign"),
        (lambda r: r.astype(int), "reward-rounded", "integers"),
        (np.round, "reward-rounded", "integers"),
    ],
)
def test_altered_rewards_are_named_alone_or_with_a_second_mistake(alter, mistake, words, flags):
    env, (s, a, r, s2, ended, cut, _) = played("probe")
    found = audit(env, s, a, alter(r), s2, ended | cut if flags == "done" else ended)
    assert (found.mistake, words in found.verdict) == (mistake, True), found
    assert found.also == (("truncation-as-termination",) if flags == "done" else ())


def test_rewards_must_be_right_to_a_millionth():
    env, (s, a, r, s2, ended, *_) = played("probe")
    assert audit(env, s, a, r * (1 + 3e-7), s2, ended).ok
    assert audit(env, s, a, r * (1 + 3e-6), s2, ended).mistake == "reward-scaled"
    assert not audit(env, s, a, np.r_[r[0] * 1.005, r[1:]], s2, ended).ok
    assert audit(env, s, a, r / 100, s2, ended, reward_scale=0.01).ok
    assert not audit(env, s, a, r, s2, ended, reward_scale=0.01).ok


def test_mistakes_that_the_data_cannot_tell_apart_are_both_given():
    env, (s, a, r, s2, ended, *_) = played("free")
    found = audit(env, s, a, r / 2, s2, ended)
    assert (found.mistake, found.alike) == ("reward-scaled", ("reward-clipped",))


def n_step_returns(columns, n_steps, stops):
    s, a, r, s2, ended, *_ = columns
    for first in range(len(s) - n_steps):
        span = range(first, first + n_steps)
        last = next((step for step in span if stops[step]), span[-1])
        total = r[first : last + 1] @ 0.9 ** np.arange(last + 1 - first)
        yield s[first], a[first], np.float32(total), s2[last], ended[last]


@pytest.mark.parametrize("n_steps", [2, 5])
@pytest.mark.parametrize("name", ["classic", "probe"])
def test_n_step_returns_must_stop_where_the_episode_does(name, n_steps):
    env, columns = played(name)
    ended, cut = columns[4:6]

    def audited(stops, **keywords):
        return audit(env, *zip(*n_step_returns(columns, n_steps, stops), strict=True), **keywords)

    assert audited(ended | cut, n_steps=n_steps, gamma=0.9).ok
    assert not audited(ended | cut, n_steps=n_steps, gamma=0.91).ok
    # On the small slippery world, a path through a time limit can also be made without one.
    for stops in (0 * ended, ended)[: 1 + (name == "probe")]:
        assert audited(stops, n_steps=n_steps, gamma=0.9).mistake == "n-step-crosses-episodes"
    undeclared = audited(ended | cut)
    assert (undeclared.mistake, "n_steps=" in str(undeclared)) == (None, True), undeclared


def test_n_step_returns_past_the_limits_are_refused(monkeypatch):
    env, columns = played("classic")
    with pytest.raises(ValueError, match="at most 100 steps"):
        audit(env, *columns[:5], n_steps=10**9)
    monkeypatch.setattr("planners.diagnosis.transitions.MOST_PATHS", 1000)
    with pytest.raises(ValueError, match="smaller env"):
        audit(env, *columns[:5], n_steps=5)


def test_observations_that_were_normalised_and_restored_are_recognised():
    env = make("classic", observation="onehot", max_episode_steps=5)
    s, a, r, s2, ended, *_ = collect(env, 300)
    mean, spread = s.mean(axis=0, dtype=float), s.std(axis=0, dtype=float) + 0.1
    restored = (((s2 - mean) / spread).astype(np.float32) * spread + mean).astype(np.float32)
    assert 0 < np.abs(restored - s2).max() < 1e-6
    assert audit(env, s, a, r, restored, ended).ok
    assert "never gives" in str(audit(env, s, a, r, s2 * 0.999, ended))


def test_continuous_actions_must_be_those_that_were_played():
    env = gym.make("BellmanGridProbeContinuous-v0")
    s, a, r, s2, ended, cut, _ = collect(env, 4000)
    box = env.action_space
    assert audit(env, s, a, r, s2, ended).ok
    assert audit(env, s, 2 * (a - box.low) / (box.high - box.low) - 1, r, s2, ended).ok
    again = np.random.default_rng(0).integers(50, size=2000)
    assert audit(env, *(column[again] for column in (s, a, r, s2, ended))).ok
    assert audit(env, s, a, r, s2, ended | cut).mistake == "truncation-as-termination"
    assert audit(env, s, np.roll(a, 1, axis=0), r, s2, ended).mistake == "shifted"
    assert not audit(env, s, a * [-1, 1], r, s2, ended).ok
    with pytest.raises(ValueError, match="give 2 floats"):
        audit(env, s, a[:, 0], r, s2, ended)


def test_the_verdict_counts_and_shows_one():
    env = make("S.G", slip=0)
    found = audit(env, [0, 1, 0], [2, 2, 2], [-0.1, 1, -0.1], [1, 2, 1], [False, False, False])
    assert "1 of 3 transitions" in found.verdict
    assert "transition [1], from state 1 (row 0, column 1), action 2" in str(found)
    assert [row[2:] for row in found.table[1:]] == [("1", "False"), ("1", "True")]


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.sampled_from(list(ENVS)), st.integers(0, 999), st.integers(1, 1500))
def test_sound_data_are_not_accused_in_any_order_or_type(name, seed, size):
    env, columns = played(name)
    sample = np.random.default_rng(seed).integers(1500, size=size)
    assert audit(env, *(column[sample].astype(np.float32) for column in columns[:5])).ok


def as_dict(env):
    space = gym.spaces.Dict(row=gym.spaces.Discrete(3), col=gym.spaces.Discrete(4))
    return wrappers.TransformObservation(env, lambda s: {"row": s // 4, "col": s % 4}, space)


def as_tuple(env):
    space = gym.spaces.Tuple([gym.spaces.Discrete(4), gym.spaces.Discrete(3)])
    return wrappers.TransformObservation(env, lambda s: (s % 4, s // 4), space)


@pytest.mark.parametrize(
    "env",
    [
        *(make("classic", observation=kind) for kind in ("position", "onehot", "image")),
        *(wrap(make("classic")) for wrap in (wrappers.FlattenObservation, as_dict, as_tuple)),
        gym.make(TAXI),
        gym.make(CLIFF),
        planners.as_env(planners.load_model("student")),
    ],
)
def test_every_kind_of_observation(env):
    s, a, r, s2, ended, *_ = collect(env, 200)
    assert audit(env, s, a, r, s2, ended).ok
    assert audit(env, s, np.roll(a, 1), r, s2, ended).mistake == "shifted"
    assert audit(env, steps=200).ok
    if s.dtype != object:
        for kind in (np.float64, np.float16):
            assert audit(env, *(column.astype(kind) for column in (s, a, r, s2, ended))).ok


def pool(observation):
    keywords = {"world": "scatter:7", "levels": 5, "max_episode_steps": 10}
    return gym.make("BellmanGridLevels-v0", observation=observation, **keywords)


@pytest.mark.parametrize("observation", ["index", "image"])
def test_a_pool_of_levels_is_audited_as_one_model(observation):
    env = pool(observation)
    s, a, r, s2, ended, cut, after = collect(env, 300)
    assert audit(env, s, a, r, s2, ended).ok
    assert audit(env, s, a, r, s2, ended | cut).mistake == "truncation-as-termination"
    assert audit(env, s, a, r, after, ended).mistake == "bootstrap-from-reset"
    assert audit(env, steps=300).ok


def test_a_pool_under_the_local_view_is_refused():
    with pytest.raises(ValueError, match="no observation of their own"):
        audit(pool("view"), *collect(pool("view"), 10)[:5])


def test_arrays_as_a_replay_buffer_keeps_them():
    env = make("classic", observation="image")
    s, a, r, s2, ended, *_ = (
        column.reshape(50, 2, *column.shape[1:]) for column in collect(env, 100)
    )
    assert audit(
        env, np.moveaxis(s, -1, 2), a[..., None], r, np.moveaxis(s2, -1, 2), ended * 1.0
    ).ok


@pytest.mark.parametrize("world", ["classic", "frozenlake8x8", "S" + "." * 20 + "G"])
@pytest.mark.parametrize(
    ("mode", "mistake"), [("NextStep", "reset-step-stored"), ("SameStep", "bootstrap-from-reset")]
)
def test_a_naive_loop_on_a_vector_env(world, mode, mistake):
    keywords = {"living_reward": 0} if "G" in world else {}
    envs = gym.make_vec(
        "BellmanGrid-v0", 8, world=world, autoreset_mode=mode, max_episode_steps=10, **keywords
    )
    rows, (seen, _) = [], envs.reset(seed=0)
    for actions in np.random.default_rng(0).integers(4, size=(150, 8)):
        arrival, reward, terminated, *_ = envs.step(actions)
        rows.append((seen, actions, reward, seen := arrival, terminated))
    assert audit(envs, *zip(*rows, strict=True)).mistake == mistake


@pytest.mark.parametrize("name", ENVS)
def test_what_no_known_mistake_explains_is_not_given_a_name(name):
    env, (s, a, r, s2, ended, *_) = played(name)
    padded = [np.pad(column, (0, 500)) for column in (s, a, r, s2, ended)]
    for columns, hint in [
        ((s, a, r + 0.5, s2, ended), "only the reward"),
        ((s, (a + 2) % 4, r, s2, ended), ""),
        ((s / 2 + 0.25, a, r, s2, ended), "never gives"),
        *([(padded, "not yet filled")] if name == "classic" else []),
    ]:
        found = audit(env, *columns)
        assert (found.ok, found.mistake) == (False, None), found
        assert hint in str(found)


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        (([0], [0, 0], [0.0], [0], [False]), "actions are .* shape"),
        (([0, 0], [0], [0.0], [0], [False]), "give 1 of them"),
        (([0], [0], [0.0], [0], [0.99]), "terminated holds 0.99"),
        (([], [], [], [], []), "at least one"),
        (([0], [0], [0.0]), "all five"),
    ],
)
def test_arrays_that_do_not_fit_together_are_refused(columns, words):
    with pytest.raises(ValueError, match=words):
        audit(make(), *columns)


class Coin(gym.Env):
    """P says that a toss ends the episode half of the time, and lists that outcome twice."""

    observation_space, action_space = gym.spaces.Discrete(2), gym.spaces.Discrete(1)
    initial_state_distrib = (1, 0)

    def __init__(self, heads=0.5, prize=1.0, start=0):
        self.heads, self.prize, self.start = heads, prize, start
        tosses = [(0.25, 1, 1.0, True), (0.5, 0, 0.0, False), (0.25, 1, 1.0, True)]
        self.P = {0: {0: tosses}, 1: {0: tosses}}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.start, {}

    def step(self, action):
        won = self.np_random.random() < self.heads
        return int(won), self.prize * won, won, False, {}


@pytest.mark.parametrize(
    ("env", "words"),
    [
        (Coin(), "step agrees with P"),
        (Coin(heads=0.6), "where P gives that a probability of 0.5"),
        (Coin(prize=2), "impossible by P"),
        (Coin(start=1), "reset and initial_state_distrib disagree"),
    ],
)
def test_step_is_held_against_P(env, words):
    found = audit(env, steps=3000)
    assert words in found.verdict
    assert found.ok == ("step agrees" in words)


def test_a_subclass_is_played_against_the_P_that_it_inherits():
    class Cheaper(Coin):
        def step(self, action):
            observation, reward, *rest = super().step(action)
            return observation, reward - 1, *rest

    assert "impossible by P" in audit(Cheaper(), steps=100).verdict


def test_a_reset_whose_observation_is_dropped_is_not_blamed_on_bootstrapping():
    env, buffer = make("classic", moves=9, max_episode_steps=9), []
    env.action_space.seed(0)
    seen, _ = env.reset(seed=0)
    for _ in range(1500):
        arrival, reward, terminated, truncated, _ = env.step(action := env.action_space.sample())
        buffer.append((seen, action, reward, seen := arrival, terminated))
        if terminated or truncated:
            env.reset()
    found = planners.audit(env, *zip(*buffer, strict=True))
    assert found.mistake == "reset-observation-dropped"
