"""The manual's recipes on each kind of Stable-Baselines3 buffer, and each planted bug once."""

import gymnasium as gym
import pytest
from pages import ROOT, examples_in
from sb3_contrib import RecurrentPPO
from stable_baselines3 import A2C, DQN, PPO, SAC
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize


@pytest.fixture(scope="module")
def recipes():
    names = {}
    for page in ("audit.md", "test-a-trainer.md"):
        exec(code_of(page), names)
    return names


def code_of(page):
    examples = examples_in(ROOT / "docs" / "how-to" / page)
    return "".join(example.code for example in examples if example.language == "python")


def one_hot():
    return gym.make("gridworld_env:BellmanGridProbeOneHot-v0")


def continuous():
    return gym.make("gridworld_env:BellmanGridProbeContinuous-v0")


def as_dict():
    env = one_hot()
    space = gym.spaces.Dict(cell=env.observation_space, row=gym.spaces.Discrete(4))
    return gym.wrappers.TransformObservation(
        env, lambda cell: {"cell": cell, "row": int(cell.argmax()) // 4}, space
    )


def slippery():
    keywords = {"world": "classic", "observation": "onehot", "max_episode_steps": 12}
    return gym.make("gridworld_env:BellmanGrid-v0", **keywords)


def agent_on(kind, make, envs, **settings):
    return kind("MultiInputPolicy" if make is as_dict else "MlpPolicy", envs, seed=0, **settings)


NO_TIMEOUTS = {"replay_buffer_kwargs": {"handle_timeout_termination": False}}


@pytest.mark.parametrize("buffer_size", [900, 5000])
@pytest.mark.parametrize(
    ("kind", "make", "settings", "mistake"),
    [
        (DQN, one_hot, {}, None),
        (DQN, as_dict, {}, None),
        (DQN, slippery, {"n_steps": 3}, None),
        (SAC, continuous, {}, None),
        (DQN, one_hot, NO_TIMEOUTS, "truncation-as-termination"),
        (DQN, one_hot, NO_TIMEOUTS | {"optimize_memory_usage": True}, "truncation-as-termination"),
    ],
)
def test_replay_buffers(recipes, kind, make, settings, mistake, buffer_size):
    settings = settings | {"buffer_size": buffer_size, "learning_starts": 2000}
    agent = agent_on(kind, make, make_vec_env(make, 2), **settings).learn(2000)
    found = recipes["audit_replay"](make(), agent.replay_buffer)
    assert (found.ok, found.mistake, found.also) == (mistake is None, mistake, ()), found


def test_a_replay_buffer_under_vec_normalize(recipes):
    envs = VecNormalize(make_vec_env(one_hot, 2))
    buffer = agent_on(DQN, one_hot, envs, learning_starts=2000).learn(2000).replay_buffer
    assert not set(buffer.next_observations[: buffer.pos].ravel()) <= {0, 1}
    found = recipes["audit_replay"](one_hot(), buffer)
    assert found.ok, found


@pytest.mark.parametrize("make", [one_hot, as_dict, continuous, slippery])
@pytest.mark.parametrize(("kind", "n_steps"), [(PPO, 64), (A2C, 5)])
def test_rollout_buffers(recipes, kind, n_steps, make):
    agent = agent_on(kind, make, make_vec_env(make, 4), n_steps=n_steps)
    agent.learn(300, recipes["AuditRollouts"](make()))


def test_the_rollout_recipe_fails_on_wrong_advantages(recipes):
    agent = agent_on(PPO, one_hot, one_hot(), n_steps=64)
    agent.gamma = 0.5  # with which it bootstraps at the time limit; the buffer keeps its own
    with pytest.raises(AssertionError, match=r"final value added are wrong.* at truncated steps"):
        agent.learn(64, recipes["AuditRollouts"](one_hot()))


@pytest.mark.parametrize("beta", [0, -1])
def test_the_recipe_for_prioritised_replay_fails_without_the_right_weights(recipes, beta):
    with pytest.raises(AssertionError, match="values are wrong"):
        recipes["test_prioritised_replay"](beta)


def test_the_recipe_for_sac_shows_entropy_outside_the_done_mask(recipes):
    def with_the_bug(*arguments, **settings):
        agent = SAC(*arguments, **settings)
        sample = agent.replay_buffer.sample

        def with_entropy_at_the_end(*arguments, **keywords):
            batch = sample(*arguments, **keywords)
            log_prob = agent.actor.action_log_prob(batch.next_observations)[1].detach()[:, None]
            bonus = -agent.gamma * agent.ent_coef * log_prob
            return batch._replace(rewards=batch.rewards + batch.dones * bonus)

        agent.replay_buffer.sample = with_entropy_at_the_end
        return agent

    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(recipes, "SAC", with_the_bug)
        with pytest.raises(AssertionError, match="errors arise at terminated steps"):
            recipes["test_sac"]()


def test_the_recurrent_recipe_fails_on_wrong_advantages(recipes):
    agent = RecurrentPPO("MlpLstmPolicy", one_hot(), gamma=0.9, seed=0)
    agent.gamma = 0.5  # with which it bootstraps at the time limit; the buffer keeps its own
    with pytest.raises(AssertionError, match="errors arise at truncated steps"):
        agent.learn(128, recipes["AuditRecurrent"]())


@pytest.mark.parametrize(
    ("sound", "wrong", "kinds"),
    [
        ("(1 - done) * target(next_x).amax(1)", "target(next_x).amax(1)", "terminated"),
        ("target(next_x).amax(1)", "target(next_x).mean(1)", "ordinary and truncated"),
        ("(1 - b.dones) * soft_value", "(1 - b.dones / 2) * soft_value", "terminated"),
    ],
)
def test_the_recipes_for_targets_fail_on_a_bug(sound, wrong, kinds):
    with pytest.raises(AssertionError, match=f"errors arise at {kinds} steps"):
        exec(code_of("audit.md").replace(sound, wrong), {})


def test_the_planted_bugs_are_caught(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    from measure_diagnose import measure_planted

    assert measure_planted(range(1), tmp_path)
