"""Learners with bugs written into their own loops, and sound ones that are cut short."""

from functools import cache

import gymnasium as gym
import numpy as np
import pytest
from helpers import make
from hypothesis import given, settings
from hypothesis import strategies as st

import planners
from planners import diagnose

PROBE = gym.make("BellmanGridProbe-v0")
BEST = planners.solve(PROBE)
UNIFORM = np.full((16, 4), 0.25)
X, Y, G, K = 4, 14, 11, 12  # the two choices, the goal, and the cell on which the limit falls
LONG_EPISODE = [5, X, 1, 2, 3, 7, 6, 10, 9, 8, K]


@cache
def learn(bug=None, steps=6000, gamma=0.9, start=0.0, seed=0, alpha=0.3):
    """Q-learning. The bugs change what the target bootstraps from, or the reward."""
    rng, q = np.random.default_rng(seed), [[start] * 4 for _ in range(16)]
    state = PROBE.reset(seed=seed)[0]
    for draw, action in zip(rng.random(steps), rng.integers(4, size=steps).tolist(), strict=True):
        action = action if draw < 0.5 else q[state].index(max(q[state]))
        after, reward, terminated, truncated, _ = PROBE.step(action)
        onward = PROBE.reset()[0] if terminated or truncated else after
        best = max(q[after])
        later = {
            "truncation-as-termination": best * (not (terminated or truncated)),
            "bootstrap-from-reset": max(q[onward]) * (not terminated),
            "terminated-ignored": best,
            "endless": max(q[onward]),
            "done-mask-inverted": best * terminated,
            "target-from-same-state": max(q[state]) * (not terminated),
            "min-for-max": min(q[after]) * (not terminated),
            "mean-for-max": sum(q[after]) / 4 * (not terminated),
            "frozen": 0,
            "own value at the limit": max(q[state] if truncated else q[after]) * (not terminated),
            "tenth at the limit": best * (not terminated) * (0.1 if truncated else 1),
            "slightly less at the limit": best * (not terminated) * (0.95 if truncated else 1),
            "bonus outside the mask": best * (not terminated) + 0.1 * terminated,
            "half inside an episode": best * (not terminated) * (1 if truncated else 0.5),
            "last reward doubled": best * (not terminated) + reward / 0.9 * terminated,
            "mean of both states": (best + max(q[state])) / 2 * (not terminated),
            "mean outside the mask": (best * (not terminated) + max(q[state])) / 2,
            "first action": q[after][0] * (not terminated),
        }.get(bug, best * (not terminated))
        changed = {"scaled": reward / 100, "clipped": max(-1, min(1, reward)), "whole": int(reward)}
        q[state][action] += alpha * (changed.get(bug, reward) + gamma * later - q[state][action])
        state = onward
    return np.array(q)


def mixed(fraction):
    """The policy that acts at random this often, and otherwise at its best."""
    return fraction * UNIFORM + (1 - fraction) * np.eye(4)[BEST.policy]


def with_exact_critic(probs, **keywords):
    return diagnose(PROBE, values=planners.evaluate(PROBE, probs=probs), probs=probs, **keywords)


def test_the_probes_values_by_hand():
    rewards = [-2, 1.5, 1.5, -1, -3, 0.5, 1.5, 2.5, -0.5, -1.5, -3, 2, 1]  # on through Y and G
    expected = [np.polyval(rewards[step:][::-1], 0.9) for step in range(13)]
    assert BEST.values[[*LONG_EPISODE, Y, G]] == pytest.approx(expected)
    assert np.argwhere(~BEST.optimal_actions[[X, Y]])[:, 1].tolist() == [0, 1, 3, 0, 1, 2]


def test_the_probes_long_episode_is_truncated_and_its_short_one_terminates():
    env = gym.make("BellmanGridProbeOneHot-v0")
    endings = set()
    for seed in range(8):
        seen, steps, over = env.reset(seed=seed)[0], 0, (False, False)
        while not any(over):
            seen, _, *over, _ = env.step(BEST.policy[seen.argmax()])
            steps += 1
        endings.add((steps, seen.argmax(), *over))
    assert endings == {(11, Y, False, True), (3, G, True, False)}


@pytest.mark.parametrize(
    ("code", "name", "words"),
    [
        ({"bug": "truncation-as-termination"}, None, "terminated alone"),
        ({"bug": "bootstrap-from-reset"}, None, "final_obs"),
        ({"bug": "terminated-ignored"}, None, "the terminal state"),
        ({"bug": "endless"}, "terminated-ignored", "the next start"),
        ({"bug": "done-mask-inverted"}, None, "not by terminated"),
        ({"bug": "target-from-same-state"}, None, "next observation"),
        ({"bug": "min-for-max"}, None, "worst"),
        ({"bug": "mean-for-max"}, None, "mean over"),
        ({"bug": "scaled"}, "reward-scaled", "factor of 0.01."),
        ({"bug": "clipped"}, "reward-clipped", "[-1, 1]"),
        ({"gamma": 0.95}, "wrong-gamma", "gamma were 0.95"),
    ],
)
def test_a_bug_in_a_loop_is_named(code, name, words):
    found = diagnose(PROBE, q=learn(**code))
    assert (found.ok, bool(found), found.mistake) == (False, False, name or code["bug"])
    assert found.alike == ()
    assert found.also == ("bootstrap-from-reset",) * (code.get("bug") == "endless")
    assert words in str(found)
    assert "does not shrink" not in str(found)


def test_an_unknown_bug_fails_with_no_name():
    found = diagnose(PROBE, q=learn("whole"))
    assert (found.ok, found.mistake, found.alike) == (False, None, ())
    assert found.wrong_at == ("ordinary",)  # every reward at an episode's end is a whole number


@pytest.mark.parametrize(
    ("q", "name"),
    [(learn("frozen"), "target-frozen"), (np.full((16, 4), -1.3), "loss-broadcast")],
)
def test_a_mistake_that_undertraining_fits_too_is_only_a_candidate(q, name):
    found = diagnose(PROBE, q=q)
    assert (found.ok, found.mistake, name in found.alike) == (False, None, True)
    assert "does not shrink" in str(found)


def test_values_that_are_all_a_little_too_small_fail_though_each_is_close():
    found = diagnose(PROBE, q=0.9 * BEST.q)  # from gamma * (reward + value)
    assert (found.ok, found.mistake, found.alike) == (False, None, ("reward-scaled",))


def train_critic(lam, done_includes_truncation):
    """A critic of GAE's returns, from a loop that stores every step of the default vector env."""
    envs, values = gym.make_vec("BellmanGridProbe-v0", 32), np.zeros(16)
    states = envs.reset(seed=0)[0]
    for _ in range(40):
        rollout = []
        for _ in range(16):
            after, rewards, terminated, truncated, _ = envs.step(BEST.policy[states])
            done = terminated | (truncated & done_includes_truncation)
            errors = rewards + 0.9 * values[after] * ~done - values[states]
            rollout.append((states, errors, terminated | truncated))
            states = after
        seen, advantages, over = map(np.array, zip(*rollout, strict=True))
        for step in reversed(range(15)):
            advantages[step] += 0.9 * lam * ~over[step] * advantages[step + 1]
        counts = np.bincount(seen.ravel(), minlength=16).clip(1)
        values += 0.5 * np.bincount(seen.ravel(), advantages.ravel(), 16) / counts
    return values


@pytest.mark.parametrize(("lam", "both"), [(0.0, False), (0.95, False), (0.95, True)])
def test_the_stored_reset_step_is_named_alone_and_with_truncation(lam, both):
    found = diagnose(PROBE, values=train_critic(lam, both), policy=BEST.policy)
    assert (found.mistake, found.also) == (
        "reset-step-stored",
        ("truncation-as-termination",) * both,
    )
    assert ("terminated alone" in found.mend) == both


def test_rewards_may_be_scaled_on_purpose():
    assert diagnose(PROBE, q=learn("scaled"), reward_scale=0.01).ok
    assert "factor of 1." in diagnose(PROBE, q=learn(), reward_scale=0.01).verdict
    critic = 10 * planners.evaluate(PROBE, probs=mixed(0.2))
    found = diagnose(PROBE, values=critic, probs=mixed(0.2), reward_scale=10)
    assert (found.ok, found.regret) == (True, pytest.approx(with_exact_critic(mixed(0.2)).regret))


# Bugs that no catalogue lists.


@pytest.mark.parametrize(
    ("bug", "kind", "words"),
    [
        ("own value at the limit", "truncated", "equals the value of the state that was left"),
        ("tenth at the limit", "truncated", "equals nothing known: for example 0.29, where 2.9"),
        ("slightly less at the limit", "truncated", "for example 2.755, where 2.9"),
        ("bonus outside the mask", "terminated", "for example 0.1, where 0 is right"),
        ("last reward doubled", "terminated", "equals nothing known"),
        ("half inside an episode", "ordinary", "equals nothing known"),
        ("mean of both states", "ordinary and truncated", "equals nothing known"),
        ("mean outside the mask", "ordinary and terminated and truncated", "nothing known"),
    ],
)
def test_a_bug_with_no_name_is_placed(bug, kind, words):
    found = diagnose(PROBE, q=learn(bug, steps=20_000))
    assert (found.ok, found.mistake) == (False, None), found
    assert " and ".join(found.wrong_at) == kind
    assert f"The errors arise at {kind} steps." in found.verdict
    assert words in str(found)
    assert "does not shrink" in str(found)


@pytest.mark.parametrize(
    ("code", "kinds"),
    [
        ({}, ()),
        ({"bug": "truncation-as-termination"}, ("truncated",)),
        ({"bug": "terminated-ignored"}, ("terminated",)),
        ({"bug": "endless"}, ("terminated", "truncated")),
        ({"gamma": 0.95}, ("ordinary", "truncated")),
        ({"bug": "done-mask-inverted"}, ("ordinary", "terminated", "truncated")),
    ],
)
def test_a_named_bug_is_placed_too(code, kinds):
    assert diagnose(PROBE, q=learn(**code)).wrong_at == kinds


def test_a_name_claims_only_that_the_values_are_the_same():
    # This is a double DQN whose argmax, taken at obs, never changes. It has no min.
    found = diagnose(PROBE, q=learn("first action"))
    assert "the values equal those of code in which the target bootstraps from" in found.verdict
    assert "Other code can give the same values." in found.notes


def test_entropy_outside_the_done_mask_is_wrong_at_terminated_steps():
    env, q = PROBE.unwrapped, np.zeros((16, 4))
    for _ in range(300):
        probs = np.exp(q / 0.2) / np.exp(q / 0.2).sum(axis=1, keepdims=True)
        entropy, mean = -0.2 * np.sum(probs * np.log(probs), axis=1), np.sum(probs * q, axis=1)
        for state, action in np.ndindex(q.shape):
            ((_, after, reward, terminated),) = env.P[state][action]
            q[state, action] = reward + 0.9 * (mean[after] * (not terminated) + entropy[after])
    found = diagnose(PROBE, q=q, temperature=0.2)
    assert (found.ok, found.mistake, found.wrong_at) == (False, None, ("terminated",))


def test_an_action_mask_is_not_called_divergence():
    q = BEST.q.copy()
    q[X, 0] = -np.inf
    found = diagnose(PROBE, q=q)
    assert (found.ok, "masks are not part of the model" in found.verdict) == (False, True)


def test_no_verdict_on_the_probe_recommends_the_probe():
    env = gym.make("BellmanGridProbe-v0", max_episode_steps=100)
    found = diagnose(env, q=BEST.q, gamma=0.9)
    assert (found.ok, "Probe" in str(found)) == (True, False)


# Sound code.


@pytest.mark.parametrize("decimals", [1, 3, 16])
@pytest.mark.parametrize("bug", [None, "min-for-max"])
def test_the_same_numbers_get_one_verdict_as_an_array_a_dict_and_a_function(bug, decimals):
    q = learn(bug).round(decimals)
    for name, table in (("q", q), ("values", q.max(axis=1))):
        forms = table, dict(enumerate(table.tolist())), table.__getitem__
        (text,) = {str(diagnose(PROBE, **{name: form})) for form in forms}
        assert ("Judged as learned" if name == "q" else "Marked as worked out") in text
    assert diagnose(PROBE, q=q).ok == (bug is None)
    assert diagnose(PROBE, values=q.max(axis=1), learned=True).ok == (bug is None)


def test_a_batched_network_in_a_vector_env_and_another_gamma():
    onehot = gym.make_vec("BellmanGridProbeOneHot-v0", 2)
    found = diagnose(onehot, q=lambda seen: seen @ learn(), batched=True)
    assert (found.ok, found.alike, found.regret) == (True, (), 0)
    assert diagnose(PROBE, q=learn(gamma=0.95), gamma=0.95).ok


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 1500), st.sampled_from([0.0, 5.0, -3.0]), st.sampled_from([0.02, 0.3, 1]))
def test_an_undertrained_agent_is_not_accused(steps, start, alpha):
    assert diagnose(PROBE, q=learn(steps=steps, start=start, alpha=alpha)).mistake is None


@pytest.mark.parametrize("seed", range(4))
def test_an_optimistic_start_is_not_taken_for_an_ignored_termination(seed):
    for steps in range(100, 300, 40):
        q = learn(steps=steps, gamma=0.99, start=20.0, seed=seed, alpha=1)
        assert diagnose(PROBE, q=q, gamma=0.99).mistake is None


@pytest.mark.parametrize("sweeps", [1, 3])
def test_unfinished_values_that_look_like_a_lower_gamma_need_more_training(sweeps):
    env = make("teleports")
    found = diagnose(env, q=planners.solve(env, horizon=sweeps).q)
    assert (found.ok, found.mistake, "does not shrink" in str(found)) == (False, None, True)


def test_a_slow_target_network_is_not_taken_for_a_low_gamma():
    target = np.zeros((16, 4))
    for _ in range(12):
        q = planners.backup(PROBE, target.max(axis=1))
        found = diagnose(PROBE, q=q)
        assert (found.mistake, "does not shrink" in str(found)) == (None, True)
        target += 0.05 * (q - target)


def test_a_change_of_the_targets_as_small_as_sound_codes_lag_is_not_named():
    env = make("cliff")
    assert diagnose(env, q=planners.solve(env, 0.99).q).mistake is None
    assert diagnose(env, q=planners.solve(env, 0.95).q).mistake == "wrong-gamma"


def test_a_mistake_is_named_only_if_it_fits_far_better():
    exact = planners.backup(PROBE, planners.evaluate(PROBE, probs=UNIFORM))
    noise = np.random.default_rng(0).normal(size=(16, 1))
    assert diagnose(PROBE, q=exact + 0.02 * noise).mistake == "mean-for-max"
    noisy = diagnose(PROBE, q=exact + 0.055 * noise)  # it fits about 3 times better
    assert (noisy.ok, noisy.mistake, noisy.alike) == (False, None, ("mean-for-max",))


@pytest.mark.parametrize("world", ["cliff", "frozenlake", "rooms:15"])
def test_noise_is_no_mistake_where_gamma_is_near_1(world):
    env = make(world)
    q = planners.solve(env).q
    noisy = q * np.random.default_rng(0).normal(1, 0.05, (len(q), 1))
    assert diagnose(env, q=noisy).mistake is None


def test_a_critics_first_round_is_not_taken_for_truncation():
    def stopping(discount):  # returns that end at the limit, with nothing to bootstrap from
        values = planners.evaluate(PROBE, BEST.policy, discount)
        values[LONG_EPISODE] -= values[Y] * discount ** np.arange(11, 0, -1)
        return diagnose(PROBE, values=values, policy=BEST.policy, fixed_policy=True).mistake

    assert stopping(0.9) == "truncation-as-termination"
    assert [stopping(0.9 * lam) for lam in (0.95, 0.88, 0.6)] == [None] * 3


def test_sarsa_is_compared_with_its_own_policy():
    env = make("cliff", gamma=0.95)
    q = planners.solve(env).q
    for _ in range(8):
        q = planners.backup(env, planners.evaluate(env, probs=0.8 * np.eye(4)[q.argmax(1)] + 0.05))
    found = diagnose(env, q=q)
    assert (found.ok, "epsilon 0.20" in str(found)) == (True, True)


def test_sarsa_that_still_acts_mostly_at_random_is_not_accused_of_a_mean_for_max():
    found = diagnose(PROBE, q=planners.backup(PROBE, planners.evaluate(PROBE, probs=mixed(0.9))))
    assert (found.ok, found.mistake) == (False, None)


def test_exploration_does_not_excuse_any_low_values():
    lake = make("frozenlake")
    assert not diagnose(lake, q=planners.solve(lake).q / 2).ok
    assert not diagnose(make("teleports"), q=planners.solve(make("teleports"), horizon=12).q).ok
    assert diagnose(lake, q=planners.solve(lake, 0.9).q).mistake == "wrong-gamma"


@pytest.mark.parametrize("gamma", [0, 0.5, 0.8])
def test_exploration_is_no_excuse_where_some_epsilon_would_fit_any_values(gamma):
    env = gym.wrappers.TimeLimit(planners.as_env(planners.load_model("racing")), 30)
    found = diagnose(env, q=planners.solve(env, gamma).q, gamma=0.9)
    assert (found.ok, "wrong-gamma" in found.alike) == (False, True)


# The policy.


def test_an_actor_needs_under_half_of_the_uniform_policys_regret():
    # Each choice is reached for sure, so a wrong move costs its gap, discounted from each start.
    uniform = 0.75 * (0.9 * 2.25 + (0.9 + 0.9**11) * 1.8) / 2
    for fraction in (0, 0.49, 0.51, 1):
        found = with_exact_critic(mixed(fraction))
        assert (found.ok, found.regret) == (fraction < 0.5, pytest.approx(fraction * uniform))
        assert f"regret is {fraction * uniform:.3g}, against {uniform:.3g}" in found.verdict
        assert diagnose(PROBE, probs=mixed(fraction)).ok == found.ok
    assert with_exact_critic(UNIFORM).alike == ("actor-not-learning",)


@pytest.mark.parametrize("action", range(4))
def test_no_one_action_passes_the_probe(action):
    assert not with_exact_critic(np.eye(4)[[action] * 16]).ok


def test_the_worst_actor_is_not_told_to_train_on_and_a_fixed_policy_is_not_judged():
    worst = np.eye(4)[BEST.q.argmin(axis=1)]
    found = with_exact_critic(worst)
    assert (found.mistake, found.alike) == (None, ("policy-gradient-reversed",))
    assert "does not shrink" not in str(found)
    assert with_exact_critic(worst, fixed_policy=True).regret == found.regret
    for keywords in ({"fixed_policy": True}, {"decimals": 3}, {"learned": False}):
        assert with_exact_critic(worst, **keywords).ok


def test_a_poor_policy_is_reported_though_the_values_are_wrong_too():
    found = diagnose(PROBE, q=BEST.q, policy=BEST.q.argmin(axis=1))
    assert found.verdict.startswith("The policy is poor")
    assert found.alike == ("policy-gradient-reversed",)
    assert "The policy is poor too" in diagnose(PROBE, values=BEST.values, probs=UNIFORM).verdict


def test_an_actor_that_never_ends_has_an_infinite_regret():
    found = diagnose(make("cliff"), values=np.full(48, -3.3), policy=np.zeros(48, int))
    assert (found.ok, found.regret) == (False, np.inf)


def test_a_huge_value_in_one_state_loosens_nothing():
    env = make("classic", legend={"P": {"reward": -1e12}}, reward_on="exit", gamma=0.99)
    best = planners.solve(env)
    assert diagnose(env, q=best.q).ok
    found = diagnose(env, policy=np.zeros(12, int))
    assert (found.ok, found.regret) == (False, pytest.approx(4.633, abs=1e-3))
    off = np.eye(12)[8]  # at the start
    assert not diagnose(env, q=best.q + off[:, None] / 2).ok
    assert diagnose(env, values=best.values + off / 1000).table[1][0] == "row 2, column 0"
    assert not diagnose(env, values=best.values.round()).ok
    assert not diagnose(env, policy=np.zeros(12, int), learned=False).ok


# Entropy.


def soft_q(temperature, entropy_weight=1):
    """Soft Q-iteration, in which the targets may have the wrong multiple of the entropy."""
    q = np.zeros((16, 4))
    for _ in range(15):
        probs = np.exp(q / temperature) / np.exp(q / temperature).sum(axis=1, keepdims=True)
        logs = entropy_weight * temperature * np.log(probs)
        q = planners.backup(PROBE, np.sum(probs * (q - logs), axis=1))
    return q, probs


def test_soft_values_are_judged_under_their_temperature():
    q, probs = soft_q(0.3)
    assert not diagnose(PROBE, q=q).ok
    for actor in ({}, {"probs": probs}, {"probs": probs.__getitem__}):
        found = diagnose(PROBE, q=q, temperature=0.3, **actor)
        assert (found.ok, found.regret, len(found.table)) == (True, 0, 0)
    values = 0.3 * np.log(np.exp(q / 0.3).sum(axis=1))
    assert diagnose(PROBE, values=values, temperature=0.3).ok
    assert diagnose(PROBE, q=q / 10, temperature=0.03, reward_scale=0.1).ok


@pytest.mark.parametrize(("weight", "words"), [(0, "were 0."), (-1, "were -0.3.")])
def test_a_wrong_weight_of_entropy_is_named(weight, words):
    found = diagnose(PROBE, q=soft_q(0.3, weight)[0], temperature=0.3)
    assert (found.mistake, words in found.verdict) == ("wrong-temperature", True)


# Other envs, and bad calls.


def test_another_env_says_what_it_hides_and_where_the_error_is():
    lake = gym.make("FrozenLake-v1")
    q = planners.solve(lake, 0.9).q.copy()
    found = diagnose(lake, q=q, gamma=0.9)
    assert found.ok
    assert {"truncation-as-termination", "terminated-ignored"} <= set(found.alike)
    assert not {"min-for-max", "wrong-gamma"} & set(found.alike)
    q[9] += 0.5
    found = diagnose(lake, q=q, gamma=0.9)
    assert (found.ok, found.mistake, found.table[1][0][:15]) == (False, None, "row 2, column 1")


def test_a_model_played_as_an_env():
    student = planners.load_model("student")
    env, wrong = planners.as_env(student), planners.solve(student, 0.5)
    assert diagnose(env, q=planners.solve(student, 0.9).q, gamma=0.9).ok
    assert diagnose(env, values=wrong.named_values, gamma=0.9).mistake == "wrong-gamma"


def test_a_pool_of_levels_needs_an_observation_for_each_state():
    pool = {"id": "BellmanGridLevels-v0", "world": "scatter:7", "levels": 6}
    env = gym.make(**pool, observation="index")
    best = planners.solve(env)
    assert diagnose(env, q=best.q.__getitem__).ok
    assert diagnose(env, values=best.values).ok
    assert diagnose(env, q=best.q * 10).mistake == "reward-scaled"
    with pytest.raises(ValueError, match="same observation"):
        diagnose(gym.make(**pool, view=3), q=lambda _: np.zeros(4))


def test_values_that_diverged():
    for q in (np.full((16, 4), np.nan), np.full((16, 4), 1e200)):
        for form in (q, q.__getitem__):
            assert diagnose(PROBE, q=form).verdict.startswith("The values have diverged")


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({}, "nothing to diagnose"),
        ({"policy": BEST.policy, "fixed_policy": True}, "nothing to diagnose"),
        ({"values": BEST.values, "q": BEST.q}, "pass one"),
        ({"q": BEST.q, "learned": True, "decimals": 2}, "worked out"),
        ({"q": BEST.q, "reward_scale": 0}, "reward_scale"),
        ({"q": BEST.q, "temperature": -1}, "temperature"),
        ({"q": BEST.q, "tol": -1}, "tol"),
    ],
)
def test_bad_calls(keywords, words):
    with pytest.raises(ValueError, match=words):
        diagnose(PROBE, **keywords)


def test_a_notebook_gets_a_short_table_of_text():
    model = {f"<b>{n}": {"go": [(1.0, "<b>0", n + 1.0, True)]} for n in range(50)}
    page = diagnose(model, values=np.full(50, -0.25), gamma=0.9)._repr_html_()
    assert (page.count("<tr>"), "30 more" in page, "<b>1" in page) == (21, True, False)
