"""`audit` on rollouts, whose advantages are made here by their definition or by a faulty loop."""

from functools import cache
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
from helpers import make
from hypothesis import given, settings
from hypothesis import strategies as st
from played import collect

from planners import audit

GAMMA, LAMBDA, ENVS = 0.9, 0.8, 4
WORLDS = {
    "probe": lambda: gym.make("BellmanGridProbe-v0"),
    "slippery": lambda: make("classic", start="random", max_episode_steps=5),
}


@cache
def rollout(world, steps=40, seed=0):
    env = WORLDS[world]()
    envs = [collect(env, steps, seed * ENVS + index) for index in range(ENVS)]
    s, a, r, s2, ended, cut, after = (np.stack(column, 1) for column in zip(*envs, strict=True))
    critic = np.random.default_rng(seed).normal(size=env.observation_space.n).astype(np.float32)
    columns = {"s": s, "a": a, "r": r, "s2": s2, "ended": ended, "cut": cut, "after": after}
    return SimpleNamespace(env=env, V=critic, done=ended | cut, **columns)


def by_definition(x, lam):
    """The weighted mean of the n-step returns, minus the value. It shares no code with `audit`."""
    found = np.zeros(x.r.shape)
    for first, env in np.ndindex(x.r.shape):
        rewards = 0.0
        for n, step in enumerate(range(first, len(x.r)), 1):
            rewards += GAMMA ** (n - 1) * x.r[step, env]
            total = rewards + GAMMA**n * x.V[x.s2[step, env]] * (not x.ended[step, env])
            is_last = x.done[step, env] or step == len(x.r) - 1
            found[first, env] += lam ** (n - 1) * (1 if is_last else 1 - lam) * total
            if is_last:
                break
    return found - x.V[x.s]


def by_loop(x, later=None, mask=None, trace=None, gamma=GAMMA, decay=GAMMA * LAMBDA, flat=None):
    """The usual loop, in which any part can be replaced by a wrong one."""
    later = x.V[x.s2] if later is None else later
    deltas = x.r + gamma * later * ~(x.ended if mask is None else mask) - x.V[x.s]
    carries = ~(x.done if trace is None else trace)
    if flat:
        deltas, carries = deltas.ravel(flat), carries.ravel(flat)
    found, last = np.zeros_like(deltas), 0.0
    for step in reversed(range(len(deltas))):
        found[step] = last = deltas[step] + decay * carries[step] * last
    return found.reshape(x.r.shape, order=flat or "C")


def audited(x, advantages, **changes):
    stored = {"rewards": x.r, "next_observations": x.s2, "terminated": x.ended, "truncated": x.cut}
    critic = {"values": x.V, "advantages": np.float32(advantages), "gae_lambda": LAMBDA}
    return audit(x.env, x.s, x.a, gamma=GAMMA, **stored | critic | changes)


def standardised(advantages):
    return (advantages - advantages.mean()) / (advantages.std(ddof=1) + 1e-8)


def late(flags):
    return np.vstack([flags[:1] & False, flags[:-1]])


@settings(max_examples=12, deadline=None, derandomize=True)
@given(
    st.sampled_from(list(WORLDS)),
    st.integers(1, 30),
    st.integers(0, 99),
    st.sampled_from([0, 0.5, 0.95, 1]),
)
def test_right_advantages_pass_in_every_form(world, steps, seed, lam):
    x = rollout(world, steps, seed)
    right = by_definition(x, lam)
    folded = np.float32(x.r + GAMMA * x.V[x.s2] * (x.cut & ~x.ended))
    for changes in [
        {},
        {"returns": np.float32(right + x.V[x.s])},
        {"values": lambda state: x.V[state]},
        {"values": lambda states: x.V[states], "batched": True},
        {"next_observations": x.after},
        {"rewards": folded},
        {"rewards": folded, "next_observations": x.after, "terminated": x.done},
        {"rewards": folded, "next_observations": x.after, "terminated": x.done, "truncated": None},
    ]:
        found = audited(x, right, gae_lambda=lam, **changes)
        assert found.ok, (changes, found)
    assert audited(x, standardised(right), gae_lambda=lam).ok


MISTAKEN = [
    ("truncation-as-termination", lambda x: by_loop(x, mask=x.done)),
    ("bootstrap-from-reset", lambda x: by_loop(x, later=x.V[x.after])),
    ("terminated-ignored", lambda x: by_loop(x, mask=x.done & False)),
    ("done-mask-inverted", lambda x: by_loop(x, later=x.V[x.after], mask=~x.done, trace=~x.done)),
    ("done-mask-shifted", lambda x: by_loop(x, mask=late(x.ended), trace=late(x.done))),
    ("done-mask-shifted", lambda x: by_loop(x, x.V[x.after], late(x.done), late(x.done))),
    ("done-mask-shifted", lambda x: by_loop(x, trace=late(x.done))),
    ("trace-crosses-episodes", lambda x: by_loop(x, trace=x.ended)),
    ("trace-crosses-episodes", lambda x: by_loop(x, trace=x.done & False)),
    ("trace-crosses-envs", lambda x: by_loop(x, flat="C")),
    ("trace-crosses-envs", lambda x: by_loop(x, flat="F")),
    ("trace-without-gamma", lambda x: by_loop(x, decay=LAMBDA)),
    ("rollout-end-not-bootstrapped", lambda x: by_loop(x, np.r_[x.V[x.s2[:-1]], [[0] * ENVS]])),
    ("rollout-end-wrong-state", lambda x: by_loop(x, x.V[np.r_[x.s2[:-1], x.s[-1:]]])),
    ("target-from-same-state", lambda x: by_loop(x, later=x.V[x.s])),
    ("advantage-sign-flipped", lambda x: -by_loop(x)),
]
ONLY_AS_THEY_ARE = [
    ("terminated-ignored", lambda x: by_loop(x) + GAMMA * x.V[x.s2] * x.ended),
    ("wrong-lambda", lambda x: by_loop(x, decay=GAMMA)),
    ("wrong-gamma", lambda x: by_loop(x, gamma=0.99, decay=0.99 * LAMBDA)),
    ("baseline-not-subtracted", lambda x: by_loop(x) + x.V[x.s]),
]


@pytest.mark.parametrize("world", WORLDS)
@pytest.mark.parametrize(("mistake", "compute"), MISTAKEN + ONLY_AS_THEY_ARE)
def test_each_mistake_is_named(world, mistake, compute):
    x = rollout(world)
    found = audited(x, compute(x))
    assert (found.ok, found.mistake, found.also) == (False, mistake, ()), found


@pytest.mark.parametrize(("mistake", "compute"), MISTAKEN)
def test_mistakes_are_named_in_standardised_advantages(mistake, compute):
    x = rollout("probe")
    assert audited(x, standardised(compute(x))).mistake == mistake


@pytest.mark.parametrize("form", [np.asarray, standardised])
def test_returns_must_be_the_unstandardised_advantages_plus_the_values(form):
    x = rollout("probe")
    right, values = by_loop(x), x.V[x.s]
    assert audited(x, form(right), returns=right + values).ok
    for returns, mistake in [
        (form(right), "advantages-as-returns"),
        (standardised(right) + values, "returns-from-standardised-advantages"),
        (right + values + 0.01, None),
    ]:
        found = audited(x, form(right), returns=returns)
        assert (found.ok, found.mistake) == (False, mistake), found


def test_two_mistakes_are_named_in_a_rollout_that_lacks_the_final_observations():
    x = rollout("slippery")
    found = audited(x, by_loop(x, mask=x.done, decay=LAMBDA), next_observations=x.after)
    assert found.mistake == "trace-without-gamma"
    assert found.also == ("truncation-as-termination",)


def test_the_verdict_says_where_the_errors_arise_and_gives_the_right_numbers():
    x = rollout("probe")
    wrong, right = by_loop(x, mask=x.done), by_definition(x, LAMBDA)
    found, cuts = audited(x, wrong), np.count_nonzero(x.cut)
    assert f"{np.count_nonzero(abs(wrong - right) > 1e-4)} of 160 advantages" in found.verdict
    assert f"arise at {cuts} of the {cuts} steps that are truncated." in str(found)
    step, env = np.argwhere(x.cut)[-1]
    index, _, kind, *numbers = found.table[-1]
    assert (index, kind) == (f"[{step}, {env}]", "truncated")
    assert list(map(float, numbers)) == pytest.approx([wrong[step, env], right[step, env]], 1e-5)


def test_what_no_mistake_explains_fails_without_a_name():
    x = rollout("probe")
    right = by_loop(x)
    nudged = right + 1e-3 * (np.arange(right.size) == 77).reshape(right.shape)
    for found in (
        audited(x, nudged),
        audited(x, right * np.nan),
        audited(x, right, values=x.V * 1.1),
        audited(x, right, rewards=x.r + x.V[x.s2] * x.cut),
    ):
        assert (found.ok, found.mistake) == (False, None), found


def test_the_verdict_says_which_mistakes_a_rollout_cannot_show():
    long, short = rollout("probe"), rollout("probe", steps=5)
    assert "same advantages" not in str(audited(long, by_loop(long)))
    found = audited(short, by_loop(short))
    assert found.ok
    assert "0 truncated" in str(found)
    assert "same advantages: truncation-as-termination" in str(found)


def test_a_reward_with_the_final_value_added_is_accepted_given_the_critic():
    x = rollout("slippery")
    columns = x.s, x.a, x.r + GAMMA * x.V[x.s2] * (x.cut & ~x.ended), x.after, x.done
    assert audit(x.env, *columns, values=x.V, gamma=GAMMA).ok
    without = audit(x.env, *columns)
    assert (without.mistake, "values=" in str(without)) == (None, True)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"gae_lambda": None}, "pass all of"),
        ({"values": None}, "pass all of"),
        ({"advantages": None, "gae_lambda": None, "values": None, "returns": 0}, "check returns"),
        ({"next_values": np.zeros((40, ENVS))}, "not both"),
        ({"values": None, "next_values": np.zeros((40, ENVS))}, "pass all of"),
        ({"gae_lambda": 95}, "from 0 to 1"),
        ({"truncated": None}, "give truncated="),
        ({"advantages": np.zeros(160)}, "advantages are .* shape"),
        ({"values": np.zeros((40, ENVS))}, "critic"),
        ({"values": np.full(16, np.nan)}, "value of every state"),
        ({"n_steps": 3}, "one step each"),
    ],
)
def test_arguments_that_do_not_fit_are_refused(changes, words):
    x = rollout("probe")
    stored = {"truncated": x.cut, "values": x.V, "advantages": by_loop(x), "gae_lambda": LAMBDA}
    with pytest.raises(ValueError, match=words):
        audit(x.env, x.s, x.a, x.r, x.s2, x.ended, **stored | changes)


# Bugs that no catalogue lists.


def stored_values(x):
    return {"values": None, "step_values": x.V[x.s], "next_values": x.V[x.s2]}


def with_deltas(x, deltas):
    """The advantages of a sound trace over these TD errors."""
    return by_loop(x, later=(deltas - x.r + x.V[x.s]) / GAMMA, mask=x.done & False)


def deltas_of(x):
    return x.r + GAMMA * x.V[x.s2] * ~x.ended - x.V[x.s]


def cuts(x):
    return x.cut & ~x.ended


UNLISTED = [
    ("truncated", "state that was left", lambda x: by_loop(x, x.V[np.where(x.cut, x.s, x.s2)])),
    ("truncated", "there equal 0.", lambda x: with_deltas(x, deltas_of(x) * ~cuts(x))),
    (
        "terminated",
        "for example 0.3, where 0",
        lambda x: with_deltas(x, deltas_of(x) + 0.27 * x.ended),
    ),
    ("terminated", "A(next row)", lambda x: by_loop(x, trace=cuts(x))),
    ("ordinary", "- 0.9 * V(next_obs)", lambda x: by_loop(x, x.V[x.s2] * np.where(x.done, 1, -1))),
]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("world", WORLDS)
@pytest.mark.parametrize(("kind", "words", "compute"), UNLISTED)
def test_a_bug_with_no_name_is_placed(world, seed, kind, words, compute):
    x = rollout(world, 80, seed)
    for changes in ({}, stored_values(x)):
        found = audited(x, compute(x), **changes)
        assert (found.ok, found.mistake, found.wrong_at) == (False, None, (kind,)), found
        assert words in str(found)
    found = audited(x, standardised(compute(x)))
    assert (found.mistake, found.wrong_at) == (None, (kind,)), found


@pytest.mark.parametrize("world", WORLDS)
def test_a_reward_with_the_wrong_value_added_is_placed(world):
    x = rollout(world)
    folded = x.r + GAMMA * x.V[x.s] * cuts(x)
    wrong = by_loop(x, x.V[np.where(x.cut, x.s, x.s2)])
    flags = (
        {"terminated": x.done} if world == "slippery" else {"terminated": x.done, "truncated": None}
    )
    found = audited(x, wrong, rewards=folded, next_observations=x.after, **flags)
    assert (found.mistake, found.wrong_at) == (None, ("truncated",)), found
    assert "equals the value of the state that was left" in str(found)
    assert "before any update" not in str(found)


def test_no_formula_is_fitted_to_one_number():
    x = rollout("probe", 80)  # which has one truncated state
    found = audited(x, by_loop(x, x.V[np.where(x.cut, x.s, x.s2)]))
    assert (found.wrong_at, "there equal" in str(found)) == (("truncated",), False), found


def test_wrong_returns_are_described():
    x = rollout("probe")
    assert "returns there equal V(obs)." in str(audited(x, by_loop(x), returns=x.V[x.s]))
    found = audited(x, by_loop(x), returns=by_loop(x, mask=x.done) + x.V[x.s])
    assert (found.mistake, found.wrong_at) == ("truncation-as-termination", ("truncated",))


def test_the_stored_values_of_a_recurrent_critic_differ_at_every_step():
    x = rollout("probe")
    values, final = np.random.default_rng(1).normal(size=(2, *x.r.shape))
    later = np.where(x.done, final, np.vstack([values[1:], final[:1]]))
    right = with_deltas(x, x.r + GAMMA * later * ~x.ended - values)
    critic = {"values": None, "step_values": values, "next_values": later}
    assert audited(x, right, returns=right + values, **critic).ok
    folded = {"rewards": x.r + GAMMA * later * cuts(x), "terminated": x.done, "truncated": None}
    assert audited(x, right, next_observations=x.after, **critic, **folded).ok
    wrong = with_deltas(x, x.r + GAMMA * later * ~x.done - values)
    assert audited(x, wrong, **critic).mistake == "truncation-as-termination"


# TD targets.


EVERY_KIND = ("ordinary", "terminated", "truncated")
TARGETS = [
    (None, (), lambda x: x.r + GAMMA * x.V[x.s2] * ~x.ended),
    ("truncation-as-termination", ("truncated",), lambda x: x.r + GAMMA * x.V[x.s2] * ~x.done),
    ("terminated-ignored", ("terminated",), lambda x: x.r + GAMMA * x.V[x.s2]),
    ("wrong-gamma", ("ordinary", "truncated"), lambda x: x.r + 0.99 * x.V[x.s2] * ~x.ended),
    ("done-mask-inverted", EVERY_KIND, lambda x: x.r + GAMMA * x.V[x.s2] * x.ended),
    (None, ("ordinary", "truncated"), lambda x: x.r),
    (None, ("terminated",), lambda x: (x.r + GAMMA * x.V[x.s2]) * ~x.ended),
    (None, ("truncated",), lambda x: x.r + np.where(x.cut, 1, GAMMA) * x.V[x.s2] * ~x.ended),
    (None, EVERY_KIND, lambda x: GAMMA * (x.r + x.V[x.s2] * ~x.ended)),
    (None, ("terminated",), lambda x: np.where(x.ended, np.inf, x.r + GAMMA * x.V[x.s2])),
]


@pytest.mark.parametrize("world", WORLDS)
@pytest.mark.parametrize(("mistake", "kinds", "compute"), TARGETS)
def test_td_targets_in_any_order(world, mistake, kinds, compute):
    x = rollout(world, 80)
    order = np.random.default_rng(0).permutation(x.r.size)
    *columns, cut, later, targets = (
        column.ravel()[order]
        for column in (x.s, x.a, x.r, x.s2, x.ended, x.cut, x.V[x.s2], compute(x))
    )
    for critic in ({"values": x.V}, {"next_values": later}):
        found = audit(x.env, *columns, truncated=cut, returns=targets, gamma=GAMMA, **critic)
        assert (found.ok, found.mistake, found.wrong_at) == (not kinds, mistake, kinds), found


def test_a_double_dqn_that_chooses_its_action_at_obs_is_placed_with_no_name():
    x = rollout("probe")
    online, target = np.random.default_rng(0).normal(size=(2, 16, 4))
    targets = x.r + GAMMA * target[x.s2, online[x.s].argmax(-1)] * ~x.ended
    right = target[x.s2, online[x.s2].argmax(-1)]
    found = audit(x.env, x.s, x.a, x.r, x.s2, x.ended, next_values=right, returns=targets)
    assert (found.ok, found.mistake, found.wrong_at[0]) == (False, None, "ordinary"), found


@pytest.mark.parametrize(("world", "kinds"), [("probe", ("truncated",)), ("slippery", ())])
def test_without_truncated_only_the_model_can_place_an_error(world, kinds):
    x = rollout(world)
    targets = x.r + GAMMA * x.V[np.where(x.cut, x.s, x.s2)] * ~x.ended
    found = audit(x.env, x.s, x.a, x.r, x.s2, x.ended, values=x.V, returns=targets, gamma=GAMMA)
    assert (found.ok, found.mistake, found.wrong_at) == (False, None, kinds)
    assert ("pass truncated=" in str(found)) == (not kinds)


def test_an_n_step_target_is_discounted_once_for_each_of_its_steps():
    x, rows = rollout("probe"), []
    for first in range(len(x.r) - 3):
        last = next(
            step for step in range(first, first + 3) if x.done[step, 0] or step == first + 2
        )
        total = x.r[first : last + 1, 0] @ GAMMA ** np.arange(last + 1 - first)
        ends = (column[last, 0] for column in (x.s2, x.ended, x.cut))
        rows.append((x.s[first, 0], x.a[first, 0], total, *ends, last + 1 - first))
    *columns, cut, lengths = map(np.array, zip(*rows, strict=True))

    def judged(discounts):
        targets = columns[2] + discounts * x.V[columns[3]] * ~columns[4]
        return audit(x.env, *columns, truncated=cut, values=x.V, returns=targets, n_steps=3)

    assert judged(GAMMA**lengths).ok
    assert judged(GAMMA**3).wrong_at == ("truncated",)
    assert "equal reward + 0.9 * V(next_obs)" in str(judged(GAMMA))


def test_a_mistake_that_would_fail_is_not_said_to_give_the_same_targets():
    x = rollout("probe")
    stored = {"truncated": x.cut, "next_values": x.V[x.s2], "gamma": GAMMA}

    def audited_with(later):
        returns = x.r + GAMMA * later * ~x.ended
        return audit(x.env, x.s, x.a, x.r, x.s2, x.ended, returns=returns, **stored)

    assert not audited_with(x.V[x.s]).ok
    assert "target-from-same-state" not in str(audited_with(x.V[x.s2]))


def test_a_reward_that_never_changes_gets_no_fitted_factor():
    x = rollout("probe", 80)
    found = audited(x, by_loop(x, trace=x.ended))
    assert found.wrong_at == ("truncated",)
    assert "* reward" not in str(found)
